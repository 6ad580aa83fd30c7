"""What the operator was started with, and how it starts the SDK and the runs in its turn."""

from __future__ import annotations

import argparse
import functools
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.credentials import in_pod
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref

# A shell keeps our end of its standard input as descriptor 3, leaves a child reading that, and becomes the program.
# When the pipe closes the read returns, and the child signals the whole process group.
_TETHER = 'exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_UNITS)})")


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    root: Path
    collections: Path
    scratch: Path
    shard: Shard

    @property
    def kubeconfig(self) -> str:
        """The kubeconfig's absolute path, as runs start in another folder. It is empty in a pod."""
        given = self._options.kubeconfig or os.environ.get("KUBECONFIG", "")
        return os.pathsep.join(str(Path(path).absolute()) for path in given.split(os.pathsep) if path)

    @property
    def own_kubeconfig(self) -> str:
        """That of our client and our runs. Like the SDK, they prefer a pod's account to any ~/.kube/config."""
        return self.kubeconfig or (os.devnull if in_pod() else "")

    @property
    def workers(self) -> int:
        return max(int(self._options.max_concurrent_reconciles), 1)

    @property
    def resync(self) -> float:
        """The seconds from one resync to the next, or 0 for none."""
        period = self._options.reconcile_period
        if period != "0" and (not period or _AMOUNT.sub("", period)):
            raise InputError(f"--reconcile-period: {period} is not a duration; write one such as 90s or 1h30m")
        return sum(float(number) * _UNITS[unit] for number, unit in _AMOUNT.findall(period))

    def lease(self, own_namespace: str) -> Ref | None:
        """Return the Lease by which the SDK elects a leader, if it does."""
        options = self._options
        if options.leader_elect.lower() in ("0", "f", "false"):
            return None
        return Ref("Lease", options.leader_election_namespace or own_namespace, options.leader_election_id)

    def connect(self) -> Client:
        """Return a new client. One that has found the server dead gives up for good, so none is kept for long."""
        return Client({"kubeconfig": self.own_kubeconfig, "request_timeout": 10})

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        """Start a program that gets SIGTERM, with its children, once its `stdin` is closed or we are killed.

        It has a process group of its own, so Ctrl-C reaches it only through us.
        """
        return subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "sh", *command],
            cwd=self.root,
            env={**self._inherited(), **environment},
            stdin=subprocess.PIPE,
            process_group=0,
        )

    def play_command(self) -> list[str]:
        # As the SDK does, take single quotes around the whole value to be no part of it.
        given = re.sub(r"\A'(.*)'\Z", r"\1", self._options.ansible_args)
        return ["ansible-playbook", self.watch["playbook"], *shlex.split(given)]

    def play_environment(self) -> dict[str, str]:
        return {
            "FEAST_OPERATOR_KUBECONFIG": self.own_kubeconfig,
            "ANSIBLE_CALLBACK_PLUGINS": str(self.root / "operator" / "callback_plugins"),
            "ANSIBLE_STDOUT_CALLBACK": "outcome",
            "ANSIBLE_LOCALHOST_WARNING": "false",
            "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        }

    def _inherited(self) -> dict[str, str]:
        """Return our environment without K8S_AUTH_*, which would send runs to another cluster than the SDK's."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("K8S_AUTH_")}
        ours = {"KUBECONFIG": self.kubeconfig, "ANSIBLE_COLLECTIONS_PATH": str(self.collections)}
        return inherited | self.shard.environment | ours

    @functools.cached_property
    def _options(self) -> argparse.Namespace:
        """Those of the SDK's arguments that matter to us too."""
        parser = argparse.ArgumentParser(prog="operator/run", add_help=False, allow_abbrev=False)
        parser.add_argument("--kubeconfig")
        parser.add_argument("--ansible-args", default="")
        parser.add_argument("--reconcile-period", default="30m")
        parser.add_argument("--max-concurrent-reconciles", type=int, default=2)
        parser.add_argument("--leader-elect", "--enable-leader-election", nargs="?", const="true", default="false")
        parser.add_argument("--leader-election-id", default="")
        parser.add_argument("--leader-election-namespace")
        # Given as a word of its own, a value such as -v would be taken for an option.
        words = iter(self.arguments)
        return parser.parse_known_args([f"{it}={next(words, '')}" if it == "--ansible-args" else it for it in words])[0]

    @functools.cached_property
    def watch(self) -> Object:
        """The one entry of `watches.yaml`."""
        watch: Object = yaml.safe_load((self.root / "watches.yaml").read_text())[0]
        return watch
