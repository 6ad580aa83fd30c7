"""Each key of spec.extensions on a real API server: applied, settled, and gone again when it is removed."""

import json

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from tests.support.cluster import eventually, running
from tests.support.manifests import REDIS, SHARED_STORES, secret, services, store
from tests.support.modules import changes, pod_of
from tests.support.paths import CASES, api

BASE = (
    SHARED_STORES,
    services(ui={}, onlineStore={"server": {"metrics": True}}, registry={"local": {"server": {"restAPI": True}}}),
)
KINDS = (
    "deployments,services,serviceaccounts,cronjobs,roles,rolebindings,ingresses,networkpolicies,routes,httproutes,"
    "servicemonitors"
)
GATEWAY = {"parentRefs": [{"name": "public", "namespace": "gateways"}], "hostnames": ["rest.example.com"]}


@pytest.fixture(scope="module")
def full_cluster(tmp_path_factory):
    crds = api("route"), api("servicemonitor"), CASES / "apis" / "httproute.yaml"
    with running(tmp_path_factory.mktemp("cluster"), *crds) as cluster:
        yield cluster


@pytest.fixture
def full(full_cluster):
    """A namespace of a cluster that has every optional API."""
    return full_cluster.new_namespace()


def extended(**extensions):
    return secret(), store(*BASE, {"extensions": extensions})


def snapshot(space):
    items = json.loads(space.kubectl("get", KINDS, "-l", "feast.dev/name=demo", "-o", "json"))["items"]
    for item in items:
        item["metadata"] = {key: item["metadata"].get(key) for key in ("name", "labels", "annotations")}
        (item["metadata"]["annotations"] or {}).pop("deployment.kubernetes.io/revision", None)
        item.pop("status", None)
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in items}


def pod(objects):
    return pod_of(objects["Deployment/feast-demo"])


def container(objects, name):
    return next(it for it in pod(objects)["containers"] if it["name"] == name)


