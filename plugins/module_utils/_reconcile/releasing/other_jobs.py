"""Keeps a store's other Jobs out of the way of a release or a restore.

A materialization writes back the definitions that it read as it began, and so would undo a release that overlaps it.
"""

from __future__ import annotations

import time

from ..._cluster.client import Client
from ..._data import Object
from ..._kinds import Ref
from ..._labels import BACKUP, MANAGED, RELEASE, SERVICE_TYPE, query, store_named_by
from ..._live.metadata import annotation, controller
from ..._live.owners import Owner
from ..._live.ownership import is_ours
from ..._live.readiness import ending
from ..._observe.snapshot import Snapshot
from .waits import NotYetError

_HELD = "feast.dev/suspended-for-release"


class OtherJobs:
    def __init__(self, client: Client, owner: Owner) -> None:
        self._client, self._owner = client, owner

    def hold(self) -> None:
        """Suspend the store's CronJobs, and raise `NotYetError` while one of its Jobs runs."""
        if scheduled := [it for it in self._cron_jobs() if not it["spec"].get("suspend")]:
            for item in scheduled:
                self._set(item, suspend=True)
            time.sleep(1)  # Their controller may be starting a Job this moment.
        self.wait_for_end("the release")

    def wait_for_end(self, work: str, besides: str = "") -> None:
        """Raise `NotYetError` while one of the store's Jobs runs that may write to the registry."""
        identity, uids = self._owner.id, {it["metadata"]["uid"] for it in self._cron_jobs()}
        for job in self._client.list("Job", identity.namespace, query(MANAGED)):
            labels = job["metadata"]["labels"]
            is_the_stores = store_named_by(labels) == identity.name or (controller(job) or {}).get("uid") in uids
            is_over = ending(job) or job["spec"].get("suspend") or job["metadata"]["name"] == besides
            if is_the_stores and labels.get(SERVICE_TYPE) not in (RELEASE, BACKUP) and not is_over:
                raise NotYetError(f"Job {job['metadata']['name']} to end, as it could undo {work}")

    def resume(self) -> None:
        for item in self._cron_jobs():
            if annotation(item, _HELD):
                self._set(item, suspend=False)

    def _cron_jobs(self) -> list[Object]:
        found = Snapshot(self._client, [self._owner.id]).labelled(self._owner.id, "CronJob")
        return [item for item in found.values() if is_ours(item, self._owner)]

    def _set(self, cron_job: Object, *, suspend: bool) -> None:
        metadata = {"uid": cron_job["metadata"]["uid"], "annotations": {_HELD: "true" if suspend else None}}
        self._client.patch(Ref.of(cron_job), {"metadata": metadata, "spec": {"suspend": suspend}})
