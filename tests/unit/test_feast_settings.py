"""What Feast would refuse is mended, refused or named. The real Feast says what that is, with stand-ins for drivers."""

import itertools
import json
import subprocess
import typing

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._spec.feast_versions import KEYS, TOP_LEVEL, Keys
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.stores import OfflineDatabase, OnlineDatabase
from tests.support.manifests import REDIS, SQL, extensions, secret, services, store
from tests.support.modules import config, config_text, leaks, refusal, render, warnings
from tests.support.paths import ROOT

BLOCKS = {"online_store": ("onlineStore", OnlineDatabase), "offline_store": ("offlineStore", OfflineDatabase)}
TYPES = [
    (block, type_)
    for block, (_service, model) in BLOCKS.items()
    for type_ in typing.get_args(model.model_fields["type"].annotation)
]
VALUES = {
    "hosts": ["a"],
    "online_stores": [{"type": "redis", "conf": {}}],
    "offline_stores": [{"type": "dask", "conf": {}}],
    "connector": {"type": "memory"},
    "auth": {"type": "jwt", "config": {"token": "a"}},
}
POSTGRES = "host: a\ndatabase: a\nuser: a\npassword: canary-1\n"


def ask_feast(*arguments):
    command = [ROOT / ".cache/feast/bin/python", "-P", ROOT / "tests/support/without_drivers.py", *arguments]
    return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def least(block, type_):
    """Settings with which Feast takes a type."""
    values = VALUES | {"port": "1" if type_ == "hbase" else 1}
    more = {"redshift": {"workgroup": "a"}}.get(type_, {})
    return {key: values.get(key, "a") for key in Keys.of(block, type_).required} | more


def from_secret(block, type_):
    return services(**{BLOCKS[block][0]: {"persistence": {"store": {"type": type_, "secretRef": {"name": "stores"}}}}})


def patched(**blocks):
    return extensions(featureStoreYaml=blocks)


def about_settings(*documents):
    return [it for it in warnings(*documents) if "Feast refuses" in it or "Feast does not know" in it]


def test_the_table_is_feasts_own():
    theirs = ask_feast()
    ours = {block: {name: sorted(text.split()) for name, text in types.items()} for block, types in KEYS.items()}
    for keys in itertools.chain.from_iterable(map(dict.values, theirs["types"].values())):
        if "*" in keys:  # Where any key is taken, only those that are required matter.
            keys[:] = [key for key in keys if key.endswith(("!", "*"))]
    assert ours == theirs["types"]
    assert sorted(TOP_LEVEL) == sorted(key.rstrip("!") for key in theirs["top"] if key != "*")


def test_for_every_type_feast_refuses_just_what_we_warn_of(tmp_path):
    expected = {}
    for block, type_ in TYPES:
        good = least(block, type_)
        retyping = patched(**{block: {"type": type_, **good}})
        variants = {
            "from a Secret": (store(from_secret(block, type_)), secret(**{type_: yaml.safe_dump(good)})),
            "a wrong key": (store(from_secret(block, type_)), secret(**{type_: yaml.safe_dump(good | {"colour": 1})})),
            "no keys": (store(from_secret(block, type_)), secret(**{type_: f"type: {type_}"})),
            "in place of files": (store(services(offlineStore={}), retyping),),
            "in place of postgres": (store(from_secret(block, "postgres"), retyping), secret(postgres=POSTGRES)),
        }
        for variant, documents in variants.items():
            name = f"{block} {type_} {variant}"
            (tmp_path / name).write_text(config_text(render(*documents)))
            expected[name] = bool(about_settings(*documents))
    refused = ask_feast(tmp_path)
    assert {name: why for name, why in refused.items() if bool(why) != expected[name]} == {}
    assert not [name for name, why in refused.items() if why and not name.endswith(("a wrong key", "no keys"))]
    assert sum(expected.values()) > len(TYPES)


def test_feast_refuses_a_hyphen_with_any_online_store(tmp_path):
    for name, spec, words in (("sqlite", {}, "with SQLite"), ("redis", services(onlineStore=REDIS), "whatever")):
        documents = store({"feastProject": "a-b"}, spec), secret()
        (tmp_path / name).write_text(config_text(render(*documents)))
        (warning,) = warnings(*documents)
        assert words in warning
        assert warning.endswith("write a_b")
    assert ["cannot contain hyphens" in why for why in ask_feast(tmp_path).values()] == [True, True]


