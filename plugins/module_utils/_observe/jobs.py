"""What has become of a Job that we started."""

from __future__ import annotations

from .._cluster.client import Client
from .._cluster.errors import if_allowed
from .._data import Object


def pod_of(client: Client, job: Object) -> Object | None:
    """Return the Job's pod. Ours never get a second one."""
    selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
    return next(iter(client.list("Pod", job["metadata"]["namespace"], selector)), None)


def refusal(client: Client, job: Object) -> str | None:
    """Say why admission refuses the Job's pod, if it does. Only the Job's events tell."""
    fields = f"involvedObject.uid={job['metadata']['uid']},reason=FailedCreate"
    events: list[Object] = if_allowed(lambda: client.list("Event", job["metadata"]["namespace"], fields=fields), [])
    return f"its pod is refused: {events[-1]['message']}; change resources to suit, or the limit" if events else None
