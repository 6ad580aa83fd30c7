"""Which pods are raised to the `restricted` profile, so that a run can say which are not, and what would help."""

from __future__ import annotations

from collections.abc import Iterator

from .._data import Object, filled
from .._errors import Problem, dotted
from .defaults import FEATURE_SERVER_IMAGE, Facts, default_image
from .pod_patch import patched_outline
from .store import Store

_PATH = dotted("spec.services.securityContext")


def hardening_cautions(store: Store, facts: Facts) -> Iterator[Problem]:
    """Warn once if a pod is left unhardened because we do not know whom one of its images runs as."""
    pods = {"the servers' pod": patched_outline(_servers_pod(store, facts), store.extensions.pod_patch)}
    if store.lineage_server:
        own_image = store.lineage_server.server and store.lineage_server.server.image
        pods["the lineage server's pod"] = _pod(store, {"lineage": own_image or _init_image(store, facts)}, {})
    unhardened = {name: images for name, pod in pods.items() if (images := _images_of_unknown_user(pod))}
    if not unhardened:
        return
    (image, *_others), *_other_pods = unhardened.values()
    which = " or ".join(unhardened)
    cause = f"the image {image} is not the default one, so the restricted profile is not applied to {which}"
    remedy = "if every image runs as non-root, set runAsNonRoot: true"
    yield Problem(_PATH, f"{cause}; {remedy}, or else set runAsNonRoot: false")


def _servers_pod(store: Store, facts: Facts) -> Object:
    default = default_image(store, facts)
    init_names = [] if store.spec.services.disable_init_containers else ["feast-init"]
    init_names += ["feast-apply"] if store.applies_on_start else []
    servers = {role: server.image or default for role, server in store.servers.items()}
    return _pod(store, servers, dict.fromkeys(init_names, _init_image(store, facts)))


def _init_image(store: Store, facts: Facts) -> str:
    return store.spec.services.init_image or default_image(store, facts)


def _pod(store: Store, images: dict[str, str], init_images: dict[str, str]) -> Object:
    """Return as much of a pod as decides its hardening. The images are given by their containers' names."""
    return filled(
        containers=[{"name": name, "image": image} for name, image in images.items()],
        initContainers=[{"name": name, "image": image} for name, image in init_images.items()],
        securityContext=store.spec.services.security_context,
    )


def _images_of_unknown_user(pod: Object) -> list[str]:
    """Return the images that are not the default one, unless the pod says whether it runs as root."""
    context = pod.get("securityContext", {})
    containers = [*pod.get("containers", ()), *pod.get("initContainers", ())]
    contexts = [context, *(container.get("securityContext", {}) for container in containers)]
    as_root = any(
        it.get("runAsUser") == 0 or it.get("runAsNonRoot") is False or it.get("privileged") for it in contexts
    )
    if as_root or context.get("runAsNonRoot") or context.get("runAsUser"):
        return []
    return [image for it in containers if (image := it.get("image")) and image != FEATURE_SERVER_IMAGE]
