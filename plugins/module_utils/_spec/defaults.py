"""A spec with its defaults filled in, which is what `status.applied` shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .._data import Object
from .._input.repository import Repository
from .feast_versions import Version, parsed, version_of
from .models.integrations import Authz, Mlflow
from .models.servers import RegistryServer, Server, Tls
from .models.spec import CronContainers, CronJob, Spec
from .models.stores import OfflinePersistence, OfflineStore, OnlinePersistence, Registry, RegistryPersistence, RemoteTls
from .store import DATA_DIR, IN_ARCHIVE, Store

FEAST_VERSION = "0.69.0"
FEATURE_SERVER_IMAGE = f"quay.io/feastdev/feature-server:{FEAST_VERSION}"
GO_OPERATORS_IMAGE = "quay.io/feastdev/feature-server:0.66.0"
NON_ROOT_IMAGES = (FEATURE_SERVER_IMAGE, GO_OPERATORS_IMAGE)
"""Those whose user we know."""
CRON_JOB_IMAGE = "quay.io/openshift/origin-cli:4.17"
ONLINE_FILE, REGISTRY_FILE = "online_store.db", "registry.db"

MATERIALIZE = "feast materialize-incremental $(date -u +'%Y-%m-%dT%H:%M:%S')"
_CLAIM_SIZES = {"offline": "20Gi", "online": "5Gi", "registry": "5Gi"}


@dataclass(frozen=True)
class Facts:
    """What a store's objects depend on besides its spec and the Secrets that it names."""

    feature_server_image: str = FEATURE_SERVER_IMAGE
    cron_job_image: str = CRON_JOB_IMAGE
    oidc_issuer_url: str = ""
    discovery_namespace: str = ""
    openshift: bool = False
    service_monitors: bool = False
    prometheus_rules: bool = False
    http_routes: bool = False
    storage_class: bool = False
    """Whether a claim with no class gets one. For a running store this is asked only when its pods are replaced."""
    trusted_bundle: bool = False
    no_custom_ca: bool = False
    """Whether that bundle's key for custom authorities holds only the line break that OpenShift AI always writes."""
    mlflow_tracking_uri: str = ""
    mlflow_ui_url: str = ""
    remote_hostname: str = ""
    """Of the registry that `feastRef` names."""
    remote_service_ca: bool = False
    lacking_grant: str = ""
    """A note of the access that the store needs to that registry, and may not have."""
    repository: Repository | None = None
    """The folder that the option `repository` names."""
    feast_versions: Mapping[str, str] = field(default_factory=dict)
    """By image, the version of Feast that a pod or a Job of the store has found in it."""

    def version_in(self, image: str) -> Version | None:
        """Return the version of Feast in an image, if its tag or a pod has told it."""
        return version_of(image) or parsed(self.feast_versions.get(image, ""))


def default_image(store: Store, facts: Facts) -> str:
    packaged = store.source.packaged
    return (packaged and packaged.image) or store.extensions.image or facts.feature_server_image


def init_image(store: Store, facts: Facts) -> str:
    return store.spec.services.init_image or default_image(store, facts)


def runs_as_non_root(context: Object, containers: list[Object]) -> bool | None:
    """Judge a pod by its security context and its containers. None says that an image of unknown user decides."""
    for it in (context, *(container.get("securityContext", {}) for container in containers)):
        if it.get("runAsUser") == 0 or it.get("runAsNonRoot") is False or it.get("privileged"):
            return False
    is_declared = context.get("runAsNonRoot") or context.get("runAsUser")
    return True if is_declared or all(it.get("image") in NON_ROOT_IMAGES for it in containers) else None


