"""The options `src`, `definition`, `name`, `spec` and `overrides` as one list of documents.

`src` names a file, a folder, a kustomize folder, or a pattern for any of these.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._data import Object, dig, leaves, merge_patch
from .._errors import InputError, spell
from . import files, limits
from .files import describe_stray, looks_like_store
from .manifest_text import Decrypt, Vaulted, no_vault, plain_data, read_text
from .parser import NotYamlError, pasting_remedy

STORE_API_VERSION, STORE_KIND = "feast.dev/v1", "FeatureStore"
INPUT_OPTIONS = ("src", "definition", "name", "spec", "overrides")

_ENDS_MIDWAY = re.compile(r".*[:,{\[]")

_EMPTY = "is empty"
"""Why a part of the input counts as unread: a command that failed may have left it so."""

_DEAD_END = "is a broken link, or cannot be read"
_MOST_NAMED = 10


@dataclass(frozen=True)
class Document:
    """One object of the input. `origin` says where, and `exposed` lists its vaulted values that no Secret guards."""

    origin: str
    body: Object = field(default_factory=dict)
    """Empty if this only tells of something that the input reaches, and that is not to be deployed."""
    exposed: list[str] = field(default_factory=list)
    skipped: str = ""
    """With an empty body: what at `origin` was not read, and why."""
    unread: str = ""
    """With an empty body: why `origin` gave no store though it may have been one. A fleet is then not pruned."""


@dataclass(frozen=True)
class _Found:
    """The data of one YAML or JSON document, with its place."""

    origin: str
    data: Any
    file: str = ""


def load_documents(
    options: Mapping[str, Any], search: Sequence[Path] = (Path(),), decrypt: Decrypt = no_vault
) -> list[Document]:
    """Return every object in the input, in order, with the overrides merged into each store."""
    overrides = _mapping(options, "overrides", decrypt)
    documents: list[Document] = []
    for found in _sources(options, search, decrypt):
        if isinstance(found, Document):
            if found.skipped or options.get("prune"):
                documents.append(found)
            continue
        for place, item in _objects(found):
            if len(documents) >= limits.MAX_DOCUMENTS:
                raise limits.too_many_documents("the input")
            body = plain_data(item, place)
            if overrides and body["kind"] == STORE_KIND and isinstance(body.get("spec") or {}, dict):
                body["spec"] = merge_patch(body.get("spec"), overrides)
            documents.append(Document(place, body, _exposed_paths(body)))
    return documents


def _sources(options: Mapping[str, Any], search: Sequence[Path], decrypt: Decrypt) -> Iterator[_Found | Document]:
    src, definition, name = options.get("src"), options.get("definition"), options.get("name")
    if (src or definition) and (name or options.get("spec")):
        raise InputError(
            "name and spec are the short form of one store, and cannot be combined with src or definition; "
            "to change a manifest's spec, use overrides"
        )
    for source in _listed(src):
        if not isinstance(source, str):
            raise InputError("src: must be a path or a list of paths; give manifests as definition")
        yield from _read_source(source, search, decrypt, pruning=bool(options.get("prune")))
    for index, entry in enumerate(_listed(definition)):
        origin = f"definition[{index}]" if isinstance(definition, list) else "definition"
        found = list(_option_text(str(entry), origin, decrypt)) if isinstance(entry, str) else [_Found(origin, entry)]
        yield from found
        if not found:
            yield Document(origin, unread=_EMPTY)
    for option, value in (("src", src), ("definition", definition)):
        if isinstance(value, list) and not all(value):
            yield Document(option, unread="has an empty entry")
    if name:
        body = {"apiVersion": STORE_API_VERSION, "kind": STORE_KIND, "metadata": {"name": name}}
        yield _Found("spec", {**body, "spec": _mapping(options, "spec", decrypt)})
    elif not src and not definition:
        raise InputError(
            "no store was given; set src, definition, or name with spec "
            "(for the role: featurestore_src, featurestore_definition, or featurestore_name with featurestore_spec)"
        )


def _listed(value: Any) -> list[Any]:
    return [entry for entry in (value if isinstance(value, list) else [value]) if entry]


def _mapping(options: Mapping[str, Any], option: str, decrypt: Decrypt) -> Object | None:
    value = options.get(option)
    if isinstance(value, str):
        parsed = [found.data for found in _option_text(str(value), option, decrypt)]
        value = parsed[0] if len(parsed) == 1 else parsed or None
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{option}: must be one mapping, as data or as YAML or JSON text, such as {{replicas: 2}}")
    mapping: Object | None = plain_data(value, option)
    return mapping


def _option_text(text: str, option: str, decrypt: Decrypt) -> Iterator[_Found]:
    """Read an option that is given as text. `-e key=value` cuts one at its first space, and may leave valid YAML."""
    cut = InputError(
        f"{option}: ends midway, as when -e key=value has cut it at a space; quote it twice, as in "
        f"-e \"featurestore_{option.partition('[')[0]}='{{...}}'\", or put it in a file and use -e @vars.yml"
    )
    if _ENDS_MIDWAY.fullmatch(text):
        raise cut
    try:
        yield from (_Found(origin, data) for origin, data in read_text(text, option, decrypt))
    except NotYamlError:
        if "\n" not in text and text.count("{") > text.count("}"):
            raise cut from None
        raise


def _objects(found: _Found) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the objects in a document, which may be a list of them."""
    items = _items_of(found.data)
    for index, item in [(None, found.data)] if items is None else enumerate(items):
        place = found.origin if index is None else f"{found.origin}, item {index + 1}"
        if not isinstance(item, Mapping):
            remedy = pasting_remedy(item) if isinstance(item, str) else None
            usual = "a manifest is a mapping with apiVersion and kind"
            raise InputError(f"{place}: is not a Kubernetes object; {remedy or usual}")
        if not isinstance(item.get("kind"), str):
            raise InputError(f"{place}: {_without_kind(item, found.file)}")
        yield place, item


