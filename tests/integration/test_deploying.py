"""A store's life on a real API server, with the audit log as the witness."""

import base64
import gzip
import json
import re

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import NO_AUTH, SHARED_STORES, case, namespace, secret, services, store
from tests.support.modules import call, changes, pod_of

EVERYTHING = (
    secret(),
    store(
        SHARED_STORES,
        services(
            ui={},
            registry={"local": {"server": {"restAPI": True}}},
            scaling={"autoscaling": {"maxReplicas": 3}},
            podDisruptionBudgets={"maxUnavailable": 1},
        ),
    ),
)
CHILD_RESOURCES = {
    "configmaps",
    "secrets",
    "services",
    "serviceaccounts",
    "deployments",
    "roles",
    "clusterrolebindings",
}


def stored(requests):
    return [request for request in requests if request.is_stored]


def test_a_second_run_changes_nothing_and_sends_no_write(space):
    with space.kube.audit() as first:
        assert space.deploy(*EVERYTHING)["changed"]
    with space.kube.audit() as second:
        result = space.deploy(*EVERYTHING)
    assert len(stored(first)) > 15
    assert (result["changed"], changes(result)) == (False, [])
    assert [request for request in second if request.is_write] == []

    lists = [request for request in first + second if request.verb == "list"]
    assert {request.resource for request in lists} >= CHILD_RESOURCES
    assert [request for request in lists if not request.query.get("labelSelector")] == []


def test_the_stages_write_in_order(space):
    spec = store(
        services(onlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}}), name="claimed"
    )
    with space.kube.audit() as requests:
        space.deploy(*EVERYTHING, spec)

    def stage(request):
        if request.namespace == "feast-operator-system":
            return 9
        if request.name.endswith("-state"):
            return 10 if request.query["fieldManager"] == ["feast-operator-status"] else 2
        stages = {"persistentvolumeclaims": 3, "secrets": 4, "configmaps": 4, "services": 4, "deployments": 5}
        stages |= {"horizontalpodautoscalers": 6, "poddisruptionbudgets": 6, "cronjobs": 7}
        return 2 if request.name == "stores" else stages.get(request.resource, 2)

    order = [stage(request) for request in stored(requests)]
    assert order == sorted(order)
    assert set(order) == {2, 3, 4, 5, 6, 7, 9, 10}


def test_unrelated_config_maps_change_no_request_count(space):
    def counts(name):
        with space.kube.audit() as first:
            space.deploy(store(name=name))
        with space.kube.audit() as second:
            space.deploy(store(name=name))
        return len(first), len(second)

    counts("warm-up")  # The first store of a cluster also creates what all stores share.
    before = counts("a")
    for index in range(2000):
        metadata = {"name": f"other-{index}", "namespace": space.name}
        space.kube.client.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    assert counts("b") == before


@pytest.mark.parametrize("name", ["own-all-servers", "own-claims", "own-autoscaling", "own-lineage-server"])
def test_check_mode_stores_nothing_and_agrees_with_the_run_even_before_the_namespace_exists(kube, name):
    options = {"kubeconfig": kube.cluster.audited_kubeconfig, "namespace": name, "diff": True}
    definition = [namespace(name), *case(name)]
    with kube.audit() as requests:
        preview = call("featurestore", definition=definition, check=True, **options)
    assert requests
    assert stored(requests) == []

    with kube.audit() as requests:
        result = call("featurestore", definition=definition, **options)
    assert len(stored(requests)) > len(changes(result)) > 10
    assert (changes(preview), preview["changes"], preview["diff"]) == (
        changes(result),
        result["changes"],
        result["diff"],
    )
    assert preview["stores"][0]["status"]["phase"] == result["stores"][0]["status"]["phase"] == "Pending"


def test_check_mode_shows_an_edit_and_a_removal_as_the_run_does(space):
    space.deploy(store(services(ui={})))
    edit = store(services(onlineStore={"server": {"logLevel": "debug"}}))
    for act in (lambda **mode: space.deploy(edit, **mode), space.remove):
        with space.kube.audit() as requests:
            preview = act(check=True, diff=True)
        assert stored(requests) == []
        result = act(diff=True)
        assert (changes(preview), preview["diff"]) == (changes(result), result["diff"])
        assert any("--log-level" in entry["before"] + entry["after"] for entry in result["diff"])


