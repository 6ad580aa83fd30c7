"""Send the online server many distinct bad tokens while one valid caller goes on asking. Print the codes of both."""

import http.client
import json
import secrets
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

QUESTION = json.dumps({"features": ["driver_hourly_stats:conv_rate"], "entities": {"driver_id": [1001]}})
SENDERS = 16


def ask(token):
    connection = http.client.HTTPConnection(host, timeout=120)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    connection.request("POST", "/get-online-features", QUESTION, headers)
    status = connection.getresponse().status
    connection.close()
    return status


host, valid, count, size = json.loads(sys.argv[1])
with ThreadPoolExecutor(SENDERS) as pool:
    bad = [pool.submit(lambda: ask(secrets.token_hex(size // 2))) for _ in range(count)]
    good = Counter()
    while not bad[-1].done():
        good[ask(valid)] += 1
print(json.dumps({"bad": Counter(it.result() for it in bad), "good": good}))
