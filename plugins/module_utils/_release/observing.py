"""Reads what a release's next move depends on: its Job, and the servers' rollout. No secret value leaves this file."""

from __future__ import annotations

from dataclasses import replace
from http import HTTPStatus

from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, dig, digest
from .._kinds import Ref
from .._labels import DIGEST, RELEASE, SERVICE_TYPE, STEP, query
from .._live.conditions import Rollout
from .._live.metadata import annotation, controller, is_being_deleted, with_annotations
from .._live.owners import Owner, is_ours, not_ours
from .._live.pods import KILLED, Cause, Done, Lost, NotStarted, Running, has_stopped, refused
from .._observe import jobs, workloads
from .._observe.logs import explained, masker, progress_of
from .._observe.snapshot import Snapshot
from .._reconcile.progress import Effects
from .._render.commands import JOB_OF
from .._render.releases import WORKER, revision_in
from .._spec.python import import_remedy
from .._work import lock, rollouts
from .._work.rollouts import Unfinished
from .decision import JobState, NoJob, Observed, Report
from .handover import keeps_old_pods, new_pods
from .ledger import Attempt
from .pinning import applies, applying_harms, history

_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_LONGEST_ERROR, _MOST_LINES = 3000, 1000


def marked(job: Object, purpose: str) -> Object:
    """Return a Job's manifest with the annotations by which a later run knows it."""
    return with_annotations(job, {STEP: purpose, DIGEST: digest(job)})


