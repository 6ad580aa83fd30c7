"""Writes a client's `feature_store.yaml` into a folder, for `featurestore_info`."""

from __future__ import annotations

from pathlib import Path

from .._data import Object
from .._errors import InputError
from .._input.settings_text import read_settings
from .._render.client_config import CLIENT_KEY

_MARK = "# Written by feastops.k8s.featurestore_info, which may replace this file.\n"


def write_client_file(stores: list[Object], folder: str, *, external: bool, check_mode: bool) -> Object:
    """Return what that adds to the module's result."""
    if len(stores) != 1:
        raise InputError(f"dest: takes the file of one store, and {len(stores)} match; check name and namespace")
    store, path = stores[0], Path(folder, CLIENT_KEY).expanduser().absolute()
    title = f"FeatureStore {store['namespace']}/{store['name']}"
    if not store["client_config"]:
        raise InputError(f"dest: {title} has no configuration for clients yet; deploy it first")
    if not (config := store["external_client_config" if external else "client_config"]):
        raise InputError(f"external: {title} has no address outside the cluster; set spec.extensions.servers")
    try:
        before = path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
        if before and before != config and not before.startswith(_MARK):
            raise InputError(f"dest: {path} was not written by this module; move it away, or name another folder")
        if not check_mode and before != _MARK + config:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_MARK + config, encoding="utf-8")
    except OSError as error:
        raise InputError(f"dest: {path} cannot be written ({error.strerror}); name another folder") from error
    return {"changed": before != _MARK + config, "dest": str(path), "warnings": _warnings(title, config, external)}


def _warnings(title: str, config: str, external: bool) -> list[str]:
    blocks = read_settings(config, "the client ConfigMap")
    if "registry" not in blocks:
        return [f"{title}: Feast's SDK needs a registry server; set spec.services.registry.local.server: {{}}"]
    inside = [name for name, block in blocks.items() if external and ".svc.cluster.local" in str(block)]
    return [f"{title}: {name} has no address outside the cluster; set spec.extensions.servers" for name in inside]
