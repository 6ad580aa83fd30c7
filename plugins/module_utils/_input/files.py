"""Files and folders of manifests, in the encodings that editors and shells save them in."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._errors import InputError
from . import limits
from .manifest_text import Decrypt

_SUFFIXES = (".yaml", ".yml", ".json")
_VAULT_HEADER = "$ANSIBLE_VAULT;"


def read_source(source: str, search: Sequence[Path], decrypt: Decrypt) -> Iterator[tuple[str, str]]:
    """Yield the name and text of a file, or of each manifest directly in a folder."""
    try:
        if "\n" in source:
            raise InputError("src: holds several lines, so it is no path; give a manifest's text as definition")
        path = find(source, search, "src")
        if not path.is_dir():
            yield source, _read(path, source, decrypt)
            return
        files = sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".") and not file.is_dir()
        )
        if not files:
            raise InputError(f"src: the folder {source} holds no .yaml, .yml or .json file; name one that does")
        for file in files:
            name = str(Path(source, file.name))
            yield name, _read(file, name, decrypt)
    except OSError as error:
        raise InputError(f"src: cannot read {error.filename}: {error.strerror}; check its path and mode") from error


def find(source: str, search: Sequence[Path], option: str) -> Path:
    """Return the first of the places that has the option's path."""
    path = os.path.expanduser(source)  # noqa: PTH111 - Path's own raises for an unknown user.
    candidates = dict.fromkeys(folder / path for folder in search)
    for candidate in candidates:
        if candidate.exists():
            return candidate
    raise InputError(f"{option}: there is no {' or '.join(map(str, candidates))} on the controller; correct the path")


def _read(path: Path, name: str, decrypt: Decrypt) -> str:
    with path.open("rb") as file:
        content = file.read(limits.MAX_BYTES + 1)
    if len(content) > limits.MAX_BYTES:
        raise limits.too_large(name)
    text = _decode(content, name)
    if not text.startswith(_VAULT_HEADER):
        return text
    try:
        content = decrypt(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return _decode(content, name)


def _decode(content: bytes, name: str) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: is neither UTF-8 nor UTF-16; save the file as UTF-8") from None
    # Files joined with `cat` keep the mark of each part.
    return text.replace("\n\ufeff", "\n")
