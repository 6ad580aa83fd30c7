"""A script for Feast's own environment. It stands in for the drivers that are not installed, and asks Feast.

With no argument it prints the keys of each type's settings. With a folder, it loads each file, and prints the errors.
"""

import importlib.machinery
import json
import sys
import types
from pathlib import Path

from feast import repo_config
from pydantic_core.core_schema import any_schema

DRIVERS = {
    "aerospike", "aerospike_helpers", "aiobotocore", "boto3", "botocore", "cassandra", "clickhouse_connect",
    "couchbase", "couchbase_columnar", "elasticsearch", "faiss", "google", "happybase", "hazelcast", "ibis",
    "kubernetes", "oracledb", "pymilvus", "pymongo", "pymysql", "pyspark", "qdrant_client", "ray", "singlestoredb",
    "snowflake", "trino", "duckdb", "bson", "cryptography", "datasets", "pyflink", "oauthlib", "regex",
}  # fmt: skip


class Anything(type):
    """A class with every attribute, each of which is such a class."""

    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return anything(name)

    def __getitem__(cls, _key):
        return cls


def anything(name):
    members = {"__init__": lambda *_args, **_options: None, "__get_pydantic_core_schema__": lambda *_args: any_schema()}
    return Anything(name, (Exception,), members)


class StandIns:
    """It comes last among the finders, so an installed driver is the real one."""

    def find_spec(self, name, _path, _target=None):
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if name.split(".")[0] in DRIVERS else None

    def create_module(self, spec):
        module = types.ModuleType(spec.name)
        module.__getattr__ = lambda name: getattr(anything("it"), name)
        module.__version__ = "99.0.0"
        return module

    def exec_module(self, _module):
        pass


def keys(model):
    """The keys as they are written, those that are required with a !. A * says that any other is taken too."""
    fields = {(it.alias or name) + "!" * it.is_required() for name, it in model.model_fields.items() if name != "type"}
    return sorted(fields | ({"*"} if model.model_config.get("extra") != "forbid" else set()))


def settings():
    blocks = {
        "online_store": (repo_config.ONLINE_STORE_CLASS_FOR_TYPE, repo_config.get_online_config_from_type),
        "offline_store": (repo_config.OFFLINE_STORE_CLASS_FOR_TYPE, repo_config.get_offline_config_from_type),
        "batch_engine": (repo_config.BATCH_ENGINE_CLASS_FOR_TYPE, repo_config.get_batch_engine_config_from_type),
    }
    found = {
        block: {it: keys(model(it)) for it in names if not it.startswith("feast.")}
        for block, (names, model) in blocks.items()
    }
    return {"types": found, "top": keys(repo_config.RepoConfig)}


def refusal(path):
    try:
        config = repo_config.load_repo_config(path.parent, path)
        for block in ("registry", "online_store", "offline_store", "auth_config", "batch_engine"):
            getattr(config, block)
    except Exception as error:  # noqa: BLE001 - Any error is Feast's refusal.
        return f"{type(error).__name__}: {error}"
    return None


if __name__ == "__main__":
    sys.meta_path.append(StandIns())
    answer = {it.name: refusal(it) for it in Path(sys.argv[1]).iterdir()} if sys.argv[1:] else settings()
    print(json.dumps(answer))
