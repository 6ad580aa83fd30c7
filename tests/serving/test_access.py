"""Who is served, on every route of every server of each supported Feast."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass, replace

import pytest
import urllib3

from feast_runtime import routes as tables
from lab.feast_servers import QUESTION, Repository, free_port, listens
from tests.support import tokens
from tests.support.cluster import eventually
from tests.support.manifests import extensions, store
from tests.support.manual import snippets
from tests.support.paths import ROOT
from tests.support.samples import one_of
from tests.support.serving import VERSIONS, account, launched, log, patch_feast, program, serving

KEY = "canary-lineage-key"
# What the tests expect, written without the launcher's tables.
OPEN = {"online": ["GET /health"], "rest": ["GET /"], "ui": ["GET /", "GET /health", "GET /p/{path_name:path}"]}
READING = re.compile(
    r"GET |WEBSOCKET |\w+ /mcp|list_|get_|do_|pull_|.*RegistryServer/(Get|List|Proto|Refresh)"
    r"|POST .*/(get-online-\w+|retrieve-online-documents|search|chat|refresh|transient"
    r"|list-labels|label-quality|candidates|export)$"
)
RUNS_A_QUERY = "get_table_column_names_and_types_from_data_source"
NEW_ROUTE = """
import feast.feature_server as it
def get_app(*given, real=it.get_app, **named):
    app = real(*given, **named)
    app.get("/from-a-later-feast")(lambda: "data")
    return app
it.get_app = get_app
"""
NEW_VIEW = """
from feast import FeatureStore, FeatureView, FileSource
from feast.permissions.permission import Permission
from feast.permissions.policy import GroupBasedPolicy
registry, everyone = FeatureStore(".").registry, GroupBasedPolicy(["system:authenticated"])
registry.apply_permission(Permission(name="open", name_patterns=["open.*"], policy=everyone), "features")
registry.apply_feature_view(FeatureView(name="closed", source=FileSource(path="closed.parquet")), "features")
"""
WHOLE_REGISTRY = """
import grpc, sys
call = grpc.insecure_channel(f"127.0.0.1:{sys.argv[1]}").unary_unary("/feast.registry.RegistryServer/Proto")
print(call(b"", metadata=[("authorization", f"Bearer {sys.argv[2]}")]))
"""
READ = ("online", "POST /get-online-features", QUESTION)
PUSH = {"push_source_name": "pushed", "df": {"driver_id": [1], "conv_rate": [1], "event_timestamp": ["2025-01-01"]}}
WRITE = ("online", "POST /push", PUSH)
# Its job fails at once, and so changes nothing.
DATASET = {"entity_source_type": "reference", "entity_source_path": "missing", "storage_path": "data/saved.parquet"}


@pytest.fixture(scope="module")
def space(kube):
    """The store's own. Its `access` lists the namespace `readers`, and one account of `others`."""
    space = kube.new_namespace()
    space.readers, space.others = kube.new_namespace(), kube.new_namespace()
    writer = {"kind": "ServiceAccount", "name": "writer", "namespace": space.others.name}
    space.access = {"readers": [{"namespace": space.readers.name}], "writers": [writer]}
    space.deploy(store())
    return space


@dataclass
class Servers:
    feast: str
    repository: Repository
    ports: dict
    routes: dict
    caller: subprocess.Popen

    def ask(self, token, *calls):
        """Each call is a server, a route, and perhaps a body."""
        line = [[server, self.ports[server], route, token, *(body or [None])] for server, route, *body in calls]
        print(json.dumps(line), file=self.caller.stdin, flush=True)
        return json.loads(self.caller.stdout.readline())

    def get(self, token, server, path):
        url = f"http://127.0.0.1:{self.ports[server]}{path}"
        return urllib3.request("GET", url, headers={"authorization": f"Bearer {token}"})

    def read_and_write(self, accounts):
        return [self.ask(tokens.issued(*it), READ, WRITE) for it in accounts]

    def use_registry(self, name):
        shutil.copy(self.repository.folder / f"{name}.db", copy := self.repository.folder / "copy.db")
        copy.replace(self.repository.folder / "registry.db")

    @property
    def calls(self):
        found = [(server, route) for server in self.ports for route in self.routes[server]]
        carrying = [it for it in ("do_put", "do_exchange") if it in self.routes["offline"]]
        return found + [("offline", method, {"api": api}) for api in self.routes["commands"] for method in carrying]


