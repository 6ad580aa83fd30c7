"""A store: its identity, its spec, and the questions that builders ask of it."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal

from .._data import compact_json
from .._input.repository import steps_up
from .credentials import Credentials
from .models.extensions import Check, Extensions, Python, Release
from .models.integrations import LineageConsumer, LineageServer, Oidc, ProjectDir
from .models.servers import RegistryServer, Server
from .models.spec import Autoscaling, Spec
from .models.stores import Claim, Connection, OnlineStore, Persistence, RemoteRegistry

DATA_DIR, DATA_VOLUME = "/feast-data", "feast-data"
FILES = "files"
"""Ends the name of the claim that takes that volume's place by default."""

FOLDER_DIR = "/opt/feast-repository"
"""Where a pod finds a folder from the controller. As `packaged.featureRepoPath`, it stands for that folder."""

IN_ARCHIVE = f"{FOLDER_DIR}/repository.zip/"
"""Starts that field's value if what lies around the folder was sent too. The rest is the folder's place among that."""

PROTECTED = "feast.dev/protected-project"
PAUSED = "feast.dev/paused"
DELETE_DATA = "feast.dev/delete-data"
UPGRADE = "feast.dev/upgrade"
RETRY = "feast.dev/retry"
LAUNCHER = "feast.dev/launcher"
ALLOW_DELETION = "feast.dev/allow-deletion"
EPHEMERAL = "feast.dev/ephemeral"

_NO_EXTENSIONS, _NO_PYTHON, _DEFAULT_RELEASE = Extensions.of(), Python.of(), Release.of()

STORE_PATHS = {
    "registry": "spec.services.registry.local",
    "offline": "spec.services.offlineStore",
    "online": "spec.services.onlineStore",
}
CONNECTIONS = "spec.extensions.connections"
SERVER_PATHS = {
    **{role: f"{path}.server" for role, path in STORE_PATHS.items()},
    "ui": "spec.services.ui",
    "lineage": "spec.openlineage.consumer.lineageServer.server",
}


class Place(IntEnum):
    """Where data is kept, from the least safe to the safest."""

    EMPTY_DIR = 1
    """It goes with the pod."""
    CLAIM = 2
    """It outlasts the pod, and only the servers reach it."""
    OUTSIDE = 3
    """Other pods reach it too."""


@dataclass(frozen=True)
class Identity:
    name: str
    namespace: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def child(self, suffix: str = "") -> str:
        """Return the name of one of the store's objects."""
        return f"feast-{self.name}-{suffix}" if suffix else f"feast-{self.name}"

    def longest_name(self, suffix: str, limit: int) -> int:
        """Return how long the store's name may be if that object's may have `limit` characters."""
        return limit - len(self.child(suffix)) + len(self.name)

    def host(self, suffix: str) -> str:
        return f"{self.child(suffix)}.{self.namespace}.svc.cluster.local"


