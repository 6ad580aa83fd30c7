"""Input of any size gets a short answer, and what a pod could never be started with is refused."""

import base64
from unittest import mock

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._input.settings_text import lost_credential, read_settings
from ansible_collections.feastops.k8s.plugins.module_utils._spec import credentials, embedded, pod_patch, sharing
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import call, config_text, pod_of, refusal, render

UNKNOWN = {f"key{number}": 1 for number in range(5_000)}
LONGEST = 128 * 1024 - 1


@pytest.mark.parametrize(
    "documents",
    [
        [store(UNKNOWN)],
        [store() | UNKNOWN],
        [store(services(tolerations=[UNKNOWN]))],
        [store({"extensions": {"podPatch": {"spec": UNKNOWN}}})],
        [store(services(podAnnotations=UNKNOWN))],
        [store(services(resourceClaims=[{"name": "a"}] * 5_000))],
        [store({"extensions": {"jobs": [{"name": "a", "schedule": "@daily", "args": ["version"]}] * 5_000}})],
        [store(), secret() | UNKNOWN],
        [store(), secret(**UNKNOWN)],
    ],
)
def test_the_first_hundred_problems_are_reported_and_no_advice_is_sought_for_the_rest(documents, monkeypatch):
    searches, search = [], embedded.difflib.get_close_matches
    monkeypatch.setattr(embedded.difflib, "get_close_matches", lambda *a, **k: searches.append(a) or search(*a, **k))
    *problems, last = refusal(*documents).splitlines()
    assert len(problems) == 100
    assert last.endswith(": has more than 100 problems; correct those above to see the rest")
    assert len(searches) < 500


def test_a_hundred_problems_are_all_reported():
    lines = refusal(store({f"key{number}": 1 for number in range(100)})).splitlines()
    assert len(lines) == 100
    assert "spec.key99: unknown field" in lines[-1]


@pytest.mark.parametrize(
    ("documents", "last"),
    [
        ([store(), *[{"kind": "Pod"}] * 1_100], "1,000 more of the input's documents were skipped"),
        ([store() | {"spec": {"feastProject": "p", **services(nodeSelector=dict.fromkeys(UNKNOWN))}}], "100 keys with"),
        ([store({"extensions": {"labels": {f"feast.dev/{key}": "a" for key in UNKNOWN}}})], "more than 100 warnings"),
    ],
)
def test_warnings_end_after_a_hundred(documents, last):
    warnings = call("featurestore_render", definition=documents)["warnings"]
    assert len(warnings) == 101
    assert last in warnings[-1]


def test_a_missing_key_lists_only_some_of_the_others():
    message = refusal(store(SHARED_STORES), secret(**dict.fromkeys(UNKNOWN, "")))
    assert ", ...); add it" in message
    assert len(message) < 1_000


# At the sizes of the next three tests, work that grows with the square of the input would take many minutes.
def test_a_long_list_is_checked_for_repeats_in_one_pass():
    items = [{"name": f"n{number}"} for number in range(300_000)]
    assert embedded.Schema("[]LocalObjectReference", ("name",))(items) == items


def test_a_long_list_is_patched_in_one_pass():
    def pod(env):
        return {"containers": [{"name": "online", "env": env}]}

    names = [f"N{number}" for number in range(100_000)]
    patch = [{"name": name, "value": "new"} for name in reversed(names)]
    patched = pod_patch.patched_outline(pod([{"name": name} for name in names]), {"spec": pod(patch)})
    assert patched["containers"][0]["env"] == patch[::-1]


def test_long_settings_are_searched_in_one_pass():
    text = "".join(f"a{number}_pwd:\n" for number in range(100_000)) + "user: @a" + " " * 1_000_000 + "b\npwd: #x\n"
    assert lost_credential(read_settings(text, "text"), text) == "pwd"


def with_variable(size):
    return store(services(ui={"env": [{"name": "BIG", "value": "é" + "x" * (size - len("BIG=") - 2)}]}))


