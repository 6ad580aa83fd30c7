"""The two places in which `featurestore_job` runs commands: a Job, and the serving pod."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from .._clock import Waiting
from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._cluster.execution import execute
from .._data import Object, dig
from .._errors import StoreError
from .._kinds import Ref
from .._live.metadata import is_being_deleted
from .._live.pods import KILLED, MOST_STARTS, UNEXPLAINED_KILL, Done, Lost, causes, has_stopped, statuses, steps_of
from .._observe.jobs import pods_of
from .._observe.logs import Masker, progress_in
from .._render.commands import command_container, feast_command
from .._work import jobs, lock
from .target import Target

_LOG_LINES = 20_000
_TIMED_OUT = 124
_TO_STOP, _TO_ANSWER = 10, 120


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


def run_resuming(target: Target, spec: Object, give_way: Callable[[], None], *, keep_failed: bool) -> Outcome:
    """Run work that goes on from where it was stopped, in a new Job each time that its pod is lost.

    `give_way` fails if other work has begun. It is asked once the Job exists, as later work finds that and waits.
    """
    for starts in range(1, MOST_STARTS + 1):
        job = target.client.create_once(target.job(spec, "run"))
        try:
            give_way()
        except StoreError:
            jobs.delete(target.client, job)
            raise
        outcome = run_as_job(target, job, keep_failed=keep_failed)
        if not outcome.is_lost:
            return outcome
        if starts < MOST_STARTS:
            target.clock.show(f"Job {job['metadata']['name']} has lost its pod, so another resumes its work")
            lock.wait_out(partial(_last_pod, target.client, job), target.clock)
            jobs.delete(target.client, job)
    outcome.trouble = f"lost its pod {MOST_STARTS} times; see the events of the namespace, and run again to resume"
    return outcome


def _last_pod(client: Client, job: Object) -> Waiting | None:
    """Name a lost pod that has yet to end. Beside the next one, it could write older values over newer ones."""
    left = (it for it in pods_of(client, job) if not has_stopped(it, command_container(0), client.now()))
    return next((Waiting(f"pod {it['metadata']['name']} to end") for it in left), None)


def run_as_job(target: Target, job: Object, *, keep_failed: bool) -> Outcome:
    """Follow a Job that has just been created, read its logs, and delete or stop it."""
    client, clock, ref = target.client, target.clock, Ref.of(job)
    found, trouble = jobs.follow(client, job, clock)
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
            jobs.delete(client, job)
        elif dig(pod, "status", "phase") not in ("Succeeded", "Failed") and client.get(ref):
            # Or it could yet run, after the task has reported that it did not. A sidecar would run for ever.
            client.patch(ref, {"spec": {"activeDeadlineSeconds": 1}})
    return outcome


def _collect(client: Client, pod: Object, outcome: Outcome) -> None:
    """Follow the containers in their order, up to the first that did not succeed. Sidecars are passed over."""
    outcome.place["pod"] = pod["metadata"]["name"]
    states = {name: status["state"] for name, status in statuses(pod).items()}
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


def run_in_pod(target: Target, pod: Object, commands: list[list[str]], start: Sequence[str], shown: Masker) -> Outcome:
    def alive(output: bytearray) -> None:
        if clock.is_report_due:
            clock.report(f"Feast is running in pod {ref.name}{progress_in(output, shown)}")

    ref, clock = Ref.of(pod), target.clock
    outcome = Outcome({"pod": ref.name})
    for arguments in commands:
        command = [*target.until_deadline(grace=_TO_STOP), *start, *feast_command(arguments)]
        limit = max(1, math.ceil(clock.left)) + _TO_STOP + _TO_ANSWER
        ended = execute(target.client, ref, target.store.main_server, command, limit, alive)
        outcome.outputs.append(ended.output)
        outcome.started, outcome.rc = outcome.started + 1, ended.code
        if ended.code in (_TIMED_OUT, KILLED) and clock.expired:
            outcome.trouble = f"{jobs.overrun(clock)}; raise deadline"
        elif ended.code == KILLED:
            outcome.trouble = (
                "was killed, most likely for lack of memory, which on most nodes restarts the server too; "
                "raise the server's resources.limits.memory"
            )
        if ended.code:
            break
    return outcome
