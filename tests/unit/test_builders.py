"""Where we render something other than the Go operator does. Its recordings cover all the rest."""

import pytest
import yaml

from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import config, pod_of, refusal, render

CLAIM = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}}
REGISTRY = services(registry={"local": {"server": {}}})
LINEAGE = "Deployment/feast-demo-lineage"


def lineage(server=None, **consumer):
    return {
        "openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {"server": server}, **consumer}}
    }


def client_config(objects):
    return yaml.safe_load(objects["ConfigMap/feast-demo-client"]["data"]["feature_store.yaml"])


def test_a_disabled_store_mounts_nothing():
    objects = render(store(REGISTRY, services(onlineStore={"disabled": True, **CLAIM})))
    assert [it["name"] for it in pod_of(objects["Deployment/feast-demo"])["volumes"]] == ["feast-data", "feast-runtime"]
    assert config(objects)["online_store"]["path"] == "/feast-data/online_store.db"
    assert not any(key.startswith("PersistentVolumeClaim") for key in objects)


def test_git_settings_are_sorted_arguments_and_no_part_of_the_script():
    def init(**git):
        objects = render(store({"feastProjectDir": {"git": {"url": "u", **git}}}))
        return pod_of(objects["Deployment/feast-demo"])["initContainers"][0]["args"]

    hostile = init(url="https://h/?a&b", ref="main; id", configs={"b.b": "A: b", 'url."x".insteadOf': "y", "a.a": "1"})
    assert hostile[0] == init()[0]
    assert hostile[-5:] == ["https://h/?a&b", "main; id", "a.a=1", "b.b=A: b", "url.x.insteadOf=y"]


def test_the_default_rights_are_the_go_operators_and_no_auth_needs_none_across_the_cluster():
    assert render(store())["Role/feast-demo-cronjob"]["rules"][-1] == {
        "apiGroups": [""],
        "resources": ["pods/exec"],
        "verbs": ["create"],
    }
    assert all("namespace" in item["metadata"] for item in render(store({"authz": {"noAuth": True}})).values())


def test_no_auth_false_is_the_default_mode():
    assert render(store({"authz": {"noAuth": False}})) == render(store())


def test_only_services_that_exist_are_published():
    objects = render(store(services(registry={"local": {"server": {"grpc": False, "restAPI": True}}})))
    assert "Service/feast-demo-registry" not in objects
    assert "registry" not in client_config(objects)


def test_the_lineage_server_reaches_the_registry_at_its_real_address_with_its_certificate_alone():
    tls = services(registry={"local": {"server": {"tls": {"secretRef": {"name": "cert"}}}}})
    objects = render(store(tls, lineage(connectionStringSecretRef={"name": "stores"})), secret(connection_string="db"))
    found, pod = config(objects, LINEAGE), pod_of(objects[LINEAGE])
    assert found["registry"] == client_config(objects)["registry"]
    assert found["registry"]["path"] == "feast-demo-registry.default.svc.cluster.local:443"
    assert found["auth"] == {"type": "kubernetes"}
    assert pod["serviceAccountName"] == "feast-demo"
    assert pod["volumes"][0]["secret"] == {"secretName": "cert", "items": [{"key": "tls.crt", "path": "tls.crt"}]}


def test_the_lineage_server_without_a_database_of_its_own_opens_the_sql_registry_with_its_credentials():
    credentials = services(onlineStore={"server": {"envFrom": [{"secretRef": {"name": "pg"}}]}})
    objects = render(store(SHARED_STORES, REGISTRY, credentials, lineage()), secret())
    assert config(objects, LINEAGE)["registry"] == config(objects)["registry"]
    assert pod_of(objects[LINEAGE])["containers"][0]["envFrom"] == [{"secretRef": {"name": "pg"}}]


def test_the_lineage_server_honours_each_of_its_fields():
    server = {
        "tls": {"secretRef": {"name": "cert"}},
        "logLevel": "debug",
        "imagePullPolicy": "Never",
        "nodeSelector": {"pool": "lineage"},
        "volumeMounts": [{"name": "extra", "mountPath": "/extra"}],
    }
    shared = services(volumes=[{"name": "extra", "emptyDir": {}}], securityContext={"runAsUser": 5})
    objects = render(store(SHARED_STORES, shared, lineage(server)), secret())
    pod = pod_of(objects[LINEAGE])
    (container,) = pod["containers"]
    assert container["command"][3:8] == ["--drain=10", "--check-tokens", "feast", "--log-level", "DEBUG"]
    assert container["args"] == ["--key", "/tls/lineage/tls.key", "--cert", "/tls/lineage/tls.crt", "-p", "6580"]
    assert (container["imagePullPolicy"], pod["nodeSelector"]) == ("Never", {"pool": "lineage"})
    assert [volume["name"] for volume in pod["volumes"]] == ["lineage-tls", "extra", "feast-runtime"]
    assert pod["securityContext"]["runAsUser"] == 5
    assert objects["Service/feast-demo-lineage"]["spec"]["ports"][0]["port"] == 443
    assert config(objects)["openlineage"]["transport_url"] == "https://feast-demo-lineage.default.svc.cluster.local:443"


