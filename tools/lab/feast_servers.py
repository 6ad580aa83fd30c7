"""Feast's servers as processes of this machine, with a service account of a lab's cluster as if they ran in a pod."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from lab import runtime
from lab.control_plane import LOOPBACK
from lab.errors import LabError
from lab.node import type_checks
from lab.processes import tail

LAUNCHER = (sys.executable, "-S", str(runtime.mounted() / "feast_launcher.py"))
PROJECT = "features"
QUESTION = {"features": ["driver_hourly_stats:conv_rate"], "entities": {"driver_id": [1001]}}

_given_ports: set[int] = set()

# Feast and the Kubernetes client look for the account under /var/run, which is not ours to write in.
_FEAST = """#!{python}
{in_cluster}
from feast.cli.cli import cli

if __name__ == "__main__":
    cli()
"""
_IN_CLUSTER = """
from kubernetes.config import incluster_config
from feast.permissions.auth import kubernetes_token_parser

incluster_config.SERVICE_TOKEN_FILENAME = "{folder}/token"
incluster_config.SERVICE_CERT_FILENAME = "{ca_cert}"
kubernetes_token_parser._namespace_file_path = "{folder}/namespace"
"""
_DEFINITIONS = """
import sys
from datetime import datetime, timezone
import pandas
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.permissions.permission import Permission
from feast.permissions.policy import RoleBasedPolicy
from feast.types import Float32

rows = pandas.DataFrame({"driver_id": [1001], "conv_rate": [0.5], "event_timestamp": [datetime.now(timezone.utc)]})
rows.to_parquet("drivers.parquet")
driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
source = FileSource(name="drivers", path="drivers.parquet", timestamp_field="event_timestamp")
schema = [Field(name="conv_rate", dtype=Float32)]
store = FeatureStore(".")
store.apply([driver, FeatureView(name="driver_hourly_stats", entities=[driver], schema=schema, source=source)])
store.write_to_online_store("driver_hourly_stats", rows)
if sys.argv[1:]:
    store.apply([Permission(name="all", policy=RoleBasedPolicy(roles=sys.argv[1:]))])
"""


@dataclass(frozen=True)
class Account:
    """What a pod is told about its cluster."""

    server: str
    ca_cert: Path
    namespace: str
    token: str
    store: str = "demo"


class Repository:
    """A project for the Feast of one virtual environment. Unless `settings` say otherwise, its data is in files."""

    def __init__(self, folder: Path, environment: Path, account: Account | None = None, **settings: object) -> None:
        """With an account, it has Kubernetes authorization."""
        self.folder, self.python, self.script = folder, environment / "bin" / "python", folder / "bin" / "feast"
        self.script.parent.mkdir(parents=True)
        self.env = {"PATH": f"{self.script.parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(folder)}
        self.env |= type_checks.variables()
        if account:
            (folder / "token").write_text(account.token)
            (folder / "namespace").write_text(account.namespace)
            server = urlsplit(account.server)
            self.env |= {"KUBERNETES_SERVICE_HOST": str(server.hostname), "KUBERNETES_SERVICE_PORT": str(server.port)}
            self.env["FEAST_RUNTIME_STORE"] = account.store
        in_cluster = _IN_CLUSTER.format(folder=folder, ca_cert=account.ca_cert) if account else ""
        self.script.write_text(_FEAST.format(python=self.python, in_cluster=in_cluster))
        self.script.chmod(0o755)
        config = {
            "project": PROJECT,
            "provider": "local",
            "registry": str(folder / "registry.db"),
            "online_store": {"type": "sqlite", "path": str(folder / "online.db")},
            "entity_key_serialization_version": 3,
            "auth": {"type": "kubernetes" if account else "no_auth"},
        }
        (folder / "feature_store.yaml").write_text(json.dumps(config | settings))

    def fill(self, *roles: str) -> None:
        """Apply one view and store its feature. If there are roles, a permission gives them everything."""
        self.run(_DEFINITIONS, *roles)

    def run(self, program: str, *arguments: str) -> str:
        """Run a Python program in the project, and return what it prints. Feast needs it to be a file."""
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            file.write(program)
            file.flush()
            command: list[str | Path] = [self.python, "-P", file.name, *arguments]
            done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise LabError(f"a program has failed in {self.folder}: {done.stderr}")
        return done.stdout

    @contextmanager
    def serving(self, command: Sequence[str], *ports: int) -> Iterator[subprocess.Popen[bytes]]:
        """Run a server until the block ends, which starts when it listens on each of the ports."""
        log = self.folder / f"{ports[0]}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            deadline = time.monotonic() + 600
            while not all(map(listens, ports)):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise LabError(f"`{' '.join(command)}` did not start. {tail(log)}")
                time.sleep(0.2)
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            process.kill()
            process.wait()


def family(pid: int) -> list[int]:
    """Return a process and all that descend from it."""
    children = (it for task in Path(f"/proc/{pid}/task").glob("*/children") for it in _read(task).split())
    return [pid, *(it for child in children for it in family(int(child)))]


def _read(path: Path) -> str:
    with suppress(FileNotFoundError, ProcessLookupError):  # A thread may end at any time.
        return path.read_text()
    return ""


def free_port() -> int:
    """Return a port that no earlier call has returned: its server may take seconds to bind it."""
    while True:
        with socket.create_server((LOOPBACK, 0)) as listener:
            port = int(listener.getsockname()[1])
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def listens(port: int) -> bool:
    with socket.socket() as knock:
        return knock.connect_ex((LOOPBACK, port)) == 0
