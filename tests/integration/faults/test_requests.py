"""What a run costs the server, as its audit log tells."""

import pytest

from tests.support.manifests import case, namespace
from tests.support.modules import call, playbook


def fleet(prefix, count):
    [store] = case("own-all-servers")
    homes = [f"{prefix}-{number // 10}" for number in range(count)]
    stores = [{**store, "metadata": {"name": f"s{number}", "namespace": home}} for number, home in enumerate(homes)]
    return [*map(namespace, dict.fromkeys(homes)), *stores]


@pytest.fixture
def requests_of(kube):
    def run(documents):
        with kube.audit() as requests:
            call("featurestore", kubeconfig=kube.cluster.audited_kubeconfig, definition=documents)
        return requests

    return run


def test_the_role_needs_25_requests_and_no_write_for_an_unchanged_store(kube, space, requests_of):
    documents = fleet(space.name, 1)
    requests_of(documents)
    variables = {"featurestore_definition": documents, "featurestore_wait": False}

    with kube.audit() as requests:
        playbook("feastops.k8s.deploy", variables=variables, env={"KUBECONFIG": kube.cluster.audited_kubeconfig})

    assert 0 < len(requests) <= 25
    assert not [request for request in requests if request.is_write]


def test_a_fleet_costs_three_requests_a_store_and_writes_only_what_has_changed(space, requests_of):
    documents = fleet(space.name, 20)

    first = requests_of(documents)
    written = [(it.resource, it.namespace, it.name) for it in first if it.is_stored and not it.name.endswith("-state")]
    assert len(written) == len(set(written)) > 20 * 14
    assert len(first) <= 20 * 27

    again = requests_of(documents)
    assert len(again) <= 20 * 3
    assert not [request for request in again if request.is_write]
    assert all("labelSelector" in request.query for request in again if request.verb == "list")

    documents[-1]["spec"] = {**documents[-1]["spec"], "feastProject": "other"}
    edited = requests_of(documents)
    assert {request.name.split("-")[1] for request in edited if request.is_write} == {"s19", "trial"}
    assert {request.name.split("-")[1] for request in edited if request.is_stored} == {"s19"}
    assert len(edited) <= len(again) + 40
