"""The `featurestore_job` module: runs Feast commands as a Job, or in the serving pod if the store's files are there."""

from __future__ import annotations

import contextlib
import math
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.errors import ApiError, if_allowed
from ..._cluster.execution import execute
from ..._data import Object, dig, filled, present
from ..._errors import FeastOpsError, StoreError
from ..._kinds import CLAIM, Ref
from ..._labels import RELEASE, SERVICE_TYPE
from ..._live.jobs import Done, steps_of
from ..._live.owners import owner_of
from ..._live.pods import KILLED, UNEXPLAINED_KILL, causes
from ..._live.status import Status
from ..._observe.masking import mask, readable, secret_values
from ..._observe.workloads import log_end
from ..._release.ledger import Ledger, ledger_ref
from ..._render.guard import MARK, REFUSED, strictly
from ..._render.job import (
    claims_of,
    command_container,
    feast_command,
    follow_claims,
    job_spec,
    launching,
    main_server,
    stop_promptly,
)
from ..._spec.release import ONLY_RELEASES, WRITING
from ..._spec.sharing import has_durable_registry, private_stores
from ..._spec.store import Identity, Store
from ..._work import lock
from ..._work.jobs import ensure, follow, overrun
from ..deployed import deployed, job_around, serving_pod, with_local_files
from .releasing import note_teardown, release
from .request import Request, registry_differs

# How each `FeastProviderLoginError` ends. `feast apply` and `feast plan` print one, and then exit as if all were well.
FAILED_LOGIN = re.compile(
    'It may be necessary to (run "gcloud auth|set a default GCP project)|from ConnectionRef is not valid JSON'
)


def run(
    client: Client, identity: Identity, request: Request, check_mode: bool, progress: Callable[[str], None]
) -> Object:
    try:
        result = _run(client, identity, request, check_mode, progress)
    except FeastOpsError as error:
        raise StoreError(f"FeatureStore {identity}: {error}") from error
    return result | {"server": client.connection.server, "msg": f"FeatureStore {identity}: {result['msg']}"}


def _run(
    client: Client, identity: Identity, request: Request, check_mode: bool, progress: Callable[[str], None]
) -> Object:
    owner, store, deployment = deployed(client, identity)
    store = with_local_files(client, store, deployment)
    private = private_stores(store, request.arguments)
    _check(store, request, private)
    if not request.only_reads:
        _refuse_beside_releases(store, owner, request)
        _give_way(client, identity)
    if store.is_released_by_default and request.applies:
        return release(client, owner, store, deployment, request, check_mode, progress)
    if store.is_released_by_default and request.command == "plan" and (git := store.source.git):
        request = replace(request, git_ref=request.git_ref or git.ref or "HEAD")  # It is what `apply` would release.
    commands = _commands(store, request, check_mode)
    title = shlex.join(["feast", *(commands[-1] if commands else request.arguments)])
    result = {"ran_in": "pod" if private else "job", **filled(warnings=_warnings(store, request, private))}
    if not commands:
        return result | {"changed": True, "msg": f"`{title}` was not run, as this is check mode"}

    clock = Clock(request.deadline, lambda line: progress(f"{line} (FeatureStore {identity})"))
    with contextlib.ExitStack() as stack:
        if not (request.only_reads or check_mode):
            stack.enter_context(lock.locked(client, owner_of(owner), "command", clock))
            _give_way(client, identity)  # A release may have begun while it waited.
            note_teardown(client, owner, store, request)
        if private:
            pod = serving_pod(client, store, deployment)
            shown = _masker(client, identity, pod["spec"])
            outcome = run_in_pod(client, store, pod, commands, clock, _start(store, pod["spec"], request))
            where = f"in the serving pod {outcome.place['pod']} (it alone has the files of {' and '.join(private)})"
        else:
            job = job_for(store, owner, deployment, commands, request)
            follow_claims(job["spec"], store, required=_is_tied_to_servers(client, job, deployment))
            shown = _masker(client, identity, job["spec"]["template"]["spec"])
            outcome = run_as_job(client, job, clock, keep_failed=request.keep_failed > 0)
            where = f"as Job {outcome.place['job']}"

    output = shown("".join(outcome.outputs))
    if outcome.rc == 0 and not outcome.trouble and FAILED_LOGIN.search(output):
        outcome.trouble = "could not log in to its cloud provider, though Feast exits with 0; check the pod's identity"
    result |= {**outcome.place, **present(rc=outcome.rc), "output": output}
    if outcome.rc == 0 and not outcome.trouble:
        return result | _changes(request, outcome) | {"msg": f"`{title}` ran {where}"}
    if request.applies and outcome.rc == REFUSED and MARK in output:
        refusal = output.rpartition(MARK)[2].strip()
        return result | {"failed": True, "changed": False, "msg": f"`feast apply` has changed nothing, as {refusal}"}
    trouble = shown(outcome.trouble) if outcome.trouble else f"failed with exit code {outcome.rc}"
    kept = f". The Job is kept for {request.keep_failed} s" if not private and request.keep_failed else ""
    # A command that failed half way may have written something.
    changed = not check_mode and not request.only_reads and outcome.started == len(commands)
    message = f"`{title}`, run {where}, {trouble}{kept}{log_end(output)}"
    return result | {"failed": True, "changed": changed, "msg": message}


