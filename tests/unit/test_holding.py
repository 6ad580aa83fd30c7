"""The table by which a store is held, how templates are told apart, and the digest of the collection's files."""

import shutil

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._live.templates import differences
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.planning.holding import Mark, Verdict, judge
from ansible_collections.feastops.k8s.plugins.module_utils._shipped import read_collection, shipped
from tests.support.manifests import extensions, store
from tests.support.modules import render
from tests.support.paths import ROOT
from tests.support.versions import change_collection

TODAY = Mark("today", "new")


@pytest.mark.parametrize(
    ("found", "facts", "verdict"),
    [
        (Mark("today", "new", held=True), {"is_due": True}, Verdict.RENEW),
        (Mark("earlier", "old"), {"is_due": True, "is_edited": True}, Verdict.RENEW),
        (Mark(), {"is_right": True, "is_edited": True}, Verdict.FOLLOW),
        (Mark("today", "new", held=True), {"is_right": True}, Verdict.FOLLOW),
        (Mark("today", "new"), {}, Verdict.FOLLOW),
        (Mark("earlier", "new"), {"is_edited": True}, Verdict.FOLLOW),
        (Mark("today", "new", held=True), {"is_edited": True}, Verdict.HOLD),
        (Mark("earlier", "new", held=True), {"is_edited": True}, Verdict.HOLD),
        (Mark("today", "old"), {}, Verdict.RENEW),
        (Mark("today", "old", held=True), {"is_edited": True}, Verdict.RENEW),
        (Mark("earlier", "old"), {}, Verdict.HOLD),
        (Mark("earlier", "old", held=True), {}, Verdict.HOLD),
        (Mark(), {}, Verdict.HOLD),
        (Mark("earlier", "old"), {"is_edited": True}, Verdict.REFUSE),
        (Mark(), {"is_edited": True}, Verdict.REFUSE),
    ],
)
def test_the_first_row_that_fits_decides(found, facts, verdict):
    assert judge(found, TODAY, **facts) is verdict


@pytest.mark.parametrize("mark", [Mark("a", "b"), Mark("a", "b", held=True)])
def test_a_mark_is_read_as_it_was_written(mark):
    assert Mark.of(mark.on({"metadata": {}})) == mark


@pytest.mark.parametrize(
    ("new", "old", "names"),
    [
        ({"image": "a"}, {"image": "b"}, ["image"]),
        ({}, {"args": ["x"]}, ["args"]),
        ({"stdin": False}, {}, []),
        ({}, {"securityContext": {"privileged": False}}, ["securityContext"]),
        ({"resources": {"limits": {"cpu": "1000m"}}}, {"resources": {"limits": {"cpu": "1"}}}, []),
        ({"env": [{"name": "A"}, {"name": "B"}]}, {"env": [{"name": "B"}, {"name": "A"}]}, ["env"]),
        ({"name": "other"}, {}, ["containers"]),
    ],
)
def test_differences_are_named_and_the_api_servers_spelling_is_none(new, old, names):
    def deployment(container):
        return {"kind": "Deployment", "spec": {"template": {"spec": {"containers": [{"name": "online", **container}]}}}}

    assert differences(deployment(new), deployment(old)) == names


def test_a_change_to_a_jobs_program_changes_no_servers_template(monkeypatch):
    manifest = store(extensions(backup={"schedule": "@daily", "claim": "backups"}))
    before = render(manifest)
    change_collection(monkeypatch)
    after = render(manifest)

    assert after["Deployment/feast-demo"] == before["Deployment/feast-demo"]
    assert after["CronJob/feast-demo-backup"] != before["CronJob/feast-demo-backup"]


def test_the_digest_follows_the_code_and_not_the_way_it_was_installed(tmp_path):
    shutil.copytree(ROOT / "plugins", tmp_path / "plugins", ignore=shutil.ignore_patterns("__pycache__"))
    with pytest.raises(InputError, match="lacks its folder runtime; install it again"):
        read_collection(tmp_path)
    shutil.copytree(ROOT / "runtime", tmp_path / "runtime")
    (tmp_path / "MANIFEST.json").write_text("{}")
    labels = tmp_path / "plugins/module_utils/_labels.py"
    labels.write_bytes(labels.read_bytes().replace(b"\n", b"\r\n"))
    digests = [read_collection(tmp_path).digest]
    for file in (labels, tmp_path / "runtime/feast_launcher.py"):
        file.write_text(file.read_text() + "# later\n")
        digests.append(read_collection(tmp_path).digest)

    assert digests[0] == shipped().digest
    assert len(set(digests)) == 3
