"""The Kubernetes types that a spec embeds, taken from a real API server's OpenAPI documents."""

from __future__ import annotations

import json
import re
import subprocess
import textwrap
from typing import Any

from lab.control_plane import Cluster

TARGET = "plugins/module_utils/_spec/kubernetes_schema.py"

_DOCUMENTS = ("api/v1", "apis/apps/v1", "apis/autoscaling/v2", "apis/batch/v1", "apis/networking.k8s.io/v1")
_ROOTS = (
    "Affinity DeploymentStrategy EnvFromSource EnvVar HorizontalPodAutoscalerBehavior MetricSpec ObjectMeta "
    "PodFailurePolicy PodResourceClaim PodSecurityContext ResourceRequirements Toleration TopologySpreadConstraint "
    "Volume VolumeMount VolumeResourceRequirements NetworkPolicyPeer PodTemplateSpec"
)
_SCALARS = {"Quantity": "Quantity", "IntOrString": "IntOrString", "Time": "string", "FieldsV1": "any"}
# Fields that the Go operator's CRD has from a later Kubernetes than the one that the tests run.
_NEWER = {"PodCertificateProjection": ["userAnnotations:{}string"]}
_LIST_KEYS = "x-kubernetes-list-map-keys"
_WIDTH = 120
_HEADER = '''"""The fields of the Kubernetes types that a spec embeds. Written by `make generate`; do not edit.

A field is written `name:T`, or `name` if it is a string. A `!` follows if it is required, and a `=` if it is stored as
empty when it is left out. `{}T` is a mapping to T, `[]T` a list of T, and `[a,b]T` a list in which no two items share
`a` and `b`. A strategic merge patch matches such items by `a`, unless a `~` follows: then it replaces the list.
This is Python and not a data file because a module's payload holds only the code that it imports.
"""

from __future__ import annotations
'''


def render(cluster: Cluster) -> str:
    schemas: dict[str, Any] = {}
    for document in _DOCUMENTS:
        command = [str(cluster.kubectl), f"--kubeconfig={cluster.kubeconfig}", "get", f"--raw=/openapi/v3/{document}"]
        found = json.loads(subprocess.check_output(command))["components"]["schemas"]
        schemas |= {name.rpartition(".")[2]: schema for name, schema in found.items()}

    types: dict[str, list[str]] = {}
    wanted = _ROOTS.split()
    while wanted:
        name = wanted.pop()
        if name in types or name not in schemas or name in _SCALARS:
            continue
        types[name], required = list(_NEWER.get(name, ())), schemas[name].get("required", [])
        for key, field in schemas[name]["properties"].items():
            type_ = _notation(field)
            wanted.append(re.split(r"[]}]", type_)[-1])
            types[name].append(f"{key}:{type_}".removesuffix(":string") + _marks(field, key in required))
    entries = "\n".join(_entry(name, " ".join(fields)) for name, fields in sorted(types.items()))
    return f"{_HEADER}\nFIELDS = {{\n{entries}\n}}\n"


def _entry(name: str, fields: str) -> str:
    if len(line := f'    "{name}": "{fields}",') <= _WIDTH:
        return line
    return textwrap.fill(f'    "{name}": """{fields}""",', _WIDTH, subsequent_indent=" " * 8)


def _marks(field: dict[str, Any], is_required: bool) -> str:
    keys, merge_key = field.get(_LIST_KEYS, []), field.get("x-kubernetes-patch-merge-key")
    if merge_key and [merge_key] != keys[:1]:
        raise ValueError(f"the notation cannot describe a list that is merged by {merge_key}, but has the keys {keys}")
    presence = "!" if is_required else "=" if field.get("default") == {} else ""
    return presence + ("~" if keys and not merge_key else "")


def _notation(field: dict[str, Any]) -> str:
    if reference := field.get("allOf", [field])[0].get("$ref"):
        name = str(reference.rpartition(".")[2])
        return _SCALARS.get(name, name)
    if field["type"] == "array":
        return f"[{','.join(field.get(_LIST_KEYS, ()))}]{_notation(field['items'])}"
    if field["type"] == "object":
        return "{}" + _notation(field["additionalProperties"])
    return str(field["format"] if field["type"] == "integer" else field["type"])
