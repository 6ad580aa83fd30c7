"""What examples/production.yaml needs around it: a monorepo, a package index, and two databases with their Secrets.

The databases stand in for those of CloudNativePG and of Redis's chart. They have the same Services and Secrets.
"""

import base64
import datetime

from lab.node.images import FEAST, SERVICES
from tests.support import index
from tests.support.backends import probe, service
from tests.support.certificates import self_signed
from tests.support.database_secrets import cloud_native_pg
from tests.support.manifests import secret
from tests.support.pods import container, pod

PASSWORD = "canary-p@ss,w/rd:$HOME #'1%41"

MONOREPO = {
    "requirements.txt": "--index-url http://index:8000/\nfeast[postgres,redis]\nbands\n",
    "libs/shoplib/__init__.py": "CENTS = 100\n",
    "fraud/features.py": """
import bands
from feast import Entity, FeatureView, Field, ValueType
from feast.infra.offline_stores.contrib.postgres_offline_store.postgres_source import PostgreSQLSource
from feast.on_demand_feature_view import on_demand_feature_view
from feast.types import Float64, Int64

card = Entity(name="card", join_keys=["card_id"], value_type=ValueType.INT64)
source = PostgreSQLSource(name="payments", table="payments", timestamp_field="time")
spend = FeatureView(name="spend", entities=[card], schema=[Field(name="amount", dtype=Float64)], source=source)

@on_demand_feature_view(sources=[spend], schema=[Field(name="band", dtype=Int64)], mode="python")
def risk(inputs):
    from shoplib import CENTS
    return {"band": [bands.of(amount * CENTS) for amount in inputs["amount"]]}
""",
}

_POSTGRES = """
initdb --pgdata=/tmp/data --username=app --auth-host=scram-sha-256 --pwfile=/secret/password --no-sync -E UTF8
install -m 600 /ca/ca.key /tmp/key
echo 'create database app' | postgres --single -D /tmp/data postgres
printf 'local all all trust\\nhostssl all all all scram-sha-256\\n' >/tmp/data/pg_hba.conf
exec postgres -D /tmp/data -c listen_addresses='*' -c fsync=off -c unix_socket_directories=/tmp \\
  -c ssl=on -c ssl_cert_file=/ca/ca.crt -c ssl_key_file=/tmp/key
"""
_GIT = """
export HOME=/tmp
mkdir /tmp/monorepo.git && cd /tmp/monorepo.git
while (($#)); do mkdir -p "$(dirname "$1")" && printf %s "$2" >"$1" && shift 2; done
git init --quiet --initial-branch=main && git add --all
git -c user.name=Tester -c user.email=tester@example.com commit --quiet --message=first
exec git daemon --export-all --base-path=/tmp
"""


def postgres_secret(password=PASSWORD):
    return cloud_native_pg(password, dbname="app")


def postgres():
    certificate, key = self_signed("pg-rw", datetime.datetime.now(datetime.UTC))
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("secret", "ca")]
    volumes = [
        {"name": "secret", "secret": {"secretName": "pg-app"}},
        {"name": "ca", "secret": {"secretName": "pg-ca"}},
    ]
    server = container("postgres", SERVICES, "bash", "-ec", _POSTGRES, volumeMounts=mounts, **probe(5432))
    authority = secret("pg-ca", **{"ca.crt": certificate, "ca.key": key})
    return [postgres_secret(), authority, pod("pg-rw", server, volumes=volumes), service("pg-rw", 5432)]


def redis_secret():
    return secret("cache", **{"redis-password": PASSWORD})


def redis():
    server = container("redis", SERVICES, "redis-server", "--save", "", "--requirepass", PASSWORD, **probe(6379))
    return [redis_secret(), pod("cache-master", server), service("cache-master", 6379)]


def git():
    files = (word for pair in MONOREPO.items() for word in pair)
    return [
        pod("git", container("git", SERVICES, "bash", "-ec", _GIT, "-", *files, **probe(9418))),
        service("git", 9418),
    ]


def package_index():
    """It has the package `bands`, whose function gives the number of digits."""
    name, content = index.wheel("bands", "1.0", "def of(value):\n    return len(str(int(value)))\n")
    files = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "index"}}
    files |= {
        "data": {"index.html": index.page({name: content})},
        "binaryData": {name: base64.b64encode(content).decode()},
    }
    mounts = [{"name": "files", "mountPath": "/srv/bands"}]
    server = container("index", FEAST, "python", "-m", "http.server", "-d", "/srv", volumeMounts=mounts, **probe(8000))
    volumes = [{"name": "files", "configMap": {"name": "index"}}]
    return [files, pod("index", server, volumes=volumes), service("index", 8000)]


def sql(space, statements):
    command = ["psql", "-h/tmp", "-Uapp", "-At", "app", "-c", statements]
    return space.kubectl("exec", "pg-rw", "--", *command).splitlines()
