"""Which corrections each server and each command gets, and how they reach it.

We wait until a process imports Feast, so other Python programs are left as they are. A server is then corrected as it
starts, when its configuration is known. Each correction is a function of this package that takes the `FeatureStore`,
or else the module of Feast that has just been imported.
"""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache, partial, wraps
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from . import CHECK_TOKENS, REHEARSAL, SERVER, Function, feast_version, refuse_to_apply, refuse_to_start, say

# An older Feast makes its answers in another way.
_FROM_0_66 = ("answers.format_times_once", "answers.take_plain_values", "answers.remember_look_ups", "columns.install")
# By the function that starts the server: its gate, which must fit, and the other corrections, which may not.
_SERVERS = {
    "serve": (
        "protocols.online",
        "remote_registry.read_registry",
        "stopping.http",
        "stopping.keep_workers",
        "connections.sql",
        "connections.sqlite",
        "connections.pool",
        "stored_keys.check_keys",
        "own_definitions.keep_revision",
        "registry_outage.outlast_outages",
        "materializing.serve_meanwhile",
        "aliases.read_by_alias",
        "on_demand.keep_apart",
        "on_demand.return_all",
        "pushes.keep_integers",
        "pushes.key_without_entity",
        "answers.in_order",
        *_FROM_0_66,
    ),
    "serve_offline": (
        "protocols.offline",
        "remote_registry.read_registry",
        "stopping.flight",
        "materializing.serve_meanwhile",
    ),
    "serve_registry": ("protocols.registry", "refusals.keep_status", "stopping.http", "stopping.grpc"),
    "serve_ui": ("protocols.ui", "remote_registry.read_registry", "refusals.keep_status", "stopping.http"),
    "start_lineage_server": ("protocols.lineage", "stopping.http"),
}
_installed: set[str] = set()


def around(owner: Any, name: str) -> Callable[[Function], None]:
    """Put the decorated function in place of a function or method. It gets the original as its first argument.

    The owner may be given as "module" or "module:Class". This fails if there is no such name, which is how a
    correction finds out that it does not fit.
    """
    owner = resolve_name(owner) if isinstance(owner, str) else owner
    original = getattr(owner, name)

    def replace(replacement: Function) -> None:
        @wraps(original)
        def replaced(*arguments: Any, **keywords: Any) -> Any:
            return replacement(original, *arguments, **keywords)

        setattr(owner, name, replaced)

    return replace


def correction(owner: str, name: str) -> Callable[[Function], Callable[[Any], None]]:
    """Turn the decorated function into a correction that does no more than put it `around` that name."""
    return lambda replacement: lambda _subject: around(owner, name)(replacement)


def try_apart(function: Function, store: Any, seconds: float) -> int | None:
    """Run the function in a process of its own, and return its exit status, or None if it takes too long.

    The workers that Feast forks must inherit no connection, and gRPC must not have been used by then.
    """
    import multiprocessing  # Every Python of the container loads this file, and few need that.

    trial = multiprocessing.get_context("fork").Process(target=function, args=(store,), daemon=True)
    trial.start()
    trial.join(seconds)
    if (status := trial.exitcode) is None:
        trial.kill()
    return status


class ImportHook:
    """Corrects Feast as soon as it has been imported. It belongs at the start of `sys.meta_path`."""

    _is_searching = False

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
            around(spec.loader, "exec_module")(_load_and_correct)
        return spec


def _load_and_correct(load: Function, module: ModuleType) -> None:
    if os.getenv(REHEARSAL):
        print(REHEARSAL, flush=True)
        os._exit(0)
    with importing_quickly() if module.__name__ == "feast" else nullcontext():
        load(module)
    if module.__name__ in _AWAITED:  # A zip file has one loader for all its modules.
        _AWAITED[module.__name__](module)


