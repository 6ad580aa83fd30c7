"""What is rendered for materializing and for batch engines, and how the program's output is read."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._observe.logs import Materialized, progress_in
from ansible_collections.feastops.k8s.plugins.module_utils._observe.masking import mask
from ansible_collections.feastops.k8s.plugins.module_utils._render.commands import only_materializes
from tests.support.manifests import REDIS, SHARED_STORES, SQL, extensions, secret, services, store
from tests.support.modules import leaks, pod_of, refusal, render, warnings

GIT = {"feastProjectDir": {"git": {"url": "https://git.example/a"}}}
RELEASED = GIT | services(onlineStore=REDIS, registry=SQL)
OWN_IMAGE = extensions(image="shop/feast") | services(securityContext={"runAsNonRoot": True})


def scheduled(*args):
    return extensions(jobs=[{"name": "fill", "schedule": "@daily", "args": list(args)}])


def cron_job(*patches):
    (found,) = (it for it in render(secret(), store(*patches)).values() if it["kind"] == "CronJob")
    return found


@pytest.mark.parametrize(("text", "seconds"), [("0s", 0), ("90m", 5400), ("1d12h", 129_600)])
def test_lookback_reaches_each_sort_of_schedule_and_no_server(text, seconds):
    asked = extensions(materialize={"lookback": text})
    variable = {"name": "FEAST_RUNTIME_LOOKBACK", "value": str(seconds)}

    assert f"FEAST_RUNTIME_LOOKBACK={seconds}" in pod_of(cron_job(asked))["containers"][0]["command"]
    for patches in ([RELEASED], [SHARED_STORES, scheduled("materialize-incremental")]):
        assert variable in pod_of(cron_job(asked, *patches))["containers"][0]["env"]
    before, after = (render(secret(), store(RELEASED, it))["Deployment/feast-demo"] for it in ({}, asked))
    assert before == after


@pytest.mark.parametrize("text", ["60", "-1h", "1.5h", "1w", "1h "])
def test_a_lookback_that_is_no_duration_is_refused(text):
    message = refusal(store(extensions(materialize={"lookback": text})))

    assert "spec.extensions.materialize.lookback: is not a duration; write one such as" in message


def test_the_jobs_of_a_cron_job_that_works_in_the_server_can_be_found_beside_a_users_labels():
    labels = cron_job({"extensions": {"labels": {"team": "ml"}}})["spec"]["jobTemplate"]["metadata"]["labels"]

    assert labels == {"team": "ml", "app.kubernetes.io/managed-by": "feast-operator"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("feast materialize-incremental $(date -u +'%Y-%m-%dT%H:%M:%S')", True),
        ("feast materialize -v a 2025-01-01 2025-02-01", True),
        ("feast materialize-incremental $(python end.py)", False),
        ("feast materialize-incremental 2030-01-01 && python push.py", False),
        ("feast materialize-incremental 2030-01-01\npython push.py", False),
        ("python materialize.py", False),
        (["--log-level", "info", "materialize-incremental"], True),
        (["feature-views", "describe", "materialize"], False),
    ],
)
def test_which_scheduled_commands_only_materialize(command, expected):
    patch = (
        scheduled(*command) if isinstance(command, list) else {"cronJob": {"containerConfigs": {"commands": [command]}}}
    )

    assert only_materializes(pod_of(cron_job(SHARED_STORES, patch))["containers"][0]) == expected


def test_output_is_masked_though_a_password_is_a_word_of_its_marks():
    def shown(text):
        return mask(text, {"feast", 'pa"ss'})

    report = (
        r'feast-materialized: {"views": [{"name": "a", "outcome": "failed", "error": "no pa\"ss"}], "notes": ["feast"]}'
    )
    output = b'feast-materialize: view a\nfeast-materialize: view b: pa"ss\nfeast-materialize: view c: pa"s'

    assert Materialized.of(report, shown).lines == ["view a: failed: no ***", "Note: ***"]
    assert progress_in(bytearray(output), shown) == "; last progress: view b: ***"
    assert (Materialized.of("feast-materialized: {}", shown), progress_in("Done!\n", shown)) == (None, "")


def with_engine(*patches, **settings):
    return secret(), store(OWN_IMAGE, extensions(featureStoreYaml={"batch_engine": settings}), *patches, namespace="ml")


@pytest.mark.parametrize(
    ("settings", "has_role", "words"),
    [
        (
            {"kuberay_conf": {"cluster_name": "r", "namespace": "ml"}},
            True,
            "ray_address: ray://r-head-svc.ml.svc:10001",
        ),
        ({"use_kuberay": True, "kuberay_conf": {"namespace": "ml"}}, True, "read every Secret of this namespace"),
        ({"kuberay_conf": {"cluster_name": "r"}}, False, "in the namespace default (kuberay_conf.namespace) you must"),
        ({"ray_address": "ray://r-head-svc.ml.svc:10001"}, False, None),
    ],
)
def test_kuberay_gets_rights_only_in_the_stores_namespace(settings, has_role, words):
    _secret, manifest = with_engine(type="ray.engine", **settings)

    assert ("Role/feast-demo-batch-engine" in render(manifest)) == has_role
    assert [words in it for it in warnings(manifest) if "KubeRay" in it] == [True] * bool(words)


@pytest.mark.parametrize(
    ("engine", "patch", "is_refused"),
    [
        ("k8s", SHARED_STORES, True),
        (
            "spark_application",
            extensions(featureStoreYaml={"offline_store": {"type": "postgres", "password": "${PW}"}}),
            True,
        ),
        ("k8s", extensions(featureStoreYaml={"registry": {"path": "s3://bucket/registry.db"}}), False),
        ("spark.engine", SHARED_STORES, False),
    ],
)
def test_an_engine_that_would_copy_credentials_gets_a_warning(engine, patch, is_refused):
    found = str(
        warnings(
            *with_engine(patch, type=engine, **({"image": "a"} if engine != "spark.engine" else {})), namespace="ml"
        )
    )

    assert ("into a ConfigMap" in found) == is_refused
    assert not leaks(found)


@pytest.mark.parametrize("engine", ["ray", "spark"])
def test_the_default_image_has_neither_engine(engine):
    found = warnings(store(extensions(featureStoreYaml={"batch_engine": {"type": f"{engine}.engine"}})))

    assert f"add feast[{engine}] to extensions.python.requirements" in str(found)