@pytest.mark.parametrize("new_namespace", [False, True])
@pytest.mark.parametrize("check", [False, True])
def test_what_only_the_server_can_judge_stops_the_store_before_any_write(space, check, new_namespace):
    name = f"{space.name}-new" if new_namespace else space.name
    with space.kube.audit() as requests:
        result = space.deploy(
            namespace(name), store({"cronJob": {"schedule": "often"}}), namespace=name, check=check, fails=True
        )
    assert f"CronJob {name}/feast-demo" in result["msg"]
    assert "spec.schedule: Invalid value" in result["msg"]
    assert stored(requests) == []


def test_what_is_no_longer_wanted_is_pruned_even_without_its_labels(space):
    space.deploy(*EVERYTHING)
    space.kubectl("label", "service", "feast-demo-ui", "feast.dev/name-")
    assert {change for change in changes(space.deploy(store(NO_AUTH))) if change.startswith("deleted")} - {
        "deleted Secret/feast-demo-config"
    } == {
        "deleted HorizontalPodAutoscaler/feast-demo",
        "deleted PodDisruptionBudget/feast-demo",
        "deleted Service/feast-demo-ui",
        "deleted Service/feast-demo-registry",
        "deleted Service/feast-demo-registry-rest",
        "deleted Role/feast-demo",
        "deleted Role/feast-demo-access-read",
        "deleted Role/feast-demo-access-write",
        "deleted RoleBinding/feast-demo",
        f"deleted ClusterRoleBinding/feast:{space.name}:demo:kubernetes",
    }
    assert space.names("Service") == ["feast-demo-online"]
    assert "stores" in space.names("Secret")


def test_a_setting_that_is_dropped_goes_also_from_inside_an_atomic_list(space):
    toleration = {"key": "a", "operator": "Exists"}
    space.deploy(
        store(services(tolerations=[{**toleration, "effect": "NoSchedule"}]), {"cronJob": {"annotations": {"a": "b"}}})
    )
    space.deploy(store(services(tolerations=[toleration])))
    assert pod_of(space.get("Deployment"))["tolerations"] == [toleration]
    assert "a" not in space.get("CronJob")["metadata"]["annotations"]


def test_a_rotated_secret_rolls_the_pods_once_and_the_old_configuration_stays_while_it_is_in_use(space):
    def configs():
        return space.names("Secret", "feast.dev/service-type=config")

    space.deploy(secret(), store(SHARED_STORES))
    (old,), (replica_set,) = configs(), eventually(lambda: space.names("ReplicaSet"))
    space.kubectl(
        "patch", "secret", "stores", "-p", json.dumps({"stringData": {"redis": "connection_string: canary-new"}})
    )

    assert changes(space.deploy(store(SHARED_STORES))) == [
        "created Secret/feast-demo-config",
        "configured Deployment/feast-demo",
    ]
    assert not space.deploy(store(SHARED_STORES))["changed"]
    assert old in configs()
    assert space.get("Secret", old)["immutable"]

    eventually(lambda: len(space.names("ReplicaSet")) == 2)
    space.kubectl("delete", "replicaset", replica_set)
    assert changes(space.deploy(store(SHARED_STORES))) == ["deleted Secret/feast-demo-config"]
    assert len(configs()) == 1
    assert old not in configs()


def test_a_secret_that_changes_after_the_plan_fails_the_stage_that_would_use_it(space):
    space.create(secret())
    plan = space.deploy(store(SHARED_STORES), stages=["plan", "access"])
    assert plan["pending"][:2] == ["configuration", "deployments"]
    space.kubectl("patch", "secret", "stores", "-p", json.dumps({"stringData": {"redis": ""}}))
    assert (
        "has changed since the plan; run again"
        in space.deploy(store(SHARED_STORES), plan=plan["plan"], fails=True)["msg"]
    )
    assert space.get("Deployment") is None
    assert space.status()["phase"] == "Failed"


def test_a_stage_with_nothing_to_do_makes_no_request(space):
    plan = space.deploy(store(), stages=["plan"])["plan"]
    with space.kube.audit() as requests:
        assert not space.deploy(store(), plan=plan, stages=["claims", "scaling", "monitoring", "prune"])["changed"]
    assert requests == []


def test_one_store_that_fails_leaves_the_others_alone_and_keeps_its_own_objects(space):
    space.deploy(store(name="a"))
    before = space.get("Deployment", "feast-a")["spec"]
    result = space.deploy(store(SHARED_STORES, name="a"), store({"replicas": 0}, name="b"), store(name="c"), fails=True)
    assert [(it["name"], it["status"]["phase"]) for it in result["stores"]] == [
        ("a", "Failed"),
        ("b", "Failed"),
        ("c", "Pending"),
    ]
    assert space.names("Deployment") == ["feast-a", "feast-c"]
    assert space.get("Deployment", "feast-a")["spec"] == before
    status = space.status("a")
    assert 'Secret "stores" was not found' in status["conditions"][-1]["message"]
    assert status["serviceHostnames"]

    space.deploy(store(name="a"))
    assert space.status("a")["phase"] == "Pending"


