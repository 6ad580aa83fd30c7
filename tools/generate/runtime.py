"""Packs the files of `runtime/` into one Python module, the only form that reaches a module's payload."""

from __future__ import annotations

from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "runtime"

_PACKS = "plugins/module_utils/_render/runtime"
_QUOTES = "'''"
_HEAD = '''"""The files of `runtime/` as this edition has them, by path. `make generate` writes this; edit those."""

from __future__ import annotations

FILES = {
'''


def target() -> str:
    """Return the newest pack's module. Earlier ones stay as they are, for stores that have not been upgraded."""
    newest = max(int(path.stem.removeprefix("edition_")) for path in (SOURCE.parent / _PACKS).glob("edition_*.py"))
    return f"{_PACKS}/edition_{newest}.py"


def render() -> str:
    entries = []
    for path in sorted(SOURCE.rglob("*.py")):
        text = path.read_text().replace("\\", "\\\\").replace(_QUOTES, r"\'\'\'")
        entries.append(f'    "{path.relative_to(SOURCE).as_posix()}": {_QUOTES}\\\n{text}{_QUOTES},\n')
    return "".join([_HEAD, *entries, "}\n"])
