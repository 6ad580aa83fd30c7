"""Whose rights a backup has: a namespace admin's in both modes, and on a schedule the servers'."""

from functools import partial

from ansible_collections.feastops.k8s.plugins.module_utils._data import without
from tests.support import backends
from tests.support.manifests import NO_AUTH, extensions, services, store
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

    assert "the registry alone, and not the online store's values" in backup(**admin, dest=file)["notes"][0]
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


def test_a_scheduled_backup_of_a_registry_in_the_pod_reaches_s3_as_the_servers(space):
    """A file that only the serving pod has stands in for a cloud identity."""
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    settings = without(backends.S3_KEYS, *keys) | {"FEAST_S3_ENDPOINT_URL": "http://s3:9000"}
    server = {"env": [{"name": name, "value": value} for name, value in settings.items()]}
    backup = extensions(backup={"schedule": "0 0 29 2 *", "url": "s3://feast/backups"})
    backends.start(space, *backends.s3())
    space.roll_out(store(NO_AUTH, services(onlineStore={"server": server}), backup))
    identity = "\n".join(["[default]", *(f"{key.lower()} = {backends.S3_KEYS[key]}" for key in keys)])
    space.kubectl(
        "exec", "deploy/feast-demo", "--", "bash", "-c", 'mkdir ~/.aws; echo "$0" >~/.aws/credentials', identity
    )

    space.run_cron_job("feast-demo-backup")

    name = space.info()["stores"][0]["status"]["backup"]["last"]
    assert f"{name}.json" in space.kubectl(
        "exec", "s3", "--", "ls", f"/tmp/data/feast/backups/{space.name}/demo/features"
    )
