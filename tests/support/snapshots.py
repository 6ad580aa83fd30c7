"""All that stores have put in a cluster, in a form that is the same whichever namespace and history they had."""

import json
import re

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import concurrently
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig, leaves, without
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILD_KINDS, KINDS, Ref
from ansible_collections.feastops.k8s.plugins.module_utils._labels import DIGEST, RENDERED
from ansible_collections.feastops.k8s.plugins.module_utils._live.diff import content
from tests.support.cluster import DISCOVERY, eventually

CLAIM = "PersistentVolumeClaim"
_HISTORY = (DIGEST, RENDERED, "deployment.kubernetes.io/revision")


def snapshot(space):
    """By "Kind/name". Objects are found by name, so that one which lacks its labels shows too."""
    client = space.kube.client

    def read(kind):
        items = client.list(kind, space.name, "" if KINDS[kind].namespaced else "feast.dev/name")
        prefix = "feast-" if KINDS[kind].namespaced else f"feast:{space.name}:"
        return [it for it in items if it["metadata"]["name"].startswith(prefix) or _is_labelled(it, kind)]

    items = [item for found in concurrently(read, filter(client.serves, CHILD_KINDS)) for item in found]
    items = [item for item in items if not item["metadata"].get("deletionTimestamp")]
    uids = {item["metadata"]["uid"] for item in items} | {space.get("Namespace", space.name)["metadata"]["uid"]}
    found = {f"{item['kind']}/{item['metadata']['name']}": _comparable(item, uids) for item in items}
    # A configuration stays for as long as an old revision could be rolled back to.
    current = {value for item in items if item["kind"] == "Deployment" for _path, value in leaves(item["spec"])}
    revisions = {value for item in client.list("ReplicaSet", space.name) for _path, value in leaves(item["spec"])}
    found = without(found, *(f"Secret/{name}" for name in revisions - current))
    for resource in client.list("FeatureStore", space.name) if client.serves("FeatureStore") else ():
        found[f"status/{resource['metadata']['name']}"] = _comparable_status(resource.get("status", {}))
    text = json.dumps(found | _entries(space)).replace(space.name, "NAMESPACE")
    return json.loads(re.sub("-config-[0-9a-f]{8,}", "-config", text)) | _secret_count(found)


def settle(space):
    """Which configurations are kept depends on the ReplicaSets, so their controller must have caught up."""

    def caught_up():
        deployments, replica_sets = (space.kube.client.list(kind, space.name) for kind in ("Deployment", "ReplicaSet"))
        templates = [it["spec"]["template"]["spec"] for it in replica_sets]
        owners = {it["metadata"]["ownerReferences"][0]["uid"] for it in replica_sets}
        has_all = all(it["spec"]["template"]["spec"] in templates for it in deployments)
        return has_all and owners == {it["metadata"]["uid"] for it in deployments}

    eventually(caught_up)


def claim_uids(space):
    claims = space.kube.client.list(CLAIM, space.name)
    return {it["metadata"]["name"]: it["metadata"]["uid"] for it in claims if "deletionTimestamp" not in it["metadata"]}


def without_claims(found):
    return {key: item for key, item in found.items() if not key.startswith(CLAIM)}


def _is_labelled(item, kind):
    return KINDS[kind].namespaced and "feast.dev/name" in item["metadata"].get("labels", {})


def _secret_count(found):
    """Configurations differ in their digests alone, which depend on the namespace."""
    count = sum(key.startswith("Secret/") for key in found)
    return {"secrets": count} if count else {}


def _comparable(item, uids):
    item = content(item)
    metadata = item["metadata"]
    metadata["annotations"] = without(metadata.get("annotations", {}), *_HISTORY)
    for owner in metadata.get("ownerReferences", ()):
        owner["uid"] = "live" if owner["uid"] in uids else "gone"
    if item["kind"] == "Service":
        item["spec"] = without(item["spec"], "clusterIP", "clusterIPs")
    if item["kind"] == "Secret":
        item["data"] = sorted(item["data"])
    if item["kind"] == CLAIM:
        item["metadata"] = without(metadata, "annotations")
    if dig(metadata, "labels", "feast.dev/service-type") == "state":
        # The record remembers the kinds that the store has ever had, and when its conditions changed.
        item["data"] = _comparable_status(json.loads(item["data"].get("status", "{}")))
    return item


def _comparable_status(status):
    conditions = [(it["type"], it["status"]) for it in status.get("conditions", ())]
    versions = {key: status[key].get("specDigest") for key in ("wanted", "deployed") if key in status}
    return without(status, "observedGeneration", "scalingStatus") | versions | {"conditions": conditions}


def _entries(space):
    def data(name, key, inner):
        config_map = space.kube.client.get(Ref("ConfigMap", DISCOVERY, name))
        return json.loads(dig(config_map, "data", key) or "{}").get(inner, {})

    consumers = data("feast-openlineage-config", "endpoints", "consumers")
    clients = data("feast-configs-registry", "namespaces", "namespaces").get(space.name, ())
    return {f"entry/{name}": True for name in clients} | {
        f"consumer/{store}": entry for store, entry in consumers.items() if store.startswith(f"{space.name}/")
    }
