"""A real etcd, API server and controller manager. It needs no root, and runs no pods."""

from __future__ import annotations

import json
import shutil
import socket
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any

from lab import credentials, programs
from lab.errors import LabError
from lab.processes import PortTakenError, Servers, call

LOOPBACK = "127.0.0.1"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"

_ATTEMPTS = 5
_CRD_TIMEOUT = 180
# etcd takes HOST:PORT as the name of a socket file in its working directory. It asks for no credentials, so on a
# TCP port an API server that lost a race for that port would write into another cluster's data.
_ETCD_CLIENTS = "unix://etcd.socket:0"
_ETCD_PEERS = "unix://etcd.socket:1"
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver", "admin"]}, {"level": "Metadata"}],
}


@dataclass(frozen=True)
class Cluster:
    """How to reach a running control plane.

    `kubeconfig` is for set-up: nothing sent with it is audited, even while impersonating. `audited_kubeconfig` is
    a second admin, named operator, for what is under test. Its requests, and everyone else's, go to `audit_log`.
    The API server accepts any client certificate signed with `client_ca_key`.
    """

    directory: Path
    server: str
    ca_cert: Path
    kubeconfig: Path
    audited_kubeconfig: Path
    audit_log: Path
    kubectl: Path
    client_ca_cert: Path
    client_ca_key: Path


@contextmanager
def start(directory: Path, *, controllers: str = "*", crds: Sequence[Path] = ()) -> Iterator[Cluster]:
    """Run an empty cluster on loopback, with its files in `directory`.

    `controllers` is the controller manager's flag of that name. `crds` are installed before the controllers start,
    because the garbage collector looks for new kinds only every 30 s, and until then misses their deletions.
    """
    with supervised(directory, controllers=controllers, crds=crds) as (servers, cluster):
        yield cluster
        servers.check()


@contextmanager
def supervised(
    directory: Path, *, controllers: str = "*", crds: Sequence[Path] = ()
) -> Iterator[tuple[Servers, Cluster]]:
    """Start a control plane as `start` does, for a caller that watches the servers itself."""
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    for attempt in range(1, _ATTEMPTS + 1):
        with Servers(directory) as servers:
            try:
                cluster = launch(servers, directory, controllers=controllers, crds=crds)
            except PortTakenError:
                if attempt == _ATTEMPTS:
                    raise
                continue
            yield servers, cluster
            return


def launch(
    servers: Servers, directory: Path, *, address: str = LOOPBACK, controllers: str = "*", crds: Sequence[Path] = ()
) -> Cluster:
    """Add a control plane to `servers`, and return once it serves."""
    binaries = programs.kubernetes()
    api_port, manager_port = _free_ports(address, 2)
    cluster = Cluster(
        directory=directory,
        server=f"https://{address}:{api_port}",
        ca_cert=directory / "ca.crt",
        kubeconfig=directory / "kubeconfig",
        audited_kubeconfig=directory / "kubeconfig-operator",
        audit_log=directory / "audit.log",
        kubectl=binaries / "kubectl",
        client_ca_cert=directory / "client-ca.crt",
        client_ca_key=directory / "client-ca.key",
    )
    token = _write_files(cluster, address)
    trust = ssl.create_default_context(cafile=cluster.ca_cert)

    def answers(port: int, path: str) -> bool:
        headers = {"Authorization": f"Bearer {token}"} if port == api_port else {}
        try:
            with closing(HTTPSConnection(address, port, context=trust, timeout=5)) as connection:
                connection.request("GET", path, headers=headers)
                return connection.getresponse().status == HTTPStatus.OK
        except (OSError, HTTPException):
            return False

    servers.start(binaries / "etcd", *_etcd_flags())
    servers.wait_for("etcd", (directory / _ETCD_CLIENTS.removeprefix("unix://")).exists)
    servers.start(binaries / "kube-apiserver", *_api_server_flags(address, api_port))
    for path in ("/readyz", "/api/v1/namespaces/default"):
        servers.wait_for("kube-apiserver", partial(answers, api_port, path))
    if crds:
        install_crds(cluster, *crds)
    servers.start(binaries / "kube-controller-manager", *_manager_flags(address, manager_port, controllers))
    servers.wait_for("kube-controller-manager", partial(answers, manager_port, "/healthz"))
    if "*" in controllers and "-serviceaccount" not in controllers:
        # Admission refuses pods until their service account exists.
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        servers.wait_for("kube-controller-manager", partial(answers, api_port, account))
    return cluster


