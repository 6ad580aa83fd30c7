"""Our FeatureStore CRD. It admits what the Go operator's admits, and `spec.extensions` too."""

from __future__ import annotations

from .._data import Object, dig
from .._kinds import CRD_NAME
from .._live.status import Status
from .._spec.models.spec import Spec
from .._spec.validation import ONLY_IN_V1
from .schema import of_model

PART_OF = {"app.kubernetes.io/part-of": "feastops.k8s"}
"""Tells our CRD from the Go operator's, and marks all else that an installation makes."""

_COLUMNS = [
    {"name": "Status", "type": "string", "jsonPath": ".status.phase"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Project", "type": "string", "jsonPath": ".spec.feastProject", "priority": 1},
    {
        "name": "Message",
        "type": "string",
        "jsonPath": '.status.conditions[?(@.type=="FeatureStore")].message',
        "priority": 1,
    },
]
_SCALE = {
    "specReplicasPath": ".spec.replicas",
    "statusReplicasPath": ".status.replicas",
    "labelSelectorPath": ".status.selector",
}


def definition() -> Object:
    v1 = _version("v1", of_model(Spec), storage=True, subresources={"status": {}, "scale": _SCALE})
    v1alpha1 = _version(
        "v1alpha1",
        _early_spec(),
        storage=False,
        subresources={"status": {}},
        deprecated=True,
        deprecationWarning="feast.dev/v1alpha1 is deprecated; change apiVersion to feast.dev/v1",
    )
    names = {"kind": "FeatureStore", "listKind": "FeatureStoreList", "plural": "featurestores"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": CRD_NAME, "labels": dict(PART_OF)},
        "spec": {
            "group": "feast.dev",
            "names": {**names, "singular": "featurestore", "shortNames": ["feast"]},
            "scope": "Namespaced",
            "versions": [v1, v1alpha1],
        },
    }


def _version(name: str, spec: Object, **settings: object) -> Object:
    """Return the CRD's entry for one API version.

    The top level of `spec` must stay closed: the runtime makes an Ansible variable of each key in it.
    """
    schema = {
        "description": "A Feast feature store: its registry, its stores and the servers in front of them.",
        "type": "object",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": {"description": "What should run.", **spec},
            "status": {"description": "What runs, as the operator last saw it.", **of_model(Status)},
        },
    }
    return {
        "name": name,
        "served": True,
        **settings,
        "additionalPrinterColumns": _COLUMNS,
        "schema": {"openAPIV3Schema": schema},
    }


def _early_spec() -> Object:
    spec = of_model(Spec, ONLY_IN_V1)
    _at(spec, "authz.oidc")["required"] = ["secretRef"]
    _at(spec, "services.offlineStore.persistence.store.type")["enum"].remove("oracle")
    return spec


def _at(schema: Object, path: str) -> Object:
    found: Object = dig(schema, *(step for key in path.split(".") for step in ("properties", key)))
    return found