PRIORITY_CLASS = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "high"},
    "value": 1,
}
KEYS = {
    "image": (
        {"image": "registry.example.com/feast:1"},
        lambda found: {it["image"] for it in pod(found)["containers"] + pod(found)["initContainers"]},
        {"registry.example.com/feast:1"},
    ),
    "imagePullSecrets, priorityClassName": (
        {"imagePullSecrets": [{"name": "pull"}], "priorityClassName": "high"},
        lambda found: [
            (it["imagePullSecrets"], it["priorityClassName"])
            for it in (pod(found), pod_of(found["CronJob/feast-demo"]))
        ],
        [([{"name": "pull"}], "high")] * 2,
    ),
    "labels, annotations": (
        {"labels": {"team": "fraud"}, "annotations": {"example.com/cost": "42"}},
        lambda found: {
            (it["metadata"]["labels"]["team"], it["metadata"]["annotations"]["example.com/cost"])
            for it in (*found.values(), found["Deployment/feast-demo"]["spec"]["template"])
        },
        {("fraud", "42")},
    ),
    "serviceAccount.annotations": (
        {"serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn"}}},
        lambda found: found["ServiceAccount/feast-demo"]["metadata"]["annotations"]["eks.amazonaws.com/role-arn"],
        "arn",
    ),
    "serviceAccount.name": (
        {"serviceAccount": {"name": "default"}},
        lambda found: (
            pod(found)["serviceAccountName"],
            found["RoleBinding/feast-demo"]["subjects"][0]["name"],
            "ServiceAccount/feast-demo" in found,
        ),
        ("default", "default", False),
    ),
    "extraArgs": (
        {"servers": {"online": {"extraArgs": ["--no-access-log"]}}},
        lambda found: container(found, "online")["command"][-1],
        "--no-access-log",
    ),
    "service": (
        {"servers": {"online": {"service": {"type": "LoadBalancer", "annotations": {"lb": "internal"}}}}},
        lambda found: [
            dig(found["Service/feast-demo-online"], *it) for it in (("spec", "type"), ("metadata", "annotations", "lb"))
        ],
        ["LoadBalancer", "internal"],
    ),
    "ingress": (
        {"servers": {"ui": {"ingress": {"host": "ui.example.com", "className": "nginx", "tlsSecretName": "cert"}}}},
        lambda found: found["Ingress/feast-demo-ui"]["spec"],
        {
            "ingressClassName": "nginx",
            "tls": [{"hosts": ["ui.example.com"], "secretName": "cert"}],
            "rules": [
                {
                    "host": "ui.example.com",
                    "http": {
                        "paths": [
                            {
                                "path": "/",
                                "pathType": "Prefix",
                                "backend": {"service": {"name": "feast-demo-ui", "port": {"number": 443}}},
                            }
                        ]
                    },
                }
            ],
        },
    ),
    "route": (
        {"servers": {"ui": {"route": {"host": "ui.example.com"}}, "registry": {"route": {}}}},
        lambda found: (
            found["Route/feast-demo-ui"]["spec"]["host"],
            found["Route/feast-demo-registry"]["spec"]["tls"]["termination"],
        ),
        ("ui.example.com", "passthrough"),
    ),
    "httpRoute": (
        {"servers": {"registryRest": {"httpRoute": GATEWAY}}},
        lambda found: found["HTTPRoute/feast-demo-registry-rest"]["spec"]["rules"][0]["backendRefs"][0]["name"],
        "feast-demo-registry-rest",
    ),
    "networkPolicy": (
        {"networkPolicy": {"from": [{"namespaceSelector": {}}]}},
        lambda found: found["NetworkPolicy/feast-demo"]["spec"]["ingress"][0]["from"],
        [
            {"podSelector": {"matchExpressions": [{"key": "feast.dev/name", "operator": "In", "values": ["demo"]}]}},
            {"podSelector": {"matchLabels": {"feast.dev/job-of": "demo"}}},
            {"namespaceSelector": {}},
        ],
    ),
    "serviceMonitor": (
        {"serviceMonitor": {"labels": {"release": "prometheus"}, "interval": "15s"}},
        lambda found: [
            (it["metadata"]["labels"]["release"], it["spec"]["endpoints"][0]["interval"])
            for it in [found["ServiceMonitor/feast-demo-online"]]
        ],
        [("prometheus", "15s")],
    ),
    "jobs": (
        {
            "jobs": [
                {"name": "nightly", "schedule": "0 3 1 1 *", "timeZone": "Etc/UTC", "args": ["apply"], "deadline": 60}
            ]
        },
        lambda found: (
            sorted(name for name in found if "cronjob" in name.lower()),
            found["CronJob/feast-demo-nightly"]["spec"]["concurrencyPolicy"],
            pod_of(found["CronJob/feast-demo-nightly"])["containers"][0]["command"][-2:],
        ),
        (["CronJob/feast-demo-nightly"], "Forbid", ["feast", "apply"]),
    ),
    "restartOnChange": (
        {"restartOnChange": True},
        lambda found: list(found["Deployment/feast-demo"]["spec"]["template"]["metadata"]["annotations"]),
        ["feast.dev/sources-digest"],
    ),
    "podPatch": (
        {
            "podPatch": {
                "spec": {
                    "containers": [
                        {"name": "online", "livenessProbe": None},
                        {"name": "proxy", "image": "proxy:1", "resources": {"limits": {"cpu": "0.5"}}},
                    ]
                }
            }
        },
        lambda found: ("livenessProbe" in container(found, "online"), container(found, "proxy")["resources"]),
        (False, {"limits": {"cpu": "500m"}}),
    ),
    "featureStoreYaml": (
        {"featureStoreYaml": {"coerce_tz_aware": False}},
        lambda found: container(found, "online")["env"][0]["valueFrom"]["secretKeyRef"]["key"],
        "feature_store.yaml.base64",
    ),
}


