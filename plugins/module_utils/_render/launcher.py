"""Start the servers through the launcher. This comes after `podPatch`, so that a patch cannot lose a part of it."""

from __future__ import annotations

from .._data import Object, dig
from .._errors import Problem, SpecError, dotted
from .._spec import launcher
from .._spec.quantity import magnitude
from .._spec.store import Store
from .runtime.delivery import MOUNT, SERVERS, VOLUME, runtime_config_map, runtime_volume

_DRAIN = 10
"""Seconds for which a server goes on after SIGTERM, while Services and ingress controllers stop sending to it."""

# After draining, a server gives the requests that it has begun 30 s.
_GRACE = _DRAIN + 35


def launch_servers(objects: list[Object], store: Store) -> None:
    """Add the runtime to the objects, and change their Deployments in place."""
    if not launcher.is_on(store):
        return
    for item in objects:
        if item["kind"] == "Deployment":
            is_main = item["metadata"]["name"] == store.id.child()
            _launch(item["spec"]["template"]["spec"], list(store.servers) if is_main else ["lineage"], store)
    objects.append(runtime_config_map(store, SERVERS))


def _launch(pod: Object, roles: list[str], store: Store) -> None:
    servers = [container for container in pod["containers"] if container["name"] in roles]
    _check_room(pod, servers)
    ours = [server for server in servers if server["name"] not in launcher.own_commands(store)]
    # A server that ignores SIGTERM would only sit out a longer grace period.
    if len(ours) == len(servers):
        pod.setdefault("terminationGracePeriodSeconds", _GRACE)
    drain = min(_DRAIN, pod.get("terminationGracePeriodSeconds", _GRACE) // 3)
    pod["volumes"] = [*pod.get("volumes", ()), runtime_volume(store, SERVERS)]
    for server in servers:
        server["volumeMounts"] = [*server.get("volumeMounts", ()), MOUNT]
    for server in ours:
        server["command"] = [*launcher.START, *_options(store, server, drain), *server["command"]]


def _options(store: Store, server: Object, drain: int) -> list[str]:
    options = [f"--drain={drain}"]
    if server["name"] != "lineage" and launcher.needs_token_check(store):
        options.append(launcher.CHECK_TOKENS)
    # A container can read its own CPU limit, but not its request.
    if server["name"] == "online" and (request := dig(server, "resources", "requests", "cpu")):
        options.append(f"--cpus={magnitude(request):g}")
    return options


def _check_room(pod: Object, servers: list[Object]) -> None:
    paths = (mount["mountPath"].rstrip("/") for server in servers for mount in server.get("volumeMounts", ()))
    if launcher.RUNTIME_DIR in paths or any(volume["name"] == VOLUME for volume in pod.get("volumes", ())):
        text = f"the volume name {VOLUME} and the path {launcher.RUNTIME_DIR} are the launcher's; choose others"
        raise SpecError([Problem(dotted("spec.services.volumes"), text)])
