"""Removing the stores that a fleet's input no longer has, and every reason not to."""

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._labels import FLEET
from tests.support.fleets import HUB, kept, member, members, pruned, running, save, uses
from tests.support.kubelet import TOO_LITTLE_MEMORY
from tests.support.manifests import services
from tests.support.modules import changes
from tests.support.proxy import answer, refusing

CLAIMED = services(onlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}})
STARVED = services(onlineStore={"server": {"resources": {"limits": {"memory": TOO_LITTLE_MEMORY}}}})
PRUNING = {"fleet": "blue", "prune": True, "wait": True}

pytestmark = pytest.mark.usefixtures("kubelet")


def test_a_missing_store_is_named_then_previewed_then_removed_and_its_claim_stays(space):
    space.deploy(member("a"), member("b", CLAIMED, annotations={"feast.dev/delete-data": "true"}), fleet="blue")

    named = space.deploy(member("a"), fleet="blue")
    with space.kube.audit() as requests:
        preview = space.deploy(member("a"), **PRUNING, check=True, diff=True)
    assert (named["changed"], running(space)) == (False, ["a", "b"])
    done = space.deploy(member("a"), **PRUNING)

    assert f"not in the input and kept: {space.name}/b, as prune is not set" in named["warnings"][0]
    assert not [request for request in requests if request.is_stored]
    assert f'Fleet "blue", would be pruned: {space.name}/b' in preview["summary"]
    assert f"Deployment {space.name}/feast-b" in [it["before_header"] for it in preview["diff"]]
    assert (preview["changed"], changes(preview)) == (True, changes(done))
    assert (done["changed"], pruned(done), running(space)) == (True, ["b"], ["a"])
    assert [done["stores"][1][key] for key in ("name", "status", "unused_claims")] == ["b", {}, ["feast-b-online"]]
    assert space.names("PersistentVolumeClaim") == ["feast-b-online"]
    assert space.names("ConfigMap", "feast.dev/name=b") == []
    assert not space.deploy(member("a"), **PRUNING)["changed"]


def test_only_stores_that_this_fleet_has_marked_go(kube, space):
    far = kube.new_namespace()
    space.deploy(member("other"), fleet="green")
    space.deploy(member("copied"), member("plain"))
    space.kubectl("label", "configmap", "feast-copied-state", f"{FLEET}={space.name}")
    far.deploy(member("far"), fleet=space.name)
    stays, options = member("a", namespace=space.name), PRUNING | {"fleet": space.name}

    assert pruned(space.deploy(stays, **options)) == []
    assert pruned(space.deploy(stays, **options, namespace=None)) == ["far"]

    assert (running(space), running(far)) == (["a", "copied", "other", "plain"], [])


def test_nothing_goes_after_an_empty_partial_or_partly_unread_input_or_a_failure(space, tmp_path):
    folder = save(tmp_path / "stores", *members("abc"))
    space.deploy(src=folder, **PRUNING)

    def reason(*documents, **options):
        result = space.deploy(*documents, **PRUNING | options)
        assert pruned(result) == []
        return kept(result)["c"]

    assert "holds no .yaml" in space.deploy(src=save(tmp_path / "empty"), **PRUNING, fails=True)["msg"]
    assert "more stores would go (2) than stay (1)" in reason(member("a"))
    space.deploy(src=folder, **PRUNING)
    assert "a store has failed" in reason(member("a"), member("b", {"replica": 2}), fails=True)
    assert "a store has failed" in reason(member("a"), member("b", STARVED), fails=True)
    assert "still have changes to make" in reason(*members("abd"), stages=["plan", "status"])
    assert "more stores would go (3) than stay (0)" in reason(*members("xyz"), check=True)
    assert "nothing is pruned while a store does not serve: FeatureStore" in reason(*members("ab"), probe=True)
    (folder / "c.yaml").write_text("")
    assert f"{folder}/c.yaml is empty" in reason(src=folder)
    assert running(space) == ["a", "b", "c"]

    (folder / "c.yaml").unlink()
    (folder / "feature_store.yaml").write_text("project: demo\nprovider: local\n")
    assert pruned(space.deploy(src=folder, **PRUNING)) == ["c"]


def test_a_paused_store_stays_with_its_hub_also_if_it_is_paused_after_the_plan(space):
    space.deploy(*members("ab"), member("hub", HUB), member("user", uses("hub")), fleet="blue")
    plan = space.deploy(member("a"), **PRUNING, stages=["plan"])["plan"]
    space.kubectl("annotate", "configmap", "feast-user-state", "feast.dev/paused=true")

    result = space.deploy(member("a"), **PRUNING, plan=plan)

    assert (pruned(result), running(space)) == (["b"], ["a", "hub", "user"])
    assert "pauses it" in kept(result)["user"]
    assert f"FeatureStore {space.name}/user uses its registry" in kept(result)["hub"]


def test_a_refusal_that_counts_a_hub_holds_too(space):
    space.deploy(*members("ab"), member("hub", HUB), fleet="blue")

    assert "more stores would go (2) than stay (1)" in kept(space.deploy(member("a"), **PRUNING))["hub"]
    assert "an earlier input lacked" in kept(space.deploy(*members("ab"), **PRUNING))["hub"]


def test_a_registry_stays_while_any_store_uses_it(kube, space):
    far = kube.new_namespace()
    space.deploy(member("hub", HUB), member("a", uses("hub")), fleet="blue")
    far.deploy(member("far", uses("hub", namespace=space.name)))

    assert f"{far.name}/far uses" in kept(space.deploy(member("a"), **PRUNING))["hub"]
    far.remove("far")
    assert f"{space.name}/a uses" in kept(space.deploy(member("a", uses("hub")), **PRUNING))["hub"]
    assert pruned(space.deploy(member("a"), **PRUNING)) == ["hub"]


