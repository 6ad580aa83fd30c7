"""With no CRD, a spec is judged as the CRD judges it, and each fault is reported with its place and a remedy."""

import json
import re

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import leaves
from ansible_collections.feastops.k8s.plugins.module_utils._spec.embedded import TYPES
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.validation import ONLY_IN_V1, blocks_of
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import call, refusal, render
from tests.support.paths import CASES, OUTSIDE, needs_outside

VERDICTS = [json.loads(line) for line in (CASES / "verdicts.jsonl").read_text().splitlines()]
ANY_KEY = dict.fromkeys(("redis", "sql", "postgres", "settings"), "") | dict.fromkeys(
    ("api_key", "connection_string"), "x"
)


def named_fields(message):
    return re.findall(r"^FeatureStore .*?\): (\S+):", message, re.MULTILINE)


def is_under(path, parent):
    return path == parent or path.startswith((f"{parent}.", f"{parent}["))


def test_every_recorded_verdict_of_the_crd_is_ours_too():
    wrong = []
    for verdict in VERDICTS:
        spec = verdict["spec"]
        names = {name for path, name in leaves(spec) if path[-1] == "name" and "ecretRef" in str(path[-2])}
        secrets = [secret(name, **ANY_KEY) for name in names]
        result = call("featurestore_render", definition=[{**store(), "spec": spec}, *secrets], fails=None)
        # The probe for a wrong type is {"a": "b"}. The server blames that key, and we the field that holds it.
        blamed = [field.removesuffix(".a") for field in verdict["fields"]]
        right_field = any(is_under(ours, it) for ours in named_fields(result.get("msg", "")) for it in blamed)
        if ("resources" in result) != verdict["admitted"] or not (verdict["admitted"] or right_field):
            wrong.append((verdict["what"], verdict["fields"], result.get("msg")))
    assert len(VERDICTS) == 306
    assert wrong == []


def test_all_faults_come_at_once_with_the_file_and_the_spelling(tmp_path):
    spec = store(
        {"replicas": 2, "feastProject": "a b"},
        services(
            registry={"local": {"server": {"restApi": True}}, "remote": {"hostname": "h"}},
            tolerations=[{"key": "a", "efect": "NoSchedule"}],
            ui={"resources": {"limits": {"memory": "1GB"}}, "env": [{"name": "PORT", "value": 80}]},
        ),
    )
    (path := tmp_path / "store.yaml").write_text("# a comment\n" + yaml.safe_dump(spec))
    lines = call("featurestore_render", src=path, fails=True)["msg"].splitlines()
    assert all(line.startswith(f"FeatureStore default/demo ({path}:2): spec.") and "; " in line for line in lines)
    assert sorted(named_fields("\n".join(lines))) == [
        "spec.feastProject",
        "spec.services.onlineStore",
        "spec.services.registry",
        "spec.services.registry.local.server.restApi",
        "spec.services.tolerations[0].efect",
        "spec.services.ui.env[0].value",
        "spec.services.ui.resources.limits.memory",
    ]


def test_settings_of_servers_that_do_not_run_are_reported_in_a_fixed_order():
    servers = {name: {"extraArgs": ["-v"]} for name in ("offline", "registry", "registryRest", "ui")}
    found = named_fields(refusal(store({"extensions": {"servers": servers}})))
    assert found == [f"spec.extensions.servers.{name}" for name in servers]


