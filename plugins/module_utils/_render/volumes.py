"""The volumes of the servers' pod, their mounts, and the claims and ConfigMaps behind them.

A folder from the controller reaches a pod as a zip file, in a ConfigMap that is named for its content.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

from .._data import Object, dig, present
from .._errors import Problem, SpecError, dotted
from .._labels import selector
from .._spec.connections import CA_KEY, ca_folder
from .._spec.defaults import Facts
from .._spec.models.servers import Tls
from .._spec.references import TRUSTED_BUNDLE
from .._spec.sharing import in_empty_dir
from .._spec.store import DATA_DIR, DATA_VOLUME, EPHEMERAL, FILES, FOLDER_DIR, STORE_PATHS, Store
from .objects import child, named
from .pods import VOLUME_GROUP

BUNDLE_PATH = "/etc/pki/tls/custom-certs/ca-bundle.crt"
ODH_BUNDLE_PATH = "/etc/pki/tls/custom-certs/odh-ca-bundle.crt"
OIDC_CA_PATH = "/etc/pki/tls/oidc-ca/ca.crt"
SCRATCH_DIR = "/var/run/feast"
"""Where a pod whose repository would lie on a claim keeps what must not."""

_SCRATCH = {"name": "feast-runtime-scratch", "mountPath": SCRATCH_DIR}
_DEFAULT_SIZE = "5Gi"


@dataclass(frozen=True)
class Volume:
    name: str
    source: Object
    places: list[Object]
    server: str | None = None
    """The one server that mounts it, beside the init containers; None if all do."""

    @property
    def definition(self) -> Object:
        return {"name": self.name, **self.source}

    @property
    def mounts(self) -> list[Object]:
        return [{"name": self.name, **place} for place in self.places]


def tls_path(role: str, file: str = "") -> str:
    return f"/tls/{role}/{file}"


def tls_files(role: str, tls: Tls) -> list[str]:
    """Return the flags that make a server use its certificate."""
    names = tls.secret_key_names
    return ["--key", tls_path(role, names.tls_key or "tls.key"), "--cert", tls_path(role, names.tls_crt or "tls.crt")]


def tls_volume(role: str, tls: Tls, *, certificate_only: bool = False) -> Volume:
    certificate = tls.secret_key_names.tls_crt
    items = [{"key": certificate, "path": certificate}] if certificate_only else None
    source = {"secret": present(secretName=tls.secret_ref and tls.secret_ref.name, items=items)}
    return Volume(f"{role}-tls", source, [_read_only(tls_path(role))], server=role)


def pod_volumes(store: Store, facts: Facts) -> list[Volume]:
    """Return the volumes that we add to the servers' pod, in the Go operator's order.

    Another order would restart the pods of a store that is taken over.
    """
    keys = [
        tls_volume(role, tls)
        for role in ("registry", "offline", "online", "ui")
        if role in store.servers and (tls := store.servers[role].active_tls)
    ]
    data = [
        Volume(
            store.id.child(role),
            {"persistentVolumeClaim": {"claimName": claim.ref.name if claim.ref else store.id.child(role)}},
            [{"mountPath": claim.mount_path}],
        )
        for role, claim in store.claims.items()
    ]
    if len(store.claims) < len(STORE_PATHS):
        data.append(Volume(DATA_VOLUME, {"emptyDir": {}}, [{"mountPath": DATA_DIR}]))
    if store.has_folder:
        source = {"configMap": {"name": repository_name(store, facts)}}
        data.append(Volume(REPOSITORY_VOLUME, source, [_read_only(FOLDER_DIR)], server="none"))
    return [
        *remote_ca_volumes(store),
        *keys,
        *trust_volumes(store, facts),
        *database_ca_volumes(store, *STORE_PATHS),
        *data,
    ]


def remote_ca_volumes(store: Store) -> list[Volume]:
    tls = store.remote_registry and store.remote_registry.tls
    if not tls:
        return []
    return [
        Volume("registry-tls", {"configMap": {"name": tls.config_map_ref.name}}, [_read_only(tls_path("registry"))])
    ]


def trust_volumes(store: Store, facts: Facts) -> list[Volume]:
    volumes = []
    if facts.trusted_bundle:
        places = [_read_only(path, path.rpartition("/")[2]) for path in (BUNDLE_PATH, ODH_BUNDLE_PATH)]
        volumes.append(Volume(TRUSTED_BUNDLE, {"configMap": {"name": TRUSTED_BUNDLE}}, places))
    if store.oidc and (ca := store.oidc.ca_cert_config_map):
        places = [_read_only(OIDC_CA_PATH, ca.key or "ca-bundle.crt")]
        volumes.append(Volume("oidc-ca-cert", {"configMap": {"name": ca.name}}, places))
    return volumes


def database_ca_volumes(store: Store, *roles: str) -> list[Volume]:
    """Return the CAs of those roles' connections. Their Secrets hold private keys too, so one key alone is mounted."""
    items = [{"key": CA_KEY, "path": CA_KEY}]
    return [
        Volume(
            f"{role}-database-ca",
            {"secret": {"secretName": it.ca_secret, "items": items}},
            [_read_only(ca_folder(role))],
        )
        for role, it in store.connections.items()
        if it.ca_secret and role in roles
    ]


