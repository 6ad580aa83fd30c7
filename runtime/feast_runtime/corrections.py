"""Which corrections each server and each command gets, and how they reach it.

We wait until a process imports Feast, so other Python programs are left as they are. A server is then corrected as it
starts, when its configuration is known. Each correction is a function of this package that takes the `FeatureStore`,
or else the module of Feast that has just been imported.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import CHECK_TOKENS, REHEARSAL, refuse_to_apply, refuse_to_start, say

# By the method of FeatureStore that starts the server: the token checks, which must fit, and the others, which may not.
_CORRECTIONS = {
    "serve": (
        ["tokens.verify"],
        [
            "stopping.http",
            "connections.sql",
            "connections.sqlite",
            "own_definitions.install",
            "registry_outage.install",
            "permissions.install",
            "materializing.serve_meanwhile",
        ],
    ),
    "serve_offline": (["tokens.verify", "tokens.guard_flight"], ["stopping.flight", "materializing.serve_meanwhile"]),
    "serve_registry": (["tokens.verify", "tokens.guard_grpc"], ["stopping.http", "stopping.grpc"]),
    "serve_ui": (["tokens.verify", "tokens.guard_ui"], ["stopping.http"]),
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
        load(module)
        if module.__name__ in _AWAITED:  # A zip file has one loader for all its modules.
            _AWAITED[module.__name__](module)

    loader.exec_module = load_and_correct


def _guard_applying(module: ModuleType) -> None:
    if not {"apply", "plan"}.isdisjoint(sys.argv) and (problem := _install("guard.install", module)):
        refuse_to_apply(f"the guard does not fit this Feast ({problem})")


def _correct_servers(module: ModuleType) -> None:
    for method, (checks, others) in _CORRECTIONS.items():
        try:
            _before(module.FeatureStore, method, checks, others)
        except AttributeError as error:
            if os.getenv(CHECK_TOKENS):
                refuse_to_start(f"this Feast starts its servers in an unknown way ({error})")
            say(f"skipped the corrections of {method}, which do not fit this Feast: {error}")


_AWAITED: dict[str, Callable[[ModuleType], None]] = {
    "feast": _correct_servers,
    # It has no token check, and starts in its own way.
    "feast.lineage_server": lambda module: _install_if_they_fit(["stopping.http"], module),
    "feast.infra.registry.file": lambda module: _install_if_they_fit(["materializing.write_whole"], module),
    "feast.repo_operations": _guard_applying,
}


def _before(store_class: type, method: str, checks: list[str], others: list[str]) -> None:
    @around(store_class, method)
    def serve(original: Callable[..., Any], store: Any, *arguments: Any, **keywords: Any) -> Any:
        for name in checks if store.config.auth_config.type.lower() == "kubernetes" else ():
            if problem := _install(name, store):
                refuse_to_start(f"the correction {name} does not fit ({problem})")
        _install_if_they_fit(others, store)
        return original(store, *arguments, **keywords)


def _install_if_they_fit(names: list[str], store: Any) -> None:
    for name in names:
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
