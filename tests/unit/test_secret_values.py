"""What a Secret holds reaches Feast as its author meant it, and reaches nothing else."""

import json
import os

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import to_base64
from ansible_collections.feastops.k8s.plugins.module_utils._input.documents import Document
from ansible_collections.feastops.k8s.plugins.module_utils._spec.defaults import Facts
from ansible_collections.feastops.k8s.plugins.module_utils._spec.manifest import read_input
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import read_references
from tests.support.manifests import SHARED_STORES, case, secret, services, store
from tests.support.modules import call, config, config_text, leaks, refusal, render

POSTGRES = store(
    services(offlineStore={"persistence": {"store": {"type": "postgres", "secretRef": {"name": "stores"}}}})
)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('port: "5432"', 5432),
        ("port: 5432", 5432),
        ("Port: 5432", 5432),
        ("password: @abc", "@abc"),
        ("password: %it's", "%it's"),
        ("password: 0123", "0123"),
        ("password: 123456", "123456"),
        ("password: 1e3", "1e3"),
        ("password: yes", "yes"),
        ("password: true", "true"),
        ("password: 12:30", "12:30"),
        ("password: 'abc #d'", "abc #d"),
        ("password: 2024-01-01", "2024-01-01"),
        ("password: 🎉\u00a0ü", "🎉\u00a0ü"),
        ("secret_key: 1e5", "1e5"),
        ("sslpassword: 123456", "123456"),
        ("pwd: 1234", "1234"),
        ("run_as_user: 1000", 1000),
        ("automount_service_account_token: false", False),
        ("note: |\n  password: [x]", "password: [x]"),
        ("usepassword: true", True),
        ("use_token: false", False),
        ("sslmode: off", "off"),
        ("echo: false", False),
        ("ratio: 0.5", 0.5),
        ('\ufeffpassword: "a"\r\n', "a"),
    ],
)
def test_a_setting_keeps_its_meaning(line, value):
    key = line.lstrip("\ufeff").partition(":")[0].lower()
    assert repr(config(render(POSTGRES, secret(postgres=line)))["offline_store"][key]) == repr(value)


def test_a_variable_keeps_its_quotes_because_feast_expands_it_before_parsing(monkeypatch):
    monkeypatch.setenv("PORT", "5432")
    monkeypatch.setenv("PIN", "0123")
    text = config_text(render(POSTGRES, secret(postgres='port: ${PORT}\npassword: "${PIN}"\nhost:\n')))
    assert yaml.safe_load(os.path.expandvars(text))["offline_store"] == {
        "type": "postgres",
        "port": 5432,
        "password": "0123",
    }


@pytest.mark.parametrize("text", ['password: "${PW}"', "password: '${PW}'", '{"password": "${PW}"}'])
def test_a_quoted_variable_may_hold_backslashes_and_double_quotes(monkeypatch, text):
    monkeypatch.setenv("PW", 'a\\tb"c')
    expanded = os.path.expandvars(config_text(render(POSTGRES, secret(postgres=text))))
    assert yaml.safe_load(expanded)["offline_store"]["password"] == 'a\\tb"c'


@pytest.mark.parametrize("written", ["60", '"60"', "${N}", '"${N}"'])
def test_what_feast_takes_only_as_a_number_becomes_one(written):
    spec = store(SHARED_STORES, services(onlineStore={"persistence": {"store": {"type": "cassandra"}}}))
    text = config_text(render(spec, secret(cassandra=f"port: {written}", sql=f"cache_ttl_seconds: {written}")))
    found = yaml.safe_load(text.replace("${N}", "60"))
    assert (found["registry"]["cache_ttl_seconds"], found["online_store"]["port"]) == (60, 60)


def test_quoting_one_line_for_its_author_leaves_a_longer_text_alone():
    found = config(render(POSTGRES, secret(postgres="user: @a\npem: |\n  a: @b\npassword: %c\n")))["offline_store"]
    assert (found["user"], found["pem"], found["password"]) == ("@a", "a: @b\n", "%c")


