"""Objects as people should see them: without the server's bookkeeping, and without secret values."""

from __future__ import annotations

import re
from typing import Any

import yaml

from .._data import Object, dig, digest, filled, without
from .._kinds import Ref
from .._labels import DIGEST, REVISION, SERVICE_TYPE
from .._render.containers import CONFIG_VARIABLE
from .._render.runtime import RUNTIME
from .._render.volumes import REPOSITORY
from .._spec.credentials import starred_for_git
from .templates import exposed_texts

MASK = "<masked>"
"""Not base64, so the API server refuses a Secret that holds it."""

_NOISE = (DIGEST, REVISION, "kubectl.kubernetes.io/last-applied-configuration")
# Base64 that is longer than a SHA-512 in hexadecimal, such as an encoded configuration or a compressed manifest.
_ENCODED = re.compile(r"[A-Za-z0-9+/]{129}")
_NO_WRAPPING = 2**31 - 1
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def content(item: Object) -> Object:
    """Return the parts of an object that a write can change."""
    keys = ("name", "namespace", "labels", "annotations", "ownerReferences")
    return {**without(item, "status"), "metadata": filled(**{key: item["metadata"].get(key) for key in keys})}


def masked(item: Object, before: Object | None = None) -> Object:
    """Return the object without a Secret's values. Its keys stay, and show which of them differ from `before`."""
    if item["kind"] != "Secret" or "data" not in item:
        return item
    return {**item, "data": _hidden(item["data"], dig(before, "data"))}


def diff(ref: Ref, before: Object | None, after: Object | None) -> Object:
    """Return a change in the form that Ansible's --diff prints."""
    return {
        "before_header": str(ref),
        "after_header": str(ref),
        "before": _text(before, None) if before else "",
        "after": _text(after, before) if after else "",
    }


def _text(item: Object, before: Object | None) -> str:
    shown = content(masked(item, before))
    shown["metadata"] = {**without(shown["metadata"], "annotations"), **filled(annotations=_annotations(item, before))}
    service_type = dig(item, "metadata", "labels", SERVICE_TYPE)
    # A thousand lines of our own code would drown what the user has changed.
    for key in item.keys() & {"data", "binaryData"} if service_type == RUNTIME else ():
        shown[key] = {name: f"<code, with digest {digest(code)}>" for name, code in item[key].items()}
    if service_type == REPOSITORY and "binaryData" in item:
        shown["binaryData"] = dict.fromkeys(item["binaryData"], "<the packed folder>")
    if credentials := exposed_texts(item):
        shown = _without_variables(shown, credentials)
    text: str = yaml.dump(shown, Dumper=_DUMPER, allow_unicode=True, width=_NO_WRAPPING)
    return starred_for_git(text) if item["kind"] in ("Deployment", "ReplicaSet", "CronJob") else text


def _without_variables(node: Any, values: set[str]) -> Any:
    """Mask each variable that has one of those values."""
    if isinstance(node, list):
        return [_without_variables(item, values) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(value := node.get("value"), str) and value and value in values:
        return node | {"value": MASK}
    return {key: _without_variables(inner, values) for key, inner in node.items()}


def _annotations(item: Object, before: Object | None) -> Object:
    """Return the annotations to show, with those masked that could hold a secret value.

    Tools such as kapp and Rancher keep a copy of an object in an annotation, in any encoding and of any age. So a
    Secret shows the values of our own annotations alone, and any other kind hides what looks like such a copy.
    """
    annotations = without(item["metadata"].get("annotations") or {}, *_NOISE)
    unsafe = {
        key: value
        for key, value in annotations.items()
        if (not key.startswith("feast.dev/") if item["kind"] == "Secret" else _may_be_copy(value))
    }
    return annotations | _hidden(unsafe, dig(before, "metadata", "annotations"))


def _may_be_copy(value: str) -> bool:
    return CONFIG_VARIABLE.removeprefix("TMP_") in value or bool(_ENCODED.search(value))


def _hidden(values: Object, before: Object | None) -> Object:
    old = before or {}
    return {key: MASK if old.get(key, value) == value else "<masked, changed>" for key, value in values.items()}
