"""The documents of the input, sorted into stores and the objects that come with them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from .._data import Object, dig, digest, filled
from .._errors import MAX_PROBLEMS, InputError, Problem, dotted
from .._input.documents import STORE_KIND, Document
from .._labels import MANAGED_BY, MANAGER
from .cautions import empty_keys
from .checks import name_problems, store_problems
from .companions import EXPOSED, FIELDS, read_companion
from .embedded import likely_key
from .store import FOLDER_DIR, Identity, Store
from .validation import drop_empty_keys, metadata_problems, validate

COMPANION_KINDS = tuple(FIELDS)


@dataclass
class Manifest:
    """One FeatureStore of the input. `store` is None if it has problems."""

    id: Identity
    origin: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    store: Store | None = None
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    has_spec: bool = False
    """False for a store that is given by its name alone, to be removed."""
    spec_digest: str | None = None
    """A digest of the spec as it was written, if that is valid."""

    @property
    def well_named(self) -> bool:
        """Whether the names of its objects can even be looked up."""
        return not any(name_problems(self.id))


@dataclass
class Input:
    manifests: list[Manifest] = field(default_factory=list)
    companions: list[Object] = field(default_factory=list)
    """The Namespaces, Secrets, ConfigMaps and claims, ready to apply."""
    warnings: list[str] = field(default_factory=list)


def read_input(documents: Iterable[Document], namespace: str | None, fallback: str, *, specs: bool = True) -> Input:
    """Sort the documents into stores and their companions.

    `namespace` is the one that was asked for, and `fallback` the context's. Removal needs no `specs`.
    """
    result = Input()
    seen: dict[tuple[str, str, str], tuple[str, Object | None]] = {}
    for document in documents:
        kind, name = document.body["kind"], _text(dig(document.body, "metadata", "name"))
        own = _text(dig(document.body, "metadata", "namespace"))
        if reason := _reason_to_skip(document):
            result.warnings.append(f'{document.origin}: {kind} "{name}" was skipped: {reason}')
            continue
        if not own and dig(document.body, "metadata", "namespace") not in (None, ""):
            raise InputError(f'{document.origin}: {kind} "{name}": metadata.namespace: must be text; put it in quotes')
        home = "" if kind == "Namespace" else own or namespace or fallback
        if namespace and home and home != namespace:
            raise InputError(
                f'{document.origin}: {kind} "{name}": metadata.namespace is {own}, but the run is for {namespace}; '
                "remove one of the two, or make them agree"
            )
        item = None if kind == STORE_KIND else read_companion(document, name, home)
        if (key := (kind, home, name)) in seen:
            first_origin, first_item = seen[key]
            # Each of several files may well bring the same Namespace or Secret.
            if item and item == first_item:
                continue
            raise InputError(f'{document.origin}: {kind} "{name}" is also defined at {first_origin}; keep one')
        seen[key] = document.origin, item
        if item:
            result.companions.append(item)
        else:
            result.manifests.append(read_manifest(document, Identity(name, home), specs=specs))
    if (more := len(result.warnings) - MAX_PROBLEMS) > 0:
        result.warnings[MAX_PROBLEMS:] = [f"{more:,} more of the input's documents were skipped"]
    if not result.manifests:
        skipped = "".join(f"\n{warning}" for warning in result.warnings)
        raise InputError(f"the input holds no {STORE_KIND}; check that it is the right file{skipped}")
    return result


def read_manifest(document: Document, identity: Identity, *, specs: bool = True) -> Manifest:
    metadata = document.body.get("metadata")
    manifest = Manifest(
        identity, document.origin, _texts(dig(metadata, "labels")), _texts(dig(metadata, "annotations"))
    )
    manifest.problems += name_problems(identity)
    manifest.has_spec = document.body.get("spec") is not None
    if not specs:
        # A misspelt namespace, or a pause without its quotes, matters most of all to a removal.
        manifest.problems += metadata_problems(drop_empty_keys(metadata, []))
        return manifest
    if document.exposed:
        manifest.problems += (Problem(dotted(path), EXPOSED) for path in document.exposed)
        return manifest
    spec, problems, empty = validate(document.body)
    manifest.warnings += empty_keys(empty)
    manifest.problems += problems
    if spec:
        store = Store.of(identity, spec, manifest.annotations)
        manifest.problems += store_problems(store)
        if not manifest.problems:
            manifest.store, manifest.spec_digest = store, digest(document.body["spec"])
    return manifest


def with_folder(document: Document) -> Document:
    """Return a store whose source is the folder of the option `repository`. Of its own source, the image stays."""
    spec = document.body.get("spec")
    if document.body["kind"] != STORE_KIND or not isinstance(spec, dict):
        return document
    source = {"packaged": filled(featureRepoPath=FOLDER_DIR, image=dig(spec, "feastProjectDir", "packaged", "image"))}
    return replace(document, body={**document.body, "spec": {**spec, "feastProjectDir": source}})


def _reason_to_skip(document: Document) -> str | None:
    kind, version = document.body["kind"], document.body.get("apiVersion", "v1")
    if kind == STORE_KIND:
        return None
    if kind not in COMPANION_KINDS or version != "v1":
        if str(document.body.get("apiVersion", "feast.dev/")).startswith("feast.dev/") and likely_key(
            kind, [STORE_KIND]
        ):
            raise InputError(f"{document.origin}: kind is {kind}; write {STORE_KIND}")
        return "only FeatureStores, Namespaces, Secrets, ConfigMaps and claims are applied"
    if dig(document.body, "metadata", "labels", MANAGED_BY) == MANAGER:
        return "it is an exported child of a store, and the store's spec decides what that holds"
    return None


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _texts(mapping: object) -> dict[str, str]:
    return {key: value for key, value in mapping.items() if isinstance(value, str)} if isinstance(mapping, dict) else {}
