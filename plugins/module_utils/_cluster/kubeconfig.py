"""Kubeconfig files, merged as kubectl merges them, and the plugins with which their users log in.

The kubernetes client's merging is not used: it lets the last file choose the context, fails on an empty file, and
prints credentials in its errors.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .._data import Object, dig, present
from .._errors import InputError
from .._input.parser import SAFE_LOADER

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# Taken for a path, it would be quoted in an error, credentials and all.
_PASTED = re.compile(r"\A(?!/)[A-Za-z0-9+/]{100,}=*\Z")
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_LOOK_EVERY, _MENTION_AFTER = 0.2, 5.0


@dataclass(frozen=True, repr=False)
class Context:
    """One context, with its files as absolute paths. `save` writes a refreshed token back to the user's file."""

    name: str
    namespace: str
    cluster: Object
    user: Object
    save: Callable[[], object] | None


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
    save = (lambda: path.write_text(yaml.safe_dump(config))) if path else None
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
        config = yaml.load(content, SAFE_LOADER) or {}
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


class PluginError(Exception):
    """A way of logging in gave no credential. The text says why, and never quotes a plugin's answer."""


@dataclass(frozen=True)
class Audience:
    """Who sees what a plugin writes to stderr, such as the address and the code for a login."""

    show: Callable[[str], None] | None
    """None if nobody does, as on another host."""
    seconds: float
    """How long a plugin may take if nobody does."""


def run_exec_plugin(plugin: Object, cluster: Object, audience: Audience) -> tuple[str, bytes | None, bytes | None]:
    """Run the plugin, and return its token, client certificate and key.

    The kubernetes client is not used for this: it writes the key to a named file, and only logs a failure.
    """
    version = plugin["apiVersion"]
    spec: Object = {"interactive": False}  # Ansible gives no task its standard input.
    if plugin.get("provideClusterInfo"):
        extensions = {it["name"]: it.get("extension") for it in cluster.get("extensions") or ()}
        spec["cluster"] = cluster | present(config=extensions.get(_EXEC_EXTENSION))
    env = {
        **os.environ,
        **{variable["name"]: variable["value"] for variable in plugin.get("env") or ()},
        "KUBERNETES_EXEC_INFO": json.dumps({"apiVersion": version, "kind": "ExecCredential", "spec": spec}),
    }
    try:
        return _read_answer(_output([plugin["command"], *(plugin.get("args") or ())], env, audience), version)
    except OSError as error:
        raise PluginError(error.strerror) from error


def _output(command: list[str], env: dict[str, str], audience: Audience) -> str:
    """Run a command to its end, and show its stderr as that comes. A prompt need not end its line.

    Stderr goes to a file, as a browser that the plugin has opened would keep a pipe open.
    """
    began, said, output, is_mentioned = time.monotonic(), b"", None, False
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            while output is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=_LOOK_EVERY)[0]
                said += (new := os.pread(log.fileno(), os.fstat(log.fileno()).st_size, len(said)))
                waited = time.monotonic() - began if output is None else 0
                if not audience.show:
                    if waited > audience.seconds:
                        raise PluginError(
                            f"it did not end within the request_timeout of {audience.seconds:g} s, "
                            f"and this task cannot show its prompts. {_text(said)}".strip(". ")
                        )
                elif new.strip():
                    audience.show(_text(new))
                elif waited > _MENTION_AFTER and not (said or is_mentioned):
                    audience.show(f"waiting for the credential plugin {command[0]}")
                    is_mentioned = True
        finally:
            process.kill()
    if process.returncode:
        raise PluginError(f"it returned {process.returncode}. {_text(said)}".strip(". "))
    return _text(output)


def _text(written: bytes) -> str:
    return written.decode(errors="replace").strip()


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
