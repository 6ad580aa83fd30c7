"""Gets a credential from a kubeconfig's exec plugin or auth provider."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

from .._data import Object, dig, present
from .kubeconfig import Context

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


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
