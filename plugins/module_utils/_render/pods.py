"""What every pod of a store shares: its scheduling, and its hardening."""

from __future__ import annotations

from .._data import Object, filled, without
from .._spec.defaults import FEATURE_SERVER_IMAGE, Facts
from .._spec.store import Store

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
    if as_root or not (as_non_root or all(container["image"] == FEATURE_SERVER_IMAGE for container in containers)):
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
