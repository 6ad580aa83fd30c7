"""Who is served by the four servers of a store with the default authorization, and how their pod stops.

The store's one permission gives everything to the role `reader`. The last test ends its pod.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from feast_runtime.callers import LIFETIME
from tests.support import tokens
from tests.support.cluster import eventually
from tests.support.manifests import services, store
from tests.support.pods import until

pytestmark = tokens.needs_node

URLS = {
    "online": "http://feast-demo-online/get-online-features",
    "offline": "flight://feast-demo-offline:80",
    "registry": "grpc://feast-demo-registry:80",
    "registry-rest": "http://feast-demo-registry-rest/api/v1/entities?project=features",
    "ui": "http://feast-demo-ui/api/v1/entities?project=features",
}
SERVED, REFUSED = dict.fromkeys(URLS, 200), dict.fromkeys(URLS, 401)
FORBIDDEN = dict.fromkeys(URLS, 403)
PERMIT = """
from feast import FeatureStore
from feast.permissions.permission import Permission
from feast.permissions.policy import RoleBasedPolicy
FeatureStore(".").apply([Permission(name="read", policy=RoleBasedPolicy(roles=["reader"]))])
print("applied")
"""
MEMORY = """
import pathlib, re
texts = (path.read_text() for path in pathlib.Path("/proc").glob("[0-9]*/status"))
print(sum(int(size) for text in texts for size in re.findall(r"RssAnon:\\s+(\\d+)", text)) * 1024)
"""


@pytest.fixture(scope="module")
def relay(kube):
    with tokens.Relay(kube.cluster) as relay:
        yield relay


@pytest.fixture(scope="module")
def space(shared_space, relay):
    space = shared_space
    server = {"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": relay.host}]}
    server["env"].append({"name": "KUBERNETES_SERVICE_PORT", "value": str(relay.port)})
    spec = services(
        onlineStore={"server": server},
        offlineStore={"server": server},
        registry={"local": {"server": server | {"restAPI": True}}},
        ui=server,
    )
    space.roll_out(store(spec, {"authz": {"kubernetes": {"roles": ["reader"]}}}))
    space.start_client()
    in_online(space, PERMIT)
    reader = grant(space, "reader")
    for name in ("online", "registry-rest", "ui"):
        space.request(f"http://feast-demo-{name}/")
    until(lambda: ask(space, reader=reader) == {"reader": SERVED})
    return space


def in_online(space, script):
    return space.kubectl("exec", "deploy/feast-demo", "-c", "online", "--", "python", "-c", script).splitlines()[-1]


def grant(space, account):
    """A token of a new account that has the role."""
    space.kubectl("create", "rolebinding", account, "--role=reader", f"--serviceaccount={space.name}:{account}")
    return tokens.issued(space, account)


def ask(space, urls=URLS, **callers):
    return json.loads(space.python((tokens.CALLERS / "ask.py").read_text(), json.dumps([urls, callers])))


def test_every_server_refuses_every_bad_token_while_it_remembers_the_real_one(space):
    real, bad = tokens.issued(space, "reader"), tokens.bad_tokens(space, "reader")

    assert ask(space, real=real) == {"real": SERVED}
    assert ask(space, **bad, real=real) == {**dict.fromkeys(bad, REFUSED), "real": SERVED}
    assert real not in space.kubectl("logs", "deploy/feast-demo", "--all-containers")


def test_real_callers_get_what_their_own_roles_give_them(space):
    callers = {"reader": tokens.issued(space, "reader"), "stranger": tokens.issued(space, "stranger")}

    for _from_the_cache in (False, True):
        assert ask(space, **callers) == {"reader": SERVED, "stranger": FORBIDDEN}
    assert ask(space, {"online": f"{URLS['online']}?project=another"}, **callers) == {
        "reader": {"online": 200},
        "stranger": {"online": 403},
    }


def test_a_user_gets_the_roles_of_a_binding_that_names_the_user(space):
    token = json.loads(space.kube.cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    space.kubectl("create", "rolebinding", "admin", "--role=reader", "--user=admin")

    # A server may have listed the bindings a moment ago, and shares that list for a few seconds.
    eventually(lambda: ask(space, admin=token) == {"admin": SERVED})


def test_rights_end_with_their_binding_their_token_or_its_time(space):
    unbound = grant(space, "leaver")
    until(lambda: ask(space, unbound=unbound) == {"unbound": SERVED})
    callers = {"unbound": unbound, "revoked": tokens.bound(space, "reader", "session")}
    callers["expired"] = tokens.expiring(space, tokens.issued(space, "reader"), 12)
    expiry = time.monotonic() + 12
    assert ask(space, **callers) == dict.fromkeys(callers, SERVED)

    space.kubectl("delete", "rolebinding/leaver", "secret/session")
    promised = time.monotonic() + 30
    time.sleep(max(0, expiry - time.monotonic()))
    # By now the API server would still take it, as it allows for a minute's difference between clocks.
    assert ask(space, **callers)["expired"] == REFUSED
    while time.monotonic() < promised:
        ask(space, **callers)  # Use must not prolong an answer.

    assert ask(space, **callers) == {"unbound": FORBIDDEN, "revoked": REFUSED, "expired": REFUSED}


def test_without_the_api_server_only_remembered_callers_are_served_and_not_for_long(space, relay):
    known, new = tokens.issued(space, "reader"), tokens.issued(space, "reader")
    assert ask(space, known=known) == {"known": SERVED}
    forgotten = time.monotonic() + LIFETIME

    with relay.cut():
        assert ask(space, known=known, new=new) == {"known": SERVED, "new": REFUSED}
        time.sleep(max(0, forgotten - time.monotonic()))
        assert ask(space, known=known) == {"known": REFUSED}

    assert ask(space, known=known, new=new) == {"known": SERVED, "new": SERVED}


def test_look_ups_that_hang_do_not_hold_up_a_known_caller(space, relay):
    # They are more than the gRPC server has threads.
    strangers = {f"stranger{number}": f"made-up-{number}" for number in range(12)}
    known = tokens.issued(space, "reader")
    assert ask(space, known=known) == {"known": SERVED}

    with ThreadPoolExecutor() as pool, relay.held():
        stuck = pool.submit(ask, space, **strangers)
        until(lambda: len(relay.waiting) >= len(URLS) * 6)
        assert ask(space, known=known) == {"known": SERVED}
        assert not stuck.done()

    assert stuck.result() == dict.fromkeys(strangers, REFUSED)


def test_many_bad_tokens_leave_memory_flat_and_a_valid_caller_served(space):
    count, size, valid = 2000, 16000, tokens.issued(space, "reader")

    def flood(count):
        order = json.dumps(["feast-demo-online", valid, count, size])
        return json.loads(space.python((tokens.CALLERS / "flood.py").read_text(), order))

    def is_flat():
        return len(sizes) >= 3 and (sizes[-1] - sizes[-3]) / 2 < count * size / 4

    # The server's heap takes up to six floods to reach its peak. A leak grows with every flood.
    sizes = []
    while not is_flat() and len(sizes) < 9:
        outcomes = flood(count)
        assert (outcomes["bad"], list(outcomes["good"])) == ({"401": count}, ["200"])
        sizes.append(int(in_online(space, MEMORY)))

    assert is_flat(), sizes


def test_every_container_ends_by_itself_when_the_pod_is_deleted(space):
    (name,) = space.pods()
    # The finalizer keeps the pod's last status. A container that sits out the grace period is killed, with 137.
    space.kubectl("patch", "pod", name, "--patch", json.dumps({"metadata": {"finalizers": ["example.com/keep"]}}))
    try:
        space.kubectl("scale", "deployment/feast-demo", "--replicas=0")
        until(lambda: space.get("Pod", name)["status"]["phase"] != "Running")
        statuses = space.get("Pod", name)["status"]["containerStatuses"]
    finally:
        space.kubectl("patch", "pod", name, "--type=merge", "--patch", json.dumps({"metadata": {"finalizers": None}}))

    codes = {it["name"]: it["state"]["terminated"]["exitCode"] for it in statuses}
    assert codes == {"online": 0, "offline": 0, "registry": 0, "ui": 0}