def kubectl(cluster: Cluster, *arguments: str, stdin: str = "") -> str:
    """Run kubectl as the set-up admin, keeping its cache out of the user's home."""
    private = [f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={cluster.directory / 'kubectl-cache'}"]
    return call(cluster.kubectl, *private, *arguments, stdin=stdin)


def install_crds(cluster: Cluster, *files: Path) -> None:
    """Return once the API server serves each of them."""
    names = kubectl(cluster, "apply", "--server-side", "--output=name", *(f"--filename={it}" for it in files)).split()
    deadline = time.monotonic() + _CRD_TIMEOUT
    for name in names:
        while not is_established(json.loads(kubectl(cluster, "get", name, "--output=json"))):
            if time.monotonic() > deadline:
                raise LabError(f"{name} was not established after {_CRD_TIMEOUT} s; see its conditions")
            time.sleep(0.1)


def is_established(crd: Mapping[str, Any]) -> bool:
    """Say whether the API server serves a CRD yet.

    A new CRD's conditions are null for a moment, on which `kubectl wait` and JSONPath filters both fail.
    """
    return any((it["type"], it["status"]) == ("Established", "True") for it in crd["status"].get("conditions") or ())


def _free_ports(address: str, count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((address, 0))).getsockname()[1] for _ in range(count)]


def _write_files(cluster: Cluster, address: str) -> str:
    """Replace whatever an earlier start left behind, and return the set-up admin's token."""
    directory = cluster.directory
    shutil.rmtree(directory / "etcd", ignore_errors=True)
    for stale in (cluster.audit_log, *directory.glob("etcd.socket:*")):
        stale.unlink(missing_ok=True)
    (directory / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))
    credentials.write_keys(directory, [address, API_SERVICE_ADDRESS])
    tokens = credentials.write_admin_tokens(directory / "tokens.csv", ["admin", "operator"])
    for user, path in (("admin", cluster.kubeconfig), ("operator", cluster.audited_kubeconfig)):
        credentials.write_kubeconfig(path, server=cluster.server, ca_cert=cluster.ca_cert, token=tokens[user])
    return tokens["admin"]


def _etcd_flags() -> list[str]:
    return [
        "--data-dir=etcd",
        f"--listen-client-urls={_ETCD_CLIENTS}",
        f"--advertise-client-urls={_ETCD_CLIENTS}",
        f"--listen-peer-urls={_ETCD_PEERS}",
        f"--initial-advertise-peer-urls={_ETCD_PEERS}",
        f"--initial-cluster=default={_ETCD_PEERS}",
        "--unsafe-no-fsync",
        # A lone member still sits out an election timeout before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=100",
    ]


def _serving_flags(address: str, port: int) -> list[str]:
    return [
        f"--bind-address={address}",
        f"--secure-port={port}",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
    ]


def _api_server_flags(address: str, port: int) -> list[str]:
    flags = [
        *_serving_flags(address, port),
        f"--etcd-servers={_ETCD_CLIENTS}",
        f"--advertise-address={address}",
        # An Endpoints object may not hold a loopback address.
        f"--endpoint-reconciler-type={'none' if address == LOOPBACK else 'lease'}",
        f"--service-cluster-ip-range={SERVICE_RANGE}",
        "--token-auth-file=tokens.csv",
        "--client-ca-file=client-ca.crt",
        "--authorization-mode=RBAC",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--service-account-key-file=service-account.key",
        "--service-account-signing-key-file=service-account.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--kubelet-preferred-address-types=InternalIP",
        "--audit-policy-file=audit-policy.json",
        "--audit-log-path=audit.log",
        "--audit-log-mode=blocking",
        # In megabytes. Zero would rotate the log at 100.
        "--audit-log-maxsize=1000000",
    ]
    if programs.kubernetes_minor() == 34:
        # The estimate reads from the watch cache at etcd's latest revision, which this etcd is too old to report.
        flags.append("--feature-gates=SizeBasedListCostEstimate=false")
    return flags


def _manager_flags(address: str, port: int, controllers: str) -> list[str]:
    return [
        *_serving_flags(address, port),
        "--kubeconfig=kubeconfig",
        "--leader-elect=false",
        f"--controllers={controllers}",
        "--service-account-private-key-file=service-account.key",
        "--root-ca-file=ca.crt",
        # The default is a folder under /usr, which the controller manager creates.
        "--flex-volume-plugin-dir=volume-plugins",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
    ]
