"""Bounds on input, far above real use, so that a mistake gets a quick refusal and not an exhausted controller.

The API server stores JSON of up to 10,000 levels, which is deeper than Python can follow. `read_folded` reads that.
"""

from __future__ import annotations

import json
import re
import secrets
from typing import Any

from .._errors import InputError

MAX_BYTES = 32 * 1024 * 1024
"""Of one file or text. A thousand stores with their Secrets take about 2 MiB."""

MAX_DEPTH = 64
"""Of nested mappings and lists. The deepest field of a FeatureStore is at 12."""

MAX_VALUES = 200_000
"""In one document, with aliases expanded. A large store has about 500."""

MAX_DOCUMENTS = 50_000
"""In one file or text, empty ones included; and objects in all the input. A thousand stores come with about 3,000."""

MAX_ALIASED = 32 * 1024 * 1024
"""Characters that the aliases of one file or text may add."""

SIZE_OF_A_VALUE = 16
"""What each value counts towards MAX_ALIASED beside its length, so that empty ones count too."""

MAX_REPEATED = 4 * 2**20
"""Characters that one store may come to by repeating its settings, or Secrets' values. A large one has 100,000."""

TOO_REPEATED = f"more than the limit of {MAX_REPEATED // 2**20} MiB"


def too_large(origin: str) -> InputError:
    return InputError(f"{origin}: is larger than the limit of {MAX_BYTES // 2**20} MiB; split it")


def too_deep(origin: str) -> InputError:
    return InputError(f"{origin}: is nested deeper than the limit of {MAX_DEPTH} levels; flatten it")


def too_many_documents(origin: str) -> InputError:
    return InputError(f"{origin}: holds more than the limit of {MAX_DOCUMENTS:,} documents; split it over several runs")


_FOLDED_BELOW = MAX_DEPTH + 32
"""Input within the limit is never folded, even as a part of a status or of `managedFields`, in a list."""

_MARK = f"folded-{secrets.token_hex(16)}-"
_FOLDED = re.compile(f'"{_MARK}([0-9a-f]*)"')
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|(?P<opens>[\[{])|(?P<closes>[\]}])')
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")
_OTHER_BYTES = bytes(set(range(256)).difference(b'"[]{}'))


def is_deeper(text: str, levels: int) -> bool:
    """Say whether the text's mappings and lists are nested deeper than that. This is far quicker than parsing it."""
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    skeleton = unescaped.translate(_ONE_BRACKET, _OTHER_BYTES).replace(b'""', b"")
    brackets = b"".join(skeleton.split(b'"')[::2])
    for _level in range(levels):
        if b"[]" not in brackets:  # What is left was never closed.
            return brackets.count(b"[") > levels
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def read_folded(text: str) -> Any:
    """Parse JSON, and fold each part that lies far beyond the limit on depth into one opaque string.

    So one such object cannot fail the list that it is in, and no code that walks it runs out of stack.
    """
    if not is_deeper(text, _FOLDED_BELOW):
        return json.loads(text)
    parts, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token["opens"] and (depth := depth + 1) == _FOLDED_BELOW + 1:
            parts.append(text[start : token.start()])
            start = token.start()
        elif token["closes"] and (depth := depth - 1) == _FOLDED_BELOW:
            parts.append(f'"{_MARK}{text[start : token.end()].encode().hex()}"')
            start = token.end()
    return json.loads("".join(parts) + (text[start:] if depth == 0 else ""))


def unfolded(text: str) -> str:
    """Return JSON text with the folded parts as they were read, so that an object can be written back unchanged."""
    return _FOLDED.sub(lambda match: bytes.fromhex(match[1]).decode(), text)
