"""How many requests of a run follow one another. That is what a distant cluster charges for."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

from ansible_collections.feastops.k8s.plugins.module_utils._ansible.modules import FEATURESTORE
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.transport import Transport
from bench.contenders import call, fleet
from lab.control_plane import Cluster

STORES = fleet("rounds", 1)

# Far longer than the work between two requests, so that those which are sent together overlap.
_LATENCY = 0.25


def table(cluster: Cluster) -> Iterator[str]:
    """Yield the rows for one store, through the module, with every answer held back as by a distant server."""
    edited = fleet("rounds", 1, edited=True)
    works: tuple[tuple[str, int | None, dict[str, object]], ...] = (
        ("first deploy", 20, {"definition": STORES}),
        ("no change", 6, {"definition": STORES}),
        ("an edit", None, {"definition": edited}),
        ("no change after that", 6, {"definition": edited}),
        ("removal", None, {"definition": edited, "state": "absent"}),
    )
    yield "| 1 store | Requests | In sequence | Limit | Verdict |"
    yield "|---|--:|--:|--:|---|"
    for work, limit, options in works:
        spans = _requests(cluster, options)
        chain = _longest_chain(spans)
        verdict = "" if limit is None else "met" if chain <= limit else "**missed**"
        yield f"| {work} | {len(spans)} | {chain} | {limit or ''} | {verdict} |"


def _requests(cluster: Cluster, options: dict[str, object]) -> list[tuple[float, float]]:
    """Run the module, and return when each request ended and began."""
    spans, send = [], Transport.send

    def slowly(*arguments: Any, **keywords: Any) -> str:
        start = time.monotonic()
        time.sleep(_LATENCY)
        try:
            return send(*arguments, **keywords)
        finally:
            spans.append((time.monotonic(), start))

    with mock.patch.object(Transport, "send", slowly):
        call(FEATURESTORE, kubeconfig=str(cluster.kubeconfig), **options)
    return spans


def _longest_chain(spans: list[tuple[float, float]]) -> int:
    """Count the most requests of which each began after the one before had ended."""
    length, free = 0, 0.0
    for end, start in sorted(spans):
        if start >= free:
            length, free = length + 1, end
    return length
