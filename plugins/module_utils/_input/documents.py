"""The options `src`, `definition`, `name`, `spec` and `overrides` as one list of documents.

`src` names a file, a folder, a kustomize folder, or a pattern for any of these.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._data import Object, leaves, merge_patch
from .._errors import InputError, spell
from . import files, limits
from .parser import Decrypt, NotYamlError, Vaulted, no_vault, pasting_remedy, plain_data, read_text

STORE_API_VERSION, STORE_KIND = "feast.dev/v1", "FeatureStore"

_EMPTY = "is empty"
"""Why a part of the input counts as unread: a command that failed may have left it so."""

_DEAD_END = "is a broken link, or cannot be read"
_ENDS_MIDWAY = re.compile(r".*[:,{\[]")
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


def load_documents(
    options: Mapping[str, Any], search: Sequence[Path] = (Path(),), decrypt: Decrypt = no_vault
) -> list[Document]:
    """Return every object in the input, in order, with the overrides merged into each store."""
    overrides = _mapping(options, "overrides", decrypt)
    documents: list[Document] = []
    for document in _documents(options, search, decrypt):
        if body := document.body:
            if len(documents) >= limits.MAX_DOCUMENTS:
                raise limits.too_many_documents("the input")
            if overrides and body["kind"] == STORE_KIND and isinstance(body.get("spec") or {}, dict):
                body["spec"] = merge_patch(body.get("spec"), overrides)
            documents.append(replace(document, exposed=_exposed_paths(body)) if _holds_vaulted(body) else document)
        elif document.skipped or options.get("prune"):
            documents.append(document)
    return documents


def _documents(options: Mapping[str, Any], search: Sequence[Path], decrypt: Decrypt) -> Iterator[Document]:
    src, definition, name = options.get("src"), options.get("definition"), options.get("name")
    if not (src or definition or name):
        raise InputError(
            "no store was given; set src, definition, or name with spec "
            "(for the role: featurestore_src, featurestore_definition, or featurestore_name with featurestore_spec)"
        )
    if (src or definition) and (name or options.get("spec")):
        raise InputError(
            "name and spec are the short form of one store, and cannot be combined with src or definition; "
            "to change a manifest's spec, use overrides"
        )
    for source in _listed(src):
        try:
            yield from _of_source(source, search, decrypt, pruning=bool(options.get("prune")))
        except OSError as error:
            raise InputError(f"src: cannot read {error.filename}: {error.strerror}; check its path and mode") from error
    for index, entry in enumerate(_listed(definition)):
        origin = f"definition[{index}]" if isinstance(definition, list) else "definition"
        yield from _objects(_option(entry, origin, decrypt), origin)
    for option, value in (("src", src), ("definition", definition)):
        if isinstance(value, list) and not all(value):
            yield Document(option, unread="has an empty entry")
    if name:
        body = {"apiVersion": STORE_API_VERSION, "kind": STORE_KIND, "metadata": {"name": name}}
        yield Document("spec", plain_data({**body, "spec": _mapping(options, "spec", decrypt)}, "spec"))


def _listed(value: Any) -> list[Any]:
    return [entry for entry in (value if isinstance(value, list) else [value]) if entry]


def _mapping(options: Mapping[str, Any], option: str, decrypt: Decrypt) -> Object | None:
    value, *more = [data for _place, data in _option(options.get(option), option, decrypt)] or [None]
    if more or not (value is None or isinstance(value, Mapping)):
        raise InputError(f"{option}: must be one mapping, as data or as YAML or JSON text, such as {{replicas: 2}}")
    mapping: Object | None = plain_data(value, option)
    return mapping


def _option(value: Any, option: str, decrypt: Decrypt) -> list[tuple[str, Any]]:
    """Read an option that is data or text. `-e key=value` cuts a text at its first space, and may leave valid YAML."""
    if not isinstance(value, str):
        return [(option, value)]
    try:
        if not _ENDS_MIDWAY.fullmatch(value):
            return list(read_text(str(value), option, decrypt))
    except NotYamlError:
        if "\n" in value or value.count("{") <= value.count("}"):
            raise
    raise InputError(
        f"{option}: ends midway, as when -e key=value has cut it at a space; quote it twice, as in "
        f"-e \"featurestore_{option.partition('[')[0]}='{{...}}'\", or put it in a file and use -e @vars.yml"
    )


def _objects(parsed: list[tuple[str, Any]], name: str) -> Iterator[Document]:
    """Yield the objects in the documents of one file or text. A document may be a list, or a List of kubectl's."""
    if not parsed:
        yield Document(name, unread=_EMPTY)
    for origin, data in parsed:
        is_export = isinstance(data, Mapping) and str(data.get("kind")).endswith("List") and "items" in data
        if isinstance(items := (data["items"] or []) if is_export else data, list):
            yield from (_object(item, f"{origin}, item {number}", name) for number, item in enumerate(items, 1))
            if not items:
                yield Document(origin, unread=_EMPTY)
        else:
            yield _object(data, origin, name)


