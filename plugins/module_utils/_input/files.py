"""Finds the files that `src` names, reads or builds them, and tells manifests from the other YAML beside them.

A file is read in any encoding that editors and shells save in. A kustomize folder is built with the program that its
author would use.
"""

from __future__ import annotations

import glob
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from .._data import dig
from .._errors import InputError
from . import limits
from .parser import Decrypt

VAULT_HEADER = "$ANSIBLE_VAULT;"
NAME_THE_FOLDER = "it is kustomize's file; name its folder as src to have that built"
TRANSLATE_IT = 'translate it as docs/migrating.md shows, under "From Feast\'s Helm chart"'

_KUSTOMIZE_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
INDEXES = ("Chart.yaml", *_KUSTOMIZE_FILES)
"""The files that stand for others, which may hold a store."""

_SUFFIXES, _PROSE = (".yaml", ".yml", ".json"), (".md", ".rst")
_SAMPLE_BYTES, _BUILD_SECONDS = 2**16, 300
_SAVE_IT = "save the manifests to a file, and give its path"
# Kustomize's errors quote literals, patches and whole files. So only these parts of one are shown.
_SAFE_CAUSE = re.compile(
    r"lstat \S+: no such file or directory|open \S+: (no such file or directory|permission denied)|cycle detected"
    r"|security; file '\S+' is not in or below '\S+'|no matches for Id \S+|already registered id: \S+"
    r"|must specify --enable-helm|kustomization.yaml is empty"
)
_SIGNS = re.compile(r"""^kind\s*:|"kind"\s*:|feast\.dev/v\d|feastProject|kind:\s*["']?FeatureStore""", re.MULTILINE)
_STORE_SIGNS = re.compile(r"""feast\.dev/v\d|feastProject|kind"?:\s*["']?FeatureStore""")
_HEADER = re.compile(r"^apiVersion:.*(feast\.dev/|v1\s*^kind:)", re.MULTILINE)


