"""Warnings about what is legal and hurts, such as pods that are not hardened.

They are worked out from the spec as written, before its defaults.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._data import Object, filled
from .._errors import Path, Problem, capped, dotted
from .checks import starting_cautions
from .defaults import NON_ROOT_IMAGES, Facts, default_image
from .extension_checks import extension_cautions
from .launcher import launcher_cautions
from .pod_patch import patched_outline
from .release import release_cautions
from .sharing import has_shared_registry
from .store import SERVER_PATHS, Store


def empty_keys(paths: list[Path]) -> list[Problem]:
    """Return a warning for each key that was written with no value."""
    text = "has no value, so it is ignored; write {} to use it with its defaults, or remove it"
    return capped((Problem(path, text) for path in paths), "keys with no value")


def cautions(store: Store, facts: Facts) -> list[Problem]:
    """Return the warnings about a valid store."""
    return capped(_cautions(store, facts), "warnings")


def _cautions(store: Store, facts: Facts) -> Iterator[Problem]:
    yield from launcher_cautions(store, facts)  # First, so that the cap never drops it.
    yield from release_cautions(store)
    yield from starting_cautions(store)
    for path, text in (*_init_containers(store, facts), *_lineage(store)):
        yield Problem(dotted(path), text)
    for path, reason in (*_idle_in_servers(store), *_idle_elsewhere(store)):
        yield Problem(dotted(path), f"has no effect, as {reason}")
    yield from _openshift_certificates(store) if facts.openshift else ()
    yield from hardening_cautions(store, facts)
    yield from extension_cautions(store)


def _openshift_certificates(store: Store) -> Iterator[Problem]:
    routed = {"ui", *(name for name, exposure in store.extensions.exposures.items() if exposure.route)}
    for name in sorted(routed & {"ui", "online", "registry-rest"}):
        role = name.removesuffix("-rest")
        tls = store.servers[role].active_tls if role in store.servers else None
        if tls and tls.secret_ref and tls.secret_ref.name != store.id.child(f"{name}-tls"):
            yield Problem(
                dotted(f"{SERVER_PATHS[role]}.tls"),
                "its Route trusts only OpenShift's service CA, and answers 503 for any other certificate; remove this, "
                "or add your CA to the Route as spec.tls.destinationCACertificate, which is then kept",
            )
    server = store.registry_server
    if server and server.tls is None and server.rest_api and server.grpc is not False:
        yield Problem(
            dotted(f"{SERVER_PATHS['registry']}.restAPI"),
            f"OpenShift's certificate names only the gRPC Service, so clients of {store.id.child('registry-rest')} "
            "cannot verify it; set tls.secretRef to a certificate for both names, or set grpc: false",
        )


def _init_containers(store: Store, facts: Facts) -> Iterator[tuple[str, str]]:
    if store.spec.services.disable_init_containers:
        yield (
            "spec.services.disableInitContainers",
            "nothing writes the rendered feature_store.yaml to disk, so the stores and authz of this spec apply only "
            "if the image decodes $TMP_FEATURE_STORE_YAML_BASE64 or brings a file that matches",
        )
        return
    default = default_image(store, facts)
    init_image = store.spec.services.init_image or default
    others = [role for role, server in store.servers.items() if (server.image or default) != init_image]
    if others:
        yield (
            f"{SERVER_PATHS[others[0]]}.image",
            "differs from the image of the init containers, so `feast apply` may lack the server's drivers or run "
            "another version of Feast; set services.initImage and the servers' images alike",
        )


def _lineage(store: Store) -> Iterator[tuple[str, str]]:
    if not store.consumer or not store.lineage_server:
        return
    path = "spec.openlineage.consumer.lineageServer"
    if not store.consumer.enabled:
        yield path, "does not start while consumer.enabled is false; set that to true, or remove this"
    serves_grpc = store.registry_server and store.registry_server.grpc is not False
    if not serves_grpc and not has_shared_registry(store):
        yield (
            path,
            "cannot reach a registry file in another pod, and sees no definitions or permissions; "
            "add registry.local.server",
        )


def _idle_in_servers(store: Store) -> Iterator[tuple[str, str]]:
    for role, server in store.all_servers.items():
        path = SERVER_PATHS[role]
        if role != "online" and server.metrics:
            yield f"{path}.metrics", "only the online server has metrics; remove it"
        if role != "online" and server.worker_configs:
            yield f"{path}.workerConfigs", "only the online server has workers; remove it"
        if server.tls and server.tls.disable and server.tls.secret_ref:
            yield f"{path}.tls.secretRef", "tls.disable is true; remove one of them"
    mcp = store.registry_server and store.registry_server.mcp
    for key in mcp.dump() if mcp else ():
        if key != "enabled":
            yield f"{SERVER_PATHS['registry']}.mcp.{key}", "the registry's MCP server has no settings; remove it"


def _idle_elsewhere(store: Store) -> Iterator[tuple[str, str]]:
    spec, services = store.spec, store.spec.services
    disabled = services.online_store.dump() if services.online_store and not store.online else {}
    no_init, oidc = services.disable_init_containers, store.oidc
    idle = {
        "services.onlineStore.server": ("server" in disabled, "the online store is disabled; remove it"),
        "services.onlineStore.serving.metrics": (
            "metrics" in disabled.get("serving", {}),
            "the online store is disabled; remove it",
        ),
        "services.onlineStore.persistence.file.pvc": (
            "pvc" in disabled.get("persistence", {}).get("file", {}),
            "the online store is disabled; its claim is kept, and not mounted",
        ),
        "services.podDisruptionBudgets": (
            services.pod_disruption_budgets and not store.scaled,
            "a budget on one pod would block every node drain; raise replicas, or remove it",
        ),
        "services.runFeastApplyOnInit": (no_init and services.run_feast_apply_on_init, "init containers are off"),
        "services.initImage": (no_init and services.init_image and not store.lineage_server, "init containers are off"),
        "feastProjectDir.git": (no_init and store.source.git, "init containers are off, and they do the cloning"),
        "feastProjectDir.init.template": (
            store.source.init and store.source.init.minimal and store.source.init.template,
            "minimal is a template of its own; remove one of them",
        ),
        "batchEngine": (spec.batch_engine and not spec.batch_engine.config_map_ref, "it has no configMapRef; add one"),
        "authz.oidc.secretKeyName": (oidc and oidc.secret_key_name and not oidc.secret_ref, "secretRef is not set"),
    }
    yield from ((f"spec.{path}", reason) for path, (applies, reason) in idle.items() if applies)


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
    return [image for it in containers if (image := it.get("image")) and image not in NON_ROOT_IMAGES]
