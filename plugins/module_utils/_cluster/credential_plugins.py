"""The exec plugins and auth providers with which a kubeconfig's user logs in."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._data import Object, dig, present
from .kubeconfig import Context

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_LOOK_EVERY, _MENTION_AFTER = 0.2, 5.0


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
