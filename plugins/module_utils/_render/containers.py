"""The containers of the Deployments: the servers, and those that prepare the feature repository and its packages."""

from __future__ import annotations

from .._data import Object, compact_json, filled, present, without
from .._spec.defaults import Facts, init_image
from .._spec.launcher import RUNTIME_DIR, SCRIPT
from .._spec.models.servers import Container, RegistryServer, Server
from .._spec.store import Store
from .endpoints import METRICS_PORT, container_port, endpoints
from .init_script import COMMIT, init_arguments
from .objects import all_containers, as_env, merged_env, merged_mounts, verbatim
from .volumes import Volume, mounts_of, tls_files

CONFIG_VARIABLE = "TMP_FEATURE_STORE_YAML_BASE64"

INSTALLER = "feast-packages"
"""The init container that installs requirements. What it prints, and its termination message, start with that name."""

LOCK = "FEAST_RUNTIME_LOCK"
"""Its variable with the lock that a release has made. It has no value until then."""

_PACKAGES_DIR, _PACKAGES_VOLUME = "/opt/feast-packages", "feast-runtime-packages"
_SUBCOMMANDS = {"registry": "serve_registry", "online": "serve", "offline": "serve_offline", "ui": "ui"}
_WORKER_FLAGS = {
    "workers": "--workers",
    "workerConnections": "--worker-connections",
    "maxRequests": "--max-requests",
    "maxRequestsJitter": "--max-requests-jitter",
    "keepAliveTimeout": "--keep-alive-timeout",
    "registryTTLSeconds": "--registry_ttl_sec",
}


def like_main_server(pod: Object, store: Store) -> Object:
    """Return the settings with which another container runs Feast as that server does."""
    main = next(it for it in pod["containers"] if it["name"] == store.main_server)
    shared = ("image", "imagePullPolicy", "workingDir", "resources", "securityContext", "volumeMounts")
    return filled(**{key: main.get(key) for key in shared})


def copied(container: Container) -> Object:
    """Return the settings that go from the spec to a container as they are."""
    return filled(
        image=container.image,
        imagePullPolicy=container.image_pull_policy,
        envFrom=container.env_from,
        resources=container.resources,
    )


def server_container(store: Store, role: str, config: Object, volumes: list[Volume]) -> Object:
    server = store.servers[role]
    served = [endpoint for endpoint in endpoints(store).values() if endpoint.role == role]
    ports = [_tcp_port(endpoint.name, endpoint.container_port) for endpoint in served]
    if role == "online" and store.has_metrics:
        ports.append(_tcp_port("metrics", METRICS_PORT))
    first = served[0]
    probe: Object = {"tcpSocket": {"port": first.container_port}}
    if first.name in ("online", "registry-rest"):
        path = "/health" if role == "online" else None
        probe = {"httpGet": present(path=path, port=first.container_port, scheme=first.scheme.upper())}
    # A busy worker answers late. Importing Feast takes up to 45 s of CPU, which is minutes under a small limit.
    probe["timeoutSeconds"] = 5
    return {
        "name": role,
        **copied(server),
        "command": _command(store, role, server),
        "workingDir": store.repo_dir,
        "ports": ports,
        "env": merged_env([config], server.env, _project_env(store)),
        "volumeMounts": [*server.volume_mounts, *mounts_of(it for it in volumes if it.server in (None, role))],
        "startupProbe": {**probe, "periodSeconds": 3, "failureThreshold": 200},
        "livenessProbe": {**probe, "periodSeconds": 20, "failureThreshold": 6},
        "readinessProbe": {**probe, "periodSeconds": 10},
    }


def _project_env(store: Store) -> list[Object]:
    values: Object = {}
    if mlflow := store.spec.mlflow:
        auth = "kubernetes-namespaced" if mlflow.tracking_auth is None else mlflow.tracking_auth
        values = {"MLFLOW_TRACKING_AUTH": auth, "MLFLOW_TRACKING_URI": mlflow.tracking_uri}
    return as_env(values | {"FEAST_PROTECTED_PROJECT": "true" if store.protected else None})


def _command(store: Store, role: str, server: Server) -> list[str]:
    tls = server.active_tls
    command = _feast(server, _SUBCOMMANDS[role])
    if role == "online" and server.metrics:
        command.append("--metrics")
    if isinstance(server, RegistryServer):
        command.append("--grpc" if server.grpc else "--no-grpc")
        if server.rest_api:
            command += ["--rest-api", "--rest-port", str(container_port("registry-rest", tls=bool(tls)))]
    else:
        command += _all_addresses(store, role)
    if role == "online" and server.worker_configs:
        for key, value in server.worker_configs.dump().items():
            command += [_WORKER_FLAGS[key], str(value)]
    command += [*tls_files(role, tls), "-p", str(container_port(role, tls=bool(tls)))]
    for name, exposure in store.extensions.exposures.items():
        command += exposure.extra_args if name.removesuffix("-rest") == role else ()
    return command


