"""Prepares a store's `feast` commands: an apply starts through the guard, and materializing gets its settings."""

from __future__ import annotations

import base64
import bz2
from collections.abc import Iterable, Sequence

from .._data import Object, compact_json, filled
from .._spec.launcher import SCRIPT, START
from .._spec.release import writes_definitions
from .._spec.sharing import materializes, script_only_materializes
from .._spec.store import Store
from .objects import verbatim
from .runtime import MOUNT, SERVERS, files_of, mounts_file

MARK = "feast-apply: "
"""Starts the line in which the guard says what it has left undone."""

REFUSED = 3
"""The exit status of a strict apply that has changed nothing."""

_SETTINGS = "FEAST_RUNTIME_APPLY"
_GUARD = "feast_runtime/guard.py"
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
    if has_guard(pod):
        return ["env", f"{_SETTINGS}={settings}", *START]
    packed = base64.b64encode(bz2.compress(compact_json(files_of(SERVERS)).encode())).decode()
    return ["env", f"{_SETTINGS}={settings}", "python3", "-I", "-S", "-c", _UNPACK, packed]


def has_guard(pod: Object) -> bool:
    return mounts_file(pod, _GUARD)


def _settings(store: Store, **more: object) -> str:
    settings = filled(**{"consent": list(store.allow_deletion), "is_demo": store.has_demo or None, **more})
    return compact_json(settings) if settings else ""


_PROGRAM = "feast_materialize/command.py"
_LOOKBACK = "FEAST_RUNTIME_LOOKBACK"


def has_program(pod: Object) -> bool:
    """Say whether a pod materializes with our program. Held pods may be from before it, and run Feast's own."""
    return mounts_file(pod, _PROGRAM)


def variables(store: Store) -> dict[str, str]:
    """Return the program's settings. Commands get them and servers do not, so that a change restarts no pod."""
    return {} if (seconds := store.extensions.lookback) is None else {_LOOKBACK: str(seconds)}


def assignments(store: Store) -> list[str]:
    """Return the same as arguments of `env`, for a command in the serving pod."""
    return [f"{name}={value}" for name, value in variables(store).items()]


def only_materializes(container: Object) -> bool:
    """Say whether a container of a scheduled job materializes through the launcher, and does nothing else."""
    if SCRIPT not in (command := container.get("command", [])):
        return False
    if "feast" in (words := command[command.index(SCRIPT) :]):
        return materializes(words[words.index("feast") + 1 :])
    return script_only_materializes(words[-1])
