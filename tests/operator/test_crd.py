"""Our CRD on a real API server."""

import itertools
import json

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._errors import spell
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.validation import blocks_of, validate, walk
from generate import deploy
from lab.errors import LabError
from tests.support.manifests import REDIS, SHARED_STORES, SQL, services, store
from tests.support.paths import CASES, ROOT
from tests.support.resources import OUR_CRD


def refusal(kube, manifest):
    try:
        kube.client.create(manifest, dry_run=True)
    except ApiError as error:
        return str(error)
    return ""


def test_the_files_under_deploy_are_not_stale():
    files = dict(deploy.files())
    assert {str(path.relative_to(ROOT)) for path in ROOT.glob("deploy/*/*")} == set(files)
    assert [name for name, text in files.items() if (ROOT / name).read_text() != text] == [], "run make generate"


def test_it_gives_the_verdicts_of_the_go_operators_crd(kube):
    verdicts = [json.loads(line) for line in (CASES / "verdicts.jsonl").read_text().splitlines()]
    assert len(verdicts) > 300
    wrong = [
        (verdict, refused)
        for verdict in verdicts
        if bool(refused := refusal(kube, store(namespace="default") | {"spec": verdict["spec"]})) == verdict["admitted"]
    ]
    assert wrong == []


def blocks(**choices):
    """Every block that can be made of these values, in which None stands for a missing key."""
    return [
        {key: value for key, value in zip(choices, values, strict=True) if value is not None}
        for values in itertools.product(*choices.values())
    ]


def with_each_key(*keys):
    return blocks(enabled=[True], extraConfig=[None, {}, *({key: "a"} for key in (*keys, "other"))])


FLAG, NAMED = [None, False, True], {"name": "a"}
CLAIM = {"create": {}, "mountPath": "/data"}
PATHS = [None, "", "a.db", "/a.db", "s3://b/a", "gs://b/a", "S3://b/a", "s3:/a"]
REPO_PATHS = ["/a", "/a/b.c", "/a/...", "/.a", "/", "a", "", "/a/", "//a", "/a/./b", "/a/..", "/.", "/a/.\n", "/a//b"]
POSTGRES = {"type": "postgres", "secretRef": NAMED}
CONNECTION, DATABASES = {"type": "postgres", "secret": "a"}, ["postgres", "mysql", "redis"]
ROLES = ("registry", "offline", "online")
URLS = [
    "https://a",
    "https://",
    "http://a",
    "",
    " https://a",
    *(f"https://a{it}" for it in " \t\n\v\x1f\x85\xa0\u2028é"),
]
# By the path in a spec. A step that ends in [] is a list of one item.
SAMPLES = {
    "": [
        *blocks(feastProject=["a", "0_a-B", "_a", "-a", "a b", "a.b", "", "é", "a\n"]),
        *blocks(
            replicas=[None, 1, 2],
            services=[
                None,
                *blocks(
                    scaling=[None, {}, {"autoscaling": {"maxReplicas": 2}}],
                    onlineStore=[None, {"persistence": {"file": {}}}, REDIS],
                    offlineStore=[None, {}, {"persistence": {"store": POSTGRES}}],
                ),
                *blocks(
                    scaling=[None, {"autoscaling": {"maxReplicas": 2}}],
                    registry=[
                        SQL,
                        {"remote": {"hostname": "a"}},
                        {"local": {}},
                        *({"local": {"persistence": {"file": file}}} for file in blocks(path=PATHS)),
                    ],
                ),
            ],
        ),
        *blocks(
            replicas=[2],
            services=[
                None,
                {"offlineStore": {}, "registry": {"remote": {"hostname": "a"}}},
                {"offlineStore": {"persistence": {"store": POSTGRES}}, "onlineStore": REDIS, "registry": SQL},
            ],
            extensions=[{"connections": it} for it in blocks(**{role: [None, CONNECTION] for role in ROLES})],
        ),
    ],
    "authz": blocks(kubernetes=[None, {}], oidc=[None, {}], noAuth=FLAG),
    "authz.oidc": blocks(issuerUrl=[None, *URLS]),
    "feastProjectDir": blocks(git=[None, {"url": "a"}], init=[None, {}], packaged=[None, {"featureRepoPath": "/a"}]),
    "feastProjectDir.git": blocks(url=["a"], featureRepoPath=[None, "", "a/b", "/a"]),
    "feastProjectDir.packaged": blocks(featureRepoPath=REPO_PATHS),
    "materialization": blocks(extraConfig=[None, {}, {"online_write_batch_size": "1"}, {"other": "1"}]),
    "mlflow": with_each_key(
        "enabled", "tracking_uri", "ui_url", "tracking_auth", "auto_log", "auto_log_entity_df", "entity_df_max_rows",
        "log_operations", "ops_experiment_suffix",
    ),
    "openlineage": with_each_key(
        "enabled", "transport_type", "transport_url", "transport_endpoint", "api_key", "consumer"
    ),
    "services.podDisruptionBudgets": blocks(minAvailable=[None, 0, "50%"], maxUnavailable=[None, 0, "50%"]),
    "services.ui.tls": blocks(secretRef=[None, {}, NAMED], disable=FLAG),
    "services.offlineStore.persistence": blocks(file=[None, {}], store=[None, POSTGRES]),
    "services.onlineStore.persistence": blocks(file=[None, {}], store=[None, POSTGRES]),
    "services.onlineStore.persistence.file": blocks(path=PATHS, pvc=[None, CLAIM]),
    "services.onlineStore.persistence.file.pvc": blocks(
        ref=[None, NAMED], create=[None, {}], mountPath=["/a", "a", "", "/a:b"]
    ),
    "services.registry": blocks(local=[None, {}], remote=[None, {"hostname": "a"}]),
    "services.registry.remote": blocks(hostname=[None, "", "a"], feastRef=[None, NAMED]),
    "services.registry.local.persistence": blocks(file=[None, {}], store=[None, POSTGRES | {"type": "sql"}]),
    "services.registry.local.persistence.file": blocks(
        path=PATHS, pvc=[None, CLAIM], s3_additional_kwargs=[None, {}, {"a": "b"}]
    ),
    "services.registry.local.server": blocks(
        grpc=FLAG, restAPI=FLAG, mcp=[None, {"enabled": False}, {"enabled": True}]
    ),
    "extensions.serviceAccount": blocks(name=[None, "", "a"], annotations=[None, {}, {"a": ""}]),
    "extensions.access.readers[]": blocks(
        kind=[None, "ServiceAccount"], name=[None, "", "a"], namespace=[None, "", "a"]
    ),
    "extensions.connections": [
        {role: it} for role in ROLES for it in blocks(type=DATABASES, secret=["a"], caSecret=[None, "a"])
    ],
    "extensions.connections.online": blocks(type=DATABASES, secret=[None, "", "a"]),
    "extensions.release.checks[]": blocks(features=[None, ["a:b"]], featureService=[None, "a"], entities=[{"id": [1]}]),
    "extensions.backup": blocks(
        claim=[None, "", "a"], url=[None, "", "s3://a"], s3_additional_kwargs=[None, {}, {"a": "b"}]
    ),
    "extensions.servers.online.httpRoute": blocks(parentRefs=[[], [NAMED]]),
    "extensions.jobs[]": blocks(name=["a"], schedule=["@daily"], args=[[], [""], ["apply"]]),
}  # fmt: skip