def _object(item: Any, place: str, file: str) -> Document:
    if not isinstance(item, Mapping):
        remedy = isinstance(item, str) and pasting_remedy(item)
        problem = f"is not a Kubernetes object; {remedy or 'a manifest is a mapping with apiVersion and kind'}"
    elif isinstance(item.get("kind"), str):
        return Document(place, plain_data(item, place))
    elif files.looks_like_store(item, file):
        nesting = ", a metadata.name, and spec: above these keys" if "feastProject" in item else ""
        problem = f"kind is missing; add apiVersion: {STORE_API_VERSION} and kind: {STORE_KIND}{nesting}"
    elif known := files.describe_stray(item, file):
        problem = f"is not a Kubernetes object: {known}"
    else:
        problem = "kind is missing; add it if this is a Kubernetes object, or else take this out of the input"
    raise InputError(f"{place}: {problem}")


def _holds_vaulted(node: Any) -> bool:
    """Say whether any value is vaulted. Few documents have one, and this is much quicker than listing every path."""
    if isinstance(node, dict):
        return any(map(_holds_vaulted, node.values()))
    return any(map(_holds_vaulted, node)) if isinstance(node, list) else isinstance(node, Vaulted)


def _exposed_paths(body: Object) -> list[str]:
    """Return the paths of the vaulted values that are not the data of a Secret."""
    guarded = ("data", "stringData") if body["kind"] == "Secret" else ()
    return [spell(path) for path, value in leaves(body) if isinstance(value, Vaulted) and path[0] not in guarded]


def _of_source(source: Any, search: Sequence[Path], decrypt: Decrypt, *, pruning: bool) -> Iterator[Document]:
    """Yield the documents of one entry of `src`. For `pruning`, it also looks for stores in files of other names."""
    paths, others = files.locate(source, search)
    is_pattern = source not in paths
    for name, path in paths.items():
        if files.is_kustomized(path):
            yield from _built(path, name, decrypt)
        elif path.is_dir():
            yield from _folder(path, name, decrypt, {*paths.values()} if is_pattern else None)
            others |= {str(Path(name, it.name)): it for it in sorted(path.iterdir())}
        elif is_pattern:
            yield from _unless_stray(path, name, decrypt)
        else:
            yield from _objects(list(read_text(files.read_file(path, name, decrypt), name, decrypt)), name)
    for name, path in others.items():
        if pruning and files.is_misnamed(path):
            yield Document(name, unread="is not named .yaml, .yml or .json")
    for name in files.dead_ends(source, search):
        yield Document(name, skipped=f"was skipped: it {_DEAD_END}", unread=_DEAD_END)


def _folder(folder: Path, name: str, decrypt: Decrypt, matched: set[Path] | None) -> Iterator[Document]:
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


def _unless_stray(path: Path, name: str, decrypt: Decrypt) -> Iterable[Document]:
    """Read a file that nobody has named by itself, and that may be no manifest at all."""
    text = None
    try:
        text = files.read_file(path, name, decrypt)
        parsed = list(read_text(text, name, decrypt))
    except InputError:
        if files.may_hold_objects(text, name):
            raise
        skipped = "was skipped: it cannot be read as YAML, and shows no sign of a Kubernetes object"
        return [Document(name, skipped=skipped, unread="cannot be read as YAML")]
    if not parsed or not files.is_stray([data for _place, data in parsed], text, name):
        return _objects(parsed, name)
    known = files.describe_stray(parsed[0][1], name)
    unread = "" if known and path.name not in files.INDEXES else "is no Kubernetes object"
    return [Document(name, skipped=f"was skipped: {known or 'it is no Kubernetes object'}", unread=unread)]


def _built(folder: Path, name: str, decrypt: Decrypt) -> Iterator[Document]:
    origin = f"{name} (built)"
    text = files.decoded(files.build_kustomized(folder, name), origin)
    if files.VAULT_HEADER in text:
        raise InputError(
            f"src: {name} has vaulted values, which kustomize turns into plain ciphertext; move their Secrets to a "
            "file outside the kustomization, and list both in src"
        )
    yield from _objects(list(read_text(text, origin, decrypt)), origin)
    for path in files.contents(folder)[0]:
        if not path.stat().st_size:
            yield Document(str(Path(name, path.name)), unread=_EMPTY)