def test_the_cron_jobs_own_node_selector_is_honoured():
    spec = store(
        services(nodeSelector={"a": "1", "b": "1"}), {"cronJob": {"containerConfigs": {"nodeSelector": {"b": "2"}}}}
    )
    assert pod_of(render(spec)["CronJob/feast-demo"])["nodeSelector"] == {"a": "1", "b": "2"}


def test_init_containers_get_resources_where_every_server_has_some():
    def resources(**servers):
        pod = pod_of(render(store(services(onlineStore={"server": limited}, **servers)))["Deployment/feast-demo"])
        return [container.get("resources") for container in pod["initContainers"]]

    limited = {"resources": {"limits": {"memory": "1Gi"}}}
    assert resources() == [limited["resources"]] * 2
    assert resources(offlineStore={"server": {}}) == [None, None]


RESTRICTED = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
GROUP = {"fsGroup": 1001, "fsGroupChangePolicy": "OnRootMismatch"}
OWN_IMAGE = services(initImage="registry.example.com/feast:1")


@pytest.mark.parametrize(
    ("patches", "options", "expected"),
    [
        ([], {}, RESTRICTED),
        ([services(onlineStore=CLAIM)], {}, RESTRICTED | GROUP),
        ([services(onlineStore=CLAIM)], {"openshift": True}, {"runAsNonRoot": True}),
        ([services(securityContext={"runAsUser": 5})], {"openshift": True}, {"runAsNonRoot": True, "runAsUser": 5}),
        ([services(onlineStore=CLAIM, securityContext={})], {}, RESTRICTED | GROUP),
        ([services(onlineStore=CLAIM, securityContext={"runAsNonRoot": True})], {}, RESTRICTED | GROUP),
        ([services(onlineStore=CLAIM, securityContext={"fsGroup": 5})], {}, RESTRICTED | {"fsGroup": 5}),
        ([services(onlineStore=CLAIM), OWN_IMAGE], {}, GROUP),
        ([services(onlineStore=CLAIM)], {"feature_server_image": "mirror.example.com/feast@sha256:0"}, GROUP),
        ([OWN_IMAGE], {}, None),
        ([], {"feature_server_image": "mirror.example.com/feast:1"}, None),
        ([OWN_IMAGE, services(securityContext={"runAsUser": 5})], {}, {**RESTRICTED, "runAsUser": 5}),
        ([services(securityContext={"runAsUser": 0})], {}, {"runAsUser": 0}),
        ([{"extensions": {"podPatch": {"spec": {"containers": [{"name": "a", "image": "b"}]}}}}], {}, None),
        ([{"extensions": {"podPatch": {"spec": {"securityContext": {"runAsUser": 0}}}}}], {}, {"runAsUser": 0}),
    ],
)
def test_a_pod_is_hardened_only_where_that_cannot_stop_it(patches, options, expected):
    pod = pod_of(render(store(*patches), **options)["Deployment/feast-demo"])
    assert pod.get("securityContext") == expected
    hardened = {"securityContext" in container for container in pod["initContainers"] + pod["containers"]}
    assert hardened == {"runAsNonRoot" in (expected or {})}


def test_a_patch_can_take_the_group_away():
    manifest = store(services(onlineStore=CLAIM))
    manifest["spec"]["extensions"] = {"podPatch": {"spec": {"securityContext": {"fsGroup": None}}}}
    assert pod_of(render(manifest)["Deployment/feast-demo"])["securityContext"] == RESTRICTED


def test_default_images_come_from_options_then_the_environment(monkeypatch):
    def images(**options):
        objects = render(store(), **options)
        return [pod_of(objects[f"{kind}/feast-demo"])["containers"][0]["image"] for kind in ("Deployment", "CronJob")]

    monkeypatch.setenv("RELATED_IMAGE_FEATURE_SERVER", "env/feast")
    monkeypatch.setenv("RELATED_IMAGE_CRON_JOB", "env/kubectl")
    assert images() == ["env/feast", "env/kubectl"]
    assert images(feature_server_image="option/feast", cron_job_image="option/kubectl") == [
        "option/feast",
        "option/kubectl",
    ]


def test_stores_whose_objects_share_a_name_are_refused():
    assert "ServiceAccount default/feast-a-cronjob is also an object of" in refusal(
        store(name="a"), store(name="a-cronjob")
    )


@pytest.mark.parametrize(
    ("hub", "cause"),
    [
        ({}, "has no registry server"),
        (services(registry={"local": {"server": {"grpc": False, "restAPI": True}}}), "has gRPC off"),
    ],
)
def test_a_feast_ref_needs_a_grpc_registry(hub, cause):
    user = store(services(registry={"remote": {"feastRef": {"name": "hub"}}}))
    assert cause in refusal(user, store(hub, name="hub"), openshift=True)
