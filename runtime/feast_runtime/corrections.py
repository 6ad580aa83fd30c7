"""Which corrections each server and each command gets, and how they reach it.

We wait until a process imports Feast, so other Python programs are left as they are. A server is then corrected as it
starts, when its configuration is known. Each correction is a function of this package that takes the `FeatureStore`,
or else the module of Feast that has just been imported.
"""

from __future__ import annotations

import functools
import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from . import CHECK_TOKENS, REHEARSAL, feast_version, importing, refuse_to_apply, refuse_to_start, say

# An older Feast makes its answers in another way.
_FROM_0_66 = (
    "answers.format_times_once",
    "answers.take_plain_values_first",
    "answers.remember_look_ups",
    "columns.install",
)
# By the function that starts the server: its gate, which must fit, and the other corrections, which may not.
_CORRECTIONS = {
    "serve": (
        "protocols.online",
        [
            "starting.read_registry",
            "stopping.http",
            "stopping.keep_workers",
            "connections.sql",
            "connections.sqlite",
            "connections.pool",
            "old_keys.refuse",
            "own_definitions.install",
            "registry_outage.install",
            "materializing.serve_meanwhile",
            "answers.in_order",
            *_FROM_0_66,
        ],
    ),
    "serve_offline": (
        "protocols.offline",
        ["starting.read_registry", "stopping.flight", "materializing.serve_meanwhile"],
    ),
    "serve_registry": ("protocols.registry", ["stopping.http", "stopping.grpc"]),
    "serve_ui": ("protocols.ui", ["starting.read_registry", "stopping.http"]),
    "start_lineage_server": ("protocols.lineage", ["stopping.http"]),
}
_installed: set[str] = set()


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


class ImportHook:
    """Corrects Feast as soon as it has been imported. It belongs at the start of `sys.meta_path`."""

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
        if os.getenv(REHEARSAL):
            print(REHEARSAL, flush=True)
            os._exit(0)
        with importing.quickly() if module.__name__ == "feast" else nullcontext():
            load(module)
        if module.__name__ in _AWAITED:  # A zip file has one loader for all its modules.
            _AWAITED[module.__name__](module)

    loader.exec_module = load_and_correct


def _guard_applying(module: ModuleType) -> None:
    if not {"apply", "plan"}.isdisjoint(sys.argv) and (problem := _install("guard.install", module)):
        refuse_to_apply(f"the guard does not fit this Feast ({problem})")


def _correct_servers(owner: Any, *functions: str) -> None:
    for function in functions:
        try:
            _before(owner, function)
        except AttributeError as error:
            if os.getenv(CHECK_TOKENS):
                refuse_to_start(f"this Feast starts its servers in an unknown way ({error})")
            say(f"skipped the corrections of {function}, which do not fit this Feast: {error}")


def _sign_events(module: ModuleType) -> None:
    if find_spec("openlineage"):
        _install_if_they_fit(["lineage_events.sign"], module)


def _correct_feast(module: ModuleType) -> None:
    _correct_servers(module.FeatureStore, "serve", "serve_offline", "serve_registry", "serve_ui")
    if not {"materialize", "materialize-incremental"}.isdisjoint(sys.argv):
        import_module("feast_materialize.command").install(module)


def _keep_passwords(module: ModuleType) -> None:
    import_module(f"{__package__}.passwords").keep_out_of_config_maps(module)


_AWAITED: dict[str, Callable[[ModuleType], None]] = {
    "feast": _correct_feast,
    "feast.infra.compute_engines.kubernetes.k8s_engine": _keep_passwords,
    "feast.infra.compute_engines.operator.compute": _keep_passwords,
    "feast.infra.compute_engines.spark_application.compute": _keep_passwords,
    "feast.infra.compute_engines.ray.compute": lambda it: _install_if_they_fit(["ray_connection.install"], it),
    "feast.lineage_server": lambda module: _correct_servers(module, "start_lineage_server"),
    "feast.openlineage.config": _sign_events,
    "feast.infra.registry.file": lambda module: _install_if_they_fit(["materializing.write_whole"], module),
    "feast.repo_operations": _guard_applying,
}


def _before(owner: Any, function: str) -> None:
    gate, others = _CORRECTIONS[function]

    @around(owner, function)
    def serve(original: Callable[..., Any], store: Any, *arguments: Any, **keywords: Any) -> Any:
        _install_if_they_fit(others, store)
        if store.config.auth_config.type.lower() == "kubernetes" and (problem := _install(gate, store)):
            refuse_to_start(f"the correction {gate} does not fit ({problem})")
        # What there is by now lasts as long as the server, so the garbage collector need not go through it.
        gc.freeze()
        return original(store, *arguments, **keywords)


def _install_if_they_fit(names: list[str], store: Any) -> None:
    for name in names:
        if name in _FROM_0_66 and feast_version() < (0, 66):
            continue
        if problem := _install(name, store):
            say(f"skipped the correction {name}, which does not fit this Feast: {problem}")


def _install(name: str, store: Any) -> str | None:
    """Make one correction, unless this process has it. Return what went wrong, if anything did."""
    if name not in _installed:
        file, function = name.split(".")
        try:
            getattr(import_module(f"{__package__}.{file}"), function)(store)
        except Exception as error:  # noqa: BLE001 - An unknown Feast can fail in any way.
            return f"{type(error).__name__}: {error}"
        _installed.add(name)
    return None