def _without_kind(item: Mapping[str, Any], file: str) -> str:
    if looks_like_store(item, file):
        nesting = ", a metadata.name, and spec: above these keys" if "feastProject" in item else ""
        return f"kind is missing; add apiVersion: {STORE_API_VERSION} and kind: {STORE_KIND}{nesting}"
    if known := describe_stray(item, file):
        return f"is not a Kubernetes object: {known}"
    return "kind is missing; add it if this is a Kubernetes object, or else take this out of the input"


def _holds_vaulted(node: Any) -> bool:
    """Say whether any value is vaulted. Few documents have one, and this is much quicker than listing every path."""
    if isinstance(node, dict):
        return any(map(_holds_vaulted, node.values()))
    return any(map(_holds_vaulted, node)) if isinstance(node, list) else isinstance(node, Vaulted)


def _exposed_paths(body: Object) -> list[str]:
    """Return the paths of the vaulted values that are not the data of a Secret."""
    if not _holds_vaulted(body):
        return []
    guarded = ("data", "stringData") if dig(body, "kind") == "Secret" else ()
    return [spell(path) for path, value in leaves(body) if isinstance(value, Vaulted) and path[0] not in guarded]


def _read_source(
    source: str, search: Sequence[Path], decrypt: Decrypt, *, pruning: bool = False
) -> Iterator[_Found | Document]:
    """Yield the documents of one entry of `src`. For `pruning`, it also looks for stores in files of other names."""
    try:
        paths, others = files.locate(source, search)
        is_pattern, others = others is not None, others or {}
        for name, path in paths.items():
            if not path.is_dir():
                yield from _unless_stray(path, name, decrypt) if is_pattern else _named_file(path, name, decrypt)
            elif files.is_kustomized(path):
                yield from _built(path, name, decrypt)
            else:
                yield from _folder(path, name, decrypt, {*paths.values()} if is_pattern else None)
                others |= {str(Path(name, it.name)): it for it in sorted(path.iterdir()) if pruning}
        for name in (name for name, path in others.items() if pruning and files.is_misnamed(path)):
            yield Document(name, unread="is not named .yaml, .yml or .json")
        for name in files.dead_ends(source, search):
            yield Document(name, skipped=f"was skipped: it {_DEAD_END}", unread=_DEAD_END)
    except OSError as error:
        raise InputError(f"src: cannot read {error.filename}: {error.strerror}; check its path and mode") from error


