"""YAML and JSON text, or Ansible's data, as plain data: within the limits, and with no key repeated.

An error gives a line and never quotes it, as it may hold a password.
"""

from __future__ import annotations

import datetime
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import yaml

from .._data import Object
from .._errors import InputError
from . import limits

Decrypt = Callable[[str], bytes]
"""Opens Ansible Vault ciphertext, or raises InputError."""

SAFE_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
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
_BOM, _MERGE_KEY, _STANDARD_TAG = "\ufeff", "<<", "tag:yaml.org,2002:"


class Vaulted(str):
    """Text that its author encrypted, and so must end up in no object but a Secret."""

    __slots__ = ()


class Scalar(NamedTuple):
    """A value as it was written. `tag` lacks the standard prefix, and `key` is the one that it stands under."""

    text: str
    plain: bool
    tag: str | None
    key: str | None
    line: int


class NotYamlError(InputError):
    """A text breaks YAML's syntax at `line`, which counts from 0."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def no_vault(_ciphertext: str) -> bytes:
    raise InputError("is encrypted, and only the controller has the vault password; use the collection's action plugin")


def read_text(text: str, origin: str, decrypt: Decrypt = no_vault) -> Iterator[tuple[str, Any]]:
    """Yield the documents of a manifest's YAML or JSON text, each with its place."""
    if (data := parse_json(text, origin)) is not None:
        yield origin, data
    else:
        yield from parse_yaml(text, origin, lambda scalar: _typed(scalar, decrypt))


def _typed(scalar: Scalar, decrypt: Decrypt) -> Any:
    """Type a scalar as Kubernetes does: `0644` is octal and `yes` is true, but dates and `12:30` are text."""
    text = scalar.text
    if scalar.tag == "!vault":
        try:
            return Vaulted(decrypt(text).decode())
        except UnicodeDecodeError:
            raise InputError("the vaulted value is not text; vault its base64 form, under data") from None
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


def parse_yaml(text: str, origin: str, read_scalar: Callable[[Scalar], Any]) -> Iterator[tuple[str, Any]]:
    """Yield each document that is not empty, with its place.

    `read_scalar` gives a scalar its type. It refuses one by raising InputError, with no place in the message.
    """
    if len(text) > limits.MAX_BYTES:
        raise limits.too_large(origin)
    text = text.removeprefix(_BOM)
    try:
        yield from _Composer(text, origin, read_scalar).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{origin}:{mark.line + 1}:{mark.column + 1}" if mark else origin
        # libyaml's scanner reads ahead of the loader. It has a limit of its own, and no error type for that.
        if "nesting depth" in (error.problem or ""):
            raise limits.too_deep(place) from None
        # What PyYAML puts in quotes, other than punctuation, comes from the text.
        problem = re.sub(r"""(['"])[^'"]*\w[^'"]*\1""", "this", error.problem or "syntax error")
        usual = "check the indentation, which must be spaces, and put values with special characters in quotes"
        message = f"{place}: not valid YAML ({problem}); {pasting_remedy(text) or usual}"
        raise NotYamlError(message, mark.line if mark else 0) from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{origin}: holds a control character or broken Unicode; save it as UTF-8 text") from None


def pasting_remedy(text: str) -> str | None:
    """Return the remedy for a template, or for what copying from a web page or a chat leaves behind in a text."""
    if text.lstrip().startswith("```"):
        return "remove the ``` lines around it"
    if re.search("^ *\xa0|:\xa0", text, re.MULTILINE):
        return "replace its no-break spaces (U+00A0) with plain ones"
    if re.search(r"\{\{-? *(if |include |\.Values|\.Release)", text):
        return "it is a Helm template, so save what `helm template` prints, and give that"
    return None


def parse_json(text: str, origin: str, *, secret: bool = False) -> Any:
    """Return the data, or None if the text is not JSON. YAML parsers refuse JSON's escapes for emoji, and its tabs.

    JSON never takes a part of a value for a key, so an error names a repeated key, unless all the text is `secret`.
    """

    def unique(pairs: list[tuple[str, Any]]) -> Object:
        mapping: Object = {}
        for key, value in pairs:
            if key in mapping:
                subject = "a key" if secret else f'the key "{key}"'
                raise InputError(f"{origin}: {subject} appears twice in one mapping; keep one") from None
            mapping[key] = value
        return mapping

    text = text.lstrip(f"{_BOM} \t\r\n")
    if not text.startswith(("{", "[")) or len(text) > limits.MAX_BYTES:
        return None
    try:
        return json.loads(text, object_pairs_hook=unique)
    except RecursionError:
        raise limits.too_deep(origin) from None
    except ValueError:
        return None


