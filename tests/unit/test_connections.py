"""What `extensions.connections` makes of each maker's Secret, and what it refuses. tests/serving logs in with it."""

import re
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._input.documents import Document
from ansible_collections.feastops.k8s.plugins.module_utils._observe.masking import mask, secret_values
from ansible_collections.feastops.k8s.plugins.module_utils._render.releases import SETTINGS_DIGEST
from ansible_collections.feastops.k8s.plugins.module_utils._spec.manifest import read_input
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import sources
from tests.support.database_secrets import (
    HARD_PASSWORDS,
    ON_DATABASES,
    cloud_native_pg,
    connected,
    secrets_of_databases,
)
from tests.support.manifests import REDIS, SQL, extensions, secret, services, store
from tests.support.manual import snippets
from tests.support.modules import call, config, config_text, leaks, pod_of, refusal, render, warnings

ROOT = "spec.extensions.connections"
GIT = {"feastProjectDir": {"git": {"url": "https://git.example.com/features.git"}}}
PG, MYSQL, CACHE = ({"type": it, "secret": "db"} for it in ("postgres", "mysql", "redis"))
LOGIN = {"host": "db", "database": "features", "user": "app"}
IN_POSTGRES = "postgresql+psycopg://app:pw@db:5432/features?sslmode=prefer"
IN_MYSQL = "mysql+pymysql://app:pw@db:3306/features"
IN_REDIS = 'db:6379,password="pw"'
BINDING = {"provider": "bitnami", "host": "db", "uri": "not used", "password": "pw"}

# The entry, the Secret's keys, and the address that Feast gets.
MAKERS = {
    "CloudNativePG": (PG, cloud_native_pg("pw", host="db")["stringData"], IN_POSTGRES),
    "Crunchy": (
        PG,
        {"host": "db", "port": "5432", "dbname": "features", "user": "app", "password": "pw", "verifier": "x"},
        IN_POSTGRES,
    ),
    "Crunchy's pooler": (
        PG | {"keys": {"host": "pgbouncer-host", "port": "pgbouncer-port"}},
        LOGIN | {"password": "pw", "port": "5432", "pgbouncer-host": "pool", "pgbouncer-port": "6432"},
        IN_POSTGRES.replace("db:5432", "pool:6432"),
    ),
    "Zalando": (PG | {"host": "db", "database": "features"}, {"username": "app", "password": "pw"}, IN_POSTGRES),
    "Bitnami's PostgreSQL": (PG | LOGIN, {"password": "pw", "postgres-password": "admin"}, IN_POSTGRES),
    "its administrator": (
        PG | LOGIN | {"user": "postgres"},
        {"password": "pw", "postgres-password": "admin"},
        IN_POSTGRES.replace("app:pw", "postgres:admin"),
    ),
    "Bitnami's MySQL": (MYSQL | LOGIN, {"mysql-password": "pw", "mysql-root-password": "admin"}, IN_MYSQL),
    "Bitnami's MariaDB": (MYSQL | LOGIN, {"mariadb-password": "pw", "mariadb-root-password": "admin"}, IN_MYSQL),
    "its root": (
        MYSQL | LOGIN | {"user": "root"},
        {"mariadb-password": "pw", "mariadb-root-password": "admin"},
        IN_MYSQL.replace("app:pw", "root:admin"),
    ),
    "Bitnami's Redis": (CACHE | {"host": "db"}, {"redis-password": "pw"}, IN_REDIS),
    "Bitnami's Valkey": (CACHE | {"host": "db"}, {"valkey-password": "pw"}, IN_REDIS),
    "a binding of PostgreSQL": (PG, BINDING | {"port": "5432", "username": "app", "database": "features"}, IN_POSTGRES),
    "a binding of Redis": (CACHE, BINDING | {"port": "6379"}, IN_REDIS),
    "a binding with no password": (CACHE, BINDING | {"password": ""}, "db:6379"),
    "no Secret": ({"type": "redis", "host": "db", "database": 2}, {"other": ""}, "db:6379,db=2"),
    "a public CA": (CACHE | {"settings": {"ssl": True}}, BINDING, f"{IN_REDIS},ssl=true"),
    "files from echo": (PG, {key: f"{it}\r\n" for key, it in (LOGIN | {"password": "pw"}).items()}, IN_POSTGRES),
    "the entry first": (
        PG | {"host": "::1", "port": 6000, "keys": {"host": "other"}},
        LOGIN | {"password": "pw", "port": "1"},
        IN_POSTGRES.replace("db:5432", "[::1]:6000"),
    ),
}


