"""The report for reviewers on a real API server, and previews by accounts that may not deploy."""

import json

import pytest
import yaml

from tests.support.manifests import SHARED_STORES, extensions, secret, services, store
from tests.support.modules import changes, leaks, playbook
from tests.support.paths import EXAMPLES
from tests.support.proxy import Proxy
from tests.support.reports import entries, headings, report_of
from tests.support.snapshots import settle

TUNED = secret(
    redis="connection_string: redis:6379,password=canary-new-pw\n",
    sql="path: postgresql+psycopg://feast:canary-sql-pw@pg/feast\ncache_ttl_seconds: 5\n",
)
SETTINGS = ["online_store.connection_string: changed", "registry.cache_ttl_seconds: not set -> 5"]


def test_a_preview_and_the_run_after_it_tell_the_same_and_no_password(space):
    space.deploy(secret(), store(SHARED_STORES, services(ui={})))

    results = [space.deploy(TUNED, store(SHARED_STORES), check=it) for it in (True, False)]
    preview, run = map(report_of, results)

    assert headings(preview) == ["Feast: preview", f"`{space.name}/demo`: would change, with deletions"]
    assert headings(run) == ["Feast: run", f"`{space.name}/demo`: changed, with deletions"]
    for found in map(entries, (preview, run)):
        assert found["Feast's settings"] == SETTINGS
        assert found["Restarts"] == ["the pods of Deployment feast-demo"]
        assert found["Deletions"] == ["Service feast-demo-ui"]
        assert found["Other objects"] == [f"configured Secret {space.name}/stores"]
    assert results[1]["summary"][-1] == f"  Configured: Secret {space.name}/stores"
    assert not leaks(preview + run)


def test_a_namespace_admin_previews_a_default_store_and_is_told_what_was_not_seen(space):
    admin = space.admin_token()
    new, whole = (space.deploy(store(), check=True, **it) for it in (admin, {}))
    space.deploy(store())
    same, removal = space.deploy(store(), check=True, **admin), space.remove(check=True, **admin)

    assert changes(new) == [
        it for it in changes(whole) if "ClusterRoleBinding" not in it and "/feast-configs" not in it
    ]
    unseen, untried = entries(report_of(new))["Not checked"]
    assert unseen.endswith("leaves them out: ClusterRole, ClusterRoleBinding")
    assert untried.endswith("a real run needs more rights: Role")
    assert (same["changed"], entries(report_of(same))["Not checked"]) == (False, [unseen])
    assert unseen in same["stores"][0]["notes"]
    assert headings(report_of(removal))[1].endswith("would be removed")
    assert "Not checked" not in entries(report_of(whole))


def test_an_edit_to_what_the_account_may_not_read_is_not_called_unchanged(space):
    closed = store(extensions(networkPolicy={}))
    space.deploy(closed)
    space.kubectl("apply", "-f", EXAMPLES / "reviewing" / "role.yaml")
    reader = {"check": True, "impersonate_user": f"system:serviceaccount:{space.name}:feast-preview"}
    settle(space)

    same, opened = (report_of(space.deploy(it, **reader)) for it in (closed, store()))

    assert "Stores: 1 unchanged" in same
    assert headings(opened)[1] == f"`{space.name}/demo`: edited, and may change what was not checked"
    assert "NetworkPolicy" in entries(opened)["Not checked"][0]


