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
from .._data import Object, dig, merge_patch, without
from .._errors import StoreError
from .._kinds import Ref
from .._labels import BACKUP, MANAGED, PROBE, RELEASE, SERVICE_TYPE, SUSPENDED, query, store_named_by
from .._live.metadata import annotation, controller, seconds, with_metadata, with_owner
from .._live.owners import Owner, child_ref, is_ours, not_ours, reference
from .._live.pods import ending
from .._observe.snapshot import Snapshot
from .._reconcile.applying.writer import ABSENT
from .._render.objects import child
from .._spec.store import Identity

Work = Literal["release", "restore", "command"]

LOCK_SECONDS = 30
"""How long the lock outlasts a run that has died."""

_RENEWAL_SECONDS = 5
_LOST = "another run has taken its lock; run again when that has ended"


class Contended:
    """The object `feast-<name>-<role>`. Of two runs that read the same version of it, only one can write the next."""

    def __init__(self, client: Client, owner: Owner, kind: str, role: str) -> None:
        self.ref = child_ref(owner.id, kind, role)
        self._client, self._owner, self._role, self._version = client, owner, role, ABSENT

    def read(self) -> Object | None:
        live = self._client.get(self.ref)
        if live and not is_ours(live, self._owner, wanted=True):
            raise not_ours(live, self._owner.id)
        self._version = live["metadata"]["resourceVersion"] if live else ABSENT
        return live

    def write(self, content: Object, owned: Object) -> Object | None:
        """Replace the version that was last read, or return None if that is no longer the newest."""
        stored = merge_patch(child(self._owner, self.ref.kind, self.ref.name, self._role), content)
        try:
            return self._client.apply(with_owner(with_metadata(stored, resourceVersion=self._version), owned))
        except ApiError as error:
            if not error.conflict:
                raise
            return None


class Lock:
    """One run's hold on the Lease, which a thread renews. Its age goes by the API server's clock."""

    def __init__(self, client: Client, owner: Owner, work: Work) -> None:
        self._client, self._owner, self._lease = client, owner, Contended(client, owner, "Lease", "lock")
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
            if dig(live := self._lease.read(), "spec", "holderIdentity") != self._name:
                if self.is_taken:
                    raise StoreError(_LOST)
                if work := _holder(live, self._client.now()):
                    return Waiting(f"another run's {work}")
            if not (written := self._write()):
                return Waiting("another run")
            if not self.is_taken:
                threading.Thread(target=self._renew, daemon=True).start()
            self._uid, self._renewed = written["metadata"]["uid"], time.monotonic()
            return None

    def confirm(self) -> None:
        """Fail unless the lock is still ours."""
        if self.take():
            raise StoreError(_LOST)

    def give_back(self) -> None:
        with self._in_use, suppress(ClusterError):  # It expires anyway.
            self._ended.set()
            if self.is_taken and dig(self._client.get(self._lease.ref), "spec", "holderIdentity") == self._name:
                self._client.delete(self._lease.ref, self._uid)

    def _renew(self) -> None:
        while not self._ended.wait(_RENEWAL_SECONDS):
            with suppress(ClusterError, StoreError):  # Whoever writes asks once more.
                self.take()

    def _write(self) -> Object | None:
        now = datetime.datetime.fromtimestamp(self._client.now(), datetime.UTC).isoformat(timespec="microseconds")
        spec = {"holderIdentity": self._name, "leaseDurationSeconds": LOCK_SECONDS, "renewTime": now}
        # To block a custom resource's deletion takes a right that the operator has, and people seldom do.
        owned = without(reference(self._owner.ref, self._owner.uid), "blockOwnerDeletion")
        return self._lease.write({"spec": spec}, owned)


def holder(client: Client, identity: Identity) -> str | None:
    """Return the kind of work that holds a store's lock, if any does."""
    return _holder(client.get(child_ref(identity, "Lease", "lock")), client.now())


def _holder(lease: Object | None, now: float) -> str | None:
    renewed = dig(lease, "spec", "renewTime")
    # A time far ahead is from an edit, and would never expire.
    if not renewed or abs(now - seconds(renewed)) >= LOCK_SECONDS:
        return None
    work = str(dig(lease, "spec", "holderIdentity")).partition("/")[0]
    return work if work in ("release", "restore") else "command"


@contextmanager
def locked(client: Client, owner: Owner, work: Work, clock: Clock) -> Iterator[Lock]:
    """Wait for the lock, and hold it until the block ends."""
    lock = Lock(client, owner, work)
    try:
        wait_out(lock.take, clock)
        yield lock
    finally:
        lock.give_back()


def wait_out(obstacle: Callable[[], Waiting | None], clock: Clock) -> None:
    """Wait until nothing is in a command's way, and fail if something still is at its deadline."""
    if waiting := wait(obstacle, clock):
        raise StoreError(f"after {clock.limit} s it was still waiting for {waiting.text}; run again, or raise deadline")


def writing_jobs(client: Client, owner: Owner) -> dict[str, bool]:
    """Name the Jobs that may be writing to the registry, but for a release's, and say of each if it is scheduled."""
    identity, uids = owner.id, {it["metadata"]["uid"] for it in writing_cron_jobs(Snapshot(client, [owner.id]), owner)}
    found = {}
    for job in client.list("Job", identity.namespace, query(MANAGED)):
        labels = job["metadata"]["labels"]
        is_the_stores = store_named_by(labels) == identity.name or dig(controller(job), "uid") in uids
        is_over = ending(job) or job["spec"].get("suspend")
        if is_the_stores and labels.get(SERVICE_TYPE) not in (RELEASE, BACKUP, PROBE) and not is_over:
            found[job["metadata"]["name"]] = bool(controller(job))
    return found


def writing_cron_jobs(snapshot: Snapshot, owner: Owner) -> list[Object]:
    """Return the store's CronJobs, but for those of its backups and its probe, which only read."""
    ours = (it for it in snapshot.labelled(owner.id, "CronJob").values() if is_ours(it, owner))
    return [it for it in ours if it["metadata"]["labels"].get(SERVICE_TYPE) not in (BACKUP, PROBE)]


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
