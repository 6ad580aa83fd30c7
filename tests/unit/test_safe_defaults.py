"""Which stores are released or get a claim by default, and where each `feast apply` meets the guard."""

import json

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._spec.launcher import SCRIPT
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.sharing import in_empty_dir
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity, Store
from feast_operator.schedule import Places
from tests.support.manifests import REDIS, SHARED_STORES, SQL, extensions, secret, services, store
from tests.support.modules import pod_of, refusal, render, warnings
from tests.support.releases import SECRETS, plain

CLAIM = "PersistentVolumeClaim/feast-demo-files"
NIGHTLY = extensions(jobs=[{"name": "nightly", "schedule": "@daily", "args": ["apply"]}])


def on_claim(path):
    return {"persistence": {"file": {"pvc": {"create": {}, "mountPath": path}}}}


def commands(*lines):
    return {"cronJob": {"containerConfigs": {"commands": lines}}}


@pytest.mark.parametrize(
    ("patch", "is_released"),
    [
        ({}, True),
        (commands("feast materialize-incremental 2030-01-01"), True),
        (services(offlineStore={}), True),
        (services(registry={"local": {"persistence": {"store": None, "file": {"path": "s3://bucket/r.db"}}}}), True),
        ({"feastProjectDir": None}, False),
        (services(runFeastApplyOnInit=True), False),
        (services(runFeastApplyOnInit=False), False),
        (commands("cd x && ./apply.sh"), False),
        (NIGHTLY, False),
        (services(onlineStore=None), False),
        (services(offlineStore=on_claim("/data")), False),
        (services(registry={"local": None, "remote": {"hostname": "hub:80"}}), False),
        (services(deploymentStrategy={"type": "Recreate"}), False),
        (extensions(featureStoreYaml={"registry": {"path": "sqlite:////feast-data/r.db"}}), False),
        (extensions(featureStoreYaml={"registry": {"registry_type": "remote", "path": "hub:80"}}), False),
    ],
)
def test_a_store_is_released_if_it_can_be_and_does_not_ask_to_apply(patch, is_released):
    template = render(*SECRETS, plain(patch))["Deployment/feast-demo"]["spec"]["template"]

    assert ("feast.dev/revision" in template["metadata"].get("annotations", {})) == is_released
    assert any("only a run of featurestore applies" in it for it in warnings(*SECRETS, plain(patch))) == is_released


@pytest.mark.parametrize("launcher", [True, False])
@pytest.mark.parametrize("patch", [{}, NIGHTLY])
def test_every_apply_starts_through_the_guard_with_the_stores_consent(patch, launcher):
    own = {"spec": {"initContainers": [{"name": "own", "image": "own", "command": ["sh", "-c", "feast apply"]}]}}
    spec = (SHARED_STORES, services(runFeastApplyOnInit=True), patch, extensions(launcher=launcher, podPatch=own))
    objects = render(secret(), store(*spec, annotations={"feast.dev/allow-deletion": "b, a,"}))
    pods = [pod_of(it) for key, it in objects.items() if key.startswith(("Deployment", "CronJob"))]
    containers = [it for pod in pods for it in (*pod.get("initContainers", ()), *pod["containers"])]
    applying = [it for it in containers if "apply" in it["command"][-1]]

    assert len(applying) >= 3
    for container in applying:
        given = [*container["command"], *(f"{it['name']}={it.get('value')}" for it in container.get("env", ()))]
        (settings,) = (json.loads(it.partition("=")[2]) for it in given if it.startswith("FEAST_RUNTIME_APPLY="))
        assert (SCRIPT in container["command"], settings["consent"], settings["is_demo"]) == (True, ["a", "b"], True)
    assert "feast-runtime" in [it["name"] for it in pods[0]["containers"][0]["volumeMounts"]]


@pytest.mark.parametrize(
    ("patch", "has_claim"),
    [
        ({}, True),
        (services(onlineStore=REDIS), True),
        (services(registry=SQL), True),
        (services(onlineStore=REDIS, registry=SQL), False),
        (services(onlineStore=on_claim("/a"), registry={"local": on_claim("/b")}), False),
        (SHARED_STORES | extensions(featureStoreYaml={"registry": {"path": "sqlite:////feast-data/r.db"}}), True),
        (
            extensions(
                podPatch={
                    "spec": {
                        "volumes": [
                            {"name": "feast-data", "emptyDir": None, "persistentVolumeClaim": {"claimName": "own"}}
                        ]
                    }
                }
            ),
            False,
        ),
    ],
)
def test_files_in_the_empty_dir_get_a_claim_and_no_others_do(patch, has_claim):
    assert (CLAIM in render(secret(), store(patch), default_storage_class=True)) == has_claim
    assert CLAIM not in render(secret(), store(patch))
    assert CLAIM not in render(
        secret(), store(patch, annotations={"feast.dev/ephemeral": "true"}), default_storage_class=True
    )


@pytest.mark.parametrize(
    ("source", "is_lost"),
    [
        ({"nfs": {"server": "files", "path": "/feast"}}, False),
        ({"hostPath": {"path": "/data"}}, False),
        ({"csi": {"driver": "files.example.com"}}, False),
        (
            {
                "ephemeral": {
                    "volumeClaimTemplate": {"metadata": {}, "spec": {"resources": {"requests": {"storage": "1Gi"}}}}
                }
            },
            True,
        ),
    ],
)
@pytest.mark.parametrize("replacing", [{"emptyDir": None}, {"$patch": "replace"}])
def test_the_default_claim_does_not_replace_a_volume_that_the_user_has_patched_in(source, is_lost, replacing):
    volume = {"name": "feast-data", **source}
    manifest = store()
    manifest["spec"] |= extensions(podPatch={"spec": {"volumes": [volume | replacing]}})

    objects = render(manifest, default_storage_class=True)

    assert (CLAIM in objects, volume in pod_of(objects["Deployment/feast-demo"])["volumes"]) == (False, True)
    assert bool(in_empty_dir(Store(Identity("demo", "ml"), Spec.model_validate(manifest["spec"])))) == is_lost