class _Node(NamedTuple):
    """A value, with the characters and the levels that each alias of it would add."""

    value: Any
    size: int
    levels: int = 0


class _Composer:
    """Makes data from the events of libyaml's parser.

    libyaml's own composer recurses until the process crashes, and refuses an anchor that is defined again or comes from
    an earlier document. Its nodes for a long `kind: List` would also take many times the memory of the data.
    """

    def __init__(self, text: str, origin: str, read_scalar: Callable[[Scalar], Any]) -> None:
        self._events, self._origin, self._read_scalar = yaml.parse(text, SAFE_LOADER), origin, read_scalar
        self._anchors: dict[str, _Node] = {}
        self._aliased_size = 0

    def documents(self) -> Iterator[tuple[str, Any]]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        for count, _start in enumerate(starts, 1):
            if count > limits.MAX_DOCUMENTS:
                raise limits.too_many_documents(self._origin)
            for event in self._until(yaml.DocumentEndEvent):  # A document has one value.
                if (document := self._node(event, 0).value) is not None:
                    yield self._place(event), document

    def _until(self, end: type) -> Iterator[Any]:
        return itertools.takewhile(lambda event: not isinstance(event, end), self._events)

    def _node(self, event: Any, depth: int, key: str | None = None, *, is_key: bool = False) -> _Node:
        """Read the value that starts with the event. `key` is the one that it stands under."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if is_key else self._scalar(event, key)  # A key is always text: `on`, `8080`.
            node = _Node(value, limits.SIZE_OF_A_VALUE + len(event.value))
        elif depth >= limits.MAX_DEPTH:
            raise limits.too_deep(self._place(event))
        elif isinstance(event, yaml.MappingStartEvent):
            node = self._mapping(event, depth + 1)
        else:
            items = [self._node(it, depth + 1) for it in self._until(yaml.SequenceEndEvent)]
            node = _collection([it.value for it in items], items)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: Any, key: str | None) -> Any:
        if event.anchor and not event.value and not event.style:
            self._refuse(event, "a value that starts with & is a YAML anchor; put it in quotes")
        tag = event.tag and event.tag.removeprefix(_STANDARD_TAG)
        try:
            return self._read_scalar(Scalar(event.value, not event.style, tag, key, event.start_mark.line + 1))
        except InputError as error:
            self._refuse(event, str(error))

    def _mapping(self, start: Any, depth: int) -> _Node:
        """Read a mapping, and resolve its `<<` keys, as PyYAML's versions disagree on a mapping that has several.

        No error quotes a key: YAML may have cut it out of a password.
        """
        mapping, lines, parts, merged = {}, dict[str, int](), [], []
        for event in self._until(yaml.MappingEndEvent):
            key = self._node(event, depth, is_key=True)
            if not isinstance(key.value, str):
                self._refuse(event, "a key must be text; if this is a value such as {{ name }}, put it in quotes")
            if line := lines.get(key.value):
                remedy = "keep one, or add the missing ---"
                self._refuse(event, f"a key appears twice in one mapping, here and on line {line}; {remedy}")
            item = self._node(next(self._events), depth, key.value)
            parts += [key, item]
            if key.value == _MERGE_KEY:
                merged += item.value if isinstance(item.value, list) else [item.value]
            else:
                mapping[key.value], lines[key.value] = item.value, event.start_mark.line + 1
        for source in merged:
            if not isinstance(source, dict):
                self._refuse(start, "<< merges mappings only; point it at the anchor of a mapping")
            mapping |= {name: value for name, value in source.items() if name not in mapping}
        return _collection(mapping, parts)

    def _alias(self, event: Any, depth: int) -> _Node:
        if not (target := self._anchors.get(event.anchor)):
            problem = "a value that starts with * is a YAML alias, and this one has no anchor"
            self._refuse(event, f"{problem}; put it in quotes")
        self._aliased_size += target.size
        if self._aliased_size > limits.MAX_ALIASED:
            self._refuse(event, f"aliases expand to more than the limit of {limits.MAX_ALIASED >> 20} MiB; use fewer")
        if depth + target.levels > limits.MAX_DEPTH:
            raise limits.too_deep(self._place(event))
        return target

    def _place(self, event: Any) -> str:
        return f"{self._origin}:{event.start_mark.line + 1}"

    def _refuse(self, event: Any, reason: str) -> NoReturn:
        raise InputError(f"{self._place(event)}: {reason}") from None


def _collection(value: Any, parts: list[_Node]) -> _Node:
    size = limits.SIZE_OF_A_VALUE + sum(it.size for it in parts)
    return _Node(value, size, max((it.levels + 1 for it in parts), default=0))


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
