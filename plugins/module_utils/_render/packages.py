"""Gives a store's pods what `extensions.python` names: an init container that installs, and the paths to import."""

from __future__ import annotations

from .._data import Object, compact_json, filled
from .._spec.launcher import RUNTIME_DIR, SCRIPT
from .._spec.store import Store
from .containers import merged_env
from .objects import verbatim

INSTALLER = "feast-packages"
"""The init container. What it prints, and its termination message, start with that name."""

LOCK = "FEAST_RUNTIME_LOCK"
"""Its variable with the lock that a release has made. It has no value until then."""

_FOLDER = "/opt/feast-packages"
_MOUNT = {"name": "feast-runtime-packages", "mountPath": _FOLDER}
_PACKAGES = {"name": "FEAST_RUNTIME_PACKAGES", "value": _FOLDER}


def add_packages(pod: Object, store: Store, main: str) -> None:
    """Change the servers' finished pod in place. The installer is made like the server `main`, whose image it has."""
    if not (python := store.extensions.python):
        return
    preparing = pod.get("initContainers", [])
    added = [{"name": "FEAST_RUNTIME_PATHS", "value": verbatim(":".join(store.import_paths))}] if python.paths else []
    added += [_PACKAGES] if python.requirements else []
    for container in (it for it in (*preparing, *pod["containers"]) if it["name"] in ("feast-apply", *store.servers)):
        container["env"] = merged_env(container.get("env"), added, _without_launcher(container, store))
        container["volumeMounts"] += [_MOUNT] * bool(python.requirements)
    if not python.requirements:
        return
    server = next(it for it in pod["containers"] if it["name"] == main)
    place = next((index + 1 for index, it in enumerate(preparing) if it["name"] == "feast-init"), 0)
    requirements = python.requirements if isinstance(python.requirements, list) else store.in_pod(python.requirements)
    env = [
        _PACKAGES,
        {"name": "FEAST_RUNTIME_REQUIREMENTS", "value": verbatim(compact_json(requirements))},
        *[{"name": LOCK}] * bool(store.release),
    ]
    shared = ("image", "imagePullPolicy", "workingDir", "resources", "securityContext", "volumeMounts")
    installer = filled(
        name=INSTALLER,
        **{key: server.get(key) for key in shared},
        command=["python3", f"{RUNTIME_DIR}/feast_packages.py"],
        env=env,
        envFrom=python.env_from,
    )
    pod["initContainers"] = [*preparing[:place], installer, *preparing[place:]]
    pod["volumes"].append({"name": _MOUNT["name"], "emptyDir": {}})


def _without_launcher(container: Object, store: Store) -> list[Object]:
    """Return the variable by which a server finds them if no launcher puts them on its path."""
    if SCRIPT in container.get("command", ()):
        return []
    own = [it["value"] for it in container.get("env", ()) if it["name"] == "PYTHONPATH" and it.get("value")]
    folders = [*own, *[f"{_FOLDER}/site"] * bool(store.python.requirements), *map(verbatim, store.import_paths)]
    return [{"name": "PYTHONPATH", "value": ":".join(folders)}] * bool(folders)
