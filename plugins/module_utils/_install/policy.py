"""Keeps from the SDK's runtime the annotations that break it. It obeys them on any store, before we are asked."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from .._data import Object
from .._kinds import KINDS
from .manifests import Installation

POLICY_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")

_PREFIX = "ansible.sdk.operatorframework.io/"
_SAFE_VALUES = {
    # The runtime builds an option with that many letters, and dies if it cannot.
    f"{_PREFIX}verbosity": "[0-9]{1,2}",
    # If it cannot read this, it skips the store, and overwrites its conditions. It cannot read more than 292 years.
    f"{_PREFIX}reconcile-period": "0|([0-9]{1,9}(ns|us|µs|ms|s)|([0-9]{1,5}|[0-9]{0,5}[.][0-9]{1,9})(ms|s|m|h)){1,4}",
}


def harmful(annotations: Mapping[str, str]) -> tuple[str, ...]:
    """Return the keys of the annotations that the runtime must not see."""
    return tuple(
        key for key, safe in _SAFE_VALUES.items() if key in annotations and not re.fullmatch(safe, annotations[key])
    )


def objects(installation: Installation) -> list[Object]:
    """Return an admission policy that refuses to set them, and its binding. Kubernetes has these since 1.30."""
    name, stores = f"{installation.name}.{installation.namespace}", KINDS["FeatureStore"]
    rule = {
        "apiGroups": [stores.group],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": [stores.plural],
    }
    specs = (
        {"matchConstraints": {"resourceRules": [rule]}, "validations": list(map(_validation, _SAFE_VALUES))},
        {"policyName": name, "validationActions": ["Deny"]},
    )
    metadata = {"name": name, "labels": installation.labels}
    return [
        {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata, "spec": spec}
        for kind, spec in zip(POLICY_KINDS, specs, strict=True)
    ]


def _validation(key: str) -> Object:
    """Allow a safe value, and any that is there already, so that such a store can still be edited and deleted."""
    new, old = (f"{it}.metadata.?annotations[?{json.dumps(key)}].orValue('0')" for it in ("object", "oldObject"))
    return {
        "expression": f"{new}.matches('^({_SAFE_VALUES[key]})$') || (oldObject != null && {new} == {old})",
        "message": f"metadata.annotations[{key}]: this value would break the operator; remove the annotation",
    }
