"""No copy of a configuration with a password reaches a ConfigMap, and what only looks like one still does."""

import random
from unittest import mock

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._folder import packing
from tests.support.folders import notes, packed, write
from tests.support.manifests import store
from tests.support.modules import leaks, refusal, warnings

WITH_PASSWORD = {
    "feature_store.staging.yaml": "registry:\n  path: postgresql+psycopg://app:canary-1@db/app\n",
    "feature_store.yaml.bak": "online_store:\r\n  connection_string: cache:6379,password=canary-1\r\n",
    "conf/live.yml": "offline_store: {user: app, password: canary-1}\n",
    "conf/wide.yaml": "password: canary-1\n".encode("utf-16"),
    "conf/digits.yaml": "password: 12345\n",
    "conf/broken.yaml": "\tstore: [\n  client_secret: '!canary-1'\n",
    "conf/comment.yaml": "password: ${PASSWORD}\n# password: canary-1\n",
    "conf/folded.yaml": "password: >-\n  canary-1\n",
    "conf/next_line.yaml": "password:\n  canary-1\n",
    "conf/dollar.yaml": "password: $canary-1\n",
    "conf/default.yaml": "password: ${PASSWORD:-canary-1}\n",
    "conf/default_url.yaml": "path: postgresql://app:${PASSWORD:-canary-1}@db/app\n",
    "conf/pgpass": "db:5432:app:app:canary-1\n",
    "conf/signed.yaml": f"path: https://shop.blob.example/a?sv=2024&sig={'canary' * 8}\n",
    "conf/slash.yaml": "path: mysql://app:can/ary@db/app\n",
    "conf/quote.yaml": "path: mysql://app:canary's@db/app\n",
    "conf/tagged.yaml": "password: !!str 0123\n",
    "conf/no_user.yaml": "url: redis://:canary-1@cache\n",
    "conf/header.yaml": "headers: {Authorization: Bearer canary-1}\n",
    "settings.json": '{"a":{"apiKey":"canary-1"}}',
    "settings.toml": '[db]\ndb-pass = "canary-1"\n',
    "live.env": "export PGPASSWORD=canary-1\n",
    "spark.properties": "spark.hadoop.fs.s3a.secret.key=canary-1\n",
    "site.xml": "<name>db.password</name>\n<value>canary-1</value>\n",
    "pod.yaml": "env:\n  - name: DB_PASSWORD\n    value: canary-1\n",
    "secret.yaml": "kind: Secret\ndata: {sql: Y2FuYXJ5LTE=}\n",
    "values.yaml": "feature_store_yaml_base64: Y2FuYXJ5LTE=\n",
    "server.pem": "-----BEGIN PRIVATE KEY-----\ncanary-1\n",
    "conf/hazelcast.yaml": "online_store:\n  discovery_token: canary\n",
    "conf/db.ini": "DB_HOST=10.0.0.1\nDB_PASS=canary\n",
    "conf/hub.yaml": "token: hf_canary1canary1canary1\n",
    "views.py.orig": 'connect(password="canary-1")\n',
}
WITHOUT = {
    "feature_store.local.yaml": "path: postgresql://app:${PASSWORD}@db/app\npassword: ${PASSWORD}\ntoken: $TOKEN\n",
    "template.yaml.j2": 'password: "{{ password }}"\npath: mysql://app:{{password}}@db\nsecret: {{ it }}\n',
    "compose.yaml": "password: ${PASSWORD:-}\nhost: ${HOST:-db}\n",
    "empty.yaml": "password:\nuser: app\nauth:\n  token:\n    path: a\nuse_password: yes\napi_key: null\n",
    "views.yaml": "entities:\n  - join_key: id\n    key: id\n    url: http://host:80/a@b\nsecretRef: {name: a}\n",
    "client.yaml": "Authorization: Bearer ${TOKEN}\nother: {authorization: 'Bearer ${TOKEN}'}\n",
    "requirements.txt": "tiktoken==0.7.0\nsix @ git+ssh://git@example.com:team/six@v1\n",
    "pyproject.toml": 'tiktoken = "^0.7"\ndependencies = ["tiktoken>=0.7", "tiktoken==1"]\n',
    "messages.py": 'print("bad token:", "x")\nask("password:")\nurl = "password=" + given + ";"\n',
    "words.json": '{"eos_token": "</s>", "unk_token": "[UNK]", "max_tokens": 5}',
    "schema.yaml": "columns:\n  token: string\n  password: VARCHAR(64)\n  is_secret: Bool\n",
    "schema.json": '{"device_token": "Int64", "password": "String"}',
    "README.md": "Set the password in a Secret. Use postgresql://user:<password>@host.\n",
    "query.sql": "SELECT 1 FROM logins WHERE token=other.token AND password = :given\n",
    "clicks.csv": "id,url\n1,https://shop.example/?token=abc\n",
    "rows.parquet": b"PAR1\x15\x04password=abc",
    "connect.py": (
        'password = os.environ["PASSWORD"]\nconnect(password=password, token=None)\nprint("join key: id")\n'
        'url = f"mysql://{user}:{password}@db"\nother = "cache,password=%s" % password\n'
    ),
}
DOUBTFUL = {
    "tokenizer.json": '{"eos_token": "endoftext", "pad_token": "PAD"}',
    "vocab.json": '{"host": 7, "token": 1902, "password": 20771, "secret": 3200}',
    "weights.yaml": "login: 1\nreset_password: 3\nforgot_password: 0.5\npass: 1\n",
    "countries.json": '{"PT": "Portugal", "PW": "Palau"}',
    "definitions.yaml": "online_store: true\nfield_mapping: {card_token: card_id}\npairs: [{token: ETH}]\n",
    "query.sql.j2": "SELECT * FROM t1 JOIN t2 ON t1.card_token=t2.card_token\n",
    "sources.yaml": "secret: prod/feast/db\n",
}
KEPT_BACK = {
    "settings.py": 'PASSWORD: str = "canary-1"\n',
    "engine.py": 'create_engine("postgresql://app:canary-1@db")\n',
    "grant.sql": "SET password = 'canary-1'\n",
}