def _file(path: Path, name: str, decrypt: Decrypt) -> Iterator[_Found]:
    return _parsed(files.read_file(path, name, decrypt), name, decrypt)


def _named_file(path: Path, name: str, decrypt: Decrypt) -> Sequence[_Found | Document]:
    return list(_file(path, name, decrypt)) or [Document(name, unread=_EMPTY)]


def _parsed(text: str, name: str, decrypt: Decrypt) -> Iterator[_Found]:
    return (_Found(origin, data, name) for origin, data in read_text(text, name, decrypt))


def _folder(folder: Path, name: str, decrypt: Decrypt, matched: set[Path] | None) -> Iterator[_Found | Document]:
    """`matched` is all that the pattern matches, if it is a pattern that names the folder."""
    manifests, inner = files.contents(folder)
    skipped = [f"{it.name}/" for it in inner if it not in (matched or ())]
    listed = ", ".join(skipped[:_MOST_NAMED] + ["..."] * (len(skipped) > _MOST_NAMED))
    remedy = f"name one in src, or use a pattern such as {Path(name, '*')}"
    if not manifests and matched is None:
        advice = f"its sub-folders ({listed}) are not read, so {remedy}" if skipped else "name one that does"
        raise InputError(f"src: the folder {name} holds no .yaml, .yml or .json file; {advice}")
    if all(it.name.startswith(".") for it in folder.iterdir()):  # As is a submodule that is not checked out.
        yield Document(name, unread=_EMPTY)
    for path in manifests:
        yield from _unless_stray(path, str(Path(name, path.name)), decrypt)
    if skipped and not (folder / "Chart.yaml").exists():  # That file has its own advice.
        warning = f"its sub-folders were skipped ({listed}); to deploy them, {remedy}"
        yield Document(name, skipped=warning, unread=f"has sub-folders ({listed})")


def _unless_stray(path: Path, name: str, decrypt: Decrypt) -> Sequence[_Found | Document]:
    """Read a file that nobody has named by itself, and that may be no manifest at all."""
    text = None
    try:
        text = files.read_file(path, name, decrypt)
        found = list(_parsed(text, name, decrypt))
    except InputError:
        if not files.is_helms(name) if text is None else files.may_hold_objects(text, name):
            raise
        skipped = "was skipped: it cannot be read as YAML, and shows no sign of a Kubernetes object"
        return [Document(name, skipped=skipped, unread="cannot be read as YAML")]
    if found and files.is_stray([it.data for it in found], text, name):
        skipped = f"was skipped: {files.describe_stray(found[0].data, name) or 'it is no Kubernetes object'}"
        is_harmless = files.is_known_to_be_no_store(found[0].data, name)
        return [Document(name, skipped=skipped, unread="" if is_harmless else "is no Kubernetes object")]
    return found or [Document(name, unread=_EMPTY)]


def _built(folder: Path, name: str, decrypt: Decrypt) -> Iterator[_Found | Document]:
    origin = f"{name} (built)"
    text = files.decoded(files.build_kustomized(folder, name), origin)
    if "$ANSIBLE_VAULT;" in text:
        raise InputError(
            f"src: {name} has vaulted values, which kustomize turns into plain ciphertext; move their Secrets to a "
            "file outside the kustomization, and list both in src"
        )
    yield from _parsed(text, origin, decrypt)
    if not text.strip():
        yield Document(origin, unread=_EMPTY)
    for path in (it for it in files.contents(folder)[0] if not it.stat().st_size):
        yield Document(str(Path(name, path.name)), unread=_EMPTY)


def _items_of(data: Any) -> list[Any] | None:
    """Return the items of a list, or of a List as kubectl exports. Any other document has None."""
    if isinstance(data, Mapping) and str(data.get("kind")).endswith("List") and "items" in data:
        data = data["items"] or []
    return data if isinstance(data, list) else None