def claims(store: Store) -> list[Object]:
    return [
        child(store, "v1", "PersistentVolumeClaim", store.id.child(role), role, spec=claim.create.dump())
        for role, claim in store.claims.items()
        if claim.create
    ]


def default_claim(store: Store) -> Object:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": _DEFAULT_SIZE}}}
    return child(store, "v1", "PersistentVolumeClaim", store.id.child(FILES), FILES, spec=spec)


def keep_data(objects: list[Object], store: Store, facts: Facts) -> None:
    """Give the servers their default claim, and keep their configuration off any claim.

    This comes after `podPatch`, so that a sidecar which shares their files goes on seeing all of them.
    """
    deployment = named(objects, "Deployment", store.id.child()) or {}
    template = deployment["spec"]["template"]
    pod = template["spec"]
    if store.ephemeral and in_empty_dir(store):
        template["metadata"].setdefault("annotations", {})[EPHEMERAL] = "true"
    if store.has_default_claim:
        objects.append(default_claim(store))
        claim = {"name": DATA_VOLUME, "persistentVolumeClaim": {"claimName": store.id.child(FILES)}}
        pod["volumes"] = [claim if it["name"] == DATA_VOLUME else it for it in pod["volumes"]]
        if not facts.openshift and "fsGroup" not in pod.get("securityContext", {}):
            pod["securityContext"] = VOLUME_GROUP | pod.get("securityContext", {})
    # A user who has not asked for pods side by side may have a claim that suits only one node.
    rolls_unasked = store.is_released_by_default and not (store.scaled or store.spec.services.deployment_strategy)
    has_claim = any("persistentVolumeClaim" in it for it in pod.get("volumes", ()))
    is_rolled = dig(deployment, "spec", "strategy", "type") != "Recreate"
    if is_rolled and has_claim and (store.has_default_claim or rolls_unasked):
        share_node(pod, store)
    _add_scratch(pod, store)


def share_node(pod: Object, store: Store) -> None:
    """Send a new pod to the node of the old one, as most claims attach to one node at a time."""
    term = {"labelSelector": {"matchLabels": selector(store.id.name)}, "topologyKey": "kubernetes.io/hostname"}
    rules = pod.setdefault("affinity", {}).setdefault("podAffinity", {})
    rules.setdefault("requiredDuringSchedulingIgnoredDuringExecution", []).append(term)


def _add_scratch(pod: Object, store: Store) -> None:
    """If the repository's folder is on a lasting volume, give each container that mounts that an emptyDir too."""
    containers = [*pod.get("initContainers", ()), *pod["containers"]]
    mounts = next((it.get("volumeMounts", ()) for it in containers if it["name"] == "feast-init"), ())
    above = {it["name"] for it in mounts if PurePosixPath(store.repo_dir).is_relative_to(it["mountPath"])}
    if lasting := {it["name"] for it in pod.get("volumes", ()) if it["name"] in above and "emptyDir" not in it}:
        pod["volumes"].append({"name": _SCRATCH["name"], "emptyDir": {}})
        for container in containers:
            if any(it["name"] in lasting for it in container.get("volumeMounts", ())):
                container["volumeMounts"].append(_SCRATCH)


def _read_only(path: str, sub_path: str | None = None) -> Object:
    return present(mountPath=path, readOnly=True, subPath=sub_path)


REPOSITORY = "repository"
"""The service-type label of the ConfigMap."""

REPOSITORY_VOLUME, ARCHIVE = "feast-repository", "repository.zip"


def repository_config_maps(store: Store, facts: Facts) -> list[Object]:
    if not store.has_folder:
        return []
    if not facts.repository:
        text = f"is {FOLDER_DIR}, which stands for a folder on the controller; give it as repository, in direct mode"
        raise SpecError([Problem(dotted("spec.feastProjectDir.packaged.featureRepoPath"), text)])
    if store.spec.services.disable_init_containers:
        text = "leaves nothing to unpack the option repository; remove one of the two"
        raise SpecError([Problem(dotted("spec.services.disableInitContainers"), text)])
    if lacks := facts.repository.lacks:
        raise SpecError(Problem(("spec", "extensions", "python", field), text) for field, text in lacks)
    data = {ARCHIVE: facts.repository.archive}
    return [child(store, "v1", "ConfigMap", repository_name(store, facts), REPOSITORY, immutable=True, binaryData=data)]


def repository_name(store: Store, facts: Facts) -> str:
    return store.id.child(f"{REPOSITORY}-{facts.repository and facts.repository.digest}")
