"""Endings that a real runtime gives too rarely to be provoked. tests/pods has the rest."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import causes


@pytest.mark.parametrize(
    ("key", "code", "ending"),
    [
        ("initContainerStatuses", 137, "most likely because it ran out of memory; raise resources.limits.memory)"),
        ("containerStatuses", 137, "when its probe fails; check that it has enough CPU and memory)"),
        ("initContainerStatuses", 1, "keeps failing with exit code 1"),
    ],
)
def test_only_a_kill_with_no_reason_points_to_memory(key, code, ending):
    container = {"name": "feast", "restartCount": 2, "state": {"terminated": {"exitCode": code, "reason": "Error"}}}

    (cause,) = causes({"metadata": {"name": "pod"}, "status": {key: [container]}})

    assert cause.text.endswith(ending)