def test_a_hub_goes_only_after_its_users_have_and_a_rerun_finishes(space, proxy):
    space.deploy(*members("ab"), member("hub", HUB), member("user", uses("hub")), fleet="blue")
    proxy.inject(refusing("DELETE", "deployments/feast-user"))

    failed = space.deploy(*members("ab"), **PRUNING, **proxy.options, fails=True)

    assert failed["msg"].startswith(f"FeatureStore {space.name}/user (no longer in the input): cannot delete")
    assert (list(kept(failed)), running(space)) == (["hub", "user"], ["a", "b", "hub", "user"])
    assert pruned(space.deploy(*members("ab"), **PRUNING)) == ["hub", "user"]


def test_nothing_goes_if_the_users_of_a_registry_cannot_be_read(space, proxy):
    space.deploy(*members("ab"), member("hub", HUB), fleet="blue")
    proxy.inject(lambda request: answer(500) if request.path == "/api/v1/configmaps" else None)

    result = space.deploy(member("a"), **PRUNING, **proxy.options, fails=True)

    assert result["msg"].startswith('fleet "blue": nothing was pruned: cannot list configmaps')
    assert running(space) == ["a", "b", "hub"]


@pytest.mark.parametrize("confined", [True, False])
def test_a_namespace_admin_prunes_all_but_a_registry_that_unseen_stores_may_use(space, confined):
    options = {**PRUNING, **space.admin_token(), "namespace": space.name if confined else None}
    stores = [member(name, namespace=space.name) for name in "ab"]
    space.deploy(*stores, member("hub", HUB), fleet="blue")

    result = space.deploy(stores[0], **options)

    assert (pruned(result), running(space)) == (["b"], ["a", "hub"])
    assert "namespaces that we may not list" in kept(result)["hub"]
    assert any("only the namespaces of the input were searched" in it for it in result["warnings"]) != confined


def test_a_store_that_is_renamed_stays_until_its_successor_is_ready(kube):
    space = kube.new_namespace()  # No pod becomes ready here.
    space.deploy(member("old"), fleet="blue")

    result = space.deploy(member("new"), fleet="blue", prune=True)

    assert f"until every store is Ready, and {space.name}/new is not" in kept(result)["old"]
    assert running(space) == ["new", "old"]


@pytest.mark.parametrize("first", [PRUNING, {"fleet": "blue"}, PRUNING | {"wait": False}])
def test_a_wrong_folder_prunes_nothing_however_often_it_is_run(space, first):
    space.deploy(*members("abc"), **PRUNING)
    space.deploy(*members("wxyz"), **first)

    for _again in range(2):
        result = space.deploy(*members("wxyz"), **PRUNING)
        assert (pruned(result), "or remove these stores by name" in kept(result)["a"]) == ([], True)
    space.remove("a")
    space.deploy(*members("bwxyz"), **PRUNING)

    assert pruned(space.deploy(*members("wxyz"), **PRUNING)) == ["b"]
    assert running(space) == [*"cwxyz"]


@pytest.mark.parametrize("pattern", ["*", "*/*.yaml", "**/*.yaml"])
def test_a_broken_link_to_a_teams_folder_prunes_nothing(space, tmp_path, pattern):
    (stores := tmp_path / "stores").mkdir()
    save(stores / "x", *members("ab"))
    (stores / "y").symlink_to(save(tmp_path / "team", member("c")))
    space.deploy(src=stores / pattern, **PRUNING)
    (tmp_path / "team").rename(tmp_path / "moved")

    result = space.deploy(src=stores / pattern, **PRUNING)

    assert (pruned(result), running(space)) == ([], [*"abc"])
    assert "stores/y is a broken link" in kept(result)["c"]


def test_one_input_under_two_contexts_of_a_cluster_does_not_prune_the_others_stores(kube, space):
    production = kube.new_namespace()
    production.deploy(member("a"), fleet=space.name)
    config = yaml.safe_load(kube.kubectl("config", "view", "--flatten", "--minify"))
    config["contexts"][0]["context"]["namespace"] = space.name
    options = PRUNING | {"fleet": space.name, "kubeconfig": config, "namespace": None}

    result = space.deploy(member("a"), **options)

    assert (pruned(result), running(production)) == ([], ["a"])
    assert f"{production.name}/a" in result["warnings"][0]
    assert pruned(space.deploy(member("b"), **options)) == ["a"]
    assert (running(space), running(production)) == (["b"], ["a"])


def test_the_probe_before_pruning_asks_the_paused_stores_of_the_input_and_no_others(space):
    space.deploy(*members("by"), **PRUNING)
    space.deploy(member("a"), wait=True)

    result = space.deploy(member("y", annotations={"feast.dev/paused": "true"}), **PRUNING, probe=True, fails=None)

    assert f"does not serve: FeatureStore {space.name}/y" in kept(result)["b"]


def test_a_paused_store_of_the_input_counts_as_ready_only_if_it_was(space):
    pause = {"annotations": {"feast.dev/paused": "true"}}
    space.deploy(*members("ab"), **PRUNING)

    for check in (True, False):
        renamed = space.deploy(member("a"), member("c", **pause), **PRUNING, check=check)
        assert f"{space.name}/c is paused" in kept(renamed).get("b", "")
    assert pruned(space.deploy(member("a", **pause), **PRUNING)) == ["b"]