LINEAGE = {"openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {}}}}
REFUSED = [
    (
        {"feastProjectDir": {"git": {"url": "u", "subPath": "x"}}},
        "git.subPath: unknown field; did you mean featureRepoPath?",
    ),
    ({"feastProjectDir": {"packaged": {"featureRepoPath": "/opt/repo/"}}}, "write /opt/repo"),
    ({"feast_project": "p"}, "spec.feast_project: unknown field; did you mean feastProject?"),
    ({"tolerations": []}, "spec.tolerations: unknown field here; move it under spec.services"),
    (services(replicas=2), "spec.services.replicas: unknown field here; move it under spec"),
    (services(onlineStore={"image": "x"}), "move it under spec.services.onlineStore.server"),
    (services(ui={"logLevel": "DEBUG"}), "write 'debug', 'info', 'warning', 'error' or 'critical'"),
    (services(ui={"resources": {"limits": {"cpu": 0.5}}}), 'put it in quotes, as "0.5", or write 500m'),
    (services(resourceClaims=[{"name": "a"}, {"name": "a"}]), "resourceClaims[1]: repeats the name"),
    (services(volumes=[{"name": "a", "nfs": {"path": "/"}}]), "volumes[0].nfs.server: is required"),
    ({"cronJob": {"failedJobsHistoryLimit": 2**31}}, "is out of range"),
    ({"extensions": {"alerts": {"errorPercent": 100}}}, "errorPercent: is too large; write 99 or less"),
    ({"extensions": {"access": {"readers": [{"kind": "ServiceAccount"}]}}}, "readers[0]: needs kind and name"),
    (services(onlineStore={"disabled": True}), "leaves no server to run"),
    (services(registry={"remote": {"feastRef": {"name": "demo"}}}), "names this store itself"),
    (services(registry={"remote": {"feastRef": {"name": "hub"}}}), "FeatureStore default/hub was not found"),
    (services(ui={"tls": {"secretRef": {}}}), "spec.services.ui.tls.secretRef.name: is required"),
    (LINEAGE, "lineageServer: needs a SQL database"),
    (LINEAGE, "lineageServer: needs a registry to read"),
    ({"authz": {"oidc": {}}}, "names no provider"),
    (
        {"feastProjectDir": {"packaged": {"featureRepoPath": "/feast-data"}}},
        "overlaps /feast-data/features/feature_repo",
    ),
    (SHARED_STORES, 'onlineStore.persistence.store.secretRef: Secret "stores" was not found in namespace default'),
    ({"batchEngine": {"configMapRef": {"name": "engine"}}}, 'ConfigMap "engine" was not found'),
    # The Go operator crashes on these, or can never write their status.
    ({"openlineage": {"enabled": True, "extraConfig": {"enabled": "true"}}}, 'cannot hold "enabled"'),
    ({"materialization": {"extraConfig": {"online_write_batch_size": "1"}}}, 'cannot hold "online_write_batch_size"'),
    (
        services(onlineStore={"serving": {"metrics": {"enabled": True, "categories": {"enabled": True}}}}),
        "is no category",
    ),
    (services(registry={"local": {"persistence": {"file": {"s3_additional_kwargs": {"a": "b"}}}}}), "needs a path"),
    ({"authz": {"kubernetes": {"roles": ["feast-demo"]}}}, "is the name of one of the store's own Roles"),
]


@pytest.mark.parametrize(("spec", "remedy"), REFUSED)
def test_a_fault_gets_its_remedy(spec, remedy):
    assert remedy in refusal(store(spec))


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"spec": None}, "spec.feastProject: is required"),
        ({"apiVersion": "feast.dev/v2"}, "apiVersion: is missing or unknown; write feast.dev/v1"),
        ({"services": {}}, "services: unknown field here; move it under spec"),
        ({"metadata": {"name": "demo", "namepace": "ml"}}, "metadata.namepace: unknown field; did you mean namespace?"),
        ({"metadata": {}}, "metadata.name: is required"),
        ({"metadata": {"name": "a.b"}}, "cannot be part of a Service's name"),
        ({"metadata": {"name": "a" * 47}}, "use at most 46 characters"),
        ({"apiVersion": "feast.dev/v1alpha1", "spec": {"feastProject": "p", "replicas": 1}}, "change apiVersion"),
    ],
)
def test_a_fault_around_the_spec_gets_its_remedy(change, remedy):
    assert remedy in refusal(store() | change)


def test_the_longest_names_fit_their_objects():
    rest = services(registry={"local": {"server": {"restAPI": True}}})
    assert "CronJob/feast-" + "a" * 46 in render(store(name="a" * 46))
    assert f"Service/feast-{'a' * 43}-registry-rest" in render(store(rest, name="a" * 43))
    assert "use at most 43 characters" in refusal(store(rest, name="a" * 44))


def test_a_faulty_value_does_not_hide_faults_that_only_the_whole_spec_shows():
    spec = store({"replicas": "x", "authz": {"kubernetes": {"roles": ["feast-demo"]}}})
    assert named_fields(refusal(spec)) == ["spec.replicas", "spec.authz.kubernetes.roles[0]"]


def test_a_misplaced_password_is_not_repeated():
    spec = store(
        {"replicas": "canary-pw"}, services(ui={"logLevel": "canary-pw", "env": "canary-pw", "tls": "canary-pw"})
    )
    assert len(named_fields(message := refusal(spec))) == 4
    assert "canary" not in message


