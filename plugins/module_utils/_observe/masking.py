"""Finds the secret values that a store's containers could print, so that they can be masked."""

from __future__ import annotations

import base64
import binascii
import json
import re
from collections.abc import Iterator

from .._cluster.client import Client
from .._data import Object, leaves
from .._errors import InputError
from .._input.settings_text import read_settings
from .._kinds import Ref
from .._live.masking import credentials_in, mask, readable
from .._render.server_config import CONFIG_KEY
from .._spec.references import named_in

__all__ = ["mask", "readable", "secret_values"]

# The blocks of feature_store.yaml that can come from Secrets, and their keys that hold no credential as a whole.
_SECRET_BLOCKS = ("offline_store", "online_store", "registry", "auth", "openlineage")
_PLAIN_KEY = re.compile(
    r"(.*_)?(type|host|port|path|url|endpoint|mode|region|database|schema|scheme|namespace|producer|cert)"
    r"|connection_string|sslmode|user|username|client_id|project_id"
)


def secret_values(client: Client, namespace: str, pod_spec: Object) -> set[str]:
    """Return what the pod's environment and volumes get from Secrets, whole and in parts.

    If a Secret cannot be read, the error is the caller's to handle.
    """
    names = {name for kind, name in named_in(pod_spec) if kind == "Secret"}
    values: set[str] = set()
    for name in sorted(names):
        secret = client.get(Ref("Secret", namespace, name)) or {}
        for key, encoded in secret.get("data", {}).items():
            text = base64.b64decode(encoded).decode(errors="replace")
            values |= {text.strip(), *(_in_config(text) if key == CONFIG_KEY else text.splitlines())}
    values |= {field for value in values for field in _in_json(value)}
    return values | {inner for value in values for inner in credentials_in(value)}


def _in_config(encoded: str) -> Iterator[str]:
    try:
        config = read_settings(base64.b64decode(encoded).decode(), "")
    except (binascii.Error, UnicodeDecodeError, InputError):
        return
    yield from _secret_fields({block: config.get(block) for block in _SECRET_BLOCKS})


def _in_json(text: str) -> list[str]:
    """Return the secret fields of a JSON object, such as a cloud account's key file."""
    try:
        return list(_secret_fields(json.loads(text))) if text.startswith("{") else []
    except (ValueError, RecursionError):
        return []


def _secret_fields(settings: Object) -> Iterator[str]:
    """Yield each text among the settings, or only the credentials inside one whose key shows that it is no secret."""
    for path, value in leaves(settings):
        if not isinstance(value, str) or "namespace_mapping" in path:
            continue
        if _PLAIN_KEY.fullmatch(str(path[-1])):
            yield from credentials_in(value)
        else:
            yield from (value, *value.splitlines())
