"""Making other managers' fields ours, so that our next apply removes those that it does not repeat.

Server-side apply never removes a field that someone else owns too. That is right for what others add, and wrong in
three cases: the Go operator wrote the object, a restore from a backup did, or someone's edit makes ours invalid.
"""

from __future__ import annotations

from collections.abc import Collection

from .._data import Object, compact_json, dig, merge_patch, without
from .._labels import DIGEST, MANAGER, NAME, SUSPENDED
from . import takeover
from .managed_fields import applied_by, entries, is_apply_of, owns_annotation, owns_label
from .metadata import controller

# Others set these on purpose: an autoscaler, `kubectl rollout restart`.
_LEFT_TO_OTHERS: Object = {"f:replicas": None, "f:template": {"f:metadata": None}}


def has_other_writer(live: Object) -> bool:
    """Say whether another manager wrote the whole object, and so holds fields that are really ours."""
    return not entries(live) or any(takeover.is_its_entry(it, live) or _is_restorer(it) for it in entries(live))


def is_edited_by_others(live: Object) -> bool:
    return any(map(_spec_edits, entries(live)))


def reclaimed(live: Object, keys: Collection[str]) -> list[Object]:
    """Return the object's `managedFields` with the fields that should be ours counted as applied by us.

    A backup mixes our labels and annotations with other people's. `keys` name those that are ours.
    """
    ours, others, whole = applied_by(live), [], has_other_writer(live)
    for entry in live["metadata"].get("managedFields", ()):
        if entry.get("subresource"):
            others.append(entry)
        elif not is_apply_of(entry):
            if takeover.is_its_entry(entry, live):
                taken = entry["fieldsV1"]
            elif _is_restorer(entry):
                taken = merge_patch(_spec_edits(entry), _common(entry["fieldsV1"], _our_metadata(live, keys)))
            else:
                taken = {} if whole else _spec_edits(entry)
            ours = merge_patch(ours, taken)
            if kept := _subtract(entry["fieldsV1"], taken):
                others.append({**entry, "fieldsV1": kept})
    entry = {"manager": MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    return [{**entry, "fieldsV1": ours}, *others]


def _is_restorer(entry: Object) -> bool:
    """Say whether the entry owns our own marks. It then wrote a whole copy of our object, or acted for us."""
    fields = entry.get("fieldsV1", {})
    has_mark = owns_annotation(fields, DIGEST) or owns_annotation(fields, SUSPENDED) or owns_label(fields, NAME)
    return has_mark and not is_apply_of(entry)


def _spec_edits(entry: Object) -> Object:
    if is_apply_of(entry):
        return {}
    spec = merge_patch(dig(entry, "fieldsV1", "f:spec") or {}, _LEFT_TO_OTHERS)
    spec = spec if spec.get("f:template") else without(spec, "f:template")
    return {"f:spec": spec} if spec else {}


def _our_metadata(live: Object, keys: Collection[str]) -> Object:
    named: Object = {f"f:{key}": {} for key in keys}
    marks = {"f:labels": named, "f:annotations": named}
    owner: Object = {f"k:{compact_json({'uid': dig(controller(live), 'uid')})}": {}}
    return {"f:metadata": {**marks, "f:ownerReferences": owner}, "f:spec": {"f:template": {"f:metadata": marks}}}


def _common(fields: Object, chosen: Object) -> Object:
    """Return the part of a field set that lies at or below the ends of `chosen`."""
    common = {
        name: _common(inner, chosen[name]) if chosen[name] else inner
        for name, inner in fields.items()
        if name in chosen
    }
    return {name: inner for name, inner in common.items() if inner or not chosen[name]}


def _subtract(fields: Object, taken: Object) -> Object:
    kept = {name: _subtract(inner, taken[name]) if name in taken else inner for name, inner in fields.items()}
    return {name: inner for name, inner in kept.items() if inner or name not in taken}
