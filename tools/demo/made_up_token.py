"""Asks an online server for a feature with a token that nobody has signed, and fails unless it is refused."""

from __future__ import annotations

import base64
import json
import sys
from http import HTTPStatus
from http.client import HTTPConnection


def main(host: str) -> int:
    parts = ({"alg": "none"}, {"sub": "system:serviceaccount:default:nobody"})
    token = "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)
    question = {"features": ["driver_hourly_stats:conv_rate"], "entities": {"driver_id": [1001]}}
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    connection = HTTPConnection(host, timeout=120)
    connection.request("POST", "/get-online-features", json.dumps(question), headers)
    response = connection.getresponse()
    print(f"a made-up token gets: {response.status} {response.reason}")
    return response.status != HTTPStatus.UNAUTHORIZED


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
