"""The pure functions that judge live objects: fields, ownership and readiness."""

import json

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._live import managed_fields, reclaim
from ansible_collections.feastops.k8s.plugins.module_utils._live.conditions import Readiness, Rollout, unfinished
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import Record, is_ours
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import PodState
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

PORTS = {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {"f:port": {}, "f:name": {}}}}
WEB = {"port": 80, "name": "web"}
LABELS = {"feast.dev/name": "demo", "app.kubernetes.io/managed-by": "feast-operator"}
OWNS_LABELS = {"f:metadata": {"f:labels": {f"f:{key}": {} for key in LABELS}}}
DIGEST = {"feast.dev/applied-digest": "0"}


def entry(manager, operation="Update", fields=OWNS_LABELS):
    return {"manager": manager, "operation": operation, "fieldsV1": fields}


US, GO, KUBECTL = entry("feast-operator", "Apply"), entry("manager"), entry("kubectl-create")


def service(name, *entries, **metadata):
    metadata = {"name": name, "namespace": "ml", "labels": LABELS, "managedFields": list(entries), **metadata}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata}


def owner(kind, name):
    return [{"kind": kind, "name": name, "uid": "1", "controller": True}]


@pytest.mark.parametrize(
    ("live", "desired", "fields", "holds"),
    [
        ({"a": 1, "b": 2}, {"a": 1}, None, True),
        ({"a": 2}, {"a": 1}, None, False),
        ({}, {"a": {}, "b": [], "c": ""}, None, True),
        ({"args": ["a", "b"]}, {"args": ["a"]}, None, False),
        ({"args": ["b", "a"]}, {"args": ["a", "b"]}, None, False),
        ({"ports": [{"port": 9, "protocol": "TCP"}, WEB | {"protocol": "TCP"}]}, {"ports": [WEB]}, PORTS, True),
        ({"ports": [WEB | {"protocol": "UDP"}]}, {"ports": [WEB]}, PORTS, False),
        ({"ports": [WEB | {"protocol": "TCP", "name": "other"}]}, {"ports": [WEB]}, PORTS, False),
        ({"ports": [{"port": 81, "protocol": "TCP"}]}, {"ports": [{"port": 81}]}, PORTS, False),
    ],
)
def test_an_object_holds_what_we_want_whatever_the_server_and_others_add(live, desired, fields, holds):
    assert managed_fields.holds(live, desired, fields) is holds


def test_the_work_on_a_keyed_list_grows_with_its_length():
    class Counting(dict):
        looks = 0

        def __getitem__(self, key):
            Counting.looks += 1
            return super().__getitem__(key)

        def get(self, key, default=None):
            Counting.looks += 1
            return super().get(key, default)

    variables = [Counting(name=f"V{number}", value="1") for number in range(1000)]
    keyed = {f"k:{json.dumps({'name': it['name']})}": {"f:name": {}, "f:value": {}} for it in variables}
    item, fields = {"metadata": {}, "env": variables}, {"f:metadata": {}, "f:env": keyed}

    assert managed_fields.owns(fields, item)
    assert managed_fields.holds(item, item, fields)
    assert Counting.looks < 20 * len(variables)


@pytest.mark.parametrize(
    ("live", "ours"),
    [
        (service("any", KUBECTL, ownerReferences=owner("ConfigMap", "feast-demo-state")), True),
        (service("feast-demo-ui", US, ownerReferences=owner("FeatureStore", "demo")), False),
        (service("feast-demo-ui", US, ownerReferences=owner("App", "shop")), False),
        (service("any", US), True),
        (service("feast-demo-ui", US, labels={}), True),
        (service("any", US, labels={}), False),
        (service("feast-demo-ui", US, labels=LABELS | {"feast.dev/name": "other"}), False),
        (service("feast-demo-ui", GO), True),
        (service("feast-demo-ui", GO, labels={"feast.dev/name": "demo"}), True),
        (service("any", GO), False),
        (service("feast-demo-ui", entry("manager", fields={"f:spec": {}})), False),
        (service("feast-demo-ui", KUBECTL), False),
        (service("feast-demo-ui", KUBECTL, annotations=DIGEST), True),
        (service("any", KUBECTL, annotations=DIGEST), False),
        (
            service(
                "feast-demo-ui", KUBECTL, annotations=DIGEST, labels=LABELS | {"app.kubernetes.io/managed-by": "Helm"}
            ),
            False,
        ),
    ],
)
def test_an_object_is_ours_by_its_owner_or_its_writer_and_never_by_its_labels_alone(live, ours):
    assert is_ours(live, Record.of(Identity("demo", "ml"))) is ours