CUSTOM = {"image": "registry.example.com/feast:1"}
NON_ROOT = {"runAsNonRoot": True}
WARNED = [
    (
        services(onlineStore={"server": CUSTOM}, securityContext=NON_ROOT),
        "differs from the image of the init containers",
    ),
    (services(disableInitContainers=True), "nothing writes the rendered feature_store.yaml"),
    (services(ui={"metrics": True}), "spec.services.ui.metrics: has no effect"),
    (services(offlineStore={"server": {"workerConfigs": {"workers": 2}}}), "workerConfigs: has no effect"),
    (services(podDisruptionBudgets={"maxUnavailable": 1}), "podDisruptionBudgets: has no effect"),
    (services(ui={"tls": {"disable": True, "secretRef": {"name": "a"}}}), "tls.secretRef: has no effect"),
    ({"batchEngine": {"configMapKey": "x"}}, "batchEngine: has no effect"),
    ({"authz": {"noAuth": True}, "extensions": {"servers": {"online": {"ingress": {"host": "a"}}}}}, "under noAuth"),
    ({"extensions": {"serviceMonitor": {}}}, "serviceMonitor: has no effect"),
]


@pytest.mark.parametrize(("spec", "text"), WARNED)
def test_what_is_legal_and_hurts_gets_one_warning(spec, text):
    (warning,) = call("featurestore_render", definition=store(spec))["warnings"]
    assert text in warning


def test_a_key_left_empty_is_ignored_with_a_warning():
    result = call("featurestore_render", name="demo", spec="feastProject: p\nservices:\n  ui:\n")
    assert "spec.services.ui: has no value, so it is ignored; write {}" in result["warnings"][0]
    assert "feast-demo-ui" not in [item["metadata"]["name"] for item in result["resources"]]


@pytest.mark.parametrize(
    "spec",
    [
        {},
        SHARED_STORES,
        services(onlineStore={"server": CUSTOM}, initImage=CUSTOM["image"], securityContext=NON_ROOT),
        {
            "feastProjectDir": {
                "git": {"url": "ssh://git@git.example.com:22/x", "configs": {"a": "https://me:${TOKEN}@h/"}}
            }
        },
    ],
)
def test_a_sound_spec_gets_no_warning(spec):
    assert "warnings" not in call("featurestore_render", definition=[store(spec), secret()])


@needs_outside
@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("field-postgres-minio-subpath", "did you mean featureRepoPath?"),
        ("field-packaged-redis-cluster-gitops", "write /feast-data-customize/features"),
    ],
)
def test_public_manifests_that_the_crd_refuses_get_their_fix(name, remedy):
    assert call("featurestore_render", src=OUTSIDE / "refused" / f"{name}.yaml", fails=True)["msg"].endswith(remedy)


@needs_outside
def test_the_models_have_exactly_the_fields_of_the_go_operators_crd():
    def theirs(schema, path=""):
        for key, inner in schema.get("items", schema).get("properties", {}).items():
            yield f"{path}{key}"
            yield from theirs(inner, f"{path}{key}.")

    def ours(model, path=""):
        for key, inner in blocks_of(model).items():
            yield f"{path}{key}", inner
            yield from ours(inner, f"{path}{key}.") if inner else ()

    crd = yaml.load((OUTSIDE / "apis" / "featurestore.yaml").read_text(), yaml.CSafeLoader)
    v1, alpha = (set(theirs(it["schema"]["openAPIV3Schema"]["properties"]["spec"])) for it in crd["spec"]["versions"])
    modelled = {path: inner for path, inner in ours(Spec) if not path.startswith("extensions")}
    blocks = {"", *(path for path, inner in modelled.items() if inner)}
    assert {path for path in v1 if path.rpartition(".")[0] in blocks} == set(modelled)
    assert {path.rpartition(".")[2] for path in v1 - set(modelled)} <= {key for it in TYPES.values() for key in it}
    assert {path for path in v1 - alpha if path.rpartition(".")[0] in {"", *alpha}} == set(ONLY_IN_V1) - {"extensions"}


@pytest.mark.parametrize(
    "spec",
    [
        SHARED_STORES,
        services(registry={"remote": {"feastRef": {"name": "hub"}}}),
        {"extensions": {"servers": {"online": {"route": {"host": "a.example.com"}}}}},
    ],
)
def test_what_a_cluster_might_have_is_refused_with_word_that_none_was_asked(spec):
    assert "no cluster was asked" in refusal(store(spec))
