"""What every pod of a store shares: its scheduling, its hardening, and the extensions that change it."""

from __future__ import annotations

from .._data import Object, dig, digest, filled, without
from .._spec.defaults import NON_ROOT_IMAGES, Facts
from .._spec.pod_patch import patched
from .._spec.references import Referenced, named_in
from .._spec.store import Store
from .objects import named, pod_templates

IMAGE_USER = 1001
"""Of the default images."""

VOLUME_GROUP = {"fsGroup": IMAGE_USER, "fsGroupChangePolicy": "OnRootMismatch"}
POD_RESTRICTIONS = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
CONTAINER_RESTRICTIONS = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def scheduling(store: Store, *selectors: dict[str, str] | None) -> Object:
    """The shared tolerations and node selector, with the given selectors laid over the latter in turn."""
    services = store.spec.services
    node_selector = {
        key: value for layer in (services.node_selector, *selectors) for key, value in (layer or {}).items()
    }
    return filled(nodeSelector=node_selector, tolerations=services.tolerations)


def _pod_restrictions(facts: Facts) -> Object:
    """OpenShift adds the seccomp profile itself where it is wanted, and its `anyuid` constraint refuses any."""
    if facts.openshift:
        return without(POD_RESTRICTIONS, "seccompProfile")
    return POD_RESTRICTIONS


def secured(pod: Object, store: Store, facts: Facts, *, with_group: bool = True) -> Object:
    """The pod with the user's security context, raised to the `restricted` profile where that cannot stop it."""
    context = pod.get("securityContext", store.spec.services.security_context) or {}
    # A new volume belongs to root. OpenShift picks the group itself, and refuses any other.
    needs_group = not facts.openshift and any("persistentVolumeClaim" in it for it in pod.get("volumes", ()))
    if needs_group and with_group and "fsGroup" not in context:
        context = VOLUME_GROUP | context
    containers = [*pod.get("initContainers", ()), *pod["containers"]]
    as_root = any(map(_asks_for_root, (context, *(it.get("securityContext", {}) for it in containers))))
    as_non_root = context.get("runAsNonRoot") or context.get("runAsUser")
    if as_root or not (as_non_root or all(container["image"] in NON_ROOT_IMAGES for container in containers)):
        return pod | filled(securityContext=context)
    context = _pod_restrictions(facts) | context
    restricted = {
        key: [it | {"securityContext": CONTAINER_RESTRICTIONS | it.get("securityContext", {})} for it in pod[key]]
        for key in ("initContainers", "containers")
        if key in pod
    }
    return pod | restricted | {"securityContext": context}


def _asks_for_root(context: Object) -> bool:
    return context.get("runAsUser") == 0 or context.get("runAsNonRoot") is False or bool(context.get("privileged"))


SOURCES_DIGEST = "feast.dev/sources-digest"


def pull_secrets_and_priority(store: Store) -> Object:
    extensions = store.extensions
    return filled(imagePullSecrets=extensions.image_pull_secrets, priorityClassName=extensions.priority_class_name)


def extra_arguments(objects: list[Object], store: Store) -> None:
    for template in pod_templates([named(objects, "Deployment", store.id.child()) or {}]):
        for container in template["spec"]["containers"]:
            for name, exposure in store.extensions.exposures.items():
                if name.removesuffix("-rest") == container["name"]:
                    container["command"] += exposure.extra_args


def pod_patch(objects: list[Object], store: Store, facts: Facts) -> None:
    """Apply `extensions.podPatch` to the servers' pod template.

    Hardening is decided anew on the patched pod: it would stop a sidecar that runs as root.
    """
    if not store.extensions.pod_patch or not (deployment := named(objects, "Deployment", store.id.child())):
        return
    template = deployment["spec"]["template"]
    context = store.spec.services.security_context
    pod = without(template["spec"], "securityContext") | filled(securityContext=context)
    for container in (*pod.get("initContainers", ()), *pod["containers"]):
        container.pop("securityContext", None)
    template = deployment["spec"]["template"] = patched({**template, "spec": pod}, store.extensions.pod_patch)
    sets_group = "fsGroup" in (dig(store.extensions.pod_patch, "spec", "securityContext") or {})
    template["spec"] = secured(template["spec"], store, facts, with_group=not sets_group)


def restart_on_change(objects: list[Object], store: Store, referenced: Referenced) -> None:
    if not store.extensions.restart_on_change:
        return
    for template in pod_templates([item for item in objects if item["kind"] == "Deployment"]):
        contents = [referenced.mounted[source] for source in sorted(named_in(template) & referenced.mounted.keys())]
        template["metadata"].setdefault("annotations", {})[SOURCES_DIGEST] = digest(contents)
