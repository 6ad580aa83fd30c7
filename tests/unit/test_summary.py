"""The table and the screen that the playbook `status` prints."""

import datetime
import json
from types import SimpleNamespace

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._commands import info, probe
from ansible_collections.feastops.k8s.plugins.module_utils._commands.probe import View
from ansible_collections.feastops.k8s.plugins.module_utils._commands.summary import duration, needing_attention, summary
from ansible_collections.feastops.k8s.plugins.module_utils._data import to_base64
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity
from feast_probe import views

NOW = datetime.datetime(2026, 3, 10, 12, tzinfo=datetime.UTC)
HOUR_AGO, DAY_AGO = "2026-03-10T11:00:00Z", "2026-03-09T12:00:00Z"
APPLIED = {"feastProject": "features"}


def described(name, status=None, **more):
    ready = {"phase": "Ready", "replicas": 1, "feastVersion": "0.66.0", "applied": APPLIED}
    empty = {"paused": False, "jobs": [], "endpoints": {}, "external_addresses": {}}
    return {"name": name, "namespace": "ml", "status": ready | (status or {}), **empty, **more}


def job(name, success):
    times = {"last_start": success, "last_success": success}
    return {"name": name, "schedule": "@daily", "suspended": False, "running": False, **times}


def with_no_run_left(status, metadata=None, **spec):
    """The entry of a CronJob whose Jobs have all been deleted."""
    metadata = {"name": "feast-demo-fill", "uid": "1", "creationTimestamp": "2025-01-01T00:00:00Z", **(metadata or {})}
    cron_job = {"metadata": metadata, "spec": {"schedule": "@hourly", **spec}, "status": status}
    return info._schedule(SimpleNamespace(list=lambda *_which: []), Identity("demo", "ml"), cron_job)


def test_a_failed_job_and_an_unreadable_registry_need_attention():
    late = {"lastScheduleTime": HOUR_AGO, "lastSuccessfulTime": DAY_AGO}
    stores = [
        described("failed", jobs=[with_no_run_left(late)]),
        described(
            "busy", jobs=[with_no_run_left(late | {"active": [{}]})], views_error="the server has 20 MiB to spare"
        ),
        described("damaged", views_error="the registry cannot be read: DecodeError"),
    ]

    assert summary("https://api", stores, NOW)[-3:] == [
        "Needs attention",
        "  ml/failed: the scheduled job fill did not succeed when it ran 1h ago; see its log",
        "  ml/damaged: the registry cannot be read: DecodeError",
    ]


def written(time, **more):
    return {"managedFields": [{"manager": "someone", "time": time, **more}]}


@pytest.mark.parametrize(
    ("schedule", "success", "metadata", "is_told"),
    [
        ("@hourly", DAY_AGO, {}, True),
        ("@hourly", None, {}, True),
        ("@hourly", "2026-03-10T10:20:00Z", {}, False),
        ("* * * * *", "2026-03-10T10:57:30Z", {}, True),
        ("*/10 * * * *", "2026-03-10T10:35:00Z", {}, True),
        ("*/10 * * * *", "2026-03-10T10:51:00Z", {}, False),
        ("0,1 * * * *", "2026-03-10T10:01:30Z", {}, False),
        ("@every 20m", "2026-03-10T10:05:00Z", {}, True),
        ("@every 90m", "2026-03-10T09:35:00Z", {}, False),
        ("0 */6 * * ?", DAY_AGO, {}, True),
        ("* 10-11 * * *", DAY_AGO, {}, False),
        ("0 11 * * *", "2026-03-07T11:05:00Z", {}, True),
        ("0 11 * * *", "2026-03-08T12:05:00Z", {}, False),  # A change of the clocks can skip a run.
        ("0 11 * * TUE", "2026-03-03T11:05:00Z", {}, False),
        ("0 11 * * TUE", None, {}, True),
        ("0 11 10 * *", "2026-02-10T11:05:00Z", {}, False),
        ("0 11 10 * *", None, {}, True),
        ("0 11 10 3 *", None, {}, False),
        # This is its first run since it was made, resumed or given this schedule.
        ("@hourly", None, {"creationTimestamp": "2026-03-10T10:30:00Z"}, False),
        ("@hourly", DAY_AGO, written("2026-03-10T10:30:00Z"), False),
        ("@hourly", DAY_AGO, written(HOUR_AGO, subresource="status"), True),
    ],
)
def test_a_job_whose_runs_replace_each_other_needs_attention(schedule, success, metadata, is_told):
    status = {"active": [{}], "lastScheduleTime": HOUR_AGO, "lastSuccessfulTime": success}

    entry = with_no_run_left(status, metadata, schedule=schedule, concurrencyPolicy="Replace")

    causes = needing_attention([described("demo", jobs=[entry])], NOW, strict=True)
    assert ["concurrencyPolicy: Replace" in it for it in causes] == [True] * is_told
    assert entry.get("last_failure") == (HOUR_AGO if is_told else None)


