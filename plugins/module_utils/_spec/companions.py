"""The Namespaces, Secrets, ConfigMaps and claims that come with the stores, checked and made ready to apply.

Other documents, such as an ExternalSecret or a SealedSecret, tell that another controller will make a Secret.
"""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Iterator

from .._data import Object, dig, filled, leaves, to_base64, without
from .._errors import InputError, Problem, capped, dotted
from .._input.documents import Document
from .embedded import Schema, unknown_field
from .scalars import NOT_A_NAME, fits_in_url
from .validation import drop_empty_keys

_NAMING = {"target", "destination", "template", "secret", "secretTemplates"}
"""The blocks in which `name` is that of the Secret to make."""


def secrets_made_by(document: Object) -> set[str]:
    """Return the names of the Secrets that a document asks for. Most such kinds default to their own name."""
    kind = document["kind"]
    if not kind.endswith(("Secret", "SecretProviderClass", "OnePasswordItem", "Certificate")):
        return set()
    names = {
        value
        for path, value in leaves(document.get("spec"), ("spec",))
        if path[-1] == "secretName" or (path[-1] == "name" and _NAMING & {*path} and "templateFrom" not in path)
    }
    return {name for name in names or {dig(document, "metadata", "name")} if isinstance(name, str)}


FIELDS = {
    "Namespace": ("spec", "status"),
    "Secret": ("data", "stringData", "type", "immutable"),
    "ConfigMap": ("data", "binaryData", "immutable"),
    "PersistentVolumeClaim": ("spec", "status"),
}
EXPOSED = (
    "is vaulted, but would be readable in objects that are no Secrets; "
    "put the value in a Secret, and refer to that (for a variable, with valueFrom.secretKeyRef)"
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SECRET_KEY = re.compile(r"(?!\.\.|\.\Z)[-._a-zA-Z0-9]{1,253}")


def read_companion(document: Document, name: str, namespace: str) -> Object:
    """Return the object as its author gave it, less what an export adds."""
    body = drop_empty_keys(document.body, [])
    is_secret = body["kind"] == "Secret"
    # These come alone, as any other problem would quote the keys in its path.
    problems = capped(_stray_secret_keys(document.body)) if is_secret else []
    problems = problems or capped(_problems(body, name, namespace, document.exposed))
    if is_secret and not problems:
        body = _as_stored(body, problems)
    if problems:
        subject = f'{document.origin}: {body["kind"]} "{name}"'
        raise InputError("\n".join(f"{subject}: {problem}" for problem in capped(problems)))
    given = body["metadata"]
    annotations = without(given.get("annotations", {}), _LAST_APPLIED)
    metadata = filled(name=name, namespace=namespace, labels=given.get("labels"), annotations=annotations)
    return {**without(body, "status"), "apiVersion": "v1", "metadata": metadata}


def _known_fields(kind: str) -> list[str]:
    return ["apiVersion", "kind", "metadata", *FIELDS[kind]]


def _stray_secret_keys(secret: Object) -> Iterator[Problem]:
    """Report the keys that cannot be a Secret's, by position: they may be lines of a value that lost their indent.

    The API server would quote them, and a diff masks only what is under `data`.
    """
    known = _known_fields("Secret")
    for number, (key, value) in enumerate(secret.items(), 1):
        if key not in known and value is not None:
            yield Problem((), f"top-level key number {number}: {unknown_field(key, known)}")
    for field in ("data", "stringData"):
        entries = secret.get(field)
        for number, (key, value) in enumerate(entries.items() if isinstance(entries, dict) else (), 1):
            if value is not None and not _SECRET_KEY.fullmatch(key):
                remedy = "use letters, digits, -, _ and ., or indent the line if it belongs to the value above"
                yield Problem((field,), f"key number {number} is not a valid key; {remedy}")


def _problems(body: Object, name: str, namespace: str, exposed: list[str]) -> Iterator[Problem]:
    yield from (Problem(dotted(path), EXPOSED) for path in exposed)
    known = _known_fields(body["kind"])
    yield from (Problem((key,), unknown_field(key, known)) for key in body if key not in known)
    if not name:
        yield Problem(dotted("metadata.name"), "is required, as text; add it")
    for field, value in {"name": name, "namespace": namespace}.items():
        if not fits_in_url(value):
            yield Problem(("metadata", field), NOT_A_NAME)
    for path in ("metadata.labels", "metadata.annotations", "data", "stringData", "binaryData"):
        if (entries := dig(body, *path.split("."))) is not None:
            yield from Schema("{}string").problems(entries, *dotted(path))


def _as_stored(secret: Object, problems: list[Problem]) -> Object:
    """Return the Secret with `data` alone. The server keeps no `stringData`, so that cannot be compared or pruned."""
    data = {}
    for key, value in secret.get("data", {}).items():
        try:
            data[key] = base64.b64encode(base64.b64decode("".join(value.split()), validate=True)).decode()
        except (binascii.Error, ValueError):
            problems.append(Problem(("data", key), "is not base64; encode it, or move it to stringData"))
    data |= {key: to_base64(value) for key, value in secret.get("stringData", {}).items()}
    return {**without(secret, "data", "stringData"), **filled(data=data)}
