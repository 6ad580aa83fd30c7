"""Feast settings kept as YAML inside a Secret or ConfigMap, read and written so that values keep their meaning."""

from __future__ import annotations

import re
import sys
from typing import Any

import yaml

from .._data import Object
from .._errors import InputError
from .parser import FLOAT, NULLS, NotYamlError, Scalar, parse_json, parse_yaml, plain_data

_NO_FLAG = "(?!(use|create|is|has|enable|require|run_as)_)"
_PASSWORD = "(password|passwd|passphrase|pwd)"
_PASSWORD_KEY = re.compile(rf"{_NO_FLAG}(.*_)?{_PASSWORD}", re.IGNORECASE)
_CREDENTIAL = f"(?P<word>{_PASSWORD}|client_secret|(api|access|secret|private)_key)"
_CREDENTIAL_KEY = re.compile(rf"{_NO_FLAG}.*{_CREDENTIAL}", re.IGNORECASE)
_TEXT_KEY = re.compile(
    rf"{_CREDENTIAL_KEY.pattern}|{_NO_FLAG}(.*_)?(secret|token|user|username|database|audience|issuer|client_id)",
    re.IGNORECASE,
)
_DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,18}")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
# YAML reserves these first characters, so such a line can only have been meant as text.
_RESERVED_VALUE = re.compile(r"( *[\w.-]+: +)([@`%].*?)(\r?)")
_KEY_BEFORE_COMMENT = re.compile(r"^ *+(.+?): ++#\S", re.MULTILINE)
_MOST_REPAIRS = 50


class Quoted(str):
    """Text with a `$` that its author quoted.

    Feast expands `${VAR}` in the file before it parses it, so the quotes decide whether `"${PIN}"` is text and
    `${PORT}` a number.
    """

    __slots__ = ()


class Verbatim(str):
    """Text in which a `$` is no variable, such as a password from a database's own Secret."""

    __slots__ = ()


def read_settings(text: str, origin: str) -> Object:
    """Return the mapping that the text holds. No error shows any of its keys or values."""
    return read_settings_with_warnings(text, origin)[0]


def read_settings_with_warnings(text: str, origin: str) -> tuple[Object, list[str]]:
    """Return the mapping, and a warning for each value that YAML may have read otherwise than its author meant.

    Such a value is not corrected: the configuration of a running store would change, and its pods would restart.
    """
    documents, warnings = _documents(text, origin)
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise InputError(f"{origin}: is not one YAML mapping; write a setting on each line, as `name: value`")
    return documents[0] if documents else {}, warnings


def lost_credential(settings: Object, text: str) -> str | None:
    """Name a credential that YAML has taken for a comment, a list or a mapping: `#abc`, `[abc]` or `{abc}`."""
    before_comments = set(_KEY_BEFORE_COMMENT.findall(text))

    def search(mapping: Object) -> str | None:
        for key, value in mapping.items():
            if (name := _credential_name(key)) and (
                (value is None and key in before_comments)
                or (value and isinstance(value, list))
                or (isinstance(value, dict) and None in value.values())
            ):
                return name
            if isinstance(value, dict) and (inner := search(value)):
                return inner
        return None

    return search(settings)


def quoting_credentials(node: Any, key: str = "") -> Any:
    """Mark the credentials that hold a `$` as quoted, so that `${PASSWORD}` stays text.

    This is for settings that come as data, and so have no quotes of their author's.
    """
    if isinstance(node, dict):
        return {name: quoting_credentials(value, name) for name, value in node.items()}
    return Quoted(node) if isinstance(node, str) and "$" in node and _TEXT_KEY.fullmatch(key) else node


def is_credential(key: str) -> bool:
    """Say whether a setting's name says that it holds a password or a key."""
    return _CREDENTIAL_KEY.fullmatch(key) is not None


def as_number(value: Any) -> Any:
    """Take the quotes off digits or a variable, for a setting that Feast takes only as a number."""
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        return int(value)
    return "".join(value) if isinstance(value, Quoted) else value


def write_settings(settings: Object) -> str:
    """Return the settings as ASCII YAML, in the mapping's own order.

    The C emitter is not used: its bytes differ, and bytes roll pods.
    """
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, width=sys.maxsize)


def _credential_name(key: str) -> str | None:
    """Return what a message may call a credential's key, or None if it is no such key.

    Only the word that we know is shown, as YAML may have cut the key out of a password.
    """
    if not (found := _CREDENTIAL_KEY.fullmatch(key)):
        return None
    word = found["word"].lower()
    return f"a setting that ends in {word}" if found.start("word") else word


def _documents(text: str, origin: str, repairs: int = _MOST_REPAIRS) -> tuple[list[Any], list[str]]:
    warnings = []

    def read_scalar(scalar: Scalar) -> Any:
        value = _typed(scalar)
        if warning := _misreading(scalar, value):
            warnings.append(f"{origin}:{scalar.line}: {warning}")
        return value

    try:
        return [document for _place, document in parse_yaml(text, origin, read_scalar)], warnings
    except InputError as error:
        if (data := parse_json(text, origin, secret=True)) is not None:
            return [plain_data(data, origin)], []
        if repairs and isinstance(error, NotYamlError) and (repaired := _with_quotes(text, error.line)):
            return _documents(repaired, origin, repairs - 1)
        raise


def _misreading(scalar: Scalar, value: Any) -> str | None:
    """Say how a value with no quotes and no tag may have lost its meaning, without showing it."""
    if scalar.tag or not scalar.text:
        return None
    if value is None and (name := _credential_name(scalar.key or "")):
        return (
            f"YAML reads the value of {name} as no value, so Feast gets none; "
            "put it in quotes if it is text, or write nothing after the colon"
        )
    if isinstance(value, int | float) and not isinstance(value, bool) and str(value) != scalar.text:
        return (
            "YAML reads this value as a number, so Feast gets it spelt differently, as 2.5 for 2.50; "
            "put it in quotes if it is text, or write the number in its shortest form"
        )
    return None


def _with_quotes(text: str, line: int) -> str | None:
    """Quote the value on the line that the parser stopped at. Another may look alike, and be part of a longer text."""
    lines = text.split("\n")
    if line >= len(lines) or not (found := _RESERVED_VALUE.fullmatch(lines[line])):
        return None
    lines[line] = found[1] + "'" + found[2].rstrip(" ").replace("'", "''") + "'" + found[3]
    return "\n".join(lines)


def _typed(scalar: Scalar) -> Any:
    """Type a setting. `0123`, `yes` and any credential are text, but a key such as `refresh_token` may be a flag."""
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

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        """Write the `$` of verbatim text as an escape, which Feast's expansion of variables does not see."""
        if isinstance(text, Verbatim):
            quoted = yaml.safe_dump("".join(text), default_style='"', width=sys.maxsize).strip()
            self.write_indicator(quoted.replace("$", r"\x24"), need_whitespace=True)
        else:
            super().write_double_quoted(text, split)


_Dumper.add_representer(Verbatim, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))
# Single quotes, whichever the author used: in double ones, a backslash in the variable's value would be an escape.
_Dumper.add_representer(Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "'"))
