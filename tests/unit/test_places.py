"""Where a store's data is, by its finished configuration."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.sharing import located
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity, Place, Store
from tests.support.manifests import services, store

VOLUMES = {
    "scratch": {"emptyDir": {}},
    "share": {"persistentVolumeClaim": {"claimName": "share"}},
    "share/tmp": {"emptyDir": {}},
    "node": {"hostPath": {"path": "/data"}},
}
MOUNTED = services(
    volumes=[{"name": f"v{index}", **source} for index, source in enumerate(VOLUMES.values())],
    onlineStore={
        "server": {"volumeMounts": [{"name": f"v{index}", "mountPath": f"/{it}"} for index, it in enumerate(VOLUMES)]},
        "persistence": {"file": {"pvc": {"create": {}, "mountPath": "/claim"}}},
    },
)


def sql(path):
    return {"registry_type": "sql", "path": path}


@pytest.mark.parametrize(
    ("role", "block", "place"),
    [
        ("registry", sql("postgresql://pg/feast"), Place.OUTSIDE),
        ("registry", sql("${URL}"), Place.OUTSIDE),
        ("registry", sql("sqlite:////feast-data/registry.db"), Place.EMPTY_DIR),
        ("registry", sql("sqlite:///claim/relative.db"), Place.EMPTY_DIR),
        ("registry", sql("sqlite:////scratch/registry.db"), Place.EMPTY_DIR),
        ("registry", sql("sqlite:////share/tmp/registry.db"), Place.EMPTY_DIR),
        ("registry", sql("sqlite:////claim/registry.db"), Place.CLAIM),
        ("registry", sql("sqlite:////node/registry.db"), Place.CLAIM),
        ("registry", sql("sqlite:////share/registry.db"), Place.OUTSIDE),
        ("registry", {"registry_type": "remote", "path": "hub:80"}, Place.OUTSIDE),
        ("registry", {"registry_type": "file", "path": "/share/registry.db"}, Place.CLAIM),
        ("registry", "s3://bucket/registry.db", Place.OUTSIDE),
        ("online", {"type": "redis"}, Place.OUTSIDE),
        ("online", {"type": "sqlite", "path": "/claim/online.db"}, Place.CLAIM),
        ("online", {"type": "milvus", "path": "/feast-data/online.db"}, Place.EMPTY_DIR),
        ("online", {"type": "milvus", "host": "milvus"}, Place.OUTSIDE),
        ("online", {"type": "qdrant", "location": ":memory:"}, Place.EMPTY_DIR),
        ("online", {"type": "hybrid", "online_stores": [{"type": "redis"}, {"type": "sqlite"}]}, Place.EMPTY_DIR),
    ],
)
def test_the_place_follows_from_the_path_and_from_what_is_mounted_there(role, block, place):
    given = Store(Identity("demo", "ml"), Spec.model_validate(store(MOUNTED)["spec"]))
    assert located(given, {"online_store" if role == "online" else role: block}).places[role] is place
