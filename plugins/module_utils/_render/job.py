"""A Job that runs Feast commands with all that the servers have, in a pod of its own."""

from __future__ import annotations

from collections.abc import Sequence

from .._data import Object, dig, filled, present, without
from .._labels import NAME, is_reserved
from .._spec.launcher import START
from .._spec.store import FILES, Store
from .commands import variables
from .containers import CONFIG_VARIABLE, merged_env, merged_mounts
from .init_script import at_ref
from .objects import verbatim
from .packages import INSTALLER
from .runtime import MOUNT

JOB_OF = "feast.dev/job-of"
"""Names the store on a Job's pods. With the name label, the store's Services would send requests to them."""

NOW = "@now"
"""An argument that stands for the time at which its command starts."""

# Rules that keep replicas apart could leave a Job with no node at all.
_AMONG_REPLICAS = ("affinity", "topologySpreadConstraints")
_ROLLOUT_ANNOTATIONS = ("feast.dev/", "kubectl.kubernetes.io/")
_WITH_TIME = f"""for word; do
  shift
  if [[ $word == {NOW} ]]; then word=`date -u +%Y-%m-%dT%H:%M:%S+00:00`; fi
  set -- "$@" "$word"
done
exec feast "$@"
"""


def feast_command(arguments: Sequence[str]) -> list[str]:
    return ["bash", "-c", _WITH_TIME, "feast", *arguments] if NOW in arguments else ["feast", *arguments]


def launching(pod: Object) -> Sequence[str]:
    """Return the words that start a command through the launcher. Held pods may be from before there was one."""
    return START if MOUNT in pod["containers"][0].get("volumeMounts", ()) else ()


def is_exec(container: Object) -> bool:
    """Say whether a container only starts a command in the serving pod."""
    return bool(container.get("command", [])[:2] == ["kubectl", "exec"])


def main_server(store: Store) -> str:
    """Return the role, and so the container, whose image is the likeliest to have every store's driver."""
    return "online" if "online" in store.servers else next(iter(store.servers))


def command_container(index: int) -> str:
    return f"feast-{index}"


def job_spec(
    store: Store,
    deployment: Object,
    commands: Sequence[Sequence[str]],
    *,
    resources: Object | None = None,
    deadline: int | None = None,
    git_ref: str | None = None,
    start: Sequence[str] | None = None,
) -> Object:
    """Return the spec of a Job that runs Feast commands for the store.

    `commands` are lists of Feast's arguments, run in turn and never retried. `start` are the words before each.

    `deployment` is that of the servers, rendered or live. It already has what the cluster's facts decide: images,
    the configuration's Secret, trusted certificates and hardening. `private_stores` must be empty for each command.
    """
    template = deployment["spec"]["template"]
    serving, worker = template["spec"], _worker(store, template["spec"], resources)
    start = launching(serving) if start is None else start
    *first, last = (
        {"name": command_container(index), **worker, "command": [verbatim(it) for it in (*start, *command)]}
        for index, command in enumerate(map(feast_command, commands))
    )
    containers = [*_preparing(store, serving, worker, git_ref), *first]
    pod = filled(
        **without(serving, "initContainers", "containers", "volumes", "restartPolicy", *_AMONG_REPLICAS),
        restartPolicy="Never",
        initContainers=containers,
        containers=[last],
        volumes=_volumes(store, serving, [*containers, last]),
        affinity=present(nodeAffinity=dig(serving, "affinity", "nodeAffinity")),
    )
    # Labels and annotations can be what gives a pod its cloud identity, or its credentials.
    metadata = filled(
        labels={**without(template["metadata"]["labels"], NAME), JOB_OF: store.id.name},
        annotations={
            key: value
            for key, value in template["metadata"].get("annotations", {}).items()
            if not key.startswith(_ROLLOUT_ANNOTATIONS)
        },
    )
    for section, entries in store.extensions.job_pods or ():
        if allowed := {key: value for key, value in entries.items() if not is_reserved(key)}:
            metadata[section] = metadata.get(section, {}) | allowed
    return present(backoffLimit=0, activeDeadlineSeconds=deadline, template={"metadata": metadata, "spec": pod})