def test_the_inputs_other_documents_are_applied_only_if_they_differ_and_are_never_ours(space):
    assert space.deploy(secret(a="1", b="2"), store())["changes"][0]["kind"] == "Secret"
    space.kubectl("label", "secret", "stores", "theirs=1")
    assert not space.deploy(secret(a="1", b="2"), store())["changed"]
    assert space.deploy(secret(a="1"), store())["changed"]
    space.remove()
    found = space.get("Secret", "stores")
    assert (list(found["data"]), found["metadata"]["labels"]) == (["a"], {"theirs": "1"})
    assert "ownerReferences" not in found["metadata"]


def test_a_paused_store_gets_no_write_and_the_run_says_so(space):
    space.deploy(store())
    space.kubectl("annotate", "configmap", "feast-demo-state", "feast.dev/paused=true")
    with space.kube.audit() as requests:
        results = space.deploy(store(services(ui={}))), space.remove()
    assert [request for request in requests if request.is_write] == []
    assert all("is paused" in result["stores"][0]["notes"][0] for result in results)
    space.kubectl("annotate", "configmap", "feast-demo-state", "feast.dev/paused-")
    assert space.deploy(store(services(ui={})))["changed"]


def test_removal_leaves_nothing_and_needs_only_a_name(space):
    space.deploy(*EVERYTHING)
    result = space.remove()
    assert changes(result)[-1] == "deleted ConfigMap/feast-demo-state"
    kinds = "deploy,svc,sa,cm,secret,cronjob,role,rolebinding,hpa,pdb"
    assert space.kubectl("get", kinds, "-l", "feast.dev/name", "-o", "name") == ""
    assert space.kube.client.list("ClusterRoleBinding", labels=f"feast.dev/namespace={space.name}") == []
    assert not space.remove()["changed"]


@pytest.mark.parametrize("text", ["{{ 7*7 }}", "🎉 密码", "a\x7fb", "a\x85b", "a\u2028b", "\ufeff\uffff", '"\\n\t'])
def test_text_reaches_the_server_unchanged(space, text):
    spec = store(NO_AUTH, services(podAnnotations={"note": text}))
    space.deploy(spec)
    assert space.get("Deployment")["spec"]["template"]["metadata"]["annotations"] == {"note": text}
    assert space.status()["applied"]["services"]["podAnnotations"] == {"note": text}
    assert not space.deploy(spec)["changed"]


def test_quantities_take_the_form_that_the_server_stores(space):
    forms = [
        "0.5",
        "1000m",
        "1.5Gi",
        "1024Mi",
        "0.1Ki",
        "1000",
        "1.234",
        "12e6",
        "1500e0",
        "1.50k",
        "0.5Ki",
        "007",
        "+1",
        "0Gi",
    ]
    volumes = [{"name": f"v{index}", "emptyDir": {"sizeLimit": form}} for index, form in enumerate(forms)]
    pod = {"containers": [{"name": "a", "image": "a"}], "volumes": volumes}
    template = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "a"}, "template": {"spec": pod}}
    theirs = json.loads(space.kubectl("create", "-f-", "-o", "json", given=template))["template"]["spec"]["volumes"]
    assert (
        space.deploy(store(services(volumes=volumes)))["stores"][0]["status"]["applied"]["services"]["volumes"]
        == theirs
    )


def test_a_plan_holds_nothing_of_a_secret_that_is_the_same_in_another_plan(space):
    def fingerprints():
        exported = secret() | {"metadata": {"name": "stores", "annotations": {"kapp.k14s.io/original": "canary-pw"}}}
        body = space.deploy(exported, store(), stages=["plan"])["plan"].split(";")[1]
        (document,) = (
            it
            for it in json.loads(gzip.decompress(base64.b64decode(body)).splitlines()[0])["shared"]
            if "stores" in str(it)
        )
        assert "canary-" not in str(document)
        return set(re.findall("[0-9a-f]{8,}", json.dumps(document).replace(space.name, "")))

    first, second = fingerprints(), fingerprints()
    assert first
    assert not first & second


def test_an_input_secret_that_changes_after_the_plan_fails_its_store(space):
    plan = space.deploy(secret(), store(), stages=["plan"])["plan"]

    message = space.deploy(secret(redis="other"), store(), plan=plan, fails=True)["msg"]

    assert f"what Secret {space.name}/stores is made from has changed since the plan" in message
    assert space.names("Secret") == []
