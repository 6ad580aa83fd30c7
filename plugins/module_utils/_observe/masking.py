"""Finds the secret values that a store's containers could print, and takes them out of text.

Feast and its drivers print them in errors, in many spellings.
"""

from __future__ import annotations

import base64
import binascii
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import yaml

from .._cluster.client import Client
from .._data import Object, leaves
from .._errors import InputError
from .._input.settings_text import Verbatim, read_settings, write_settings
from .._kinds import Ref
from .._render.server_config import CONFIG_KEY
from .._spec.credentials import STARS, holds_credentials
from .._spec.references import named_in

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
# The blocks of feature_store.yaml that can come from Secrets, and their keys that hold no credential as a whole.
_SECRET_BLOCKS = ("offline_store", "online_store", "registry", "auth", "openlineage")
_PLAIN_KEY = re.compile(
    r"(.*_)?(type|host|port|path|url|endpoint|mode|region|database|schema|scheme|namespace|producer|cert)"
    r"|connection_string|sslmode|user|username|client_id|project_id"
)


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
                with suppress(ValueError):  # Feast reads a quoted value in Redis's connection string as JSON.
                    yield from [json.loads(match["value"])] if match["value"].startswith('"') else ()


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
        yield write_settings({"a": Verbatim(text)}).partition('"')[2].rpartition('"')[0]


def secret_values(client: Client, namespace: str, pod_spec: Object) -> set[str]:
    """Return what the pod's environment and volumes get from Secrets, whole and in parts.

    If a Secret cannot be read, the error is the caller's to handle.
    """
    names = {name for kind, name in named_in(pod_spec) if kind == "Secret"}
    values: set[str] = set()
    for name in sorted(names):
        secret = client.get(Ref("Secret", namespace, name)) or {}
        for key, encoded in secret.get("data", {}).items():
            text = base64.b64decode(encoded).decode(errors="replace")
            values |= {text.strip(), *(_in_config(text) if key == CONFIG_KEY else text.splitlines())}
    values |= {field for value in values for field in _in_json(value)}
    return values | {inner for value in values for inner in credentials_in(value)}


def _in_config(encoded: str) -> Iterator[str]:
    try:
        config = read_settings(base64.b64decode(encoded).decode(), "")
    except (binascii.Error, UnicodeDecodeError, InputError):
        return
    yield from (known := set(_secret_fields({block: config.get(block) for block in _SECRET_BLOCKS})))
    # `featureStoreYaml` can put one in any block. A setting is masked whole only if its credential would still show.
    for path, value in leaves(config):
        if isinstance(value, str) and holds_credentials({(key := str(path[-1])): value}):
            yield from [value] if holds_credentials({key: mask(value, known)}) else credentials_in(value)


def _in_json(text: str) -> list[str]:
    """Return the secret fields of a JSON object, such as a cloud account's key file."""
    try:
        return list(_secret_fields(json.loads(text))) if text.startswith("{") else []
    except (ValueError, RecursionError):
        return []


def _secret_fields(settings: Object) -> Iterator[str]:
    """Yield each text among the settings, or only the credentials inside one whose key shows that it is no secret."""
    for path, value in leaves(settings):
        if not isinstance(value, str) or "namespace_mapping" in path:
            continue
        if _PLAIN_KEY.fullmatch(str(path[-1])):
            yield from credentials_in(value)
        else:
            yield from (value, *value.splitlines())
