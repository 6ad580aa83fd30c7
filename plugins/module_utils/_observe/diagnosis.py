"""What takes further reads to learn about a pod that is not running: its log, its claims and its events."""

from __future__ import annotations

import textwrap

from .._cluster.client import Client
from .._cluster.errors import ClusterError
from .._data import Object, dig
from .._kinds import Ref
from .._live.pods import Cause
from .masking import mask, readable, secret_values

LOG_LINES = 15
# A secret of several lines must be seen whole to be masked.
_LINES_READ = 200


def explained(client: Client, cause: Cause) -> str:
    """Return the cause's text, followed by the last lines of its container's log."""
    if not cause.pod:
        return cause.text
    try:
        values = secret_values(client, cause.pod["metadata"]["namespace"], cause.pod["spec"])
        log = client.log(Ref.of(cause.pod), cause.container, _LINES_READ)
    except ClusterError as error:
        return f"{cause.text}; its log is not shown ({error})"
    return mask(cause.text, values) + log_end(mask(readable(log), values))


def log_end(masked: str) -> str:
    """Return the last lines of a log, in a form to end a message with."""
    lines = "\n".join(masked.rstrip().splitlines()[-LOG_LINES:])
    return f"; its log ends:\n{textwrap.indent(lines, '    ', lambda _line: True)}" if lines else ""


def obstacles(client: Client, pod: Object) -> list[str]:
    """Name the claims, mounts and probes that hold a pod up. This costs reads, so it is asked when time has run out."""
    ref, found = Ref.of(pod), []
    try:
        for volume in pod["spec"].get("volumes", ()):
            if name := dig(volume, "persistentVolumeClaim", "claimName"):
                claim = client.get(Ref("PersistentVolumeClaim", ref.namespace, name))
                if dig(claim, "status", "phase") != "Bound":
                    state = "is not bound; check its storage class" if claim else "does not exist; create it"
                    found.append(f"claim {name} {state}")
        events = client.list("Event", ref.namespace, fields=f"involvedObject.uid={pod['metadata']['uid']},type=Warning")
    except ClusterError:
        return found
    latest = {event.get("reason"): event.get("message", "") for event in events}
    return [
        *found,
        *(latest[reason] for reason in ("FailedMount", "FailedAttachVolume", "Unhealthy") if reason in latest),
    ]
