"""How a store's `feast` commands run: the words that start them, and the Job that has all that the servers have.

An apply starts through the guard, and materializing gets its settings.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._data import Object, compact_json, dig, filled, present, without
from .._labels import NAME
from .._spec.launcher import SCRIPT, START
from .._spec.release import writes_definitions
from .._spec.sharing import materializes, script_only_materializes
from .._spec.store import FILES, Store
from .containers import CONFIG_VARIABLE, INSTALLER, inherited, like_main_server
from .init_script import at_ref
from .objects import as_env, claims_in, merged_env, preferring, unreserved, verbatim, with_servers
from .runtime import MOUNT, SERVERS, files_of, has_runtime, packed

MARK = "feast-apply: "
"""Starts the line in which the guard says what it has left undone."""

REFUSED = 3
"""The exit status of a strict apply that has changed nothing."""

JOB_OF = "feast.dev/job-of"
"""Names the store on a Job's pods. With the name label, the store's Services would send requests to them."""

NOW = "@now"
"""An argument that stands for the time at which its command starts."""

_SETTINGS, _LOOKBACK = "FEAST_RUNTIME_APPLY", "FEAST_RUNTIME_LOOKBACK"
_ROLLOUT_ANNOTATIONS = ("feast.dev/", "kubectl.kubernetes.io/")
_WITH_TIME = f"""for word; do
  shift
  if [[ $word == {NOW} ]]; then word=`date -u +%Y-%m-%dT%H:%M:%S+00:00`; fi
  set -- "$@" "$word"
done
exec feast "$@"
"""
# A pod can write to /dev/shm even if its root is read-only.
_UNPACK = """import base64, bz2, json, pathlib, runpy, sys, tempfile
with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
    for name, text in json.loads(bz2.decompress(base64.b64decode(sys.argv.pop(1)))).items():
        pathlib.Path(folder, name).parent.mkdir(exist_ok=True)
        pathlib.Path(folder, name).write_text(text)
    sys.path.insert(0, folder)
    runpy.run_path(folder + "/feast_launcher.py", run_name="__main__")
"""


def guard_containers(containers: Iterable[Object], store: Store) -> None:
    """Change in place those containers that apply. Their pod must have the runtime's volume."""
    for container in (it for it in containers if it.get("command") and writes_definitions([it])):
        if SCRIPT not in container["command"]:
            container["command"] = [*START, *container["command"]]
        if MOUNT not in container.get("volumeMounts", ()):
            container["volumeMounts"] = [*container.get("volumeMounts", ()), MOUNT]
        if settings := _settings(store):
            container["env"] = [*container.get("env", ()), {"name": _SETTINGS, "value": verbatim(settings)}]


def in_server(store: Store) -> list[str]:
    """Return the words for a CronJob that come before a command which it runs in a server's container."""
    return ["env", f"{_SETTINGS}={verbatim(_settings(store, is_guest=True))}", *assignments(store), *START]


def strictly(store: Store, pod: Object, consent: Sequence[str]) -> list[str]:
    """Return the words before a command that is to fail where another would keep something.

    Held pods may be from before the guard, and so may the Jobs that are made from them. The words then carry its files.
    """
    settings = _settings(store, consent=[*store.allow_deletion, *consent], is_strict=True)
    if has_runtime(pod):
        return ["env", f"{_SETTINGS}={settings}", *START]
    return ["env", f"{_SETTINGS}={settings}", "python3", "-I", "-S", "-c", _UNPACK, packed(files_of(SERVERS))]


def _settings(store: Store, **more: object) -> str:
    settings = filled(**{"consent": list(store.allow_deletion), "is_demo": store.has_demo or None, **more})
    return compact_json(settings) if settings else ""


def _variables(store: Store) -> dict[str, str]:
    """Return the settings of materializing. Commands get them and servers do not, so that a change restarts no pod."""
    return {} if (seconds := store.extensions.lookback) is None else {_LOOKBACK: str(seconds)}


def assignments(store: Store) -> list[str]:
    """Return the same as arguments of `env`, for a command in the serving pod."""
    return [f"{name}={value}" for name, value in _variables(store).items()]


def only_materializes(container: Object) -> bool:
    """Say whether a container of a scheduled job materializes through the launcher, and does nothing else."""
    if SCRIPT not in (command := container.get("command", [])):
        return False
    if "feast" in (words := command[command.index(SCRIPT) :]):
        return materializes(words[words.index("feast") + 1 :])
    return script_only_materializes(words[-1])


def feast_command(arguments: Sequence[str]) -> list[str]:
    return ["bash", "-c", _WITH_TIME, "feast", *arguments] if NOW in arguments else ["feast", *arguments]


