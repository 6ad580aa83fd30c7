"""A namespace admin backs up and restores a store whose pods lack our runtime, in both modes."""

from functools import partial

from tests.support.manifests import NO_AUTH, store
from tests.support.modules import call
from tests.support.pods import PATIENCE
from tests.support.versions import Released


def test_a_held_store_is_backed_up_and_then_restored_as_a_custom_resource(space, tmp_path):
    Released.install("1.0.0", tmp_path).deploy(space, store(NO_AUTH), wait=True, wait_timeout=PATIENCE)
    assert space.roll_out(store(NO_AUTH))["stores"][0]["status"]["pendingUpgrade"]
    pods, file = set(space.pods()), tmp_path / "registry.json"
    backup = partial(call, "featurestore_backup", name="demo", namespace=space.name, deadline=PATIENCE)
    admin = space.admin_token()
    space.kubectl("create", "role", "stores", "--verb=get,patch", "--resource=featurestores,featurestores/status")
    space.kubectl("create", "rolebinding", "stores", "--role=stores", f"--serviceaccount={space.name}:team")

    backup(**admin, dest=file)
    assert "a file on the controller" in space.status()["backup"]["last"]

    space.kubectl("delete", "configmap", "feast-demo-state", "--cascade=orphan")
    space.create(store(NO_AUTH))
    call("featurestore", **space.connection, name="demo", from_cluster=True)
    space.kubectl("exec", "deploy/feast-demo", "--", "rm", "/feast-data/registry.db")
    restored = backup(**admin, action="restore", src=file)
    backup(**admin, dest=file)

    assert "create feature view driver_hourly_stats" in restored["definitions"]
    assert "a file on the controller" in space.get("FeatureStore", "demo")["status"]["backup"]["last"]
    assert set(space.pods()) == pods
