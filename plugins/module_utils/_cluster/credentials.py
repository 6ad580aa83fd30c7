"""Decides which server to talk to and as whom: from the options, a kubeconfig, or the pod's service account."""

from __future__ import annotations

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import urllib3

from .._data import Object
from .._errors import InputError
from . import kubeconfig
from .kubeconfig import Audience, Context, NoContextError, PluginError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_FILE_OPTIONS = ("ca_cert", "client_cert", "client_key")
_IMPERSONATION = ("as", "as-uid", "as-groups", "as-user-extra")
# Only the first that a kubeconfig's user has is tried, so that a failure never becomes a request as someone else.
_METHODS = ("auth-provider", "tokenFile", "token", "exec", "password")


@dataclass(frozen=True, repr=False)
class Credentials:
    """A server's address, how to trust it, and how to prove who we are. Certificates and keys are in PEM."""

    host: str = ""
    namespace: str = "default"
    authorization: str = ""
    ca_cert: bytes | None = None
    client_cert: bytes | None = None
    client_key: bytes | None = None
    validate_certs: bool = True
    server_name: str | None = None
    proxy: str | None = None
    user: Object = field(default_factory=dict)
    """The kubeconfig's entry, which may ask for impersonation."""
    renewable: bool = False
    """Whether loading them again may give newer ones."""


def in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and (SERVICE_ACCOUNT / "token").exists()


def load_credentials(options: Mapping[str, Any], audience: Audience) -> Credentials:
    """Return the credentials that the options select. An option wins over what a kubeconfig or the pod has."""
    has_own = any(options.get(key) for key in ("api_key", "password", "client_cert"))
    stored = Credentials() if options.get("host") and has_own else _stored(options, audience, has_own=has_own)
    found = replace(stored, **_of_options(options))
    if not (found.authorization.isascii() and found.authorization.isprintable()):
        raise InputError("the token holds a line break or another stray character; copy it again, on one line")
    return found


def _stored(options: Mapping[str, Any], audience: Audience, *, has_own: bool) -> Credentials:
    """Return those of the kubeconfig or, if that names no cluster, those of the pod, as kubectl does.

    Unlike kubectl, we do not take the pod's in place of a file that the user has named, unless that is /dev/null.
    A misspelt path would otherwise change another cluster.
    """
    source = options.get("kubeconfig") or os.environ.get("KUBECONFIG")
    may_use_pod = in_pod() and (not source or source == os.devnull) and not options.get("context")
    try:
        context = kubeconfig.load_context(source or "~/.kube/config", options.get("context"))
    except NoContextError:
        if not may_use_pod:
            raise
        context = None
    if not context or (may_use_pod and not context.cluster):
        return replace(_of_pod(context), authorization="", renewable=False) if has_own else _of_pod(context)
    if has_own:  # As with kubectl's --token, whom to impersonate still holds.
        context = replace(context, user={key: context.user[key] for key in _IMPERSONATION if key in context.user})
    return _of_context(context, audience, persist=bool(options.get("persist_config")))


def _of_options(options: Mapping[str, Any]) -> Object:
    given = {name: options[name] for name in ("host", "validate_certs") if options.get(name) not in (None, "")}
    for name in filter(options.get, _FILE_OPTIONS):
        try:
            given[name] = Path(options[name]).expanduser().read_bytes()
        except (OSError, RuntimeError, ValueError):  # The error would quote a key that was pasted in place of its path.
            raise InputError(f"{name}: is not the path of a file that can be read; correct it") from None
    if "ca_cert" in given:  # As with kubectl, it ends a kubeconfig's insecure-skip-tls-verify.
        given.setdefault("validate_certs", True)
    if token := options.get("api_key"):
        given["authorization"] = _bearer(token.strip().removeprefix("Bearer "))
    elif options.get("password"):
        if not options.get("username"):
            raise InputError("password: needs a username; set that, or give a token as api_key")
        given["authorization"] = _basic(options["username"], options["password"])
    return given


