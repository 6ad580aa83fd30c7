"""Runs Feast commands: as a Job, or in the serving pod if the store's files are there."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._cluster.execution import execute
from ..._data import Object, dig
from ..._kinds import Ref
from ..._live.jobs import Done, steps_of
from ..._live.pods import KILLED, UNEXPLAINED_KILL, causes
from ..._render.job import command_container, feast_command, job_spec, main_server, stop_promptly
from ..._spec.store import Store
from ..._work.jobs import ensure, follow, overrun
from ..deployed import job_around
from .request import Request

_LOG_LINES = 20_000
# At its own deadline a Job deletes its pod, and the logs with it. That is only for when we are no longer there.
_MARGIN = 60
_TIMED_OUT = 124
_TO_STOP = 10
_TO_ANSWER = 120


@dataclass
class Outcome:
    """What came of running the commands."""

    place: Object
    """The names of the pod, and of the Job if there is one."""
    outputs: list[str] = field(default_factory=list)
    """The output of each command that started, or else of fetching the repository. It is not yet masked."""
    started: int = 0
    """How many of the commands started."""
    rc: int | None = None
    """None if no container came to its end."""
    trouble: str = ""


def job_for(store: Store, owner: Object, deployment: Object, commands: list[list[str]], request: Request) -> Object:
    """Return the Job that runs the commands."""
    spec = job_spec(
        store,
        deployment,
        commands,
        resources=request.resources,
        deadline=request.deadline + _MARGIN,
        git_ref=request.git_ref,
    )
    stop_promptly(spec)
    spec["ttlSecondsAfterFinished"] = max(request.keep_failed, _MARGIN)
    return job_around(store, owner, spec, "run")


def run_as_job(client: Client, manifest: Object, clock: Clock, *, keep_failed: bool) -> Outcome:
    ref, job = Ref.of(manifest), ensure(client, manifest)
    found, trouble = follow(client, job, clock)
    if (pod := found.pod) and isinstance(found, Done) and (cause := next(causes(pod), None)):
        trouble = f"failed: {cause.text}"
    outcome = Outcome({"job": ref.name}, trouble=trouble)
    try:
        if pod:
            _collect(client, pod, outcome)
        if outcome.rc == KILLED and not outcome.trouble:
            outcome.trouble = f"was {UNEXPLAINED_KILL}"
    finally:
        if not keep_failed or (outcome.rc == 0 and not trouble):
            client.delete(ref, job["metadata"]["uid"])
        elif dig(pod, "status", "phase") not in ("Succeeded", "Failed") and client.get(ref):
            # Or it could yet run, after the task has reported that it did not. A sidecar would run for ever.
            client.patch(ref, {"spec": {"activeDeadlineSeconds": 1}})
    return outcome


def _collect(client: Client, pod: Object, outcome: Outcome) -> None:
    """Follow the containers in their order, up to the first that did not succeed. Sidecars are passed over."""
    outcome.place["pod"] = pod["metadata"]["name"]
    statuses = (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ()))
    states = {status["name"]: status["state"] for status in statuses}
    steps = steps_of(pod)
    for name in (*steps, *(it["name"] for it in pod["spec"]["containers"])):
        is_command = name == command_container(outcome.started)
        if not is_command and name not in steps:
            continue
        outcome.rc = dig(states, name, "terminated", "exitCode")
        if name not in states or "waiting" in states[name]:
            return
        outcome.started += is_command
        if is_command or outcome.rc != 0:
            try:
                outcome.outputs.append(client.log(Ref.of(pod), name, _LOG_LINES))
            except ApiError as error:
                outcome.outputs.append("")
                outcome.trouble = outcome.trouble or f"has ended, but its log is lost: {error}"
        if outcome.rc != 0:
            return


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
