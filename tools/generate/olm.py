"""The objects of the OLM bundle: those of deploy/, in the form in which OLM installs them in any namespace."""

from __future__ import annotations

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object, without
from ansible_collections.feastops.k8s.plugins.module_utils._install import crd, manifests
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import (
    NAMESPACES_VARIABLE,
    in_cluster,
    in_store_namespaces,
)
from ansible_collections.feastops.k8s.plugins.module_utils._labels import OPERATOR_HOME
from generate import olm_listing

PACKAGE = manifests.Installation().name
"""Feast's own package is `feast-operator`."""

# A store in the operator's own namespace is refused. So OLM had better refuse to have the operator watch it.
_INSTALL_MODES = {"OwnNamespace": False, "SingleNamespace": True, "MultiNamespace": True, "AllNamespaces": True}
_FROM_THE_POD = {
    NAMESPACES_VARIABLE: "metadata.annotations['olm.targetNamespaces']",
    "FEAST_DISCOVERY_NAMESPACE": "metadata.namespace",
}
_RELATED = "RELATED_IMAGE_"
_LEAST_KUBERNETES = "1.29.0"


def objects(image: str) -> list[Object]:
    """Return what goes in manifests/, for this image of the operator."""
    installation = manifests.Installation(image=image)
    definition = crd.definition()
    beside = {
        item["kind"]: _in_any_namespace(item)
        for item in (*manifests.access(installation), *manifests.workload(installation))
        if "namespace" in item["metadata"]
    }
    deployment = beside.pop("Deployment")
    # OLM makes the operator's account itself, with none of our labels, and forbids a manifest of the same name. The
    # engine knows the operator's namespace by any account that has the label, so one with no rights carries it.
    beside["ServiceAccount"]["metadata"]["name"] += "-home"
    beside["ServiceAccount"]["automountServiceAccountToken"] = False
    # A RoleBinding looks for an account with no namespace in its own.
    beside["RoleBinding"]["subjects"] = [without(it, "namespace") for it in beside["RoleBinding"]["subjects"]]
    return [_service_version(deployment, definition, installation), definition, *beside.values()]


def _service_version(deployment: Object, definition: Object, installation: manifests.Installation) -> Object:
    """Return the ClusterServiceVersion.

    OLM grants `permissions` wherever the operator watches. So the rights for its own namespace, which let it write
    Leases, are not among them, and stay a Role beside this object.
    """
    template = deployment["spec"]["template"]
    template["metadata"] = _in_any_namespace(template)["metadata"]
    (container,) = template["spec"]["containers"]
    images = {container["name"]: container["image"]} | {
        it["name"].removeprefix(_RELATED).lower().replace("_", "-"): it["value"]
        for it in container["env"]
        if it["name"].startswith(_RELATED)
    }
    container["env"] = list(map(_variable, container["env"]))
    account = {"serviceAccountName": template["spec"]["serviceAccountName"]}
    strategy = {
        "deployments": [
            {"name": installation.name, "label": deployment["metadata"]["labels"], "spec": deployment["spec"]}
        ],
        "permissions": [{**account, "rules": in_store_namespaces()}],
        "clusterPermissions": [{**account, "rules": in_cluster()}],
    }
    description = olm_listing.description(definition)
    annotations = {
        **olm_listing.catalog_annotations(definition),
        "containerImage": installation.image,
        "operatorframework.io/suggested-namespace": installation.namespace,
    }
    return {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": f"{PACKAGE}.v{description['version']}", "annotations": annotations},
        "spec": {
            **description,
            "minKubeVersion": _LEAST_KUBERNETES,
            "installModes": [{"type": mode, "supported": supported} for mode, supported in _INSTALL_MODES.items()],
            "install": {"strategy": "deployment", "spec": strategy},
            "relatedImages": [{"name": name, "image": image} for name, image in images.items()],
        },
    }


def _in_any_namespace(item: Object) -> Object:
    """Return the object with no namespace named in its metadata.

    The engine asks only whether the home label is there. The playbook asks for its value, so it leaves these alone.
    """
    labels = {**item["metadata"]["labels"], OPERATOR_HOME: ""}
    return {**item, "metadata": {**without(item["metadata"], "namespace"), "labels": labels}}


def _variable(variable: Object) -> Object:
    path = _FROM_THE_POD.get(variable["name"])
    return {"name": variable["name"], "valueFrom": {"fieldRef": {"fieldPath": path}}} if path else variable