def lineage_container(
    store: Store, facts: Facts, server: Server, config: Object, volumes: list[Volume], registry: Object
) -> Object:
    """Return the lineage server. `registry` is that block of its configuration."""
    # To open the registry itself, it needs the credentials and certificates that the other servers have for it.
    theirs = inherited([] if registry["registry_type"] == "remote" else [it.dump() for it in store.data_servers])
    env = theirs["env"] if "$" in compact_json(registry) or registry["registry_type"] == "file" else []
    port, users = endpoints(store)["lineage"].container_port, {it["name"] for it in store.spec.services.volumes}
    mounts = merged_mounts(server.volume_mounts, (mount for mount in theirs["volumeMounts"] if mount["name"] in users))
    image, env_from = server.image or init_image(store, facts), [*theirs["envFrom"], *(server.env_from or ())]
    return filled(
        name="lineage",
        **copied(server) | {"image": image, "envFrom": env_from},
        command=[*_feast(server, "serve_lineage"), *_all_addresses(store, "lineage")],
        args=[*tls_files("lineage", server.active_tls), "-p", str(port)],
        ports=[_tcp_port("http", port)],
        env=merged_env(env, server.env, [config]),
        volumeMounts=[*mounts, *mounts_of(volumes)],
        readinessProbe={"tcpSocket": {"port": port}, "initialDelaySeconds": 10, "periodSeconds": 10},
    )


def _feast(server: Server, subcommand: str) -> list[str]:
    return ["feast", *(("--log-level", server.log_level.upper()) if server.log_level else ()), subcommand]


def _all_addresses(store: Store, role: str) -> list[str]:
    """Return the arguments with which a server listens. The online and offline servers put the host into a URL."""
    in_ipv6 = "[::]" if role in ("online", "offline") else "::"
    return ["-h", in_ipv6 if store.extensions.ipv6 else "0.0.0.0"]


def _tcp_port(name: str, number: int) -> Object:
    return {"name": name, "containerPort": number, "protocol": "TCP"}


def inherited(servers: list[Object]) -> Object:
    """Return the `env`, `envFrom` and `volumeMounts` of a container that needs the credentials of those servers."""
    return {
        "env": merged_env(*(server.get("env") for server in servers)),
        "envFrom": [source for server in servers for source in server.get("envFrom", ())],
        "volumeMounts": merged_mounts(*(server.get("volumeMounts", ()) for server in servers)),
    }


def init_containers(store: Store, facts: Facts, config: Object, volumes: list[Volume]) -> list[Object]:
    if store.spec.services.disable_init_containers:
        return []
    git, secret = store.source.git, config["valueFrom"]["secretKeyRef"]
    # The git settings name these variables in place of credentials, which are in the configuration's Secret.
    logins = [{"name": it, "valueFrom": {"secretKeyRef": secret | {"key": it}}} for it in store.credentials.variables]
    # Until a release has looked the commit up, the ref stands in for it.
    pin = [{"name": COMMIT, "value": git.ref or "HEAD"}] if git and store.release else []
    common = {"image": init_image(store, facts), "resources": _resources(store)}
    fetching = filled(
        name="feast-init",
        **common,
        command=["bash", "-c"],
        args=init_arguments(store),
        workingDir=store.data_root,
        env=merged_env([config], logins, git.env if git else None, pin),
        envFrom=git and git.env_from,
        volumeMounts=mounts_of(volumes),
    )
    own = inherited([server.dump() for server in store.data_servers])
    own["volumeMounts"] += mounts_of(volumes)
    applying = filled(name="feast-apply", **common, command=["feast", "apply"], workingDir=store.repo_dir, **own)
    return [fetching, applying] if store.applies_on_start else [fetching]


def _resources(store: Store) -> Object:
    """Return the resources of the init containers, which are a server's if every server has some.

    A quota then insists on them, and the pod's total stays the same.
    """
    if not all(server.resources for server in store.data_servers):
        return {}
    return without(store.servers.get("online", store.data_servers[0]).resources or {}, "claims")


def add_packages(pod: Object, store: Store) -> None:
    """Give the servers' finished pod what `extensions.python` names: the paths to import, and the installer."""
    python = store.python
    if not (python.paths or python.requirements):
        return
    paths, folder = verbatim(":".join(store.import_paths)), _PACKAGES_DIR if python.requirements else None
    for container in (it for it in all_containers(pod) if it["name"] in ("feast-apply", *store.servers)):
        variables = {"FEAST_RUNTIME_PATHS": paths, "FEAST_RUNTIME_PACKAGES": folder}
        if SCRIPT not in container.get("command", ()):  # No launcher puts them on its path.
            own = (it.get("value") for it in container.get("env", ()) if it["name"] == "PYTHONPATH")
            variables["PYTHONPATH"] = ":".join(filter(None, [*own, folder and f"{folder}/site", paths]))
        container["env"] = merged_env(container.get("env"), as_env(variables))
        container["volumeMounts"] += [{"name": _PACKAGES_VOLUME, "mountPath": folder}] if folder else []
    if python.requirements:
        _add_installer(pod, store, python.requirements)


def _add_installer(pod: Object, store: Store, requirements: str | list[str]) -> None:
    wanted = compact_json(requirements if isinstance(requirements, list) else store.in_pod(requirements))
    env = as_env({"FEAST_RUNTIME_PACKAGES": _PACKAGES_DIR, "FEAST_RUNTIME_REQUIREMENTS": verbatim(wanted)})
    installer = filled(
        name=INSTALLER,
        **like_main_server(pod, store),
        command=["python3", f"{RUNTIME_DIR}/feast_packages.py"],
        env=[*env, {"name": LOCK}] if store.release else env,
        envFrom=store.python.env_from,
    )
    preparing = pod.setdefault("initContainers", [])
    preparing.insert(next((index for index, it in enumerate(preparing, 1) if it["name"] == "feast-init"), 0), installer)
    pod["volumes"].append({"name": _PACKAGES_VOLUME, "emptyDir": {}})