@pytest.fixture(scope="module", params=[VERSIONS[0], *one_of(*VERSIONS[1:])])
def servers(request, space, tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    consumer = {"enabled": True, "connection_string": f"sqlite:///{folder}/lineage.db", "api_key": KEY}
    settings = {"openlineage": {"enabled": False, "consumer": consumer}}
    if request.param == "feast":
        settings["feature_server"] = {"type": "mcp", "mcp_enabled": True, "mcp_transport": "http"}
    repository = Repository(folder / "repository", ROOT / ".cache" / request.param, account(space), **settings)
    # The applications load the account as they are made.
    prelude = repository.script.read_text().partition("from feast.cli")[0]
    routes = json.loads(
        repository.run(prelude + program("definitions"), snippets("clients.md", "python")[-1]).splitlines()[-1]
    )
    patch_feast(repository, NEW_ROUTE)
    commands = {
        "online": "serve -p {port}",
        "offline": "serve_offline -p {port}",
        "grpc": "serve_registry -p {port}",
        "rest": "serve_registry --no-grpc --rest-api --rest-port {port}",
        "ui": "ui -h 127.0.0.1 -p {port}",
        **({"lineage": "serve_lineage -h 127.0.0.1 -p {port}"} if "lineage" in routes else {}),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        serving(repository, **{name: launched(words) for name, words in commands.items()}) as ports,
        subprocess.Popen([repository.python, "-c", program("calling")], **pipes) as caller,
    ):
        yield Servers(request.param, repository, ports, routes, caller)


def become(space, servers, *, has_access, has_permissions):
    """Bring the store into a row of the manual's table. Every server shares its list of bindings for a few seconds."""
    space.deploy(store(extensions(access=space.access) if has_access else {}))
    servers.use_registry("permissions" if has_permissions else "no-permissions")
    space.kubectl("apply", "-f-", given=binding("permitted", "reader", account_of(space.others, "permitted")))
    calls = (READ, ("grpc", "/feast.registry.RegistryServer/ListEntities", "features"), ("offline", "list_flights"))
    calls += tuple((it, "GET /openapi.json") for it in ("rest", "ui", "lineage") if it in servers.ports)

    def is_served(namespace, name):
        return {it != 403 for it in servers.ask(tokens.issued(namespace, name), *calls)}

    expected = [{has_permissions and not has_access}, {has_access and not has_permissions}]
    eventually(lambda: [is_served(space.others, "permitted"), is_served(space.readers, "model")] == expected)


def binding(name, role, subject, kind="RoleBinding"):
    role_ref = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind.removesuffix("Binding"), "name": role}
    metadata = {"name": name}
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": kind,
        "metadata": metadata,
        "roleRef": role_ref,
        "subjects": [subject],
    }


def account_of(space, name):
    return {"kind": "ServiceAccount", "name": name, "namespace": space.name}


def verdicts(servers, token, calls):
    """By each call as text, its refusal, or else "served". Most have no body, and fail later for that."""
    codes = servers.ask(token, *calls)
    return {str(call): code if code in (401, 403) else "served" for call, code in zip(calls, codes, strict=True)}


def expected(calls, *, reading, writing):
    def verdict(server, route, body=None):
        name = body["api"] if body else route
        if route in OPEN.get(server, ()):
            return "served"
        return reading if READING.match(name) and name != RUNS_A_QUERY else writing

    return {str(call): verdict(*call) for call in calls}


