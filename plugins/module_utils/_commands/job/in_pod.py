"""Feast commands in the serving pod, for stores whose files are there."""

from __future__ import annotations

import math

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.execution import execute
from ..._data import Object, dig
from ..._errors import StoreError
from ..._kinds import Ref
from ..._live.pods import KILLED, waiting_for
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._render.job import feast_command, main_server
from ..._spec.store import Store
from .request import Outcome, overrun

_TIMED_OUT = 124
_TO_STOP = 10
_TO_ANSWER = 120


def serving_pod(client: Client, store: Store, deployment: Object) -> Object:
    """Return the newest pod that is ready. Under a rollout that is stuck, that is an old one."""
    pods = workloads.all_pods(Snapshot(client, [store.id]), store.id, deployment)
    # A server that is too busy for its probe still has its files.
    usable = [pod for pod in pods if not waiting_for(pod)] or [pod for pod in pods if _has_started(store, pod)]
    if usable:
        return usable[0]
    raise StoreError(
        f"the command must run in the serving pod, and {waiting_for(pods[0]) if pods else 'there is none'}; "
        "deploy the store with wait: true first"
    )


def _has_started(store: Store, pod: Object) -> bool:
    containers = dig(pod, "status", "containerStatuses") or ()
    return any(it["name"] == main_server(store) and it.get("started") for it in containers)


def run_in_pod(client: Client, store: Store, pod: Object, commands: list[list[str]], clock: Clock) -> Outcome:
    ref = Ref.of(pod)
    outcome = Outcome({"pod": ref.name})
    for arguments in commands:
        # Closing the connection does not end a command, so the deadline is kept inside the container.
        seconds = max(1, math.ceil(clock.left))
        command = ["timeout", f"--kill-after={_TO_STOP}", str(seconds), *feast_command(arguments)]
        ended = execute(
            client,
            ref,
            main_server(store),
            command,
            seconds + _TO_STOP + _TO_ANSWER,
            lambda: clock.report(f"Feast is running in pod {ref.name}"),
        )
        outcome.outputs.append(ended.output)
        outcome.started, outcome.rc = outcome.started + 1, ended.code
        if ended.code in (_TIMED_OUT, KILLED) and clock.expired:
            outcome.trouble = f"{overrun(clock)}; raise deadline"
        elif ended.code == KILLED:
            outcome.trouble = (
                "was killed, most likely for lack of memory, which on most nodes restarts the server too; "
                "raise the server's resources.limits.memory"
            )
        if ended.code:
            break
    return outcome
