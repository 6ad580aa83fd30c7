"""The servers' containers, and those that lay out and apply the feature repository before they start."""

from __future__ import annotations

from collections.abc import Iterable

from .._data import Object, filled, present, without
from .._spec.defaults import Facts, default_image
from .._spec.models.servers import Container, RegistryServer, Server
from .._spec.store import Store
from .endpoints import METRICS_PORT, container_port, endpoints
from .init_script import COMMIT, init_arguments
from .volumes import Volume, tls_files

CONFIG_VARIABLE = "TMP_FEATURE_STORE_YAML_BASE64"

_SUBCOMMANDS = {"registry": "serve_registry", "online": "serve", "offline": "serve_offline", "ui": "ui"}
_WORKER_FLAGS = {
    "workers": "--workers",
    "workerConnections": "--worker-connections",
    "maxRequests": "--max-requests",
    "maxRequestsJitter": "--max-requests-jitter",
    "keepAliveTimeout": "--keep-alive-timeout",
    "registryTTLSeconds": "--registry_ttl_sec",
}


def merged_env(*lists: Iterable[Object] | None) -> list[Object]:
    """Join lists of environment variables into one.

    A variable replaces an earlier one of its name, and takes its place: `$(VAR)` sees only what comes before.
    """
    return list({variable["name"]: variable for variables in lists for variable in variables or ()}.values())


def merged_mounts(*lists: Iterable[Object]) -> list[Object]:
    """Join lists of volume mounts into one. The first mount at each path wins."""
    mounts: dict[str, Object] = {}
    for mount in (mount for entries in lists for mount in entries):
        mounts.setdefault(mount["mountPath"], mount)
    return list(mounts.values())


def inherited(store: Store) -> tuple[list[Object], list[Object], list[Object]]:
    """Return the env, envFrom and mounts of the servers, for a container that needs the same credentials."""
    servers = store.data_servers
    return (
        merged_env(*(server.env for server in servers)),
        [source for server in servers for source in server.env_from or ()],
        merged_mounts(*(server.volume_mounts for server in servers)),
    )


def copied(container: Container) -> Object:
    """Return the settings that go to a container as they are."""
    return filled(
        image=container.image,
        imagePullPolicy=container.image_pull_policy,
        envFrom=container.env_from,
        resources=container.resources,
    )


def feast(server: Server) -> list[str]:
    return ["feast", "--log-level", server.log_level.upper()] if server.log_level else ["feast"]


def all_addresses(store: Store, role: str) -> list[str]:
    """Return the arguments with which a server listens. The online and offline servers put the host into a URL."""
    in_ipv6 = "[::]" if role in ("online", "offline") else "::"
    return ["-h", in_ipv6 if store.extensions.ipv6 else "0.0.0.0"]


def tcp_port(name: str, number: int) -> Object:
    return {"name": name, "containerPort": number, "protocol": "TCP"}


def server_container(store: Store, role: str, config: Object, volumes: list[Volume]) -> Object:
    server = store.servers[role]
    served = [endpoint for endpoint in endpoints(store).values() if endpoint.role == role]
    ports = [tcp_port(endpoint.name, endpoint.container_port) for endpoint in served]
    if role == "online" and store.has_metrics:
        ports.append(tcp_port("metrics", METRICS_PORT))
    first = served[0]
    probe: Object = {"tcpSocket": {"port": first.container_port}}
    if first.name in ("online", "registry-rest"):
        path = "/health" if role == "online" else None
        probe = {"httpGet": present(path=path, port=first.container_port, scheme=first.scheme.upper())}
    # A busy worker answers late. Importing Feast takes up to 45 s of CPU, which is minutes under a small limit.
    probe["timeoutSeconds"] = 5
    mounts = [mount for volume in volumes if volume.server in (None, role) for mount in volume.mounts]
    return {
        "name": role,
        **copied(server),
        "command": _command(store, role, server),
        "workingDir": store.repo_dir,
        "ports": ports,
        "env": merged_env([config], server.env, project_env(store)),
        "volumeMounts": [*server.volume_mounts, *mounts],
        "startupProbe": {**probe, "periodSeconds": 3, "failureThreshold": 200},
        "livenessProbe": {**probe, "periodSeconds": 20, "failureThreshold": 6},
        "readinessProbe": {**probe, "periodSeconds": 10},
    }


def project_env(store: Store) -> list[Object]:
    values: Object = {}
    if mlflow := store.spec.mlflow:
        auth = "kubernetes-namespaced" if mlflow.tracking_auth is None else mlflow.tracking_auth
        values = filled(MLFLOW_TRACKING_AUTH=auth, MLFLOW_TRACKING_URI=mlflow.tracking_uri)
    if store.protected:
        values["FEAST_PROTECTED_PROJECT"] = "true"
    return [{"name": name, "value": value} for name, value in values.items()]


def _command(store: Store, role: str, server: Server) -> list[str]:
    tls = server.active_tls
    command = [*feast(server), _SUBCOMMANDS[role]]
    if role == "online" and server.metrics:
        command.append("--metrics")
    if isinstance(server, RegistryServer):
        command.append("--grpc" if server.grpc else "--no-grpc")
        if server.rest_api:
            command += ["--rest-api", "--rest-port", str(container_port("registry-rest", tls=bool(tls)))]
    else:
        command += all_addresses(store, role)
    if role == "online" and server.worker_configs:
        for key, value in server.worker_configs.dump().items():
            command += [_WORKER_FLAGS[key], str(value)]
    if tls:
        command += tls_files(role, tls)
    return [*command, "-p", str(container_port(role, tls=bool(tls)))]


def init_image(store: Store, facts: Facts) -> str:
    return store.spec.services.init_image or default_image(store, facts)


def init_containers(store: Store, facts: Facts, config: Object, volumes: list[Volume]) -> list[Object]:
    if store.spec.services.disable_init_containers:
        return []
    git, mounts = store.source.git, [mount for volume in volumes for mount in volume.mounts]
    # Until a release has looked the commit up, the ref stands in for it.
    pin = [{"name": COMMIT, "value": git.ref or "HEAD"}] if git and store.release else []
    common = {"image": init_image(store, facts), "resources": _resources(store)}
    containers = [
        filled(
            name="feast-init",
            **common,
            command=["bash", "-c"],
            args=init_arguments(store),
            workingDir=store.data_root,
            env=merged_env([config], _git_credentials(store, config), git.env if git else None, pin),
            envFrom=git and git.env_from,
            volumeMounts=mounts,
        )
    ]
    if store.applies_on_start:
        env, env_from, user_mounts = inherited(store)
        containers.append(
            filled(
                name="feast-apply",
                **common,
                command=["feast", "apply"],
                workingDir=store.repo_dir,
                env=env,
                envFrom=env_from,
                volumeMounts=[*user_mounts, *mounts],
            )
        )
    return containers


def _git_credentials(store: Store, config: Object) -> list[Object]:
    """Return the variables that the git settings name in place of credentials. They are in the configuration Secret."""
    secret = config["valueFrom"]["secretKeyRef"]
    return [{"name": it, "valueFrom": {"secretKeyRef": secret | {"key": it}}} for it in store.credentials.variables]


def _resources(store: Store) -> Object:
    """Return the resources of the init containers, which are a server's if every server has some.

    A quota then insists on them, and the pod's total stays the same.
    """
    if not all(server.resources for server in store.data_servers):
        return {}
    return without(store.servers.get("online", store.data_servers[0]).resources or {}, "claims")
