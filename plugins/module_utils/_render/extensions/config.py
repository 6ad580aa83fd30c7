"""Applies `extensions.featureStoreYaml` to the servers' configuration."""

from __future__ import annotations

import json
from collections.abc import Collection

from ..._data import Object, compact_json, dig, merge_patch, without
from ..._input.settings_text import quoting_credentials
from ..._spec.defaults import ONLINE_FILE
from ..._spec.feast_settings import KEYS, Keys
from ..._spec.store import DATA_DIR, Store

_KEEPING_FILES = ("sqlite", "milvus", "qdrant")
_NAMING_A_SERVER = {"host", "url", "location"}


def extended_config(config: Object, store: Store, only: Collection[str] | None = None) -> Object:
    """Return the configuration with the patch `extensions.featureStoreYaml` applied.

    The patch is sorted, as a custom resource's is: the order of its keys must not roll the pods.
    """
    patch = {key: value for key, value in store.extensions.feature_store_yaml.items() if only is None or key in only}
    retyped = {
        block: _kept(block, config[block], patch[block])
        for block in (*KEYS, "auth")
        if block in config and dig(patch, block, "type") not in (None, config[block].get("type"))
    }
    merged: Object = merge_patch(config | retyped, quoting_credentials(json.loads(compact_json(patch))))
    return merged


def _kept(block: str, old: Object, patch: Object) -> Object:
    """Return what stays of a block whose type changes: the keys that the new type has a use for.

    A user's own class may extend the old type and need its Secret, so it loses only the default path of SQLite.
    """
    new = str(patch["type"])
    if old.get("type") == "sqlite":
        is_local = any(name in new.lower() for name in _KEEPING_FILES) and not _NAMING_A_SERVER & patch.keys()
        is_chosen = old["path"] != f"{DATA_DIR}/{ONLINE_FILE}" and not Keys.of(block, new)
        return old if is_local or is_chosen else without(old, "path")
    if new == "no_auth":
        return {"type": new}
    keys = Keys.of(block, new)
    return {key: value for key, value in old.items() if not keys or keys.takes(key)}
