"""Callers that each ask an online server for one feature, again and again, on a kept-alive connection."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from lab.control_plane import LOOPBACK
from lab.feast_servers import QUESTION

_BODY = json.dumps(QUESTION).encode()


@dataclass
class Tally:
    """What one server has done for one number of callers, over all rounds."""

    latencies: list[float] = field(default_factory=list)
    """In milliseconds, of the requests that were served."""
    failures: int = 0
    seconds: float = 0
    api_calls: int = 0

    def percentile(self, share: float) -> float:
        return sorted(self.latencies)[int(share * (len(self.latencies) - 1))]


def drive(port: int, tokens: Sequence[str], seconds: float, tally: Tally) -> None:
    """Run a caller for each token for that long, and add the outcome to the tally."""
    start = time.perf_counter()
    with ThreadPoolExecutor(len(tokens)) as pool:
        outcomes = [it for one in pool.map(partial(_call, port, start + seconds), tokens) for it in one]
    tally.seconds += time.perf_counter() - start
    tally.latencies += (it for it in outcomes if it is not None)
    tally.failures += outcomes.count(None)


def _call(port: int, end: float, token: str) -> list[float | None]:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    outcomes: list[float | None] = []
    with closing(HTTPConnection(LOOPBACK, port, timeout=300)) as connection:
        while (start := time.perf_counter()) < end or not outcomes:
            try:
                connection.request("POST", "/get-online-features", _BODY, headers)
                response = connection.getresponse()
                is_served = b"conv_rate" in response.read() and response.status == HTTPStatus.OK
            except (OSError, HTTPException):
                is_served = False
                connection.close()
            outcomes.append((time.perf_counter() - start) * 1000 if is_served else None)
    return outcomes
