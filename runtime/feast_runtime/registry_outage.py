"""Keep the online server serving the newest definitions that any worker has known, while its SQL registry is down.

The faults, in Feast 0.58 to 0.68: a worker reads past the registry's cache as it starts, and on a timer. If that fails,
the timer ends for good. In a new worker, which comes every 1,000 requests, it ends the whole server. If it hangs, so
does the worker. And a new worker has only the cache of the first process, which is as old as the server.

So workers read in the background, and share the newest answer. `gate.py` does the same with `LastKnown`.
"""

from __future__ import annotations

import copy
import fcntl
import hashlib
import math
import os
import struct
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from functools import partial
from typing import Any

from . import say
from .corrections import around

_PAUSE = 1.0
"""Seconds between the attempts during an outage."""

_LOST = 60.0
"""Seconds after which a read is taken never to end, as on a connection whose other side has gone."""

# When the answer was asked for, where in the file it starts, and its length.
_HEADER = struct.Struct("dQQ")


def outlast_outages(store: Any) -> None:
    """Have workers read a SQL registry in the background, and share the newest answer."""
    from feast import feature_server
    from sqlalchemy.exc import SQLAlchemyError

    if store.config.registry.registry_type != "sql":
        return
    registry = store.registry  # This fills the cache, or fails: a server never starts with nothing to serve.
    registry.thread_pool_executor_worker_count = 0  # With threads, a read that fails halfway passes for a whole one.
    read, message_type = registry.proto, type(registry.cached_registry_proto)

    def parsed(content: bytes) -> Any:
        message = message_type.FromString(content)
        # Feast keeps what it has derived from a message by this and by its address, which a later one may get.
        # An empty one stays empty, as Feast then reads anew for each request, and so sees a restore at once.
        message.version_id = hashlib.sha256(content).hexdigest() if content else ""
        return message

    def fill_cache(content: bytes) -> None:
        registry.cached_registry_proto = parsed(content)
        registry.cached_registry_proto_created = datetime.now(timezone.utc)

    known = LastKnown(lambda: read().SerializeToString(), SQLAlchemyError, fresh_for=0, patience=1, arrived=fill_cache)
    known.read_now()
    registry.proto = lambda: parsed(known.get())

    if hasattr(feature_server, "VectorStoreRegistry"):
        # It lists the views just after the cache has been filled, so it may as well go by that.
        cached = copy.copy(store)
        cached.list_feature_views = partial(registry.list_feature_views, store.project, allow_cache=True)
        around(feature_server.VectorStoreRegistry, "__init__")(lambda create, vectors, _store: create(vectors, cached))


class LastKnown:
    """The answer of `read`, which outlasts errors of the type `outage`. Make it before the workers are forked."""

    def __init__(
        self,
        read: Callable[[], bytes],
        outage: type[Exception],
        *,
        fresh_for: float,
        patience: float,
        arrived: Callable[[bytes], None] = lambda _answer: None,
    ) -> None:
        """`arrived` is called with the newest answer after each read, also if nobody has waited for that."""
        self._read, self._outage, self._arrived = read, outage, arrived
        self._fresh_for, self._patience = fresh_for, patience
        self._shared = _Shared()
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        """Start afresh. A forked process has none of its parent's threads, and must not wait for them."""
        self._lock, self._settled = threading.Lock(), threading.Event()
        self._reader: threading.Thread | None = None
        self._error: Exception | None = None
        self._asked = self._answered = self._wait_until = -math.inf

    def read_now(self) -> None:
        """Read in this thread, and fail if that fails."""
        asked = time.monotonic()
        self._shared.put(asked, self._read())

    def get(self) -> bytes:
        """Return the newest answer that any worker has got, and have it renewed if it is no longer fresh.

        Steady callers do not wait for that. After a silence they do, but for at most `patience`, once in an outage.
        """
        with self._lock:
            now = time.monotonic()
            if self._reader is None and now > self._answered + self._fresh_for:
                self._settled = threading.Event()
                self._wait_until = now + self._patience if now > self._answered + 2 * self._fresh_for else now
                self._start()
            elif self._reader and now > self._asked + _LOST:
                say("the registry does not answer, so its last state is served")
                self._start()
            settled, left = self._settled, self._wait_until - now
        settled.wait(max(left, 0))
        if self._error:
            raise self._error.with_traceback(None)
        return self._shared.get()

    def _start(self) -> None:
        self._asked, self._reader = time.monotonic(), threading.Thread(target=self._renew, daemon=True)
        self._reader.start()

    def _renew(self) -> None:
        """Read until the database answers. Any other failure is no outage, and callers get it in place of an answer."""
        me, has_said, failure = threading.current_thread(), False, None
        while self._reader is me:
            self._asked = time.monotonic()
            try:
                self.read_now()
                self._arrived(self._shared.get())
                break
            except self._outage as error:
                if not has_said:
                    say(f"the registry cannot be read ({type(error).__name__}), so its last state is served")
                has_said = True
                self._settled.set()
                time.sleep(_PAUSE)
            except Exception as error:  # noqa: BLE001 - It is raised to the callers.
                failure = error
                break
        with self._lock:
            if self._reader is me:
                self._reader, self._error = None, failure
                self._answered = -math.inf if failure else time.monotonic()
                self._settled.set()


class _Shared:
    """Some bytes in a file with no name. Gunicorn needs such a file for each worker too, so there is a place for it."""

    # One for all files. Linux sees a deadlock where two processes each hold one file's lock, and wait for the other's.
    _lock = threading.Lock()

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - It lasts as long as the server.
        os.pwrite(self._file.fileno(), _HEADER.pack(-math.inf, _HEADER.size, 0), 0)
        self._last: tuple[float, bytes] = (-math.inf, b"")

    def get(self) -> bytes:
        with self._locked() as (file, asked, start, size):
            if asked > self._last[0]:
                self._last = (asked, os.pread(file, size, start))
            if self._last[0] == -math.inf:
                raise TimeoutError("the registry has not answered yet")
            return self._last[1]

    def put(self, asked: float, content: bytes) -> None:
        """Keep the content, unless some that was asked for later is there. A slow read must not undo a quick one."""
        with self._locked() as (file, newest, start, size), suppress(OSError):  # On a full disk, we alone know it.
            if asked <= max(newest, self._last[0]):
                return
            self._last = (asked, content)
            if size != len(content) or os.pread(file, size, start) != content:
                # It goes beside the old content, which stays whole if this worker is killed now.
                start = _HEADER.size if _HEADER.size + len(content) <= start else start + size
                if os.pwrite(file, content, start) < len(content):
                    return
            os.pwrite(file, _HEADER.pack(asked, start, len(content)), 0)

    @contextmanager
    def _locked(self) -> Iterator[tuple[int, float, int, int]]:
        """Shut out other threads, and other processes with a lock that ends with its holder. Yield file and header."""
        with self._lock:
            fcntl.lockf(file := self._file.fileno(), fcntl.LOCK_EX)
            try:
                asked, start, size = _HEADER.unpack(os.pread(file, _HEADER.size, 0))
                yield file, asked, start, size
            finally:
                fcntl.lockf(file, fcntl.LOCK_UN)


os.register_at_fork(after_in_child=lambda: setattr(_Shared, "_lock", threading.Lock()))