ANNOTATED = {"f:metadata": {"f:annotations": {"f:theirs": {}, "f:role": {}}}}
RESTORED = {
    "f:metadata": OWNS_LABELS["f:metadata"] | ANNOTATED["f:metadata"],
    "f:spec": {"f:type": {}, "f:replicas": {}},
}


@pytest.mark.parametrize(
    ("other", "left_to_it"),
    [
        (entry("manager", fields=RESTORED), None),
        (entry("manager", fields=ANNOTATED), ANNOTATED),
        (entry("kubectl-edit", fields=ANNOTATED | {"f:spec": {"f:type": {}}}), ANNOTATED),
        (
            entry("velero", fields=RESTORED),
            {"f:metadata": {"f:annotations": {"f:theirs": {}}}, "f:spec": {"f:replicas": {}}},
        ),
    ],
)
def test_reclaiming_leaves_others_what_is_really_theirs(other, left_to_it):
    ours, *others = reclaim.reclaimed(service("feast-demo-ui", US, other), [*LABELS, "role"])

    assert (ours["manager"], ours["operation"]) == ("feast-operator", "Apply")
    assert [it["fieldsV1"] for it in others] == ([left_to_it] if left_to_it else [])


def deployment(*conditions, generation=1, **status):
    counts = {"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, **status}
    spec = {"replicas": 2, "selector": {"matchLabels": {"feast.dev/name": "demo"}}}
    metadata = {"name": "feast-demo", "generation": generation}
    return {"metadata": metadata, "spec": spec, "status": {**counts, "conditions": list(conditions)}}


def pod(second, template, restarts=0, **state):
    labels = {"feast.dev/name": "demo", "pod-template-hash": template}
    metadata = {"name": template, "creationTimestamp": f"2026-01-01T00:00:0{second}Z", "labels": labels}
    container = {"name": "online", "restartCount": restarts, "state": state or {"running": {}}}
    return PodState.of({"metadata": metadata, "status": {"containerStatuses": [container]}})


@pytest.mark.parametrize(
    ("item", "state"),
    [
        (deployment(), None),
        (deployment(generation=2), "its controller has not yet seen the change"),
        (deployment(updatedReplicas=1), "1 of 2 new pods exist"),
        (deployment(replicas=3), "1 old pod is still running"),
        (deployment(availableReplicas=1), "1 of 2 new pods are ready"),
    ],
)
def test_a_rollout_is_finished_when_only_new_pods_serve(item, state):
    assert unfinished(item) == state


OVERDUE = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
ROLLING = deployment(availableReplicas=0)
NO_IMAGE, CRASHED = {"waiting": {"reason": "ErrImagePull"}}, {"terminated": {"exitCode": 1}}


@pytest.mark.parametrize(
    ("item", "pods", "reason"),
    [
        (ROLLING, [], None),
        (deployment(OVERDUE), [], None),
        (deployment(OVERDUE, availableReplicas=0), [], "ProgressDeadlineExceeded"),
        (deployment(OVERDUE, generation=2), [pod(1, "a", **NO_IMAGE)], None),
        (deployment(OVERDUE, availableReplicas=0), [pod(1, "a", **NO_IMAGE)], "ImagePullBackOff"),
        (ROLLING, [pod(1, "old", **NO_IMAGE), pod(2, "new")], None),
        (ROLLING, [pod(1, "a", restarts=1, **CRASHED)], None),
        (ROLLING, [pod(1, "a", restarts=2, **CRASHED)], "CrashLoopBackOff"),
        (ROLLING, [pod(1, "a", terminated={"exitCode": 137, "reason": "OOMKilled"})], "OOMKilled"),
    ],
)
def test_a_rollout_is_stalled_only_by_what_its_current_generation_meets(item, pods, reason):
    stall = Readiness.of(["feast-demo"], [Rollout.of(item)], pods).stall
    assert (stall and stall.reason) == reason
