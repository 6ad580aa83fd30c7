"""Tells whether a file holds a password, and so must stay out of a ConfigMap.

A copy of a configuration can have any name and format, may not parse, and may have the password in a comment. So the
text is searched for settings, and `credentials.py` judges those. But a feature can be called `token` too, and the
features break without their file. So what may as well be a name or a number is only a doubt.
"""

from __future__ import annotations

import functools
import re
from enum import Enum, auto
from pathlib import PurePath

from .._input.settings_text import is_credential
from .._spec.credentials import STARS, holds_credentials, starred

_CODE_AND_DATA = (".py", ".sql", ".csv", ".tsv", ".jsonl", ".ndjson")
_KEY_STORES = (".p12", ".pfx", ".jks", ".keytab")

_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]")
_QUOTED = re.compile(r""""[^"\n]*+"|'[^'\n]*+'""")
_SETTING = re.compile(
    rf"""(?<![\w.-])(?P<key>[\w.-]++)(?=
        (?: ["']?\]?[ \t]*+(?::\ ?\w++\ ?=|:|=(?!=))  # a setting or an assignment
          | >(?=[^<\n]{{0,200}}+</) | (?:</name>)?[\s"',<]++value["']?[:=>] )  # XML, or an entry of env
        (?: [ \t]*+\r?\n[ \t]++(?![^\n]*[:=]) | [ \t]*+ )  # YAML may have the value on the next line
        (?:Bearer\ |!!str\ )?+(?P<value>{_QUOTED.pattern}|[^\s{{\[<\#!*,;}}][^\s,;}}]{{0,99}})
    )""",
    re.VERBOSE,
)
_NO_VALUE = re.compile(
    r"""(?i:|null|none|true|false|yes|no|~)
    | (?i:str|string|text|(var)?char|bytes|bool|boolean|(big)?int|integer|float|double)(32|64|\(\d+\))?  # a schema
    | \*+ | \$([({].*|[A-Z_0-9]+) | \{.*\} | <.*> | \[.*\] | %(\(.*|s)  # what stands for a value
    | [\^~<>=]+\d+\..* | \d+(\.\d+)+  # a version, as of the package tiktoken""",
    re.VERBOSE,
)
# The quote after `token:` may as well end a message as begin a value.
_LITERAL = re.compile(r"""["'][^\s,.)\]%+"']""")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*+\}|<[\w-]++>|%(\(\w++\))?s\b|\*{3,}|==\d|=\d++\.[\d*]")
_APOSTROPHE = re.compile(r"\b'\b")
_WORD = re.compile(r"""(?<![^\s"'])[^\s"'=@]*+[=@][^\s"']*+""")
_OTHER_NAMES = re.compile(r"(.*_)?(pass|pw|yaml_base64)")
_ALL_SECRET = re.compile(
    r"""PRIVATE\ KEY(\ BLOCK)?-----(\s|\\n)+\w
    | \bkind"?:\ *"?Secret"?,?\s*$
    | [?&]sig=[\w%]{40}  # a signed address of Azure
    | ^[\w.*-]++:(5432|\*):[\w*-]++:[\w*-]++:\S  # a line of pgpass""",
    re.MULTILINE | re.VERBOSE,
)
_WITH_DEFAULT = re.compile(r"\$\{\w++:?[-=]([^{}]*+)\}")
_NAME_OR_NUMBER = re.compile(r"[\w.()]{0,19}|\D*")
# As in a vocabulary or a table of weights. JSON would have a password in quotes.
_COUNT = re.compile(r"""["']\s*:\s*\d+|\s*[:=]\s*\d{1,3}(\.\d+)?(?!\S)""")
_OF_A_CONFIGURATION = re.compile(
    r"""(?<![a-z])(online_store|offline_store|registry|host)["']?[ \t]*+[:=][ \t]*+(?!\d++(?!\.)|true|false)""",
    re.IGNORECASE,
)


class Found(Enum):
    NOTHING = auto()
    DOUBT = auto()
    PASSWORD = auto()


def is_code_or_data(name: str) -> bool:
    """Say whether a file is of a sort that the features cannot do without, and that is no configuration."""
    return name.lower().endswith(_CODE_AND_DATA)


def password_in(name: str, content: bytes) -> Found:
    """Look for a password, a token or a private key in a text file. In code and data, it must be in quotes."""
    if _BINARY.search(content[:1000]):
        return Found.NOTHING
    # What is searched for is ASCII, which this finds in UTF-16 too.
    text, is_code = _WITH_DEFAULT.sub(r"\1", content.replace(b"\0", b"").decode("latin-1")), is_code_or_data(name)
    named = (it for it in _SETTING.finditer(text) if _may_be_credential(it["key"]))
    settings = [
        it for it in named if not _NO_VALUE.fullmatch(_value(it)) and (not is_code or _LITERAL.match(it["value"]))
    ]
    words = _WORD.findall(_APOSTROPHE.sub("", " ".join(_QUOTED.findall(text)) if is_code else text))
    plain = (_PLACEHOLDER.sub("${}", word) for word in set(words))
    hidden = [shown for it in plain if (shown := starred(it)) != it]
    if _ALL_SECRET.search(text) or any(f"{STARS}@" in it for it in hidden) or any(map(_is_sure, settings)):
        return Found.PASSWORD
    if not (settings or hidden):
        return Found.NOTHING
    return Found.PASSWORD if _OF_A_CONFIGURATION.search(text) else Found.DOUBT


def _value(setting: re.Match[str]) -> str:
    return setting["value"].strip("\"'").removeprefix("Bearer ")


def _is_sure(setting: re.Match[str]) -> bool:
    if is_credential(_snake_case(setting["key"])):
        return not _COUNT.match(setting.string, setting.end("key"))
    return not _NAME_OR_NUMBER.fullmatch(_value(setting))


def is_named_as_secret(name: str) -> bool:
    """Say whether a file's name suggests credentials that no search would find, as `db_password.txt` does."""
    path = PurePath(name.lower())
    stem = path.stem.removesuffix("s")
    return path.suffix != ".py" and (path.suffix in _KEY_STORES or "credential" in stem or _may_be_credential(stem))


@functools.lru_cache(maxsize=10_000)
def _may_be_credential(key: str) -> bool:
    name = _snake_case(key)
    return holds_credentials({name: "value"}) or _OTHER_NAMES.fullmatch(name) is not None


def _snake_case(key: str) -> str:
    return re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", key[-100:]).lower()
