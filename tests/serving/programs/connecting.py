"""Apply, materialize and read a feature under each of many configurations, in one process.

Each line of the input is JSON: a folder with a `feature_store.yaml`, a number for the source to have, the password that
the servers are to have meanwhile, and their ports. Each answer is the value that was served, or else the error.
"""

import contextlib
import datetime
import json
import sys

import psycopg
import pymysql
import redis
from feast import Entity, FeatureStore, FeatureView, Field, ValueType
from feast.infra.offline_stores.contrib.postgres_offline_store.postgres_source import PostgreSQLSource
from feast.types import Float64
from psycopg import sql

QUERY = "SELECT 1001::bigint AS driver_id, {0}::float8 AS conv_rate, to_timestamp(1738368000 + {0}) AS event_timestamp"


def set_password(password, ports, redis_password):
    """Give it to the user `app` of each server. The user `default` of Redis keeps its own."""
    for port in ports["postgres"]:
        with psycopg.connect(host="127.0.0.1", port=port, user="feast", dbname="postgres", autocommit=True) as admin:
            with contextlib.suppress(psycopg.errors.DuplicateObject):
                admin.execute("CREATE ROLE app LOGIN SUPERUSER")
                admin.execute('CREATE DATABASE "odd name?$HOME"')
            admin.execute(sql.SQL("ALTER ROLE app PASSWORD {}").format(password))
    with pymysql.connect(host="127.0.0.1", port=ports["mysql"], user="root") as admin, admin.cursor() as cursor:
        cursor.execute("CREATE USER IF NOT EXISTS app")
        cursor.execute("ALTER USER app IDENTIFIED BY %s", [password])
        cursor.execute("GRANT ALL ON feast.* TO app")
    admin = redis.Redis("127.0.0.1", ports["redis"], password=redis_password)
    admin.execute_command("ACL", "SETUSER", "app", "reset", "on", f">{password}", "~*", "+@all")


def served(folder, number):
    store = FeatureStore(folder)
    driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
    source = PostgreSQLSource(name="drivers", query=QUERY.format(number), timestamp_field="event_timestamp")
    view = FeatureView(name="stats", entities=[driver], schema=[Field(name="conv_rate", dtype=Float64)], source=source)
    store.apply([driver, view])
    store.materialize(datetime.datetime(2025, 1, 1), datetime.datetime(2025, 3, 1))
    return store.get_online_features(["stats:conv_rate"], [{"driver_id": 1001}]).to_dict()["conv_rate"][0]


for line in sys.stdin:
    folder, number, *login = json.loads(line)
    set_password(*login)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            answer = served(folder, number)
    except Exception as error:  # noqa: BLE001 - Each driver has errors of its own.
        answer = f"{error} {error.__cause__}"
    print(json.dumps(answer), flush=True)
