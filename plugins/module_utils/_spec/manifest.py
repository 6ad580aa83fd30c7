"""The documents of the input, sorted into stores and the objects that come with them."""

from __future__ import annotations

import base64
import binascii
from collections.abc import Iterable
from dataclasses import dataclass, field

from .._data import Object, dig, digest, filled, to_base64, without
from .._errors import InputError, Problem, SpecError, dotted
from .._input.documents import STORE_KIND, Document
from .._labels import MANAGED_BY, MANAGER
from .cautions import empty_keys
from .checks import name_problems, store_problems
from .embedded import Schema, likely_key, unknown_field
from .store import Identity, Store
from .validation import drop_empty_keys, metadata_problems, validate

_COMPANION_FIELDS = {
    "Namespace": ("spec", "status"),
    "Secret": ("data", "stringData", "type", "immutable"),
    "ConfigMap": ("data", "binaryData", "immutable"),
    "PersistentVolumeClaim": ("spec", "status"),
}
COMPANION_KINDS = tuple(_COMPANION_FIELDS)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_EXPOSED = (
    "is vaulted, but would be readable in objects that are no Secrets; "
    "put the value in a Secret, and refer to that (for a variable, with valueFrom.secretKeyRef)"
)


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
    """`namespace` is the one that was asked for, and `fallback` the context's. Removal needs no `specs`."""
    result = Input()
    origins: dict[tuple[str, str, str], str] = {}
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
        item = None if kind == STORE_KIND else _companion(document, name, home)
        if (key := (kind, home, name)) in origins:
            # Each of several files may well bring the same Namespace or Secret.
            if item in result.companions:
                continue
            raise InputError(f'{document.origin}: {kind} "{name}" is also defined at {origins[key]}; keep one')
        origins[key] = document.origin
        if item:
            result.companions.append(item)
        else:
            result.manifests.append(read_manifest(document, Identity(name, home), specs=specs))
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
        manifest.problems += (Problem(dotted(path), _EXPOSED) for path in document.exposed)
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


def _companion(document: Document, name: str, namespace: str) -> Object:
    """The object as its author gave it, less what an export adds."""
    body = drop_empty_keys(document.body, [])
    problems = [Problem(dotted(path), _EXPOSED) for path in document.exposed]
    # Only `data` is masked in a diff, so a Secret's values must not get further under a misspelt key.
    known = ["apiVersion", "kind", "metadata", *_COMPANION_FIELDS[body["kind"]]]
    problems += (Problem((key,), unknown_field(key, known)) for key in body if key not in known)
    if not name:
        problems.append(Problem(dotted("metadata.name"), "is required, as text; add it"))
    for path in ("metadata.labels", "metadata.annotations", "data", "stringData", "binaryData"):
        try:
            if (entries := dig(body, *path.split("."))) is not None:
                Schema("{}string")(entries)
        except SpecError as error:
            problems += (problem.under(*dotted(path)) for problem in error.problems)
    if not problems and body["kind"] == "Secret":
        body = _as_stored(body, problems)
    if problems:
        raise InputError("\n".join(f'{document.origin}: {body["kind"]} "{name}": {problem}' for problem in problems))
    given = body["metadata"]
    annotations = without(given.get("annotations", {}), _LAST_APPLIED)
    metadata = filled(name=name, namespace=namespace, labels=given.get("labels"), annotations=annotations)
    return {**without(body, "status"), "apiVersion": "v1", "metadata": metadata}


def _as_stored(secret: Object, problems: list[Problem]) -> Object:
    """The Secret with `data` alone: the server keeps no `stringData`, so that could be neither compared nor pruned."""
    data = {}
    for key, value in secret.get("data", {}).items():
        try:
            data[key] = base64.b64encode(base64.b64decode("".join(value.split()), validate=True)).decode()
        except (binascii.Error, ValueError):
            problems.append(Problem(("data", key), "is not base64; encode it, or move it to stringData"))
    data |= {key: to_base64(value) for key, value in secret.get("stringData", {}).items()}
    return {**without(secret, "data", "stringData"), **filled(data=data)}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _texts(mapping: object) -> dict[str, str]:
    return {key: value for key, value in mapping.items() if isinstance(value, str)} if isinstance(mapping, dict) else {}