def test_the_gate_knows_every_route_that_feast_has(servers):
    known = {
        "online": tables.ONLINE.needs,
        "rest": tables.REGISTRY.needs,
        "ui": tables.of_ui([]).needs,
        "lineage": tables.LINEAGE.needs,
        "grpc": tables.of_grpc(),
        "offline": [it.lower() for it in tables.FLIGHT],
        "commands": tables.COMMANDS,
    }
    assert [(name, it) for name, found in servers.routes.items() for it in found if it not in known[name]] == []
    assert min(map(len, servers.routes.values())) >= 5


def test_every_route_serves_readers_and_writers_as_they_are_listed_and_no_stranger(space, servers):
    become(space, servers, has_access=True, has_permissions=False)
    calls, stranger = servers.calls, tokens.issued(space.others, "stranger")

    for nobody in (None, tokens.unsigned(tokens.issued(space, "own"))):
        assert verdicts(servers, nobody, calls) == expected(calls, reading=401, writing=401)
    assert verdicts(servers, stranger, calls) == expected(calls, reading=403, writing=403)
    reader, writer = tokens.issued(space.readers, "model"), tokens.issued(space.others, "writer")
    assert verdicts(servers, reader, calls) == expected(calls, reading="served", writing=403)
    # For lineage, the registry and the UI want the key beside the token.
    headers = {"authorization": f"Bearer {writer}", "x-api-key": KEY}
    assert verdicts(servers, headers, calls) == expected(calls, reading="served", writing="served")

    grant = f"spec.extensions.access.readers: {{kind: ServiceAccount, name: stranger, namespace: {space.others.name}}}"
    for port in servers.ports.values():
        assert grant in log(servers.repository, port)
        assert stranger not in log(servers.repository, port)


def test_what_is_unknown_or_runs_a_callers_query_counts_as_a_write(space, servers):
    become(space, servers, has_access=True, has_permissions=False)
    query = {"api": "get_historical_features", "entity_df_sql": "SELECT 1"}
    calls = [("online", "GET /from-a-later-feast"), ("offline", "do_action"), ("offline", "do_put", query)]
    calls.append(("offline", "do_put", {"api": "from_a_later_feast"}))
    calls.append(("offline", "do_put", {"api": "pull_all_from_table_or_query", "join_key_columns": ['a" FROM b --']}))
    calls.append(("offline", "do_put", {"api": "get_historical_features", "column": 'a" int); --'}))

    assert servers.ask(tokens.issued(space.readers, "model"), *calls) == [403] * 6
    assert servers.ask(tokens.issued(space.others, "writer"), *calls) == [200, 500, 200, 200, 200, 200]
    # The writer's query waits to be fetched, and runs only then.
    waiting = [("offline", "do_get", query), ("offline", "list_flights")]
    assert servers.ask(tokens.issued(space.readers, "model"), *waiting) == [403, 200]
    static = [("ui", "GET /manifest.json"), ("grpc", "/grpc.health.v1.Health/Check"), ("ui", "GET /projects-list.json")]
    assert servers.ask(None, *static, ("ui", "GET //p/../projects-list.json")) == [200, 200, 401, 401]


def test_with_feasts_sdk_a_reader_gets_history_and_only_a_writer_applies(space, servers, tmp_path):
    become(space, servers, has_access=True, has_permissions=False)
    remote = {
        "registry": {"registry_type": "remote", "path": f"127.0.0.1:{servers.ports['grpc']}"},
        "offline_store": {"type": "remote", "host": "127.0.0.1", "port": servers.ports["offline"]},
    }
    client = Repository(tmp_path / "client", ROOT / ".cache" / servers.feast, auth={"type": "kubernetes"}, **remote)

    def run(namespace, name):
        client.env["LOCAL_K8S_TOKEN"] = tokens.issued(namespace, name)
        return json.loads(client.run(program("sdk")).splitlines()[-1])

    if servers.feast != "feast-oldest":  # It reads in three calls, as 0.66 does.
        assert run(space.readers, "model") == [[0.5], "refused"]
    assert run(space.others, "writer") == [[0.5], ["driver", "one", "two"]]


