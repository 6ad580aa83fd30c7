"""A manifest with only a project's name, on a cluster with a default storage class, loses no value to a day's work."""

import subprocess

import pytest

from tests.support.features import DATA, features, view
from tests.support.manifests import extensions, services, store
from tests.support.modules import every_report
from tests.support.paths import ROOT
from tests.support.pods import PATIENCE, until
from tests.support.releases import RATE
from tests.support.versions import Released

OLD = "old:conv_rate"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "features").mkdir()
    subprocess.run([ROOT / ".cache/feast/bin/python", "-c", DATA.replace("/repos/", "")], cwd=folder, check=True)
    (folder / "features.py").write_text(features(view(), view("old")))
    return folder


def rolled_out(space):
    space.kubectl("rollout", "status", "deployment/feast-demo", f"--timeout={PATIENCE}s")


def test_no_value_is_lost_to_a_typo_an_edit_the_cron_job_an_undo_a_deleted_pod_or_a_second_pod(space, folder):
    def values():
        return [space.value(RATE), space.value(OLD)]

    space.roll_out(store(extensions(materialize={"lookback": "2d"})), repository=folder)
    space.start_client()
    space.job("materialize", start="2025-01-01", end="2025-03-01")
    with every_report() as lines:
        (late,) = space.job("materialize-incremental", views=["old"], progress=lines.append)["views"]
    assert (late["start"], values()) == ("2025-02-13T00:00:00+00:00", [0.75, 0.75])
    assert "last progress: view old: " in str(lines)
    assert "give that as repository again" in space.roll_out(store(), fails=True)["msg"]

    (folder / "features.py").write_text(features(view(), view("olf")))
    edited = store(services(onlineStore={"server": {"logLevel": "info"}}))
    (warning,) = space.roll_out(edited, repository=folder)["warnings"]
    assert "the repository no longer has feature view old" in warning
    assert "no longer has feature view old" in space.run_cron_job("feast-demo")
    (warning,) = space.roll_out(edited, repository=folder)["warnings"]
    assert "in pod by-hand-" in warning
    refused = space.job("apply", fails=True)
    assert (refused["changed"], "has changed nothing, as the repository no longer has" in refused["msg"]) == (
        False,
        True,
    )
    assert values() == [0.75, 0.75]
    space.job("materialize", start="2025-01-01", end="2025-03-01", arguments=["--views", "olf"])

    space.kubectl("rollout", "undo", "deployment/feast-demo")
    rolled_out(space)
    (first,) = space.pods()
    space.kubectl("scale", "deployment/feast-demo", "--replicas=2")
    rolled_out(space)
    space.kubectl("delete", "pod", first)
    rolled_out(space)
    assert [*values(), space.value("olf:conv_rate")] == [0.75] * 3

    on_claim = space.kubectl("exec", "deploy/feast-demo", "--", "ls", "-A", "/feast-data").split()
    assert sorted(on_claim) == [".features.source", "features", "online_store.db", "registry.db"]
    assert space.kubectl("exec", "deploy/feast-demo", "--", "readlink", "/feast-data/features").startswith("/var/run/")


def test_the_last_versions_store_is_held_and_its_upgrade_keeps_its_values_or_is_refused(space, folder, tmp_path):
    Released.install("1.1.0", tmp_path).deploy(space, store(), repository=folder, wait=True, wait_timeout=PATIENCE)
    space.start_client()
    pods = set(space.pods())
    space.roll_out(store(), repository=folder)
    space.job("materialize", start="2025-01-01", end="2025-03-01")

    assert "this rollout would discard" in space.roll_out(store(), repository=folder, upgrade=True, fails=True)["msg"]
    space.kubectl("exec", "deploy/feast-demo", "--", "sed", "-i", 's/name="old"/name="olf"/', "features.py")
    assert "no longer has feature view old" in space.job("apply", fails=True)["msg"]
    assert (set(space.pods()), space.value(OLD)) == (pods, 0.75)

    space.backup(dest=tmp_path / "kept.json")
    space.deploy(store(annotations={"feast.dev/ephemeral": "true"}), repository=folder, upgrade=True)
    until(lambda: not pods & set(space.pods()))
    space.roll_out(store(), repository=folder)
    with every_report() as lines:
        space.backup("restore", src=tmp_path / "kept.json", start="2025-01-01", progress=lines.append)
    assert "last progress: view " in str(lines)
    assert (space.names("PersistentVolumeClaim"), space.value(OLD)) == (["feast-demo-files"], 0.75)