def stores_with_samples(path):
    for spec in SAMPLES[path]:
        for step in reversed(path.split(".") if path else ()):
            spec = {step.removesuffix("[]"): [spec] if step.endswith("[]") else spec}
        yield store(spec, namespace="default")


def python_verdicts(manifest):
    """For each rule in CEL that applies: its model, itself, its field, its message in the CRD, and if it holds."""
    for model, block, path in walk(Spec, manifest["spec"], ("spec",)):
        for rule in model.rules:
            if rule.cel:
                field = spell((*path, *rule.field.split(".")) if rule.field else path)
                yield model, rule, field, rule.summary or rule.message, rule.holds(block)


@pytest.mark.parametrize("path", SAMPLES)
def test_a_rule_in_cel_agrees_with_its_python_form(kube, path):
    for manifest in stores_with_samples(path):
        try:
            kube.client.create(manifest, dry_run=True)
            causes = []
        except ApiError as error:
            causes = error.causes or pytest.fail(str(error))
        broken = [(field, text) for _model, _rule, field, text, holds in python_verdicts(manifest) if not holds]
        assert len(causes) == len(broken), (manifest["spec"], causes, broken)
        for field, text in broken:
            assert any(it["field"] == field and it["message"].endswith(text) for it in causes), (manifest, causes)
        assert sorted(spell(problem.path) for problem in validate(manifest)[1]) == sorted(it for it, _text in broken)


def test_the_samples_meet_and_break_every_rule_that_is_written_twice():
    def rules(model):
        yield from ((model, rule) for rule in model.rules if rule.cel)
        for inner in filter(None, blocks_of(model).values()):
            yield from rules(inner)

    verdicts = {
        (model, rule, holds)
        for path in SAMPLES
        for manifest in stores_with_samples(path)
        for model, rule, _field, _text, holds in python_verdicts(manifest)
    }
    assert verdicts == {(model, rule, holds) for model, rule in rules(Spec) for holds in (True, False)}


def test_a_refusal_names_the_field_and_the_remedy(kube):
    refused = refusal(kube, store({"replicas": 2}, namespace="default"))
    assert "spec.services.onlineStore" in refused
    assert "set persistence.store" in refused


def test_the_top_level_of_the_spec_is_closed_even_without_validation(space):
    space.kubectl("create", "--validate=false", "-f-", given=store({"featurestore_state": "absent"}))
    assert space.get("FeatureStore", "demo")["spec"] == {"feastProject": "features", "replicas": 1}


def test_v1alpha1_is_served_without_the_newer_fields(space):
    early = {"apiVersion": "feast.dev/v1alpha1"}
    space.create(store(services(ui={})) | early)
    assert space.get("FeatureStore", "demo")["spec"]["services"] == {"ui": {}}
    with pytest.raises(LabError, match=r'unknown field "spec\.replicas"'):
        space.create(store({"replicas": 1}, name="other") | early)


def test_kubectl_scales_lists_and_explains(space):
    space.create(store(SHARED_STORES))
    space.kubectl("scale", "feast/demo", "--replicas=3")
    assert space.get("FeatureStore", "demo")["spec"]["replicas"] == 3
    assert space.kubectl("get", "feast", "-o=wide").split()[:5] == ["NAME", "STATUS", "AGE", "PROJECT", "MESSAGE"]
    assert "The web UI" in space.kubectl("explain", "featurestore.spec.services.ui")


def test_it_fits_a_client_side_apply(kube):
    kube.kubectl("apply", "-k", OUR_CRD.parent)
    live = json.loads(kube.kubectl("get", "crd", "featurestores.feast.dev", "-o=json"))
    applied = json.loads(live["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"])
    assert applied["spec"] == yaml.safe_load(OUR_CRD.read_text())["spec"]
