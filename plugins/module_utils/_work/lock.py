"""Lets one writer at a time at a store's registry.

Feast's commands write back the definitions that they read as they began, and so would undo a release or a restore
that overlaps them. Every run that writes takes the store's Lease. CronJobs cannot, so they are suspended.

Our own program for materializing writes no definitions. On a SQL registry, a Job that runs it needs no Lease.
"""

from __future__ import annotations

import datetime
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from .._clock import Clock, Waiting, wait
from .._cluster.client import Client
from .._cluster.errors import ApiError, ClusterError
from .._data import Object, dig, without
from .._errors import StoreError
from .._kinds import Ref
from .._labels import BACKUP, MANAGED, PROBE, RELEASE, SERVICE_TYPE, SUSPENDED, child_labels, query, store_named_by
from .._live.jobs import ending
from .._live.metadata import annotation, controller, seconds
from .._live.owners import Owner, is_ours, not_ours, reference
from .._observe.snapshot import Snapshot
from .._reconcile.applying.writer import ABSENT
from .._spec.store import Identity

Work = Literal["release", "restore", "command"]

LOCK_SECONDS = 30
"""How long the lock outlasts a run that has died."""

_RENEWAL_SECONDS = 5


def holder(client: Client, identity: Identity) -> str | None:
    """Return the kind of work that holds a store's lock, if any does."""
    return _holder(client.get(_lease_ref(identity)), client.now())


class Lock:
    """One run's hold on the Lease, which a thread renews. Its age goes by the API server's clock."""

    def __init__(self, client: Client, owner: Owner, work: Work) -> None:
        self._client, self._owner, self._ref = client, owner, _lease_ref(owner.id)
        self._name = f"{work}/{secrets.token_hex(6)}"
        self._uid, self._renewed = "", 0.0
        self._in_use, self._ended = threading.Lock(), threading.Event()

    @property
    def is_taken(self) -> bool:
        return bool(self._uid)

    def other_holder(self) -> Waiting | None:
        work = None if self.is_taken else holder(self._client, self._owner.id)
        return Waiting(f"another run's {work}") if work else None

    def take(self) -> Waiting | None:
        """Take or renew the lock, or say who has it. Fail if another has had it since we took it."""
        with self._in_use:
            if self._ended.is_set() or (self.is_taken and time.monotonic() - self._renewed < _RENEWAL_SECONDS):
                return None
            live = self._client.get(self._ref)
            if live and not is_ours(live, self._owner, wanted=True):
                raise not_ours(live, self._owner.id)
            if dig(live, "spec", "holderIdentity") != self._name:
                if self._uid:
                    raise StoreError("another run has taken its lock; run again when that has ended")
                if work := _holder(live, self._client.now()):
                    return Waiting(f"another run's {work}")
            try:
                written = self._client.apply(self._manifest(live["metadata"]["resourceVersion"] if live else ABSENT))
            except ApiError as error:
                if not error.conflict:
                    raise
                return Waiting("another run")
            if not self._uid:
                threading.Thread(target=self._renew, daemon=True).start()
            self._uid, self._renewed = written["metadata"]["uid"], time.monotonic()
            return None

    def confirm(self) -> None:
        """Fail unless the lock is still ours."""
        if self.take():
            raise StoreError("another run has taken its lock; run again when that has ended")

    def give_back(self) -> None:
        with self._in_use, suppress(ClusterError):  # It expires anyway.
            self._ended.set()
            if self._uid and dig(self._client.get(self._ref), "spec", "holderIdentity") == self._name:
                self._client.delete(self._ref, self._uid)

    def _renew(self) -> None:
        while not self._ended.wait(_RENEWAL_SECONDS):
            with suppress(ClusterError, StoreError):  # Whoever writes asks once more.
                self.take()

    def _manifest(self, version: str) -> Object:
        # To block a custom resource's deletion takes a right that the operator has, and people seldom do.
        owned = without(reference(self._owner.ref, self._owner.uid), "blockOwnerDeletion")
        now = datetime.datetime.fromtimestamp(self._client.now(), datetime.UTC).isoformat(timespec="microseconds")
        return {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": self._ref.kind,
            "metadata": {
                "name": self._ref.name,
                "namespace": self._ref.namespace,
                "labels": child_labels(self._owner.id.name, "lock"),
                "ownerReferences": [owned],
                "resourceVersion": version,
            },
            "spec": {"holderIdentity": self._name, "leaseDurationSeconds": LOCK_SECONDS, "renewTime": now},
        }


