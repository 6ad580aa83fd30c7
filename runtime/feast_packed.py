"""Importing this lets Python find our packages, which reach a pod packed into one file beside it."""

from __future__ import annotations

import bz2
import json
import sys
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path

_FOLDER = Path(__file__).parent
_PACKED = _FOLDER / "packages.json.bz2"


@cache
def files() -> dict[str, str]:
    """Return the text of this file and of the packages' files, by path. Where they were sent to, they lie unpacked."""
    unpacked = [Path(__file__), *_FOLDER.glob("feast_*/*.py")]
    found = {str(it.relative_to(_FOLDER)): it.read_text(encoding="utf-8") for it in unpacked}
    return found | (json.loads(bz2.decompress(_PACKED.read_bytes())) if _PACKED.exists() else {})


class _Importer(SourceFileLoader):
    """Loads a packed file as if it lay in this folder."""

    @classmethod
    def find_spec(cls, name: str, _path: object = None, _target: object = None, /) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        paths = (str(_FOLDER / it) for it in (f"{stem}.py", f"{stem}/__init__.py") if it in files())
        return next((spec_from_file_location(name, path, loader=cls(name, path)) for path in paths), None)

    def get_data(self, path: str) -> bytes:
        return files()[str(Path(path).relative_to(_FOLDER))].encode()


if _PACKED.exists():
    files()  # Or an import that unpacking needs would ask for them again.
    sys.meta_path.insert(0, _Importer)