def launching(pod: Object) -> Sequence[str]:
    """Return the words that start a command through the launcher. Held pods may be from before there was one."""
    return START if MOUNT in pod["containers"][0].get("volumeMounts", ()) else ()


def is_exec(container: Object) -> bool:
    """Say whether a container only starts a command in the serving pod."""
    return bool(container.get("command", [])[:2] == ["kubectl", "exec"])


def command_container(index: int) -> str:
    return f"feast-{index}"


def job_spec(
    store: Store,
    deployment: Object,
    commands: Sequence[Sequence[str]] = ((),),
    *,
    resources: Object | None = None,
    deadline: int | None = None,
    git_ref: str | None = None,
    start: Sequence[str] | None = None,
) -> Object:
    """Return the spec of a Job that runs Feast commands for the store.

    `commands` are lists of Feast's arguments, run in turn and never retried. `start` are the words before each. By
    default there is one container, in which the caller puts a program.

    `deployment` is that of the servers, rendered or live. It already has what the cluster's facts decide: images,
    the configuration's Secret, trusted certificates and hardening. `private_stores` must be empty for each command.
    """
    template = deployment["spec"]["template"]
    serving, worker = template["spec"], _worker(store, template["spec"], resources)
    start = launching(serving) if start is None else start
    # The user's own init containers come along, as one may be a database's proxy.
    containers = [
        _preparing(store, container, worker.get("resources"), git_ref)
        for container in serving.get("initContainers", ())
        if container["name"] != "feast-apply"
    ]
    for index, command in enumerate(map(feast_command, commands)):
        words = [verbatim(it) for it in (*start, *command)]
        containers.append({"name": command_container(index), **worker, "command": words})
    own = {
        "restartPolicy": "Never",
        # It has no request to finish, and its init script ignores SIGTERM.
        "terminationGracePeriodSeconds": 5,
        "initContainers": containers[:-1],
        "containers": containers[-1:],
        "volumes": _volumes(store, serving, containers),
        # Rules that keep replicas apart could leave a Job with no node at all.
        "affinity": present(nodeAffinity=dig(serving, "affinity", "nodeAffinity")),
        "topologySpreadConstraints": None,
    }
    template = {"metadata": _metadata(store, template["metadata"]), "spec": filled(**serving | own)}
    spec = present(backoffLimit=0, activeDeadlineSeconds=deadline, template=template)
    follow_claims(spec, store)
    return spec


def follow_claims(spec: Object, store: Store, *, required: bool = False) -> None:
    """Send a Job that mounts a claim to the servers' node, as most volumes attach to one node at a time.

    By default it is only a preference: the claim may be shared, or no server may be running.
    """
    if claims_in(pod := spec["template"]["spec"]):
        term = with_servers(store)
        rule = {"requiredDuringSchedulingIgnoredDuringExecution": [term]} if required else preferring(term)
        pod.setdefault("affinity", {})["podAffinity"] = rule


def _metadata(store: Store, of_servers: Object) -> Object:
    """Return the pod's labels and annotations. The servers' can be what gives it its cloud identity or credentials."""
    annotations = of_servers.get("annotations", {})
    metadata = {
        "labels": {**without(of_servers["labels"], NAME), JOB_OF: store.id.name},
        "annotations": {key: it for key, it in annotations.items() if not key.startswith(_ROLLOUT_ANNOTATIONS)},
    }
    for section, entries in store.extensions.job_pods or ():
        metadata[section] |= unreserved(entries)
    return filled(**metadata)


def _worker(store: Store, serving: Object, resources: Object | None) -> Object:
    """Return the container that runs a Job's commands.

    With no resources given, it gets as much as the server: a quota may insist on some.
    """
    own = inherited([it for it in serving["containers"] if it["name"] in store.servers and it["name"] != "ui"])
    # Only an image with no init container before it may need to decode the configuration itself.
    env = [it for it in own["env"] if it["name"] != CONFIG_VARIABLE or store.spec.services.disable_init_containers]
    own["env"] = merged_env(env, as_env(_variables(store)))
    own["volumeMounts"] = _without_keys(store, own["volumeMounts"])
    return filled(**like_main_server(serving, store) | filled(resources=resources) | own)


def _preparing(store: Store, container: Object, resources: Object | None, git_ref: str | None) -> Object:
    """Return one of the servers' init containers as a Job runs it."""
    own: Object = {"volumeMounts": _without_keys(store, container.get("volumeMounts", []))}
    if resources and container["name"] in ("feast-init", INSTALLER):
        own["resources"] = resources
    if git_ref and container["name"] == "feast-init":
        own["args"] = at_ref(container["args"], git_ref)
    return filled(**container | own)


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