@pytest.mark.parametrize("key", KEYS)
def test_a_key_is_applied_settles_and_is_pruned(full, key):
    extensions, read, expected = KEYS[key]
    # Without the class, the pods would be refused, and status would move on to say so.
    full.kubectl("apply", "-f-", given=PRIORITY_CLASS)
    full.deploy(secret(), store(*BASE))
    eventually(lambda: full.names("ReplicaSet"))
    before = snapshot(full)

    preview = full.deploy(*extended(**extensions), check=True)
    assert changes(full.deploy(*extended(**extensions))) == changes(preview) != []
    assert read(after := snapshot(full)) == expected
    assert after != before

    with full.kube.audit() as requests:
        assert not full.deploy(*extended(**extensions))["changed"]
    assert [request for request in requests if request.is_write] == []

    full.deploy(secret(), store(*BASE))
    assert snapshot(full) == before


@pytest.mark.parametrize(
    ("extensions", "message"),
    [
        ({"servers": {"ui": {"route": {}}}}, "servers.ui.route: needs OpenShift's Route API"),
        ({"servers": {"ui": {"httpRoute": GATEWAY}}}, "servers.ui.httpRoute: needs the Gateway API"),
        ({"serviceAccount": {"name": "nobody"}}, "serviceAccount.name: there is no ServiceAccount"),
        ({"servers": {"ui": {"ingress": {"host": "a", "className": "A B"}}}}, "ingressClassName: Invalid value"),
        ({"priorityClassName": "no spaces"}, "priorityClassName: Invalid value"),
    ],
)
def test_what_the_cluster_cannot_give_is_refused_before_any_write(space, extensions, message):
    with space.kube.audit() as requests:
        assert message in space.deploy(*extended(**extensions), fails=True)["msg"]
    assert [request for request in requests if request.is_stored] == []


def test_external_addresses_reach_status_and_a_client_configuration(space):
    servers = {
        "online": {"ingress": {"host": "online.example.com", "tlsSecretName": "cert"}},
        "registry": {"service": {"type": "LoadBalancer"}},
    }
    result = space.deploy(*extended(servers=servers))
    assert result["stores"][0]["status"]["externalAddresses"] == {"onlineStore": "https://online.example.com"}

    assigned = json.dumps({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}})
    space.kubectl("patch", "service", "feast-demo-registry", "--subresource=status", "--type=merge", "-p", assigned)
    addresses = {"onlineStore": "https://online.example.com", "registry": "http://lb.example.com:80"}
    (found,) = space.info(client_ca_path="/ca.crt")["stores"]
    assert found["external_addresses"] == addresses
    outside = yaml.safe_load(found["external_client_config"])
    assert outside["online_store"] == {"path": "https://online.example.com", "type": "remote", "cert": "/ca.crt"}
    assert outside["registry"] == {"path": "lb.example.com:80", "registry_type": "remote"}

    assert not space.deploy(*extended(servers=servers))["changed"]
    assert space.status()["externalAddresses"] == addresses


def test_an_existing_account_is_left_untouched_also_by_removal(space):
    space.kubectl("create", "serviceaccount", "mine")
    before = space.get("ServiceAccount", "mine")
    space.deploy(*extended(serviceAccount={"name": "mine"}, labels={"team": "fraud"}))
    binding = f"feast:{space.name}:demo:kubernetes"
    assert space.get("ClusterRoleBinding", binding)["subjects"][0]["name"] == "mine"
    space.remove()
    assert space.get("ServiceAccount", "mine") == before
    assert space.get("ClusterRoleBinding", binding) is None


def test_the_operators_account_cannot_be_borrowed(space):
    space.kubectl("create", "serviceaccount", "operator")
    space.kubectl("label", "serviceaccount", "operator", "app.kubernetes.io/name=feast-operator")
    assert "is the operator's own" in space.deploy(*extended(serviceAccount={"name": "operator"}), fails=True)["msg"]


def test_no_extension_reaches_outside_the_namespace_or_changes_rights(space):
    space.deploy(secret(), store(*BASE))
    rights = {name: space.get("Role", name)["rules"] for name in space.names("Role")}
    labels = {"rbac.authorization.k8s.io/aggregate-to-view": "true", "feast.dev/name": "other", "feast.dev/job-of": "x"}
    with space.kube.audit() as requests:
        result = space.deploy(*extended(labels=labels, annotations={"feast.dev/discovery": "{}"}))
    assert {request.namespace for request in requests if request.is_write} == {space.name}
    assert {name: space.get("Role", name)["rules"] for name in space.names("Role")} == rights
    assert space.names("Service", "feast.dev/name=other") == []
    assert "feast.dev/name" not in space.get("CronJob")["spec"]["jobTemplate"]["spec"]["template"]["metadata"]["labels"]
    assert space.get("Deployment")["spec"]["selector"] == {"matchLabels": {"feast.dev/name": "demo"}}
    assert sum("is one of ours" in warning for warning in result["warnings"]) == 3