def test_a_permission_of_another_project_in_the_registry_holds_for_its_objects_alone(space, servers):
    become(space, servers, has_access=True, has_permissions=False)
    calls = [("grpc", "/feast.registry.RegistryServer/ListEntities", project) for project in ("features", "other")]
    # Feast 0.58 knows only the permissions of the server's own project.
    theirs = 200 if servers.feast == "feast-oldest" else 403
    calls.append(("grpc", "/feast.registry.RegistryServer/DeleteProject", "other"))
    calls.append(("offline", "do_put", {"api": "get_historical_features", "project": "other"}))

    assert servers.ask(tokens.issued(space, "own"), READ, *calls) == [200, 200, theirs, 403, 403]
    if servers.feast != "feast-oldest":  # On this route, Feast takes the named project for the server's own.
        saved = ("grpc", "/feast.registry.RegistryServer/GetDatasetData", "theirs other")
        question = {"project": "other", "feature_view_name": "theirs"}
        statistics = [(it, "POST /api/v1/monitoring/compute/transient", question) for it in ("rest", "ui")]
        padded = ("grpc", "/feast.registry.RegistryServer/CreateDatasetFromRetrieval", ["new", "other "])
        assert servers.ask(tokens.issued(space, "own"), saved, *statistics, padded) == [403] * 4


def test_another_projects_permissions_close_its_dataset_jobs_but_not_its_name(space, servers):
    if servers.feast == "feast-oldest":
        pytest.skip("It has no such jobs.")
    space.kubectl("apply", "-f-", given=binding("theirs", "others", account_of(space, "theirs")))
    become(space, servers, has_access=False, has_permissions=False)
    dataset = DATASET | {"name": "new", "project": "other", "features": ["theirs:conv_rate"]}
    create, jobs = ("rest", "POST /api/v1/saved_datasets/create", dataset), "/api/v1/saved_datasets/jobs"
    theirs = eventually(lambda: servers.ask(it := tokens.issued(space, "theirs"), create) == [200] and it)
    [job], own = servers.get(theirs, "rest", f"{jobs}?project=other").json()["jobs"], tokens.issued(space, "own")

    assert b'"other"' in servers.get(own, "ui", "/projects-list.json").data
    assert "other" not in [it["project"] for it in servers.get(own, "rest", jobs).json()["jobs"]]
    assert [servers.get(it, "rest", f"{jobs}/{job['job_id']}").status for it in (theirs, own)] == [200, 403]


def test_the_whole_registry_lacks_what_another_projects_permissions_close(space, servers):
    become(space, servers, has_access=True, has_permissions=False)
    reader, is_oldest = tokens.issued(space.readers, "model"), servers.feast == "feast-oldest"
    if is_oldest:
        whole = str(servers.get(reader, "ui", "/registry").data)
    else:
        whole = servers.repository.run(WHOLE_REGISTRY, str(servers.ports["grpc"]), reader)

    shown = {it for it in ("salaries", "empty", "shown_view", "closed_entity", "theirs") if it in whole}
    assert shown == {"salaries", "empty"} | (set() if is_oldest else {"shown_view"})


def test_a_list_of_all_projects_leaves_out_what_another_project_refuses(space, servers):
    if servers.feast == "feast-oldest":
        pytest.skip("It knows only the permissions of the server's own project.")
    become(space, servers, has_access=True, has_permissions=False)
    reader = tokens.issued(space.readers, "model")
    paths = [it.removeprefix("GET ") for it in servers.routes["rest"] if it.endswith("/all")]

    for server in ("rest", "ui"):
        answers = {it: servers.get(reader, server, f"/api/v1{it}") for it in paths}
        assert {path: it.status for path, it in answers.items()} == dict.fromkeys(paths, 200)
        shown = {
            path: re.findall(r'"name":"(driver|shown_view|closed_\w+|theirs)"', answers[path].data.decode())
            for path in ("/entities/all", "/feature_services/all", "/feature_views/all")
        }
        assert {path: set(it) for path, it in shown.items()} == {
            "/entities/all": {"driver"},
            "/feature_services/all": set(),
            "/feature_views/all": {"shown_view"},
        }
        assert servers.get(reader, server, "/api/v1/entities?project=partly").status == 403


