"""What is left of a container's output."""

import base64
import json
from types import SimpleNamespace
from urllib.parse import quote, quote_plus

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.execution import MOST_OUTPUT
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import Done
from ansible_collections.feastops.k8s.plugins.module_utils._live.templates import exposed_texts
from ansible_collections.feastops.k8s.plugins.module_utils._observe.logs import LOG_LINES, explained, log_end
from ansible_collections.feastops.k8s.plugins.module_utils._observe.masking import mask, readable, secret_values
from ansible_collections.feastops.k8s.plugins.module_utils._spec.credentials import separated
from tests.support.manifests import SHARED_STORES, extensions, secret, store
from tests.support.modules import config_text, pod_of, render


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("auth failed for canary-p@ss", "auth failed for ***"),
        ("GET /?key=canary-p%40ss", "GET /?key=***"),
        ("postgresql://feast:unknown@db/feast", "postgresql://feast:***@db/feast"),
        ("redis:6379,password=unknown,ssl=true", "redis:6379,password=***,ssl=true"),
        ("[input_value='canary-p...', input_type=str]", "[input_value=***, input_type=str]"),
        ("postgresql://feast:un@known@db/feast and me@home", "postgresql://feast:***@db/feast and me@home"),
        ("http://db:5432/feast, then input_value=3", "http://db:5432/feast, then input_value=3"),
        ("password={un}known", "password=***"),
        ("UID=me;PWD={un;known};Encrypt=yes", "UID=me;PWD=***;Encrypt=yes"),
        (
            "odbc_connect=UID%3Dme%3BPWD%3Dun%40known%3BEncrypt%3Dyes",
            "odbc_connect=UID%3Dme%3BPWD%3D***%3BEncrypt%3Dyes",
        ),
        ("odbc_connect=PWD%3D%7Bun%3Bknown%7D%3BEncrypt%3Dyes", "odbc_connect=PWD%3D***%3BEncrypt%3Dyes"),
        ("canary-\x1b[1mp@ss", "***"),
        ("10%\r50%\r100%\r\ndone", "100%\ndone"),
    ],
)
def test_secrets_colours_and_progress_bars_go(text, shown):
    assert mask(readable(text), {"canary-p@ss"}) == shown


@pytest.mark.parametrize(
    "settings",
    [
        "connection_string: r:6379,password=Zx9&canary;canary,ssl=true",
        "connection_string: r:6379,ssl_password=canary",
        "connection_string: r:6379,access_key=canary",
        """password: "*it's-canary\"""",
        "password: canary\nother: {password: {}}",
        "password: cänary-canary",
    ],
)
def test_a_printed_configuration_shows_no_part_of_a_password(settings):
    objects = render(store(SHARED_STORES), secret(redis=settings, sql="path: x"))
    rendered = SimpleNamespace(get=lambda ref: objects[f"Secret/{ref.name}"])
    values = secret_values(rendered, "default", pod_of(objects["Deployment/feast-demo"]))
    assert "canary" in config_text(objects)
    assert "canary" not in mask(config_text(objects), values)


@pytest.mark.parametrize(
    "settings",
    [
        {"dsn": "host=db password='my canary'"},
        {"sasl.jaas.config": 'Login required username="me" password="canary";'},
        {"dsn": "Server=db;Pwd={a;canary}"},
        {"dsn": "Server=db;Password=my canary;Initial Catalog=feast"},
        {"connection_string": "cache:6379,password=a&canary; canary,ssl=true"},
        {"dsn": "Endpoint=sb://bus;SharedAccessKey=canary"},
        {"url": "https://idp/?client_secret=canary"},
        {"url": "https://blobs/a?sv=1&sig=canary"},
        {"url": "postgresql://me:a/canary@db/feast"},
        {"headers": {"Authorization": "Bearer canary"}},
        {"fs.azure.account.key.shop.dfs.core.windows.net": "canary"},
        {"private_key_content": "canary"},
        {"apikey": "canary"},
    ],
    ids=str,
)
def test_a_credential_of_feature_store_yaml_is_in_no_status_and_no_output(settings):
    manifest = store(extensions(featureStoreYaml={"batch_engine": {"type": "shop.Engine", **settings}}))
    objects = render(manifest)
    rendered = SimpleNamespace(get=lambda ref: objects[f"Secret/{ref.name}"])
    values = secret_values(rendered, "default", pod_of(objects["Deployment/feast-demo"]))

    assert "canary" in config_text(objects)
    assert "canary" not in str(separated(manifest["spec"])[0]) + mask(config_text(objects), values)


@pytest.mark.parametrize("rest", [";Initial Catalog=feast;", " sslmode=require", ",cache-2:6379", "&user=me"])
def test_a_status_shows_the_settings_that_follow_a_password(rest):
    spec, _credentials = separated(extensions(featureStoreYaml={"dsn": f"password=my canary{rest}"}))
    assert spec["extensions"]["featureStoreYaml"] == {"dsn": f"password=***{rest}"}


