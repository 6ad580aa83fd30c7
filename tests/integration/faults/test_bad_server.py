"""A server that throttles, fails, stalls or refuses."""

import collections
import itertools
import re

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._cluster import client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.transport import ATTEMPTS, INVITED_ATTEMPTS
from tests.support.cluster import DISCOVERY, eventually
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import changes, leaks
from tests.support.proxy import answer, lose_answer, reset, stall, trickle, truncate
from tests.support.snapshots import snapshot

WITH_CLAIM = services(offlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}})
PAGE = "<html>canary-page</html>"


def key(request):
    return request.method, request.path, "dryRun" in request.query


def test_a_run_gets_through_when_every_request_fails_at_first(kube, space, proxy):
    faults = itertools.cycle([answer(429), answer(500), answer(502, PAGE), answer(503), answer(504), reset, truncate])
    tries = collections.Counter()

    def rule(request):
        tries[key(request)] += 1
        return (lose_answer if request.is_write else next(faults)) if tries[key(request)] == 1 else None

    alone = kube.new_namespace()
    expected = alone.deploy(store(WITH_CLAIM))
    proxy.inject(rule)

    result = space.deploy(store(WITH_CLAIM), **proxy.options)
    assert snapshot(space) == snapshot(alone)
    assert len(changes(result)) == len(changes(expected))

    expected = alone.remove(delete_data=True)
    result = space.remove(delete_data=True, **proxy.options)
    assert snapshot(space) == {}
    assert len(changes(result)) == len(changes(expected))


def test_retry_after_is_obeyed_ten_times_and_up_to_a_limit(space, proxy, pauses):
    faults = iter([*[answer(429, Retry_After="3")] * 9, answer(429, Retry_After="86400")])
    proxy.inject(lambda _request: next(faults, None))

    space.deploy(store(), check=True, **proxy.options)

    assert pauses == [*[3] * 9, 10]


@pytest.mark.parametrize(
    ("fault", "attempts", "words"),
    [
        (answer(429, Retry_After="1"), INVITED_ATTEMPTS, "injected trouble; the server kept failing"),
        (answer(429), ATTEMPTS, "injected trouble; the server kept failing"),
        (answer(500), ATTEMPTS, "injected trouble; the server kept failing"),
        (answer(502, PAGE), ATTEMPTS, "HTTP status 502; the server kept failing"),
        (answer(404, PAGE), 1, "HTTP status 404; that answer is not the API server's"),
        (answer(302, PAGE, Location="/login"), 1, "HTTP status 302; that answer is not the API server's"),
        (answer(200, PAGE), 1, "is no Kubernetes API server; check the address"),
        (answer(200, "{}"), 1, "is no Kubernetes API server; check the address"),
        (answer(401), 1, "did not accept the credentials (401 Unauthorized); log in again"),
        (reset, ATTEMPTS, "; check the address, the context and your network"),
        (truncate, ATTEMPTS, "the answer was cut short"),
        (stall, 2, "did not answer within 0.3 s; check its health, or raise request_timeout"),
        (trickle, 2, "did not answer within 0.3 s; check its health, or raise request_timeout"),
    ],
)
def test_a_fault_that_lasts_gets_a_few_attempts_and_one_plain_line(space, proxy, fault, attempts, words):
    proxy.inject(lambda _request: fault)
    timeout = 0.3 if fault in (stall, trickle) else 30

    message = space.deploy(store(), store(name="other"), fails=True, request_timeout=timeout, **proxy.options)["msg"]

    assert words in message
    assert not re.search(r"[\n<{]|Error\(", message)
    eventually(lambda: len(proxy.seen) == attempts)


@pytest.mark.parametrize("fault", [reset, answer(429, Retry_After="10")], ids=["gone", "throttling"])
def test_a_fleet_gives_up_on_a_server_that_stops_working(space, proxy, fault):
    proxy.inject(lambda request: fault if request.is_write or any(it.is_write for it in proxy.seen) else None)

    result = space.deploy(*(store(name=f"s{number}") for number in range(24)), fails=True, **proxy.options)

    assert all(entry["error"] for entry in result["stores"])
    assert len({request.path for request in proxy.seen if request.is_write}) <= 12


@pytest.mark.parametrize("fault", [reset, answer(500)], ids=["reset", "500"])
def test_stores_that_fail_one_after_another_do_not_stop_the_rest(space, proxy, fault):
    proxy.inject(lambda request: fault if request.is_write and "/deployments/feast-bad" in request.path else None)

    result = space.deploy(*(store(name=f"bad{number}") for number in range(4)), store(), fails=True, **proxy.options)

    assert [entry["name"] for entry in result["stores"] if "error" not in entry] == ["demo"]
    assert space.get("CronJob")
    assert space.status("bad3")["phase"] == "Failed"


