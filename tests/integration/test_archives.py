"""ConfigMaps with packed files: our code for the pods, and a folder of features."""

import base64
import zipfile
import zlib

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._archives import zipped
from ansible_collections.feastops.k8s.plugins.module_utils._input.repository import Repository
from ansible_collections.feastops.k8s.plugins.module_utils._observe.snapshot import Snapshot
from ansible_collections.feastops.k8s.plugins.module_utils._render.runtime import packed
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity
from tests.support.fleets import members
from tests.support.folders import write
from tests.support.manifests import extensions, store
from tests.support.modules import render

VIEWS = "# The views.\n" * 100


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "features", {"views.py": VIEWS})


def holding(key, items):
    (found,) = (it for it in items if key in it.get("binaryData", ()))
    return found


def live(space, key):
    return holding(key, space.kube.client.list("ConfigMap", space.name))


def test_a_run_keeps_one_copy_of_the_code_that_its_stores_have(space):
    space.deploy(*members("ab"))
    stores = [Identity(name, space.name) for name in "ab"]
    snapshot = Snapshot(space.kube.client, stores)

    first, second = (holding("packages.json.bz2", snapshot.labelled(it, "ConfigMap").values()) for it in stores)

    assert first["metadata"]["name"] != second["metadata"]["name"]
    assert first["data"]["feast_launcher.py"] is second["data"]["feast_launcher.py"]
    assert first["binaryData"]["packages.json.bz2"] is second["binaryData"]["packages.json.bz2"]


def test_a_machine_with_another_zlib_finds_nothing_to_change_and_can_add_a_label(space, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "_get_compressor", lambda *_given: zlib.compressobj(0, zlib.DEFLATED, -15))
        space.deploy(store(), repository=folder)
    before = live(space, "repository.zip")
    assert before["binaryData"] != holding("repository.zip", render(store(), repository=folder).values())["binaryData"]

    assert not space.deploy(store(), repository=folder)["changed"]
    space.deploy(store(extensions(labels={"team": "ml"})), repository=folder)

    after = live(space, "repository.zip")
    assert after["metadata"]["labels"]["team"] == "ml"
    assert (after["metadata"]["uid"], after["binaryData"]) == (before["metadata"]["uid"], before["binaryData"])


@pytest.mark.parametrize(
    ("key", "content"),
    [
        ("packages.json.bz2", base64.b64decode(packed({"feast_runtime/gate.py": ""}))),
        ("repository.zip", zipped({"views.py": f"{VIEWS}other()".encode()})),
        ("repository.zip", zipped({"views.py": VIEWS.encode(), "other.py": b""})),
        ("repository.zip", b"no zip file"),
    ],
    ids=["our code", "a longer file", "another file", "no archive"],
)
def test_other_files_under_our_name_are_replaced(space, folder, key, content):
    space.deploy(store(), repository=folder)
    ours = live(space, key)
    metadata = {it: ours["metadata"][it] for it in ("name", "namespace", "labels", "annotations", "ownerReferences")}
    space.kubectl("delete", "configmap", metadata["name"])
    space.kube.client.apply(ours | {"metadata": metadata, "binaryData": {key: base64.b64encode(content).decode()}})

    assert space.deploy(store(), repository=folder)["changed"]
    assert live(space, key)["binaryData"] == ours["binaryData"]


def test_an_archive_is_known_again_under_other_rules_also_if_it_has_folders_around_the_features():
    def archive(*names):
        return base64.b64encode(zipped(dict.fromkeys(names, b""))).decode()

    kept = "features/views.py", "libs/shared.py"
    now = Repository(
        "", archive(*kept, "features/new.py"), place="features", left_out=("../libs/data",), sent_anyway=("new.py",)
    )

    assert now.could_have_given(archive(*kept, "libs/data/rows.csv"))
    assert not now.could_have_given(archive(*kept, "libs/other.py"))
