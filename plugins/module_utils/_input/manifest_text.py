"""Manifests as text or as Ansible data, read with the meaning that kubectl gives them."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .._errors import InputError
from . import limits
from .parser import Scalar, parse_json, parse_yaml

Decrypt = Callable[[str], bytes]
"""Opens Ansible Vault ciphertext, or raises InputError."""

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,300}\.[0-9]*|[0-9]{1,300}(?=[eE]))([eE][-+]?[0-9]{1,2})?")

_BOOLEANS = {
    spelling: value
    for value, words in ((True, ("true", "yes", "on")), (False, ("false", "no", "off")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,30}|0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22})")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Vaulted(str):
    """Text that its author encrypted, and so must end up in no object but a Secret."""

    __slots__ = ()


def no_vault(_ciphertext: str) -> bytes:
    raise InputError("is encrypted, and only the controller has the vault password; use the collection's action plugin")


def read_text(text: str, origin: str, decrypt: Decrypt = no_vault) -> Iterator[tuple[str, Any]]:
    """Yield the documents of a YAML or JSON text, each with its place."""

    def read_scalar(scalar: Scalar) -> Any:
        if scalar.tag == "!vault":
            try:
                return Vaulted(decrypt(scalar.text).decode())
            except UnicodeDecodeError:
                raise InputError("the vaulted value is not text; vault its base64 form, under data") from None
        return _typed(scalar)

    if (data := parse_json(text, origin)) is not None:
        yield origin, data
        return
    for line, document in parse_yaml(text, origin, read_scalar):
        yield f"{origin}:{line}", document


def _typed(scalar: Scalar) -> Any:
    """Type a scalar as Kubernetes does: `0644` is octal and `yes` is true, but dates and `12:30` are text."""
    text = scalar.text
    if scalar.tag in ("str", "!", "!unsafe", "timestamp") or (scalar.tag is None and not scalar.plain):
        return text
    if scalar.tag not in (None, "int", "float", "bool", "null"):
        raise InputError("a value that starts with ! is a YAML tag, and this one is unknown; put it in quotes")
    if text in NULLS:
        return None
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _INTEGER.fullmatch(text):
        return int(re.sub("^([-+]?)0(?=[0-7])", r"\g<1>0o", text.replace("_", "")), 0)
    return float(text) if FLOAT.fullmatch(text) else text


def plain_data(data: Any, origin: str) -> Any:
    """Return a copy made of built-in types alone, within the limits. Ansible's subclasses upset YAML writers."""
    count = 0

    def copy(node: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if count > limits.MAX_VALUES:
            raise InputError(f"{origin}: holds more than the limit of {limits.MAX_VALUES:,} values; split it")
        if depth > limits.MAX_DEPTH:
            raise limits.too_deep(origin)
        if type(node) is str and node.isascii():  # Most values are, and the tests below are slow.
            return node
        if isinstance(node, Mapping):
            return {_key(key, origin): copy(value, depth + 1) for key, value in node.items()}
        if isinstance(node, Sequence) and not isinstance(node, str | bytes):
            return [copy(value, depth + 1) for value in node]
        return _plain_scalar(node, origin)

    return copy(data, 0)


def _key(key: Any, origin: str) -> str:
    if type(key) is str and key.isascii():
        return key
    return str(key).lower() if isinstance(key, bool) else str(_plain_scalar(key, origin))


def _plain_scalar(node: Any, origin: str) -> Any:
    if node is None or isinstance(node, bool | Vaulted):
        return node
    if isinstance(node, str):
        if _SURROGATE.search(node):
            raise InputError(f"{origin}: holds broken Unicode (half of a surrogate pair); save it as UTF-8 text")
        return "".join(node) if type(node) is not str else node
    if isinstance(node, int):
        return int(node)
    if isinstance(node, float) and math.isfinite(node):
        return float(node)
    if isinstance(node, datetime.date):
        return node.isoformat()
    raise InputError(f"{origin}: holds a value of type {type(node).__name__}, which JSON cannot carry; make it text")
