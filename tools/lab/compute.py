"""A Ray or a Spark cluster of a head and two workers, with a Redis, in a network of their own.

Both listen on every address that they find, and so do their drivers. Commands join them through `Network.enter`.
"""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import programs
from lab.processes import Servers

REDIS = {"type": "redis", "connection_string": "127.0.0.1:6400"}
RAY, SPARK = "ray://127.0.0.1:10001", "spark://127.0.0.1:7077"

# With gRPC's support for forks, the process that Ray's head starts for a client often dies at once.
_OF_SERVERS = {"PYTHONUNBUFFERED": "1", "GRPC_ENABLE_FORK_SUPPORT": "0"}
_WORKERS = ("one", "two")
_OWN = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


class Network:
    def __init__(self, servers: Servers, folder: Path, environment: Path) -> None:
        self._servers, self._folder, self._bin = servers, folder, environment / "bin"
        # The workers have Feast, and none of our files.
        self.env = {"PATH": f"{self._bin}{os.pathsep}{os.environ['PATH']}", "HOME": str(folder)}
        self.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(), "SPARK_LOCAL_IP": "127.0.0.1"}
        servers.start(
            *_OWN,
            "sh",
            "-c",
            f"ip link set lo up; mount -t tmpfs tmpfs /dev/shm; exec {programs.redis()} --port 6400 --save ''",
            name="redis",
        )
        children = Path(f"/proc/{servers.pid('redis')}/task/{servers.pid('redis')}/children")
        servers.wait_for("redis", lambda: "Ready to accept" in (folder / "redis.log").read_text())
        self.enter = [
            "nsenter",
            f"--target={children.read_text().split()[0]}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        """The words that run a command in this network."""

    def start_ray(self) -> None:
        """Start Ray. Its head has no core, so all work goes to the workers."""
        start = [str(self._bin / "ray"), "start", "--block", "--object-store-memory=200000000", "--disable-usage-stats"]
        head = [
            "--head",
            "--temp-dir=/dev/shm/ray",
            "--port=6379",
            "--num-cpus=0",
            "--include-dashboard=false",
            "--ray-client-server-port=10001",
        ]
        self._start("head", *start, *head, says="Ray runtime started")
        for name in _WORKERS:
            self._start(name, *start, "--address=127.0.0.1:6379", "--num-cpus=1", says="Ray runtime started")

    def start_spark(self) -> None:
        start = [str(self._bin / "spark-class")]
        self._start(
            "head", *start, "org.apache.spark.deploy.master.Master", "--host", "127.0.0.1", says="elected leader"
        )
        for name in _WORKERS:
            options = ["--cores", "1", "--work-dir", str(self._folder / name), SPARK]
            self._start(name, *start, "org.apache.spark.deploy.worker.Worker", *options, says="registered with master")

    def _start(self, name: str, *command: str, says: str) -> None:
        # In its processes and mounts too, so that all of it ends with Redis.
        inside = [*self.enter, "--pid", "--mount", f"--wd={self._folder}"]
        self._servers.start(*inside, *command, name=name, env=self.env | _OF_SERVERS)
        self._servers.wait_for(name, lambda: says in (self._folder / f"{name}.log").read_text())


@contextmanager
def network(folder: Path, environment: Path) -> Iterator[Network]:
    """`environment` is the virtual environment that has Feast, Ray and Spark."""
    with Servers(folder) as servers:
        yield Network(servers, folder, environment)