def _of_pod(context: Context | None) -> Credentials:
    problem = "the pod's service account cannot be used ({}); mount it, or set kubeconfig"
    try:
        token, namespace = ((SERVICE_ACCOUNT / name).read_text().strip() for name in ("token", "namespace"))
        ca_cert = (SERVICE_ACCOUNT / "ca.crt").read_bytes()
    except OSError as error:
        raise InputError(problem.format(error)) from error
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}", "") for part in ("HOST", "PORT"))
    if not (token and host and port):
        raise InputError(problem.format("its token, or the server's address, is empty"))
    return Credentials(
        host=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        namespace=(context and context.namespace) or namespace,
        authorization=_bearer(token),
        ca_cert=ca_cert,
        renewable=True,
    )


def _of_context(context: Context, audience: Audience, *, persist: bool) -> Credentials:
    label, cluster, user = f'kubeconfig context "{context.name}"', context.cluster, context.user
    if not isinstance(cluster.get("server"), str):
        raise InputError(f"{label}: its cluster has no server; add one")
    method = next((method for method in _METHODS if method in user), None)
    if method == "exec" and all({key, f"{key}-data"} & user.keys() for key in ("client-certificate", "client-key")):
        method = None  # As with kubectl, a certificate makes the plugin needless.
    try:
        return Credentials(
            host=cluster["server"],
            namespace=context.namespace or "default",
            ca_cert=_pem(cluster, "certificate-authority"),
            validate_certs=cluster.get("insecure-skip-tls-verify") is not True,
            server_name=cluster.get("tls-server-name"),
            proxy=cluster.get("proxy-url"),
            user=user,
            renewable=method in ("auth-provider", "tokenFile", "exec") or "client-certificate" in user,
            **_log_in(context, method, audience, persist=persist),
        )
    except PluginError as error:
        source = f"credential plugin {user['exec'].get('command')}" if method == "exec" else method
        raise InputError(f"{label}: its {source} failed ({error}); log in again, and check it with kubectl") from None
    except OSError as error:
        raise InputError(f"{label}: {error}; check it with kubectl") from error
    except (ValueError, TypeError, AttributeError, KeyError):
        raise InputError(f"{label}: a value of its cluster or user is malformed; check it with kubectl") from None


def _log_in(context: Context, method: str | None, audience: Audience, *, persist: bool) -> Object:
    """Return the fields of `Credentials` that say who we are."""
    user = context.user
    certificate, key, header = None, None, ""
    if method != "exec":
        certificate, key = _pem(user, "client-certificate"), _pem(user, "client-key")
    match method:
        case "auth-provider":
            header = kubeconfig.auth_provider_header(context, persist=persist)
        case "tokenFile":
            header = _bearer(Path(user["tokenFile"]).read_text())
        case "token":
            header = _bearer(str(user["token"]))
        case "password" if "username" in user:
            header = _basic(user["username"], user["password"])
        case "exec":
            token, certificate, key = kubeconfig.run_exec_plugin(user["exec"], context.cluster, audience)
            header = _bearer(token)
    if method and not header and not (method == "exec" and certificate):
        raise PluginError("it gave no credential")
    return {"authorization": header, "client_cert": certificate, "client_key": key}


def _pem(entry: Object, key: str) -> bytes | None:
    """Return a kubeconfig's certificate or key. As with kubectl, its data wins over its file."""
    if f"{key}-data" in entry:
        return base64.b64decode(entry[f"{key}-data"])
    return Path(entry[key]).read_bytes() if key in entry else None


def _bearer(token: str) -> str:
    return f"Bearer {token.strip()}" if token.strip() else ""


def _basic(username: str, password: str) -> str:
    return urllib3.make_headers(basic_auth=f"{username}:{password}".encode().decode("latin-1"))["authorization"]
