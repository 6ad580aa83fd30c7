"""Other versions of the collection: the released ones, taken from git, and a later one that a test makes up."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils import _shipped
from tests.support.modules import playbook
from tests.support.paths import ROOT

COMMITS = {"1.0.0": "6e72906", "1.1.0": "4617ad8"}


@dataclass(frozen=True)
class Released:
    """A released version, installed in a folder of its own."""

    root: Path

    @classmethod
    def install(cls, version, folder):
        root = folder / version / "ansible_collections" / "feastops" / "k8s"
        root.mkdir(parents=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMITS[version]])
        subprocess.run(["tar", "-x", "-C", root], input=archive, check=True)
        return cls(root)

    @property
    def environment(self):
        """The variables with which Ansible finds this version, and not the checkout."""
        return {"ANSIBLE_COLLECTIONS_PATH": self.root.parents[2]}

    def call(self, module, /, **options):
        """Run one of its modules in a playbook, and return the result, also that of a failure."""
        folder = self.root.parents[2]
        (folder / "options.json").write_text(json.dumps(options, default=str))
        arguments = {name: f"{{{{ (lookup('file', 'options.json') | from_json).{name} }}}}" for name in options}
        tasks = [
            {f"feastops.k8s.{module}": arguments, "register": "result", "ignore_errors": True},
            {"ansible.builtin.copy": {"content": "{{ result | to_json }}", "dest": str(folder / "result.json")}},
        ]
        (folder / "call.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
        playbook("call.yml", cwd=folder, env=self.environment)
        return json.loads((folder / "result.json").read_text())

    def deploy(self, space, *documents, **options):
        result = self.call("featurestore", **{**space.connection, "definition": documents, **options})
        assert not result.get("failed"), result["msg"]
        return result


def change_collection(monkeypatch, *, touching="feast_step.py"):
    """Make this process a later collection, in which that file of `runtime/` has one more line.

    Every server mounts `feast_launcher.py`, so with that one their templates change. A test can patch defaults too.
    """
    before = _shipped.shipped()
    runtime = before.runtime | {touching: before.runtime[touching] + "# later\n"}
    monkeypatch.setattr(_shipped, "_received", [_shipped.Shipped(f"{before.digest}+", runtime)])
