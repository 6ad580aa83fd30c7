"""Takes secret values out of text. Feast and its drivers print them in errors, in many spellings."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import yaml

STARS = "***"
_SHORTEST = 3

# Every pattern must take linear time, as the text can be megabytes on one line. So each consumes what it has looked
# at, whether or not that holds a credential, and none has a tail that could fail.
_URL_REST = re.compile(r"://[^/\s:@]*+:(?P<rest>\S*+)")
_NAMES = "password|passwd|pwd|token|secret"
# A character that does not end a setting's value, in plain text and in a URL's query.
_PLAIN = r"[^\s,&;'\"]"
_QUOTED = rf"(?:(?!%3B|%26){_PLAIN})"
_SETTINGS = (
    # ODBC puts braces around a value that holds a semicolon.
    re.compile(rf"(?:{_NAMES})=(?P<value>(?:\{{[^{{}}\n]*+\}}|{_PLAIN}){_PLAIN}*+)", re.IGNORECASE),
    re.compile(rf"(?:{_NAMES})%3D(?P<value>(?:%7B(?:(?!%7[BD])\S)*+%7D|{_QUOTED}){_QUOTED}*+)", re.IGNORECASE),
)
# In a Secret's own text, a value may run on to the next comma, as in Redis's connection string.
_SETTING_IN_SECRET = re.compile(rf"(?:{_NAMES}|key)=(?P<value>[^,\n]++)", re.IGNORECASE)
# Pydantic shortens the input that it quotes, which can leave part of a password that nothing would match.
_QUOTED_INPUT = re.compile(r"input_value=.*?(?P<end>, input_type=|\Z)", re.DOTALL)
_COLOUR = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")


def readable(output: str) -> str:
    """Return the output without colours, and with only the last state of each progress bar."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in _COLOUR.sub("", output).split("\n"))


def mask(text: str, values: set[str]) -> str:
    """Star out each spelling of the values, and whatever else stands where a credential would."""
    forms = {form.strip() for value in values for form in _spellings(value)}
    for form in sorted(forms, key=len, reverse=True):
        if len(form) >= _SHORTEST:
            text = text.replace(form, STARS)
    text = _URL_REST.sub(_without_password, text)
    for pattern in _SETTINGS:
        text = pattern.sub(lambda match: match[0].removesuffix(match["value"]) + STARS, text)
    return _QUOTED_INPUT.sub(lambda match: f"input_value={STARS}{match['end']}" if match["end"] else match[0], text)


def credentials_in(secret: str) -> Iterator[str]:
    """Yield the passwords and tokens inside a URL or a connection string, which may be printed on their own."""
    for text in dict.fromkeys((secret, unquote(secret), unquote_plus(secret))):
        yield from filter(None, map(_password, _URL_REST.finditer(text)))
        for pattern in (*_SETTINGS, _SETTING_IN_SECRET):
            for match in pattern.finditer(text):
                yield from (match["value"], match["value"].removeprefix("{").removesuffix("}"))


def _password(url: re.Match[str]) -> str:
    """Return what stands between a URL's user and its last @, as a password may hold that character too."""
    return url["rest"].rpartition("@")[0]


def _without_password(url: re.Match[str]) -> str:
    if not (password := _password(url)):
        return url[0]
    return url[0].removesuffix(url["rest"]) + STARS + url["rest"].removeprefix(password)


def _spellings(value: str) -> Iterator[str]:
    """Yield the value as it is, and as a URL, Python, JSON and YAML write it."""
    for text in dict.fromkeys((value, unquote(value), unquote_plus(value))):
        encoded = text.encode(errors="replace")
        yield text
        # SQLAlchemy leaves a password's spaces and plus signs as they are.
        yield from (quote(encoded), quote(encoded, safe=""), quote(encoded, safe=" +"), quote_plus(encoded))
        # Python escapes a single quote only in text that holds a double quote too, as a longer text may.
        for show in (repr, ascii):
            yield from (show(text)[1:-1], show(f'"{text}')[2:-1])
        yield from (repr(encoded)[2:-1], repr(b'"' + encoded)[3:-1])
        yield from (json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
        yield from (yaml.dump(text, default_style=style, width=sys.maxsize).strip()[1:-1] for style in "'\"")
