"""The documents from which another controller makes a Secret, such as an ExternalSecret or a SealedSecret."""

from __future__ import annotations

from .._data import Object, dig, leaves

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