def locate(source: Any, search: Sequence[Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    """Return the files and folders that one entry of `src` stands for, and a pattern's other matches, by name."""
    if not isinstance(source, str):
        raise InputError("src: must be a path or a list of paths; give manifests as definition")
    if "\n" in source:
        raise InputError("src: holds several lines, so it is no path; give a manifest's text as definition")
    if re.match(r"[a-z][a-z0-9+.-]*://", source):
        raise InputError(
            "src: takes a path, and no URL; download the file, or set definition (for the role: "
            "featurestore_definition) to \"{{ lookup('ansible.builtin.url', 'https://...', split_lines=false) }}\""
        )
    if source in ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"):
        raise InputError(f"src: Ansible gives its tasks no standard input, so nothing can be piped in; {_SAVE_IT}")
    try:
        return {source: find(source, search, "src")}, {}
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
    return text.startswith(VAULT_HEADER) or may_hold_store(text)


def dead_ends(source: str, search: Sequence[Path]) -> list[str]:
    """Name the broken links and the closed folders that a pattern passes, or that are in a folder which it matches.

    Any of them may hide stores, and matching says nothing of that.
    """
    parts = (*Path(expanded(source)).parts, "*")
    first = next(index for index, part in enumerate(parts) if glob.escape(part) != part)
    patterns = [str(Path(*parts[:end])) for end in range(first + 1, len(parts) + 1)]
    found = {it: place / it for place in search for pattern in patterns for it in _glob(pattern, place)}
    return sorted(it for it, path in found.items() if not os.access(path, os.R_OK | os.X_OK * path.is_dir()))


def _glob(pattern: str, place: Path) -> list[str]:
    return glob.glob(pattern, root_dir=place, recursive=True)  # noqa: PTH207 - Path's takes no /.


def read_file(path: Path, name: str, decrypt: Decrypt) -> str:
    with path.open("rb") as file:
        content = file.read(limits.MAX_BYTES + 1)
    if not content and path.is_fifo():
        raise InputError(
            f"src: the pipe {name} is empty. Its command has failed, or it holds Secrets, for which the role reads "
            f"the input a second time; {_SAVE_IT}"
        )
    text = decoded(content, name)
    if not text.startswith(VAULT_HEADER):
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
        names = _glob(expanded(pattern), place)
        found = {name: path for name in sorted(names) if _is_manifest(path := place / name) or path.is_dir()}
        folders = {path for path in found.values() if path.is_dir()}
        found = {name: path for name, path in found.items() if path in folders or path.parent not in folders}
        for name, path in found.items():
            above = (it for it in path.parents if it.is_relative_to(place / fixed))
            if not is_kustomized(path) and any(map(is_kustomized, above)):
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


def is_kustomized(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _KUSTOMIZE_FILES)


def build_kustomized(folder: Path, name: str) -> bytes:
    """Return the manifests that the folder gives. `name` is the folder as the user wrote it."""
    command = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
    if not shutil.which(command[0]):
        raise InputError(
            f"src: {name} is a kustomize folder, and the controller's PATH has neither kustomize nor kubectl to build "
            "it; install one (https://kubernetes.io/docs/tasks/tools/), or build it elsewhere and give that file"
        )
    failing, words = f"src: `{shlex.join([*command, name])}`", [*command, str(folder.absolute())]
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_BUILD_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        problem = f"did not end in {_BUILD_SECONDS} s"
        raise InputError(f"{failing} {problem}; check the remote bases that it fetches") from None
    if done.returncode:
        if cause := _SAFE_CAUSE.search(done.stderr.decode(errors="replace")):
            raise InputError(f"{failing} failed ({cause[0]}); correct that, or run it yourself to see more")
        raise InputError(f"{failing} failed; run it yourself to see why, as its message may hold a secret")
    return done.stdout


def _is_helms(file: str) -> bool:
    """Say whether a file is named as those of a chart are. Values may repeat any part of a store."""
    return re.fullmatch(r"Chart\.yaml|(.*[-_.])?values([-_.].*)?\.ya?ml", PurePath(file).name) is not None


def may_hold_objects(text: str | None, file: str) -> bool:
    """Say whether a file that is no YAML, or has no readable text at all, may have been meant as a manifest."""
    if _is_helms(file):
        return text is not None and _HEADER.search(text) is not None
    return text is None or _SIGNS.search(text) is not None


def may_hold_store(text: str) -> bool:
    """Say whether a text shows any sign of a store."""
    return _STORE_SIGNS.search(text) is not None


def looks_like_store(item: Mapping[str, Any], file: str) -> bool:
    """Say whether a mapping with no kind is a store, or a part of one."""
    has_spec = "feastProject" in item or bool(dig(item, "spec", "feastProject"))
    return (has_spec and not _is_helms(file)) or str(item.get("apiVersion")).startswith("feast.dev/")


def is_stray(documents: list[Any], text: str, file: str) -> bool:
    """Say whether a file has no Kubernetes object, whole or broken."""
    items = [item for data in documents for item in (data if isinstance(data, list) else [data])]
    return not any(_is_object(it, file) if isinstance(it, Mapping) else may_hold_objects(text, file) for it in items)


def describe_stray(item: Any, file: str) -> str | None:
    """Say what a file with no kind is, and how to use it, if it is of a sort that we know."""
    name, keys = PurePath(file).name, item.keys() if isinstance(item, Mapping) else set()
    if name in _KUSTOMIZE_FILES:
        return NAME_THE_FOLDER
    if keys & {"feature_store_yaml_base64", "feast_mode", "feature-server"}:
        return f"it holds values of Feast's Helm chart; {TRANSLATE_IT}"
    if _is_helms(file):
        return (
            f"it belongs to a Helm chart; if that is Feast's own, {TRANSLATE_IT}. If it has FeatureStores, save what "
            "`helm template` prints, and give that"
        )
    if "project" in keys and keys & {"provider", "registry", "online_store", "offline_store"}:
        return (
            f"it is Feast's own configuration, which is made from a FeatureStore's spec; to deploy it, {TRANSLATE_IT}"
        )
    return None


def _is_object(item: Mapping[str, Any], file: str) -> bool:
    """Say whether a mapping has two of an object's own keys, or one that only a store has."""
    keys = {key.lower() for key, value in item.items() if value} & {"apiversion", "kind", "metadata", "spec", "items"}
    return len(keys) > 1 or item.get("kind") == "FeatureStore" or looks_like_store(item, file)
