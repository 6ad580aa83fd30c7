"""Kubeconfig files, merged as kubectl merges them, and the exec plugins and auth providers that they name.

The kubernetes client's merging is not used: it lets the last file choose the context, fails on an empty file, and
prints credentials in its errors.
"""

from __future__ import annotations

import functools
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .._data import Object, dig, present
from .._errors import InputError

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# Taken for a path, it would be quoted in an error, credentials and all.
_PASTED = re.compile(r"\A(?!/)[A-Za-z0-9+/]{100,}=*\Z")

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, repr=False)
class Context:
    """One context, with its files as absolute paths. `save` writes a refreshed token back to the user's file."""

    name: str
    namespace: str
    cluster: Object
    user: Object
    save: Callable[[], None] | None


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
        raise InputError(f"{label} has no current context; set the option context, or run kubectl config use-context")
    context = find("context", name)[0]
    user, path, config = find("user", context["user"]) if context.get("user") else ({}, None, {})
    save = functools.partial(_save, path, config) if path else None
    return Context(name, context.get("namespace") or "", find("cluster", context.get("cluster"))[0], user, save)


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
        raise InputError(f"there is no kubeconfig at {source}; set KUBECONFIG or kubeconfig, or host with api_key")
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


class PluginError(Exception):
    """A way of logging in gave no credential. The text says why, and never quotes a plugin's answer."""


def run_exec_plugin(plugin: Object, cluster: Object) -> tuple[str, bytes | None, bytes | None]:
    """Run the plugin, and return its token, client certificate and key.

    The kubernetes client is not used for this: it writes the key to a named file, and only logs a failure.
    """
    version, interactive = plugin["apiVersion"], sys.stdout.isatty()
    spec: Object = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        extensions = {it["name"]: it.get("extension") for it in cluster.get("extensions") or ()}
        spec["cluster"] = cluster | present(config=extensions.get(_EXEC_EXTENSION))
    env = {
        **os.environ,
        **{variable["name"]: variable["value"] for variable in plugin.get("env") or ()},
        "KUBERNETES_EXEC_INFO": json.dumps({"apiVersion": version, "kind": "ExecCredential", "spec": spec}),
    }
    try:
        done = subprocess.run(
            [plugin["command"], *(plugin.get("args") or ())],
            env=env,
            stdin=sys.stdin if interactive else None,
            stdout=subprocess.PIPE,
            stderr=sys.stderr if interactive else subprocess.PIPE,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise PluginError(error.strerror) from error
    if done.returncode:
        raise PluginError(f"it returned {done.returncode}. {done.stderr or ''}".strip(". \n"))
    return _read_answer(done.stdout, version)


def _read_answer(text: str, version: str) -> tuple[str, bytes | None, bytes | None]:
    try:
        answer = json.loads(text)
    except ValueError:
        raise PluginError("we failed to decode its output as JSON") from None
    if dig(answer, "apiVersion") != version:
        raise PluginError(f"its output is not an ExecCredential of {version}")
    token, certificate, key = (dig(answer, "status", it) for it in ("token", "clientCertificateData", "clientKeyData"))
    if certificate and key:
        return token or "", certificate.encode(), key.encode()
    if token is None:
        raise PluginError("its output is missing token, or clientCertificateData with clientKeyData")
    return token, None, None


def auth_provider_header(context: Context, *, persist: bool) -> str:
    """Return the Authorization header of an oidc or gcp provider, whose token the kubernetes client refreshes."""
    # The client takes longer to import than all our other libraries together, and few kubeconfigs need it.
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException, kube_config

    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": context.user["auth-provider"]}}],
    }
    settings: Any = Configuration()
    try:
        kube_config.KubeConfigLoader(config, config_persister=context.save if persist else None).load_and_set(settings)
    except ConfigException as error:
        raise PluginError(str(error)) from error
    return str(next(iter(settings.api_key.values()), "")).strip()
