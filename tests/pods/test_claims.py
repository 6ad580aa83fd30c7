"""Data on claims outlives the store. The store's own CronJob is what puts it there."""

from tests.support.manifests import services, store
from tests.support.pods import until


def on_claim(role):
    return {"persistence": {"file": {"pvc": {"create": {}, "mountPath": f"/data/{role}"}}}}


def test_a_store_that_is_removed_and_deployed_again_serves_the_same_value(space):
    manifest = store(
        services(
            offlineStore=on_claim("offline"), onlineStore=on_claim("online"), registry={"local": on_claim("registry")}
        )
    )
    space.roll_out(manifest)
    space.start_client()
    assert "view driver_hourly_stats: done" in space.run_cron_job("feast-demo")
    before, first_pods = space.conv_rate(), set(space.pods())
    assert 0 < before < 1

    space.remove()
    until(lambda: not space.kube.client.list("Pod", space.name, "feast.dev/name=demo"))
    space.roll_out(manifest)

    assert not first_pods & set(space.pods())
    assert space.conv_rate() == before
