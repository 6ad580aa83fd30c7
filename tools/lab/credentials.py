"""The certificates, keys, tokens and kubeconfigs of a throwaway cluster."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterable
from pathlib import Path

import trustme

_SERVER_NAMES = (
    "localhost",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
)


def write_keys(directory: Path, addresses: Iterable[str]) -> None:
    """Write ca.crt, the server.crt it signs for `addresses`, client-ca.crt, their keys, and service-account.key."""
    # Clients have a separate authority, so that one which mixes the two up fails here as it would elsewhere.
    authority, client_authority = trustme.CA(), trustme.CA()
    server = authority.issue_cert(*_SERVER_NAMES, *addresses)
    files = {
        "ca.crt": authority.cert_pem,
        "ca.key": authority.private_key_pem,
        "client-ca.crt": client_authority.cert_pem,
        "client-ca.key": client_authority.private_key_pem,
        "server.crt": server.cert_chain_pems[0],
        "server.key": server.private_key_pem,
        "service-account.key": trustme.CA().private_key_pem,
    }
    for name, pem in files.items():
        if name.endswith(".key"):
            _write_private(directory / name, pem.bytes().decode())
        else:
            pem.write_to_path(directory / name)


def write_admin_tokens(path: Path, users: Iterable[str]) -> dict[str, str]:
    """Write the API server's token file, and return each user's token."""
    tokens = {user: secrets.token_hex(16) for user in users}
    _write_private(path, "".join(f"{token},{user},{user},system:masters\n" for user, token in tokens.items()))
    return tokens


def write_kubeconfig(path: Path, *, server: str, ca_cert: Path, token: str) -> None:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": str(ca_cert)}}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    }
    _write_private(path, json.dumps(config, indent=2))


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)
