"""The files of `runtime/` as this edition has them, by path. `make generate` writes this; edit those."""

from __future__ import annotations

FILES = {
    "feast_launcher.py": '''\
"""Run a Feast command with our corrections. This is the container's first process, and needs only Python itself.

The corrections travel in PYTHONPATH, as `sitecustomize`. So they reach whichever Python the image's `feast` uses, also
through a wrapper script, and every interpreter that Feast starts in turn.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from feast_runtime import environment, supervisor, worker_count


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a Feast command with corrections.", allow_abbrev=False)
    parser.add_argument("--check-tokens", action="store_true", help="do not start unless tokens can be checked")
    parser.add_argument("--drain", type=float, metavar="SECONDS", help="go on serving for so long after SIGTERM")
    parser.add_argument("--cpus", type=float, help="the container's CPU request, which counts if it has no limit")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("no command is given; end with one such as: feast serve")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    try:
        if options.check_tokens:
            os.environ[environment.CHECK_TOKENS] = "true"
            _rehearse(options.command)
        return supervisor.run(worker_count.corrected(options.command, options.cpus), options.drain)
    except OSError as error:
        environment.say(f"cannot run {options.command[0]}: {error.strerror}; use an image that has it on PATH")
        return 127


def _rehearse(command: list[str]) -> None:
    """Stop here unless the corrections reach Feast. They answer before Feast is imported, so this is quick."""
    ends = [index for index, word in enumerate(command) if Path(word).name == "feast"]
    if not ends:
        environment.refuse_to_start("the command does not have the word `feast`")
    trial = subprocess.run(
        [*command[: ends[0] + 1], "version"],
        env={**os.environ, environment.REHEARSAL: "true"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if environment.REHEARSAL.encode() not in trial.stdout:
        sys.stderr.buffer.write(trial.stdout)
        environment.refuse_to_start("the image's `feast` fails, or ignores PYTHONPATH")


if __name__ == "__main__":
    sys.exit(main())
''',
    "feast_runtime/__init__.py": '''\
"""The code that runs in a store's pods, with the image's own Python (3.10 or later) and its Feast."""
''',
    "feast_runtime/bindings.py": '''\
"""Answer Feast's questions about roles and bindings from a few lists that all look-ups share."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

TIMEOUT = 5
"""Seconds for one call to the API server."""

_SHARED_FOR = 5.0
# Each store has bindings for its own account. Feast looks in these two lists only for users and groups, and without
# the stores' bindings they do not grow with the fleet.
_CLUSTER_WIDE = ("list_cluster_role_binding", "list_role_binding_for_all_namespaces")
_NOT_OF_STORES = "feast.dev/service-type!=authorization"
_DENIED_OR_ABSENT = (403, 404)


class SharedLists:
    """Makes each call to the RBAC API once for all who need it within a few seconds."""

    def __init__(self, api: Any) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._recent: dict[str, tuple[float, Future[Any]]] = {}

    def get(self, method: str, *arguments: Any, **keywords: Any) -> tuple[float, Any]:
        """Return when the call was made, and its result."""
        if method in _CLUSTER_WIDE:
            keywords.setdefault("label_selector", _NOT_OF_STORES)
        key, now = repr((method, arguments, keywords)), time.monotonic()
        mine: Future[Any] = Future()
        with self._lock:
            self._recent = {call: entry for call, entry in self._recent.items() if now < entry[0] + _SHARED_FOR}
            asked, answer = self._recent.setdefault(key, (now, mine))
        if answer is mine:
            try:
                mine.set_result(getattr(self._api, method)(*arguments, **keywords, _request_timeout=TIMEOUT))
            except Exception as error:  # noqa: BLE001 - It is raised below, to each who waits.
                with self._lock:
                    self._recent.pop(key, None)
                mine.set_exception(error)
        return asked, answer.result()


class Bindings:
    """Stands in for the RBAC API during one look-up, and notes how old and how complete its answers were."""

    def __init__(self, lists: SharedLists, started: float) -> None:
        self._lists = lists
        self._failure: Exception | None = None
        self.as_of = started

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def read_cluster_role(self, name: str) -> Any:
        """Find a role in the list of them all. Feast would read one for each binding in the cluster."""
        return {role.metadata.name: role for role in self._call("list_cluster_role").items}[name]

    def raise_if_incomplete(self) -> None:
        """Raise the failure that Feast has passed over, so that a caller is not remembered with too few roles."""
        if self._failure:
            raise self._failure

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        self.raise_if_incomplete()
        try:
            asked, result = self._lists.get(method, *arguments, **keywords)
        except Exception as error:
            if getattr(error, "status", None) not in _DENIED_OR_ABSENT:
                self._failure = error
            raise
        self.as_of = min(self.as_of, asked)
        return result
''',
    "feast_runtime/callers.py": '''\
"""Remember verified callers for a short time, and look the others up without holding anyone else up."""

from __future__ import annotations

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

LIFETIME = 20.0
"""Seconds for which an answer counts. The API server keeps its own for 10 s, so a revoked token ends within 30 s."""

RENEW_AFTER = 13.0
"""The age from which an answer is renewed in the background, so that a steady caller never waits."""

PATIENCE = 10.0
"""Seconds that a request waits for a look-up."""

MOST_CALLERS, MOST_WAITING, LONGEST_TOKEN = 4096, 1024, 65536


class UnansweredError(Exception):
    """The API server could not be asked, which says nothing about the token."""


@dataclass(frozen=True)
class Caller:
    user: Any
    """Feast's `User`."""
    as_of: float
    """When the oldest of the facts behind it was asked for, on the monotonic clock."""
    expires: float
    """When the token does, on that clock."""


class Callers:
    """A bounded cache in front of `identify`, by each token's digest. Threads start only at the first look-up."""

    def __init__(self, identify: Callable[[str], Caller | None], clock: Callable[[], float] = time.monotonic) -> None:
        self._identify, self._clock = identify, clock
        self._lock = threading.Lock()
        self._known: OrderedDict[bytes, Caller] = OrderedDict()
        self._waiting: dict[bytes, Future[Any]] = {}
        # Renewals have threads and room of their own, so that a flood of bad tokens cannot crowd out known callers.
        self._strangers, self._renewals = ThreadPoolExecutor(8), ThreadPoolExecutor(2)

    def look_up(self, token: str) -> Future[Any]:
        """Return at once a future of the token's user, or of None if it is refused. For a known caller it is done."""
        if len(token) > LONGEST_TOKEN:
            return _done(None)
        key, now = hashlib.sha256(token.encode()).digest(), self._clock()
        with self._lock:
            caller = self._known.get(key)
            if caller and now < min(caller.as_of + LIFETIME, caller.expires):
                self._known.move_to_end(key)
                if now > caller.as_of + RENEW_AFTER and key not in self._waiting:
                    self._waiting[key] = self._renewals.submit(self._ask, key, token, now)
                return _done(caller.user)
            if key not in self._waiting:
                if len(self._waiting) >= MOST_WAITING and not caller:
                    return _done(None)
                self._waiting[key] = self._strangers.submit(self._ask, key, token, now)
            return self._waiting[key]

    def _ask(self, key: bytes, token: str, since: float) -> Any:
        """Look a token up and note the answer. A refusal is no exception, whose traceback would keep the token."""
        try:
            if self._clock() > since + PATIENCE:  # Its request has given up by now.
                return None
            caller = self._identify(token)
            with self._lock:
                self._known.pop(key, None)
                if caller:
                    self._known[key] = caller
                if len(self._known) > MOST_CALLERS:
                    self._known.popitem(last=False)
            return caller and caller.user
        except UnansweredError:
            return None
        finally:
            with self._lock:
                del self._waiting[key]


def _done(user: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(user)
    return future
''',
    "feast_runtime/environment.py": '''\
"""What the launcher and Feast's processes share: a few environment variables, and the container's log."""

from __future__ import annotations

import sys
from typing import NoReturn

CHECK_TOKENS = "FEAST_LAUNCHER_CHECK_TOKENS"
"""Set if the store has Kubernetes authorization."""

REHEARSAL = "FEAST_LAUNCHER_REHEARSAL"
"""Set in a trial run, which only has to print this name to show that the corrections have arrived."""

DRAINING = "FEAST_LAUNCHER_DRAINING"
"""The path of a file that exists once the container has been told to stop."""


def say(text: str) -> None:
    print(f"feast-launcher: {text}", file=sys.stderr, flush=True)


def refuse_to_start(reason: str, remedy: str = "Use an image with a supported Feast") -> NoReturn:
    say(
        f"this server does not start, because it could not check tokens: {reason}. {remedy}, "
        "or set spec.extensions.launcher: false to accept that made-up tokens are served"
    )
    sys.exit(1)
''',
    "feast_runtime/import_hook.py": '''\
"""Wait until a process imports Feast, and then correct its servers. Other Python programs are left as they are."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import environment

_AWAITED = ("feast", "feast.lineage_server")


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _AWAITED or self._is_searching:
            return None
        self._is_searching = True  # Another hook may ask every finder in turn, as we do.
        try:
            found = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, found), None)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            _correct_after_loading(spec.loader)
        return spec


def _correct_after_loading(loader: Any) -> None:
    load = loader.exec_module

    def load_and_correct(module: ModuleType) -> None:
        if os.getenv(environment.REHEARSAL):
            print(environment.REHEARSAL, flush=True)
            os._exit(0)
        load(module)
        if module.__name__ in _AWAITED:  # A zip file has one loader for all its modules.
            from . import servers

            servers.correct(module)

    loader.exec_module = load_and_correct
''',
    "feast_runtime/keep_alive.py": '''\
"""Have callers give up their kept-alive connections before an HTTP server, or one of its workers, stops.

The fault, in Feast 0.58 to 0.68: the server closes them unannounced, and a request that is on its way then is lost.
That happens when a pod stops, and each time that a worker is replaced after `--max-requests`.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn

from . import environment
from .patching import around

# New connections wait for the next worker meanwhile, so this is short.
_LAST_CALL = 0.5


def install(_store: Any) -> None:
    draining, is_leaving = Path(os.environ[environment.DRAINING]), False

    @around(uvicorn.Config, "load")
    def load(original: Callable[..., Any], config: Any) -> None:
        original(config)
        config.loaded_app = _closing(config.loaded_app, lambda: is_leaving or draining.exists())

    @around(uvicorn.Server, "shutdown")
    async def shutdown(original: Callable[..., Any], server: Any, *arguments: Any, **keywords: Any) -> None:
        nonlocal is_leaving
        is_leaving, deadline = True, time.monotonic() + _LAST_CALL
        for listener in server.servers:
            listener.close()
        await asyncio.sleep(0.01)  # A connection that has just been accepted is not listed yet.
        while server.server_state.connections and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        await original(server, *arguments, **keywords)


def _closing(app: Callable[..., Any], is_due: Callable[[], bool]) -> Callable[..., Any]:
    """Wrap an ASGI application, so that its answers say `Connection: close` once that is due."""

    async def wrapped(scope: Any, receive: Any, send: Any) -> None:
        async def send_with_header(message: Any) -> None:
            if message["type"] == "http.response.start" and is_due():
                message = {**message, "headers": [*message.get("headers", ()), (b"connection", b"close")]}
            await send(message)

        await app(scope, receive, send_with_header)

    return wrapped
''',
    "feast_runtime/patching.py": '''\
"""The one way in which a correction changes a library."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in place of a function or method. It gets the original as its first argument.

    This fails if there is no such name, which is how a correction finds out that it does not fit.
    """
    original = getattr(owner, name)

    def replace(replacement: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def replaced(*arguments: Any, **keywords: Any) -> Any:
            return replacement(original, *arguments, **keywords)

        setattr(owner, name, replaced)

    return replace
''',
    "feast_runtime/permissions.py": '''\
"""Have the online server go by its own project's permissions, read once a second, under Kubernetes authorization.

The faults, in Feast 0.58 to 0.68: it reads them past its cache, for each view of each request, and holds up the
worker's other requests meanwhile. If there are none, it logs a warning each time. In 0.66 to 0.68, a caller can also
choose whose permissions count with `?project=`, and a project that has none allows everything. While a SQL
registry is down, every request fails, though the definitions are in the cache.
"""

from __future__ import annotations

import hashlib
import logging
import math
import mmap
import time
from collections.abc import Callable
from typing import Any

from feast.permissions import enforcer
from feast.permissions.security_manager import SecurityManager
from sqlalchemy.exc import SQLAlchemyError

from .patching import around

_FRESH_FOR = 1.0


def install(store: Any) -> None:
    if store.config.auth_config.type.lower() != "kubernetes":
        return

    @around(SecurityManager, "__init__")
    def create(original: Callable[..., Any], manager: Any, *arguments: Any, **keywords: Any) -> None:
        original(manager, *arguments, **keywords)
        manager._registry = _OwnPermissions(store.registry, store.project)
        if store.config.registry.registry_type == "sql":
            manager._registry.list_permissions()  # Workers inherit the answer, and may start during an outage.

    enforcer.logger.addFilter(_FirstWarningOnly())


class _OwnPermissions:
    """Stands in for the registry, and lists one project's permissions whichever is asked for."""

    def __init__(self, registry: Any, project: str) -> None:
        self._registry, self._project = registry, project
        self._last: tuple[float, Any] = (-math.inf, None)
        # A digest of what any worker has read last. In an outage, none goes by permissions that are known to be old.
        self._newest = mmap.mmap(-1, hashlib.sha256().digest_size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._registry, name)

    def list_permissions(self, *_arguments: Any, **_keywords: Any) -> Any:
        (asked, permissions), now = self._last, time.monotonic()
        if now > asked + _FRESH_FOR:
            try:
                permissions = self._registry.list_permissions(project=self._project)
                self._newest[:] = _digest(permissions)
            except SQLAlchemyError:
                if permissions is None or self._newest[:] != _digest(permissions):
                    raise
            self._last = (now, permissions)
        return permissions


def _digest(permissions: list[Any]) -> bytes:
    specs = (permission.to_proto().spec.SerializeToString(deterministic=True) for permission in permissions)
    return hashlib.sha256(b"".join(sorted(specs))).digest()


class _FirstWarningOnly(logging.Filter):
    _has_warned = False

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING or not str(record.msg).startswith("No permissions defined"):
            return True
        is_first, self._has_warned = not self._has_warned, True
        return is_first
''',
    "feast_runtime/registry_outage.py": '''\
"""Keep the online server serving what it knows while its SQL registry is down.

The fault, in Feast 0.58 to 0.68: a worker reads past the registry's cache as it starts, and on a timer. If that fails,
the timer ends for good. In a new worker, which comes every 1,000 requests, it ends the whole server.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from feast import feature_server
from sqlalchemy.exc import SQLAlchemyError

from . import environment
from .patching import around


def install(store: Any) -> None:
    if store.config.registry.registry_type != "sql":
        return
    registry = store.registry  # This fills the cache, or fails: a server never starts with nothing to serve.

    def or_cached(original: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return original(*arguments)
        except SQLAlchemyError as error:
            environment.say(f"the registry cannot be read ({type(error).__name__}), so its last state is served")
            return registry.cached_registry_proto

    around(registry, "proto")(or_cached)
    if hasattr(feature_server, "VectorStoreRegistry"):
        around(feature_server.VectorStoreRegistry, "refresh")(or_cached)
''',
    "feast_runtime/review.py": '''\
"""Ask the API server whose a token is. Feast's own code then works out that caller's roles, groups and namespaces."""

from __future__ import annotations

import asyncio
import copy
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import jwt
from urllib3.exceptions import ProtocolError

from .bindings import TIMEOUT, Bindings, SharedLists
from .callers import Caller, UnansweredError

_log = logging.getLogger(__name__)


class Reviewer:
    def __init__(self, parser: Any, feasts_own: Callable[[Any, str], Any]) -> None:
        """`parser` is Feast's, with its API clients, and `feasts_own` is its uncorrected method."""
        self._parser, self._feasts_own = parser, feasts_own
        self._create_review, self._lists = parser.auth_v1.create_token_review, SharedLists(parser.rbac_v1)

    def identify(self, token: str) -> Caller | None:
        """Return the token's owner, or None if it is no valid token."""
        try:
            return self._identify(token)
        except Exception as error:  # noqa: BLE001 - Whatever it was, nobody has vouched for the caller.
            cause = f"{type(error).__name__}: {getattr(error, 'reason', error)}"
        _log.warning("A token could not be checked with the API server (%s)", cause)
        raise UnansweredError

    def _identify(self, token: str) -> Caller | None:
        claims, started = _claims(token), time.monotonic()
        expiry = claims.get("exp")
        left = expiry - time.time() if isinstance(expiry, int | float) else math.inf
        if left <= 0:
            _log.info("Refused a token that has expired")
            return None
        review = self._review(token)
        if not review.status.authenticated or not review.status.user.username:
            _log.info("Refused a token, of which the API server says: %.200r", review.status.error)
            return None
        bindings, parser = Bindings(self._lists, started), copy.copy(self._parser)
        parser.auth_v1 = SimpleNamespace(create_token_review=lambda *_arguments, **_keywords: review)
        parser.rbac_v1 = bindings
        # Feast takes any subject of four parts for a service account of this cluster, whoever issued the token.
        # Shown a token that it cannot read, it goes by the review.
        shown = token if claims.get("sub") == review.status.user.username else "opaque"
        user = asyncio.run(self._feasts_own(parser, shown))
        bindings.raise_if_incomplete()
        return Caller(user, bindings.as_of, started + left)

    def _review(self, token: str) -> Any:
        body = _review_of(token)
        # A kept connection may have broken unnoticed, and the client repeats only reads by itself.
        with suppress(ProtocolError):
            return self._create_review(body, _request_timeout=TIMEOUT)
        return self._create_review(body, _request_timeout=TIMEOUT)


def is_denied_reviews(api: Any) -> bool:
    """Say whether the API server refuses to review tokens for this account. One that is out of reach may come back."""
    try:
        api.create_token_review(_review_of("trial"), _request_timeout=TIMEOUT)
    except Exception as error:  # noqa: BLE001 - Only the API server's own refusal counts.
        return getattr(error, "status", None) in (401, 403)
    return False


def _review_of(token: str) -> dict[str, Any]:
    return {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}


def _claims(token: str) -> dict[str, Any]:
    """Read what a token says of itself, which is used only to trust it less."""
    try:
        return dict(jwt.decode(token, options={"verify_signature": False}))
    except jwt.PyJWTError:
        return {}
''',
    "feast_runtime/servers.py": '''\
"""Which corrections each server gets. They are made as it starts, when its configuration is known.

Each correction is a module of this package with a function `install(store)`.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from . import environment
from .patching import around

# By the method of FeatureStore that starts the server: the token checks, which must fit, and the others, which may not.
_CORRECTIONS = {
    "serve": (["tokens"], ["keep_alive", "sql_pool", "sqlite_threads", "registry_outage", "permissions"]),
    "serve_offline": (["tokens", "tokens_flight"], ["stop_flight"]),
    "serve_registry": (["tokens", "tokens_grpc"], ["keep_alive", "stop_grpc"]),
    "serve_ui": (["tokens", "tokens_ui"], ["keep_alive"]),
}
_installed: set[str] = set()


def correct(module: ModuleType) -> None:
    """Correct `feast`, or the module of its lineage server, which has no token check and starts in its own way."""
    if module.__name__ != "feast":
        _install_if_they_fit(["keep_alive"], None)
        return
    for method, (checks, others) in _CORRECTIONS.items():
        try:
            _before(module.FeatureStore, method, checks, others)
        except AttributeError as error:
            if os.getenv(environment.CHECK_TOKENS):
                environment.refuse_to_start(f"this Feast starts its servers in an unknown way ({error})")
            environment.say(f"skipped the corrections of {method}, which do not fit this Feast: {error}")


def _before(store_class: type, method: str, checks: list[str], others: list[str]) -> None:
    @around(store_class, method)
    def serve(original: Callable[..., Any], store: Any, *arguments: Any, **keywords: Any) -> Any:
        for name in checks if store.config.auth_config.type.lower() == "kubernetes" else ():
            if problem := _install(name, store):
                environment.refuse_to_start(f"the correction {name} does not fit ({problem})")
        _install_if_they_fit(others, store)
        return original(store, *arguments, **keywords)


def _install_if_they_fit(names: list[str], store: Any) -> None:
    for name in names:
        if problem := _install(name, store):
            environment.say(f"skipped the correction {name}, which does not fit this Feast: {problem}")


def _install(name: str, store: Any) -> str | None:
    """Make one correction, unless this process has it. Return what went wrong, if anything did."""
    if name not in _installed:
        try:
            import_module(f"{__package__}.{name}").install(store)
        except Exception as error:  # noqa: BLE001 - An unknown Feast can fail in any way.
            return f"{type(error).__name__}: {error}"
        _installed.add(name)
    return None
''',
    "feast_runtime/sql_pool.py": '''\
"""Give each worker of the online server its own connections to a SQL registry.

The fault, in Feast 0.58 to 0.68: workers are forked with the first process's connection open, and all talk over it.
"""

from __future__ import annotations

import os
from functools import partial
from typing import Any


def install(store: Any) -> None:
    if store.config.registry.registry_type == "sql":
        for engine in (store.registry.write_engine, store.registry.read_engine):
            # The inherited connections are only forgotten. Closing them would end them for the parent too.
            os.register_at_fork(after_in_child=partial(engine.dispose, close=False))
''',
    "feast_runtime/sqlite_threads.py": '''\
"""Let the online server answer several requests from SQLite at once.

The fault, in Feast 0.58 to 0.68 on Python 3.12 or later: all threads use one connection, which hands the same cached
statement to two of them. One then gets an error, and the other may get nulls in place of its values.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from typing import Any

from .patching import around


def install(store: Any) -> None:
    if getattr(store.config.online_store, "type", None) == "sqlite":

        @around(sqlite3, "connect")
        def connect(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            return original(*arguments, **{"cached_statements": 0, **keywords})
''',
    "feast_runtime/stop_flight.py": '''\
"""Let the offline server finish its calls on SIGTERM.

The fault, in Feast 0.58 to 0.68: it stops in good order only on SIGINT.
"""

from __future__ import annotations

import signal
from typing import Any


def install(_store: Any) -> None:
    # Arrow shuts its server down on each signal that Python handles, and then runs the handler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
''',
    "feast_runtime/stop_grpc.py": '''\
"""Let the gRPC registry finish its calls on SIGTERM.

The fault, in Feast 0.58 to 0.68: it sets no handler, so the signal cuts them off.
"""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import Any

import grpc

from .patching import around

_TO_FINISH = 30


def install(_store: Any) -> None:
    @around(grpc, "server")
    def server(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        made = original(*arguments, **keywords)
        signal.signal(signal.SIGTERM, lambda *_signal: made.stop(_TO_FINISH))
        return made
''',
    "feast_runtime/supervisor.py": '''\
"""Run a command as a child, and stop it in good order.

The fault, in Feast 0.58 to 0.68: the gRPC registry, the offline server and commands such as `materialize` set no
handler for SIGTERM. A container's first process ignores a signal that it does not handle, so they run until killed.
The other servers stop at once, while Services still send them requests.
"""

from __future__ import annotations

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

from . import environment

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_AWAITED = {signal.SIGTERM, signal.SIGCHLD, signal.SIGALRM, *_PASSED_ON}
_SET_CHILD_SUBREAPER = 36


def run(command: list[str], drain: float | None) -> int:
    """Return the command's exit status. A server has a `drain`: the seconds for which it goes on after SIGTERM."""
    # A pod can write to /dev/shm even if its root is read-only. Its containers share the folder.
    marker = Path(f"/dev/shm/feast-draining-{os.urandom(8).hex()}")
    # Orphans come to us even where we are not the first process, as in a pod that shares its process namespace.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    child = os.posix_spawnp(
        command[0],
        command,
        {**os.environ, environment.DRAINING: str(marker)},
        setpgroup=0,
        setsigmask=(),
        setsigdef=(signal.SIGPIPE, *_AWAITED),
    )
    try:
        status, was_stopped = _follow(child, drain, marker)
        _end_the_rest(child, wait=was_stopped and drain is not None)
    finally:
        with suppress(OSError):
            marker.unlink()
    if was_stopped and drain is not None and status == -signal.SIGTERM:
        return 0
    return status if status >= 0 else 128 - status


def _follow(child: int, drain: float | None, marker: Path) -> tuple[int, bool]:
    """Wait for the child to end. Return its status, and whether we were told to stop."""
    was_stopped = False
    while (status := _reap(child)) is None:
        received = signal.sigwait(_AWAITED)
        if received in _PASSED_ON:
            os.kill(child, received)
        elif received == signal.SIGTERM and drain and not was_stopped:
            was_stopped = True
            _begin_draining(drain, marker)
        elif received != signal.SIGCHLD:
            was_stopped = True
            os.kill(child, signal.SIGTERM)
    return status, was_stopped


def _begin_draining(seconds: float, marker: Path) -> None:
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        marker.touch()
    except OSError as error:
        environment.say(f"callers are not told to reconnect: {error}")
    environment.say(f"draining for {seconds:g} s")


def _reap(child: int) -> int | None:
    """Collect every process that has ended, and return the child's status if it is one of them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _end_the_rest(group: int, *, wait: bool) -> None:
    """Stop what the child has left behind. With gRPC and REST both on, those are the registry's two servers."""
    with suppress(ProcessLookupError, ChildProcessError):
        os.killpg(group, signal.SIGTERM)
        while wait:
            os.waitpid(-group, 0)
''',
    "feast_runtime/tokens.py": '''\
"""Serve only callers whose token the API server vouches for.

The fault, in Feast 0.58 to 0.68: a failed TokenReview is only logged, and the caller is then whoever the token claims
to be, signed or not. Each request also makes some 50 blocking calls to the API server.
"""

from __future__ import annotations

import asyncio
from typing import Any

from feast.permissions.auth.auth_manager import get_auth_manager
from feast.permissions.auth.kubernetes_token_parser import KubernetesTokenParser
from feast.permissions.server.utils import AuthManagerType, ServerType, init_auth_manager
from starlette.authentication import AuthenticationError

from . import environment
from .callers import PATIENCE, Callers
from .review import Reviewer, is_denied_reviews

REFUSAL = "Invalid or expired access token"
"""All that a refused caller is told, in the words of Feast's REST servers."""


def install(store: Any) -> None:
    reviewer = Reviewer(KubernetesTokenParser(), KubernetesTokenParser.user_details_from_access_token)
    KubernetesTokenParser.callers = Callers(reviewer.identify)
    KubernetesTokenParser.user_details_from_access_token = _verified_user
    # Have Feast choose its parser as a server does, to see that it is the one that we have corrected.
    init_auth_manager(ServerType.REST, AuthManagerType.KUBERNETES, store.config.auth_config)
    chosen = type(get_auth_manager().token_parser)
    if chosen.user_details_from_access_token is not _verified_user:
        raise TypeError(f"Feast reads tokens with {chosen.__name__}")
    # Through a client of its own, so that the workers that Feast forks inherit no open connection.
    if is_denied_reviews(KubernetesTokenParser().auth_v1):
        environment.refuse_to_start(
            "the API server does not let its account review them",
            "Deploy the store again, which restores its ClusterRoleBinding",
        )


async def _verified_user(parser: Any, access_token: str) -> Any:
    answer = parser.callers.look_up(access_token)
    if not answer.done():
        # Unlike wait_for, this does not cancel the look-up, for which other requests may wait too.
        await asyncio.wait([asyncio.wrap_future(answer)], timeout=PATIENCE)
    if not answer.done() or not answer.result():
        raise AuthenticationError(REFUSAL)
    return answer.result()
''',
    "feast_runtime/tokens_flight.py": '''\
"""Refuse a bad token with UNAUTHENTICATED at the start of every call to the offline server.

The fault, in Feast 0.58 to 0.68: only some of its methods read the token, and a refusal looks like a server's error.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from feast.permissions.server.arrow import AuthorizationMiddlewareFactory
from pyarrow.flight import FlightUnauthenticatedError

from .patching import around
from .tokens import REFUSAL


def install(_store: Any) -> None:
    @around(AuthorizationMiddlewareFactory, "start_call")
    def start_call(feasts_own: Callable[..., Any], *arguments: Any) -> Any:
        try:
            middleware = feasts_own(*arguments)
            asyncio.run(middleware.extract_user())
        except Exception:  # noqa: BLE001 - A missing or malformed header fails in several ways.
            raise FlightUnauthenticatedError(REFUSAL) from None
        return middleware
''',
    "feast_runtime/tokens_grpc.py": '''\
"""Refuse a bad token with UNAUTHENTICATED, and keep look-ups off the registry's only accepting thread.

The fault, in Feast 0.58 to 0.68: its interceptor reads the token on that thread, so one look-up stalls every call. A
refusal reaches the caller as UNKNOWN.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from feast.permissions.auth.auth_manager import get_auth_manager
from feast.permissions.server.grpc import AuthInterceptor

from .patching import around
from .tokens import REFUSAL


def install(_store: Any) -> None:
    waiting_room = ThreadPoolExecutor(32)

    @around(AuthInterceptor, "intercept_service")
    def intercept(feasts_own: Callable[..., Any], interceptor: Any, continuation: Any, details: Any) -> Any:
        handler = continuation(details)
        if handler is None:
            return None
        kind = "_".join("stream" if it else "unary" for it in (handler.request_streaming, handler.response_streaming))

        def checked(request: Any, context: Any) -> Any:
            try:
                admitted = feasts_own(interceptor, lambda _details: handler, details)
            except Exception:  # noqa: BLE001 - A missing or malformed header fails in several ways.
                return context.abort(grpc.StatusCode.UNAUTHENTICATED, REFUSAL)
            return getattr(admitted, kind)(request, context)

        if _must_wait(details):
            # gRPC runs it on these threads, which leaves Feast's ten to the callers who are known.
            vars(checked)["experimental_thread_pool"] = waiting_room
        build = getattr(grpc, f"{kind}_rpc_method_handler")
        return build(checked, handler.request_deserializer, handler.response_serializer)


def _must_wait(details: Any) -> bool:
    manager = get_auth_manager()
    try:
        token = manager.token_extractor.extract_access_token(metadata=dict(details.invocation_metadata))
        answer = manager.token_parser.callers.look_up(token)
    except Exception:  # noqa: BLE001 - The handler fails likewise, and refuses the call at once.
        return False
    return not answer.done() or not answer.result()
''',
    "feast_runtime/tokens_ui.py": '''\
"""Ask for a token wherever the UI's server hands out or takes in data. Its pages and scripts stay open.

The fault: in Feast 0.58 it reads no token at all, and gives anyone the whole registry. In 0.66 to 0.68 it reads one
only under /api/v1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from feast import ui_server
from feast.permissions.auth.auth_manager import get_auth_manager
from starlette.requests import Request
from starlette.responses import JSONResponse

from .patching import around
from .tokens import REFUSAL

_DATA = ("/api/", "/registry", "/save-document")


def install(_store: Any) -> None:
    @around(ui_server, "get_app")
    def get_app(feasts_own: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        app = feasts_own(*arguments, **keywords)

        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            # A browser asks with OPTIONS, and no token, whether it may send one.
            needs_token = scope["type"] == "http" and scope["method"] != "OPTIONS" and scope["path"].startswith(_DATA)
            is_refused = needs_token and not await _is_verified(Request(scope))
            await (JSONResponse({"detail": REFUSAL}, 401) if is_refused else app)(scope, receive, send)

        return guarded


async def _is_verified(request: Any) -> bool:
    manager = get_auth_manager()
    try:
        token = manager.token_extractor.extract_access_token(request=request)
        await manager.token_parser.user_details_from_access_token(token)
    except Exception:  # noqa: BLE001 - A missing or malformed header fails in several ways.
        return False
    return True
''',
    "feast_runtime/worker_count.py": '''\
"""Make `--workers -1` count the container's CPU.

The fault, in Feast 0.58 to 0.68: it counts the node's cores, so a small container on a large node runs out of memory.
"""

from __future__ import annotations

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# The files that hold a quota and its period, in cgroup v2 and in v1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def corrected(command: list[str], requested: float | None, cgroup: Path = _CGROUP) -> list[str]:
    """Return the command with a number in place of -1. It is Feast's own rule: twice the cores, and one."""
    cores = len(os.sched_getaffinity(0))
    count = 2 * min(cores, math.ceil(_limit(cgroup) or requested or cores)) + 1
    words = list(command)
    for index, word in enumerate(command):
        if word in ("--workers=-1", "-w-1") or (word == "-1" and command[index - 1] in ("--workers", "-w")):
            words[index] = word.replace("-1", str(count))
    return words


def _limit(cgroup: Path) -> float | None:
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # With no limit, v2 says "max" and v1 says -1.
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            return quota / period if quota > 0 else None
    return None
''',
    "sitecustomize.py": '''\
"""Get ready to correct Feast. Python runs this file at its start, because the launcher has put it on the path."""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from feast_runtime import import_hook


def _run_the_images_own() -> None:
    """Run the `sitecustomize` that this one hides. Tracing agents start that way."""
    others = [entry for entry in sys.path if not Path(entry, "feast_launcher.py").exists()]
    spec = PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


import_hook.install()
_run_the_images_own()
''',
}
