"""The extensions' own logic: patches, and the limits on what a store's author can do."""

import pytest

from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import call, config, config_text, pod_of, refusal, render

JOB = {"name": "nightly", "schedule": "@daily", "args": ["materialize-incremental"]}


def extended(*patches, **extensions):
    """Not by merging, which would drop the nulls of a patch."""
    manifest = store(*patches)
    manifest["spec"]["extensions"] = extensions
    return manifest


def patched_pod(spec):
    return pod_of(render(extended(podPatch={"spec": spec}))["Deployment/feast-demo"])


def names(items):
    return [item["name"] for item in items]


def test_an_empty_block_changes_nothing():
    assert render(extended()) == render(store())


def test_feature_store_yaml_is_merged_last_and_null_removes():
    patch = {"online_store": {"type": "acme.Store", "path": None}, "coerce_tz_aware": False}
    found = config(render(extended(featureStoreYaml=patch)))
    assert (found["online_store"], found["coerce_tz_aware"]) == ({"type": "acme.Store"}, False)


def test_a_pod_patch_merges_lists_by_their_keys():
    pod = patched_pod(
        {"containers": [{"name": "online", "env": [{"name": "A", "value": "b"}], "startupProbe": {"periodSeconds": 9}}]}
    )
    (online,) = pod["containers"]
    assert names(online["env"]) == ["TMP_FEATURE_STORE_YAML_BASE64", "A", "FEAST_RUNTIME_STORE"]
    assert (online["startupProbe"]["periodSeconds"], online["startupProbe"]["failureThreshold"]) == (9, 200)


def test_a_sidecar_goes_last_and_an_init_container_first_unless_the_patch_places_it():
    new = {"name": "new", "image": "new"}
    assert names(patched_pod({"containers": [new]})["containers"]) == ["online", "new"]
    assert names(patched_pod({"initContainers": [new]})["initContainers"]) == ["new", "feast-init", "feast-apply"]
    placed = patched_pod({"initContainers": [{"name": "feast-init"}, new]})
    assert names(placed["initContainers"]) == ["feast-init", "new", "feast-apply"]


def test_a_pod_patch_can_delete_and_replace():
    probe = {"$patch": "replace", "tcpSocket": {"port": 1}}
    pod = patched_pod(
        {
            "initContainers": [{"name": "feast-apply", "$patch": "delete"}],
            "containers": [{"name": "online", "readinessProbe": probe, "command": ["serve"]}],
        }
    )
    assert names(pod["initContainers"]) == ["feast-init"]
    assert (pod["containers"][0]["readinessProbe"], pod["containers"][0]["command"]) == (
        {"tcpSocket": {"port": 1}},
        ["serve"],
    )


def test_a_scheduled_job_gets_what_the_servers_pod_gets():
    spec = extended(
        SHARED_STORES, jobs=[JOB], image="acme/feast", serviceAccount={"name": "mine"}, labels={"team": "a"}
    )
    template = render(spec, secret())["CronJob/feast-demo-nightly"]["spec"]["jobTemplate"]["spec"]["template"]
    assert template["metadata"]["labels"] == {
        "app.kubernetes.io/managed-by": "feast-operator",
        "feast.dev/job-of": "demo",
        "team": "a",
    }
    assert template["spec"]["serviceAccountName"] == "mine"
    assert names(template["spec"]["initContainers"]) == ["feast-init"]
    (worker,) = template["spec"]["containers"]
    assert (worker["image"], worker["command"][-2:]) == ("acme/feast", ["materialize-incremental", "@now"])


