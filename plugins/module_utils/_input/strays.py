"""Tells manifests from the other YAML that people keep beside them, and says what such a file is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from .._data import dig
from . import kustomize

_SIGNS = re.compile(r"""^kind\s*:|"kind"\s*:|feast\.dev/v\d|feastProject|kind:\s*["']?FeatureStore""", re.MULTILINE)
_STORE_SIGNS = re.compile(r"""feast\.dev/v\d|feastProject|kind"?:\s*["']?FeatureStore""")
_HEADER = re.compile(r"^apiVersion:.*(feast\.dev/|v1\s*^kind:)", re.MULTILINE)


def is_helms(file: str) -> bool:
    """Say whether a file is named as those of a chart are. Values may repeat any part of a store."""
    return re.fullmatch(r"Chart\.yaml|(.*[-_.])?values([-_.].*)?\.ya?ml", PurePath(file).name) is not None


def may_hold_objects(text: str, file: str) -> bool:
    """Say whether a text that could not be read as YAML was meant as a manifest."""
    return (_HEADER if is_helms(file) else _SIGNS).search(text) is not None


def may_hold_store(text: str) -> bool:
    """Say whether a text shows any sign of a store."""
    return _STORE_SIGNS.search(text) is not None


def is_known_to_be_no_store(item: Any, file: str) -> bool:
    """Say whether a file with no kind is of a sort that neither is a store nor stands for files that may hold one."""
    return PurePath(file).name not in ("Chart.yaml", *kustomize.FILE_NAMES) and described(item, file) is not None


def looks_like_store(item: Mapping[str, Any], file: str) -> bool:
    """Say whether a mapping with no kind is a store, or a part of one."""
    has_spec = "feastProject" in item or bool(dig(item, "spec", "feastProject"))
    return (has_spec and not is_helms(file)) or str(item.get("apiVersion")).startswith("feast.dev/")


def is_stray(documents: list[Any], text: str, file: str) -> bool:
    """Say whether a file has no Kubernetes object, whole or broken."""
    items = [item for data in documents for item in (data if isinstance(data, list) else [data])]
    return not any(_is_object(it, file) if isinstance(it, Mapping) else may_hold_objects(text, file) for it in items)


def described(item: Any, file: str) -> str | None:
    """Say what a file with no kind is, and how to use it, if it is of a sort that we know."""
    name, keys = PurePath(file).name, item.keys() if isinstance(item, Mapping) else set()
    if name in kustomize.FILE_NAMES:
        return kustomize.NAME_THE_FOLDER
    if is_helms(file):
        return "it belongs to a Helm chart; to deploy a chart's stores, save what `helm template` prints, and give that"
    if "project" in keys and keys & {"provider", "registry", "online_store", "offline_store"}:
        return "it is Feast's own configuration, which is made from a FeatureStore's spec and not read from a file"
    return None


def _is_object(item: Mapping[str, Any], file: str) -> bool:
    """Say whether a mapping has two of an object's own keys, or one that only a store has."""
    keys = {key.lower() for key, value in item.items() if value} & {"apiversion", "kind", "metadata", "spec", "items"}
    return len(keys) > 1 or item.get("kind") == "FeatureStore" or looks_like_store(item, file)
