"""The `featurestore_job` module: runs Feast commands as a Job, or in the serving pod if the store's files are there."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from .._clock import Waiting
from .._cluster.client import Client
from .._cluster.errors import if_allowed
from .._data import Object, dig, present
from .._errors import StoreError
from .._kinds import CLAIM, Ref
from .._labels import RELEASE, SERVICE_TYPE
from .._live.status import Status
from .._observe.logs import Masker, Materialized, log_end, progress_in
from .._observe.masking import mask, readable, secret_values
from .._reconcile.plan import Settings
from .._release.ledger import Attempt, Ledger, LedgerClient, job_ref, ledger_ref
from .._release.rerun import Rerun
from .._render.commands import MARK, REFUSED, assignments, follow_claims, job_spec, launching, strictly
from .._render.objects import claims_in, pod_of
from .._render.runtime import has_runtime
from .._spec.models.extensions import Release
from .._spec.release import ONLY_RELEASES, WRITING
from .._spec.sharing import has_durable_registry, private_stores, registry_type
from .._spec.store import Identity, Store
from .._work import lock
from .job_places import Outcome, run_as_job, run_in_pod, run_resuming
from .job_request import FAILED_LOGIN, Request, registry_differs
from .target import MARGIN, Target, titled


@titled
def run(
    client: Client, identity: Identity, request: Request, check_mode: bool, progress: Callable[[str], None]
) -> Object:
    is_beside_release = request.materializes and _release_shares(client, identity)
    target = Target.find(client, identity, request.deadline, progress, releasing=is_beside_release)
    store = target.store
    command = _Command(target, request, check_mode)
    command.check()
    if store.is_released_by_default and request.applies:
        return _release(target, request, check_mode, progress)
    return command.run()


class _Command:
    """One request to one store."""

    def __init__(self, target: Target, request: Request, check_mode: bool) -> None:
        self._target, self._request, self._check_mode = target, request, check_mode
        self._client, self._store = target.client, target.store
        self._private = " and ".join(private_stores(target.store, request.arguments))
        """The stores that it needs, and whose files only the serving pod has."""
        # Our program goes on from where it was stopped. It writes only each view's marks, which SQL keeps apart.
        self._resumes = request.materializes and not self._private and has_runtime(pod_of(target.deployment))
        self._shares = self._resumes and registry_type(target.store) == "sql"

    def check(self) -> None:
        """Fail if the request does not suit the store, or must not run now."""
        store, request = self._store, self._request
        if request.git_ref and (not store.source.git or store.spec.services.disable_init_containers):
            raise StoreError("git_ref: the store does not fetch a git repository; set spec.feastProjectDir.git")
        if request.git_ref and self._private:
            raise StoreError(
                f"git_ref: needs a Job, which cannot reach the files of {self._private}; "
                "move them to a database or object storage, or remove git_ref"
            )
        applied_elsewhere = has_durable_registry(store) and not store.applies_on_start
        if request.command == "apply" and store.has_demo and applied_elsewhere and not request.allow_scaffold:
            raise StoreError(
                "spec.feastProjectDir: the store's repository is Feast's demo scaffold, which its pods do not apply to "
                f"the project {store.spec.feast_project}; set git or packaged, or allow_scaffold: true"
            )
        if request.only_reads:
            return
        # Until its first release has ended, only status shows that a store has been given releases.
        has_releases = store.release or Status.of(self._target.live).release
        if request.command in WRITING and has_releases and not store.is_released_by_default:
            raise StoreError(f"`feast {request.command}` is refused: {ONLY_RELEASES}; deploy the store, or run plan")
        self._give_way()

    def run(self) -> Object:
        request, commands = self._request, self._commands()
        title = f"`{shlex.join(['feast', *(commands[-1] if commands else request.arguments)])}`"
        result = {"ran_in": "pod" if self._private else "job", "warnings": list(self._warnings())}
        if not commands:
            return result | {"changed": True, "msg": f"{title} was not run, as this is check mode"}
        with self._turn():
            outcome, shown = self._in_pod(commands) if self._private else self._as_job(commands)
        may_have_written = not (self._check_mode or request.only_reads) and outcome.started == len(commands)
        return result | {"changed": may_have_written} | self._result(outcome, shown, title)

    def _commands(self) -> list[list[str]]:
        request, online = self._request, self._store.persistence.get("online")
        if self._check_mode and not request.only_reads:
            return [request.as_plan] if request.applies else []
        # Only with SQLite does `feast apply` say what it has changed.
        plans_first = request.applies and online and online.store
        return [request.as_plan, request.arguments] if plans_first else [request.arguments]

    def _warnings(self) -> Iterator[str]:
        if self._private and self._request.resources:
            yield "resources: has no effect, as the command runs in the serving pod"
        if self._request.git_ref and self._request.command == "apply" and self._store.applies_on_start:
            yield (
                "git_ref: the next pod to start applies spec.feastProjectDir.git.ref again; "
                "change that instead, or set services.runFeastApplyOnInit: false"
            )

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Wait until the command may run. One that could undo another's work holds the lock until the block ends."""
        client, owner, clock, request = self._client, self._target.owner, self._target.clock, self._request

        def other_command() -> Waiting | None:
            return Waiting("another run's command") if lock.holder(client, owner.id) == "command" else None

        def backfill() -> Waiting | None:
            unscheduled = (name for name, is_scheduled in lock.writing_jobs(client, owner).items() if not is_scheduled)
            return next((Waiting(f"Job {name} to end") for name in unscheduled), None)

        if self._shares:
            lock.wait_out(other_command, clock)
        if self._shares or request.only_reads or self._check_mode:
            yield
            return
        with lock.locked(client, owner, "command", clock):
            self._give_way()  # A release may have begun while it waited.
            if not request.materializes:
                lock.wait_out(backfill, clock)
            self._target.refuse_if_replaced()
            if self._store.is_released_by_default and request.command == "teardown":
                _note_teardown(LedgerClient(client, owner))
            yield

    def _give_way(self) -> None:
        """Refuse a command that writes while a release or a restore is under way. For another command it only waits."""
        client, identity = self._client, self._store.id
        if self._shares and _release_shares(client, identity):
            return
        work = "release" if _attempt(client, identity) else lock.holder(client, identity)
        if work in ("release", "restore"):
            raise StoreError(
                f"a {work} is under way, and a command that writes could undo it; run this when it has ended"
            )

    def _in_pod(self, commands: list[list[str]]) -> tuple[Outcome, Masker]:
        pod = self._target.serving_pod()
        shown = self._masker(pod["spec"])
        settings = ["env", *assignments(self._store)] if self._request.materializes else []
        return run_in_pod(self._target, pod, commands, [*settings, *self._start(pod["spec"])], shown), shown

    def _as_job(self, commands: list[list[str]]) -> tuple[Outcome, Masker]:
        target, store, request, git_ref = self._target, self._store, self._request, self._request.git_ref
        if store.is_released_by_default and request.command == "plan" and store.source.git:
            git_ref = git_ref or store.source.git.ref or "HEAD"  # It is what `apply` would release.
        spec = job_spec(
            store,
            target.deployment,
            commands,
            resources=request.resources,
            deadline=request.deadline + MARGIN,
            git_ref=git_ref,
            start=self._start(pod_of(target.deployment)),
        )
        spec["ttlSecondsAfterFinished"] = max(request.keep_failed, MARGIN)
        follow_claims(spec, store, required=self._is_tied_to_servers(spec))
        shown, keeps = self._masker(spec["template"]["spec"]), request.keep_failed > 0
        if self._resumes:
            return run_resuming(target, spec, self._give_way, keep_failed=keeps), shown
        return run_as_job(target, self._client.create_once(target.job(spec, "run")), keep_failed=keeps), shown

    def _start(self, pod: Object) -> Sequence[str]:
        """Return the words that come before each command in a pod like that."""
        return strictly(self._store, pod, self._request.allow_deletion) if self._request.applies else launching(pod)

    def _is_tied_to_servers(self, spec: Object) -> bool:
        """Say whether the Job mounts a claim that one node at a time can have, and that a server has now."""
        if not dig(self._target.deployment, "status", "availableReplicas"):
            return False
        refs = [Ref(CLAIM, self._store.id.namespace, name) for name in claims_in(spec["template"]["spec"])]
        claims = if_allowed(lambda: list(map(self._client.get, refs)), [])
        return any(dig(claim, "spec", "accessModes") == ["ReadWriteOnce"] for claim in claims)

    def _masker(self, pod: Object) -> Masker:
        """Return a function that masks output. The Secrets are read now, as without them none could be shown."""
        values = secret_values(self._client, self._store.id.namespace, pod)
        return lambda text: mask(readable(text), values)

    def _result(self, outcome: Outcome, shown: Masker, title: str) -> Object:
        """Return what the task says of commands that have run."""
        request, log, place = self._request, "".join(outcome.outputs), outcome.place
        output, report = shown(log), Materialized.of(log, shown) if request.materializes else None
        lines = "".join(f"\n{line}" for line in report.lines) if report else ""
        if self._private:
            where = f"in the serving pod {place['pod']} (it alone has the files of {self._private})"
        else:
            where = f"as Job {place['job']}"
        result = {**place, **present(rc=outcome.rc), "output": output, **(report.model_dump() if report else {})}
        trouble = outcome.trouble
        if outcome.rc == 0 and not trouble:
            if not FAILED_LOGIN.search(output):
                return result | _changes(request, outcome) | {"msg": f"{title} ran {where}{lines}"}
            trouble = "could not log in to its cloud provider, though Feast exits with 0; check the pod's identity"
        if request.applies and outcome.rc == REFUSED and MARK in output:
            refusal = f"`feast apply` has changed nothing, as {output.rpartition(MARK)[2].strip()}"
            return result | {"failed": True, "changed": False, "msg": refusal}
        if report and report.failed:
            trouble, detail = f"could not load {', '.join(view.name for view in report.failed)}", lines
        elif trouble:  # Work that was stopped from outside has no error at the end of its log.
            trouble, detail = shown(trouble), progress_in(log, shown) or log_end(output)
        else:
            trouble, detail = f"failed with exit code {outcome.rc}", log_end(output)
        kept = f". The Job is kept for {request.keep_failed} s" if "job" in place and request.keep_failed else ""
        return result | {"failed": True, "msg": f"{title}, run {where}, {trouble}{kept}{detail}"}


