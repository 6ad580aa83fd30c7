"""The documents of the input, sorted into stores and the objects that come with them."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from .._data import Object, compact_json, dig, digest, filled, leaves, present, to_base64, without
from .._errors import MAX_PROBLEMS, InputError, Problem, capped, dotted
from .._input.documents import STORE_KIND, Document
from .._input.files import NAME_THE_FOLDER, TRANSLATE_IT, may_hold_store
from .._labels import MANAGED_BY, MANAGER
from .checks import name_problems, store_problems
from .credentials import separated
from .embedded import Schema, likely_key, unknown_field
from .models.spec import Spec
from .scalars import NOT_A_NAME, fits_in_url
from .store import FOLDER_DIR, Identity, Store
from .validation import drop_empty_keys, metadata_problems, validate

_ENVELOPE = ("apiVersion", "kind", "metadata")
_FIELDS = {
    "Namespace": (*_ENVELOPE, "spec", "status"),
    "Secret": (*_ENVELOPE, "data", "stringData", "type", "immutable"),
    "ConfigMap": (*_ENVELOPE, "data", "binaryData", "immutable"),
    "PersistentVolumeClaim": (*_ENVELOPE, "spec", "status"),
}
"""The kinds that may come with the stores, each with its fields."""
COMPANION_KINDS = tuple(_FIELDS)

_EXPOSED = (
    "is vaulted, but would be readable in objects that are no Secrets; "
    "put the value in a Secret, and refer to that (for a variable, with valueFrom.secretKeyRef)"
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SECRET_KEY = re.compile(r"(?!\.\.|\.\Z)[-._a-zA-Z0-9]{1,253}")
_NAMING = {"target", "destination", "template", "secret", "secretTemplates"}
"""The blocks in which `name` is that of the Secret to make."""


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
    written: Object = field(default_factory=dict, repr=False)
    """That spec."""

    def digests_with_access(self, other: Object) -> set[str]:
        """Return the digests that the spec could have if its `access` were that of the other."""
        spec = with_access(self.written, dig(other, "extensions", "access"))
        return {digest(spec), digest({"extensions": {}} | spec)}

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
    secret_makers: dict[str, dict[str, str]] = field(default_factory=dict)
    """By namespace and a Secret's name, the skipped document from which some controller makes that Secret."""
    unread: list[str] = field(default_factory=list)
    """What was passed over and may have been a store, each with the reason."""
    placed_by_context: set[Identity] = field(default_factory=set)
    """The stores whose namespace neither their manifest nor the run names."""


def read_input(documents: Iterable[Document], namespace: str | None, fallback: str, *, specs: bool = True) -> Input:
    """Sort the documents into stores and their companions.

    `namespace` is the one that was asked for, and `fallback` the context's. Removal needs no `specs`.
    """
    result, default = Input(), namespace or fallback
    seen: dict[tuple[str, str, str], tuple[str, Object | None]] = {}
    for document in (it for it in documents if not _is_set_aside(it, default, result)):
        kind, name = document.body["kind"], _metadata(document, "name")
        home = _namespace_of(document, namespace, default, result.warnings)
        item = None if kind == STORE_KIND else _read_companion(document, name, home)
        if (key := (kind, home, name)) in seen:
            first_origin, first_item = seen[key]
            # Each of several files may well bring the same Namespace or Secret.
            if item and item == first_item:
                continue
            raise InputError(f"{_title(document)} is also defined at {first_origin}; keep one")
        seen[key] = document.origin, item
        if item:
            result.companions.append(item)
        else:
            result.manifests.append(read_manifest(document, Identity(name, home), specs=specs))
            if not (namespace or _metadata(document, "namespace")):
                result.placed_by_context.add(Identity(name, home))
    if (more := len(result.warnings) - MAX_PROBLEMS) > 0:
        result.warnings[MAX_PROBLEMS:] = [f"{more:,} more of the input's documents were skipped"]
    if not result.manifests:
        skipped = "".join(f"\n{warning}" for warning in result.warnings)
        raise InputError(f"the input holds no {STORE_KIND}; check that it is the right file{skipped}")
    for manifest in result.manifests:
        if manifest.store and (makers := result.secret_makers.get(manifest.id.namespace)):
            manifest.store = replace(manifest.store, secret_makers=makers)
    return result


