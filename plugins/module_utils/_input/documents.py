"""The options `src`, `definition`, `name`, `spec` and `overrides` as one list of documents."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._data import Object, dig, leaves, merge_patch
from .._errors import InputError, spell
from . import limits, strays
from .manifest_text import Decrypt, Vaulted, no_vault, plain_data, read_text
from .parser import NotYamlError, pasting_remedy
from .sources import EMPTY, STORE_KIND, Found, Notice, items_of, read_source

STORE_API_VERSION = "feast.dev/v1"
INPUT_OPTIONS = ("src", "definition", "name", "spec", "overrides")

_ENDS_MIDWAY = re.compile(r".*[:,{\[]")


@dataclass(frozen=True)
class Document:
    """One object of the input. `origin` says where, and `exposed` lists its vaulted values that no Secret guards."""

    origin: str
    body: Object
    exposed: list[str] = field(default_factory=list)
    skipped: str = ""
    """With an empty body: what at `origin` was not read, and why."""
    unbuilt: list[list[str]] | None = None
    """With an empty body: the name and namespace of each store in the files of the kustomize folder at `origin`."""
    unread: str = ""
    """With an empty body: why `origin` gave no store though it may have been one. A fleet is then not pruned."""


def load_documents(
    options: Mapping[str, Any], search: Sequence[Path] = (Path(),), decrypt: Decrypt = no_vault
) -> list[Document]:
    """Return every object in the input, in order, with the overrides merged into each store."""
    overrides = _mapping(options, "overrides", decrypt)
    documents: list[Document] = []
    for found in _sources(options, search, decrypt):
        if isinstance(found, Notice):
            if found.skipped or found.unbuilt is not None or options.get("prune"):
                documents.append(Document(found.origin, {}, [], found.skipped, found.unbuilt, found.unread))
            continue
        for place, item in _objects(found):
            if len(documents) >= limits.MAX_DOCUMENTS:
                raise limits.too_many_documents("the input")
            body = plain_data(item, place)
            if overrides and body["kind"] == STORE_KIND and isinstance(body.get("spec") or {}, dict):
                body["spec"] = merge_patch(body.get("spec"), overrides)
            documents.append(Document(place, body, _exposed_paths(body)))
    return documents


def _sources(options: Mapping[str, Any], search: Sequence[Path], decrypt: Decrypt) -> Iterator[Found | Notice]:
    src, definition, name = options.get("src"), options.get("definition"), options.get("name")
    if (src or definition) and (name or options.get("spec")):
        raise InputError(
            "name and spec are the short form of one store, and cannot be combined with src or definition; "
            "to change a manifest's spec, use overrides"
        )
    for source in _listed(src):
        if not isinstance(source, str):
            raise InputError("src: must be a path or a list of paths; give manifests as definition")
        yield from read_source(source, search, decrypt, pruning=bool(options.get("prune")))
    for index, entry in enumerate(_listed(definition)):
        origin = f"definition[{index}]" if isinstance(definition, list) else "definition"
        found = list(_option_text(str(entry), origin, decrypt)) if isinstance(entry, str) else [Found(origin, entry)]
        yield from found
        if not found:
            yield Notice(origin, unread=EMPTY)
    for option, value in (("src", src), ("definition", definition)):
        if isinstance(value, list) and not all(value):
            yield Notice(option, unread="has an empty entry")
    if name:
        body = {"apiVersion": STORE_API_VERSION, "kind": STORE_KIND, "metadata": {"name": name}}
        yield Found("spec", {**body, "spec": _mapping(options, "spec", decrypt)})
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


def _option_text(text: str, option: str, decrypt: Decrypt) -> Iterator[Found]:
    """Read an option that is given as text. `-e key=value` cuts one at its first space, and may leave valid YAML."""
    cut = InputError(
        f"{option}: ends midway, as when -e key=value has cut it at a space; quote it twice, as in "
        f"-e \"featurestore_{option.partition('[')[0]}='{{...}}'\", or put it in a file and use -e @vars.yml"
    )
    if _ENDS_MIDWAY.fullmatch(text):
        raise cut
    try:
        yield from (Found(origin, data) for origin, data in read_text(text, option, decrypt))
    except NotYamlError:
        if "\n" not in text and text.count("{") > text.count("}"):
            raise cut from None
        raise


def _objects(found: Found) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the objects in a document, which may be a list of them."""
    items = items_of(found.data)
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
    if strays.looks_like_store(item, file):
        nesting = ", a metadata.name, and spec: above these keys" if "feastProject" in item else ""
        return f"kind is missing; add apiVersion: {STORE_API_VERSION} and kind: {STORE_KIND}{nesting}"
    if known := strays.described(item, file):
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
