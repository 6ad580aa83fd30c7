"""What a run says of a folder from the controller, and how the folder gets to another host."""

import yaml

from tests.support.folders import write
from tests.support.manifests import REDIS, extensions, services, store
from tests.support.modules import playbook
from tests.support.paths import ROOT

FILES = {"views.py": "", ".env": "A=canary-1", "../libs/shared.py": ""}
IMPORTING = store(extensions(python={"paths": ["../libs"]}))


def test_the_summary_names_what_was_left_out_also_for_a_store_that_fails(space, tmp_path):
    folder = write(tmp_path / "features", FILES)

    result = space.deploy(IMPORTING, store(services(onlineStore=REDIS), name="broken"), repository=folder, fails=True)

    assert str(result["summary"]).count("Note: left out of the folder: .env (") == 2
    assert not space.deploy(IMPORTING, repository=folder)["changed"]


def test_another_host_gets_the_folders_that_the_controller_has_packed(tmp_path):
    write(tmp_path / "features", FILES)
    task = {
        "feastops.k8s.featurestore_render": {"definition": IMPORTING, "repository": "features"},
        "register": "it",
        "failed_when": "'.env' not in it.notes[0] or '/feature_repo/libs' not in it.resources | string",
    }
    write(
        tmp_path, {"play.yml": yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": [task]}]), "home/a": ""}
    )
    env = {
        "ANSIBLE_CONNECTION_PLUGINS": ROOT / "tests/support/connection_plugins",
        "ANSIBLE_PIPELINING": "1",
        "ELSEWHERE_HOME": tmp_path / "home",
    }

    assert "ok=1" in playbook("-i", "far,", "-c", "elsewhere", "play.yml", env=env, cwd=tmp_path).output