OWN = {"name": "own", "persistentVolumeClaim": {"claimName": "own"}}
MOUNT = {"name": "own", "mountPath": "/own"}
IN_OWN = services(onlineStore={"persistence": {"file": {"path": "/own/online.db"}}}, registry=SQL)
MOUNTED = services(volumes=[OWN], onlineStore={"server": {"volumeMounts": [MOUNT]}})


def mounting(container="online", **mount):
    return {"containers": [{"name": container, "image": "feast", "volumeMounts": [MOUNT | mount]}]}


@pytest.mark.parametrize(
    ("spec", "pod", "is_lost"),
    [
        ([IN_OWN], {"volumes": [OWN], **mounting()}, False),
        ([IN_OWN, services(volumes=[OWN])], mounting(), False),
        ([IN_OWN, services(onlineStore={"server": {"volumeMounts": [MOUNT]}})], {"volumes": [OWN]}, False),
        ([services(registry=SQL)], {"volumes": [OWN], **mounting(mountPath="/feast-data")}, False),
        ([IN_OWN], {"volumes": [OWN], **mounting("sidecar")}, True),
        ([IN_OWN, services(offlineStore={"server": {}})], {"volumes": [OWN], **mounting("offline")}, True),
        ([IN_OWN], {"volumes": [{"name": "own"}], **mounting()}, True),
        # A patch can take a volume away too.
        ([services(registry=SQL)], {"volumes": [{"name": "feast-data", "$patch": "delete"}]}, True),
        ([IN_OWN, MOUNTED], {"volumes": [{"name": "own", "emptyDir": {}, "$patch": "replace"}]}, True),
        ([IN_OWN, MOUNTED], mounting(**{"$patch": "delete"}), True),
        (
            [services(onlineStore=on_claim("/own"), registry=SQL)],
            {"volumes": [{"name": "own", "emptyDir": {}}], **mounting()},
            True,
        ),
    ],
)
def test_data_is_where_the_patched_pod_keeps_it(spec, pod, is_lost):
    manifest = store(*spec, extensions(podPatch={"spec": pod}))

    found = in_empty_dir(Store(Identity("demo", "ml"), Spec.model_validate(manifest["spec"])))

    assert found == "the online store" * is_lost
    assert CLAIM not in render(secret(), manifest, default_storage_class=True)


@pytest.mark.parametrize("beside", [{"offlineStore": {"server": {}}}, {"registry": {"local": {"server": {}}}}])
def test_a_registry_is_on_a_volume_that_only_the_main_server_mounts(beside):
    in_own = services(registry={"local": {"persistence": {"file": {"path": "/own/registry.db"}}}})
    manifest = store(IN_OWN, services(registry=None), in_own, MOUNTED, services(**beside))

    assert in_empty_dir(Store(Identity("demo", "ml"), Spec.model_validate(manifest["spec"]))) == ""


@pytest.mark.parametrize("pod", [{"volumes": [None]}, {"volumes": 1}, {"containers": [{"volumeMounts": [{}]}]}])
def test_a_faulty_patch_is_named_also_where_the_place_of_data_is_checked(pod):
    assert "spec.extensions.podPatch.spec" in refusal(store(NIGHTLY, extensions(podPatch={"spec": pod})))


@pytest.mark.parametrize(("patch", "shares"), [({}, True), ({"replicas": 2}, False)])
def test_a_release_that_was_not_asked_for_keeps_a_users_claim_on_one_node(patch, shares):
    volumes = services(volumes=[{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}])
    pod = pod_of(render(*SECRETS, plain(volumes, patch))["Deployment/feast-demo"])

    assert ("podAffinity" in pod["affinity"]) == shares


def test_pods_that_overlap_on_the_default_claim_share_a_node():
    objects = render(store(services(deploymentStrategy={"type": "RollingUpdate"})), default_storage_class=True)

    (term,) = pod_of(objects["Deployment/feast-demo"])["affinity"]["podAffinity"][
        "requiredDuringSchedulingIgnoredDuringExecution"
    ]
    assert (term["labelSelector"]["matchLabels"], term["topologyKey"]) == (
        {"feast.dev/name": "demo"},
        "kubernetes.io/hostname",
    )


def test_a_pod_with_three_claims_has_an_empty_dir_for_its_configuration():
    spec = services(offlineStore=on_claim("/a"), onlineStore=on_claim("/b"), registry={"local": on_claim("/c")})
    pod = pod_of(render(store(spec))["Deployment/feast-demo"])

    (scratch,) = (it["name"] for it in pod["volumes"] if "emptyDir" in it)
    for container in (*pod["initContainers"], *pod["containers"]):
        assert {"name": scratch, "mountPath": pod["initContainers"][0]["args"][4]} in container["volumeMounts"]


def test_the_operators_runs_share_the_limit_on_releases_and_a_slow_one_stops_counting():
    now, (a, b, c, d) = [0], (Identity(name, "ml") for name in "abcd")
    places = Places(2, lambda: now[0])

    assert (places.lend([a]), places.lend([b, c]), places.lend([d])) == (1, 1, 0)
    for store_ in (a, b):
        places.note(store_, is_under_way=True)
    places.take_back([a, b, c, d])
    assert (places.free, places.lend([a, c])) == (0, 1)
    places.note(a, is_under_way=False)
    assert places.free == 1
    now[0] = 601
    assert places.free == 2
