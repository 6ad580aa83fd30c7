"""YAML and JSON text to plain data, with errors that give a line and never quote it: it may hold a password."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from .._data import Object
from .._errors import InputError
from . import limits
from .loader import Loader, ScalarReader

_BOM = "\ufeff"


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
        yield from Loader(text, origin, read_scalar).documents()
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
