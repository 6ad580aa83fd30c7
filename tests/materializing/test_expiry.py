"""In the online stores whose every write starts a row's life anew, rows live as long as with plain Feast.

Each store has Feast's own class and settings. Its rows are in a file, as the lab has no such server.
"""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.materializing.projects import View

NOW, MINUTE, LIFE = datetime.now(UTC), timedelta(minutes=1), 5000
START, A = NOW - timedelta(days=9), View("a", ttl=timedelta(seconds=LIFE))
WITH_A_KNOWN_LIFE = [
    {"type": "hazelcast", "key_ttl_seconds": LIFE},
    {"type": "aerospike", "ttl_seconds": LIFE},
    {"type": "scylladb", "hosts": ["127.0.0.1"]},
]
WITH_A_HIDDEN_LIFE = [{"type": "aerospike"}, {"type": "hybrid", "online_stores": []}]
WITH_NO_END = [{"type": "hazelcast"}, {"type": "aerospike", "ttl_seconds": 0}]
IN_A_FILE = """
import feast, sys
from unittest import mock
from feast.infra.online_stores.sqlite import SqliteOnlineStore, SqliteOnlineStoreConfig
drivers = '''hazelcast hazelcast.client hazelcast.core hazelcast.discovery aerospike aerospike_helpers
aerospike_helpers.batch aerospike_helpers.batch.records aerospike_helpers.operations
cassandra cassandra.auth cassandra.cluster cassandra.concurrent cassandra.policies cassandra.query'''
sys.modules.update({name: mock.MagicMock() for name in drivers.split()})
store, file = feast.FeatureStore("."), SqliteOnlineStore()
kind, in_file = type(store._get_provider().online_store), store.config.model_copy()
in_file._online_store = SqliteOnlineStoreConfig(path="online.db")
def write(_store, config, table, data, progress):
    with open("written.txt", "a") as written:
        print(*(it[0].entity_values[0].int64_val for it in data), file=written)
    file.online_write_batch(in_file, table, data, progress)
kind.online_write_batch = write
kind.online_read = lambda _store, _config, *given, **named: file.online_read(in_file, *given, **named)
"""


def stores(*settings):
    return pytest.mark.parametrize("store", settings, ids=lambda it: "-".join(map(str, it.values())))


def row(key, age):
    return {"id": key, "serial": key, "at": NOW.replace(microsecond=0) - age}


def written(project, store, *words, **options):
    """Run a command with that online store, and return the entities whose rows it has written."""
    file, log = project.folder / "feature_store.yaml", project.folder / "written.txt"
    own = file.read_text()
    file.write_text(yaml.safe_dump(yaml.safe_load(own) | {"online_store": store}))
    log.write_text("")
    run = project.feast(*words, before=IN_A_FILE, **options)
    file.write_text(own)
    assert run.status == 0, run.output
    return sorted(map(int, log.read_text().split()))


@stores(*WITH_A_KNOWN_LIFE, *WITH_A_HIDDEN_LIFE, *WITH_NO_END)
def test_a_row_that_is_stored_already_is_written_again_if_it_expires_and_feast_would_load_it(new, store):
    project, expires = (
        new(online="sqlite").add((A, [row(1, 30 * MINUTE), row(2, 30 * MINUTE)])),
        store not in WITH_NO_END,
    )
    backfill = ("materialize", START, NOW - 20 * MINUTE)
    assert written(project, store, *backfill, plain=True) == [1, 2]
    project.push((A, [row(2, MINUTE)]))

    assert written(project, store, *backfill) == [1] * expires

    # The first row is only in the lookback. This one has been pushed to both stores.
    project.add((A, [row(3, 10 * MINUTE)])).push((A, [row(3, 10 * MINUTE)]))
    assert written(project, store, "materialize-incremental", NOW) == [3] * expires
    assert project.stored()["a"][2,][0] == row(2, MINUTE)["at"]


@stores(*WITH_A_KNOWN_LIFE)
def test_the_lookback_does_not_bring_back_rows_that_have_expired(new, store):
    project = new(online="sqlite").add((A, [row(1, timedelta(days=2))]))
    assert written(project, store, "materialize", START, NOW - MINUTE) == [1]
    project.python("store._get_provider().update_infra(store.project, store.list_feature_views(), [], [], [], True)")
    project.python("store._get_provider().update_infra(store.project, [], store.list_feature_views(), [], [], True)")

    assert written(project, store, "materialize-incremental", NOW) == []
