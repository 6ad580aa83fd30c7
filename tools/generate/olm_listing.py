"""What a catalog such as OperatorHub shows of the operator."""

from __future__ import annotations

import base64
import json
from pathlib import Path

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILD_KINDS, KINDS

_ROOT = Path(__file__).resolve().parents[2]
_SUMMARY = "Runs Feast feature stores from FeatureStore resources"
_ABOUT = """\
Deploys the servers of a [Feast](https://feast.dev) feature store for each `FeatureStore` resource, and repairs drift.

It cannot be installed beside Feast's own package, `feast-operator`, as both own `featurestores.feast.dev`.
Give it a namespace of its own: it refuses a `FeatureStore` there.
"""
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    '<rect width="16" height="16" rx="3" fill="#24586e"/><path d="M4 3h8v2H6v2h4v2H6v4H4z" fill="#fff"/></svg>'
)


def description(definition: Object) -> Object:
    """Return the fields of a ClusterServiceVersion's spec that describe the operator and its CRD."""
    galaxy = yaml.safe_load((_ROOT / "galaxy.yml").read_text())
    kind = definition["spec"]["names"]["kind"]
    owned = [
        {
            "name": definition["metadata"]["name"],
            "version": version["name"],
            "kind": kind,
            "displayName": f"{kind} (deprecated)" if version.get("deprecated") else kind,
            "description": version["schema"]["openAPIV3Schema"]["description"],
            # Without these, the validators take a right on CronJobs for a use of their removed beta version.
            "resources": [_child(name) for name in CHILD_KINDS if KINDS[name].namespaced],
        }
        for version in definition["spec"]["versions"]
    ]
    return {
        "version": galaxy["version"],
        "displayName": "Feast Ansible Operator",
        "description": _ABOUT,
        "keywords": galaxy["tags"],
        # No `maintainers`: each needs an e-mail address, and the project has none.
        "provider": {"name": galaxy["authors"][0], "url": galaxy["repository"]},
        "links": [{"name": "Source and manual", "url": galaxy["repository"]}],
        "icon": [{"mediatype": "image/svg+xml", "base64data": base64.b64encode(_ICON.encode()).decode()}],
        "customresourcedefinitions": {"owned": owned},
    }


def catalog_annotations(definition: Object) -> dict[str, str]:
    """Return a ClusterServiceVersion's annotations for the catalog, with the quickstart's store as the example."""
    documents = yaml.safe_load_all((_ROOT / "examples" / "quickstart.yaml").read_text())
    store = next(it for it in documents if it["kind"] == definition["spec"]["names"]["kind"])
    examples = [
        {
            **store,
            "apiVersion": f"{definition['spec']['group']}/{version['name']}",
            "metadata": {"name": store["metadata"]["name"]},
        }
        for version in definition["spec"]["versions"]
    ]
    return {
        "alm-examples": json.dumps(examples),
        "capabilities": "Basic Install",
        "categories": "AI/Machine Learning",
        "description": _SUMMARY,
    }


def _child(name: str) -> Object:
    kind = KINDS[name]
    resource = f"{kind.plural}.{kind.group}" if kind.group else ""
    return {"kind": name, "version": kind.api_version.rpartition("/")[2], "name": resource}