def _changes(request: Request, outcome: Outcome) -> Object:
    if request.command not in ("apply", "plan") or "--help" in request.arguments:
        return {"changed": not request.only_reads}
    differs = registry_differs(readable(outcome.outputs[0]))
    return {"changed": differs and request.command == "apply", "registry_differs": differs}


def _release(target: Target, request: Request, check_mode: bool, progress: Callable[[str], None]) -> Object:
    """Run `apply` as a release, and report as the command would."""
    if not check_mode:
        target.refuse_if_paused("release")
    asked = Release.of(allowDeletion=request.allow_deletion, deadline=request.deadline, resources=request.resources)
    settings = Settings(documents=list, wait=True, wait_timeout=request.deadline, progress=progress)
    rerun = Rerun(target.client, target.owner, _with_release(target.store, asked), target.deployment, settings)
    report = rerun.plan(request.git_ref) if check_mode else rerun.release(request.git_ref)
    warnings = {
        "arguments: a release takes none of Feast's options, so they have no effect": request.arguments != ["apply"],
        "git_ref: the next deploy releases spec.feastProjectDir.git.ref again; change that instead": request.git_ref,
    }
    result = {
        "ran_in": "job",
        "job": job_ref(target.store.id).name,
        "rc": int(bool(report.error)),
        "output": "\n".join([*(report.changes or ["No changes to registry"]), *report.notes]),
        "warnings": [text for text, holds in warnings.items() if holds],
    }
    if report.error:
        return result | {"failed": True, "changed": False, "msg": report.error}
    done = "its release was planned" if check_mode else "`feast apply` ran as a release"
    return result | {"changed": bool(report.changes), "registry_differs": bool(report.changes), "msg": done}


def _with_release(store: Store, release: Release) -> Store:
    extensions = store.extensions.model_copy(update={"release": release})
    return replace(store, spec=store.spec.model_copy(update={"extensions": extensions}))


def _note_teardown(books: LedgerClient) -> None:
    """Have the next deploy release the serving revision again, as its definitions are about to be torn down."""
    if not books.write(books.read().but(is_unfinished=True, failed=None)):
        raise StoreError("a release has just begun; run this when it has ended")


def _attempt(client: Client, identity: Identity) -> Attempt | None:
    live = client.get(ledger_ref(identity))
    return Ledger.of(live if dig(live, "metadata", "labels", SERVICE_TYPE) == RELEASE else None).attempt


def _release_shares(client: Client, identity: Identity) -> bool:
    """Say whether a release lets commands materialize now. Until its own Job exists, they would keep that waiting."""
    attempt = _attempt(client, identity)
    return bool(attempt and attempt.shares and client.get(job_ref(identity)))