def after_a_failed_run(name, service_type, failed, **status):
    """The causes of a store with one CronJob, of which a run was stopped at the time `failed`."""
    metadata = {"name": f"feast-demo-{name}", "uid": "1", "labels": {"feast.dev/service-type": service_type}}
    cron_job = {"metadata": metadata, "spec": {"schedule": "* * * * *"}, "status": status}
    ended = {"type": "Failed", "status": "True", "reason": "DeadlineExceeded", "lastTransitionTime": failed}
    run = {
        "metadata": {"namespace": "ml", "uid": "2", "ownerReferences": [{"uid": "1", "controller": True}]},
        "spec": {"template": {"spec": {"containers": [{"name": "feast"}]}}},
        "status": {"conditions": [ended]},
    }
    snapshot = SimpleNamespace(list=lambda *_which: [run], client=SimpleNamespace(list=lambda *_which, **_how: []))
    backup = {"extensions": {"backup": {"schedule": "* * * * *"}}} if service_type == "backup" else {}
    jobs = [info._schedule(snapshot, Identity("demo", "ml"), cron_job)]
    return needing_attention([described("demo", {"applied": APPLIED | backup}, jobs=jobs)], NOW, strict=True)


@pytest.mark.parametrize(("service_type", "count"), [("job", 1), ("backup", 0)])
def test_only_the_real_backups_leave_their_failure_to_status(service_type, count):
    assert len(after_a_failed_run("backup", service_type, HOUR_AGO, lastScheduleTime=DAY_AGO)) == count


@pytest.mark.parametrize(("success", "is_told"), [(None, True), (DAY_AGO, True), ("2026-03-10T11:30:00Z", False)])
def test_the_next_run_does_not_hide_that_the_last_one_failed(success, is_told):
    running = {"active": [{}], "lastScheduleTime": "2026-03-10T11:59:00Z", "lastSuccessfulTime": success}

    causes = after_a_failed_run("probe", "probe", HOUR_AGO, **running)

    told = "ml/demo: the scheduled job probe did not succeed when it ran 1h ago: it was stopped at its deadline"
    assert causes == [told] * is_told


@pytest.mark.parametrize(("count", "details"), [(21, True), (2, False)])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"views": []}, None),
        (
            {"views": [{"name": "trips", "online": True, "ttl": 60, "end": 1}]},
            "the data of trips is older than its TTL",
        ),
        ({"skipped": "no memory"}, "its views may be stale, as its registry was not read: no memory"),
    ],
)
def test_strict_passes_only_if_it_has_seen_that_no_view_is_stale(monkeypatch, count, details, answer, cause):
    def in_pod(_client, pod, *_module, **_given):
        return answer if pod == "1" else {"views": []}

    monkeypatch.setattr(probe, "_ready_pods", lambda _snapshot, store: [store.name])
    monkeypatch.setattr(probe, "run_in_pod", in_pod)
    client = SimpleNamespace(connection=SimpleNamespace(server="https://api"))
    stores = [described(str(number)) for number in range(count)]

    result = info.report(client, stores, [], probing=False, details=details, strict=True)

    assert result.get("failed", False) is bool(cause)
    if cause:
        assert result["msg"].startswith(f"FeatureStore ml/1: {cause}")
        assert result["summary"][-1].startswith(f"  ml/1: {cause}")