def with_defaults(given: Store, facts: Facts) -> Store:
    # The steps change the spec in place, so each comes before the first use of what `Store` caches about that part.
    store = replace(given, spec=given.spec.model_copy(deep=True))
    spec = store.spec
    spec.authz = spec.authz or Authz.of(kubernetes={})
    spec.feast_project_dir = store.source
    if store.source.packaged and store.has_folder and facts.repository and facts.repository.place:
        store.source.packaged.feature_repo_path = IN_ARCHIVE + facts.repository.place
    if spec.services.run_feast_apply_on_init is None:
        spec.services.run_feast_apply_on_init = not store.release
    _online(store)
    _offline(store)
    _registry(store)
    _claims(store)
    _cron_job(store, facts)
    _mlflow(spec, facts)
    service_ca = {role for role, server in store.servers.items() if _server(store, role, server, facts)}
    if (remote := store.remote_registry) and remote.feast_ref:
        remote.feast_ref.namespace = remote.feast_ref.namespace or store.id.namespace
        if facts.remote_service_ca and not remote.tls:
            remote.tls = RemoteTls.of(configMapRef={"name": store.id.child("client-ca")}, certName="service-ca.crt")
            service_ca.add("remote")
    return replace(store, service_ca=frozenset(service_ca))


def _online(store: Store) -> None:
    if not (online := store.online):
        return
    store.spec.services.online_store = online
    online.server = online.server or Server.of()
    if "online" not in store.connections:
        online.persistence = online.persistence or OnlinePersistence.of(file={})
        if file := online.persistence.file:
            file.path = file.path or (ONLINE_FILE if file.pvc else f"{DATA_DIR}/{ONLINE_FILE}")


def _offline(store: Store) -> None:
    services = store.spec.services
    if "offline" in store.connections:
        services.offline_store = services.offline_store or OfflineStore.of()
    elif offline := services.offline_store:
        offline.persistence = offline.persistence or OfflinePersistence.of(file={})
        if file := offline.persistence.file:
            file.type = file.type or "dask"


def _registry(store: Store) -> None:
    services = store.spec.services
    if "registry" in store.connections:
        services.registry = services.registry or Registry.of(local={})
    elif local := services.registry and services.registry.local:
        local.persistence = local.persistence or RegistryPersistence.of(file={})
        if file := local.persistence.file:
            file.path = file.path or (REGISTRY_FILE if file.pvc else f"{DATA_DIR}/{REGISTRY_FILE}")
    if (server := store.registry_server) and server.grpc is None:
        server.grpc = True


def _claims(store: Store) -> None:
    for role, claim in store.claims.items():
        if template := claim.create:
            template.access_modes = template.access_modes or ["ReadWriteOnce"]
            requests = {"storage": _CLAIM_SIZES[role], **template.resources.get("requests", {})}
            template.resources = {**template.resources, "requests": requests}


def _server(store: Store, role: str, server: Server, facts: Facts) -> bool:
    """Fill in a server's defaults, and say whether its certificate is left to OpenShift."""
    server.image = server.image or default_image(store, facts)
    service_ca = facts.openshift and server.tls is None
    if service_ca:
        service = "registry-rest" if isinstance(server, RegistryServer) and not server.grpc else role
        server.tls = Tls.of(secretRef={"name": store.id.child(f"{service}-tls")})
    if tls := server.active_tls:
        names = tls.secret_key_names
        tls.secret_key_names = names.of(tlsCrt=names.tls_crt or "tls.crt", tlsKey=names.tls_key or "tls.key")
    return service_ca


def _cron_job(store: Store, facts: Facts) -> None:
    job = store.spec.cron_job = store.spec.cron_job or CronJob.of()
    if not job.schedule:
        job.schedule = "@yearly"
        job.suspend = True if job.suspend is None else job.suspend
        job.concurrency_policy = job.concurrency_policy or "Replace"
        job.starting_deadline_seconds = 5 if job.starting_deadline_seconds is None else job.starting_deadline_seconds
    containers = job.container_configs = job.container_configs or CronContainers.of()
    containers.image = containers.image or facts.cron_job_image
    applying = [] if store.release else ["feast apply"]
    containers.commands = containers.commands or [*applying, MATERIALIZE]


def _mlflow(spec: Spec, facts: Facts) -> None:
    if spec.mlflow is None and facts.mlflow_tracking_uri:
        spec.mlflow = Mlflow.of(enabled=True)
    if not spec.mlflow or not spec.mlflow.enabled:
        spec.mlflow = None
        return
    if spec.mlflow.tracking_uri is None:
        spec.mlflow.tracking_uri = facts.mlflow_tracking_uri or None
    if spec.mlflow.ui_url is None:
        spec.mlflow.ui_url = facts.mlflow_ui_url or None
