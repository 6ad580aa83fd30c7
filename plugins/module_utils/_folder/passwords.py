"""Tells whether a file holds a password, and so must stay out of a ConfigMap.

A copy of a configuration can have any name and format, may not parse, and may have the password in a comment. So the
text is searched for settings, and `credentials.py` judges those.
"""

from __future__ import annotations

import functools
import re
from pathlib import PurePath

from .._spec.credentials import holds_credentials, starred

_CODE_AND_DATA = (".py", ".sql", ".csv", ".tsv", ".jsonl", ".ndjson")
_KEY_STORES = (".p12", ".pfx", ".jks", ".keytab")

_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]")
_QUOTED = re.compile(r""""[^"\n]*+"|'[^'\n]*+'""")
_SETTING = re.compile(
    rf"""(?<![\w.-])(?P<key>[\w.-]++)(?=
        (?: ["']?\]?[ \t]*+(?::\ ?\w++\ ?=|:|=(?!=))  # a setting or an assignment
          | >(?=[^<\n]{{0,200}}+</) | (?:</name>)?[\s"',<]++value["']?[:=>] )  # XML, or an entry of env
        (?: [ \t]*+\r?\n[ \t]++(?![^\n]*[:=]) | [ \t]*+ )  # YAML may have the value on the next line
        (?:Bearer\ )?+(?P<value>{_QUOTED.pattern}|[^\s{{\[<\#!*,;}}][^\s,;}}]{{0,99}})
    )""",
    re.VERBOSE,
)
_NO_VALUE = re.compile(
    r"""(?i:|null|none|true|false|yes|no|~)
    | \*+ | \$([({].*|[A-Z_0-9]+) | \{.*\} | <.*> | \[.*\] | %(\(.*|s)  # what stands for a value
    | [\^~<>=]+\d+\..* | \d+(\.\d+)+  # a version, as of the package tiktoken""",
    re.VERBOSE,
)
# The quote after `token:` may as well end a message as begin a value.
_LITERAL = re.compile(r"""["'][^\s,.)\]%+"']""")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*+\}|<[\w-]++>|%(\(\w++\))?s\b|\*{3,}|==\d|=\d++\.[\d*]")
_WORD = re.compile(r"""(?<![^\s"'])[^\s"'=@]*+[=@][^\s"']*+""")
# Drivers take a slash in a password, although no URL may have one there.
_SLASHED = re.compile(r"(?<=://)[^/:@]*+:(?!\d*+/)[^@]*+(?=@)")
_OTHER_NAMES = re.compile(r"(.*_)?(pass|pw|authorization|yaml_base64)")
_ALL_SECRET = re.compile(r"""PRIVATE KEY( BLOCK)?-----(\s|\\n)+\w|\bkind"?: *"?Secret"?,?\s*$""", re.MULTILINE)


def is_code_or_data(name: str) -> bool:
    """Say whether a file is of a sort that the features cannot do without, and that is no configuration."""
    return name.lower().endswith(_CODE_AND_DATA)


def has_password(name: str, content: bytes) -> bool:
    """Say whether a text file has a password, a token or a private key. In code and data, it must be in quotes."""
    if _BINARY.search(content[:1000]):
        return False
    # What is searched for is ASCII, which this finds in UTF-16 too.
    text, is_code = content.replace(b"\0", b"").decode("latin-1"), is_code_or_data(name)
    values = (it["value"] for it in _SETTING.finditer(text) if _is_credential(it["key"]))
    written = (it.strip("\"'").removeprefix("Bearer ") for it in values if not is_code or _LITERAL.match(it))
    if not all(map(_NO_VALUE.fullmatch, written)):
        return True
    words = _WORD.findall(" ".join(_QUOTED.findall(text)) if is_code else text)
    plain = (_SLASHED.sub(lambda it: it[0].replace("/", "-"), _PLACEHOLDER.sub("${}", word)) for word in set(words))
    return any(starred(it) != it for it in plain) or _ALL_SECRET.search(text) is not None


def is_named_as_secret(name: str) -> bool:
    """Say whether a file's name suggests credentials that no search would find, as `db_password.txt` does."""
    path = PurePath(name.lower())
    stem = path.stem.removesuffix("s")
    return path.suffix != ".py" and (path.suffix in _KEY_STORES or "credential" in stem or _is_credential(stem))


@functools.lru_cache(maxsize=10_000)
def _is_credential(key: str) -> bool:
    name = re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", key[-100:]).lower()
    return holds_credentials({name: "value"}) or _OTHER_NAMES.fullmatch(name) is not None
