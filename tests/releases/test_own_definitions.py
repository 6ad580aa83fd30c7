"""A real server answers by its own revision's definitions, while a release has put another's in the registry."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
import requests

from lab.feast_servers import LAUNCHER, free_port, listens
from tests.support.cluster import eventually
from tests.support.features import helped, helper, view
from tests.support.paths import ROOT
from tests.support.samples import in_turn


@contextmanager
def pod_of(project, revision, folder):
    """Serve a copy of the repository as it is now. Yield a function that asks it for a feature."""
    port, programs = free_port(), ROOT / ".cache" / "feast" / "bin"
    command = [
        *LAUNCHER,
        "--drain=0",
        programs / "feast",
        "serve",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
        "--registry_ttl_sec=1",
    ]
    env = os.environ | {"FEAST_LAUNCHER_REVISION": revision, "PYTHONPATH": ""}

    def ask(feature):
        question = {"features": [feature], "entities": {"driver_id": [1001]}}
        answer = requests.post(f"http://127.0.0.1:{port}/get-online-features", json=question, timeout=60)
        return answer.json()["results"][1]["values"][0] if answer.ok else answer.text

    with subprocess.Popen(command, cwd=shutil.copytree(project.folder, folder), env=env) as server:
        try:
            eventually(lambda: listens(port) or server.poll() is not None, 300)
            yield ask
        finally:
            server.terminate()


@pytest.mark.parametrize("kind", in_turn("kind", ["sql", "file"]))
def test_each_pod_keeps_its_function_through_a_renamed_helper_and_the_rollback(new, kind, tmp_path):
    project = new() if kind == "sql" else new(registry=str(tmp_path / "registry.db"))

    def commit(name, factor, *more):
        (project.folder / "bands.py").write_text(helper(name, factor))
        return view(), helped(name), *more

    project.release(*commit("to_band", 2))
    with pod_of(project, "old", tmp_path / "old") as old:
        project.release(*commit("to_band", 2, view("early")))
        eventually(lambda: old("early:conv_rate") == 0.75)  # It does read the registry anew.
        report = project.step("apply", *commit("band_of", 4, view("early"), view("late")), attempt="a", outgoing="old")
        with pod_of(project, "new", tmp_path / "new") as fresh:  # It takes seconds to start, and the old one reads on.
            assert (old("scored:score"), fresh("scored:score")) == (1.5, 3.0)
            assert "late" in old("late:conv_rate")

            project.step("undo", attempt="a", outgoing="new")
            commit("to_band", 2)
            with pod_of(project, "old", tmp_path / "again") as restarted:
                assert [it("scored:score") for it in (old, restarted, fresh)] == [1.5, 1.5, 3.0]

    assert report["notes"] == ["changed modules: bands.py, features.py"]
