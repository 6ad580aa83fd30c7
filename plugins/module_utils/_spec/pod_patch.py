"""`extensions.podPatch`: a strategic merge patch on a pod template, by the merge keys of Kubernetes' own schema."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._data import Object, dig, leaves, without
from .._errors import Path, Problem, SpecError, dotted
from .._labels import is_reserved
from .embedded import Schema
from .kubernetes_schema import MERGE_KEYS, TYPES

PATH = dotted("spec.extensions.podPatch")
_TEMPLATE = "PodTemplateSpec"
_DIRECTIVE = "$patch"
_REPLACE = {_DIRECTIVE: "replace"}


def patch_problems(patch: Object) -> Iterator[Problem]:
    """Yield the faults that can be seen in the patch alone, without the pod."""
    try:
        Schema(_TEMPLATE, partial=True)(_values_only(patch))
    except SpecError as error:
        yield from (problem.under(*PATH) for problem in error.problems)
        return
    yield from _directive_problems(patch, _TEMPLATE, PATH)
    for key in without(patch.get("metadata") or {}, "labels", "annotations", _DIRECTIVE):
        yield Problem(
            (*PATH, "metadata", key), "cannot be patched; of a pod's metadata, only labels and annotations can"
        )
    for section in ("labels", "annotations"):
        for key in filter(is_reserved, dig(patch, "metadata", section) or {}):
            yield Problem((*PATH, "metadata", section, key), "is one of ours, and cannot be patched; remove it")
    for key in ("serviceAccountName", "serviceAccount"):
        if key in (patch.get("spec") or {}):
            yield Problem((*PATH, "spec", key), "cannot be patched; set extensions.serviceAccount.name")


def patched(template: Object, patch: Object) -> Object:
    """Return the template with a patch that has passed `patch_problems`, in the form that the server stores."""
    try:
        result: Object = Schema(_TEMPLATE)(_merge(template, patch, _TEMPLATE) or {})
    except SpecError as error:
        raise SpecError(Problem(PATH, f"gives a pod whose {problem}") for problem in error.problems) from error
    labels = template["metadata"]["labels"]
    lost_labels = any(dig(result, "metadata", "labels", key) != labels[key] for key in filter(is_reserved, labels))
    if lost_labels or dig(result, "spec", "serviceAccountName") != template["spec"]["serviceAccountName"]:
        raise SpecError(
            [Problem(PATH, "removes our labels or the account; patch single fields, and not their parents")]
        )
    ours = {container["name"] for container in template["spec"]["containers"]}
    names = {container["name"] for container in result["spec"]["containers"]}
    if missing := ours - names:
        raise SpecError(
            [Problem(PATH, f"removes the container {min(missing)}; take that server out of services instead")]
        )
    for container in (*result["spec"].get("initContainers", ()), *result["spec"]["containers"]):
        if not container.get("image"):
            text = f'adds a container "{container["name"]}" with no image; give it one, or correct its name'
            raise SpecError([Problem(PATH, text)])
    return result


def patched_outline(pod: Object, patch: Object) -> Object:
    """Return a part of a pod's spec with the patch merged in, to see what the patch does before the pod is rendered."""
    if not patch:
        return pod
    template: Object = Schema(_TEMPLATE, partial=True)(_merge({"spec": pod}, patch, _TEMPLATE) or {})
    return dict(template.get("spec", {}))


def _merge(target: Any, patch: Any, type_: str) -> Any:
    """Return the target with the patch merged in, or None if the patch deletes it."""
    if not isinstance(patch, dict):
        return _values_only([it for it in patch if it != _REPLACE] if isinstance(patch, list) else patch)
    if patch.get(_DIRECTIVE) == "delete":
        return None
    merged = dict(target) if isinstance(target, dict) and patch.get(_DIRECTIVE) != "replace" else {}
    for key, value in without(patch, _DIRECTIVE).items():
        inner = _type_of(type_, key)
        if isinstance(value, list) and (merge_key := MERGE_KEYS.get(f"{type_}.{key}")):
            merged[key] = _merge_list(merged.get(key, []), value, inner, merge_key, first=key == "initContainers")
        else:
            merged[key] = _merge(merged.get(key), value, inner)
    return {key: value for key, value in merged.items() if value is not None}


@dataclass
class _Slot:
    """A place in a linked list, into which items can be put without a search. A deleted item leaves it empty."""

    item: Object | None = None
    following: _Slot | None = None

    def insert_after(self, item: Object | None) -> _Slot:
        self.following = _Slot(item, self.following)
        return self.following


def _merge_list(target: list[Object], patch: list[Object], type_: str, key: str, *, first: bool) -> list[Object]:
    """Merge two lists by a key of their items. A new item follows the one that the patch names before it.

    With none before it, it goes last, as `kubectl exec` picks the first container; but an init container goes
    first, so that a proxy is up before `feast apply` needs it.
    """
    head = tail = _Slot()
    slots: dict[Any, deque[_Slot]] = defaultdict(deque)
    for item in [] if _REPLACE in patch else target:
        tail = tail.insert_after(item)
        slots[item.get(key)].append(tail)
    current = head if first else tail
    for entry in (entry for entry in patch if key in entry):
        matches = slots[entry[key]]
        current = matches.popleft() if matches else current.insert_after(None)
        current.item = _merge(current.item, entry, type_)
        if current.item is not None:
            matches.appendleft(current)
    items, slot = [], head.following
    while slot:
        items += [] if slot.item is None else [slot.item]
        slot = slot.following
    return items


def _directive_problems(patch: Any, type_: str, path: Path) -> Iterator[Problem]:
    if not isinstance(patch, dict):
        return
    if patch.get(_DIRECTIVE, "replace") not in ("replace", "delete"):
        yield Problem((*path, _DIRECTIVE), "is not one of the known values; write replace or delete")
    for key, value in patch.items():
        merge_key = MERGE_KEYS.get(f"{type_}.{key}")
        for index, item in enumerate(value) if isinstance(value, list) and merge_key else ():
            if item.get(merge_key) is None and item != _REPLACE:
                yield Problem((*path, key, index, str(merge_key)), "is required, as items are matched by it; add it")
            yield from _directive_problems(item, _type_of(type_, key), (*path, key, index))
        if isinstance(value, list) and not merge_key:
            yield from _idle_directives(value, (*path, key))
        yield from _directive_problems(value, _type_of(type_, key), (*path, key))


def _idle_directives(items: list[Any], path: Path) -> Iterator[Problem]:
    for inner, _value in leaves(items):
        if inner[-1] == _DIRECTIVE and items[int(inner[0])] != _REPLACE:
            yield Problem(
                (*path, *inner), "has no meaning in a list that is replaced as a whole; list what should stay"
            )


def _type_of(parent: str, key: str) -> str:
    return TYPES.get(parent, {}).get(key, "").strip("[]!=")


def _values_only(patch: Any) -> Any:
    if isinstance(patch, list):
        return [_values_only(item) for item in patch]
    if isinstance(patch, dict):
        return {key: _values_only(value) for key, value in patch.items() if value is not None and key != _DIRECTIVE}
    return patch
