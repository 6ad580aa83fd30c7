"""How pods get the settings of the program in `runtime/feast_materialize/`, and which pods run nothing but that."""

from __future__ import annotations

from .._data import Object
from .._spec.launcher import SCRIPT
from .._spec.materializing import lookback, materializes, script_only_materializes
from .._spec.store import Store
from .runtime import mounts_file

_PROGRAM = "feast_materialize/command.py"
_LOOKBACK = "FEAST_RUNTIME_LOOKBACK"


def has_program(pod: Object) -> bool:
    """Say whether a pod materializes with our program. Held pods may be from before it, and run Feast's own."""
    return mounts_file(pod, _PROGRAM)


def variables(store: Store) -> dict[str, str]:
    """Return the program's settings. Commands get them and servers do not, so that a change restarts no pod."""
    return {} if (seconds := lookback(store)) is None else {_LOOKBACK: str(seconds)}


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