@pytest.mark.parametrize(
    ("settings", "passes"),
    [
        ("registry: {registry_type: snowflake.registry}", True),
        ("registry: {registry_type: remote, path: 'localhost:0'}\nauth: {type: oidc}", True),
        ("registry: missing/registry.db", False),
    ],
)
def test_strict_only_warns_of_a_registry_that_only_feast_can_read(monkeypatch, settings, passes):
    monkeypatch.setenv("FEATURE_STORE_YAML_BASE64", to_base64(f"project: features\n{settings}"))
    monkeypatch.setattr(probe, "_ready_pods", lambda _snapshot, store: [store.name])
    monkeypatch.setattr(probe, "run_in_pod", lambda *_where, **_given: views.main(1))
    monkeypatch.setattr(probe, "_shown", lambda _client, _pod, text: text)
    client = SimpleNamespace(connection=SimpleNamespace(server="https://api"))

    result = info.report(client, [described("a")], [], probing=False, details=False, strict=True)

    assert ("failed" not in result, "Needs attention" not in result["summary"]) == (passes, passes)
    assert ("ml/a: its views may be stale, as a re" in str(result.get("warnings"))) is passes


def test_a_fleet_is_one_table_with_the_causes_below_it():
    jobs = [
        {"name": "fill", "schedule": "@daily", "args": ["materialize-incremental"]},
        {"name": "list", "schedule": "@daily", "args": ["entities", "list"]},
    ]
    good = {
        "applied": APPLIED | {"extensions": {"jobs": jobs}},
        "scalingStatus": {"desiredReplicas": 3},
        "replicas": 3,
        "release": {"commit": "0123456789abcdef", "revision": "aaaa", "phase": "Released"},
        "backup": {"lastTime": HOUR_AGO, "failure": "mended since", "failureTime": DAY_AGO},
    }
    stalled = [{"type": "Stalled", "message": 'no "image"\n\x1b[0m'}, {"type": "FeatureStore", "message": "vague"}]
    failed = {
        "release": {"revision": "bbbb", "phase": "Failed", "message": "a check gave null"},
        "backup": {"lastTime": DAY_AGO, "failure": "the claim is full", "failureTime": HOUR_AGO},
    }
    stores = [
        described("good", good, jobs=[job("fill", DAY_AGO), job("list", HOUR_AGO), job("backup", HOUR_AGO)]),
        described("stuck", {"phase": "Pending", "replicas": 0, "conditions": stalled}, paused=True),
        described("failed", failed),
        described("edited", {"backup": {"lastTime": "yesterday"}}),
        described("new") | {"status": {}},
    ]

    lines = summary("https://api", stores, NOW)

    assert lines == [
        "Server https://api",
        "",
        "STORE      PHASE             REPLICAS  FEAST   REVISION       MATERIALIZED  BACKUP",
        "ml/good    Ready             3/3       0.66.0  0123456        1d ago        1h ago",
        "ml/stuck   Pending (paused)  0/1       0.66.0  -              -             -",
        "ml/failed  Ready             1/1       0.66.0  bbbb (failed)  -             1d ago",
        "ml/edited  Ready             1/1       0.66.0  -              -             -",
        "ml/new     Unknown           -         -       -              -             -",
        "MATERIALIZED counts only scheduled runs where the registry was not read (4 of these)",
        "",
        "Needs attention",
        "  ml/stuck: no 'image' [0m",
        "  ml/failed: its last release failed: a check gave null",
        "  ml/failed: a backup failed 1h ago: the claim is full",
        "  ml/new: no run has reported on it yet",
    ]
    assert "\\" not in json.dumps(lines)


def test_one_store_shows_the_age_of_each_view_against_its_ttl():
    def view(name, age, ttl, online=True):
        return View(name, online, ttl, age and int(NOW.timestamp()) - age).entry(NOW)

    views = [
        view("a", 60, 3600),
        view("b", 7200, 3600),
        view("c", 7200, 0),
        view("d", None, 60),
        view("e", 99, 9, False),
    ]

    lines = summary("https://api", [described("demo", views=views, events=[])], NOW)

    assert lines[3:] == [
        "ml/demo  Ready  1/1       0.66.0  -         1m ago        -",
        "",
        "Needs attention",
        "  ml/demo: the data of b is older than its TTL; materialize it",
        "",
        "Feature views",
        "  VIEW  AGE     TTL  STATE",
        "  a     1m      1h   fresh",
        "  b     2h      1h   STALE",
        "  c     2h      -    no TTL",
        "  d     -       1m   never materialized",
        "  e     1m 39s  9s   not online",
        "",
        "Recent events",
        "  None",
    ]


@pytest.mark.parametrize(("seconds", "text"), [(-5, "0s"), (59, "59s"), (3601, "1h"), (90061, "1d 1h")])
def test_a_duration_has_its_two_largest_units(seconds, text):
    assert duration(seconds) == text
