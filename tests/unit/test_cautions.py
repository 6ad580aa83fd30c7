"""Stores that deploy and cannot work as their author meant get a warning. Their near neighbours get none."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._spec.feast_versions import NEEDS, version_of
from tests.support.manifests import NO_AUTH, REDIS, SHARED_STORES, SQL, extensions, secret, services, store
from tests.support.modules import config, leaks, pod_of, refusal, render, warnings
from tests.support.paths import CASES

PUBLISHED = "quay.io/feastdev/feature-server"
NON_ROOT = services(securityContext={"runAsNonRoot": True})
JOBS = extensions(jobs=[{"name": "fill", "schedule": "@daily", "args": ["materialize-incremental"]}])
ISTIO = services(podAnnotations={"sidecar.istio.io/inject": "true"})
GIT = {"feastProjectDir": {"git": {"url": "https://git.example/a"}}}


def cron(**settings):
    return {"cronJob": {"containerConfigs": settings}}


def image(tag):
    return NON_ROOT | extensions(image=f"{PUBLISHED}:{tag}")


def online(type_):
    return services(onlineStore={"persistence": {"store": {"type": type_, "secretRef": {"name": "stores"}}}})


def offline(**settings):
    return extensions(featureStoreYaml={"offline_store": {"type": "mssql", **settings}}, image="shop/feast") | NON_ROOT


@pytest.mark.parametrize(
    ("patches", "words"),
    [
        (
            [cron(commands=["feast", "apply"])],
            "each item is a whole command line, so the container feast-0 runs `feast`",
        ),
        ([cron(commands=["/bin/sh", "-c", "feast apply"])], "each item is a whole command line"),
        ([cron(commands=["feast apply", "materialize-incremental 2030-01-01"])], "the container feast-1 runs"),
        ([cron(commands=["feast apply", "ls", "python fill.py"])], None),
        ([cron(resources={"limits": {"memory": "6Gi"}})], "go to kubectl, and not to Feast"),
        ([cron(resources={"limits": {"memory": "128Mi", "cpu": "100m"}})], None),
        ([cron(env=[{"name": "AWS_REGION", "value": "a"}])], "containerConfigs.env: goes to kubectl"),
        ([cron(env=[{"name": "https_proxy", "value": "a"}])], None),
        ([cron(image=f"{PUBLISHED}:0.66.0")], "is Feast's, which has no kubectl"),
        ([cron(image="example.com/kubectl:1")], None),
        ([{"feastProjectDir": {"init": {"template": "aws"}}}], "aws asks questions, which nobody can answer in a pod"),
        ([{"feastProjectDir": {"init": {"template": "clickhouse"}}}], "is not in Feast, so the container feast-init"),
        ([{"feastProjectDir": {"init": {"template": "local"}}}], None),
        ([offline(connection_string="mssql://me:canary-1@db")], None),
        ([offline(connection_string="Server=db;PWD=canary-1")], None),
        ([offline(type="shop.OfflineStore", password="canary-1")], None),
        ([offline(type="shop.OfflineStore", private_key="/keys/a.pem", use_password=True)], None),
        ([SHARED_STORES, JOBS, ISTIO], "their pods get a sidecar through sidecar.istio.io/inject"),
        ([SHARED_STORES, JOBS, ISTIO, extensions(jobPods={"annotations": {"sidecar.istio.io/inject": "false"}})], None),
        ([extensions(ipv6=True), services(onlineStore={"server": {"metrics": True}})], "does not reach the metrics'"),
        (
            [image("0.63.0"), {"dataQualityMonitoring": {}}],
            "needs Feast 0.64, and the container feast-apply has 0.63.0",
        ),
        ([image("0.64.1@sha256:0"), {"dataQualityMonitoring": {}}], None),
        ([image("0.62.0"), GIT], "needs git, which the image"),
        ([image("0.55.0")], "the oldest that is tested is 0.58"),
        ([image("0.65.0"), services(ui={}, securityContext={"runAsUser": 7, "runAsGroup": 7})], "needs Feast 0.66"),
        (
            [online("cassandra")],
            "has no driver for cassandra, so Feast fails when it loads that; add feast[cassandra] to",
        ),
        ([online("cassandra"), NON_ROOT, extensions(image="shop/feast:1")], None),
        ([{"mlflow": {"enabled": True}}], "has no library for mlflow, so nothing is logged to MLflow"),
    ],
)
def test_a_store_gets_its_one_warning_or_none(patches, words):
    stores = secret()
    stores["stringData"]["cassandra"] = "hosts: [a]"
    found = warnings(store(*patches), stores)
    assert [words in it for it in found] == ([True] if words else []), found
    assert not leaks(str(found))


def test_each_setting_of_the_table_is_noticed_in_some_case_on_an_old_image():
    oldest = "mirror.example.com/feature-server:0.55.0"
    found = "\n".join(
        it for case in CASES.glob("stores/*.yaml") for it in warnings(src=case, feature_server_image=oldest)
    )
    metrics = {"enabled": True, "categories": {"audit_logging": True}}
    others = [
        {"featureStoreYaml": {block: {"type": type_}}}
        for block, types in {
            "online_store": ("hybrid", "mongodb", "milvus", "scylladb", "chronon", "pinecone"),
            "offline_store": ("oracle", "hybrid"),
            "batch_engine": ("flink.engine", "spark_application", "trino.engine"),
        }.items()
        for type_ in types
    ]
    newer = {"type": "milvus", "uri": "a", "num_partitions": 1, "mutation_timeout": 1}
    others.append({"featureStoreYaml": {"online_store": newer, "offline_server": {}}})
    more = services(
        ui={}, securityContext={"runAsUser": 7, "runAsGroup": 7}, onlineStore={"serving": {"metrics": metrics}}
    )
    more["mlflow"] = {"enabled": True, "uiUrl": "https://mlflow.example.com"}
    for settings in others:
        found += "\n".join(warnings(store(more, {"extensions": settings}), feature_server_image=oldest))
    assert [need.setting for need in NEEDS if f"{need.setting}: needs Feast 0.{need.since[1]}," not in found] == []


@pytest.mark.parametrize(
    ("name", "version"),
    [
        (f"{PUBLISHED}:0.61.2", (0, 61, 2)),
        ("mirror.example.com:5000/ml/feature-server:v0.60.0-gpu@sha256:0", (0, 60, 0)),
        (f"{PUBLISHED}@sha256:0", None),
        (f"{PUBLISHED}:latest", None),
        ("shop/feature-server:0.1.0", None),
        ("shop/recommender:0.61.0", None),
    ],
)
def test_a_tag_tells_the_version_only_of_feasts_own_image(name, version):
    assert version_of(name) == version


def test_a_variable_that_one_server_lacks_is_named_with_its_container():
    def about(path="${DB_USER}", *documents, **ui):
        spec = services(registry=SQL, ui=ui, onlineStore={"server": {"env": [{"name": "DB_USER", "value": "a"}]}})
        sql = secret(sql=f"path: postgresql://{path}@db/a")
        return warnings(store(spec, services(runFeastApplyOnInit=False)), sql, *documents)

    source = [{"secretRef": {"name": "login"}, "prefix": "DB_"}]
    (warning,) = about()
    assert warning.startswith("spec.services.ui.env: the container ui lacks DB_USER, which feature_store.yaml uses")
    assert about("${DB_USER}", secret("login", NAME="a"), envFrom=source) == [warning]
    assert about("${DB_USER}", secret("login", USER="a"), envFrom=source) == about(envFrom=source) == []
    assert ["give DB_USER a default, a form that Feast keeps as text" in it for it in about("${DB_USER:-a}")] == [True]
    assert about("$DB_USER") == [warning]
    assert "hunter" not in str(found := about("me:${hunter}"))
    assert len(found) == 2


def test_what_looks_like_a_variable_inside_a_password_is_not_shown():
    stores = secret(mysql='password: "a${CANARY}b"')
    assert warnings(store(online("mysql")), stores) == []


def test_with_no_custom_ca_oidc_trusts_the_clusters_bundle():
    def trusted(custom):
        metadata = {"name": "odh-trusted-ca-bundle", "labels": {"config.openshift.io/inject-trusted-cabundle": "true"}}
        bundle = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"odh-ca-bundle.crt": custom}}
        objects = render(store({"authz": {"oidc": {"issuerUrl": "https://login.example.com"}}}), bundle)
        return config(objects)["auth"]["ca_cert_path"].rpartition("/")[2]

    assert [trusted("\n"), trusted("a certificate\n")] == ["ca-bundle.crt", "odh-ca-bundle.crt"]


@pytest.mark.parametrize("path", [">\n  postgresql://db/a\n", "$DB_URL/a", "postgresql+${DRIVER}://db/a"])
def test_a_real_database_is_within_a_jobs_reach_however_its_url_is_written(path):
    assert "CronJob/feast-demo-fill" in render(
        store(SHARED_STORES, JOBS), secret(redis="type: redis", sql=f"path: {path}")
    )


def test_a_key_of_the_oidc_secret_that_is_not_used_is_named():
    spec = store({"authz": {"oidc": {"secretRef": {"name": "login"}}}})
    found = warnings(spec, secret("login", auth_discovery_url="a", clientid="a", CLIENT_SECRET="a", DB_PASSWORD="a"))
    assert found == [
        "spec.authz.oidc.secretRef: the key CLIENT_SECRET is not used; did you mean client_secret?",
        "spec.authz.oidc.secretRef: the key clientid is not used; did you mean client_id?",
    ]


def test_on_openshift_a_registry_with_both_protocols_has_no_certificate_for_rest():
    (warning,) = warnings(store(services(registry={"local": {"server": {"restAPI": True}}})), openshift=True)
    assert "clients of feast-demo-registry-rest cannot verify it" in warning


def test_on_openshift_a_route_does_not_trust_the_users_own_certificate():
    (warning,) = warnings(store(services(ui={"tls": {"secretRef": {"name": "own"}}})), openshift=True)
    assert "spec.services.ui.tls: its Route trusts only OpenShift's service CA" in warning
    assert warnings(store(services(ui={})), openshift=True) == []


@pytest.mark.parametrize(
    ("spec", "data", "path"),
    [
        ({}, {"sql": "path: sqlite:////tmp/registry.db"}, "spec.services.registry.local"),
        (online("milvus"), {"milvus": "path: online.db"}, "spec.services.onlineStore"),
        (online("qdrant"), {"qdrant": "location: ':memory:'"}, "spec.services.onlineStore"),
        (online("hybrid"), {"hybrid": "online_stores: [{type: sqlite, conf: {}}]"}, "spec.services.onlineStore"),
    ],
)
def test_a_database_that_is_a_file_in_the_pod_is_out_of_a_jobs_reach(spec, data, path):
    stores = secret()
    stores["stringData"] |= data
    assert f"cannot reach the files of {path};" in refusal(store(SHARED_STORES, spec, JOBS), stores)
    assert f"cannot reach the files of {path};" in refusal(
        store(SHARED_STORES, spec, GIT, extensions(release={})), stores
    )
    assert f"{path}: is a file in the pod, so each replica" in str(
        warnings(store(SHARED_STORES, spec, {"replicas": 2}), stores)
    )


def test_a_job_has_a_deadline_its_own_annotations_and_the_users_claim_near_the_servers():
    volume = {"name": "own", "persistentVolumeClaim": {"claimName": "own"}}
    mounting = services(
        volumes=[volume], onlineStore={"server": {"volumeMounts": [{"name": "own", "mountPath": "/own"}]}}
    )
    own = extensions(jobPods={"annotations": {"sidecar.istio.io/inject": "false"}, "labels": {"feast.dev/name": "a"}})
    stores = secret(redis="connection_string: a", sql="path: sqlite:////own/registry.db")

    objects = render(store(SHARED_STORES, JOBS, ISTIO, mounting, own), stores)

    job, servers = (
        objects["CronJob/feast-demo-fill"]["spec"]["jobTemplate"]["spec"],
        objects["Deployment/feast-demo"]["spec"],
    )
    assert [it["template"]["metadata"]["annotations"]["sidecar.istio.io/inject"] for it in (job, servers)] == [
        "false",
        "true",
    ]
    assert "feast.dev/name" not in job["template"]["metadata"]["labels"]
    assert job["activeDeadlineSeconds"] == 12 * 3600
    (rule,) = job["template"]["spec"]["affinity"]["podAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert rule["podAffinityTerm"]["labelSelector"] == servers["selector"]


def test_with_ipv6_each_server_gets_the_form_that_it_takes():
    spec = store(NO_AUTH, services(onlineStore=REDIS, offlineStore={"server": {}}, ui={}), extensions(ipv6=True))
    commands = {
        it["name"]: it["command"] for it in pod_of(render(spec, secret())["Deployment/feast-demo"])["containers"]
    }
    assert {name: it[it.index("-h") + 1] for name, it in commands.items()} == {
        "online": "[::]",
        "offline": "[::]",
        "ui": "::",
    }


@pytest.mark.parametrize(
    ("patch", "advice"),
    [
        (services(ui={"server": {"logLevel": "info"}}), "put its keys directly under spec.services.ui"),
        (services(offlineStore={"remote": {"hostname": "a"}}), "remove it, or use one of persistence, server"),
        (services(ui={"persistence": {"file": {}}}), "remove it, or use one of"),
        (extensions(servers={"ui": {"ingress": {"host": "a", "path": "/"}}}), "remove it, or use one of host"),
        (extensions(servers={"ui": {"service": {"host": "a"}}}), "remove it, or use one of type"),
        (services(onlineStore={"persistence": {"store": REDIS["persistence"]["store"] | {"path": "a"}}}), "remove it,"),
        (services(ui={"replicas": 2}), "remove it, as there is only spec.replicas, for the whole store"),
        ({"env": []}, "each part has its own, so put it in the one that you mean: "),
        (services(onlineStore={"server": {"secretRef": {"name": "a"}}}), "unknown field; "),
        (services(onlineStore={"server": {"path": "a"}}), "unknown field; "),
        (services(onlineStore={"logLevel": "info"}), "move it under spec.services.onlineStore.server"),
        (services(registry={"server": {}}), "move it under spec.services.registry.local"),
        ({"onlineStore": {}}, "move it under spec.services"),
        ({"image": "a"}, "move it under spec.extensions"),
    ],
)
def test_advice_never_moves_a_key_to_another_part_of_the_store(patch, advice):
    message = refusal(store(patch))
    assert advice in message
    assert ("move it under" in message.replace("remove", "")) == advice.startswith("move")


@pytest.mark.parametrize(("version", "count"), [("0.66.0", 1), ("0.67.0", 0)])
def test_replicas_of_an_offline_server_that_keeps_a_read_in_memory_get_a_warning(version, count):
    offline = services(
        offlineStore={"server": {}, "persistence": {"store": {"type": "spark", "secretRef": {"name": "s"}}}}
    )
    found = warnings(secret(), secret("s", spark="{}"), store(SHARED_STORES, offline, image(version), {"replicas": 2}))
    assert sum("three calls that must reach one pod" in it for it in found) == count
