"""Refuse to materialize with an engine that would publish the configuration's passwords.

The fault, in every Feast that has them: the engines `k8s` and `spark_application` copy the whole configuration into a
ConfigMap, with its variables expanded. Their workers expand none, so variables cannot take the passwords' place.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from . import Function
from .corrections import around

_KEY = re.compile(r"(.*[._-])?(password|passwd|passphrase|secret|token|(api|access|private|secret)[._-]?key)", re.I)
_IN_TEXT = re.compile(r"://[^/@\s:]*:[^/\s]+@|\b(password|passwd|pwd)\W{0,2}[=:]", re.I)


def keep_passwords(module: Any) -> None:
    """Have the module's engines refuse to materialize if that would publish a password."""

    def materialize(original: Function, engine: Any, *arguments: Any, **keywords: Any) -> Any:
        if found := sorted(set(_credentials(engine.repo_config.model_dump(by_alias=True)))):
            raise PermissionError(
                f"this batch engine would copy {', '.join(found)} into a ConfigMap; use spark.engine or "
                "ray.engine, or have the drivers take their credentials from the environment, as with PGPASSWORD"
            )
        return original(engine, *arguments, **keywords)

    for name, kind in vars(module).items():
        if name.endswith("Engine") and kind.__module__ == module.__name__:
            around(kind, "materialize")(materialize)


def _credentials(node: Any, path: str = "") -> Iterator[str]:
    """Yield the place of each credential in a configuration."""
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _credentials(value, f"{path}.{key}" if path else str(key))
    elif node and not isinstance(node, bool) and (_KEY.fullmatch(path) or _IN_TEXT.search(str(node))):
        yield path