def _is_set_aside(document: Document, default: str, result: Input) -> bool:
    """Say whether a document is not to be applied, and note in the result what it tells."""
    if document.skipped or document.unread:
        result.warnings += [f"{document.origin}: {document.skipped}"] if document.skipped else []
        result.unread += [f"{document.origin} {document.unread}"] if document.unread else []
    elif reason := _reason_to_skip(document):
        result.warnings.append(f"{_title(document)} was skipped: {reason}")
        if _may_stand_for_stores(document.body):
            result.unread.append(f"{_title(document)} was skipped")
        maker = f'{document.body["kind"]} "{_metadata(document, "name")}" ({document.origin})'
        makers = result.secret_makers.setdefault(_metadata(document, "namespace") or default, {})
        makers |= dict.fromkeys(_secrets_made_by(document.body), maker)
    else:
        return False
    return True


def _may_stand_for_stores(body: Object) -> bool:
    """Say whether a skipped document may be a store under a wrong kind, or a wrapper such as a template of stores."""
    content = [body.get(key) for key in ("apiVersion", "spec", "objects", "items")]
    is_wrapper = body["kind"] != "CustomResourceDefinition" and may_hold_store(compact_json(content))
    return is_wrapper or body["kind"] == "Kustomization"


def _secrets_made_by(document: Object) -> set[str]:
    """Return the names of the Secrets that a controller makes from a document. By default it is the document's own."""
    kind = document["kind"]
    if not kind.endswith(("Secret", "SecretProviderClass", "OnePasswordItem", "Certificate")):
        return set()
    names = {
        value
        for path, value in leaves(document.get("spec"), ("spec",))
        if path[-1] == "secretName" or (path[-1] == "name" and _NAMING & {*path} and "templateFrom" not in path)
    }
    return {name for name in names or {dig(document, "metadata", "name")} if isinstance(name, str)}


def _namespace_of(document: Document, asked: str | None, default: str, warnings: list[str]) -> str:
    """A store may not name another namespace than was asked for. What comes with it may, as a chart's objects do."""
    own = dig(document.body, "metadata", "namespace")
    if not isinstance(own, str | None):
        raise InputError(f"{_title(document)}: metadata.namespace: must be text; put it in quotes")
    if document.body["kind"] == "Namespace":
        return ""
    if asked and own and own != asked:
        mismatch = f"{_title(document)}: metadata.namespace is {own}, but the run is for {asked}"
        if document.body["kind"] == STORE_KIND:
            raise InputError(f"{mismatch}; remove one of the two, or make them agree")
        warnings.append(f"{mismatch}; it stays in {own}, where the stores cannot read it")
    return own or default


def _title(document: Document) -> str:
    return f'{document.origin}: {document.body["kind"]} "{_metadata(document, "name")}"'


def read_manifest(document: Document, identity: Identity, *, specs: bool = True) -> Manifest:
    metadata = document.body.get("metadata")
    labels, annotations = (_texts(dig(metadata, key)) for key in ("labels", "annotations"))
    manifest = Manifest(identity, document.origin, labels, annotations, problems=list(name_problems(identity)))
    manifest.has_spec = document.body.get("spec") is not None
    if not specs:
        # A misspelt namespace, or a pause without its quotes, matters most of all to a removal.
        manifest.problems += metadata_problems(drop_empty_keys(metadata, []))
        return manifest
    if document.exposed:
        manifest.problems += (Problem(dotted(path), _EXPOSED) for path in document.exposed)
        return manifest
    spec, problems, empty = validate(document.body)
    text = "has no value, so it is ignored; write {} to use it with its defaults, or remove it"
    manifest.warnings += capped((Problem(path, text) for path in empty), "keys with no value")
    manifest.problems += problems
    if spec:
        store = _without_credentials(Store.of(identity, spec, manifest.annotations))
        manifest.problems += store_problems(store)
        if not manifest.problems:
            manifest.store, manifest.spec_digest = store, digest(document.body["spec"])
            manifest.written = document.body["spec"]
    return manifest


def with_access(spec: Object, access: Object | None) -> Object:
    """Return a spec with that `extensions.access`, or with none."""
    extensions = without(spec.get("extensions") or {}, "access") | present(access=access)
    return without(spec, "extensions") | filled(extensions=extensions)


def _without_credentials(store: Store) -> Store:
    if not (store.source.git or store.extensions.feature_store_yaml):
        return store
    spec, credentials = separated(store.spec.model_dump(by_alias=True, exclude_unset=True))
    return replace(store, spec=Spec.model_validate(spec), credentials=credentials) if credentials else store


def with_folder(document: Document) -> Document:
    """Return a store whose source is the folder of the option `repository`. Of its own source, the image stays."""
    spec = document.body.get("spec")
    if document.body.get("kind") != STORE_KIND or not isinstance(spec, dict):
        return document
    source = {"packaged": filled(featureRepoPath=FOLDER_DIR, image=dig(spec, "feastProjectDir", "packaged", "image"))}
    return replace(document, body={**document.body, "spec": {**spec, "feastProjectDir": source}})


