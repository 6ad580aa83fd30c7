"""Our FeatureStore CRD. It admits what the Go operator's admits, and `spec.extensions` too.

Its OpenAPI schema is made from the models, in the structural form that a CRD needs.
"""

from __future__ import annotations

import re
import types
import typing
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from .._data import Object, dig, filled
from .._kinds import CRD_NAME
from .._live.status import Status
from .._render.objects import manifest
from .._spec.embedded import TYPES, Schema
from .._spec.models.rules import Rule
from .._spec.models.spec import Spec
from .._spec.validation import ONLY_IN_V1

PART_OF = {"app.kubernetes.io/part-of": "feastops.k8s"}
"""Tells our CRD from the Go operator's, and marks all else that an installation makes."""

_MESSAGE = '.status.conditions[?(@.type=="FeatureStore")].message'
_COLUMNS = [
    {"name": "Status", "type": "string", "jsonPath": ".status.phase"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Project", "type": "string", "jsonPath": ".spec.feastProject", "priority": 1},
    {"name": "Message", "type": "string", "jsonPath": _MESSAGE, "priority": 1},
]
_SCALE = {
    "specReplicasPath": ".spec.replicas",
    "statusReplicasPath": ".status.replicas",
    "labelSelectorPath": ".status.selector",
}


def definition() -> Object:
    v1 = _version("v1", _of_model(Spec), storage=True, subresources={"status": {}, "scale": _SCALE})
    warning = "feast.dev/v1alpha1 is deprecated; change apiVersion to feast.dev/v1"
    deprecation = {"deprecated": True, "deprecationWarning": warning}
    v1alpha1 = _version("v1alpha1", _early_spec(), storage=False, subresources={"status": {}}, **deprecation)
    names = {"kind": "FeatureStore", "listKind": "FeatureStoreList", "plural": "featurestores"}
    spec = {
        "group": "feast.dev",
        "names": {**names, "singular": "featurestore", "shortNames": ["feast"]},
        "scope": "Namespaced",
        "versions": [v1, v1alpha1],
    }
    return manifest("CustomResourceDefinition", {"name": CRD_NAME, "labels": dict(PART_OF)}, spec=spec)


def _version(name: str, spec: Object, **settings: object) -> Object:
    """Return the CRD's entry for one API version.

    The top level of `spec` must stay closed: the SDK makes an Ansible variable of each key in it.
    """
    schema = {
        "description": "A Feast feature store: its registry, its stores and the servers in front of them.",
        "type": "object",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": {"description": "What should run.", **spec},
            "status": {"description": "What runs, as the operator last saw it.", **_of_model(Status)},
        },
    }
    shape = {"additionalPrinterColumns": _COLUMNS, "schema": {"openAPIV3Schema": schema}}
    return {"name": name, "served": True, **settings, **shape}


def _early_spec() -> Object:
    spec = _of_model(Spec, ONLY_IN_V1)
    _at(spec, "authz.oidc")["required"] = ["secretRef"]
    _at(spec, "services.offlineStore.persistence.store.type")["enum"].remove("oracle")
    return spec


def _at(schema: Object, path: str) -> Object:
    found: Object = dig(schema, *(step for key in path.split(".") for step in ("properties", key)))
    return found


_INT_OR_TEXT = {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}
_QUANTITY = r"^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$"
_FREE_FORM = {"x-kubernetes-preserve-unknown-fields": True}
_PLAIN: dict[str, Object] = {
    "string": {"type": "string"},
    "integer": {"type": "integer"},
    "boolean": {"type": "boolean"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "IntOrString": _INT_OR_TEXT,
    "Quantity": {**_INT_OR_TEXT, "pattern": _QUANTITY},
    "any": _FREE_FORM,
    "TextOrTexts": _FREE_FORM,
    "{}any": {"type": "object", **_FREE_FORM},
}
_NOTATIONS: dict[Any, str] = {str: "string", int: "integer", Object: "{}any"}
_BOUNDS = {"ge": "minimum", "le": "maximum"}


def _of_model(model: type[BaseModel], omitted: Collection[str] = ()) -> Object:
    """Return a block's schema, without the `omitted` dotted paths and the rules that name them."""
    fields = {key: field for name, field in model.model_fields.items() if (key := field.alias or name) not in omitted}
    properties = {
        key: _of_field(field, [path.removeprefix(f"{key}.") for path in omitted if path.startswith(f"{key}.")])
        for key, field in fields.items()
    }
    rules = [
        _validation(rule)
        for rule in getattr(model, "rules", ())
        if rule.cel and not any(re.search(rf"self\.{re.escape(path)}\b", rule.cel) for path in omitted)
    ]
    required = [key for key, field in fields.items() if field.is_required()]
    return filled(type="object", properties=properties, required=required, **{"x-kubernetes-validations": rules})


def _of_notation(type_: str, keys: Iterable[str] = ()) -> Object:
    """Return the OpenAPI schema of a type that is written in the notation of `kubernetes_schema`.

    `keys` identify the items of a list.
    """
    if type_ in _PLAIN:
        return dict(_PLAIN[type_])
    if type_.startswith("{}"):
        return {"type": "object", "additionalProperties": _of_notation(type_[2:])}
    if type_.startswith("[]"):
        items = _of_notation(type_[2:])
        if not keys:
            return {"type": "array", "items": items}
        items["required"] = sorted({*items.get("required", ()), *keys})
        keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}
        return {"type": "array", "items": items, **keyed}
    fields = TYPES[type_]
    properties = {key: _of_notation(it.type, it.keys) for key, it in fields.items()}
    return filled(type="object", properties=properties, required=[key for key in fields if fields[key].required])


def _of_field(field: FieldInfo, omitted: Collection[str]) -> Object:
    # An empty default means the same as no value, and so is not stored.
    default = field.default if isinstance(field.default, int | str) and field.default else None
    bounds = {word: getattr(it, name) for it in field.metadata for name, word in _BOUNDS.items() if hasattr(it, name)}
    schema = _of_annotation(field.annotation, field.metadata, omitted)
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    return filled(description=field.description, **schema, **extra, **bounds, default=default)


def _of_annotation(annotation: Any, metadata: Iterable[Any], omitted: Collection[str]) -> Object:
    for item in metadata:
        if isinstance(schema := getattr(item, "func", None), Schema):
            return _of_notation(schema.type, schema.keys)
    if annotation in _NOTATIONS:
        return _of_notation(_NOTATIONS[annotation])
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _of_annotation(arguments[0], arguments[1:], omitted)
    if origin in (typing.Union, types.UnionType):
        (inner,) = (it for it in arguments if it is not types.NoneType)
        return _of_annotation(inner, (), omitted)
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _of_annotation(arguments[0], (), omitted)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _of_annotation(arguments[1], (), omitted)}
    return _of_model(annotation, omitted)


def _validation(rule: Rule) -> Object:
    message = rule.message if isinstance(rule.message, str) else rule.summary
    return filled(rule=rule.cel, message=message, fieldPath=rule.field and f".{rule.field}")
