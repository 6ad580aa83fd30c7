"""The volumes of the Deployments' pods, their mounts, and the claims and ConfigMaps behind them.

A folder from the controller reaches a pod as a zip file, in a ConfigMap that is named for its content.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from .._data import Object, present
from .._errors import Problem, SpecError, dotted
from .._kinds import CLAIM
from .._spec.connections import CA_KEY, ca_folder
from .._spec.defaults import Facts
from .._spec.models.servers import Server, Tls
from .._spec.references import TRUSTED_BUNDLE
from .._spec.store import DATA_DIR, DATA_VOLUME, FILES, FOLDER_DIR, STORE_PATHS, Store
from .objects import all_containers, child, with_servers

BUNDLE_PATH = "/etc/pki/tls/custom-certs/ca-bundle.crt"
ODH_BUNDLE_PATH = "/etc/pki/tls/custom-certs/odh-ca-bundle.crt"
OIDC_CA_PATH = "/etc/pki/tls/oidc-ca/ca.crt"
SCRATCH_DIR = "/var/run/feast"
"""Where a pod whose repository would lie on a claim keeps what must not."""

REPOSITORY = "repository"
"""The service-type label of the ConfigMap with a folder from the controller."""

REPOSITORY_VOLUME, ARCHIVE = "feast-repository", "repository.zip"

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


def mounts_of(volumes: Iterable[Volume]) -> list[Object]:
    return [{"name": volume.name, **place} for volume in volumes for place in volume.places]


def tls_path(role: str, file: str = "") -> str:
    return f"/tls/{role}/{file}"


def tls_files(role: str, tls: Tls | None) -> list[str]:
    """Return the flags that make a server use its certificate, if it has one."""
    if not tls:
        return []
    names = tls.secret_key_names
    return ["--key", tls_path(role, names.tls_key or "tls.key"), "--cert", tls_path(role, names.tls_crt or "tls.crt")]


def pod_volumes(store: Store, facts: Facts) -> list[Volume]:
    """Return the volumes that we add to the servers' pod, in the Go operator's order.

    Another order would restart the pods of a store that is taken over.
    """
    volumes = [*_remote_ca(store)]
    for role in ("registry", "offline", "online", "ui"):
        volumes += _keys(role, store.servers.get(role))
    volumes += (*_trusted(store, facts), *_database_cas(store, *STORE_PATHS))
    for role, claim in store.claims.items():
        source = {"persistentVolumeClaim": {"claimName": claim.ref.name if claim.ref else store.id.child(role)}}
        volumes.append(Volume(store.id.child(role), source, [{"mountPath": claim.mount_path}]))
    if len(store.claims) < len(STORE_PATHS):
        volumes.append(Volume(DATA_VOLUME, {"emptyDir": {}}, [{"mountPath": DATA_DIR}]))
    if store.has_folder:
        source = {"configMap": {"name": _repository_name(store, facts)}}
        volumes.append(Volume(REPOSITORY_VOLUME, source, [_read_only(FOLDER_DIR)], server="none"))
    return volumes


def lineage_volumes(store: Store, facts: Facts, server: Server, *, is_remote: bool) -> list[Volume]:
    """Return the volumes of the lineage server's pod. `is_remote` says that it goes through the registry's server."""
    certificate, cas = _keys("registry", store.registry_server, certificate_only=True), _database_cas(store, "registry")
    return [
        *_remote_ca(store),
        *_trusted(store, facts),
        *(certificate if is_remote else cas),
        *_keys("lineage", server),
    ]


def _keys(role: str, server: Server | None, *, certificate_only: bool = False) -> Iterator[Volume]:
    if server and (tls := server.active_tls):
        certificate = tls.secret_key_names.tls_crt
        items = [{"key": certificate, "path": certificate}] if certificate_only else None
        source = {"secret": present(secretName=tls.secret_ref and tls.secret_ref.name, items=items)}
        yield Volume(f"{role}-tls", source, [_read_only(tls_path(role))], server=role)


def _remote_ca(store: Store) -> Iterator[Volume]:
    if store.remote_registry and (tls := store.remote_registry.tls):
        source = {"configMap": {"name": tls.config_map_ref.name}}
        yield Volume("registry-tls", source, [_read_only(tls_path("registry"))])


def _trusted(store: Store, facts: Facts) -> Iterator[Volume]:
    if facts.trusted_bundle:
        places = [_read_only(path, path.rpartition("/")[2]) for path in (BUNDLE_PATH, ODH_BUNDLE_PATH)]
        yield Volume(TRUSTED_BUNDLE, {"configMap": {"name": TRUSTED_BUNDLE}}, places)
    if store.oidc and (ca := store.oidc.ca_cert_config_map):
        places = [_read_only(OIDC_CA_PATH, ca.key or "ca-bundle.crt")]
        yield Volume("oidc-ca-cert", {"configMap": {"name": ca.name}}, places)


def _database_cas(store: Store, *roles: str) -> Iterator[Volume]:
    """Yield the CAs of those roles' connections. Their Secrets hold private keys too, so one key alone is mounted."""
    for role, connection in store.connections.items():
        if connection.ca_secret and role in roles:
            source = {"secret": {"secretName": connection.ca_secret, "items": [{"key": CA_KEY, "path": CA_KEY}]}}
            yield Volume(f"{role}-database-ca", source, [_read_only(ca_folder(role))])