@pytest.mark.parametrize("password", ["@abc", "0123", "abc #d", "yes", "{a: b", " padded "])
def test_a_key_of_its_own_is_text_and_other_keys_are_not_read(password):
    spec = store(
        {"authz": {"oidc": {"issuerUrl": "https://id", "secretRef": {"name": "stores"}}}},
        {"openlineage": {"enabled": True, "apiKeySecretRef": {"name": "stores"}}},
    )
    found = config(render(spec, secret(password=password, api_key=f"{password}\n", unused=": not [yaml")))
    assert (found["auth"]["password"], found["openlineage"]["api_key"]) == (password, password)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"other": "canary-pw"}, 'Secret "stores" has no key "postgres" (it has other); add it or set secretKeyName'),
        ({"postgres": "canary-pw"}, "is not one YAML mapping"),
        ({"postgres": "password: canary-pw: x"}, "not valid YAML"),
        ({"postgres": "password: *canary-pw"}, "put it in quotes"),
        ({"postgres": "password: #canary-pw"}, "put it in quotes"),
        ({"postgres": "password: a\ninner:\n  password: #canary-pw"}, "put it in quotes"),
        ({"postgres": "api_key: #canary-pw"}, "put it in quotes"),
        ({"postgres": "password: [canary-pw]"}, "put it in quotes"),
        ({"postgres": "password: {canary-pw}"}, "put it in quotes"),
        (
            {"postgres": "password: canary-a\npassword: canary-b"},
            ":2: a key appears twice in one mapping, here and on line 1",
        ),
        ({"postgres": "password: {canary-pw,canary-pw}"}, "a key appears twice"),
        ({"postgres": '{"canary-pw": "\\ud83c\\udf89", "canary-pw": 2}'}, "a key appears twice"),
        ({"postgres": "canary-pwd: [x]"}, "the value of a setting that ends in pwd as text"),
        ({"postgres": "Password: [canary-pw]"}, "the value of password as text"),
        ({"postgres": "type: canary-pw"}, "its type is not postgres"),
    ],
)
def test_a_bad_secret_is_explained_without_its_values(data, cause):
    assert cause in (message := refusal(POSTGRES, secret(**data)))
    assert "canary" not in message
    assert "no cluster was asked" not in message


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"canary-pw": "x"}, "top-level key number 5: unknown field; remove it"),
        ({"stringData": {"postgres": "", "feast:canary-pw@pg": "x"}}, "stringData: key number 2 is not a valid key"),
        ({"stringData": {"canary pw": 5}}, "stringData: key number 1 is not a valid key"),
        ({"data": {"canary/pw": "!"}}, "data: key number 1 is not a valid key"),
        ({"data": {"..canary": "eA=="}}, "data: key number 1 is not a valid key"),
        ({"data": {"canary" * 43: "eA=="}}, "data: key number 1 is not a valid key"),
    ],
)
def test_text_that_became_a_key_of_a_secret_is_found_by_its_position(fields, cause):
    assert cause in (message := refusal(POSTGRES, secret() | fields))
    assert "canary" not in message


def test_a_secret_may_have_any_key_that_the_server_takes():
    keys = dict.fromkeys((".dockerconfigjson", "A-b_c.1", "a..b", "a" * 253), "x")
    assert config(render(POSTGRES, secret(postgres="user: me", **keys)))["offline_store"]["user"] == "me"


def settings_and_warnings(text):
    (manifest,) = read_input([Document("input", POSTGRES)], None, "default").manifests
    source = {"data": {"postgres": to_base64(text)}}
    referenced = read_references(manifest.store, Facts(), lambda _kind, _name: source)
    return referenced.stores["offline"], list(map(str, referenced.warnings))


@pytest.mark.parametrize(
    ("line", "value", "warning"),
    [
        ("password: null", None, "reads the value of password as no value"),
        ("password: ~", None, "reads the value of password as no value"),
        ("canary_api_key: NULL", None, "reads the value of a setting that ends in api_key as no value"),
        ("catalog: 1.10", 1.1, "reads this value as a number"),
        ("catalog: 1.0", 1, "reads this value as a number"),
        ("canary: 12e3", 12000, "reads this value as a number"),
    ],
)
def test_a_setting_that_yaml_may_have_misread_keeps_its_value_and_gets_a_warning(line, value, warning):
    settings, (found,) = settings_and_warnings(f"user: @me\n{line}\n")
    assert settings == {"user": "@me", line.partition(":")[0]: value}
    assert found.startswith(
        'spec.services.offlineStore.persistence.store.secretRef: Secret "stores", key "postgres":2:'
    )
    assert warning in found
    assert line.split()[1] not in found
    assert "canary" not in found


@pytest.mark.parametrize(
    "line", ["password:", "password: 'null'", "password: 1.10", "host: null", "catalog: '1.10'", "a: 1.1", "a: TRUE"]
)
def test_a_setting_that_is_beyond_doubt_gets_no_warning(line):
    assert settings_and_warnings(line)[1] == []


@pytest.mark.parametrize("name", ["own-databases", "own-oidc", "own-lineage-server", "own-lineage-consumer"])
def test_values_are_only_in_secrets_and_masked_unless_asked_for(name):
    assert not leaks(json.dumps(call("featurestore_render", definition=case(name))))
    assert {key.partition("/")[0] for key, item in render(*case(name)).items() if leaks(json.dumps(item))} == {"Secret"}


def test_the_secrets_name_follows_its_meaning_and_not_its_layout():
    def name(text):
        return next(key for key in render(POSTGRES, secret(postgres=text)) if key.startswith("Secret/"))

    assert name("a: 1\nb: {x: 1, y: 2}") == name("# note\nb: {y: 2, x: 1}\na: 1\n") != name("a: 2\nb: {x: 1, y: 2}")
