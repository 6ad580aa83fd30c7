"""Callers that ask an online server for features, each on a kept-alive connection."""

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
_CONNECTIONS = 4


@dataclass
class Tally:
    """What one server has done for one number of callers, over all rounds."""

    latencies: list[float] = field(default_factory=list)
    """In milliseconds, of the requests that were served."""
    failures: int = 0
    seconds: float = 0
    api_calls: int = 0

    def add(self, outcomes: list[float | None], start: float) -> None:
        self.seconds += time.perf_counter() - start
        self.latencies += (it for it in outcomes if it is not None)
        self.failures += outcomes.count(None)

    def percentile(self, share: float) -> float:
        return sorted(self.latencies)[int(share * (len(self.latencies) - 1))]


def drive(port: int, tokens: Sequence[str], seconds: float, tally: Tally) -> None:
    """Run a caller for each token for that long, and add the outcome to the tally."""
    start = time.perf_counter()
    with ThreadPoolExecutor(len(tokens)) as pool:
        tally.add([it for one in pool.map(partial(_call, port, start + seconds), tokens) for it in one], start)


def at_rate(port: int, questions: Sequence[bytes], rate: float | None, tally: Tally) -> None:
    """Ask each question at its time, or with no rate as fast as can be. A late request's wait counts as its latency."""
    start, numbers = time.perf_counter(), iter(range(len(questions)))

    def call(_caller: int) -> list[float | None]:
        outcomes = []
        with closing(HTTPConnection(LOOPBACK, port, timeout=300)) as connection:
            for number in numbers:
                due = start + number / rate if rate else time.perf_counter()
                time.sleep(max(0, due - time.perf_counter()))
                outcomes.append(_ask(connection, questions[number], {}, due))
        return outcomes

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        tally.add([it for one in pool.map(call, range(_CONNECTIONS)) for it in one], start)


def _call(port: int, end: float, token: str) -> list[float | None]:
    outcomes: list[float | None] = []
    with closing(HTTPConnection(LOOPBACK, port, timeout=300)) as connection:
        while (start := time.perf_counter()) < end or not outcomes:
            outcomes.append(_ask(connection, _BODY, {"Authorization": f"Bearer {token}"}, start))
    return outcomes


def _ask(connection: HTTPConnection, body: bytes, headers: dict[str, str], start: float) -> float | None:
    """Return the milliseconds from `start` to an answer with values, or None if there was none."""
    try:
        connection.request("POST", "/get-online-features", body, {"Content-Type": "application/json", **headers})
        response = connection.getresponse()
        if b"null" not in response.read() and response.status == HTTPStatus.OK:
            return (time.perf_counter() - start) * 1000
    except (OSError, HTTPException):
        connection.close()
    return None