def with_argument(size):
    return store({"extensions": {"servers": {"online": {"extraArgs": ["x" * size]}}}})


def with_command(size):
    return store({"cronJob": {"containerConfigs": {"commands": ["x" * size]}}})


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (with_variable, "the variable BIG of Deployment feast-demo takes 131,072 bytes"),
        (with_argument, "the container online of Deployment feast-demo has an argument of 131,072 bytes"),
        (with_command, "the container feast-0 of CronJob feast-demo has an argument of 131,072 bytes"),
    ],
)
def test_what_linux_would_not_pass_to_a_process_is_refused(spec, cause):
    assert "Deployment/feast-demo" in render(spec(LONGEST))
    assert cause in (message := refusal(spec(LONGEST + 1)))
    assert "mount that through services.volumes" in message


def test_a_configuration_may_just_fill_its_variable():
    def documents(size):
        return store(SHARED_STORES), secret(sql="path: x", redis=f"canary: {'x' * size}")

    small = render(*documents(1))
    name = pod_of(small["Deployment/feast-demo"])["containers"][0]["env"][0]["name"]
    room = (LONGEST - len(f"{name}=")) // 4 * 3 - len(config_text(small)) + 1
    variable = f"{name}=".encode() + base64.b64encode(config_text(render(*documents(room))).encode())
    assert LONGEST - 4 < len(variable) <= LONGEST
    (line,) = refusal(*documents(room + 1)).splitlines()
    assert "the feature_store.yaml of Deployment feast-demo becomes a variable of 131,07" in line
    assert "shorten its largest block, online_store" in line
    assert "canary" not in line


def with_jobs(count):
    jobs = [{"name": f"j{number}", "schedule": "@daily", "args": ["version"]} for number in range(count)]
    return store(services(ui={"env": [{"name": "BIG", "value": "x" * 50_000}]}), {"extensions": {"jobs": jobs}})


def with_secret_named(count):
    sources = [{"prefix": f"P{number}_", "secretRef": {"name": "big"}} for number in range(count)]
    return store(services(ui={"envFrom": sources})), secret("big", canary="x" * 50_000)


def with_variable_used(count):
    settings = {"extensions": {"featureStoreYaml": {"online_store": {"path": "${BIG}" * count}}}}
    online = services(onlineStore={"server": {"envFrom": [{"secretRef": {"name": "big"}}]}})
    return store(online, settings), secret("big", BIG="x" * 50_000)


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        (lambda count: [with_jobs(count)], "spec: its size, times the number of entries in extensions.jobs"),
        (with_secret_named, "spec.services: the servers' variables from Secrets take"),
        (with_variable_used, "spec: the variables in feature_store.yaml stand for"),
    ],
)
def test_a_small_spec_may_not_grow_large_by_repeating_things(documents, cause):
    assert "Deployment/feast-demo" in render(*documents(20))
    assert cause in (message := refusal(*documents(100)))
    assert "more than the limit of 4 MiB" in message


def test_a_patch_is_merged_no_more_often_for_a_hybrid_store_of_many_files():
    def merges(parts):
        online = {"type": "hybrid", "online_stores": [{"type": "sqlite", "conf": {"path": "a.db"}}] * parts}
        settings = {"podPatch": {"spec": {"priorityClassName": "high"}}, "featureStoreYaml": {"online_store": online}}
        with mock.patch.object(sharing, "patched_outline", wraps=sharing.patched_outline) as merge:
            render(store({"extensions": settings}))
        return merge.call_count

    assert 0 < merges(1) == merges(50)


def test_many_settings_of_git_are_searched_for_credentials_in_one_pass():
    env = [{"name": f"V{number}", "value": "canary"} for number in range(20_000)]
    settings = [f"url.{number}.insteadOf=https://user:${{V{number}}}@git.example" for number in range(0, 20_000, 2)]
    assert credentials.with_credentials(env, settings) == dict.fromkeys(range(0, 20_000, 2), True)