@pytest.mark.parametrize("listed", ["", "conf\n*.*"], ids=["plain", "in .feastignore"])
def test_each_file_with_a_password_stays_behind_and_each_other_is_sent(tmp_path, listed):
    write(tmp_path, {**WITH_PASSWORD, **WITHOUT, "main/views.py": "", ".feastignore": listed})

    assert set(packed(tmp_path)) == {*WITHOUT, "main/views.py", ".feastignore"}
    (note,) = notes(tmp_path)
    assert f"and {len(WITH_PASSWORD) - 5} more (a ConfigMap is no place for what looks like a password;" in note
    assert not leaks(note)
    assert warnings(store(), repository=tmp_path) == []


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_may_as_well_be_a_name_or_a_number_is_sent_unless_feastignore_names_it(tmp_path, name):
    write(tmp_path, {name: DOUBTFUL[name], "views.py": ""})
    assert packed(tmp_path)[name].decode() == DOUBTFUL[name]
    assert f"what looks like a password is in {name}" in warnings(store(), repository=tmp_path)[0]

    write(tmp_path, {".feastignore": name})

    assert name not in packed(tmp_path)
    assert notes(tmp_path)[0].endswith("to send it, take it off that list)")


def test_data_that_does_not_fit_is_not_searched(tmp_path):
    write(tmp_path, {"rows.csv": random.Random(0).randbytes(1_100_000).hex(), "views.py": ""})
    with mock.patch.object(packing, "password_in", wraps=packing.password_in) as search:
        assert "and the limit is 1,000,000" in refusal(store(), repository=tmp_path)
        assert "rows.csv" not in packed(write(tmp_path, {".feastignore": "rows.csv"}))
    assert {it.args[0] for it in search.call_args_list} == {"views.py"}


def test_code_with_a_password_is_sent_with_a_warning_unless_feastignore_names_it(tmp_path):
    write(tmp_path, {**KEPT_BACK, "views.py": ""})
    assert set(packed(tmp_path)) == {*KEPT_BACK, "views.py"}
    (warning,) = warnings(store(), repository=tmp_path)
    assert "what looks like a password is in engine.py, grant.sql, settings.py, and whoever" in warning

    by_name = dict.fromkeys(["db_password.txt", "credentials.csv", "client.p12"], "canary-1")
    write(tmp_path, {**by_name, ".feastignore": "\n".join([*KEPT_BACK, *by_name])})

    assert set(packed(tmp_path)) == {"views.py", ".feastignore"}
