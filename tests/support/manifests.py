"""Small manifests for tests."""

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import merge_patch
from tests.support.paths import CASES

REDIS = {"persistence": {"store": {"type": "redis", "secretRef": {"name": "stores"}}}}
SQL = {"local": {"persistence": {"store": {"type": "sql", "secretRef": {"name": "stores"}}}}}
SHARED_STORES = {"services": {"onlineStore": REDIS, "registry": SQL, "runFeastApplyOnInit": False}}
NO_AUTH = {"authz": {"noAuth": True}}


def store(*patches, name="demo", namespace=None, **metadata):
    """A FeatureStore whose spec is the patches, merged in turn."""
    spec = {"feastProject": "features"}
    for patch in patches:
        spec = merge_patch(spec, patch)
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **metadata}
    return {"apiVersion": "feast.dev/v1", "kind": "FeatureStore", "metadata": metadata, "spec": spec}


def services(**fields):
    return {"services": fields}


def secret(name="stores", **data):
    """By default, the Secret that SHARED_STORES names."""
    data = data or {
        "redis": "connection_string: redis:6379,password=canary-redis-pw\n",
        "sql": "path: postgresql+psycopg://feast:canary-sql-pw@pg/feast\n",
    }
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def namespace(name):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def case(name):
    """The documents of one of our cases, without its namespace, so that they can go into any."""
    documents = [item for item in yaml.safe_load_all((CASES / "stores" / f"{name}.yaml").read_text()) if item]
    for item in documents:
        item["metadata"].pop("namespace", None)
    return [item for item in documents if item["kind"] != "Namespace"]


def extensions(**fields):
    return {"extensions": fields}


INGRESS = extensions(servers={"online": {"ingress": {"host": "features.example.com"}}})
EXTENDED = {
    "exposed": (INGRESS, extensions(networkPolicy={}, labels={"team": "ml"}, annotations={"example.com/cost": "1"})),
    "scheduled": (
        SHARED_STORES,
        extensions(jobs=[{"name": "fill", "schedule": "0 3 * * *", "args": ["materialize-incremental"]}]),
        extensions(restartOnChange=True, featureStoreYaml={"coerce_tz_aware": False}),
    ),
    "backed-up-to-s3": (SHARED_STORES, extensions(backup={"schedule": "0 4 * * *", "url": "s3://backups/feast"})),
    "backed-up-to-a-claim": (extensions(backup={"schedule": "0 4 * * *", "claim": "backups"}),),
    "alerted": (services(onlineStore={"server": {"metrics": True}}), extensions(alerts={"errorPercent": 1})),
    "watched": (SHARED_STORES, extensions(dashboard={}, probe={"schedule": "0 5 * * *"})),
    "patched": (
        services(ui={}),
        extensions(podPatch={"spec": {"containers": [{"name": "sidecar", "image": "sidecar"}]}}),
        extensions(serviceAccount={"annotations": {"example.com/role": "reader"}}),
        extensions(servers={"ui": {"ingress": {"host": "ui.example.com"}, "service": {"type": "NodePort"}}}),
    ),
}
"""Specs with extensions, each as patches for `store`."""
