"""Moving changed stores in waves. With no nodes here, a stand-in for the kubelet makes the pods ready."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._release.decision import Report
from ansible_collections.feastops.k8s.plugins.module_utils._release.observing import Observer
from ansible_collections.feastops.k8s.plugins.module_utils._release.stage import Preview
from tests.support.fleets import HUB, bare, image, kept, member, members, running, uses
from tests.support.kubelet import TOO_LITTLE_MEMORY
from tests.support.manifests import secret
from tests.support.proxy import reset
from tests.support.releases import SECRETS, released
from tests.support.versions import change_collection

OLD, NEW = image("old"), image("new")
BROKEN = image("broken", resources={"limits": {"memory": TOO_LITTLE_MEMORY}})


def roll(space, *documents, **options):
    return space.deploy(*documents, **{"waves": [1], "wait": True, **options})


def outcome(result):
    return {key: value for key, value in bare(result["rollout"]).items() if value}


def images(space):
    found = space.kube.client.list("Deployment", space.name)
    return [it["spec"]["template"]["spec"]["containers"][0]["image"] for it in found]


def written(requests):
    """The store of each write in its namespace, in order."""
    return [it.name.split("-")[1] for it in requests if it.is_stored and it.namespace.startswith("test-")]


@pytest.fixture
def fleet(space, kubelet):
    """Three stores that are Ready."""
    space.deploy(*members("abc", OLD), fleet="blue", wait=True)
    return space


def test_each_wave_is_ready_before_the_next_starts_and_unchanged_stores_are_in_none(fleet):
    stores = [member("a", OLD), *members("bcdef", NEW)]
    with fleet.kube.audit() as requests:
        preview = roll(fleet, *stores, waves="1,50%", check=True)
        assert images(fleet) == ["old"] * 3
        result = roll(fleet, *stores, waves="1,50%")

    assert outcome(result) == outcome(preview) == {"waves": [["b"], ["c", "d"], ["e", "f"]], "moved": list("bcdef")}
    assert f"Wave 1 of 3, would go: {fleet.name}/b" in preview["summary"]
    assert f"Wave 1 of 3, moved: {fleet.name}/b" in result["summary"]
    # A store's last write says that it is Ready.
    order = [{"b": 1, "c": 2, "d": 2, "e": 3, "f": 3}[name] for name in written(requests)]
    assert order == sorted(order)
    assert {it["status"]["phase"] for it in result["stores"]} == {"Ready"}
    with fleet.kube.audit() as requests:
        again = roll(fleet, *stores)
    assert (again["changed"], outcome(again), written(requests)) == (False, {}, [])


def test_a_bad_change_stops_at_its_first_wave_also_on_a_rerun_and_a_good_one_goes_on(fleet):
    with fleet.kube.audit() as requests:
        first = roll(fleet, *members("abc", BROKEN), fails=True)
        second = roll(fleet, *members("cba", BROKEN), fails=True)

    assert outcome(first) == {"waves": [["a"], ["b", "c"]], "failed": ["a"], "not_started": ["b", "c"]}
    assert outcome(second) == {"waves": [["a"], ["c"], ["b"]], "failed": ["a"], "not_started": ["c", "b"]}
    assert "Deployment feast-a cannot become ready" in first["msg"]
    assert f"Wave 1 of 2 has failed at {fleet.name}/a" in first["msg"]
    assert f"Not started: {fleet.name}/b, {fleet.name}/c" in first["msg"]
    assert f"{fleet.name}/b: Not started, no changes" in first["summary"]
    assert (set(written(requests)), second["changed"], images(fleet)) == ({"a"}, False, ["broken", "old", "old"])

    preview = roll(fleet, *members("abc", BROKEN), check=True)
    assert f"Wave 1 of 3, must first become Ready: {fleet.name}/a" in preview["summary"]

    mended = roll(fleet, *members("cba", NEW))
    assert outcome(mended) == {"waves": [["a"], ["c"], ["b"]], "moved": ["a", "c", "b"]}


def test_a_wave_that_runs_out_of_time_holds_the_rest_until_it_is_ready_whatever_wait_says(space, request):
    options = {"wait": False, "wait_timeout": 0, "fails": True}

    assert "not ready after 0 s" in roll(space, *members("abc"), **options)["msg"]
    assert outcome(roll(space, *members("abc"), **options))["not_started"] == ["b", "c"]
    assert (running(space), space.names("ConfigMap", "feast.dev/name=b")) == (["a"], [])

    request.getfixturevalue("kubelet")
    assert outcome(roll(space, *members("abc"), waves=[2]))["moved"][-2:] == ["b", "c"]
    assert {space.status(name)["phase"] for name in "abc"} == {"Ready"}


def test_without_wait_the_last_wave_is_left_running_and_the_next_change_still_goes_in_waves(space):
    assert outcome(roll(space, *members("ab"), waves=[2], wait=False)) == {"waves": [["a", "b"]], "moved": ["a", "b"]}

    result = roll(space, *members("cab", NEW), wait_timeout=0, fails=True)

    assert outcome(result) == {"waves": [["a"], ["b"], ["c"]], "failed": ["a"], "not_started": ["b", "c"]}


def test_a_run_that_is_killed_in_a_wave_still_holds_the_rest(fleet, proxy):
    proxy.inject(lambda _it: reset if any(it.path.endswith("deployments/feast-a") for it in proxy.stored) else None)
    roll(fleet, *members("abc", BROKEN), **proxy.options, fails=True)
    assert fleet.status("a")["phase"] == "Ready"

    assert outcome(roll(fleet, *members("bca", BROKEN), fails=True))["failed"] == ["a"]
    assert images(fleet) == ["broken", "old", "old"]


def test_a_store_of_an_unfinished_wave_holds_the_rest_though_it_is_paused_invalid_or_missing(fleet):
    roll(fleet, *members("abc", BROKEN), fleet="blue", fails=True)
    paused = member("a", BROKEN, annotations={"feast.dev/paused": "true"})

    for first, said in (([paused], "is paused"), ([], "is no longer in"), ([member("a", {"x": 1})], "has failed")):
        result = roll(fleet, *first, *members("bc", BROKEN), fleet="blue", fails=True)
        assert f"{fleet.name}/a has not been Ready since an earlier wave moved it, and {said}" in result["msg"]
    # The manifest's pause outlasts the manifest, so the store will not be pruned.
    roll(fleet, *members("bc", BROKEN), fleet="blue", prune=True, fails=True)
    fleet.kubectl("annotate", "configmap", "feast-a-state", "feast.dev/paused-")
    # With a part of the input unread, it will not be pruned either.
    roll(fleet, "", *members("bc", BROKEN), fleet="blue", prune=True, fails=True)
    assert images(fleet) == ["broken", "old", "old"]

    roll(fleet, *members("bc", NEW), fleet="blue", prune=True)
    assert (running(fleet), images(fleet)) == (["b", "c"], ["new", "new"])


def test_a_store_that_broke_outside_a_wave_holds_nothing_up(fleet):
    roll(fleet, member("a", NEW))
    fleet.deploy(member("a", BROKEN))

    result = roll(fleet, member("a", BROKEN), *members("bc", NEW), fails=True)

    assert outcome(result) == {"waves": [["b"], ["c"]], "moved": ["b", "c"]}
    assert [it["name"] for it in result["stores"] if "error" in it] == ["a"]


def test_nothing_is_pruned_after_a_wave_has_failed(fleet):
    result = roll(fleet, *members("ab", BROKEN), fleet="blue", prune=True, fails=True)

    unawaited = fleet.deploy(member("a", BROKEN), member("b", OLD), fleet="blue", prune=True)

    assert ["a store has failed" in kept(it)["c"] for it in (result, unawaited)] == [True, True]
    assert running(fleet) == ["a", "b", "c"]


def test_a_hub_goes_no_later_than_its_users_and_the_other_documents_go_first(space, kubelet):
    result = roll(space, member("user", uses("hub")), member("other"), member("hub", HUB), secret(), waves=[1, 1])

    assert outcome(result)["waves"] == [["hub"], ["user"], ["other"]]
    assert [change["name"] for change in result["changes"] if change["kind"] == "Secret"] == ["stores"]


def test_upgrade_moves_a_held_fleet_in_waves(space, kubelet, monkeypatch):
    space.deploy(*members("ab"), wait=True)
    change_collection(monkeypatch, touching="feast_launcher.py")
    space.deploy(*members("ab"), wait=True)

    waiting, upgraded = roll(space, *members("ab")), roll(space, *members("ab"), upgrade=True)

    assert (outcome(waiting), outcome(upgraded)) == ({}, {"waves": [["a"], ["b"]], "moved": ["a", "b"]})
    assert ["pendingUpgrade" in it["stores"][1]["status"] for it in (waiting, upgraded)] == [True, False]


def test_a_store_whose_branch_has_no_new_commit_is_in_no_wave(space, kubelet, monkeypatch):
    stores = [*SECRETS, *(member(name, released()["spec"], {"feastProject": name}) for name in "abcd")]
    commits = dict.fromkeys("abcd", "1" * 40)

    def succeed(_self, job, *_more):
        """No Job can run here, so each reports its store's commit at once."""
        return Report(commit=commits[job["metadata"]["name"].split("-")[1]], moves=True)

    monkeypatch.setattr(Observer, "_of_job", succeed)
    monkeypatch.setattr(Preview, "_try", succeed)
    space.deploy(*stores, wait=True)
    quiet = roll(space, *stores)
    commits.update(b="2" * 40, d="2" * 40)
    pushed = roll(space, *stores)

    assert (quiet["changed"], outcome(quiet)) == (False, {})
    assert outcome(pushed) == {"waves": [["b"], ["d"]], "moved": ["b", "d"]}
    assert {it["name"]: it["status"]["release"]["commit"] for it in pushed["stores"]} == commits
    marks = [space.get("ConfigMap", f"feast-{name}-state")["data"].get("wave") for name in "abcd"]
    assert marks == [None, "finished", None, "finished"]


def test_no_stage_can_go_around_the_waves(space):
    result = roll(space, *members("ab"), stages=["plan", "access"], fails=True)

    assert "stages: access cannot run while waves still has changes" in result["msg"]


def test_a_wave_does_not_start_if_a_store_of_it_has_been_paused_or_changed_since_the_plan(fleet):
    stores = members("abc", NEW)
    plan = roll(fleet, *stores, stages=["plan"])["plan"]
    fleet.kubectl("annotate", "configmap", "feast-b-state", "feast.dev/paused=true")
    fleet.deploy(member("c", image("newest")))

    result = roll(fleet, *stores, plan=plan, fails=None)

    assert images(fleet) == ["new", "old", "newest"]
    assert outcome(result)["not_started"] == ["b", "c"]
    assert f"{fleet.name}/b has been paused since the plan" in result["msg"]
    assert f"{fleet.name}/c has been changed by another run since the plan" in result["msg"]