def test_the_networks_policy_covers_the_lineage_server_too():
    lineage = {"openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {}}}}
    policy = render(extended(SHARED_STORES, lineage, networkPolicy={}), secret())["NetworkPolicy/feast-demo"]
    assert policy["spec"]["podSelector"]["matchExpressions"][0]["values"] == ["demo", "demo-lineage"]


@pytest.mark.parametrize(
    ("extensions", "remedy"),
    [
        ({"podPatch": {"metadata": {"name": "x"}}}, "podPatch.metadata.name: cannot be patched"),
        ({"podPatch": {"metadata": {"namespace": "x"}}}, "podPatch.metadata.namespace: cannot be patched"),
        ({"podPatch": {"metadata": {"ownerReferences": []}}}, "podPatch.metadata.ownerReferences: cannot be patched"),
        ({"podPatch": {"metadata": {"labels": {"feast.dev/name": "other"}}}}, "is one of ours"),
        ({"podPatch": {"metadata": {"labels": {"feast.dev/name": None}}}}, "is one of ours"),
        ({"podPatch": {"metadata": {"labels": {"$patch": "replace"}}}}, "removes our labels or the account"),
        ({"podPatch": {"metadata": None}}, "removes our labels or the account"),
        ({"podPatch": {"$patch": "delete"}}, "removes our labels or the account"),
        ({"podPatch": {"spec": {"serviceAccountName": "admin"}}}, "set extensions.serviceAccount.name"),
        (
            {"podPatch": {"spec": {"containers": [{"name": "online", "$patch": "delete"}]}}},
            "removes the container online",
        ),
        ({"podPatch": {"spec": {"containers": [{"name": "onlin", "args": ["a"]}]}}}, '"onlin" with no image'),
        ({"podPatch": {"spec": {"containers": [{"image": "a"}]}}}, "containers[0].name: is required"),
        ({"podPatch": {"spec": {"containers": [None]}}}, "containers[0]: is empty; write a mapping"),
        ({"podPatch": {"spec": {"$patch": "merge"}}}, "write replace or delete"),
        ({"podPatch": {"spec": {"hostAliass": []}}}, "did you mean hostAliases?"),
        ({"podPatch": {"containers": []}}, "podPatch.containers: unknown field"),
        ({"servers": {"online": {"service": {"type": "ExternalName"}}}}, "is not one of the known values"),
        ({"servers": {"ui": {"extraArgs": ["-v"]}}}, "servers.ui: is for a server that does not run"),
        ({"servers": {"online": {"ingress": {"host": ""}}}}, "ingress.host: is no host name"),
        ({"servers": {"online": {"route": {"host": "Bad Host"}}}}, "route.host: is no host name"),
        ({"servers": {"online": {"httpRoute": {"parentRefs": [{"name": ""}]}}}}, "parentRefs[0].name: is empty"),
        (
            {"servers": {"online": {"httpRoute": {"parentRefs": [{"name": "a"}], "hostnames": ["http://x"]}}}},
            "hostnames[0]: is no host name",
        ),
        ({"imagePullSecrets": [{}]}, "imagePullSecrets[0].name: is required"),
        ({"annotations": {"a b": "c"}}, "annotations.a b: is no valid key"),
        ({"labels": {"a": "c d"}}, "labels.a: has no valid label value"),
        ({"podPatch": {"spec": {"tolerations": [{"key": "a", "$patch": "delete"}]}}}, "list what should stay"),
        ({"serviceMonitor": {}, "servers": {"online": {"route": {}}}}, "the options openshift and service_monitors"),
        ({"jobs": [{**JOB, "schedule": ""}]}, "jobs[0].schedule: is empty"),
        ({"servers": {"registryRest": {}}}, "with restAPI: true"),
        ({"servers": {"online": {"httpRoute": {"parentRefs": []}}}}, "name a Gateway"),
        ({"serviceAccount": {"name": "a", "annotations": {"b": "c"}}}, "annotate that account yourself"),
        ({"serviceAccount": {"name": "feast-demo-cronjob"}}, "is one of the store's own accounts"),
        ({"serviceMonitor": {"interval": "often"}}, "is not a duration"),
        ({"networkPolicy": {"from": [{"podSelecter": {}}]}}, "did you mean podSelector?"),
        ({"jobs": [JOB]}, "cannot reach the files of spec.services.registry.local or spec.services.onlineStore"),
        ({"jobs": [JOB, JOB]}, "jobs[1].name: is that of an earlier job"),
        ({"jobs": [{**JOB, "name": "../x"}]}, "jobs[0].name: must be at most 41"),
        ({"jobs": [{**JOB, "args": ["feast", "apply"]}]}, "remove that word"),
        ({"jobs": [{**JOB, "shedule": "x"}]}, "jobs[0].shedule: unknown field; did you mean schedule?"),
    ],
)
def test_an_extension_past_its_limits_is_refused(extensions, remedy):
    assert remedy in refusal(extended(**extensions))


def test_a_servers_own_image_wins_over_the_default_one():
    pod = pod_of(render(extended(services(ui={"image": "own"}), image="default"))["Deployment/feast-demo"])
    assert [container["image"] for container in pod["initContainers"] + pod["containers"]] == ["default"] * 3 + ["own"]


def test_a_job_keeps_added_init_containers_and_no_other_sidecar():
    patch = {
        "initContainers": [{"name": "proxy", "image": "a", "restartPolicy": "Always"}],
        "containers": [{"name": "shipper", "image": "b"}],
    }
    pod = pod_of(
        render(extended(SHARED_STORES, jobs=[JOB], podPatch={"spec": patch}), secret())["CronJob/feast-demo-nightly"]
    )
    assert names(pod["initContainers"] + pod["containers"]) == ["proxy", "feast-init", "feast-0"]


def test_a_job_gets_the_patchs_labels_and_bears_a_patched_init_container():
    patch = {
        "metadata": {"labels": {"identity": "on"}},
        "spec": {"initContainers": [{"name": "feast-init", "volumeMounts": None}]},
    }
    cron_job = render(extended(SHARED_STORES, jobs=[JOB], podPatch=patch), secret())["CronJob/feast-demo-nightly"]
    assert cron_job["spec"]["jobTemplate"]["spec"]["template"]["metadata"]["labels"]["identity"] == "on"


def test_a_sidecar_does_not_cost_the_pod_its_right_to_write_to_a_claim():
    claim = services(onlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}})
    spec = extended(claim, podPatch={"spec": {"containers": [{"name": "a", "image": "b"}]}})
    assert pod_of(render(spec)["Deployment/feast-demo"])["securityContext"]["fsGroup"] == 1001


