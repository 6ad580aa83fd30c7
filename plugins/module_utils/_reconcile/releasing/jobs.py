"""Starts a release's Jobs, one at a time, and clears them away."""

from __future__ import annotations

from collections.abc import Callable

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object
from ..._kinds import Ref
from ..._labels import RELEASE, SERVICE_TYPE, query
from ..._live.metadata import annotation, controller, with_annotations, with_owner
from ..._live.owners import Owner
from ..._live.ownership import is_ours, not_ours
from ..._live.readiness import ending
from ..._render.job import JOB_OF
from .reports import Report, has_stopped, read_report
from .waits import NotYetError

RESOLVE = "resolve"
"""The purpose of a Job that looks up a commit."""

_PURPOSE = "feast.dev/release-step"


class Jobs:
    def __init__(self, client: Client, owner: Owner, reference: Object | None) -> None:
        self._client, self._owner, self._reference = client, owner, reference

    def run(self, manifest: Object, purpose: str, before_start: Callable[[], None] = lambda: None) -> Report:
        """Return the report of the Job for that purpose. Until there is one, see that the Job runs.

        A Job that was deleted or lost its pod is started again, once no pod of an earlier one can still be at work.
        """
        ref = Ref.of(manifest)
        if job := self._find(ref):
            # Git has a time limit of its own, so it is an injected sidecar that has kept such a Job alive.
            has_lingered = purpose == RESOLVE and ending(job) == "DeadlineExceeded"
            if annotation(job, _PURPOSE) == purpose and not has_lingered and (report := read_report(self._client, job)):
                return report
            self._client.delete(ref, job["metadata"]["uid"])
        self.wait_for_pods(ref)
        before_start()
        try:
            self._start(with_owner(with_annotations(manifest, {_PURPOSE: purpose}), self._reference))
        except ApiError as error:
            if not error.conflict:
                raise
        raise NotYetError(f"Job {ref.name}")

    def clear(self, ref: Ref) -> None:
        """Delete a Job. Its log goes with it, which is as well: unlike its report, that is not masked."""
        if job := self._find(ref):
            self._client.delete(ref, job["metadata"]["uid"])

    def wait_for_pods(self, ref: Ref) -> None:
        pods = self._client.list("Pod", ref.namespace, query({JOB_OF: self._owner.id.name, SERVICE_TYPE: RELEASE}))
        for pod in pods:
            if (controller(pod) or {}).get("name") == ref.name and not has_stopped(pod):
                raise NotYetError(f"pod {pod['metadata']['name']} of an earlier Job to end")

    def _find(self, ref: Ref) -> Object | None:
        job = self._client.get(ref)
        # One that has no owner, as after a move between the modes, still has our annotation.
        if job and not (is_ours(job, self._owner) if controller(job) else annotation(job, _PURPOSE)):
            raise not_ours(job, self._owner.id)
        return job

    def _start(self, manifest: Object) -> None:
        self._client.create(manifest)