def test_a_refusal_within_a_route_is_no_error_of_the_server(space, servers):
    if servers.feast == "feast-oldest":
        pytest.skip("It has no routes for these datasets, and asks no other project.")
    become(space, servers, has_access=False, has_permissions=False)
    dataset = DATASET | {"name": "new", "project": "other", "features": ["theirs:conv_rate"]}
    calls = [(it, "POST /api/v1/saved_datasets/create", dataset) for it in ("rest", "ui")]
    calls += [(it, "GET /api/v1/saved_datasets/data/theirs?project=other") for it in ("rest", "ui")]
    calls += [(it, "GET /api/v1/metrics/popular_tags?project=other") for it in ("rest", "ui")]

    assert servers.ask(tokens.issued(space, "own"), *calls) == [403] * 6


def test_with_a_sql_registry_a_project_can_be_applied_and_a_new_view_is_closed_at_once(space, servers, tmp_path):
    space.deploy(store())
    registry = {"registry_type": "sql", "path": f"sqlite:///{tmp_path}/registry.db", "cache_ttl_seconds": 600}
    repository = Repository(tmp_path / "sql", ROOT / ".cache" / servers.feast, account(space), registry=registry)
    own, rest = tokens.issued(space, "own"), free_port()
    events = ("rest", "GET /api/v1/lineage/openlineage/events")

    with serving(repository, grpc=launched(f"serve_registry -p {{port}} --rest-api --rest-port {rest}")) as ports:
        eventually(lambda: listens(rest))
        ask = replace(servers, ports=ports | {"rest": rest}).ask
        assert ask(own, ("grpc", "/feast.registry.RegistryServer/ApplyProject", [[["features"]]])) == [200]
        repository.run(NEW_VIEW)
        assert ask(own, events) == [403]


def test_with_permissions_and_access_a_caller_must_pass_both(space, servers):
    space.kubectl("apply", "-f-", given=binding("both", "reader", account_of(space.readers, "both")))
    become(space, servers, has_access=True, has_permissions=True)
    callers = [(space.readers, "both"), (space.readers, "model"), (space.others, "permitted"), (space, "own")]

    eventually(lambda: servers.read_and_write(callers) == [[200, 403], [403, 403], [403, 403], [403, 403]])


