"""The documents of the input, sorted into stores and the objects that come with them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from .._data import Object, compact_json, dig, digest, filled, present, without
from .._errors import MAX_PROBLEMS, InputError, Problem, capped, dotted
from .._input.documents import STORE_KIND, Document
from .._input.files import NAME_THE_FOLDER, TRANSLATE_IT, may_hold_store
from .._labels import MANAGED_BY, MANAGER
from .checks import name_problems, store_problems
from .companions import EXPOSED, FIELDS, read_companion, secrets_made_by
from .credentials import separated
from .embedded import likely_key
from .models.spec import Spec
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


def read_input(documents: Iterable[Document], namespace: str | None, fallback: str, *, specs: bool = True) -> Input:
    """Sort the documents into stores and their companions.

    `namespace` is the one that was asked for, and `fallback` the context's. Removal needs no `specs`.
    """
    result, default = Input(), namespace or fallback
    seen: dict[tuple[str, str, str], tuple[str, Object | None]] = {}
    for document in (it for it in documents if not _is_set_aside(it, default, result)):
        kind, name = document.body["kind"], _text(dig(document.body, "metadata", "name"))
        home = _namespace_of(document, namespace, default, result.warnings)
        item = None if kind == STORE_KIND else read_companion(document, name, home)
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
        name, own = (_text(dig(document.body, "metadata", key)) for key in ("name", "namespace"))
        maker = f'{document.body["kind"]} "{name}" ({document.origin})'
        result.secret_makers.setdefault(own or default, {}).update(dict.fromkeys(secrets_made_by(document.body), maker))
    else:
        return False
    return True


def _may_stand_for_stores(body: Object) -> bool:
    """Say whether a skipped document may be a store under a wrong kind, or a wrapper such as a template of stores."""
    content = [body.get(key) for key in ("apiVersion", "spec", "objects", "items")]
    is_wrapper = body["kind"] != "CustomResourceDefinition" and may_hold_store(compact_json(content))
    return is_wrapper or body["kind"] == "Kustomization"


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
    return f'{document.origin}: {document.body["kind"]} "{_text(dig(document.body, "metadata", "name"))}"'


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
    if kind not in COMPANION_KINDS or version != "v1":
        if str(document.body.get("apiVersion", "feast.dev/")).startswith("feast.dev/") and likely_key(
            kind, [STORE_KIND]
        ):
            raise InputError(f"{document.origin}: kind is {kind}; write {STORE_KIND}")
        if kind == "Kustomization" and str(version).startswith(("kustomize.config.k8s.io/", "v1")):
            return NAME_THE_FOLDER
        if kind == "Deployment" and '"FEATURE_STORE_YAML_BASE64"' in compact_json(document.body):
            return f"it runs Feast as its Helm chart does; {TRANSLATE_IT}"
        return "only FeatureStores, Namespaces, Secrets, ConfigMaps and claims are applied"
    if dig(document.body, "metadata", "labels", MANAGED_BY) == MANAGER:
        return "it is an exported child of a store, and the store's spec decides what that holds"
    return None


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _texts(mapping: object) -> dict[str, str]:
    return {key: value for key, value in mapping.items() if isinstance(value, str)} if isinstance(mapping, dict) else {}
