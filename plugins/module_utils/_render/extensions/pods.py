"""The extensions that change pods."""

from __future__ import annotations

from ..._data import Object, dig, digest, filled, without
from ..._spec.defaults import Facts
from ..._spec.pod_patch import patched
from ..._spec.references import Referenced, named_in
from ..._spec.store import Store
from ..pods import secured
from .common import named, pod_templates

SOURCES_DIGEST = "feast.dev/sources-digest"


def pull_secrets_and_priority(objects: list[Object], store: Store) -> None:
    extensions = store.extensions
    for template in pod_templates(objects):
        template["spec"] |= filled(
            imagePullSecrets=extensions.image_pull_secrets, priorityClassName=extensions.priority_class_name
        )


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
