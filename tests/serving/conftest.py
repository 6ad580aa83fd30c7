"""Feast's servers as processes under the launcher, with a real API server and real databases."""

import pytest

from lab import databases
from tests.integration.conftest import kube  # noqa: F401 - This is a fixture.


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with databases.redis(tmp_path_factory.mktemp("redis")) as address:
        yield {"type": "redis", "connection_string": address}


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with databases.postgres(tmp_path_factory.mktemp("postgres")) as port:
        yield databases.postgres_store(port)
