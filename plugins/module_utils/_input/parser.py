"""YAML and JSON text to plain data, within the limits, with no key repeated, and with scalars typed by the caller.

An error gives a line and never quotes it, as it may hold a password.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import yaml
from yaml.composer import Composer

from .._data import Object
from .._errors import InputError
from . import limits

_BOM = "\ufeff"

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD_TAG = "tag:yaml.org,2002:"
_MERGE_KEY = "<<"


class Scalar(NamedTuple):
    """A value as it was written. `tag` lacks the standard prefix, and `key` is the one that it stands under."""

    text: str
    plain: bool
    tag: str | None
    key: str | None
    line: int


ScalarReader = Callable[[Scalar], Any]
"""Gives a scalar its type. It raises InputError, with no place in the message, for one that it refuses."""


class NotYamlError(InputError):
    """A text breaks YAML's syntax at `line`, which counts from 0."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def parse_yaml(text: str, origin: str, read_scalar: ScalarReader) -> Iterator[tuple[int, Any]]:
    """Yield each document that is not empty, with the line where it starts."""
    if len(text) > limits.MAX_BYTES:
        raise limits.too_large(origin)
    text = text.removeprefix(_BOM)
    try:
        yield from _Loader(text, origin, read_scalar).documents()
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


class _Anchored(NamedTuple):
    """The value of an anchor, with the characters and the levels that each alias of it adds."""

    value: Any
    size: int
    levels: int


class _Loader(_SafeLoader, Composer):  # type: ignore[misc]
    """Reads YAML with libyaml's parser and PyYAML's own composer.

    libyaml's composer is not used: it recurses until the process crashes, and refuses an anchor that is defined again
    or comes from an earlier document. Each node becomes data as soon as it is complete, because the nodes of a long
    `kind: List` would take many times the memory of its data.
    """

    def __init__(self, text: str, origin: str, read_scalar: ScalarReader) -> None:
        _SafeLoader.__init__(self, text)
        self._origin, self._read_scalar = origin, read_scalar
        self._anchored: dict[str, _Anchored] = {}
        self._open: list[dict[str, int]] = []  # For each unfinished collection, the lines of its keys.
        self._size = self._aliased_size = self._deepest = self._first_line = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        """Yield each document that is not empty, with the line where it starts."""
        self.get_event()  # The start of the stream.
        for count in itertools.count(1):
            if self.check_event(yaml.StreamEndEvent):
                return
            if count > limits.MAX_DOCUMENTS:
                raise limits.too_many_documents(self._origin)
            if (document := self.compose_document()) is not None:
                yield self._first_line, document

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Return the next node as data. `index` is its key or its position in `parent`, or None if it is a key."""
        event = self.peek_event()
        line, is_key = event.start_mark.line + 1, index is None and parent is not None
        if parent is None:
            self._first_line = line
        if event.anchor is None:
            value = self._value(event, line, index, is_key)
        elif isinstance(event, yaml.AliasEvent):
            value = self._alias(self.get_event().anchor, line)
        else:
            value = self._anchor(event, line, index, is_key)
        if is_key:
            self._check_key(value, line)
        return value

    def _value(self, event: Any, line: int, index: Any, is_key: bool) -> Any:
        self._size += limits.SIZE_OF_A_VALUE
        if not isinstance(event, yaml.ScalarEvent):
            return self._collection(event, line)
        text = self.get_event().value
        self._size += len(text)
        if is_key:
            return text  # A key is always text: `on`, `8080`.
        if event.anchor and not text and not event.style:
            self._refuse(line, "a value that starts with & is a YAML anchor; put it in quotes")
        tag = event.tag and event.tag.removeprefix(_STANDARD_TAG)
        try:
            return self._read_scalar(
                Scalar(text, not event.style, tag, index if isinstance(index, str) else None, line)
            )
        except InputError as error:
            self._refuse(line, str(error))

    def _collection(self, event: Any, line: int) -> Any:
        if len(self._open) >= limits.MAX_DEPTH:
            raise limits.too_deep(f"{self._origin}:{line}")
        self._open.append({})
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        no_anchor: Any = None
        items = (self.compose_mapping_node if is_mapping else self.compose_sequence_node)(no_anchor).value
        if items:
            self._deepest = max(self._deepest, len(self._open))
        self._open.pop()
        if not is_mapping:
            return items
        mapping = dict(items)
        return self._merged(items, line) if _MERGE_KEY in mapping else mapping

    def _merged(self, pairs: list[tuple[str, Any]], line: int) -> Object:
        """Return a mapping with its `<<` keys resolved. PyYAML's versions disagree on one that has several."""
        mapping = {key: value for key, value in pairs if key != _MERGE_KEY}
        for sources in (value for key, value in pairs if key == _MERGE_KEY):
            for source in sources if isinstance(sources, list) else [sources]:
                if not isinstance(source, dict):
                    self._refuse(line, "<< merges mappings only; point it at the anchor of a mapping")
                mapping |= {key: value for key, value in source.items() if key not in mapping}
        return mapping

    def _anchor(self, event: Any, line: int, index: Any, is_key: bool) -> Any:
        size_before, deepest_before, self._deepest = self._size, self._deepest, len(self._open)
        value = self._value(event, line, index, is_key)
        self._anchored[event.anchor] = _Anchored(value, self._size - size_before, self._deepest - len(self._open))
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, anchor: str, line: int) -> Any:
        if not (target := self._anchored.get(anchor)):
            self._refuse(
                line, "a value that starts with * is a YAML alias, and this one has no anchor; put it in quotes"
            )
        self._size += target.size
        self._aliased_size += target.size
        if self._aliased_size > limits.MAX_ALIASED:
            self._refuse(line, f"aliases expand to more than the limit of {limits.MAX_ALIASED // 2**20} MiB; use fewer")
        self._deepest = max(self._deepest, len(self._open) + target.levels)
        if self._deepest > limits.MAX_DEPTH:
            raise limits.too_deep(f"{self._origin}:{line}")
        return target.value

    def _check_key(self, key: Any, line: int) -> None:
        """Refuse a key that is no text, or is repeated. It is not quoted: YAML may have cut it out of a password."""
        if not isinstance(key, str):
            self._refuse(line, "a key must be text; if this is a value such as {{ name }}, put it in quotes")
        lines = self._open[-1]
        if key in lines and key != _MERGE_KEY:
            remedy = "keep one, or add the missing ---"
            self._refuse(line, f"a key appears twice in one mapping, here and on line {lines[key]}; {remedy}")
        lines[key] = line

    def _refuse(self, line: int, reason: str) -> NoReturn:
        raise InputError(f"{self._origin}:{line}: {reason}") from None
