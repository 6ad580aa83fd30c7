"""Reads what `src` names: a file, a folder, a kustomize folder, or a pattern for any of these."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._data import dig
from .._errors import InputError
from . import files, kustomize, strays
from .manifest_text import Decrypt, read_text

STORE_KIND = "FeatureStore"

EMPTY = "is empty"
"""Why a part of the input counts as unread: a command that failed may have left it so."""

_MOST_NAMED = 10


@dataclass(frozen=True)
class Found:
    """The data of one YAML or JSON document, with its place."""

    origin: str
    data: Any
    file: str = ""


@dataclass(frozen=True)
class Notice:
    """Something that `src` reaches and that is not to be deployed, as the fields of its `Document`."""

    origin: str
    skipped: str = ""
    unbuilt: list[list[str]] | None = None
    unread: str = ""


def read_source(
    source: str, search: Sequence[Path], decrypt: Decrypt, *, pruning: bool = False
) -> Iterator[Found | Notice]:
    """Yield the documents of one entry of `src`. For `pruning`, it also looks for stores in files of other names."""
    try:
        paths, others = files.locate(source, search)
        is_pattern, others = others is not None, others or {}
        for name, path in paths.items():
            if not path.is_dir():
                yield from _unless_stray(path, name, decrypt) if is_pattern else _named_file(path, name, decrypt)
            elif kustomize.is_kustomized(path):
                yield from _built(path, name, decrypt)
            else:
                yield from _folder(path, name, decrypt, {*paths.values()} if is_pattern else None)
                others |= {str(Path(name, it.name)): it for it in sorted(path.iterdir()) if pruning}
        for name in (name for name, path in others.items() if pruning and files.is_misnamed(path)):
            yield Notice(name, unread="is not named .yaml, .yml or .json")
    except OSError as error:
        raise InputError(f"src: cannot read {error.filename}: {error.strerror}; check its path and mode") from error


def _file(path: Path, name: str, decrypt: Decrypt) -> Iterator[Found]:
    return _parsed(files.read_file(path, name, decrypt), name, decrypt)


def _named_file(path: Path, name: str, decrypt: Decrypt) -> Sequence[Found | Notice]:
    return list(_file(path, name, decrypt)) or [Notice(name, unread=EMPTY)]


def _parsed(text: str, name: str, decrypt: Decrypt) -> Iterator[Found]:
    return (Found(origin, data, name) for origin, data in read_text(text, name, decrypt))


def _folder(folder: Path, name: str, decrypt: Decrypt, matched: set[Path] | None) -> Iterator[Found | Notice]:
    """`matched` is all that the pattern matches, if it is a pattern that names the folder."""
    manifests, inner = files.contents(folder)
    skipped = [f"{it.name}/" for it in inner if it not in (matched or ())]
    listed = ", ".join(skipped[:_MOST_NAMED] + ["..."] * (len(skipped) > _MOST_NAMED))
    remedy = f"name one in src, or use a pattern such as {Path(name, '*')}"
    if not manifests and matched is None:
        advice = f"its sub-folders ({listed}) are not read, so {remedy}" if skipped else "name one that does"
        raise InputError(f"src: the folder {name} holds no .yaml, .yml or .json file; {advice}")
    if all(it.name.startswith(".") for it in folder.iterdir()):  # As is a submodule that is not checked out.
        yield Notice(name, unread=EMPTY)
    for path in manifests:
        yield from _unless_stray(path, str(Path(name, path.name)), decrypt)
    if skipped and not (folder / "Chart.yaml").exists():  # That file has its own advice.
        unread = f"has sub-folders ({listed})"
        yield Notice(name, f"its sub-folders were skipped ({listed}); to deploy them, {remedy}", unread=unread)


def _unless_stray(path: Path, name: str, decrypt: Decrypt) -> Sequence[Found | Notice]:
    """Read a file that nobody has named by itself, and that may be no manifest at all."""
    text = None
    try:
        text = files.read_file(path, name, decrypt)
        found = list(_parsed(text, name, decrypt))
    except InputError:
        if not strays.is_helms(name) if text is None else strays.may_hold_objects(text, name):
            raise
        skipped = "was skipped: it cannot be read as YAML, and shows no sign of a Kubernetes object"
        return [Notice(name, skipped, unread="cannot be read as YAML")]
    if found and strays.is_stray([it.data for it in found], text, name):
        skipped = f"was skipped: {strays.described(found[0].data, name) or 'it is no Kubernetes object'}"
        is_harmless = strays.is_known_to_be_no_store(found[0].data, name)
        return [Notice(name, skipped, unread="" if is_harmless else "is no Kubernetes object")]
    return found or [Notice(name, unread=EMPTY)]


def built_origin(folder: str) -> str:
    """Return how the origin of each document starts that a kustomize folder gives."""
    return f"{folder} (built)"


def _built(folder: Path, name: str, decrypt: Decrypt) -> Iterator[Found | Notice]:
    origin = built_origin(name)
    text = files.decoded(kustomize.build(folder, name), origin)
    if "$ANSIBLE_VAULT;" in text:
        raise InputError(
            f"src: {name} has vaulted values, which kustomize turns into plain ciphertext; move their Secrets to a "
            "file outside the kustomization, and list both in src"
        )
    yield from _parsed(text, origin, decrypt)
    if not text.strip():
        yield Notice(origin, unread=EMPTY)
    for path in (it for it in files.contents(folder)[0] if not it.stat().st_size):
        yield Notice(str(Path(name, path.name)), unread=EMPTY)
    yield Notice(name, unbuilt=list(_stores_as_written(folder, decrypt)))


def _stores_as_written(folder: Path, decrypt: Decrypt) -> Iterator[list[str]]:
    """Yield the name and namespace of each store in a kustomize folder's own files, as release 1.0.0 read them."""
    for path in files.contents(folder)[0]:
        # Patches and generators' inputs need not be manifests.
        with contextlib.suppress(InputError):
            for found in _file(path, path.name, decrypt):
                for item in items_of(found.data) or [found.data]:
                    name, namespace = (dig(item, "metadata", key) for key in ("name", "namespace"))
                    if dig(item, "kind") == STORE_KIND and isinstance(name, str):
                        yield [name, namespace if isinstance(namespace, str) else ""]


def items_of(data: Any) -> list[Any] | None:
    """Return the items of a list, or of a List as kubectl exports. Any other document has None."""
    if isinstance(data, Mapping) and str(data.get("kind")).endswith("List") and "items" in data:
        data = data["items"] or []
    return data if isinstance(data, list) else None
