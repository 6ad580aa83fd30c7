"""What `extensions.release` refuses, and what it changes in a store's objects."""

import json
import re

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.extensions import Release
from ansible_collections.feastops.k8s.plugins.module_utils._spec.release import poll_seconds
from tests.support.features import check
from tests.support.manifests import extensions, services, store
from tests.support.modules import call, files_in, pod_of, refusal, render
from tests.support.paths import ROOT
from tests.support.releases import RATE, SECRETS, plain, released

JOB = {"name": "nightly", "schedule": "@daily"}
BUCKET = {"local": {"persistence": {"store": None, "file": {"path": "s3://bucket/registry.db"}}}}


def commands(*lines):
    return {"cronJob": {"containerConfigs": {"commands": lines}}}


def template(*patches, **settings):
    return render(*SECRETS, released(*patches, **settings))["Deployment/feast-demo"]["spec"]["template"]


def revision(*patches, **settings):
    return template(*patches, **settings)["metadata"]["annotations"]["feast.dev/revision"]


def warnings(manifest):
    return call("featurestore_render", definition=[*SECRETS, manifest]).get("warnings", [])


@pytest.mark.parametrize(
    ("manifest", "field", "remedy"),
    [
        (released({"feastProjectDir": None}), "spec.extensions.release", "featurestore_repository=PATH"),
        (released(services(onlineStore=None)), "spec.extensions.release", "services.onlineStore; use a database"),
        (released(services(registry=None)), "spec.extensions.release", "use a database"),
        (
            released(services(registry={"local": None, "remote": {"hostname": "hub:80"}})),
            "spec.extensions.release",
            "set services.registry.local",
        ),
        (released(services(runFeastApplyOnInit=True)), "spec.services.runFeastApplyOnInit", "remove it"),
        (released(services(disableInitContainers=True)), "spec.services.disableInitContainers", "remove it"),
        (released(services(deploymentStrategy={"type": "Recreate"})), "deploymentStrategy.type", "remove it"),
        (released(commands("date", "feast apply")), "containerConfigs.commands[1]", "only a release"),
        (released(commands("cd x && feast -c repo --log-level=info teardown")), "commands[0]", "only a release"),
        (released(extensions(jobs=[JOB | {"args": ["apply"]}])), "spec.extensions.jobs[0]", "only a release"),
        (released(extensions(jobs=[JOB | {"args": ["-c", ".", "teardown"]}])), "jobs[0]", "only a release"),
        (
            released(extensions(podPatch={"spec": {"initContainers": [{"name": "a", "command": ["feast", "apply"]}]}})),
            "spec.extensions.podPatch",
            "only a release",
        ),
        (released(materializeFrom="last week"), "release.materializeFrom", "such as 2025-01-31"),
        (released(pollInterval="5 minutes"), "release.pollInterval", "such as 30s"),
        (released(checks=[check()]), "release.checks[0]", "list features"),
        (released(checks=[check("conv_rate")]), "checks[0].features[0]", "view:feature"),
        (released(checks=[check(RATE, featureService="all")]), "release.checks[0]", "featureService"),
        (released(checks=[check(RATE, entities={"driver_id": 1001})]), "checks[0].entities", "{driver_id: [1001]}"),
        (released(checks=[check(RATE, entities={"a": [1], "b": [1, 2]})]), "checks[0].entities", "one length"),
    ],
)
def test_what_a_release_cannot_work_with_is_refused(manifest, field, remedy):
    message = refusal(*SECRETS, manifest)

    assert field in message
    assert remedy in message


def test_an_empty_block_is_enough_also_with_a_bucket():
    manifest = plain(services(registry=BUCKET), extensions(release={}))

    objects = render(*SECRETS, manifest)

    assert [it["name"] for it in pod_of(objects["Deployment/feast-demo"])["initContainers"]] == ["feast-init"]
    assert "feast apply" not in str(objects["CronJob/feast-demo"])
    assert "materialize-incremental" in str(objects["CronJob/feast-demo"])
    assert warnings(manifest) == []


def test_the_count_never_changes_the_pods_and_one_pod_is_replaced_by_rolling():
    autoscaled = services(scaling={"autoscaling": {"maxReplicas": 3}})
    strategy = render(*SECRETS, released())["Deployment/feast-demo"]["spec"]["strategy"]

    assert template() == template({"replicas": 2}) == template(autoscaled)
    assert (strategy["type"], strategy["rollingUpdate"]["maxUnavailable"]) == ("RollingUpdate", 0)


def test_a_revision_follows_the_image_and_the_configuration_and_not_what_only_steers_a_release():
    others = [
        revision(extensions(image="example.com/feast:1")),
        revision(extensions(featureStoreYaml={"coerce_tz_aware": False})),
        revision(services(onlineStore={"server": {"env": [{"name": "STAGE", "value": "live"}]}})),
        revision({"feastProjectDir": {"git": {"featureRepoPath": "other"}}}),
    ]

    assert len({revision(), *others}) == 5
    assert template(checks=[check(RATE)], allowDeletion=["old"], pollInterval="1h") == template()


def test_the_jobs_get_all_of_the_projects_runtime_in_a_config_map_that_kubectl_can_apply():
    objects = render(*SECRETS, released(extensions(backup={"schedule": "@daily", "url": "s3://backups/feast"})))
    (volume,) = (it for it in pod_of(objects["CronJob/feast-demo-backup"])["volumes"] if it["name"] == "feast-runtime")
    mounted = files_in(objects[f"ConfigMap/{volume['configMap']['name']}"])

    files = [it for it in (ROOT / "runtime").rglob("*.py") if "feast_probe" not in str(it.relative_to(ROOT))]

    assert mounted.pop("registry_file.py") == mounted["feast_programs/registry_file.py"]
    assert mounted == {str(it.relative_to(ROOT / "runtime")): it.read_text() for it in files}
    # kubectl copies each object into an annotation, with six characters for each of these.
    assert max(len(re.sub("[<>&]", "......", json.dumps(it))) for it in objects.values()) < 256 * 1024


@pytest.mark.parametrize(("text", "seconds"), [("", 300), ("1h30m", 5400), ("45s", 45), ("0s", 10)])
def test_the_poll_interval_is_a_duration(text, seconds):
    assert poll_seconds(Release.of(pollInterval=text)) == seconds


def test_a_store_that_names_a_released_one_may_not_apply_to_its_project():
    hub = released(services(registry={"local": {"server": {}}}))
    remote, quiet = services(registry={"remote": {"feastRef": {"name": "demo"}}}), services(runFeastApplyOnInit=False)

    for patches in ([], [quiet, {"cronJob": {"schedule": "@daily"}}]):
        assert "applying here would undo that" in refusal(*SECRETS, hub, store(remote, *patches, name="client"))
    for patch in (quiet, {"feastProject": "another"}):
        assert "Deployment/feast-client" in render(*SECRETS, hub, store(remote, patch, name="client"))
