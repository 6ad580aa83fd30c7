"""Finds the files that `src` names, and reads them in the encodings that editors and shells save them in."""

from __future__ import annotations

import glob
import itertools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from .._errors import InputError
from . import kustomize, limits, strays
from .manifest_text import Decrypt

_SUFFIXES = (".yaml", ".yml", ".json")
_PROSE = (".md", ".rst")
_SAMPLE_BYTES = 2**16
_VAULT_HEADER = "$ANSIBLE_VAULT;"
_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_SAVE_IT = "save the manifests to a file, and give its path"


def locate(source: str, search: Sequence[Path]) -> tuple[dict[str, Path], dict[str, Path] | None]:
    """Return the files and folders that one entry of `src` stands for, by name.

    If it is a pattern, also return the files that it matches and that are not named as manifests are.
    """
    if "\n" in source:
        raise InputError("src: holds several lines, so it is no path; give a manifest's text as definition")
    if re.match(r"[a-z][a-z0-9+.-]*://", source):
        raise InputError(
            "src: takes a path, and no URL; download the file, or set definition (for the role: "
            "featurestore_definition) to \"{{ lookup('ansible.builtin.url', 'https://...', split_lines=false) }}\""
        )
    if source in _STANDARD_INPUT:
        raise InputError(f"src: Ansible gives its tasks no standard input, so nothing can be piped in; {_SAVE_IT}")
    try:
        return {source: find(source, search, "src")}, None
    except InputError:
        if glob.escape(source) == source:
            raise
    return _matches(source, search)


def find(source: str, search: Sequence[Path], option: str) -> Path:
    """Return the first of the places that has the option's path."""
    candidates = dict.fromkeys(folder / expanded(source) for folder in search)
    for candidate in candidates:
        if candidate.exists():
            return candidate
    remedy = "correct the path"
    if any(it.name and any(it.parent.glob(f"{glob.escape(it.name)} *")) for it in candidates):
        remedy = f"if -e has cut it at a space, quote it twice: -e \"featurestore_{option}='my folder'\""
    raise InputError(f"{option}: there is no {' or '.join(map(str, candidates))} on the controller; {remedy}")


def contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the files directly in a folder that may be manifests, and its sub-folders. Hidden ones do not count."""
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return list(filter(_is_manifest, entries)), [entry for entry in entries if entry.is_dir()]


def is_misnamed(path: Path) -> bool:
    """Say whether a file is passed over for its name, such as `a.yaml.bak`, and may hold a store."""
    if not path.is_file() or path.name.startswith(".") or path.suffix.lower() in (*_SUFFIXES, *_PROSE):
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_SAMPLE_BYTES)
    except OSError:
        return True
    text = start.decode(json.detect_encoding(start), errors="replace")
    return text.startswith(_VAULT_HEADER) or strays.may_hold_store(text)


def read_file(path: Path, name: str, decrypt: Decrypt) -> str:
    with path.open("rb") as file:
        content = file.read(limits.MAX_BYTES + 1)
    if not content and path.is_fifo():
        raise InputError(
            f"src: the pipe {name} is empty. Its command has failed, or it holds Secrets, for which the role reads "
            f"the input a second time; {_SAVE_IT}"
        )
    text = decoded(content, name)
    if not text.startswith(_VAULT_HEADER):
        return text
    try:
        content = decrypt(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return decoded(content, name)


def decoded(content: bytes, name: str) -> str:
    if len(content) > limits.MAX_BYTES:
        raise limits.too_large(name)
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: is neither UTF-8 nor UTF-16; save the file as UTF-8") from None
    # Files joined with `cat` keep the mark of each part.
    return text.replace("\n\ufeff", "\n")


def _matches(pattern: str, search: Sequence[Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    """Return what a pattern matches in the first place where it matches anything, as `locate` does."""
    fixed = Path(*itertools.takewhile(lambda part: glob.escape(part) == part, Path(expanded(pattern)).parts))
    for place in search:
        names = glob.glob(expanded(pattern), root_dir=place, recursive=True)  # noqa: PTH207 - Path's takes no /.
        found = {name: path for name in sorted(names) if _is_manifest(path := place / name) or path.is_dir()}
        folders = {path for path in found.values() if path.is_dir()}
        found = {name: path for name, path in found.items() if path in folders or path.parent not in folders}
        for name, path in found.items():
            above = (it for it in path.parents if it.is_relative_to(place / fixed))
            if not kustomize.is_kustomized(path) and any(map(kustomize.is_kustomized, above)):
                raise InputError(
                    f"src: {pattern} matches {name}, in a kustomize folder; name that folder to have it built, "
                    "or the file to take it as it is"
                )
        if found:
            others = {name: place / name for name in sorted(names) if name not in found}
            return found, {name: path for name, path in others.items() if path.parent not in folders}
    raise InputError(f"src: {pattern} matches no folder and no .yaml, .yml or .json file; correct the pattern")


def _is_manifest(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 - Path's own raises for an unknown user.
