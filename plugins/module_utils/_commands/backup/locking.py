"""Holds the releases' lock for the length of a restore."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..._clock import Clock
from ..._cluster.client import Client
from ..._data import without
from ..._errors import FeastOpsError, StoreError
from ..._live.ledger import LOCK_SECONDS
from ..._live.owners import Owner, reference
from ..._reconcile.releasing.bookkeeper import Bookkeeper
from ..._reconcile.releasing.waits import NotYetError


def wait_for(work: Callable[[], None], clock: Clock) -> None:
    """Try the work until nothing is in its way."""
    while True:
        try:
            return work()
        except NotYetError as waiting:
            if clock.expired:
                raise StoreError(
                    f"after {clock.limit} s it was still waiting for {waiting}; run again, or raise deadline"
                ) from None
            clock.report(f"waiting for {waiting}")
            clock.pause()


@contextmanager
def locked(client: Client, owner: Owner, clock: Clock) -> Iterator[Callable[[], None]]:
    """Wait for the lock, and renew it until the block ends. Yield a function that fails if it has been lost."""
    # To block a custom resource's deletion takes a right that the operator has, and people seldom do.
    owned = without(reference(owner.ref, owner.uid), "blockOwnerDeletion")
    books = Bookkeeper(client, owner, owned, locks=True, check_mode=False)
    wait_for(books.lock_for_restore, clock)
    in_use, ended = threading.Lock(), threading.Event()

    def confirm() -> None:
        try:
            with in_use:
                books.lock_for_restore()
        except NotYetError:
            raise StoreError("another run has taken the lock; run again when that has ended") from None

    def renew() -> None:
        while not ended.wait(LOCK_SECONDS / 6):
            with suppress(FeastOpsError):  # It is confirmed once more before the registry is written.
                confirm()

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield confirm
    finally:
        ended.set()
        renewing.join()
        books.unlock()
