"""Ask the online server steadily and with no retry, until told to stop. Print how requests ended, and when.

The arguments are the server, a feature, and a file that shows that it is asking. It stops once `<file>.stop` appears.

Half of the callers keep their connection for as long as the server lets them, and half open one for each request.
"""

import http.client
import json
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

QUESTION = json.dumps({"features": [sys.argv[2]], "entities": {"driver_id": [1001]}})
TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token").read_text()
HEADERS = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
errors = []


def keep_asking(keeps_alive):
    outcomes, connection = Counter(), http.client.HTTPConnection(sys.argv[1], timeout=60)
    while not Path(f"{sys.argv[3]}.stop").exists():
        try:
            connection.request("POST", "/get-online-features", QUESTION, HEADERS)
            response = connection.getresponse()
            body = response.read()
            is_null = response.status == 200 and [None] in (it["values"] for it in json.loads(body)["results"])
            outcomes["null" if is_null else response.status] += 1
        except (OSError, http.client.HTTPException) as error:
            outcomes[f"{type(error).__name__}, {'kept' if keeps_alive else 'new'} connection"] += 1
            errors.append(f"{time.strftime('%H:%M:%S', time.gmtime())} {error!r}")
            connection.close()
        if not keeps_alive:
            connection.close()
        Path(sys.argv[3]).touch()
        time.sleep(0.1)
    return outcomes


with ThreadPoolExecutor(4) as pool:
    print(json.dumps([sum(pool.map(keep_asking, [True, True, False, False]), Counter()), errors[:10]]))