def test_an_account_that_may_only_read_is_told_of_the_same_restarts(space):
    account, role, binding = yaml.safe_load_all((EXAMPLES / "reviewing" / "role.yaml").read_text())
    del role["rules"][-3:]
    assert {verb for rule in role["rules"] for verb in rule["verbs"]} == {"get", "list"}
    space.create(account, role, binding)
    reader = {"impersonate_user": f"system:serviceaccount:{space.name}:feast-preview"}
    placed = services(nodeSelector={"a": "1", "b": "2"}) | {"replicas": 2}
    space.deploy(secret(), store(SHARED_STORES, placed))
    settle(space)
    edits = {
        "more replicas": ([secret(), store(SHARED_STORES, placed, {"replicas": 3})], []),
        "a field less": ([secret(), store(SHARED_STORES, placed, services(nodeSelector={"b": None}))], ["feast-demo"]),
        "another Secret": ([TUNED, store(SHARED_STORES, placed)], ["feast-demo"]),
    }
    for name, (documents, restarts) in edits.items():
        tried = space.deploy(*documents, check=True)
        untried = space.deploy(*documents, check=True, diff=True, **reader)

        assert [it["stores"][0]["review"]["restarts"] for it in (tried, untried)] == [restarts] * 2, name
        assert (changes(untried), untried["changes"]) == (changes(tried), tried["changes"])
        assert not leaks(str(untried))
    assert "ask a cluster admin" in space.deploy(*documents, fails=True, **reader)["msg"]
    new = entries(report_of(space.deploy(store(name="new"), check=True, **reader)))
    assert new["Not checked"][0].endswith("ClusterRole, ClusterRoleBinding, StorageClass")


@pytest.fixture
def play(space, tmp_path):
    def play(*arguments, fails=False, **options):
        given = space.connection | {"report": "out/plan.md", "wait": False} | options
        variables = {f"featurestore_{name}": value for name, value in given.items()}
        return playbook("feastops.k8s.deploy", *arguments, variables=variables, cwd=tmp_path, fails=fails)

    return play


def test_the_role_writes_it_in_check_mode_with_a_refused_store_and_templates_nothing(play, tmp_path):
    refused = store(extensions(**{"{{ 6 * 7 }} @team": 1}), name="other")
    (tmp_path / "stores.yaml").write_text(yaml.safe_dump_all([store(), refused]))

    play("--check", src="stores.yaml", fails=True)

    report = (tmp_path / "out/plan.md").read_text()
    assert [it.partition("/")[2] or it for it in headings(report)] == [
        "Feast: preview, which fails",
        "other`: would fail",
        "demo`: would change",
    ]
    assert "{{ 6 * 7 }} @team" in entries(report)["Error"][0]


def test_each_host_gets_a_report_also_if_the_input_cannot_be_read(play, tmp_path):
    play("-i", "a,b", "-c", "local", hosts="all", src="missing.yaml", fails=True)

    reports = {it.name: it.read_text() for it in (tmp_path / "out").iterdir()}
    assert reports.keys() == {"plan.a.md", "plan.b.md"}
    assert all("missing.yaml" in entries(it)["Why"][0] for it in reports.values())


def test_a_probe_that_went_to_another_server_fails_the_report_too(space, tmp_path):
    variables = {"definition": store(), "wait": False, "probe": True, "report": "plan.md"}
    with Proxy(space.kube.cluster) as other:
        defaults = {"feastops.k8s.featurestore": space.connection, "feastops.k8s.featurestore_info": other.options}
        play = {"hosts": "localhost", "gather_facts": False, "module_defaults": defaults}
        (tmp_path / "play.yml").write_text(json.dumps([play | {"roles": ["feastops.k8s.featurestore"]}], default=str))
        given = {f"featurestore_{name}": value for name, value in variables.items()}

        output = playbook("play.yml", variables=given, cwd=tmp_path, fails=True).output

    report, cause = (tmp_path / "plan.md").read_text(), f"the probe went to {other.url}"
    assert cause in output
    assert headings(report)[0] == "Feast: run, which fails"
    assert cause in entries(report)["Errors"][0]


def test_a_report_that_cannot_be_written_stops_the_run_before_it_writes(play, space, tmp_path):
    assert "cannot be written (Is a directory)" in play(definition=store(), report=tmp_path, fails=True).output
    assert space.names("Deployment") == []


def test_the_artifact_of_an_earlier_job_is_not_taken_for_a_path(play, tmp_path):
    play("--check", name="demo", state="absent", report=[{"name": "demo", "phase": "Ready"}])
    assert list(tmp_path.iterdir()) == []
