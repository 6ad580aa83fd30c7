"""The playbook `status`, and the probe of stores that have no pod. `tests/pods` probes those that do."""

import re

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._commands import info
from tests.support.cluster import eventually
from tests.support.manifests import store
from tests.support.modules import playbook


@pytest.fixture(scope="module")
def two(kube):
    space = kube.new_namespace()
    space.deploy(store(), store(name="demo-2"))
    return space


def variables(space, **more):
    return {f"featurestore_{name}": value for name, value in (space.connection | more).items()}


def test_a_failed_probe_still_shows_the_table_and_publishes_the_report(two):
    given = {"variables": variables(two, probe="true"), "env": {"ANSIBLE_SHOW_CUSTOM_STATS": 1}}

    shown, stats = playbook("feastops.k8s.status", **given, fails=True).output.split("CUSTOM STATS")

    rows = re.findall(r'^ +"(\S+/demo\S*) +Pending +0/1 +0.69.0 +- +- +- +Failing",$', shown, re.MULTILINE)
    assert rows == [f"{two.name}/demo", f"{two.name}/demo-2"]
    assert f"FeatureStore {two.name}/demo-2 has failed the probe: " in shown
    assert "Endpoints" not in shown
    assert stats.count('"result": "Failing"') == 2


def test_the_role_probes_the_stores_of_its_run_and_no_other(two):
    given = variables(two, definition=store(), wait=False, probe=True)

    output = playbook("feastops.k8s.deploy", variables=given, env={"ANSIBLE_SHOW_CUSTOM_STATS": 1}, fails=True).output

    assert f"FeatureStore {two.name}/demo has failed the probe: " in output
    assert "demo-2" not in output
    assert '"result": "Failing"' in output.partition("CUSTOM STATS")[2]


def test_a_stores_events_are_those_of_its_own_objects(two):
    def event(kind, name, type_="Warning"):
        return {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "event-"},
            "involvedObject": {"kind": kind, "name": name, "namespace": two.name},
            "type": type_,
            "reason": "Made",
            "message": "at redis://user:canary-pw@redis",
        }

    def replica_set(name):
        return eventually(lambda: two.names("ReplicaSet", f"feast.dev/name={name}"))[0]

    ours = [("Pod", f"{replica_set('demo')}-gone1"), ("Job", "feast-demo-2933"), ("Pod", "feast-demo-2933-gone2")]
    others = [("Pod", f"{replica_set('demo-2')}-gone3"), ("Job", "feast-demo-2-2933"), ("Deployment", "feast-demo-2")]
    items = [*(event(*it) for it in ours + others), event("Pod", f"{replica_set('demo')}-gone4", "Normal")]
    two.create({"apiVersion": "v1", "kind": "List", "items": items})

    (found,) = two.info(name="demo", details=True)["stores"]

    made = {it["object"]: it["message"] for it in found["events"] if it["reason"] == "Made"}
    assert made == {" ".join(it): "at redis://user:***@redis" for it in ours}
    assert "pod" in found["views_error"]


def test_details_look_into_no_pod_of_a_large_fleet(two, monkeypatch):
    def added():
        return [{"events", "views_error"} & found.keys() for found in two.info(details=True)["stores"]]

    assert added() == [{"views_error"}] * 2
    monkeypatch.setattr(info, "_MOST_DETAILED", 1)
    assert added() == [set()] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "no-such", "probe": True}, "probe: no store was found"),
        ({"names": ["demo", "elsewhere/demo"]}, "has no store elsewhere/demo; correct that"),
        ({"names": ["a/"]}, "names[0]: is no store's name"),
        ({"names": []}, "names: is empty"),
    ],
)
def test_asking_for_a_store_that_is_not_there_fails(two, options, message):
    assert message in two.info(**options, fails=True)["msg"]