@dataclass(frozen=True)
class Store:
    """One FeatureStore's identity and spec, with what follows from them.

    A *role* is one of `registry`, `online`, `offline` and `ui`; `lineage` runs apart from them. Some answers are
    cached, so to change the spec, make a new store.
    """

    id: Identity
    spec: Spec
    protected: bool = False
    service_ca: frozenset[str] = field(default_factory=frozenset)
    """The roles whose certificate OpenShift issues; `remote` if it issues that of the remote registry."""
    launcher_declined: bool = False
    """Whether the annotation turns the launcher off."""
    secret_makers: Mapping[str, str] = field(default_factory=dict)
    """By a Secret's name, the skipped document of the input from which some controller makes that Secret."""
    places: Mapping[str, Place] = field(default_factory=dict)
    """Where the finished configuration keeps each role's data. Empty until its Secrets have been read."""
    is_released_by_default: bool = False
    """Whether it is released with no `extensions.release`. That too is known only once its Secrets have been read."""
    has_default_claim: bool = False
    """Whether the folder `DATA_DIR` is a claim, and not an emptyDir."""
    ephemeral: bool = False
    """Whether the annotation says that the data in its pod may go."""
    allow_deletion: tuple[str, ...] = ()
    """What the annotation lets an apply or a release delete."""
    credentials: Credentials = field(default_factory=Credentials, repr=False)
    """Those that its author wrote into the spec, which no longer has them."""

    @classmethod
    def of(cls, identity: Identity, spec: Spec, annotations: Mapping[str, str]) -> Store:
        """Make a store from its spec and those annotations of its manifest that change its objects."""
        return cls(
            identity,
            spec,
            protected=annotations.get(PROTECTED) == "true",
            launcher_declined=annotations.get(LAUNCHER) == "false",
            ephemeral=annotations.get(EPHEMERAL) == "true",
            allow_deletion=tuple(sorted(set(annotations.get(ALLOW_DELETION, "").replace(",", " ").split()))),
        )

    @cached_property
    def online(self) -> OnlineStore | None:
        """The online store, unless it is disabled."""
        online = self.spec.services.online_store or OnlineStore.of()
        return None if online.disabled else online

    @property
    def registry_server(self) -> RegistryServer | None:
        registry = self.spec.services.registry
        return registry.local.server if registry and registry.local else None

    @property
    def remote_registry(self) -> RemoteRegistry | None:
        return self.spec.services.registry.remote if self.spec.services.registry else None

    @cached_property
    def servers(self) -> dict[str, Server]:
        """The servers that run, by role, in the order of their containers."""
        services, online = self.spec.services, self.online
        found = {
            "registry": self.registry_server,
            "online": (online.server or Server.of()) if online else None,
            "offline": services.offline_store.server if services.offline_store else None,
            "ui": services.ui,
        }
        return {role: server for role, server in found.items() if server}

    @property
    def main_server(self) -> str:
        """The role, and so the container, whose image is the likeliest to have every store's driver."""
        return "online" if "online" in self.servers else next(iter(self.servers), "online")

    @property
    def data_servers(self) -> list[Server]:
        """The servers whose environment and mounts hold the stores' credentials."""
        return [server for role, server in self.servers.items() if role != "ui"]

    @cached_property
    def connections(self) -> dict[str, Connection]:
        return {role: connection for role, connection in self.extensions.connections or () if connection}

    @cached_property
    def persistence(self) -> dict[str, Persistence]:
        """Where each store keeps its data, also a disabled one: its settings still reach Feast.

        A connection shows here as the database that it stands for.
        """
        services = self.spec.services
        blocks = {
            "registry": services.registry.local if services.registry else None,
            "offline": services.offline_store,
            "online": services.online_store,
        }
        found: dict[str, Persistence] = {role: it.persistence for role, it in blocks.items() if it and it.persistence}
        for role, connection in self.connections.items():
            type_ = "sql" if role == "registry" else connection.type
            found[role] = Persistence.of(file=None, store={"type": type_, "secretRef": {"name": connection.secret}})
        return found

    def database_path(self, role: str) -> str:
        """Return the field of the spec from which a role's database gets its settings."""
        is_connection = role in self.connections
        return f"{CONNECTIONS}.{role}" if is_connection else f"{STORE_PATHS[role]}.persistence.store.secretRef"

    @cached_property
    def claims(self) -> dict[str, Claim]:
        """The volumes that the pod mounts, by role."""
        return {
            role: persistence.file.pvc
            for role, persistence in self.persistence.items()
            if persistence.file and persistence.file.pvc and (role != "online" or self.online)
        }

    @property
    def autoscaling(self) -> Autoscaling | None:
        return self.spec.services.scaling.autoscaling if self.spec.services.scaling else None

    @property
    def scaled(self) -> bool:
        return self.spec.replicas > 1 or self.autoscaling is not None

    @property
    def release(self) -> Release | None:
        """The settings of its releases, or None if it has none."""
        return self.extensions.release or (_DEFAULT_RELEASE if self.is_released_by_default else None)

    @property
    def applies_on_start(self) -> bool:
        services = self.spec.services
        is_off = services.disable_init_containers or services.run_feast_apply_on_init is False
        return not is_off and not self.release

    @property
    def cron_commands(self) -> list[str]:
        cron = self.spec.cron_job
        return cron.container_configs.commands if cron and cron.container_configs else []

    @cached_property
    def bulk(self) -> int:
        """The spec's size, times the entries of the lists in which each gets a copy of other settings."""
        lists: tuple[Sized, ...] = (self.extensions.jobs, self.cron_commands, self.listed_roles, self.python.paths)
        copies = sum(map(len, lists))
        return copies and copies * len(compact_json(self.spec.model_dump(by_alias=True, exclude_unset=True)))

    @property
    def probe_checks(self) -> list[Check]:
        """The requests with which a probe asks for features: its own, or else those of releases."""
        probe, release = self.extensions.probe, self.extensions.release
        return (probe.checks if probe else []) or (release.checks if release else [])

    @property
    def registry_owner(self) -> Identity | None:
        """The store that `feastRef` names."""
        target = self.remote_registry and self.remote_registry.feast_ref
        return Identity(target.name, target.namespace or self.id.namespace) if target else None

    @property
    def has_metrics(self) -> bool:
        if not self.online:
            return False
        server, serving = self.online.server, self.online.serving
        return bool((server and server.metrics) or (serving and serving.metrics and serving.metrics.enabled))

    @property
    def oidc(self) -> Oidc | None:
        return self.spec.authz.oidc if self.spec.authz else None

    @property
    def auth_type(self) -> Literal["kubernetes", "oidc", "no_auth"]:
        """The kind of authorization. `noAuth: false` asks for some, so it gets the default kind."""
        if self.spec.authz and self.spec.authz.no_auth:
            return "no_auth"
        return "oidc" if self.oidc else "kubernetes"

    @property
    def listed_roles(self) -> list[str]:
        authz = self.spec.authz
        return list(dict.fromkeys(authz.kubernetes.roles)) if authz and authz.kubernetes else []

    @property
    def consumer(self) -> LineageConsumer | None:
        return self.spec.openlineage.consumer if self.spec.openlineage else None

    @property
    def lineage_server(self) -> LineageServer | None:
        return self.consumer.lineage_server if self.consumer else None

    @property
    def all_servers(self) -> dict[str, Server]:
        """The servers that run, including the lineage server, which has a pod of its own."""
        lineage = self.lineage_server and self.lineage_server.server
        return {**self.servers, **({"lineage": lineage} if lineage else {})}

    @property
    def extensions(self) -> Extensions:
        return self.spec.extensions or _NO_EXTENSIONS

    @property
    def python(self) -> Python:
        return self.extensions.python or _NO_PYTHON

    @cached_property
    def source(self) -> ProjectDir:
        return self.spec.feast_project_dir or ProjectDir.of(init={})

    @property
    def has_demo(self) -> bool:
        """Whether its pods make Feast's demo, for want of a repository."""
        return bool(self.source.init) and not self.spec.services.disable_init_containers

    @property
    def has_folder(self) -> bool:
        """Whether the repository is a folder from the controller."""
        path = self.source.packaged.feature_repo_path if self.source.packaged else ""
        return path == FOLDER_DIR or path.startswith(IN_ARCHIVE)

    @property
    def data_root(self) -> str:
        return self.claims["offline"].mount_path if "offline" in self.claims else DATA_DIR

    @property
    def project_dir(self) -> str:
        return f"{self.data_root}/{self.spec.feast_project}"

    @property
    def repo_dir(self) -> str:
        """The folder that holds `feature_store.yaml`, where Feast runs."""
        git, packaged = self.source.git, self.source.packaged
        if packaged and self.spec.services.disable_init_containers:
            return packaged.feature_repo_path
        if packaged and packaged.feature_repo_path.startswith(IN_ARCHIVE):
            return f"{self.project_dir}/feature_repo/{packaged.feature_repo_path.removeprefix(IN_ARCHIVE)}"
        return f"{self.project_dir}/{(git and git.feature_repo_path) or 'feature_repo'}"

    @property
    def import_paths(self) -> list[str]:
        """Where a pod finds the folders of `extensions.python.paths`."""
        return list(map(self.in_pod, self.python.paths))

    def in_pod(self, path: str) -> str:
        """Return where a pod finds a path from the feature repository. What is around a packaged one is not copied."""
        packaged = None if self.has_folder else self.source.packaged
        start = packaged.feature_repo_path if packaged and steps_up(path) else self.repo_dir
        return posixpath.normpath(posixpath.join(start, path))

    def file_path(self, role: str, path: str) -> str:
        """Return the path in the pod of a store's file."""
        return posixpath.normpath(f"{self.claims[role].mount_path}/{path}") if role in self.claims else path
