"""The `featurestore_job` module: runs Feast commands as a Job, or in the serving pod if the store's files are there."""

from __future__ import annotations

import contextlib
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..._clock import Clock, wait
from ..._cluster.client import Client
from ..._cluster.errors import if_allowed
from ..._data import Object, dig, filled, present
from ..._errors import FeastOpsError, StoreError
from ..._kinds import CLAIM, Ref
from ..._labels import RELEASE, SERVICE_TYPE
from ..._live.owners import owner_of
from ..._live.status import Status
from ..._observe.logs import Masker, Materialized, progress_in
from ..._observe.masking import mask, readable, secret_values
from ..._observe.workloads import log_end
from ..._release.ledger import Attempt, Ledger, ledger_ref
from ..._render.commands import MARK, REFUSED, assignments, has_program, strictly
from ..._render.job import (
    claims_of,
    follow_claims,
    job_spec,
    launching,
    stop_promptly,
)
from ..._spec.release import ONLY_RELEASES, WRITING
from ..._spec.sharing import has_durable_registry, private_stores, registry_type
from ..._spec.store import Identity, Store
from ..._work import lock
from ..._work.jobs import ensure
from ..deployed import deployed, job_around, serving_pod, with_local_files
from .places import Outcome, run_as_job, run_in_pod, run_resuming
from .releasing import note_teardown, release
from .request import Request, registry_differs

# How each `FeastProviderLoginError` ends. `feast apply` and `feast plan` print one, and then exit as if all were well.
FAILED_LOGIN = re.compile(
    'It may be necessary to (run "gcloud auth|set a default GCP project)|from ConnectionRef is not valid JSON'
)
# At its own deadline a Job deletes its pod, and the logs with it. That is only for when we are no longer there.
_MARGIN = 60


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
    is_beside_release = request.materializes and _release_shares(client, identity)
    owner, store, deployment = deployed(client, identity, is_releasing=is_beside_release)
    store = with_local_files(client, store, deployment)
    private = private_stores(store, request.arguments)
    _check(store, request, private)
    # Our program goes on from where it was stopped. It writes only each view's marks, which SQL keeps apart.
    resumes = request.materializes and not private and has_program(deployment["spec"]["template"]["spec"])
    shares = resumes and registry_type(store) == "sql"
    give_way = partial(_give_way, client, identity, shares=shares)
    if not request.only_reads:
        _refuse_beside_releases(store, owner, request)
        give_way()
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
        if not (request.only_reads or check_mode or shares):
            stack.enter_context(lock.locked(client, owner_of(owner), "command", clock))
            give_way()  # A release may have begun while it waited.
            if not request.materializes:
                lock.in_time(wait(partial(lock.command_job, client, owner_of(owner)), clock), clock)
            note_teardown(client, owner, store, request)
        elif shares:
            lock.in_time(wait(partial(lock.other_command, client, identity), clock), clock)
        if private:
            pod = serving_pod(client, store, deployment)
            shown = _masker(client, identity, pod["spec"])
            settings = ["env", *assignments(store)] if request.materializes else []
            start = [*settings, *_start(store, pod["spec"], request)]
            outcome = run_in_pod(client, store, pod, commands, clock, start, shown)
            where = f"in the serving pod {outcome.place['pod']} (it alone has the files of {' and '.join(private)})"
        else:
            job, keeps = job_for(store, owner, deployment, commands, request), request.keep_failed > 0
            follow_claims(job["spec"], store, required=_is_tied_to_servers(client, job, deployment))
            shown = _masker(client, identity, job["spec"]["template"]["spec"])
            if resumes:
                another = partial(job_around, store, owner, job["spec"], "run")
                outcome = run_resuming(client, another, clock, give_way, keep_failed=keeps)
            else:
                outcome = run_as_job(client, ensure(client, job), clock, keep_failed=keeps)
            where = f"as Job {outcome.place['job']}"
    may_write = not check_mode and outcome.started == len(commands)
    return result | _result(request, outcome, shown, title, where, may_write=may_write)


def _result(request: Request, outcome: Outcome, shown: Masker, title: str, where: str, *, may_write: bool) -> Object:
    """Return what the task says of commands that have run. With `may_write`, one that failed may have written."""
    log = "".join(outcome.outputs)
    output, report = shown(log), Materialized.of(log, shown) if request.materializes else None
    lines = "".join(f"\n{line}" for line in report.lines) if report else ""
    if outcome.rc == 0 and not outcome.trouble and FAILED_LOGIN.search(output):
        outcome.trouble = "could not log in to its cloud provider, though Feast exits with 0; check the pod's identity"
    result = {**outcome.place, **present(rc=outcome.rc), "output": output, **(report.model_dump() if report else {})}
    if outcome.rc == 0 and not outcome.trouble:
        return result | _changes(request, outcome) | {"msg": f"`{title}` ran {where}{lines}"}
    if request.applies and outcome.rc == REFUSED and MARK in output:
        refusal = output.rpartition(MARK)[2].strip()
        return result | {"failed": True, "changed": False, "msg": f"`feast apply` has changed nothing, as {refusal}"}
    if report and report.failed:
        trouble, detail = f"could not load {', '.join(view.name for view in report.failed)}", lines
    elif outcome.trouble:  # Work that was stopped from outside has no error at the end of its log.
        trouble, detail = shown(outcome.trouble), progress_in(log, shown) or log_end(output)
    else:
        trouble, detail = f"failed with exit code {outcome.rc}", log_end(output)
    kept = f". The Job is kept for {request.keep_failed} s" if "job" in outcome.place and request.keep_failed else ""
    message = f"`{title}`, run {where}, {trouble}{kept}{detail}"
    return result | {"failed": True, "changed": may_write and not request.only_reads, "msg": message}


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


def _attempt(client: Client, identity: Identity) -> Attempt | None:
    live = client.get(ledger_ref(identity))
    return Ledger.of(live if dig(live, "metadata", "labels", SERVICE_TYPE) == RELEASE else None).attempt


def _release_shares(client: Client, identity: Identity) -> bool:
    """Say whether a release lets commands materialize now. Until its own Job exists, they would keep that waiting."""
    attempt = _attempt(client, identity)
    return bool(attempt and attempt.shares and client.get(Ref("Job", identity.namespace, identity.child(RELEASE))))


def _give_way(client: Client, identity: Identity, *, shares: bool) -> None:
    """Refuse a command that writes while a release or a restore is under way. For another command it only waits."""
    if shares and _release_shares(client, identity):
        return
    if (work := "release" if _attempt(client, identity) else lock.holder(client, identity)) in ("release", "restore"):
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


def _masker(client: Client, identity: Identity, pod: Object) -> Masker:
    """Return a function that masks output. The Secrets are read now, as without them none could be shown."""
    values = secret_values(client, identity.namespace, pod)
    return lambda text: mask(readable(text), values)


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