def _reason_to_skip(document: Document) -> str | None:
    kind, version = document.body["kind"], document.body.get("apiVersion", "v1")
    if kind == STORE_KIND:
        return None
    if kind not in _FIELDS or version != "v1":
        may_be_ours = str(document.body.get("apiVersion", "feast.dev/")).startswith("feast.dev/")
        if may_be_ours and likely_key(kind, [STORE_KIND]):
            raise InputError(f"{document.origin}: kind is {kind}; write {STORE_KIND}")
        if kind == "Kustomization" and str(version).startswith(("kustomize.config.k8s.io/", "v1")):
            return NAME_THE_FOLDER
        if kind == "Deployment" and '"FEATURE_STORE_YAML_BASE64"' in compact_json(document.body):
            return f"it runs Feast as its Helm chart does; {TRANSLATE_IT}"
        return "only FeatureStores, Namespaces, Secrets, ConfigMaps and claims are applied"
    if dig(document.body, "metadata", "labels", MANAGED_BY) == MANAGER:
        return "it is an exported child of a store, and the store's spec decides what that holds"
    return None


def _read_companion(document: Document, name: str, namespace: str) -> Object:
    """Return the object as its author gave it, less what an export adds."""
    body = drop_empty_keys(document.body, [])
    is_secret = body["kind"] == "Secret"
    # These come alone, as any other problem would quote the keys in its path.
    problems = capped(_stray_secret_keys(document.body)) if is_secret else []
    problems = problems or capped(_companion_problems(body, name, namespace, document.exposed))
    if is_secret and not problems:
        body = _as_stored(body, problems)
    if problems:
        raise InputError("\n".join(f"{_title(document)}: {problem}" for problem in capped(problems)))
    given = body["metadata"]
    annotations = without(given.get("annotations", {}), _LAST_APPLIED)
    metadata = filled(name=name, namespace=namespace, labels=given.get("labels"), annotations=annotations)
    return {**without(body, "status"), "apiVersion": "v1", "metadata": metadata}


def _stray_secret_keys(secret: Object) -> Iterator[Problem]:
    """Report the keys that cannot be a Secret's, by position: they may be lines of a value that lost their indent.

    The API server would quote them, and a diff masks only what is under `data`.
    """
    known = _FIELDS["Secret"]
    for number, (key, value) in enumerate(secret.items(), 1):
        if key not in known and value is not None:
            yield Problem((), f"top-level key number {number}: {unknown_field(key, known)}")
    for part in ("data", "stringData"):
        entries = secret.get(part)
        for number, (key, value) in enumerate(entries.items() if isinstance(entries, dict) else (), 1):
            if value is not None and not _SECRET_KEY.fullmatch(key):
                remedy = "use letters, digits, -, _ and ., or indent the line if it belongs to the value above"
                yield Problem((part,), f"key number {number} is not a valid key; {remedy}")


def _companion_problems(body: Object, name: str, namespace: str, exposed: list[str]) -> Iterator[Problem]:
    yield from (Problem(dotted(path), _EXPOSED) for path in exposed)
    known = _FIELDS[body["kind"]]
    yield from (Problem((key,), unknown_field(key, known)) for key in body if key not in known)
    if not name:
        yield Problem(dotted("metadata.name"), "is required, as text; add it")
    for key, value in {"name": name, "namespace": namespace}.items():
        if not fits_in_url(value):
            yield Problem(("metadata", key), NOT_A_NAME)
    for path in ("metadata.labels", "metadata.annotations", "data", "stringData", "binaryData"):
        if (entries := dig(body, *path.split("."))) is not None:
            yield from Schema("{}string").problems(entries, *dotted(path))


def _as_stored(secret: Object, problems: list[Problem]) -> Object:
    """Return the Secret with `data` alone. The server keeps no `stringData`, so that cannot be compared or pruned."""
    data = {}
    for key, value in secret.get("data", {}).items():
        try:
            data[key] = base64.b64encode(base64.b64decode("".join(value.split()), validate=True)).decode()
        except ValueError:
            problems.append(Problem(("data", key), "is not base64; encode it, or move it to stringData"))
    data |= {key: to_base64(value) for key, value in secret.get("stringData", {}).items()}
    return {**without(secret, "data", "stringData"), **filled(data=data)}


def _metadata(document: Document, key: str) -> str:
    return _texts(document.body.get("metadata")).get(key, "")


def _texts(mapping: object) -> dict[str, str]:
    return {key: value for key, value in mapping.items() if isinstance(value, str)} if isinstance(mapping, dict) else {}
