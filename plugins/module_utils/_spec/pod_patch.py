"""`extensions.podPatch`: a strategic merge patch on a pod template, by the merge keys of Kubernetes' own schema."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._data import Object, dig, leaves, without
from .._errors import Path, Problem, SpecError, dotted
from .._labels import is_reserved
from .embedded import TYPES, Schema
from .store import Store

_PATH = dotted("spec.extensions.podPatch")
_TEMPLATE, _ANY = Schema("PodTemplateSpec"), Schema("any")
_DIRECTIVE = "$patch"
_REPLACE = {_DIRECTIVE: "replace"}


def patch_problems(store: Store) -> Iterator[Problem]:
    """Yield the faults that can be seen in the patch alone, without the pod."""
    if not (patch := store.extensions.pod_patch):
        return
    if problems := _TEMPLATE.problems(_values_only(patch), *_PATH, partial=True):
        yield from problems
        return
    yield from _directive_problems(patch, _TEMPLATE, _PATH)
    for key in without(patch.get("metadata") or {}, "labels", "annotations", _DIRECTIVE):
        text = "cannot be patched; of a pod's metadata, only labels and annotations can"
        yield Problem((*_PATH, "metadata", key), text)
    for section in ("labels", "annotations"):
        for key in filter(is_reserved, dig(patch, "metadata", section) or {}):
            yield Problem((*_PATH, "metadata", section, key), "is one of ours, and cannot be patched; remove it")
    for key in ("serviceAccountName", "serviceAccount"):
        if key in (patch.get("spec") or {}):
            yield Problem((*_PATH, "spec", key), "cannot be patched; set extensions.serviceAccount.name")


def patched(template: Object, patch: Object) -> Object:
    """Return the template with a patch that has passed `patch_problems`, in the form that the server stores."""
    try:
        result: Object = _TEMPLATE(_merge(template, patch, _TEMPLATE) or {})
    except SpecError as error:
        raise SpecError(Problem(_PATH, f"gives a pod whose {problem}") for problem in error.problems) from error
    if harm := next(_harms(template, result), None):
        raise SpecError([Problem(_PATH, harm)])
    return result


def _harms(template: Object, result: Object) -> Iterator[str]:
    labels = template["metadata"]["labels"]
    lost_labels = any(dig(result, "metadata", "labels", key) != labels[key] for key in filter(is_reserved, labels))
    if lost_labels or dig(result, "spec", "serviceAccountName") != template["spec"]["serviceAccountName"]:
        yield "removes our labels or the account; patch single fields, and not their parents"
    ours, kept = ({it["name"] for it in pod["spec"]["containers"]} for pod in (template, result))
    if ours - kept:
        yield f"removes the container {min(ours - kept)}; take that server out of services instead"
    for container in (*result["spec"].get("initContainers", ()), *result["spec"]["containers"]):
        if not container.get("image"):
            yield f'adds a container "{container["name"]}" with no image; give it one, or correct its name'


def patched_outline(pod: Object, patch: Object) -> Object:
    """Return a part of a pod's spec with the patch merged in, to see what the patch does before the pod is rendered."""
    return _TEMPLATE(_merge({"spec": pod}, patch, _TEMPLATE) or {}, partial=True)["spec"] if patch else pod


def _merge(target: Any, patch: Any, schema: Schema) -> Any:
    """Return the target with the patch merged in, or None if the patch deletes it."""
    if not isinstance(patch, dict):
        return _values_only([it for it in patch if it != _REPLACE] if isinstance(patch, list) else patch)
    if patch.get(_DIRECTIVE) == "delete":
        return None
    merged = dict(target) if isinstance(target, dict) and patch.get(_DIRECTIVE) != "replace" else {}
    for key, value in without(patch, _DIRECTIVE).items():
        field = _field(schema, key)
        if isinstance(value, list) and field.merge_key:
            merged[key] = _merge_list(merged.get(key, []), value, field, first=key == "initContainers")
        else:
            merged[key] = _merge(merged.get(key), value, field)
    return {key: value for key, value in merged.items() if value is not None}


@dataclass
class _Slot:
    """A place in a linked list, into which items can be put without a search. A deleted item leaves it empty."""

    item: Object | None = None
    following: _Slot | None = None

    def insert_after(self, item: Object | None) -> _Slot:
        self.following = _Slot(item, self.following)
        return self.following


def _merge_list(target: list[Object], patch: list[Object], schema: Schema, *, first: bool) -> list[Object]:
    """Merge two lists by a key of their items. A new item follows the one that the patch names before it.

    With none before it, it goes last, as `kubectl exec` picks the first container; but an init container goes
    first, so that a proxy is up before `feast apply` needs it.
    """
    key = schema.merge_key
    head = tail = _Slot()
    slots: dict[Any, deque[_Slot]] = defaultdict(deque)
    for item in [] if _REPLACE in patch else target:
        tail = tail.insert_after(item)
        slots[item.get(key)].append(tail)
    current = head if first else tail
    for entry in (entry for entry in patch if key in entry):
        matches = slots[entry[key]]
        current = matches.popleft() if matches else current.insert_after(None)
        current.item = _merge(current.item, entry, schema)
        if current.item is not None:
            matches.appendleft(current)
    items, slot = [], head.following
    while slot:
        items += [] if slot.item is None else [slot.item]
        slot = slot.following
    return items


def _directive_problems(patch: Any, schema: Schema, path: Path) -> Iterator[Problem]:
    if isinstance(patch, dict):
        if patch.get(_DIRECTIVE, "replace") not in ("replace", "delete"):
            yield Problem((*path, _DIRECTIVE), "is not one of the known values; write replace or delete")
        for key, value in patch.items():
            yield from _directive_problems(value, _field(schema, key), (*path, key))
    elif isinstance(patch, list) and schema.merge_key:
        for index, item in enumerate(patch):
            if item.get(schema.merge_key) is None and item != _REPLACE:
                yield Problem((*path, index, schema.merge_key), "is required, as items are matched by it; add it")
            yield from _directive_problems(item, schema, (*path, index))
    elif isinstance(patch, list):
        text = "has no meaning in a list that is replaced as a whole; list what should stay"
        for inner, _value in leaves(patch):
            if inner[-1] == _DIRECTIVE and patch[int(inner[0])] != _REPLACE:
                yield Problem((*path, *inner), text)


def _field(parent: Schema, key: str) -> Schema:
    """Return the schema of a field of a type, or of a list's items."""
    return TYPES.get(parent.type.removeprefix("[]"), {}).get(key, _ANY)


def _values_only(patch: Any) -> Any:
    if isinstance(patch, list):
        return [_values_only(item) for item in patch]
    if isinstance(patch, dict):
        return {key: _values_only(value) for key, value in patch.items() if value is not None and key != _DIRECTIVE}
    return patch
