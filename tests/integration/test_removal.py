"""A removal heeds every sign that it should not happen, and says when it finds nothing."""

import pytest

from tests.support.manifests import services, store
from tests.support.modules import call, changes
from tests.support.proxy import answer
from tests.support.snapshots import CLAIM

ON_CLAIM = services(onlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}})


def with_switch(value):
    return store(ON_CLAIM, annotations={} if value is None else {"feast.dev/delete-data": value})


@pytest.mark.parametrize(
    ("deployed", "given", "option"),
    [
        ("true", "false", False),
        ("true", None, False),
        ("true", "True", False),
        ("false", "true", False),
        (None, "false", True),
        ("false", None, True),
    ],
)
def test_where_two_signs_disagree_the_data_stays(space, deployed, given, option):
    space.deploy(with_switch(deployed))

    result = space.deploy(with_switch(given), state="absent", delete_data=option)

    assert (space.names("Deployment"), space.names(CLAIM)) == ([], ["feast-demo-online"])
    assert "its claims were kept, as the " in result["warnings"][0]
    assert "feast.dev/delete-data" in result["warnings"][0]


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"annotations": {"feast.dev/paused": True}}, "feast.dev/paused: is a boolean, and must be text"),
        ({"annotations": {"feast.dev/paused": "True"}}, 'feast.dev/paused: is neither "true" nor "false"'),
        ({"annotations": {"feast.dev/pause": "true"}}, "did you mean feast.dev/paused?"),
        ({"labels": {"feast.dev/paused": "true"}}, "has no effect as a label; make it an annotation"),
        ({"annotation": {"feast.dev/paused": "true"}}, "did you mean annotations?"),
        ({"namespce": "staging"}, "did you mean namespace?"),
    ],
)
def test_a_mistyped_manifest_stops_a_removal(space, metadata, message):
    space.deploy(store())

    assert message in space.deploy(store(**metadata), state="absent", fails=True)["msg"]
    assert space.names("Deployment") == ["feast-demo"]


def test_a_mistyped_pause_on_the_record_stops_removals_and_deploys(space):
    space.deploy(store())
    space.kubectl("annotate", "configmap/feast-demo-state", "feast.dev/paused=True")

    for result in (space.remove(fails=True), space.deploy(store(services(ui={})), fails=True)):
        assert 'feast.dev/paused: is neither "true" nor "false"' in result["msg"]
    assert space.names("Service") == ["feast-demo-online"]

    space.kubectl("annotate", "--overwrite", "configmap/feast-demo-state", "feast.dev/paused=False")
    assert space.remove()["changed"]


def test_a_deploy_warns_of_a_switch_that_has_no_effect(space):
    annotations = {"feast.dev/protected-project": "yes", "feast.dev/delete_data": "true"}

    warnings = "\n".join(space.deploy(store(annotations=annotations))["warnings"])

    assert 'feast.dev/protected-project: is neither "true" nor "false"' in warnings
    assert "did you mean feast.dev/delete-data?" in warnings


def test_a_store_that_is_not_there_is_said_to_be_not_found(space):
    space.deploy(store())
    elsewhere = call("featurestore", **space.connection | {"namespace": "no-such"}, name="demo", state="absent")

    assert 'not found: there is no such store, nor a namespace "no-such"' in elsewhere["summary"][-1]
    assert "not found: there is no such store;" in space.remove("dmeo")["stores"][0]["notes"][0]
    assert space.remove()["stores"][0]["notes"] == []


def test_a_failed_search_for_dependants_stops_no_removal(space, proxy):
    space.deploy(store(services(registry={"local": {"server": {}}})), store(name="other"))
    proxy.inject(lambda it: answer(503) if it.path == "/api/v1/configmaps" else None)

    result = space.deploy(store(), store(name="other"), state="absent", **proxy.options)

    assert space.names("Deployment") == []
    assert "other stores may name it in feastRef, which could not be checked" in result["warnings"][0]


def test_a_pause_in_the_manifest_also_stops_a_removal_by_name_until_the_manifest_drops_it(space):
    paused = store(services(ui={}), annotations={"feast.dev/paused": "true"})
    space.deploy(store())

    preview, first, second = space.deploy(paused, check=True), space.deploy(paused), space.deploy(paused)

    assert not space.remove()["changed"]
    assert (changes(preview), changes(first), changes(second)) == (*[["configured ConfigMap/feast-demo-state"]] * 2, [])
    assert space.deploy(store(), state="absent", check=True)["changed"]
    assert changes(space.deploy(store())) == changes(first)
    assert space.remove()["changed"]
