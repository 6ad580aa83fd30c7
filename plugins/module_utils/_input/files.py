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
    return text.startswith(_VAULT_HEADER) or may_hold_store(text)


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


_KUSTOMIZE_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
NAME_THE_FOLDER = "it is kustomize's file; name its folder as src to have that built"
TRANSLATE_IT = 'translate it as docs/migrating.md shows, under "From Feast\'s Helm chart"'

_BUILD_SECONDS = 300
# Its errors quote literals, patches and whole files. So only these parts of one are shown.
_SAFE_CAUSE = re.compile(
    r"lstat \S+: no such file or directory|open \S+: (no such file or directory|permission denied)|cycle detected"
    r"|security; file '\S+' is not in or below '\S+'|no matches for Id \S+|already registered id: \S+"
    r"|must specify --enable-helm|kustomization.yaml is empty"
)


def is_kustomized(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _KUSTOMIZE_FILES)


def build_kustomized(folder: Path, name: str) -> bytes:
    """Return the manifests that the folder gives. `name` is the folder as the user wrote it."""
    if not (
        command := next((it for it in (["kustomize", "build"], ["kubectl", "kustomize"]) if shutil.which(it[0])), None)
    ):
        raise InputError(
            f"src: {name} is a kustomize folder, and the controller's PATH has neither kustomize nor kubectl to build "
            "it; install one (https://kubernetes.io/docs/tasks/tools/), or build it elsewhere and give that file"
        )
    shown = f"`{shlex.join([*command, name])}`"
    try:
        done = subprocess.run(
            [*command, folder.absolute()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_BUILD_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InputError(
            f"src: {shown} did not end in {_BUILD_SECONDS} s; check the remote bases that it fetches"
        ) from None
    if done.returncode:
        if cause := _SAFE_CAUSE.search(done.stderr.decode(errors="replace")):
            raise InputError(f"src: {shown} failed ({cause[0]}); correct that, or run it yourself to see more")
        raise InputError(f"src: {shown} failed; run it yourself to see why, as its message may hold a secret")
    return done.stdout


_SIGNS = re.compile(r"""^kind\s*:|"kind"\s*:|feast\.dev/v\d|feastProject|kind:\s*["']?FeatureStore""", re.MULTILINE)
_STORE_SIGNS = re.compile(r"""feast\.dev/v\d|feastProject|kind"?:\s*["']?FeatureStore""")
_HEADER = re.compile(r"^apiVersion:.*(feast\.dev/|v1\s*^kind:)", re.MULTILINE)


def is_helms(file: str) -> bool:
    """Say whether a file is named as those of a chart are. Values may repeat any part of a store."""
    return re.fullmatch(r"Chart\.yaml|(.*[-_.])?values([-_.].*)?\.ya?ml", PurePath(file).name) is not None


def may_hold_objects(text: str, file: str) -> bool:
    """Say whether a text that could not be read as YAML was meant as a manifest."""
    return (_HEADER if is_helms(file) else _SIGNS).search(text) is not None


def may_hold_store(text: str) -> bool:
    """Say whether a text shows any sign of a store."""
    return _STORE_SIGNS.search(text) is not None


def is_known_to_be_no_store(item: Any, file: str) -> bool:
    """Say whether a file with no kind is of a sort that neither is a store nor stands for files that may hold one."""
    return PurePath(file).name not in ("Chart.yaml", *_KUSTOMIZE_FILES) and describe_stray(item, file) is not None


def looks_like_store(item: Mapping[str, Any], file: str) -> bool:
    """Say whether a mapping with no kind is a store, or a part of one."""
    has_spec = "feastProject" in item or bool(dig(item, "spec", "feastProject"))
    return (has_spec and not is_helms(file)) or str(item.get("apiVersion")).startswith("feast.dev/")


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
    if is_helms(file):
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
