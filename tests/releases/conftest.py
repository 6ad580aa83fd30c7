"""Whole releases on a cluster with no nodes, where `tests/support/kubelet.py` runs the pods."""

import json
import secrets

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._live import pods
from lab.databases import postgres, redis
from tests.fleets.conftest import _eager_waits  # noqa: F401 - This is a fixture.
from tests.support.cluster import running
from tests.support.kubelet import Kubelet
from tests.support.modules import leaks
from tests.support.projects import BackedUp, forking
from tests.support.proxy import Proxy
from tests.support.releasing import RUNNERS, Site
from tests.support.resources import OUR_CRD, install
from tests.support.samples import in_turn


@pytest.fixture(scope="session")
def kube(tmp_path_factory):
    # That controller would delete the pods after a minute, as their node does not exist.
    with running(tmp_path_factory.mktemp("cluster"), OUR_CRD, controllers="*,-podgc") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def operators_token(kube):
    return json.loads(install(kube).read_text())["users"][0]["user"]["token"]


@pytest.fixture
def space(kube):
    return kube.new_namespace()


@pytest.fixture
def site(space, tmp_path):
    with redis(tmp_path) as connection_string:
        site = Site(tmp_path, connection_string)
        space.kube.client.create(site.secret, namespace=space.name)
        yield site


@pytest.fixture
def kubelet(space):
    with Kubelet(space) as kubelet:
        yield kubelet


@pytest.fixture(params=in_turn("runner", RUNNERS))
def runner(request, space, kubelet, pauses):
    kind = RUNNERS[request.param]
    token = request.getfixturevalue("operators_token") if kind.is_operator else None
    with Proxy(space.kube.cluster, kubelet) as proxy:
        yield kind(space, kubelet, proxy, token)
    kinds = ("Event", "Job", "Deployment", "ConfigMap", "FeatureStore")
    items = [it for kind in kinds for it in space.kube.client.list(kind, space.name)]
    assert not leaks(str([it for it in items if "-runtime-" not in it["metadata"]["name"]]))


@pytest.fixture
def good(runner, site):
    """The commit of a first release, which serves. Its Job is left out of `runner.steps`."""
    commit = site.push()
    runner.release(site.released(commit))
    runner.forget_steps()
    return commit


@pytest.fixture
def patience(monkeypatch):
    """A function that sets the seconds that a doubtful cause may last: most, and a pull or a lack of nodes."""

    def set_to(ordinary, long):
        monkeypatch.setattr(pods, "PATIENCE", ordinary)
        monkeypatch.setattr(pods, "LONG_PATIENCE", long)

    return set_to


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    """The settings of a SQL registry and of each online store, for tests that run a Job's program with no cluster."""
    with redis(tmp_path_factory.mktemp("redis")) as address, postgres(tmp_path_factory.mktemp("postgres")) as port:
        login = {"host": "127.0.0.1", "port": port, "user": "feast", "password": "any", "sslmode": "disable"}
        yield {
            "sql": {"registry_type": "sql", "path": f"postgresql+psycopg://feast@127.0.0.1:{port}/postgres"},
            "redis": {"type": "redis", "connection_string": address},
            "postgres": {"type": "postgres", "database": "postgres", **login},
        }


@pytest.fixture(scope="session")
def run():
    drivers = (f"feast.infra.online_stores.{it}" for it in ("redis", "sqlite", "postgres_online_store.postgres"))
    # Feast imports these for the first read of each process, whichever online store it has.
    unused = ("aiobotocore.config", "aiobotocore.session", "boto3", "pymysql", "tenacity")
    with forking("feast", "feast_programs.backups", "sqlalchemy.dialects.postgresql", *drivers, *unused) as run:
        yield run


@pytest.fixture
def new(run, stores, tmp_path):
    """A function that makes a project, by default on Redis and a registry in PostgreSQL."""

    def new(name=None, registry=stores["sql"], online="redis"):
        name = name or f"p{secrets.token_hex(4)}"
        return BackedUp(run, tmp_path / name, name, registry, stores[online])

    return new
