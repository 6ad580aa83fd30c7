"""Feast settings kept as YAML inside a Secret or ConfigMap, read and written so that values keep their meaning."""

from __future__ import annotations

import re
import sys
from typing import Any

import yaml

from .._data import Object
from .._errors import InputError
from .loader import Scalar
from .manifest_text import FLOAT, NULLS, plain_data
from .parser import NotYamlError, parse_json, parse_yaml

_NO_FLAG = "(?!(use|create|is|has|enable|require|run_as)_)"
_PASSWORD = "(password|passwd|passphrase|pwd)"
_PASSWORD_KEY = re.compile(rf"{_NO_FLAG}(.*_)?{_PASSWORD}", re.IGNORECASE)
_CREDENTIAL_KEY = re.compile(rf"{_NO_FLAG}.*({_PASSWORD}|client_secret|(api|access|secret|private)_key)", re.IGNORECASE)
_TEXT_KEY = re.compile(
    rf"{_CREDENTIAL_KEY.pattern}|{_NO_FLAG}(.*_)?(secret|token|user|username|database|audience|issuer|client_id)",
    re.IGNORECASE,
)
_DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,18}")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
# YAML reserves these first characters, so such a line can only have been meant as text.
_RESERVED_VALUE = re.compile(r"( *[\w.-]+: +)([@`%].*?) *(\r?)")
_MOST_REPAIRS = 50


class Quoted(str):
    """Text with a `$` that its author quoted.

    Feast expands `${VAR}` in the file before it parses it, so the quotes decide whether `"${PIN}"` is text and
    `${PORT}` a number.
    """

    __slots__ = ()


def read_settings(text: str, origin: str) -> Object:
    """The mapping that the text holds. No error shows any of its values."""
    documents = _documents(text, origin)
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise InputError(f"{origin}: is not one YAML mapping; write a setting on each line, as `name: value`")
    return documents[0] if documents else {}


def lost_credential(settings: Object, text: str) -> str | None:
    """The key of one that YAML has taken for a comment, a list or a mapping: `#abc`, `[abc]` or `{abc}`."""
    for key, value in settings.items():
        if _CREDENTIAL_KEY.fullmatch(key):
            is_comment = value is None and re.search(rf"^ *{re.escape(key)}: +#\S", text, re.MULTILINE)
            if (
                is_comment
                or (value and isinstance(value, list))
                or (isinstance(value, dict) and None in value.values())
            ):
                return key
        if isinstance(value, dict) and (inner := lost_credential(value, text)):
            return inner
    return None


def quoting_credentials(node: Any, key: str = "") -> Any:
    """For settings that come as data, and so have no quotes of their author's: `${PASSWORD}` is to stay text."""
    if isinstance(node, dict):
        return {name: quoting_credentials(value, name) for name, value in node.items()}
    return Quoted(node) if isinstance(node, str) and "$" in node and _TEXT_KEY.fullmatch(key) else node


def as_number(value: Any) -> Any:
    """For a setting that Feast takes only as a number: without the quotes around digits or around a variable."""
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        return int(value)
    return "".join(value) if isinstance(value, Quoted) else value


def write_settings(settings: Object) -> str:
    """ASCII YAML in the mapping's own order. The C emitter is not used: its bytes differ, and bytes roll pods."""
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, width=sys.maxsize)


def _documents(text: str, origin: str, repairs: int = _MOST_REPAIRS) -> list[Any]:
    try:
        return [document for _line, document in parse_yaml(text, origin, _typed)]
    except InputError as error:
        if (data := parse_json(text, origin, secret=True)) is not None:
            return [plain_data(data, origin)]
        if repairs and isinstance(error, NotYamlError) and (repaired := _with_quotes(text, error.line)):
            return _documents(repaired, origin, repairs - 1)
        raise


def _with_quotes(text: str, line: int) -> str | None:
    """Only on the line that the parser stopped at: another may look alike, and be part of a longer text."""
    lines = text.split("\n")
    if line >= len(lines) or not (found := _RESERVED_VALUE.fullmatch(lines[line])):
        return None
    lines[line] = found[1] + "'" + found[2].replace("'", "''") + "'" + found[3]
    return "\n".join(lines)


def _typed(scalar: Scalar) -> Any:
    """`0123` and `yes` are text, as is any credential. But a key such as `refresh_token` may well be a flag."""
    text = scalar.text
    if scalar.tag not in (None, "str", "int", "float", "bool", "null"):
        raise InputError("a value that starts with ! is a YAML tag; put it in quotes")
    if scalar.tag == "str" or (scalar.tag is None and not scalar.plain):
        return Quoted(text) if "$" in text else text
    if text in NULLS:
        return None
    if scalar.tag is None and (_PASSWORD_KEY if text in _BOOLEANS else _TEXT_KEY).fullmatch(scalar.key or ""):
        return text
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _DECIMAL.fullmatch(text):
        return int(text)
    if FLOAT.fullmatch(text):
        number = float(text)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Single quotes, whichever the author used: in double ones, a backslash in the variable's value would be an escape.
_Dumper.add_representer(Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "'"))