class Observer:
    def __init__(self, client: Client, owner: Owner) -> None:
        self._client, self._owner = client, owner

    def observe(self, attempt: Attempt | None, manifest: Object | None) -> Observed:
        """Look at what the attempt's phase is waiting for. `manifest` is that of the Job which is due, if one is."""
        snapshot, identity = Snapshot(self._client, [self._owner.id]), self._owner.id
        live = workloads.deployments(snapshot, identity, [identity.child()]).get(identity.child()) if attempt else None
        job = self.find(Ref.of(manifest)) if manifest else None
        state: JobState = NoJob()
        if manifest:
            state = self._of_job(job, manifest) if job else self._of_no_job(manifest, attempt, snapshot)
        is_disarming = attempt and attempt.step == "disarm"
        return Observed(
            draining=new_pods(live, history(snapshot, identity, live)) if live and is_disarming else None,
            keeps_old_pods=bool(live and is_disarming and keeps_old_pods(live)),
            job=state,
            is_job_outdated=annotation(job, DIGEST) != annotation(manifest, DIGEST),
            rollout=self._rollout(attempt, live, snapshot) if attempt else None,
            servers=revision_in(live["spec"]["template"]) if live else None,
            now=self._client.now(),
        )

    def find(self, ref: Ref) -> Object | None:
        job = self._client.get(ref)
        # One that has no owner, as after a move between the modes, still has our annotation.
        if job and not (is_ours(job, self._owner) if controller(job) else annotation(job, STEP)):
            raise not_ours(job, self._owner.id)
        return job

    def _of_job(self, job: Object, manifest: Object) -> JobState:
        name, purpose = job["metadata"]["name"], annotation(manifest, STEP)
        if is_being_deleted(job):
            return NoJob(f"Job {name} to go")
        if annotation(job, STEP) != purpose:
            return Lost()
        match found := jobs.look(self._client, job):
            case Done():
                return self.report(found)
            case NotStarted() | Running():
                return replace(found, doing=f"Job {name}: {found.doing}")
        # Git has a time limit of its own, so it is an injected sidecar that has kept a look-up alive.
        if found.is_overrun and purpose != "resolve":
            stopped = f"its Job was stopped after {job['spec']['activeDeadlineSeconds']} s"
            return Report(error=f"{stopped}; mend the cause, or raise release.deadline", wrote=True)
        return found

    def _of_no_job(self, manifest: Object, attempt: Attempt | None, snapshot: Snapshot) -> NoJob:
        """Find what keeps a Job from starting. None of a release's may, while another pod could be writing."""
        client, owner, ref = self._client, self._owner, Ref.of(manifest)
        for pod in client.list("Pod", ref.namespace, query({JOB_OF: owner.id.name, SERVICE_TYPE: RELEASE})):
            if dig(controller(pod), "name") == ref.name and not has_stopped(pod, WORKER, client.now()):
                return NoJob(f"pod {pod['metadata']['name']} of an earlier Job to end")
        if not attempt:
            return NoJob()
        if writers := lock.writing_jobs(client, owner):
            name = min(writers, key=writers.__getitem__)  # One that no schedule has started comes first.
            return NoJob(f"Job {name} to end, as it could undo the release", is_behind_command=not writers[name])
        if attempt.step == "apply" and applying_harms(owner):
            for pod in snapshot.labelled(owner.id, "Pod").values():
                if applies(pod) and pod["status"].get("phase") == "Pending" and not has_stopped(pod, "", client.now()):
                    return NoJob(f"pod {pod['metadata']['name']}, which applies as it starts, to end")
        try:
            client.create(manifest, dry_run=True)
        except ApiError as error:
            if error.lacks_right or not (error.forbidden or error.code in _REFUSALS):
                raise
            return NoJob(causes=(refused(str(error)),))
        return NoJob()

    def _rollout(self, attempt: Attempt, live: Object | None, snapshot: Snapshot) -> Unfinished | None:
        identity, name = self._owner.id, self._owner.id.child()
        if attempt.step == "disarm" and live and applying_harms(self._owner):
            serving = (it for it in history(snapshot, identity, live) if dig(it, "status", "readyReplicas"))
            if not any(applies(it["spec"]["template"]) for it in serving):
                return None
        elif attempt.step != "roll":
            return None
        elif live and revision_in(live["spec"]["template"]) != attempt.revision.id:
            return Unfinished(f"Deployment {name}, whose pod template someone has replaced")
        if not (rollout := rollouts.look(snapshot, identity, name)):
            return None
        causes, title = list(rollout.causes), f"Deployment {name} cannot become ready"
        if live and (stall := Rollout.of(live).stall) and stall.reason != "ReplicaFailure":
            causes.append(Cause(stall.reason, stall.message))
        told = (replace(it, text=f"{title}: {explained(self._client, it)}") for it in causes)
        return Unfinished(rollout.doing, tuple(told))

    def report(self, done: Done) -> Report | Lost | Running:
        """Return what a Job that has ended has to say, if its log can be read."""
        client, pod = self._client, done.pod
        try:
            report = jobs.read_report(client, done, "feast-release: ", Report)
        except ApiError as error:
            if error.lacks_right:
                raise
            if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):  # The pod has gone, or its container has.
                return Lost()
            return Running(f"the log of pod {pod['metadata']['name']}: {error}", pod)
        if not report:
            is_killed = done.ended["exitCode"] == KILLED
            how = done.killed("release.resources") if is_killed else done.how
            text = f'its Job\'s container "{done.container}" {how}'
            progress = progress_of(client, pod, done.container) if is_killed else ""
            cause = text + progress if progress else explained(client, Cause("Crash", text, 0, pod, done.container))
            return Report(error=cause[:_LONGEST_ERROR], wrote=done.container == WORKER)
        lists = {name: lines for name in ("changes", *Effects.model_fields) if (lines := getattr(report, name))}
        shown = masker(client, pod)
        # An indented line continues a message, so the store's name is not said again before each.
        cause = shown(report.error).replace("\n", "\n    ")[:_LONGEST_ERROR] + import_remedy(report.error)
        lists = {name: shown("\n".join(capped(lines))).splitlines() for name, lines in lists.items()}
        return report.model_copy(update={"error": cause, **lists})


def capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {more} more"] if more > 0 else lines
