"""A store on a private git repository, Redis and PostgreSQL, for the tests of releases."""

import datetime
import json
import subprocess

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._labels import child_labels
from tests.support import backends
from tests.support.backends import GIT_TOKEN, REDIS_PASSWORD, SQL_PASSWORD
from tests.support.features import features
from tests.support.manifests import REDIS, SQL, secret, services, store
from tests.support.paths import ROOT
from tests.support.pods import until

STATS = "driver_hourly_stats"
RATE, ADDED = f"{STATS}:conv_rate", f"{STATS}:acc_rate"

SECRETS = (
    secret("token", TOKEN=GIT_TOKEN),
    secret(
        redis=f"connection_string: redis:6379,password={REDIS_PASSWORD}\n",
        sql=f"path: postgresql+psycopg://feast:{SQL_PASSWORD}@postgres/postgres\ncache_ttl_seconds: 1\n",
    ),
)
_GIT = {
    "url": "http://api:${TOKEN}@git:8080/features.git",
    "ref": "main",
    "envFrom": [{"secretRef": {"name": "token"}}],
}
_STORES = services(onlineStore=REDIS, registry=SQL, securityContext={"runAsUser": 1001})
_PUSH = """
export HOME=/tmp
cd /repos/clone
printf %s "$1" >feature_repo/features.py
printf %s "$2" >feature_repo/bands.py
git add feature_repo/bands.py
git -c user.name=Tester -c user.email=tester@example.com commit --quiet --all --allow-empty --message=next
git push --quiet /repos/served/features.git main
git rev-parse HEAD
"""
_AS_TEXT = """
import sys
from feast.protos.feast.core.FeatureView_pb2 import FeatureView
for view in (FeatureView.FromString(bytes.fromhex(row)) for row in sys.argv[1:]):
    view.spec.ClearField("project")
    print(view)
"""


def start_backends(space):
    backends.start(space, *backends.git(), *backends.redis(), *backends.postgres(), *SECRETS)


def plain(*patches):
    return store({"feastProjectDir": {"git": _GIT}}, _STORES, *patches)


def released(*patches, **settings):
    return plain({"extensions": {"release": {"materializeFrom": "2025-01-01", **settings}}}, *patches)


def push(space, *parts, bands=""):
    """Commit a repository with those definitions to the branch `main`, and return the commit."""
    script = ["bash", "-ec", _PUSH, "-", features(*parts), bands]
    return space.kubectl("exec", "git", "--container=daemon", "--", *script).strip()


def sql(space, statement, database="postgres"):
    command = ["env", f"PGPASSWORD={SQL_PASSWORD}", "psql", "-h127.0.0.1", "-Ufeast", "-At", database, "-c", statement]
    return space.kubectl("exec", "postgres", "--", *command).splitlines()


def views(space):
    return sql(space, "SELECT feature_view_name FROM feature_views ORDER BY 1")


def definitions(space):
    """A checksum of each view in the registry."""
    queries = (
        f"SELECT feature_view_name, md5(feature_view_proto) FROM {table}"
        for table in ("feature_views", "on_demand_feature_views")
    )
    return sql(space, f"{' UNION '.join(queries)} ORDER BY 1")


def stored_views(space):
    """All that the registry has of each view, as text. Feast leaves the project out of a row that it rewrites."""
    rows = sql(space, "SELECT encode(feature_view_proto, 'hex') FROM feature_views ORDER BY feature_view_name")
    return subprocess.check_output([ROOT / ".cache/feast/bin/python", "-c", _AS_TEXT, *rows], text=True)


def ledger(space):
    return json.loads((space.get("ConfigMap", "feast-demo-release") or {}).get("data", {}).get("ledger", "{}"))


def step(space):
    return ledger(space).get("attempt", {}).get("step")


def is_locked(space):
    holder = space.kubectl("get", "leases", "--output=jsonpath={.items[*].spec.holderIdentity}")
    return bool(holder.strip()) or "lock" in ledger(space)


def commits(space):
    """The commit that each of the servers' pods has checked out."""
    logs = (space.kubectl("logs", name, "--container=feast-init") for name in space.pods())
    return [log.partition("Checked out ")[2].split()[0] for log in logs]


def kill_job(space):
    """Take the pod away from the release's Job, in the middle of its work."""

    def at_work():
        pods = space.pods("batch.kubernetes.io/job-name=feast-demo-release")
        # The pod of the Job before stays Running for a moment after its container has ended.
        states = (
            (name, it["state"]) for name, item in pods.items() for it in dig(item, "status", "containerStatuses") or ()
        )
        return [pods[name]["metadata"] for name, state in states if "running" in state]

    (victim,) = until(at_work, pause=0.1)
    assert space.kube.client.delete(space.ref("Pod", victim["name"]), victim["uid"]), "the Job has ended by itself"


def hold_lock(space, work, renewed_in=0):
    """Leave the lock as another run would that renews it so many seconds from now, by the API server's clock."""
    client, ref = space.kube.client, space.ref("Lease", "feast-demo-lock")
    client.get(ref)
    time = datetime.datetime.fromtimestamp(client.now() + renewed_in, datetime.UTC).isoformat(timespec="microseconds")
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": child_labels("demo", "lock")}
    spec = {"holderIdentity": f"{work}/other", "renewTime": time}
    client.apply({"apiVersion": "coordination.k8s.io/v1", "kind": ref.kind, "metadata": metadata, "spec": spec})


def expire_lock(space):
    """Spare the next run its wait for the lock of a run that has been killed."""
    if space.get("Lease", "feast-demo-lock"):
        hold_lock(space, "release", -60)
