"""A store whose databases are named only in `extensions.connections`, under the stand-in kubelet."""

import base64
import json
import subprocess

import pytest

from lab import programs
from lab.databases import REDIS_PASSWORD
from tests.releases.test_credentials import config_of
from tests.support.database_secrets import ON_DATABASES, cloud_native_pg, connected, secrets_of_databases
from tests.support.features import check, view
from tests.support.manifests import SQL, extensions, secret, services, store
from tests.support.modules import leaks, unpacked
from tests.support.pod_faults import hanging, reporting
from tests.support.projects import BackedUp, Project
from tests.support.releases import RATE, STATS
from tests.support.releasing import only

# Many repositories open their store as they are imported, and a release then gives them a copy of the settings.
IN_POSTGRES = """
from feast import FeatureStore
from feast.infra.offline_stores.contrib.postgres_offline_store.postgres_source import PostgreSQLSource
query = "SELECT 1001::bigint AS driver_id, 0.75::real AS conv_rate, '2025-02-01'::timestamptz AS event_timestamp"
source = PostgreSQLSource(name="drivers", query=query, timestamp_field="event_timestamp")
source.get_table_column_names_and_types(FeatureStore(".").config)
"""


def manifest_of(site, commit, *patches):
    return store({"feastProjectDir": site.plain(commit)["spec"]["feastProjectDir"]}, *patches)


def apply(space, *items):
    for item in items:
        space.kube.client.apply(item | {"metadata": item["metadata"] | {"namespace": space.name}})


def test_it_is_released_by_default_and_a_new_password_waits_for_no_commit(runner, site, kubelet):
    space, scaled = runner.space, (ON_DATABASES, {"replicas": 2})
    apply(space, *secrets_of_databases("canary-one"))
    first = runner.release(manifest := manifest_of(site, good := site.push(), *scaled))
    old = config_of(space.get("Deployment"))
    assert not runner.run(manifest)["changes"]

    apply(space, *secrets_of_databases("canary-two, $HOME"))
    assert runner.release(manifest) == first
    assert (runner.steps, (second := config_of(space.get("Deployment"))) != old) == (["apply"], True)

    applying = kubelet.script("apply", hanging)
    kubelet.script("apply", reporting(error="it would delete a view"))
    apply(space, *secrets_of_databases("canary-three"))
    runner.reach(manifest := manifest_of(site, site.push(), *scaled), applying)
    applying.lift()
    runner.release(manifest, "Failed")

    third = applying.pods[0].secret
    assert [config_of(space.get(kind)) for kind in ("Deployment", "CronJob")] == [third, third]
    assert (runner.commit, third != second) == (good, True)


@only("playbook")
def test_a_preview_takes_the_inputs_secrets_and_tells_a_new_password_from_a_move(runner):
    def run(password, *patches, **options):
        documents = [*secrets_of_databases(password), store(ON_DATABASES, *patches)]
        result = runner.space.deploy(*documents, wait=False, diff=True, **options)
        assert not leaks(str(result) + unpacked(result.get("plan", "")))
        return result

    assert run("canary-one", check=True)["changed"]
    assert "connections" in run("canary-one")["stores"][0]["status"]["applied"]["extensions"]

    rotated = run("canary-two,db=1@host", check=True)
    assert (rotated["changed"], rotated.get("warnings")) == (True, None)
    for role, name in (("registry", "registry"), ("online", "online store")):
        (warning,) = run("canary-one", extensions(connections={role: {"host": "other"}}), check=True)["warnings"]
        assert f"points it at another {name}, and the data does not follow" in warning


@only("playbook")
@pytest.mark.parametrize("type_", ["postgres", "redis"])
def test_going_from_a_hand_made_secret_to_a_connection_is_no_move(runner, type_):
    online, here = {"persistence": {"store": {"type": type_, "secretRef": {"name": "stores"}}}}, runner.space.name
    by_hand = secret(
        sql=f"path: postgresql://a:b@pg-rw.{here}/features",
        postgres=f"{{host: pg-rw.{here}.svc, database: features, db_schema: public, user: a, password: b}}",
        redis=f"connection_string: cache.{here}.svc.cluster.local:6379,db=0",
    )
    runner.space.deploy(by_hand, store(services(registry=SQL, onlineStore=online)), wait=False)
    entry = {"type": "postgres", "secret": "pg-app"}
    new = entry if type_ == "postgres" else {"type": "redis", "host": "cache"}

    result = runner.space.deploy(cloud_native_pg(), connected(registry=entry, online=new), check=True)

    assert (result["changed"], result.get("warnings")) == (True, None)
    elsewhere = connected(registry=entry | {"host": f"pg-rw.{here}-2"}, online=new)
    assert "at another registry, and" in runner.space.deploy(cloud_native_pg(), elsewhere, check=True)["warnings"][0]


@only("playbook")
def test_the_jobs_of_a_release_and_of_a_backup_log_in_with_a_hard_password(
    runner, site, kubelet, stores, run, tmp_path
):
    password, port = "canary-'a, $HOME@é #", stores["postgres"]["port"]
    redis_port = int(site.online["connection_string"].partition(",")[0].partition(":")[2])
    psql = [programs.postgres() / "psql", "-h127.0.0.1", f"-p{port}", "-Ufeast", "postgres", f"-vpassword={password}"]
    statements = "CREATE ROLE app LOGIN PASSWORD :'password'; CREATE DATABASE app OWNER app;"
    subprocess.run(psql, input=statements.encode(), check=True)
    cli = [programs.redis().with_name("redis-cli"), "-p", str(redis_port), "--no-auth-warning", "-a", REDIS_PASSWORD]
    subprocess.run([*cli, "ACL", "SETUSER", "app", "on", f">{password}", "~*", "+@all"], check=True)
    apply(runner.space, secret("login", host="127.0.0.1", username="app", password=password))
    postgres = {"type": "postgres", "secret": "login", "port": port, "database": "app"}
    roles = {
        "registry": postgres,
        "offline": postgres,
        "online": {"type": "redis", "secret": "login", "port": redis_port},
    }
    settings = extensions(connections=roles, release={"materializeFrom": "2025-01-01", "checks": [check(RATE)]})
    kubelet.runs_feast = True

    runner.release(manifest_of(site, site.push(IN_POSTGRES, view()), settings))

    registry = {"registry_type": "sql", "path": f"postgresql+psycopg://feast@127.0.0.1:{port}/app"}
    assert Project(run, tmp_path / "client", "features", registry, site.online).values(RATE) == [0.75]
    # The stand-in cannot exec, so the backup's program runs here, with the configuration that its Job would have.
    backed_up = BackedUp(run, tmp_path / "backup", "features", {}, {})
    (encoded,) = runner.space.get("Secret", config_of(runner.space.get("Deployment")))["data"].values()
    (backed_up.folder / "feature_store.yaml").write_bytes(base64.b64decode(base64.b64decode(encoded)))
    assert STATS.encode() in base64.b64decode(json.loads(backed_up.take()["content"])["registry"])
