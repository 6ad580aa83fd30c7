"""Tells manifests from the other YAML that people keep beside them, and says what such a file is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from .._data import dig
from . import kustomize

_SIGNS = re.compile(r"""^kind\s*:|"kind"\s*:|feast\.dev/v\d|feastProject|kind:\s*["']?FeatureStore""", re.MULTILINE)


def may_hold_objects(text: str) -> bool:
    """Say whether a text that could not be read as YAML was meant as a manifest."""
    return _SIGNS.search(text) is not None


def looks_like_store(item: Mapping[str, Any], file: str) -> bool:
    """Say whether a mapping with no kind is a store, or a part of one. A chart's values may repeat a spec's keys."""
    is_spec = "feastProject" in item and not PurePath(file).name.startswith("values")
    return is_spec or str(item.get("apiVersion")).startswith("feast.dev/") or bool(dig(item, "spec", "feastProject"))


def is_stray(documents: list[Any], text: str, file: str) -> bool:
    """Say whether a file has no Kubernetes object, whole or broken."""
    items = [item for data in documents for item in (data if isinstance(data, list) else [data])]
    return not any(_is_object(it, file) if isinstance(it, Mapping) else may_hold_objects(text) for it in items)


def described(item: Any, file: str) -> str | None:
    """Say what a file with no kind is, and how to use it, if it is of a sort that we know."""
    name, keys = PurePath(file).name, item.keys() if isinstance(item, Mapping) else set()
    if name in kustomize.FILE_NAMES:
        return kustomize.NAME_THE_FOLDER
    if name == "Chart.yaml" or name.startswith("values"):
        return "it belongs to a Helm chart; to deploy a chart's stores, save what `helm template` prints, and give that"
    if "project" in keys and keys & {"provider", "registry", "online_store", "offline_store"}:
        return "it is Feast's own configuration, which is made from a FeatureStore's spec and not read from a file"
    return None


def _is_object(item: Mapping[str, Any], file: str) -> bool:
    has_kind = any(key.lower() == "kind" for key in item)
    return has_kind or looks_like_store(item, file) or ("metadata" in item and bool({"apiVersion", "spec"} & {*item}))
