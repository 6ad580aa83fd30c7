"""The online server under the launcher, as a process of each supported Feast, while its SQL registry fails or hangs."""

import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import urllib3

from lab.feast_servers import LAUNCHER, Account, Repository, free_port
from tests.support import samples, tokens
from tests.support.cluster import eventually
from tests.support.manifests import store
from tests.support.paths import ROOT

# For each line that it reads, it adds a view of that name, and gives the only permission to the role of that name.
EDITOR = """
import sys
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.permissions.permission import Permission
from feast.permissions.policy import RoleBasedPolicy
from feast.types import Float32, Int64

driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
source = FileSource(name="drivers", path="drivers.parquet", timestamp_field="event_timestamp")
schema = [Field(name="driver_id", dtype=Int64), Field(name="rate", dtype=Float32)]
for name in map(str.strip, sys.stdin):
    view = FeatureView(name=name, entities=[driver], schema=schema, source=source)
    FeatureStore(".").apply([driver, view, Permission(name="all", policy=RoleBasedPolicy(roles=[name]))])
    print("applied", flush=True)
"""
ROLES = ("early", "late", "after")


@pytest.fixture(scope="module")
def space(kube):
    """With the account of a store, and each role bound to the account of its name."""
    space = kube.new_namespace()
    space.deploy(store())
    for role in ROLES:
        space.kubectl("create", "rolebinding", role, f"--role={role}", f"--serviceaccount={space.name}:{role}")
    return space


@contextmanager
def failing(database):
    with closing(sqlite3.connect(database, 60, isolation_level=None)) as connection:
        for table in ("projects", "permissions", "feature_views"):
            connection.execute(f"ALTER TABLE {table} RENAME TO hidden_{table}")
        yield
        for table in ("projects", "permissions", "feature_views"):
            connection.execute(f"ALTER TABLE hidden_{table} RENAME TO {table}")


@contextmanager
def hanging(database):
    with closing(sqlite3.connect(database, 60, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.parametrize("feast", ["feast", *samples.one_of("feast-oldest", "feast-previous")])
def test_workers_that_start_in_an_outage_serve_the_newest_definitions_and_permissions(space, tmp_path, feast):
    cluster, port, database = space.kube.cluster, free_port(), tmp_path / "registry.sqlite"
    account = Account(cluster.server, cluster.directory / "ca.crt", space.name, tokens.issued(space, "feast-demo"))
    registry = {"registry_type": "sql", "path": f"sqlite:///{database}?timeout=3600", "cache_ttl_seconds": 1}
    repo = Repository(tmp_path / "repository", ROOT / ".cache" / feast, account, registry=registry)
    log = repo.folder / f"{port}.log"
    # Feast ends a connection unannounced after a refusal.
    headers = {role: {"authorization": f"Bearer {tokens.issued(space, role)}", "connection": "close"} for role in ROLES}

    def status(view, role):
        question = {"features": [f"{view}:rate"], "entities": {"driver_id": [1001]}}
        url = f"http://127.0.0.1:{port}/get-online-features"
        return urllib3.request("POST", url, json=question, headers=headers[role], timeout=120, retries=False).status

    def replace_workers():
        for worker in re.findall(r"Booting worker with pid: (\d+)", log.read_text())[-2:]:
            os.kill(int(worker), signal.SIGTERM)
            eventually(lambda worker=worker: not Path("/proc", worker).exists())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([repo.python, "-c", EDITOR], cwd=repo.folder, env=repo.env, **pipes) as editor:

        def apply(name):
            print(name, file=editor.stdin, flush=True)
            assert "applied\n" in iter(editor.stdout.readline, "")

        apply("early")
        command = f"--drain=0 feast serve -p {port} -r 1 --workers 2"
        with repo.serving([*LAUNCHER, *command.split()], port):
            assert status("early", "early") == 200
            apply("late")
            eventually(lambda: status("late", "late") == 200)

            for outage in (failing, hanging):
                with outage(database):
                    replace_workers()
                    answers = {(status("late", "late"), status("late", "early")) for _ in range(10)}
                    assert answers == {(200, 403)}, outage.__name__

            apply("after")
            eventually(lambda: status("after", "after") == 200)

    assert "skipped the correction" not in log.read_text()
