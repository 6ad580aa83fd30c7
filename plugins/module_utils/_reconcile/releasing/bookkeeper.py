"""Reads and writes a store's ledger, and holds its lock.

Each write is bound to the version that was read, so of two runs only one takes a step. A run that waits for its steps
also holds the lock, so that another waits its turn and does not undo the release as outdated.
"""

from __future__ import annotations

import secrets
import time
from contextlib import suppress
from typing import Any

from ..._cluster.client import Client
from ..._cluster.errors import ApiError, ClusterError
from ..._data import Object
from ..._errors import StoreError
from ..._live.ledger import LOCK_SECONDS, Ledger, Lock, ledger_ref
from ..._live.metadata import with_metadata, with_owner
from ..._live.owners import Owner
from ..._live.ownership import is_ours, not_ours
from ..applying.writer import ABSENT
from .waits import NotYetError

_OTHER_RUN = "another run's release or restore"


class Bookkeeper:
    def __init__(
        self, client: Client, owner: Owner, reference: Object | None, *, locks: bool, check_mode: bool
    ) -> None:
        self._client, self._owner, self._reference, self._locks = client, owner, reference, locks
        self._version, self._uid, self._check_mode = ABSENT, "", check_mode
        self.holder = secrets.token_hex(6)
        self.ledger = Ledger()

    @property
    def is_locked_out(self) -> bool:
        lock = self.ledger.lock
        return bool(lock and lock.holder != self.holder and lock.holds)

    def read(self) -> None:
        live = self._client.get(ledger_ref(self._owner.id))
        if live and not is_ours(live, self._owner, wanted=True):
            raise not_ours(live, self._owner.id)
        self.ledger, self._version = Ledger.of(live), live["metadata"]["resourceVersion"] if live else ABSENT

    def take_turn(self) -> None:
        """Read the ledger afresh, and take or renew the lock if a release is under way."""
        self.read()
        if self.is_locked_out:
            raise NotYetError(_OTHER_RUN)
        if self._locks and self.ledger.attempt and not self._has_fresh_lock:
            self._write(self._locked(self.ledger))

    def lock_for_restore(self) -> None:
        """Take or renew the lock while no release is under way."""
        self.read()
        if self.is_locked_out:
            raise NotYetError(_OTHER_RUN)
        if self.ledger.attempt:
            raise StoreError("a release is unfinished, and could undo a restore; let it end, or deploy again to end it")
        if not self._has_fresh_lock:
            self._write(self.ledger.model_copy(update={"lock": self._new_lock()}))

    def note(self, **entries: Any) -> None:
        """Change those entries. What is already so is not written."""
        if (ledger := self.ledger.model_copy(update=entries)) != self.ledger:
            self._write(self._locked(ledger))

    def note_attempt(self, **entries: Any) -> None:
        if attempt := self.ledger.attempt:
            self.note(attempt=attempt.model_copy(update=entries))

    def unlock(self) -> None:
        if self.ledger.lock and self.ledger.lock.holder == self.holder:
            with suppress(ClusterError, NotYetError):  # It expires anyway.
                if self.ledger.is_blank:
                    self._client.delete(ledger_ref(self._owner.id), self._uid)
                else:
                    self._write(self.ledger.model_copy(update={"lock": None}))

    @property
    def _has_fresh_lock(self) -> bool:
        lock = self.ledger.lock
        return bool(lock and lock.holder == self.holder and lock.until - time.time() > LOCK_SECONDS * 2 / 3)

    def _new_lock(self) -> Lock:
        return Lock(holder=self.holder, until=time.time() + LOCK_SECONDS)

    def _locked(self, ledger: Ledger) -> Ledger:
        lock = self._new_lock() if self._locks and ledger.attempt else None
        return ledger.model_copy(update={"lock": lock})

    def _write(self, ledger: Ledger) -> None:
        if self._check_mode:
            self.ledger = ledger
            return
        manifest = with_owner(ledger.manifest(self._owner.id), self._reference)
        try:
            written = self._client.apply(with_metadata(manifest, resourceVersion=self._version))
        except ApiError as error:
            if error.conflict:
                raise NotYetError(_OTHER_RUN) from None
            raise
        self.ledger, self._version, self._uid = (
            ledger,
            written["metadata"]["resourceVersion"],
            written["metadata"]["uid"],
        )