def _start(store: Store, pod: Object, request: Request) -> Sequence[str]:
    """Return the words that come before each of the request's commands in a pod like that."""
    return strictly(store, pod, request.allow_deletion) if request.applies else launching(pod)


def _is_tied_to_servers(client: Client, job: Object, deployment: Object) -> bool:
    """Say whether the Job mounts a claim that one node at a time can have, and that a server has now."""
    if not dig(deployment, "status", "availableReplicas"):
        return False
    refs = [Ref(CLAIM, job["metadata"]["namespace"], name) for name in claims_of(job["spec"])]
    claims = if_allowed(lambda: list(map(client.get, refs)), [])
    return any(dig(claim, "spec", "accessModes") == ["ReadWriteOnce"] for claim in claims)


def _check(store: Store, request: Request, private: list[str]) -> None:
    fetches = not store.spec.services.disable_init_containers
    if request.git_ref and not (store.source.git and fetches):
        raise StoreError("git_ref: the store does not fetch a git repository; set spec.feastProjectDir.git")
    if request.git_ref and private:
        raise StoreError(
            f"git_ref: needs a Job, which cannot reach the files of {' and '.join(private)}; "
            "move them to a database or object storage, or remove git_ref"
        )
    applied_elsewhere = has_durable_registry(store) and not store.applies_on_start
    if request.command == "apply" and store.has_demo and applied_elsewhere and not request.allow_scaffold:
        raise StoreError(
            "spec.feastProjectDir: the store's repository is Feast's demo scaffold, which its pods do not apply to "
            f"the project {store.spec.feast_project}; set git or packaged, or allow_scaffold: true"
        )


def _refuse_beside_releases(store: Store, owner: Object, request: Request) -> None:
    # Until its first release has ended, only status shows that a store has been given releases.
    if request.command in WRITING and not store.is_released_by_default and (store.release or Status.of(owner).release):
        raise StoreError(f"`feast {request.command}` is refused: {ONLY_RELEASES}; deploy the store, or run plan")


def _give_way(client: Client, identity: Identity) -> None:
    """Refuse a command that writes while a release or a restore is under way. For another command it only waits."""
    live = client.get(ledger_ref(identity))
    ledger = Ledger.of(live if dig(live, "metadata", "labels", SERVICE_TYPE) == RELEASE else None)
    if (work := "release" if ledger.attempt else lock.holder(client, identity)) in ("release", "restore"):
        raise StoreError(f"a {work} is under way, and a command that writes could undo it; run this when it has ended")


def _warnings(store: Store, request: Request, private: list[str]) -> list[str]:
    warnings = []
    if private and request.resources:
        warnings.append("resources: has no effect, as the command runs in the serving pod")
    if request.git_ref and request.command == "apply" and store.applies_on_start:
        warnings.append(
            "git_ref: the next pod to start applies spec.feastProjectDir.git.ref again; "
            "change that instead, or set services.runFeastApplyOnInit: false"
        )
    return [f"FeatureStore {store.id}: {warning}" for warning in warnings]


def _commands(store: Store, request: Request, check_mode: bool) -> list[list[str]]:
    if request.only_reads or request.command != "apply":
        return [] if check_mode and not request.only_reads else [request.arguments]
    if check_mode:
        return [request.as_plan]
    # Only with SQLite does `feast apply` say what it has changed.
    online = store.persistence.get("online")
    return [request.as_plan, request.arguments] if online and online.store else [request.arguments]


def _changes(request: Request, outcome: Outcome) -> Object:
    if request.command not in ("apply", "plan") or "--help" in request.arguments:
        return {"changed": not request.only_reads}
    differs = registry_differs(readable(outcome.outputs[0]))
    return {"changed": differs and request.command == "apply", "registry_differs": differs}


def _masker(client: Client, identity: Identity, pod: Object) -> Callable[[str], str]:
    """Return a function that masks output. The Secrets are read now, as without them none could be shown."""
    values = secret_values(client, identity.namespace, pod)
    return lambda text: mask(readable(text), values)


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
        start=_start(store, deployment["spec"]["template"]["spec"], request),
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


def run_in_pod(
    client: Client, store: Store, pod: Object, commands: list[list[str]], clock: Clock, start: Sequence[str]
) -> Outcome:
    ref = Ref.of(pod)
    outcome = Outcome({"pod": ref.name})
    for arguments in commands:
        # Closing the connection does not end a command, so the deadline is kept inside the container.
        seconds = max(1, math.ceil(clock.left))
        command = ["timeout", f"--kill-after={_TO_STOP}", str(seconds), *start, *feast_command(arguments)]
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