@pytest.mark.parametrize(
    "git",
    [
        {"url": "https://canary@git/a"},
        {"url": "https://canary:@git/a"},
        {"url": "https://canary:x-oauth-basic@git/a"},
        {"url": "https://$WHO@git/a", "env": [{"name": "WHO", "value": "canary"}]},
        {"configs": {'url."https://canary@git/".insteadOf': "https://git/"}},
        {"configs": {"http.extraHeader": "Private-Token:canary"}},
        {"configs": {"http.extraHeader": "Authorization: canary"}},
        {"configs": {"http.extraHeader": "Authorization:Bearer canary"}},
        {"configs": {"http.https://git/.extraheader": "'Cookie: a=b; c=canary'"}},
        {"configs": {"http.extraHeader": '"X-Auth: $WHO"'}, "env": [{"name": "WHO", "value": "canary"}]},
        {"configs": {"http.proxy": "me:canary@proxy:3128"}},
        {"env": [{"name": "HTTPS_PROXY", "value": "me:canary@proxy:3128"}]},
        {"env": [{"name": "GIT_CONFIG_VALUE_0", "value": "X-Auth:canary"}]},
    ],
    ids=str,
)
def test_a_credential_for_git_is_in_no_status_and_no_pod(git):
    manifest = store({"feastProjectDir": {"git": {"url": "https://git/a"} | git}})
    (spec, credentials), deployment = separated(manifest["spec"]), render(manifest)["Deployment/feast-demo"]
    shown = spec["feastProjectDir"]["git"]

    assert "canary" not in str(spec) + str(deployment)
    assert not exposed_texts(deployment)
    assert not separated(spec)[1]
    assert credentials.put_back(shown["url"]) == git.get("url", "https://git/a")
    assert {
        credentials.put_back(key): credentials.put_back(it) for key, it in shown.get("configs", {}).items()
    } == git.get("configs", {})


@pytest.mark.parametrize(
    "git",
    [
        {"url": "git@git:a/b.git"},
        {"url": "ssh://git@git:22/a"},
        {"configs": {"http.extraHeader": "Authorization: Bearer $TOKEN", "http.proxy": "proxy:3128"}},
    ],
    ids=str,
)
def test_git_settings_with_no_credential_stay_as_they_are(git):
    assert not separated({"feastProjectDir": {"git": git}})[1]


PASSWORD = "canary it's/p@ss+w\u00f6rd"


def values_of(text):
    stored = {"data": {"it": base64.b64encode(text.encode()).decode()}}
    pod = {"containers": [{"name": "main", "envFrom": [{"secretRef": {"name": "mine"}}]}]}
    return secret_values(SimpleNamespace(get=lambda _ref: stored), "default", pod)


@pytest.mark.parametrize(
    "stored",
    [
        PASSWORD,
        json.dumps({"type": "service_account", "keys": [{"private_key": PASSWORD}]}),
        json.dumps({"password": PASSWORD}, indent=2),
        f"postgresql://me:{quote(PASSWORD, safe='')}@db/feast",
        "mssql+pyodbc:///?odbc_connect=" + quote_plus(f"UID=me;PWD={{{PASSWORD}}};Encrypt=yes"),
    ],
)
def test_a_password_is_masked_however_it_is_stored_and_spelled(stored):
    values = values_of(stored)
    for spell in (str, quote, quote_plus, repr, ascii, json.dumps, lambda it: repr(it.encode())):
        for printed in (PASSWORD, f'"{PASSWORD}"'):
            shown = mask(f"a service_account cannot use {spell(printed)}", values)
            assert shown.startswith("a service_account cannot use ")
            assert "canary" not in shown


@pytest.mark.parametrize("piece", ["a://b:", "://", "input_value=", "pwd={", "pwd%3D%7B", "pwd%3D%7B%3B", "\x1b[1"])
def test_the_longest_output_is_masked_even_on_one_line(piece):
    """Patterns that take quadratic time would need hours for this, so the test would never end."""
    text = piece * (MOST_OUTPUT // len(piece))
    assert mask(readable(f"{text}\npwd=unknown"), set()).endswith("\npwd=***")


def test_a_message_ends_with_the_last_lines_only():
    lines = log_end("\n".join(map(str, range(100))) + "\n").splitlines()

    assert (len(lines), lines[-1]) == (LOG_LINES + 1, "    99")
    assert log_end("\n") == ""


@pytest.mark.parametrize(("refused", "said"), [("log", "no login with canary"), ("get", "redis:6379,password=canary")])
def test_a_containers_last_message_is_masked_when_its_log_is_not_shown(refused, said):
    def refuse(*_arguments):
        raise ClusterError("refused")

    stored = {"data": {"password": base64.b64encode(b"canary").decode()}}
    client = SimpleNamespace(**{"get": lambda _ref: stored, "log": lambda *_where: "", refused: refuse})
    spec = {"containers": [{"name": "work", "envFrom": [{"secretRef": {"name": "login"}}]}]}
    pod = {"kind": "Pod", "metadata": {"name": "job", "namespace": "team"}, "spec": spec}

    text = explained(client, Done(pod, "work", {"exitCode": 128, "message": said}).cause)

    assert "canary" not in text
    assert said.replace("canary", "***") in text
    assert text.endswith("; its log is not shown (refused)")