@contextmanager
def importing_quickly() -> Iterator[None]:
    """Import Feast in this block, in less than half the time. Users' own code comes later, and is left as it is.

    The faults, in Feast 0.58 to 0.69:
    - For each method whose types it checks, typeguard compiles that method's whole module anew. A server then spends a
      part of each request on those checks, though it only loads definitions that passed them when they were applied.
    - The import makes many objects and next to no garbage, and the collector searches them again and again.
    """
    with ExitStack() as afterwards:
        if gc.isenabled():
            gc.disable()
            afterwards.callback(gc.enable)
        afterwards.callback(gc.freeze)
        with suppress(ImportError, AttributeError):  # It only saves time.
            from typeguard import _decorators

            afterwards.callback(setattr, _decorators, "instrument", _decorators.instrument)
            around(_decorators, "instrument")(_check_lazily)
        yield


def _check_lazily(instrument: Function, function: Any, *more: Any, **options: Any) -> Any:
    """Return the function as it is for a server. Elsewhere it gets its checks when it is first called."""
    if os.getenv(SERVER):
        return function

    @cache
    def compiled() -> Any:
        result = instrument(function, *more, **options)
        return function if isinstance(result, str) else result  # Text says why it cannot be checked.

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return compiled()(*arguments, **keywords)

    return call


def _correct_feast(module: ModuleType) -> None:
    _correct_servers(module.FeatureStore, "serve", "serve_offline", "serve_registry", "serve_ui")
    if not {"materialize", "materialize-incremental"}.isdisjoint(sys.argv):
        resolve_name("feast_materialize.command:install")(module)


def _correct_servers(owner: Any, *functions: str) -> None:
    for function in functions:
        try:
            around(owner, function)(partial(_serve, _SERVERS[function]))
        except AttributeError as error:
            if os.getenv(CHECK_TOKENS):
                refuse_to_start(f"this Feast starts its servers in an unknown way ({error})")
            say(f"skipped the corrections of {function}, which do not fit this Feast: {error}")


def _serve(corrections: Sequence[str], original: Function, store: Any, *arguments: Any, **keywords: Any) -> Any:
    gate, *others = corrections
    for name in others:
        if name not in _FROM_0_66 or feast_version() >= (0, 66):
            _install_if_it_fits(name, store)
    if store.config.auth_config.type.lower() == "kubernetes" and (problem := _install(gate, store)):
        refuse_to_start(f"the correction {gate} does not fit ({problem})")
    # What there is by now lasts as long as the server, so the garbage collector need not go through it.
    gc.freeze()
    return original(store, *arguments, **keywords)


def _guard_applying(module: ModuleType) -> None:
    if not {"apply", "plan"}.isdisjoint(sys.argv) and (problem := _install("guard.install", module)):
        refuse_to_apply(f"the guard does not fit this Feast ({problem})")


def _sign_events(module: ModuleType) -> None:
    if find_spec("openlineage"):
        _install_if_it_fits("lineage_events.sign", module)


def _keep_passwords(module: ModuleType) -> None:
    resolve_name(f"{__package__}.passwords:keep_passwords")(module)


def _install_if_it_fits(name: str, subject: Any) -> None:
    if problem := _install(name, subject):
        say(f"skipped the correction {name}, which does not fit this Feast: {problem}")


def _install(name: str, subject: Any) -> str | None:
    """Make one correction, unless this process has it. Return what went wrong, if anything did."""
    if name not in _installed:
        try:
            resolve_name(f"{__package__}.{name.replace('.', ':')}")(subject)
        except Exception as error:  # noqa: BLE001 - An unknown Feast can fail in any way.
            return f"{type(error).__name__}: {error}"
        _installed.add(name)
    return None


_AWAITED: dict[str, Callable[[ModuleType], None]] = {
    "feast": _correct_feast,
    "feast.feature_view_projection": partial(_install_if_it_fits, "aliases.sort_by_name"),
    "feast.infra.compute_engines.kubernetes.k8s_engine": _keep_passwords,
    "feast.infra.compute_engines.operator.compute": _keep_passwords,
    "feast.infra.compute_engines.spark_application.compute": _keep_passwords,
    "feast.infra.compute_engines.ray.compute": partial(_install_if_it_fits, "ray_connection.connect_to_ray_late"),
    "feast.lineage_server": lambda module: _correct_servers(module, "start_lineage_server"),
    "feast.openlineage.config": _sign_events,
    "feast.infra.registry.file": partial(_install_if_it_fits, "materializing.write_whole"),
    "feast.repo_operations": _guard_applying,
}
