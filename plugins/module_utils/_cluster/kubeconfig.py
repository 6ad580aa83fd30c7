"""Kubeconfig files, merged as kubectl merges them.

The kubernetes client's merging is not used: it lets the last file choose the context, fails on an empty file, and
prints credentials in its errors.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .._data import Object
from .._errors import InputError

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# Taken for a path, it would be quoted in an error, credentials and all.
_PASTED = re.compile(r"\A(?!/)[A-Za-z0-9+/]{100,}=*\Z")


@dataclass(frozen=True, repr=False)
class Context:
    """One context, with its files as absolute paths. `save` writes a refreshed token back to the user's file."""

    name: str
    namespace: str
    cluster: Object
    user: Object
    save: Callable[[], None] | None


class NoContextError(InputError):
    """There is no kubeconfig, or it has no current context."""


def load_context(source: str | list[str] | Mapping[str, Any], name: str | None) -> Context:
    """Return the named context of a kubeconfig, or else its current one.

    `source` is a kubeconfig as data or as text, or paths: a list, or joined as in KUBECONFIG.
    """
    source = os.pathsep.join(map(str, source)) if isinstance(source, list) else source
    configs = _configs(source)
    label = "the kubeconfig" if configs[0][0] is None else f"kubeconfig {source}"

    def find(section: str, wanted: object) -> tuple[Object, Path | None, Object]:
        known = []
        for path, config in configs:
            entries = config.get(f"{section}s")
            for entry in entries if isinstance(entries, list) else ():
                if isinstance(entry, dict) and entry.get("name") == wanted:
                    try:
                        return _absolute(entry.get(section) or {}, path), path, config
                    except (AttributeError, TypeError):
                        raise InputError(f'{label}: {section} "{wanted}" is malformed; check it with kubectl') from None
                known.append(str(entry.get("name")) if isinstance(entry, dict) else "?")
        raise InputError(f'{label} has no {section} "{wanted}"; use one of: {", ".join(known) or "(it has none)"}')

    name = name or next(filter(None, (config.get("current-context") for _path, config in configs)), None)
    if not name:
        raise NoContextError(
            f"{label} has no current context; set the option context, or run kubectl config use-context"
        )
    context = find("context", name)[0]
    user, path, config = find("user", context["user"]) if context.get("user") else ({}, None, {})
    save = functools.partial(_save, path, config) if path else None
    cluster = find("cluster", context["cluster"])[0] if context.get("cluster") else {}
    return Context(name, context.get("namespace") or "", cluster, user, save)


def _configs(source: str | Mapping[str, Any]) -> list[tuple[Path | None, Object]]:
    if isinstance(source, Mapping):
        return [(None, dict(source))]
    if not isinstance(source, str) or _PASTED.search(source.strip()):
        raise InputError("kubeconfig: is neither a path nor a kubeconfig; if it is in base64, decode it first")
    if "\n" in source or source.lstrip().startswith("{"):
        return [(None, _parse(source, "the kubeconfig"))]
    configs: list[tuple[Path | None, Object]] = []
    for path in (Path(part).expanduser().absolute() for part in source.split(os.pathsep) if part):
        try:
            configs.append((path, _parse(path.read_bytes(), f"kubeconfig {path}")))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise InputError(f"kubeconfig {path} cannot be read: {error.strerror}; check its mode") from error
    if not configs:
        raise NoContextError(f"there is no kubeconfig at {source}; set KUBECONFIG or kubeconfig, or host with api_key")
    return configs


def _parse(content: str | bytes, label: str) -> Object:
    try:
        config = yaml.load(content, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except yaml.YAMLError:
        config = None
    if not isinstance(config, dict):
        raise InputError(f"{label} is not a YAML mapping; check it with kubectl config view")
    return config


def _absolute(entry: Object, path: Path | None) -> Object:
    folder = path.parent if path else Path.cwd()
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry |= {key: str(folder / entry[key]) for key in _FILE_KEYS if key in entry}
    if os.sep in (command := entry.get("exec", {}).get("command", "")):
        entry["exec"] = {**entry["exec"], "command": str(folder / command)}
    return entry


def _save(path: Path, config: Object) -> None:
    path.write_text(yaml.safe_dump(config))
