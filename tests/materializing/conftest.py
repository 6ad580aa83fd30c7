"""The materializing program as a process, on real Feast, Redis and PostgreSQL, with no cluster."""

import secrets
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from tests.materializing.projects import Project
from tests.serving.conftest import postgres, redis  # noqa: F401 - These are fixtures.
from tests.support.projects import forking

_MODULES = ["inside", "feast.infra.compute_engines.local.compute", "feast.infra.registry.file"]
_MODULES += ["feast.infra.online_stores.redis", "feast.infra.online_stores.sqlite"]
_NOT_IN_THE_OLDEST = [
    "feast.infra.offline_stores.contrib.postgres_offline_store.postgres",
    "feast.infra.offline_stores.duckdb",
    "feast.infra.online_stores.postgres_online_store.postgres",
    "ibis.backends.duckdb",
    "sqlalchemy.dialects.postgresql",
]


@pytest.fixture(scope="session")
def pythons():
    """A function that gives the `forking` of a Feast under `.cache`. Each is started once."""
    with ExitStack() as stack:

        @cache
        def of(feast):
            modules = _MODULES if feast == "feast-oldest" else _MODULES + _NOT_IN_THE_OLDEST
            return stack.enter_context(forking(feast, *modules, path=[Path(__file__).parent]))

        yield of


@pytest.fixture
def new(pythons, redis, postgres, tmp_path):  # noqa: F811
    """A function that makes a project with no views. Further keywords go into its `feature_store.yaml`."""

    def new(offline="duckdb", online="redis", registry="file", feast="feast", batch=None, **settings):
        name, address = f"p{secrets.token_hex(4)}", f"postgresql+psycopg://feast@127.0.0.1:{postgres['port']}/postgres"
        sqlite = {"type": "sqlite", "path": "online.db"}
        stores = {
            "registry": {"file": "registry.db", "sql": {"registry_type": "sql", "path": address}}[registry],
            "offline_store": postgres if offline == "postgres" else {"type": offline},
            "online_store": {"redis": redis, "postgres": postgres, "sqlite": sqlite}[online],
        }
        if batch:
            stores["materialization"] = {"online_write_batch_size": batch}
        return Project(pythons(feast), tmp_path / name, stores | settings)

    return new