@pytest.mark.parametrize("maker", MAKERS)
def test_a_makers_secret_is_taken_as_it_is(maker):
    entry, keys, address = MAKERS[maker]
    role, block, key = ("registry", "registry", "path")
    if entry["type"] == "redis":
        role, block, key = "online", "online_store", "connection_string"

    assert config(render(connected(**{role: entry}), secret("db", **keys)))[block][key] == address


def without_digests(objects):
    """The objects but for the configuration's Secret, whose text differs in its quotes, and so its name too."""
    return re.sub("[0-9a-f]{12,}", "", yaml.safe_dump([it for it in objects.values() if it["kind"] != "Secret"]))


@pytest.mark.parametrize("scale", [{}, {"replicas": 2}, services(scaling={"autoscaling": {"maxReplicas": 3}})])
def test_it_gives_the_objects_of_the_same_databases_under_persistence(scale):
    new = render(
        connected(GIT, scale, registry=PG | LOGIN, offline=PG | LOGIN, online=CACHE | {"host": "db"}),
        secret("db", password="pw"),
    )
    offline = {"persistence": {"store": {"type": "postgres", "secretRef": {"name": "stores"}}}}
    settings = yaml.safe_dump(LOGIN | {"password": "pw", "port": 5432, "sslmode": "prefer"})
    old = render(
        store(GIT, scale, services(registry=SQL, offlineStore=offline, onlineStore=REDIS)),
        secret(sql=f"path: {IN_POSTGRES}", postgres=settings, redis=f"connection_string: {IN_REDIS}"),
    )

    assert config(new) == config(old)
    assert without_digests(new) == without_digests(old)
    assert [it["name"] for it in pod_of(new["Deployment/feast-demo"])["containers"]] == ["online"]


def test_settings_reach_feast_and_those_of_tls_reach_the_driver():
    registry = PG | {"settings": {"cache_ttl_seconds": 5, "sslmode": "require", "sslcert_path": "/mine/tls.crt"}}
    online = PG | {"settings": {"db_schema": "online", "sslmode": "disable"}}

    found = config(render(connected(registry=registry, online=online), secret("db", **LOGIN, password="pw")))

    url = IN_POSTGRES.replace("sslmode=prefer", "sslcert=/mine/tls.crt&sslmode=require")
    assert found["registry"] == {"registry_type": "sql", "path": url, "cache_ttl_seconds": 5}
    assert (found["online_store"]["db_schema"], found["online_store"]["sslmode"]) == ("online", "disable")


def test_a_setting_that_feast_lacks_is_blamed_on_the_connection():
    (warning,) = warnings(connected(online=PG | {"settings": {"db_shema": "a"}}), secret("db", **LOGIN, password="pw"))
    assert warning.startswith(f"{ROOT}.online: has the key db_shema that postgres does not have")