def _read_only(path: str, sub_path: str | None = None) -> Object:
    return present(mountPath=path, readOnly=True, subPath=sub_path)


def claims(store: Store) -> Iterator[Object]:
    for role, claim in store.claims.items():
        if claim.create:
            yield child(store, CLAIM, store.id.child(role), role, spec=claim.create.dump())
    if store.has_default_claim:
        yield default_claim(store)


def default_claim(store: Store) -> Object:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": _DEFAULT_SIZE}}}
    return child(store, CLAIM, store.id.child(FILES), FILES, spec=spec)


def use_default_claim(pod: Object, store: Store) -> None:
    """Put that claim in the emptyDir's place after `podPatch`, so that a sidecar goes on seeing all of its files."""
    claim = {"name": DATA_VOLUME, "persistentVolumeClaim": {"claimName": store.id.child(FILES)}}
    pod["volumes"] = [claim if it["name"] == DATA_VOLUME else it for it in pod["volumes"]]


def share_node(pod: Object, store: Store) -> None:
    """Send a new pod to the node of the old one, as most claims attach to one node at a time."""
    rules = pod.setdefault("affinity", {}).setdefault("podAffinity", {})
    rules.setdefault("requiredDuringSchedulingIgnoredDuringExecution", []).append(with_servers(store))


def add_scratch(pod: Object, store: Store) -> None:
    """If the repository's folder is on a lasting volume, give each container that mounts that an emptyDir too."""
    mounts = next((it.get("volumeMounts", ()) for it in all_containers(pod) if it["name"] == "feast-init"), ())
    above = {it["name"] for it in mounts if PurePosixPath(store.repo_dir).is_relative_to(it["mountPath"])}
    if lasting := {it["name"] for it in pod.get("volumes", ()) if it["name"] in above and "emptyDir" not in it}:
        pod["volumes"].append({"name": _SCRATCH["name"], "emptyDir": {}})
        for container in all_containers(pod):
            if any(it["name"] in lasting for it in container.get("volumeMounts", ())):
                container["volumeMounts"].append(_SCRATCH)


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
    return [child(store, "ConfigMap", _repository_name(store, facts), REPOSITORY, immutable=True, binaryData=data)]


def _repository_name(store: Store, facts: Facts) -> str:
    return store.id.child(f"{REPOSITORY}-{facts.repository and facts.repository.digest}")
