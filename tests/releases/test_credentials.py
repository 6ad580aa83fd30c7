"""New credentials reach the pods of the revision that serves, whatever becomes of a release."""

import base64

import pytest

from tests.support.manifests import extensions, secret, services
from tests.support.pod_faults import hanging, reporting
from tests.support.releasing import dealt, only
from tests.support.samples import in_turn

FROM_LOGIN = services(onlineStore={"server": {"envFrom": [{"secretRef": {"name": "login"}}]}})
SCHEDULED = extensions(jobs=[{"name": "fill", "schedule": "0 0 29 2 *", "args": ["materialize-incremental"]}])


@pytest.fixture(params=in_turn("connect", ["in the settings", "behind a variable"]))
def connect(request, space, site):
    """A function that gives Redis's address and password to the store."""

    def connect(address, password):
        text = f"{address},password={password}"
        redis = "connection_string: " + (text if request.param == "in the settings" else "${REDIS}")
        for item in (secret(redis=redis, sql=f"path: {site.registry['path']}\n"), secret("login", REDIS=text)):
            space.kube.client.apply(item | {"metadata": item["metadata"] | {"namespace": space.name}})

    connect("redis:6379", "canary-one")
    return connect


def config_of(workload):
    """Return the name of the Secret with a workload's configuration."""
    spec = workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]
    variables = {it["name"]: it for it in spec["initContainers"][0]["env"]}
    return variables["TMP_FEATURE_STORE_YAML_BASE64"]["valueFrom"]["secretKeyRef"]["name"]


@only("playbook")
@pytest.mark.parametrize("restarts", [False, True])
def test_a_new_password_rolls_the_pods_with_no_release_and_a_new_address_is_one(runner, site, connect, restarts):
    manifest = site.released(site.push(), FROM_LOGIN, extensions(restartOnChange=restarts))
    first, servers = runner.release(manifest), runner.servers

    connect("redis:6379", "canary-two")
    assert runner.release(manifest) == first
    assert (runner.steps, runner.servers != servers) == (["apply"], True)
    connect("other:6379", "canary-two")

    assert runner.release(manifest)["revision"] != first["revision"]
    assert runner.steps == ["apply", "apply"]


@dealt("restarts", [False, True])
def test_a_new_password_does_not_wait_for_a_release_that_fails(runner, site, kubelet, connect, restarts):
    patches, space = (FROM_LOGIN, SCHEDULED, extensions(restartOnChange=restarts)), runner.space
    runner.release(site.released(good := site.push(), *patches))
    old, manifest = config_of(space.get("Deployment")), site.released(site.push(), *patches)
    applying = kubelet.script("apply", hanging)
    kubelet.script("apply", reporting(error="it would delete a view"))

    connect("redis:6379", "canary-two")
    runner.reach(manifest, applying)
    new = config_of(space.get("Deployment"))
    assert (new, runner.commit) == (applying.pods[0].secret, good)
    applying.lift()
    runner.release(manifest, "Failed")

    workloads = space.get("Deployment"), space.get("CronJob", "feast-demo-fill")
    assert ([config_of(it) for it in workloads], runner.commit, new != old) == ([new, new], good, True)
    assert b"canary-one" not in base64.b64decode(base64.b64decode(*space.get("Secret", new)["data"].values()))