def test_every_pod_that_opens_a_database_mounts_its_ca_and_no_private_key():
    lineage = {"openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {}}}}
    more = extensions(connections={"registry": {"caSecret": "pg-ca"}}, backup={"schedule": "@daily", "url": "s3://b"})
    objects = render(store(GIT, ON_DATABASES, lineage, more, services(ui={})), *secrets_of_databases())
    found = config(objects)
    files = {found["registry"]["path"].rpartition("sslrootcert=")[2], found["offline_store"]["sslrootcert_path"]}

    def mounted(pod, container):
        volumes = {it["name"]: it["secret"] for it in pod["volumes"] if "secret" in it}
        mounts = [(it["mountPath"], volumes[it["name"]]) for it in container["volumeMounts"] if it["name"] in volumes]
        assert all(it == {"secretName": "pg-ca", "items": [{"key": "ca.crt", "path": "ca.crt"}]} for _, it in mounts)
        return {f"{path}/ca.crt" for path, _ in mounts}

    for name in ("Deployment/feast-demo", "CronJob/feast-demo", "CronJob/feast-demo-backup"):
        pod = pod_of(objects[name])
        assert [mounted(pod, it) for it in pod["containers"]] == [files] * len(pod["containers"])
    pod = pod_of(objects["Deployment/feast-demo-lineage"])
    assert config(objects, "Deployment/feast-demo-lineage")["registry"] == found["registry"]
    assert mounted(pod, pod["containers"][0]) == {"/tls/registry-database/ca.crt"}


def test_the_operator_follows_the_secrets():
    (manifest,) = read_input([Document("input", store(ON_DATABASES))], None, "default").manifests
    assert {name for kind, name in sources(manifest.store) if kind == "Secret"} == {"pg-app", "pg-ca", "cache"}


def test_no_password_is_taken_for_a_variable_or_for_a_change_that_needs_a_release():
    sentinels = extensions(connections={"online": {"settings": {"redis_type": "redis_sentinel"}}})
    digests = set()
    for password in HARD_PASSWORDS:
        documents = [store(GIT, ON_DATABASES, sentinels), *secrets_of_databases(password)]
        result = call("featurestore_render", definition=documents, mask_secrets=False)
        objects = {f"{it['kind']}/{it['metadata']['name']}": it for it in result["resources"]}

        assert config(objects)["offline_store"]["password"] == password
        assert "$" not in config_text(objects)
        assert not [it for it in result["warnings"] if "runFeastApplyOnInit" not in it]
        digests.add(objects["Deployment/feast-demo"]["spec"]["template"]["metadata"]["annotations"][SETTINGS_DIGEST])
    assert len(digests) == 1


@pytest.mark.parametrize("role", ["registry", "offline", "online"])
def test_a_password_is_masked_as_it_is_and_as_feast_has_it(role):
    password = 'canary, "$HOME" @é'
    entry = ON_DATABASES["extensions"]["connections"][role]
    objects = render(connected(**{role: entry}), *secrets_of_databases(password))
    client = SimpleNamespace(get=lambda ref: objects.get(f"Secret/{ref.name}"))

    values = secret_values(client, "default", pod_of(objects["Deployment/feast-demo"]))

    assert mask(f"refused {password}.", values) == "refused ***."
    assert "canary" not in mask(config_text(objects), values)


@pytest.mark.parametrize(
    ("roles", "keys", "message"),
    [
        ({"registry": CACHE}, {}, "registry.type: is redis, in which Feast keeps no registry"),
        ({"offline": MYSQL}, {}, "offline.type: must be postgres"),
        ({"online": MYSQL | {"caSecret": "db"}}, {}, "online.caSecret: cannot work"),
        ({"online": {"type": "postgres"}}, {}, "online.secret: is required"),
        ({"online": {"type": "redis"}}, {}, "online: has no host; set it"),
        ({"online": PG | {"secret": "a/b"}}, {}, "online.secret: cannot be the name"),
        ({"online": PG | {"caSecret": ".."}}, {}, "online.caSecret: cannot be the name"),
        ({"online": PG | {"secret": "gone"}}, {}, 'online.secret: Secret "gone" was not found in namespace default'),
        ({"online": PG | {"password": "canary-pw"}}, {}, "online.password: is taken only from the Secret"),
        ({"online": PG | {"caSecret": "db"}}, {}, 'online.caSecret: Secret "db" has no key "ca.crt" (it has database,'),
        ({"online": PG | {"keys": {"user": "me"}}}, {}, 'online.keys.user: Secret "db" has no key "me" (it has datab'),
        (
            {"online": PG},
            {"password": None, "pass": "canary-pw"},
            'online: has no password, as Secret "db" has no key password (it has database, host, pass, user); name',
        ),
        ({"online": PG}, {"database": None}, 'online: has no database, as Secret "db" has no key dbname or database'),
        ({"online": PG}, {"dbname": "*"}, 'online: Secret "db", key "dbname": stands for any database'),
        ({"online": PG}, {"host": "canary-db:5432"}, 'online: Secret "db", key "host": is not a host'),
        ({"online": PG}, {"port": "canary-port"}, 'online: Secret "db", key "port": is no number'),
        ({"online": MYSQL}, {"password": ""}, 'online: Secret "db", key "password": is empty'),
        ({"online": PG | {"port": 70000}}, {}, "online.port: is no number from 1 to 65535"),
        ({"online": CACHE}, {}, 'online: Secret "db", key "database": is no number'),
        ({"online": CACHE | {"database": 0, "host": "a,ssl=false"}}, {}, "online.host: is not a host"),
        ({"online": PG | {"settings": {"password": "canary-pw"}}}, {}, "online.settings.password: is made from"),
        (
            {"registry": PG | {"settings": {"read_path": "postgresql://me:canary-pw@db"}}},
            {},
            "registry.settings.read_path: holds a credential",
        ),
        (
            {"online": PG | {"caSecret": "db", "settings": {"sslmode": "prefer"}}},
            {},
            "online.settings.sslmode: lets a server pass",
        ),
        ({"online": MYSQL | {"settings": {"ssl_ca": "/a"}}}, {}, "online.settings.ssl_ca: cannot work"),
        (
            {"online": CACHE | {"caSecret": "db", "settings": {"redis_type": "redis_sentinel"}}},
            {},
            "online: cannot have TLS",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_its_field_and_no_value(roles, keys, message):
    data = {key: value for key, value in (LOGIN | {"password": "canary-pw"} | keys).items() if value is not None}
    text = refusal(connected(**roles), secret("db", **data))
    assert f"{ROOT}.{message}" in text
    assert not leaks(text)


@pytest.mark.parametrize(
    ("role", "given"),
    [
        ("registry", {"registry": SQL}),
        ("registry", {"registry": {"remote": {"hostname": "hub:80"}}}),
        ("offline", {"offlineStore": {"persistence": {"file": {}}}}),
        ("online", {"onlineStore": REDIS}),
    ],
)
def test_a_role_has_its_data_in_one_place(role, given):
    assert f"{ROOT}.{role}: cannot stand beside services." in refusal(connected(services(**given), **{role: PG}))


@pytest.mark.parametrize(
    ("role", "database", "keys", "entry"),
    [
        ("registry", {"type": "sql", "secretKeyName": "uri"}, cloud_native_pg()["stringData"], PG),
        ("registry", {"type": "sql"}, {"mariadb-password": "canary-pw"}, MYSQL | LOGIN),
        ("online", {"type": "postgres"}, {"postgres-password": "canary-pw"}, PG | LOGIN | {"user": "postgres"}),
        (
            "online",
            {"type": "redis", "secretKeyName": "redis-password"},
            {"redis-password": "canary-pw"},
            CACHE | {"host": "db"},
        ),
    ],
)
def test_a_secret_ref_to_a_makers_secret_shows_lines_that_work(role, database, keys, entry):
    block = {"persistence": {"store": database | {"secretRef": {"name": "db"}}}}
    given = services(registry={"local": block}) if role == "registry" else services(onlineStore=block)

    text = refusal(store(given), secret("db", **keys))

    lines = re.search(r"\n( +extensions:.*\n.*\n.*)", text)[1]
    written = yaml.safe_load(re.sub(r"<its (\w+)>", lambda it: LOGIN[it[1]], lines))
    assert (written, leaks(text)) == (extensions(connections={role: entry}), False)
    assert "canary-p" in config_text(render(store(written), secret("db", **keys)))


def test_a_secret_ref_to_another_secret_is_not_told_of_connections():
    assert "connections" not in refusal(store(services(onlineStore=REDIS)), secret(other="a: b"))


def test_the_snippets_of_the_manual_render():
    new, old = (list(yaml.safe_load_all(it)) for it in snippets("databases.md"))
    assert config(render(store(*new), *secrets_of_databases()))["online_store"]["type"] == "redis"
    assert config(render(store(old[0]), old[1]))["online_store"]["type"] == "dynamodb"
