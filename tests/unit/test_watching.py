"""The dashboard and the standing probe: their objects, and the probe's verdicts. `tests/monitoring` runs both."""

import json

import feast_probe_job
import pytest

from tests.support.features import check
from tests.support.manifests import SHARED_STORES, extensions, secret, services, store
from tests.support.modules import pod_of, refusal, render, warnings
from tests.support.releases import SECRETS, released
from tests.unit.test_probe import server  # noqa: F401 - This is a fixture.

PROBE = {"schedule": "*/5 * * * *"}
METRICS = services(onlineStore={"server": {"metrics": True}})
RATE = check("stats:rate")


def probes_pod(*documents):
    return render(*documents, namespace="ml")["CronJob/feast-demo-probe"]["spec"]["jobTemplate"]["spec"]["template"]


def asked(*documents):
    return json.loads(probes_pod(*documents)["spec"]["containers"][0]["command"][-1])


@pytest.mark.parametrize("make", [store, released])
def test_watching_a_store_changes_none_of_its_other_objects(make):
    watching = extensions(probe=PROBE, dashboard={}, alerts={"maxAgeSecondsByView": {"a": 60}})
    base = METRICS, extensions(restartOnChange=True)
    before, after = (render(*SECRETS, make(*base, *more), service_monitors=True) for more in ([], [watching]))

    assert {name: after[name] for name in before} == before
    assert len(after) == len(before) + 4


def test_the_probe_has_what_the_network_policy_and_the_gate_admit_and_no_credentials():
    manifest = store(SHARED_STORES, extensions(probe=PROBE | {"checks": [RATE]}, networkPolicy={}))
    found, template = render(secret(), manifest), probes_pod(secret(), manifest)
    labels, pod = template["metadata"]["labels"], template["spec"]
    peers = [
        it["podSelector"].get("matchLabels") for it in found["NetworkPolicy/feast-demo"]["spec"]["ingress"][0]["from"]
    ]

    assert any(it and it.items() <= labels.items() for it in peers)
    assert not found["Service/feast-demo-online"]["spec"]["selector"].items() <= labels.items()
    assert pod["serviceAccountName"] == pod_of(found["Deployment/feast-demo"])["serviceAccountName"]
    assert "secret" not in json.dumps(pod).lower()


def test_the_probe_asks_its_own_checks_or_a_releases_or_else_the_views():
    own = extensions(probe=PROBE | {"checks": [check("other:rate")]})

    assert asked(*SECRETS, released(own, checks=[RATE]))["checks"] == [check("other:rate")]
    assert asked(*SECRETS, released(extensions(probe=PROBE), checks=[RATE]))["checks"] == [RATE]
    assert asked(*SECRETS, released(extensions(probe=PROBE))) == {
        "servers": {"online": ["feast-demo-online.ml.svc.cluster.local", 80, False]},
        "project": "features",
        "checks": [],
        "reads_registry": True,
    }
    assert any("asks for no feature" in it for it in warnings(store(extensions(probe=PROBE))))


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (store(extensions(probe={})), "probe.schedule: is required"),
        (store(extensions(probe={"schedule": " "})), "probe.schedule: is empty"),
        (store(extensions(probe=PROBE), name="a" * 41), "at most 40 characters"),
        (store(extensions(probe=PROBE | {"checks": [check("rate")]})), "probe.checks[0].features[0]: is not of"),
        (store(extensions(probe=PROBE, jobs=[PROBE | {"name": "probe", "args": ["plan"]}])), "is that of the probe"),
        (store(extensions(dashboard={"labels": {"a b": "c"}})), "dashboard.labels.a b: is no valid key"),
    ],
)
def test_a_bad_setting_is_refused(manifest, message):
    assert message in refusal(manifest)


def answer(value):
    return 200, {"metadata": {"feature_names": ["stats__rate"]}, "results": [{"values": [value]}]}


@pytest.mark.parametrize(
    ("given", "wanted", "line"),
    [
        (answer(0.0), RATE, "ok: checks[0] to the online server: status 200"),
        (answer(None), RATE, "FAILED: checks[0] to the online server: null for stats__rate"),
        (answer(None), RATE | {"allowNull": True}, "ok: checks[0] to the online server: status 200"),
        ((500, "cannot log in with canary-pw"), RATE, "FAILED: checks[0] to the online server: status 500"),
        ((403, "no role"), RATE, "FAILED: checks[0] to the online server: status 403"),
    ],
)
def test_the_probe_judges_an_answer_and_prints_none_of_it(server, capsys, given, wanted, line):  # noqa: F811
    server.answer = given
    server.start()

    is_well = feast_probe_job.main({"online": ["127.0.0.1", server.server_port, False]}, "features", [wanted], False)

    assert (is_well, capsys.readouterr().out) == (line.startswith("ok"), f"{line}\n")


@pytest.mark.parametrize(("statuses", "is_well"), [((200, 404), True), ((404, 404), False), ((200, 500), False)])
def test_a_view_that_the_pods_lack_so_far_fails_the_probe_only_if_they_have_none(monkeypatch, statuses, is_well):
    found = {"views": [{"name": name, "question": RATE} for name in "ab"]}
    answers = [{"server": "online", "question": index, "status": it} for index, it in enumerate(statuses)]
    monkeypatch.setattr(feast_probe_job.views, "main", lambda _timeout: found)
    monkeypatch.setattr(feast_probe_job.asking, "main", lambda *_given: answers)

    assert feast_probe_job.main({}, "features", [], True) == is_well


def test_a_registry_that_cannot_be_read_fails_the_probe_with_no_password(monkeypatch, tmp_path, capsys):
    (tmp_path / "feature_store.yaml").write_text("project: features\nregistry: /canary-pw/registry.db\n")
    monkeypatch.chdir(tmp_path)

    assert not feast_probe_job.main({}, "features", [], True)
    assert capsys.readouterr().out == "FAILED: the registry cannot be read (FileNotFoundError)\n"


@pytest.mark.parametrize(("settings", "step"), [({}, ""), ({"interval": "2m30s"}, "150s")])
def test_each_rate_of_the_dashboard_tells_grafana_the_scrape_interval(settings, step):
    objects = render(store(METRICS, extensions(dashboard={}, serviceMonitor=settings)), service_monitors=True)
    (text,) = objects["ConfigMap/feast-demo-dashboard"]["data"].values()
    queries = [query for panel in json.loads(text)["panels"] for query in panel["targets"]]

    assert {it.get("interval", "") for it in queries if "rate(" in it["expr"]} == {step}


def test_each_store_has_a_dashboard_of_its_own():
    def found(namespace, **settings):
        item = render(store(extensions(dashboard=settings)), namespace=namespace)["ConfigMap/feast-demo-dashboard"]
        ((key, text),) = item["data"].items()
        return item["metadata"]["labels"]["grafana_dashboard"], key, json.loads(text)["uid"], json.loads(text)["title"]

    one, other = found("ml"), found("a" * 40, labels={"grafana_dashboard": "true"})

    assert (one[0], one[3], other[0]) == ("1", "Feast ml/demo", "true")
    assert not set(one) & set(other)
    assert len(other[2]) <= 40  # Grafana's limit.