@pytest.mark.parametrize(("restart", "expected"), [(True, ["configured Deployment/feast-demo"]), (False, [])])
def test_restart_on_change_rolls_the_pods_once_for_a_changed_source(space, restart, expected):
    spec = store(
        services(onlineStore={"server": {"envFrom": [{"secretRef": {"name": "cloud"}}]}}),
        {"extensions": {"restartOnChange": restart}},
    )
    space.deploy(secret("cloud", KEY="canary-one"), spec)
    assert changes(space.deploy(secret("cloud", KEY="canary-two"), spec)) == expected
    assert not space.deploy(spec)["changed"]


@pytest.mark.parametrize(
    "server",
    [
        {"envFrom": [{"secretRef": {"name": "login"}, "prefix": "DB_"}]},
        {"env": [{"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "PASSWORD"}}}]},
    ],
    ids=["envFrom", "env"],
)
def test_the_pods_roll_for_a_secret_behind_a_variable_of_the_configuration(space, server):
    spec = store(services(onlineStore=REDIS | {"server": server}))
    settings = secret(redis="connection_string: redis:6379,password=${DB_PASSWORD}\n")
    space.deploy(settings, secret("login", PASSWORD="canary-one", OTHER="1"), spec)
    first = space.get("Deployment")["spec"]["template"]

    space.deploy(secret("login", PASSWORD="canary-one", OTHER="2"), spec)
    assert space.get("Deployment")["spec"]["template"] == first
    space.deploy(secret("login", PASSWORD="canary-two", OTHER="2"), spec)

    assert space.get("Deployment")["spec"]["template"] != first
    assert not space.deploy(spec)["changed"]


def test_info_shows_a_jobs_last_success(space):
    space.deploy(*extended(jobs=[{"name": "nightly", "schedule": "0 3 1 1 *", "args": ["apply"]}]))
    assert space.info(query="[0].jobs[].[name, last_success]")["result"] == [["nightly", None]]
    done = "2030-01-01T03:00:00Z"
    space.kube.client.patch(
        space.ref("CronJob", "feast-demo-nightly"), {"status": {"lastSuccessfulTime": done}}, "status"
    )
    assert space.info(query="[0].jobs[].last_success")["result"] == [done]


def test_the_outside_configuration_follows_routes_of_both_kinds(full):
    servers = {"offline": {"route": {"host": "offline.example.com"}}, "registry": {"httpRoute": GATEWAY}}
    full.deploy(secret(), store(*BASE, services(offlineStore={"server": {}}), {"extensions": {"servers": servers}}))
    found = yaml.safe_load(full.info(client_ca_path="/ca.crt")["stores"][0]["external_client_config"])
    tls = {"cert": "/ca.crt"}
    assert (
        found["offline_store"]
        == {"type": "remote", "host": "offline.example.com", "port": 443, "scheme": "https"} | tls
    )
    assert found["registry"] == {"registry_type": "remote", "path": "rest.example.com:443", "is_tls": True} | tls


def test_the_monitor_follows_the_cron_job_and_pruning_comes_last_but_for_status(full):
    full.deploy(store(services(ui={})))
    edited = store(services(onlineStore={"server": {"metrics": True}}), {"cronJob": {"schedule": "@daily"}})
    with full.kube.audit() as requests:
        full.deploy(edited)
    writes = [(it.verb, it.resource) for it in requests if it.is_stored and it.namespace == full.name]
    assert writes[-5:-3] == [("patch", "cronjobs"), ("patch", "servicemonitors")]
    assert sorted(writes[-3:-1]) == [("delete", "routes"), ("delete", "services")]
    assert writes[-1] == ("patch", "configmaps")
