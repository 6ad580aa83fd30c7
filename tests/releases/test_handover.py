"""In a takeover, the Go operator's pods cannot drain, so they end only after the Services have left them."""

import pytest

from tests.support import go_operator
from tests.support.cluster import eventually
from tests.support.kubelet import now
from tests.support.pod_faults import hanging
from tests.support.pods import is_ready

GRACE, OVERLAP = 300, 15


@pytest.fixture
def manifest(runner, site):
    """That of a store which runs as the Go operator has left it, with two pods."""
    manifest = site.plain(site.push(), {"replicas": 2})
    go_operator.create(runner.space, manifest, site.secret)
    eventually(lambda: runner.space.get("Deployment")["status"].get("readyReplicas") == 2)
    return manifest


def age_new_pods(space, old, count, seconds):
    """Wait for so many new pods, and have them be ready for so long."""

    def ready():
        found = space.kube.client.list("Pod", space.name, "feast.dev/name=demo")
        new = [it["metadata"]["name"] for it in found if is_ready(it) and it["metadata"]["name"] not in old]
        return len(new) == count and new

    status = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now(less=seconds)}]}
    for name in eventually(ready):
        space.kube.client.patch(space.ref("Pod", name), {"status": status}, "status")


def overlap(space):
    return space.get("Deployment")["spec"].get("minReadySeconds")


def is_narrowed(space):
    return "pod-template-hash" in space.get("Service", "feast-demo-online")["spec"]["selector"]


def test_old_pods_wait_for_the_last_new_pod_and_for_the_next_run(runner, kubelet, manifest):
    space, old = runner.space, set(runner.servers)
    slow = kubelet.script("serve", hanging, times=1)
    runner.reach(manifest, slow)

    age_new_pods(space, old, 1, 60)
    runner.run(manifest)
    slow.lift()
    age_new_pods(space, old, 2, 60)
    eventually(lambda: space.get("Deployment")["status"].get("readyReplicas") == 4 or not old < set(runner.servers))
    assert (old < set(runner.servers), is_narrowed(space)) == (True, False)

    runner.run_until(manifest, lambda: is_narrowed(space))
    assert 60 + OVERLAP - 1 <= overlap(space) < GRACE  # The API server's clock shows whole seconds.

    age_new_pods(space, old, 2, GRACE - 1)
    runner.release(manifest)
    assert (is_narrowed(space), overlap(space), old & set(runner.servers)) == (False, None, set())


def test_old_pods_still_wait_after_an_edit_but_not_for_ever(runner, kubelet, manifest):
    space, old = runner.space, set(runner.servers)
    runner.reach(manifest, slow := kubelet.script("serve", hanging, times=1))

    manifest["spec"]["replicas"] = 3
    runner.run_until(manifest, lambda: space.get("Deployment")["spec"]["replicas"] == 3)
    assert overlap(space) == GRACE

    eventually(lambda: len(runner.servers) == 6)
    age_new_pods(space, old, 3, GRACE + 1)
    runner.run(manifest)
    assert (overlap(space), is_narrowed(space)) == (OVERLAP, False)

    slow.lift()
    runner.release(manifest)


def test_old_pods_do_not_wait_for_a_new_one_that_a_quota_refuses(runner, manifest):
    space, old = runner.space, set(runner.servers)
    space.kubectl("create", "quota", "pods", "--hard=pods=3")
    eventually(lambda: space.kubectl("get", "quota", "pods", "--output=jsonpath={.status.used.pods}") == "2")

    runner.run_until(manifest, lambda: overlap(space) not in (None, GRACE))

    assert (overlap(space), is_narrowed(space), runner.status["release"]["step"]) == (OVERLAP, False, "disarm")

    space.kubectl("delete", "quota", "pods")
    age_new_pods(space, old, 2, OVERLAP)
    runner.release(manifest)