@contextmanager
def locked(client: Client, owner: Owner, work: Work, clock: Clock) -> Iterator[Lock]:
    """Wait for the lock, and hold it until the block ends."""
    lock = Lock(client, owner, work)
    try:
        in_time(wait(lock.take, clock), clock)
        yield lock
    finally:
        lock.give_back()


def in_time(waiting: Waiting | None, clock: Clock) -> None:
    """Fail if a command's wait has not ended by its deadline."""
    if waiting:
        raise StoreError(f"after {clock.limit} s it was still waiting for {waiting.text}; run again, or raise deadline")


def other_writer(client: Client, owner: Owner, work: Work, besides: str = "") -> Waiting | None:
    """Name a Job of the store that may be writing to the registry, other than those of releases."""
    return next(
        (waiting_for(it, work) for it in writing_jobs(client, owner) if it["metadata"]["name"] != besides), None
    )


def command_job(client: Client, owner: Owner) -> Waiting | None:
    """Name a command's Job that is running with no Lease, as a backfill does."""
    found = (it["metadata"]["name"] for it in writing_jobs(client, owner) if not controller(it))
    return next((Waiting(f"Job {name} to end") for name in found), None)


def other_command(client: Client, identity: Identity) -> Waiting | None:
    return Waiting("another run's command") if holder(client, identity) == "command" else None


def waiting_for(job: Object, work: Work) -> Waiting:
    return Waiting(f"Job {job['metadata']['name']} to end, as it could undo the {work}")


def writing_jobs(client: Client, owner: Owner) -> Iterator[Object]:
    identity, uids = owner.id, {it["metadata"]["uid"] for it in writing_cron_jobs(Snapshot(client, [owner.id]), owner)}
    for job in client.list("Job", identity.namespace, query(MANAGED)):
        labels = job["metadata"]["labels"]
        is_the_stores = store_named_by(labels) == identity.name or dig(controller(job), "uid") in uids
        is_over = ending(job) or job["spec"].get("suspend")
        if is_the_stores and labels.get(SERVICE_TYPE) not in (RELEASE, BACKUP, PROBE) and not is_over:
            yield job


def writing_cron_jobs(snapshot: Snapshot, owner: Owner) -> list[Object]:
    """Return the store's CronJobs, but for those of its backups and its probe, which only read."""
    found = snapshot.labelled(owner.id, "CronJob").values()
    return [
        it for it in found if is_ours(it, owner) and it["metadata"]["labels"].get(SERVICE_TYPE) not in (BACKUP, PROBE)
    ]


def let_last_job_start() -> None:
    """Give the controller of a CronJob that has just been suspended the time to start a Job that was due."""
    time.sleep(1)


@contextmanager
def suspended(client: Client, owner: Owner, which: Callable[[Object], bool] = bool) -> Iterator[None]:
    """Suspend the CronJobs for work that has no plan. If this run dies, the next deploy sees the mark and resumes."""

    def patch(cron_job: Object, *, suspend: bool) -> None:
        metadata = {"uid": cron_job["metadata"]["uid"], "annotations": {SUSPENDED: "true" if suspend else None}}
        client.patch(Ref.of(cron_job), {"metadata": metadata, "spec": {"suspend": suspend}})

    found = filter(which, writing_cron_jobs(Snapshot(client, [owner.id]), owner))
    scheduled = [it for it in found if not it["spec"].get("suspend") or annotation(it, SUSPENDED)]
    try:
        for item in scheduled:
            patch(item, suspend=True)
        if scheduled:
            let_last_job_start()
        yield
    finally:
        for item in scheduled:
            with suppress(ClusterError):
                patch(item, suspend=False)


def _lease_ref(identity: Identity) -> Ref:
    return Ref("Lease", identity.namespace, identity.child("lock"))


def _holder(lease: Object | None, now: float) -> str | None:
    renewed = dig(lease, "spec", "renewTime")
    # A time far ahead is from an edit, and would never expire.
    if not renewed or abs(now - seconds(renewed)) >= LOCK_SECONDS:
        return None
    work = str(dig(lease, "spec", "holderIdentity")).partition("/")[0]
    return work if work in ("release", "restore") else "command"
