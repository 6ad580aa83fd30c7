"""Feast projects in folders, on which the code of `runtime/` runs as a process."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import merge_patch
from lab import runtime
from tests.support import tokens
from tests.support.features import DATA, features, function, view
from tests.support.paths import ROOT
from tests.support.releases import STATS

WIDER = view(STATS, "conv_rate", "acc_rate")
OPEN = "import sys, json, feast; sys.path.append('.'); store = feast.FeatureStore('.')\n"
PERMISSION = """
from feast.permissions.permission import Permission
from feast.permissions.policy import RoleBasedPolicy
readers = Permission(name="readers", policy=RoleBasedPolicy(roles=["reader"]))
"""
ASK = """
import json, os, feast_backup
for request in json.loads(os.environ["REQUESTS"]):
    if "error" in (answer := feast_backup._answer(request)):
        break
print("answer:", json.dumps(answer))
"""
APPLY = """
import pathlib, feast.repo_config as c, feast.repo_operations as o
o.apply_total(c.load_repo_config(pathlib.Path(), "feature_store.yaml"), pathlib.Path.cwd(), True)
print(0)
"""
MATERIALIZE = "import datetime as d; store.materialize(d.datetime(2025, 1, 1), d.datetime(2025, 3, 1)); print(0)"


@contextmanager
def forking(feast, *drivers, path=(), enter=()):
    """Yields a function that runs Python with that Feast, and returns what it prints. `enter` starts that."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [runtime.mounted(), *path]))}
    command = [*enter, ROOT / ".cache" / feast / "bin" / "python", tokens.CALLERS / "forking.py"]
    command += [
        "feast_programs.release",
        "feast.infra.offline_stores.dask",
        "feast.infra.passthrough_provider",
        *drivers,
    ]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(folder, code, **variables):
            print(json.dumps([str(folder), variables, code]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run


class Project:
    def __init__(self, run, folder, name, registry, online):
        self.run, self.folder, self.name = run, folder, name
        folder.mkdir()
        config = {"project": name, "provider": "local", "registry": registry, "online_store": online}
        (folder / "feature_store.yaml").write_text(yaml.safe_dump(config | {"entity_key_serialization_version": 3}))
        run(folder, DATA.replace("/repos/", ""))

    def start(self, step, *parts, **request):
        """Run a Job's program, and return its output."""
        if parts:
            (self.folder / "features.py").write_text(features(*parts))
        asked = {"step": step, "attempt": secrets.token_hex(6), "materialize_from": "2025-01-01T00:00:00+00:00"}
        return self.run(self.folder, "import feast_step; feast_step.main()", FEAST_RELEASE=json.dumps(asked | request))

    def step(self, step, *parts, fails=False, **request):
        output = self.start(step, *parts, **request)
        report = json.loads(output.rpartition("feast-release: ")[2])
        assert bool(report["error"]) == fails, report["error"] or report
        return report

    def release(self, *parts, **request):
        """Take a release through its Jobs, and return the first one's report."""
        request = {"attempt": secrets.token_hex(6)} | request
        report = self.step("apply", *parts, **request)
        if report["obsolete"]:
            self.step("delete", obsolete=report["obsolete"], **request)
        return report

    def configure(self, **settings):
        file = self.folder / "feature_store.yaml"
        file.write_text(yaml.safe_dump(merge_patch(yaml.safe_load(file.read_text()), settings)))

    def python(self, code):
        output = self.run(self.folder, OPEN + code)
        assert "Traceback" not in output, output
        return json.loads(output.splitlines()[-1])

    def values(self, *names):
        ask = f"store.get_online_features({list(names)}, [{{'driver_id': 1001}}]).to_dict()"
        answer = self.python(f"print(json.dumps({ask}))")
        return [answer[name.partition(":")[2]][0] for name in names]

    def views(self):
        return self.python("print(json.dumps(sorted(it.name for it in store.list_all_feature_views())))")

    def registry(self):
        """All that the registry holds of the project, read without Feast's own classes."""
        return self.run(
            self.folder,
            "import pathlib, feast.repo_config as c; from feast_stores import project_copy, registries\n"
            "taken = registries.open_registry(c.load_repo_config(pathlib.Path(), 'feature_store.yaml')).read()\n"
            "print(sorted(map(str, [*project_copy.entries(taken).values(), *project_copy.history(taken)])))",
        )


class BackedUp(Project):
    backups = None

    def ask(self, *requests, fails=False, before=""):
        """The answer to the last request, or to the first that has failed."""
        output = self.run(
            self.folder, before + ASK, REQUESTS=json.dumps(requests), FEAST_BACKUPS=json.dumps(self.backups)
        )
        answer = json.loads(output.rpartition("answer:")[2] or "null")
        assert ("error" in answer) == fails, answer
        return answer

    def take(self, **options):
        return self.ask({"request": "take", "to_folder": bool(self.backups)}, **options)

    def compare(self, content=None, *more, name=None, **options):
        return self.ask({"request": "compare", "name": name, "content": content}, *more, **options)

    def restore(self, content=None, *more, **options):
        return self.compare(content, {"request": "save"}, {"request": "write"}, *more, **options)

    def names(self, kind="backup"):
        return [it["name"] for it in self.ask({"request": "listing"})["backups"] if it["kind"] == kind]

    def apply(self, *parts):
        (self.folder / "features.py").write_text(features(*parts))
        self.python(APPLY)

    def fill(self):
        """Give it two versions of a view, a function, a permission, marks and values."""
        self.apply(view())
        self.apply(WIDER, function("rate * 2"), PERMISSION)
        self.python(MATERIALIZE)
        return self