def test_with_permissions_alone_no_route_serves_a_caller_whom_they_refuse(space, servers):
    become(space, servers, has_access=False, has_permissions=True)
    calls, permitted = servers.calls, tokens.issued(space.others, "permitted")

    assert verdicts(servers, tokens.issued(space, "own"), calls) == expected(calls, reading=403, writing=403)
    writes = [it for it in calls if expected([it], reading=0, writing=403) == {str(it): 403}]
    assert set(servers.ask(permitted, *writes)) == {403}
    admin = json.loads(space.kube.cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    assert [servers.ask(it, READ, WRITE) for it in (permitted, admin)] == [[200, 403], [200, 200]]


def test_a_narrow_permission_opens_only_its_views_whatever_project_is_named(space, servers, tmp_path):
    space.kubectl("apply", "-f-", given=binding("intern", "analyst", account_of(space.others, "intern")))
    become(space, servers, has_access=False, has_permissions=True)
    closed = {"features": ["salaries:conv_rate"], "entities": {"driver_id": [1]}}
    calls = [("online", f"POST /get-online-features{query}", closed) for query in ("", "?project=empty")]
    calls += [("ui", "GET /registry"), ("ui", "POST /api/v1/get-online-labels?project=empty")]
    intern = eventually(lambda: servers.ask(it := tokens.issued(space.others, "intern"), READ) == [200] and it)

    assert servers.ask(intern, *calls) == [403] * 4
    if servers.feast == "feast-previous":
        assert servers.ask(intern, ("rest", "GET /api/v1/monitoring/metrics/features?project=features")) == [403]
    assert servers.ask(intern, ("grpc", "/feast.registry.RegistryServer/ListPermissions", "features")) == [403]
    assert b"salaries" not in servers.get(intern, "rest", "/api/v1/feature_views/all?project=empty").data
    # This is the page's notebook, with the token where a laptop has it.
    remote = {"registry_type": "remote", "path": f"127.0.0.1:{servers.ports['grpc']}"}
    online = {"type": "remote", "path": f"http://127.0.0.1:{servers.ports['online']}"}
    settings = {"registry": remote, "online_store": online, "auth": {"type": "kubernetes"}}
    if servers.feast == "feast":
        laptop = Repository(tmp_path / "laptop", ROOT / ".cache/feast", **settings)
        laptop.env["LOCAL_K8S_TOKEN"] = intern
        assert laptop.run(snippets("clients.md", "python")[1]) == "0.5\n"


def test_a_narrow_writer_cannot_reach_other_views_by_naming_none(space, servers):
    space.kubectl("apply", "-f-", given=binding("loader", "loader", account_of(space.others, "loader")))
    become(space, servers, has_access=False, has_permissions=True)
    reads = [READ, ("grpc", "/feast.registry.RegistryServer/GetFeatureView", "driver_hourly_stats features")]
    reads += [(it, "GET /openapi.json") for it in ("rest", "ui")]
    loader = eventually(lambda: set(servers.ask(it := tokens.issued(space.others, "loader"), *reads)) == {200} and it)
    window = {"start_ts": "2020-01-01", "end_ts": "2020-01-02"}
    calls = [("online", f"POST /materialize{it}", window) for it in ("", "-incremental")]
    calls.append(("grpc", "/feast.registry.RegistryServer/UpdateInfra", [[], "features"]))
    if servers.feast != "feast-oldest":
        dataset = DATASET | {"name": "mine", "project": "features", "features": ["salaries:conv_rate"]}
        for server in ("rest", "ui"):
            calls.append((server, "POST /api/v1/saved_datasets/create", dataset))
            for path in ("compute", "auto_compute", "auto_compute/log"):
                calls.append((server, f"POST /api/v1/monitoring/{path}", {"project": "features"}))

    assert servers.ask(loader, *calls) == [403] * len(calls)
    assert servers.ask(
        loader, ("online", "POST /materialize", window | {"feature_views": ["driver_hourly_stats"]})
    ) == [200]


def test_a_role_or_a_group_cannot_be_had_from_another_namespace(space, servers):
    """The first two bindings give these to Feast by itself. It misses the last two."""
    outside, by_group, everywhere = (space.kube.new_namespace() for _ in range(3))
    outside.create(binding("role", "reader", {"kind": "Group", "name": f"system:serviceaccounts:{outside.name}"}))
    outside.create(binding("group", "view", {"kind": "Group", "name": "admins"}))
    space.create(binding(by_group.name, "reader", {"kind": "Group", "name": f"system:serviceaccounts:{by_group.name}"}))
    space.create(binding(everywhere.name, "reader", account_of(everywhere, "model"), "ClusterRoleBinding"))
    become(space, servers, has_access=False, has_permissions=True)

    def answers():
        return [servers.ask(tokens.issued(it, "model"), READ)[0] for it in (outside, by_group, everywhere)]

    eventually(lambda: answers() == [403, 200, 200])


def test_with_neither_only_the_own_namespace_and_bindings_by_hand_are_served(space, servers):
    by_hand = space.kube.new_namespace()
    space.create(binding(by_hand.name, "feast-demo-access-read", account_of(by_hand, "model")))
    become(space, servers, has_access=False, has_permissions=False)
    callers = [(space, "own"), (by_hand, "model"), (space.others, "writer")]

    eventually(lambda: servers.read_and_write(callers) == [[200, 200], [200, 403], [403, 403]])


def test_the_lineage_server_also_takes_its_key_and_no_other_server_does(space, servers):
    become(space, servers, has_access=False, has_permissions=False)
    event = {"eventType": "START", "eventTime": "2025-01-01T00:00:00Z", "producer": "a", "run": {"runId": "1"}}
    send = ("lineage", "POST /api/v1/lineage", event | {"job": {"namespace": "a", "name": "b"}})
    callers = [KEY, {"x-api-key": KEY}, tokens.issued(space, "own"), {"x-api-key": "wrong"}]

    assert servers.ask(KEY, READ, ("rest", "POST /api/v1/lineage")) == [401, 401]
    if "lineage" in servers.ports:
        assert [servers.ask(it, send)[0] for it in callers] == [201, 201, 201, 401]


@pytest.mark.parametrize("servers", VERSIONS[:1], indirect=True)
def test_a_readers_tool_call_over_mcp_cannot_write(space, servers):
    become(space, servers, has_access=True, has_permissions=False)
    headers = {
        "authorization": f"Bearer {tokens.issued(space.readers, 'model')}",
        "accept": "application/json, text/event-stream",
    }

    def send(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return urllib3.request("POST", f"http://127.0.0.1:{servers.ports['online']}/mcp", json=body, headers=headers)

    started = send(
        "initialize", protocolVersion="2025-03-26", capabilities={}, clientInfo={"name": "a", "version": "1"}
    )
    headers["mcp-session-id"] = started.headers["mcp-session-id"]

    assert b"0.5" in send("tools/call", name="get_online_features_get_online_features_post", arguments=QUESTION).data
    assert b"may not write here" in send("tools/call", name="push_push_post", arguments=PUSH).data


@pytest.mark.parametrize("servers", VERSIONS[:1], indirect=True)
def test_a_server_that_cannot_read_its_remote_registry_does_not_start_until_it_is_given_access(
    space, servers, tmp_path
):
    become(space, servers, has_access=False, has_permissions=False)
    space.others.deploy(store())
    remote = {"registry_type": "remote", "path": f"127.0.0.1:{servers.ports['grpc']}"}
    online = {"type": "sqlite", "path": str(servers.repository.folder / "online.db")}
    spoke = Repository(
        tmp_path / "spoke", ROOT / ".cache/feast", own := account(space.others), registry=remote, online_store=online
    )
    spoke.env["LOCAL_K8S_TOKEN"] = own.token
    patch_feast(spoke, "import feast_runtime.remote_registry as it; it._REGISTRY_PATIENCE = 2")

    refused = subprocess.run(launched("serve -p 1"), cwd=spoke.folder, env=spoke.env, capture_output=True, text=True)

    assert (refused.returncode, "it cannot read the registry at 127.0.0.1" in refused.stderr) == (1, True)
    assert f"readers: {{kind: ServiceAccount, name: feast-demo, namespace: {space.others.name}}}" in refused.stderr
    space.deploy(store(extensions(access={"readers": [account_of(space.others, "feast-demo")]})))
    spoke.env["LOCAL_K8S_TOKEN"] = tokens.issued(space.others, "feast-demo")
    with serving(spoke, spoke=launched("serve -p {port}")) as ports:
        headers = {"authorization": f"Bearer {tokens.issued(space.others, 'model')}"}
        answer = urllib3.request(
            "POST", f"http://127.0.0.1:{ports['spoke']}/get-online-features", json=QUESTION, headers=headers
        )
    assert answer.json()["results"][1]["values"] == [0.5]
