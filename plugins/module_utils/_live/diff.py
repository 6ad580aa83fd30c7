"""Objects as people should see them: without the server's bookkeeping, and without secret values."""

from __future__ import annotations

import yaml

from .._data import Object, dig, filled, without
from .._kinds import Ref
from .._labels import DIGEST, REVISION
from .takeover import literal_configs

MASK = "<masked>"
"""Not base64, so the API server refuses a Secret that holds it."""

_NOISE = (DIGEST, REVISION, "kubectl.kubernetes.io/last-applied-configuration")
_NO_WRAPPING = 2**31 - 1
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def content(item: Object) -> Object:
    """What a write can change."""
    keys = ("name", "namespace", "labels", "annotations", "ownerReferences")
    return {**without(item, "status"), "metadata": filled(**{key: item["metadata"].get(key) for key in keys})}


def masked(item: Object, before: Object | None = None) -> Object:
    """A Secret keeps its keys, and shows which of them differ from `before`."""
    if item["kind"] != "Secret" or "data" not in item:
        return item
    old = dig(before, "data") or {}
    data = {key: MASK if old.get(key, value) == value else "<masked, changed>" for key, value in item["data"].items()}
    return {**item, "data": data}


def diff(ref: Ref, before: Object | None, after: Object | None) -> Object:
    return {
        "before_header": str(ref),
        "after_header": str(ref),
        "before": _text(masked(before)) if before else "",
        "after": _text(masked(after, before)) if after else "",
    }


def _text(item: Object) -> str:
    shown = content(item)
    metadata = shown["metadata"]
    annotations = without(metadata.get("annotations", {}), *_NOISE)
    shown["metadata"] = {**without(metadata, "annotations"), **filled(annotations=annotations)}
    text: str = yaml.dump(shown, Dumper=_DUMPER, allow_unicode=True, width=_NO_WRAPPING)
    for variable in literal_configs(item):
        text = text.replace(variable["value"], MASK) if variable["value"] else text
    return text
