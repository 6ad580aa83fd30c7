"""ConfigMaps that hold a zip file: our code for the pods, and a folder of features."""

import base64
import dataclasses
import zipfile
import zlib

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils import _shipped
from ansible_collections.feastops.k8s.plugins.module_utils._archives import zipped
from tests.support.folders import write
from tests.support.manifests import extensions, store
from tests.support.modules import files_in


def archives(space):
    found = space.kube.client.list("ConfigMap", space.name)
    return {it["metadata"]["name"]: it for it in found if "binaryData" in it}


def test_a_machine_with_another_zlib_finds_nothing_to_change_and_can_add_a_label(space, tmp_path, monkeypatch):
    folder = write(tmp_path / "features", {"views.py": "# The views.\n" * 100})
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "_get_compressor", lambda *_given: zlib.compressobj(0, zlib.DEFLATED, -15))
        patch.setattr(_shipped, "_received", [dataclasses.replace(_shipped.shipped())])
        space.deploy(store(), repository=folder)
    before = archives(space)

    assert not space.deploy(store(), repository=folder)["changed"]
    space.deploy(store(extensions(labels={"team": "ml"})), repository=folder)

    after = archives(space)
    assert [it["metadata"]["labels"]["team"] for it in after.values()] == ["ml", "ml"]
    assert {name: (it["metadata"]["uid"], it["binaryData"]) for name, it in after.items()} == {
        name: (it["metadata"]["uid"], it["binaryData"]) for name, it in before.items()
    }


@pytest.mark.parametrize(
    "tamper",
    [
        lambda files: zipped(files | {"feast_runtime/gate.py": files["feast_runtime/gate.py"] + b"\nopen_to_all()"}),
        lambda files: zipped(files | {"yaml/__init__.py": b""}),
        lambda _files: b"no zip file",
    ],
    ids=["longer", "added", "broken"],
)
def test_other_code_under_our_name_is_replaced(space, tamper):
    space.deploy(store())
    ((name, ours),) = archives(space).items()
    packages = {path: text.encode() for path, text in files_in(ours).items() if "/" in path}
    metadata = {key: ours["metadata"][key] for key in ("name", "namespace", "labels", "annotations", "ownerReferences")}
    space.kubectl("delete", "configmap", name)
    other = {"packages.zip": base64.b64encode(tamper(packages)).decode()}
    space.kube.client.apply(ours | {"metadata": metadata, "binaryData": other})

    assert space.deploy(store())["changed"]
    assert archives(space)[name]["binaryData"] == ours["binaryData"]
