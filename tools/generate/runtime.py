"""Packs the files of `runtime/` into Python modules, the only form that reaches a module's payload."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "runtime"

_PACKS = "plugins/module_utils/_render/runtime"
_QUOTES = "'''"
_HEAD = '''"""The files of `runtime/` {}, by path. `make generate` writes this; edit those."""

from __future__ import annotations

FILES = {{
'''


def files() -> Iterator[tuple[str, str]]:
    """Yield each module with its text. Earlier editions stay as they are, for stores that have not been upgraded."""
    newest = max(int(path.stem.removeprefix("edition_")) for path in (SOURCE.parent / _PACKS).glob("edition_*.py"))
    steps = {SOURCE / "feast_step.py", SOURCE / "feast_backup.py", *(SOURCE / "feast_steps").glob("*.py")}
    probe = {*(SOURCE / "feast_probe").glob("*.py")}
    yield f"{_PACKS}/probe.py", _packed("that the probe sends to a pod", probe)
    yield f"{_PACKS}/edition_{newest}.py", _packed("as this edition has them", {*SOURCE.rglob("*.py")} - steps - probe)
    yield f"{_PACKS}/steps.py", _packed("that only releases and backups run", steps)


def _packed(which: str, paths: Iterable[Path]) -> str:
    entries = []
    for path in sorted(paths):
        text = path.read_text().replace("\\", "\\\\").replace(_QUOTES, r"\'\'\'")
        entries.append(f'    "{path.relative_to(SOURCE).as_posix()}": {_QUOTES}\\\n{text}{_QUOTES},\n')
    return "".join([_HEAD.format(which), *entries, "}\n"])