@pytest.mark.parametrize("fault", [answer(500), answer(404, PAGE), answer(403, PAGE)], ids=["500", "404", "403"])
def test_a_failed_read_prunes_nothing_and_changes_no_workload(space, proxy, fault):
    """Each read of a plan fails in turn, while an edit is waiting that would prune and restart."""
    space.create(secret())
    space.deploy(store(SHARED_STORES, services(ui={})))
    edit = {"definition": store(SHARED_STORES), **proxy.options}
    space.deploy(stages=["plan"], **edit)
    reads = sorted({it.path for it in proxy.seen if it.method == "GET" and DISCOVERY not in it.path})
    assert len(reads) > 15
    # The reads by name of children that the store might have had are all alike.
    by_name = [path for path in reads if "/feast-demo" in path or "/feast:" in path]

    for path in sorted(set(reads) - set(by_name[2:])):
        proxy.inject(lambda request, path=path: fault if request.path == path and request.method == "GET" else None)
        result = space.deploy(fails=True, **edit)
        assert "cannot " in result["msg"]
        assert {it.path.rpartition("/")[2] for it in proxy.stored} <= {"feast-demo-state"}, path

    assert "deleted Service/feast-demo-ui" in changes(space.deploy(store(SHARED_STORES)))


def test_trouble_with_discovery_fails_no_store_and_the_next_run_mends_it(space, proxy):
    proxy.inject(lambda request: answer(500) if request.is_write and DISCOVERY in request.path else None)

    result = space.deploy(store(), **proxy.options)

    assert any("discovery entries were skipped" in note for note in result["stores"][0]["notes"])
    space.deploy(store())
    assert "entry/feast-demo-client" in snapshot(space)


def test_a_list_starts_again_when_its_continue_token_has_expired(space, proxy, monkeypatch):
    document = store(services(ui={}, offlineStore={"server": {}}))
    space.deploy(document)
    monkeypatch.setattr(client, "PAGE_SIZE", 2)

    def is_later_page(request):
        return "continue" in request.query and request.path.endswith("/services")

    proxy.inject(lambda request: answer(410) if is_later_page(request) else None)
    assert "cannot list services" in space.deploy(store(), fails=True, **proxy.options)["msg"]
    assert sum(map(is_later_page, proxy.seen)) == 4

    pending = proxy.inject_once(is_later_page, lambda: answer(410))
    deleted = [change for change in changes(space.deploy(store(), **proxy.options)) if change.startswith("deleted S")]
    assert not pending
    assert {"deleted Service/feast-demo-offline", "deleted Service/feast-demo-ui"} <= set(deleted)
    assert len(deleted) == len(set(deleted))


def test_a_broken_api_group_that_we_do_not_use_is_never_asked(kube, space, proxy):
    name = "v1.broken.example.com"
    spec = {"group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": space.name, "name": "none"}, "insecureSkipTLSVerify": True}
    head = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": name}}
    kube.kubectl("create", "-f-", given={**head, "spec": spec})
    try:
        eventually(lambda: "broken.example.com" in kube.client.transport.send("GET", "/apis", "list the groups"))
        assert "created Deployment/feast-demo" in changes(space.deploy(store(), **proxy.options))
        assert "deleted Deployment/feast-demo" in changes(space.remove(**proxy.options))
    finally:
        kube.kubectl("delete", "apiservice", name)
    assert not [request for request in proxy.seen if "broken" in request.path]


def test_a_policy_that_refuses_the_deployment_stops_the_store_before_any_write(space, proxy, refuse):
    refuse(space, "deployments", "'images cannot come from there'")

    messages = [space.deploy(store(), check=check, fails=True, **proxy.options)["msg"] for check in (True, False)]

    assert messages[0] == messages[1]
    assert f"Deployment {space.name}/feast-demo" in messages[0]
    assert "images cannot come from there; change the manifest to suit, or ask the cluster's admin" in messages[0]
    assert proxy.stored == []


def test_a_policy_that_quotes_a_secret_leaks_nothing(space, refuse):
    space.create(secret())
    refuse(space, "secrets", "'it holds ' + object.data[object.data.map(key, key)[0]]")

    for check in (True, False):
        result = space.deploy(store(SHARED_STORES), check=check, fails=True)
        assert "it holds ***" in result["msg"]
        assert not leaks(str(result))
    assert space.get("Deployment") is None
    assert space.status()["phase"] == "Failed"


def test_a_terminating_namespace(space, proxy):
    def terminate():
        space.kubectl("delete", "namespace", space.name, "--wait=false")

    held = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held", "finalizers": ["example.com/hold"]}}
    space.create(held)
    proxy.inject_once(lambda request: request.is_write and "/serviceaccounts/" in request.path, terminate)

    assert "when the namespace has gone" in space.deploy(store(), fails=True, **proxy.options)["msg"]

    proxy.inject(lambda _request: None)
    assert f"Namespace {space.name} is being deleted" in space.deploy(store(), fails=True, **proxy.options)["msg"]
    assert {request.path.rpartition("/")[2] for request in proxy.stored} <= {"feast-demo-state"}
    space.remove()
    assert space.names("ClusterRoleBinding", f"feast.dev/namespace={space.name}") == []
