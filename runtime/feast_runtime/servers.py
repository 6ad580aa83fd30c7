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
