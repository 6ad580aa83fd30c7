"""The two places in which `featurestore_job` runs commands: a Job, and the serving pod."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..._clock import Clock, Waiting, wait
from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._cluster.execution import execute
from ..._data import Object, dig
from ..._errors import StoreError
from ..._kinds import Ref
from ..._live.jobs import MOST_STARTS, Done, Lost, has_stopped, steps_of
from ..._live.metadata import is_being_deleted
from ..._live.pods import KILLED, UNEXPLAINED_KILL, causes
from ..._observe.jobs import pods_of
from ..._observe.logs import Masker, progress_in
from ..._render.job import command_container, feast_command, main_server
from ..._spec.store import Store
from ..._work import lock
from ..._work.jobs import ensure, follow, overrun

_LOG_LINES = 20_000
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
    is_lost: bool = False
    """Whether the Job's pod was taken away, and nobody has stopped the Job itself."""


def run_resuming(
    client: Client, new_job: Callable[[], Object], clock: Clock, give_way: Callable[[], None], *, keep_failed: bool
) -> Outcome:
    """Run work that goes on from where it was stopped, in a new Job each time that its pod is lost.

    `give_way` fails if other work has begun. It is asked once the Job exists, as later work finds that and waits.
    """
    for starts in range(1, MOST_STARTS + 1):
        job = ensure(client, new_job())
        try:
            give_way()
        except StoreError:
            client.delete(Ref.of(job), job["metadata"]["uid"])
            raise
        outcome = run_as_job(client, job, clock, keep_failed=keep_failed)
        if not outcome.is_lost:
            return outcome
        if starts < MOST_STARTS:
            clock.show(f"Job {job['metadata']['name']} has lost its pod, so another resumes its work")
            _until_stopped(client, job, clock)
            client.delete(Ref.of(job), job["metadata"]["uid"])
    outcome.trouble = f"lost its pod {MOST_STARTS} times; see the events of the namespace, and run again to resume"
    return outcome


def _until_stopped(client: Client, job: Object, clock: Clock) -> None:
    """Wait for a lost pod to end. Beside the next one, it could write older values over newer ones."""

    def look() -> Waiting | None:
        left = (it for it in pods_of(client, job) if not has_stopped(it, command_container(0), client.now()))
        return next((Waiting(f"pod {it['metadata']['name']} to end") for it in left), None)

    lock.in_time(wait(look, clock), clock)


def run_as_job(client: Client, job: Object, clock: Clock, *, keep_failed: bool) -> Outcome:
    """Follow a Job that has just been created, read its logs, and delete or stop it."""
    ref = Ref.of(job)
    found, trouble = follow(client, job, clock)
    if (pod := found.pod) and isinstance(found, Done) and (cause := next(causes(pod), None)):
        trouble = f"failed: {cause.text}"
    outcome = Outcome({"job": ref.name}, trouble=trouble)
    if isinstance(found, Lost) and not (found.is_overrun or clock.expired):
        outcome.is_lost = bool(live := client.get(ref)) and not is_being_deleted(live)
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


def run_in_pod(
    client: Client,
    store: Store,
    pod: Object,
    commands: list[list[str]],
    clock: Clock,
    start: Sequence[str],
    shown: Masker,
) -> Outcome:
    def alive(output: bytearray) -> None:
        if clock.is_report_due:
            clock.report(f"Feast is running in pod {ref.name}{progress_in(output, shown)}")

    ref = Ref.of(pod)
    outcome = Outcome({"pod": ref.name})
    for arguments in commands:
        # Closing the connection does not end a command, so the deadline is kept inside the container.
        seconds = max(1, math.ceil(clock.left))
        command = ["timeout", f"--kill-after={_TO_STOP}", str(seconds), *start, *feast_command(arguments)]
        ended = execute(client, ref, main_server(store), command, seconds + _TO_STOP + _TO_ANSWER, alive)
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
