"""Releases under the Go operator's CRD, which has no `extensions`, and drops `status.release`."""

import json

import pytest

from tests.support import go_operator
from tests.support.cluster import eventually, running
from tests.support.manifests import services, store
from tests.support.paths import api, needs_outside
from tests.support.pod_faults import reporting
from tests.support.releasing import only
from tests.support.resources import install

pytestmark = needs_outside


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster"), api("featurestore"), controllers="*,-podgc") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def operators_token(kube):
    return json.loads(install(kube).read_text())["users"][0]["user"]["token"]


@only("passes")
def test_a_store_is_taken_over_and_released_and_a_failure_is_not_tried_again(runner, site, kubelet):
    manifest = site.plain(first := site.push())
    go_operator.create(runner.space, manifest, site.secret)
    eventually(lambda: runner.space.get("Deployment")["status"].get("readyReplicas"))

    runner.run_until(manifest, lambda: runner.steps and runner.status["phase"] == "Ready")
    assert (runner.commit, runner.steps, "release" in runner.status) == (first, ["apply"], False)
    assert not runner.run(manifest)["changes"]

    kubelet.script("apply", reporting(error="a view is mistyped"))
    runner.run_until(manifest := site.plain(site.push()), lambda: runner.status["phase"] == "Failed")
    runner.run(manifest)
    assert "a view is mistyped" in str(runner.status["conditions"])
    assert (runner.commit, runner.steps) == (first, ["apply", "apply"])


@only("passes")
def test_a_store_that_would_apply_to_a_released_hubs_project_is_refused(runner, site):
    hub = site.plain(site.push(), services(registry={"local": {"server": {}}}))
    runner.run_until(hub, lambda: runner.steps and runner.status["phase"] == "Ready")
    source = {key: hub["spec"][key] for key in ("feastProject", "feastProjectDir")}
    spoke = store(source, services(registry={"remote": {"feastRef": {"name": "demo"}}}), name="spoke")

    assert "releases this project, and applying here would undo that" in runner.space.deploy(spoke, fails=True)["msg"]
