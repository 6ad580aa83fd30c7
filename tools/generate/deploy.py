"""The files under deploy/: what the playbook `install_operator` applies, for `kubectl apply -k`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._install import crd, manifests

_HEADER = "# Written by `make generate`; do not edit.\n"


def files() -> Iterator[tuple[str, str]]:
    """Yield each file's path and text.

    The CRD and the namespace stand apart, as deleting either deletes stores. So does the policy, which 1.29 refuses.
    """
    installation = manifests.Installation()
    folders = {
        "crd": {"crd.yaml": [crd.definition()], "namespace.yaml": [manifests.namespace_of(installation)]},
        "operator": {"rbac.yaml": manifests.access(installation), "operator.yaml": manifests.workload(installation)},
        "policy": {"policy.yaml": manifests.admission_policy(installation)},
    }
    for folder, contents in folders.items():
        index = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": list(contents)}
        for name, documents in {**contents, "kustomization.yaml": [index]}.items():
            yield f"deploy/{folder}/{name}", _text(documents)


def _text(documents: list[Any]) -> str:
    # JSON has no shared nodes, which YAML would write as anchors.
    plain = json.loads(json.dumps(documents))
    return _HEADER + yaml.safe_dump_all(plain, explicit_start=True, sort_keys=False, width=120)
