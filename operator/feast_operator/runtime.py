"""How `ansible-operator` is started: its arguments, its environment and its watches file."""

from __future__ import annotations

import argparse
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import HEALTH_PORT
from ansible_collections.feastops.k8s.plugins.module_utils._install.shard import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import KINDS

from .runner.to_watcher import SOCKET_VARIABLE

# Later arguments win, so the caller's override these.
_DEFAULTS = (
    "--max-concurrent-reconciles=2",
    f"--health-probe-bind-address=127.0.0.1:{HEALTH_PORT}",
    "--metrics-bind-address=0",
    "--ansible-verbosity=0",
)


@dataclass(frozen=True)
class Runtime:
    arguments: list[str]
    root: Path
    collections: Path
    scratch: Path
    shard: Shard

    @property
    def socket(self) -> Path:
        return self.scratch / "runs.socket"

    @property
    def kubeconfig(self) -> str:
        """Absolute, as runs start in other folders. Empty in a pod."""
        given = self._options.kubeconfig or os.environ.get("KUBECONFIG", "")
        return os.pathsep.join(str(Path(path).absolute()) for path in given.split(os.pathsep) if path)

    def command(self) -> list[str]:
        for program in ("ansible-operator", "ansible-runner", "ansible-playbook"):
            if not shutil.which(program):
                raise InputError(f"{program} is not on PATH; install it as docs/operator.md says, or use the image")
        # The runtime must stop even if this process is killed outright. So a shell keeps our end of its standard input
        # as descriptor 3, leaves a child reading that, and becomes the runtime. When we die the pipe closes, the read
        # returns, and the child signals the shell's process ID, which is by then the runtime's.
        tether = 'exec 3<&0; { read -r _ <&3; kill $$; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
        settings = [f"--watches-file={self._write_watches()}", f"--reconcile-period={self._options.reconcile_period}"]
        return ["/bin/sh", "-c", tether, "sh", "ansible-operator", "run", *_DEFAULTS, *settings, *self.arguments]

    def environment(self) -> dict[str, str]:
        """Without K8S_AUTH_*, which would send the runs to another cluster than the runtime's."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("K8S_AUTH_")}
        return inherited | {
            **self.shard.environment,
            "KUBECONFIG": self.kubeconfig,
            "FEAST_OPERATOR_KUBECONFIG": self.kubeconfig,
            "FEAST_OPERATOR_RESYNC": self._options.reconcile_period,
            SOCKET_VARIABLE: str(self.socket),
            "ANSIBLE_COLLECTIONS_PATH": str(self.collections),
            "PYTHONPATH": os.pathsep.join(filter(None, (str(self.root / "operator"), inherited.get("PYTHONPATH")))),
        }

    @property
    def _options(self) -> argparse.Namespace:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--kubeconfig")
        parser.add_argument("--reconcile-period", default="30m")
        return parser.parse_known_args(self.arguments)[0]

    def _write_watches(self) -> Path:
        (watch,) = yaml.safe_load((self.root / "watches.yaml").read_text())
        if self.shard.selector:
            watch["selector"] = {"matchExpressions": self.shard.expressions()}
        # Runs bypass the proxy. Should one ever use it, it must still cache nothing.
        watch["blacklist"] = [
            {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": name}
            for name, kind in KINDS.items()
        ]
        path = self.scratch / "watches.yaml"
        path.write_text(yaml.safe_dump([watch]))
        return path