def claims_of(spec: Object) -> list[str]:
    """Return the claims that a Job mounts, which are the user's own."""
    claims = (dig(it, "persistentVolumeClaim", "claimName") for it in spec["template"]["spec"].get("volumes", ()))
    return list(filter(None, claims))


def follow_claims(spec: Object, store: Store, *, required: bool = False) -> None:
    """Send a Job that mounts a claim to the servers' node, as most volumes attach to one node at a time.

    By default it is only a preference: the claim may be shared, or no server may be running.
    """
    if not claims_of(spec):
        return
    term = {"labelSelector": {"matchLabels": {NAME: store.id.name}}, "topologyKey": "kubernetes.io/hostname"}
    rule: Object = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
    if required:
        rule = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    spec["template"]["spec"].setdefault("affinity", {})["podAffinity"] = rule


def stop_promptly(spec: Object) -> None:
    """Give the pod of a Job a short grace period. It has no request to finish, and its init script ignores SIGTERM."""
    spec["template"]["spec"]["terminationGracePeriodSeconds"] = 5


def _worker(store: Store, serving: Object, resources: Object | None) -> Object:
    """Return the container that runs a Job's commands.

    With no resources given, it gets as much as the server: a quota may insist on some.
    """
    servers = [it for it in serving["containers"] if it["name"] in store.servers and it["name"] != "ui"]
    main = next(it for it in serving["containers"] if it["name"] == main_server(store))
    settings = [{"name": name, "value": value} for name, value in variables(store).items()]
    env = merged_env(*(server.get("env") for server in servers), settings)
    mounts = merged_mounts(*(server.get("volumeMounts", ()) for server in servers))
    return filled(
        **{key: main.get(key) for key in ("image", "imagePullPolicy", "workingDir", "securityContext")},
        # Only an image with no init container before it may need to decode the configuration itself.
        env=[it for it in env if it["name"] != CONFIG_VARIABLE or store.spec.services.disable_init_containers],
        envFrom=[source for server in servers for source in server.get("envFrom", ())],
        resources=resources or main.get("resources"),
        volumeMounts=_without_keys(store, mounts),
    )


def _preparing(store: Store, serving: Object, worker: Object, git_ref: str | None) -> list[Object]:
    """Return the servers' init containers for a Job, without the one that applies the repository.

    The user's own come along, as one may be a database's proxy.
    """

    def fetching(container: Object) -> Object:
        return filled(args=git_ref and at_ref(container["args"], git_ref), resources=worker.get("resources"))

    return [
        filled(
            **container
            | (fetching(container) if container["name"] == "feast-init" else {})
            | (filled(resources=worker.get("resources")) if container["name"] == INSTALLER else {})
            | {"volumeMounts": _without_keys(store, container.get("volumeMounts", []))}
        )
        for container in serving.get("initContainers", ())
        if container["name"] != "feast-apply"
    ]


def _without_keys(store: Store, mounts: list[Object]) -> list[Object]:
    """Return the mounts without the servers' private keys. A Job serves nothing, and may run a pull request's code."""
    keys = {f"{role}-tls" for role, server in store.servers.items() if server.active_tls}
    return [mount for mount in mounts if mount["name"] not in keys]


def _volumes(store: Store, serving: Object, containers: list[Object]) -> list[Object]:
    """Return the volumes that a Job's containers mount, with an emptyDir in place of each store's claim.

    The stores' claims stay with the servers: the commands do not touch them, but their paths must exist.
    """
    mounted = {mount["name"] for container in containers for mount in container.get("volumeMounts", ())}
    claims = {store.id.child(role) for role in store.claims}
    return [
        {"name": volume["name"], "emptyDir": {}}
        if volume["name"] in claims or dig(volume, "persistentVolumeClaim", "claimName") == store.id.child(FILES)
        else volume
        for volume in serving.get("volumes", ())
        if volume["name"] in mounted
    ]