def test_feature_store_yaml_quotes_a_passwords_variable_and_reaches_the_lineage_server():
    lineage = {"openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {}}}}
    mount = services(onlineStore={"server": {"volumeMounts": [{"name": "feast-data", "mountPath": "/tmp"}]}})
    patch = {"online_store": {"password": "${PW}", "port": "${PORT}"}, "openlineage": {"consumer": {"new": 1}}}
    objects = render(extended(SHARED_STORES, lineage, mount, featureStoreYaml=patch), secret())
    assert "  password: '${PW}'\n  port: ${PORT}\n" in config_text(objects)
    found = config(objects, "Deployment/feast-demo-lineage")
    assert (found["openlineage"]["consumer"]["new"], "online_store" in found) == (1, False)
    assert [it["name"] for it in pod_of(objects["Deployment/feast-demo-lineage"])["volumes"]] == ["feast-runtime"]


def test_a_list_with_no_merge_key_is_replaced_with_or_without_the_directive():
    assert patched_pod({"tolerations": [{"$patch": "replace"}, {"key": "a"}]})["tolerations"] == [{"key": "a"}]


def test_feature_store_yaml_decides_whether_a_job_can_reach_the_stores():
    moved = {"online_store": {"type": "acme.Store"}, "registry": {"path": "s3://bucket/registry.db"}}
    assert "CronJob/feast-demo-nightly" in render(extended(jobs=[JOB], featureStoreYaml=moved))
    for block, path in (
        ({"online_store": {"type": "sqlite"}}, "onlineStore"),
        ({"registry": {"path": "r.db"}}, "registry"),
    ):
        message = refusal(extended(SHARED_STORES, jobs=[JOB], featureStoreYaml=block), secret())
        assert f"cannot reach the files of spec.services.{path}" in message


@pytest.mark.parametrize(
    ("more", "last"),
    [
        (["-v", "a"], "@now"),
        (["--views", "2024-01-01_v"], "@now"),
        (["20300101"], "20300101"),
        (["@now", "-va"], "-va"),
    ],
)
def test_a_job_gets_an_end_time_unless_it_has_one(more, last):
    job = {**JOB, "args": ["materialize-incremental", *more]}
    cron_job = render(extended(SHARED_STORES, jobs=[job]), secret())["CronJob/feast-demo-nightly"]
    assert pod_of(cron_job)["containers"][0]["command"][-1] == last


def test_a_jobs_settings_reach_its_cron_job_and_a_patched_init_container_keeps_its_resources():
    small, large = ({"limits": {"memory": size}} for size in ("1Gi", "4Gi"))
    patch = {"spec": {"initContainers": [{"name": "feast-init", "resources": small}]}}
    own = {**JOB, "name": "own", "resources": large, "deadline": 60, "timeZone": "Europe/Paris"}
    objects = render(extended(SHARED_STORES, jobs=[JOB, own], podPatch=patch), secret())
    assert pod_of(objects["CronJob/feast-demo-nightly"])["initContainers"][0]["resources"] == small
    spec = objects["CronJob/feast-demo-own"]["spec"]
    assert (spec["timeZone"], spec["jobTemplate"]["spec"]["activeDeadlineSeconds"]) == ("Europe/Paris", 60)
    assert pod_of(objects["CronJob/feast-demo-own"])["containers"][0]["resources"] == large


def test_a_certificate_that_openshift_issues_after_the_first_run_rolls_no_pod():
    def pod(*others):
        return render(extended(restartOnChange=True), *others, openshift=True)["Deployment/feast-demo"]

    own, issued = (secret("feast-demo-online-tls", **{"tls.crt": "a"}) for _ in range(2))
    issued["metadata"]["annotations"] = {"service.beta.openshift.io/originating-service-name": "feast-demo-online"}
    assert pod(issued) == pod() != pod(own)


@pytest.mark.parametrize(
    ("registry", "path", "is_shared"),
    [({"remote": {"hostname": "a:80"}}, "b:443", True), ({}, "${REGISTRY}", True), ({}, "${HOME}/registry.db", False)],
)
def test_a_job_can_reach_a_patched_registry_that_is_outside_the_pod(registry, path, is_shared):
    jobs = [{"name": "list", "schedule": "@daily", "args": ["entities", "list"]}]
    spec = extended(services(registry=registry or None), featureStoreYaml={"registry": {"path": path}}, jobs=jobs)
    result = call("featurestore_render", definition=spec, fails=not is_shared)
    assert ("cannot reach the files of spec.services.registry.local" in result.get("msg", "")) != is_shared