@pytest.mark.parametrize(
    ("patch", "kept"),
    [
        ({"type": "redis"}, {}),
        ({"type": "shop.CacheOnlineStore"}, {}),
        ({"type": "milvus", "host": "a"}, {}),
        ({"type": "milvus"}, {"path": "/feast-data/online_store.db"}),
        ({"type": "shop.FastSqliteOnlineStore"}, {"path": "/feast-data/online_store.db"}),
    ],
)
def test_the_path_of_sqlite_stays_only_for_a_store_that_keeps_a_file(patch, kept):
    assert config(render(store(patched(online_store=patch))))["online_store"] == patch | kept


def test_the_project_that_counts_is_that_of_the_finished_configuration():
    assert warnings(store({"feastProject": "a-b"}, patched(project="a_b"))) == []
    assert "featureStoreYaml.project: has a hyphen" in warnings(store(patched(project="a-b")))[0]


def test_one_of_feasts_classes_counts_as_its_type_and_the_users_own_keeps_a_chosen_path():
    postgres = {"type": "feast.infra.online_stores.postgres_online_store.postgres.PostgreSQLOnlineStore"}
    assert (
        config(render(store(services(onlineStore=REDIS), patched(online_store=postgres)), secret()))["online_store"]
        == postgres
    )
    chosen = services(onlineStore={"persistence": {"file": {"path": "/tmp/a.db"}}})
    assert (
        config(render(store(chosen, patched(online_store={"type": "a.OnlineStore"}))))["online_store"]["path"]
        == "/tmp/a.db"
    )


def test_a_class_of_the_users_own_keeps_the_secrets_settings():
    spec = store(from_secret("online_store", "postgres"), patched(online_store={"type": "shop.VectorOnlineStore"}))
    assert config(render(spec, secret(postgres=POSTGRES)))["online_store"]["password"] == "canary-1"


@pytest.mark.parametrize(
    ("spec", "data", "heading"),
    [
        (services(onlineStore=REDIS), {"redis": "online_store:\n  connection_string: canary-1"}, "online_store"),
        (services(onlineStore=REDIS), {"redis": "online_store:\nconnection_string: canary-1"}, "online_store"),
        (services(onlineStore=REDIS), {"redis": "redis:\n  connection_string: canary-1"}, "redis"),
        (services(onlineStore=REDIS), {"redis": "project: a\nonline_store: {type: redis}"}, "online_store"),
        (services(registry=SQL), {"sql": "registry:\n  path: canary-1"}, "registry"),
        ({"authz": {"oidc": {"secretRef": {"name": "stores"}, "secretKeyName": "a"}}}, {"a": "auth: {a: b}"}, "auth"),
        (patched(online_store={"online_store": {"type": "redis"}}), {}, "online_store"),
    ],
)
def test_a_block_with_its_heading_is_refused(spec, data, heading):
    message = refusal(store(spec), secret(**data))
    assert f"has the heading {heading}:, which Feast would refuse; keep only the lines under it" in message
    assert not leaks(message)


def test_a_registry_whose_type_changes_needs_a_path():
    assert "registry.path: is required, as a sql registry" in refusal(store(patched(registry={"registry_type": "sql"})))


def test_a_wrong_key_of_a_secret_is_named_only_if_it_is_near_a_right_one():
    near, far = about_settings(store(services(onlineStore=REDIS)), secret(redis="Connection-String: a\ncanary-1: b"))
    assert "has the key Connection-String that redis does not have" in near
    assert near.endswith("did you mean connection_string?")
    assert "has a key that redis does not have" in far
    assert not leaks(far)
    (cut,) = about_settings(store(from_secret("online_store", "mysql")), secret(mysql="{password: a,Password1}"))
    assert "Password1" not in cut
    assert "lacks path" in about_settings(store(services(registry=SQL)), secret(sql="url: a"))[0]


def test_a_key_that_feast_ignores_is_named():
    (warning,) = warnings(store(patched(onlineStore={"type": "redis"})))
    assert warning.endswith("onlineStore: is no setting of Feast's, which ignores it; did you mean online_store?")
