"""Output of a store's containers with the secret values taken out. Feast and its drivers print them in errors."""

from __future__ import annotations

import base64
import binascii
import json
import re
import sys
from collections.abc import Iterator
from urllib.parse import quote, unquote

import yaml

from .._cluster.client import Client
from .._data import Object, leaves
from .._errors import InputError
from .._input.settings_text import read_settings
from .._kinds import Ref
from .._render.server_config import CONFIG_KEY
from .._spec.references import named_in

STARS = "***"
_SHORTEST = 3
# The blocks of feature_store.yaml that can come from Secrets, and their keys that hold no credential as a whole.
_SECRET_BLOCKS = ("offline_store", "online_store", "registry", "auth", "openlineage")
_PLAIN_KEY = re.compile(
    r"(.*_)?(type|host|port|path|url|endpoint|mode|region|database|schema|scheme|namespace|producer|cert)"
    r"|connection_string|sslmode|user|username|client_id"
)
_CREDENTIALS = (
    re.compile(r"(?<=://)[^/\s:@]*:(?P<value>[^\s]+)(?=@[^@\s]*)"),
    re.compile(r"(?:password|passwd|pwd|token|secret)=(?P<value>[^\s,&;'\"]+)", re.IGNORECASE),
)
# In a Secret's own text, a value may run on to the next comma, as in Redis's connection string.
_IN_SECRETS = (*_CREDENTIALS, re.compile(r"(?:password|passwd|pwd|token|secret|key)=(?P<value>[^,\n]+)", re.IGNORECASE))
# Pydantic shortens the input that it quotes, which can leave part of a password that nothing would match.
_QUOTED_INPUT = re.compile(r"(?<=input_value=).*?(?=, input_type=)", re.DOTALL)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def readable(output: str) -> str:
    """Without colours, and with only the last state of each progress bar."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in _COLOUR.sub("", output).split("\n"))


def secret_values(client: Client, namespace: str, pod_spec: Object) -> set[str]:
    """What the pod's environment and volumes get from Secrets. If one cannot be read, the error is the caller's."""
    names = {name for kind, name in named_in(pod_spec) if kind == "Secret"}
    values: set[str] = set()
    for name in sorted(names):
        secret = client.get(Ref("Secret", namespace, name)) or {}
        for key, encoded in secret.get("data", {}).items():
            text = base64.b64decode(encoded).decode(errors="replace")
            values |= {text.strip(), *(_in_config(text) if key == CONFIG_KEY else text.splitlines())}
    return values | {inner for value in values for inner in _credentials_in(value)}


def mask(text: str, values: set[str]) -> str:
    forms = {form for value in values for form in _spellings(value)}
    for form in sorted(forms, key=len, reverse=True):
        if len(form.strip()) >= _SHORTEST:
            text = text.replace(form.strip(), STARS)
    for pattern in _CREDENTIALS:
        text = pattern.sub(lambda match: match[0].removesuffix(match["value"]) + STARS, text)
    return _QUOTED_INPUT.sub(STARS, text)


def _spellings(value: str) -> tuple[str, ...]:
    """As it is, and as a URL, Python, JSON and YAML write it."""
    in_yaml = (yaml.dump(value, default_style=style, width=sys.maxsize).strip()[1:-1] for style in "'\"")
    return value, quote(value, safe=""), unquote(value), repr(value)[1:-1], json.dumps(value)[1:-1], *in_yaml


def _credentials_in(text: str) -> Iterator[str]:
    return (match["value"] for pattern in _IN_SECRETS for match in pattern.finditer(text))


def _in_config(encoded: str) -> Iterator[str]:
    try:
        config = read_settings(base64.b64decode(encoded).decode(), "")
    except (binascii.Error, UnicodeDecodeError, InputError):
        return
    for path, value in leaves({block: config.get(block) for block in _SECRET_BLOCKS}):
        if not isinstance(value, str) or "namespace_mapping" in path:
            continue
        if _PLAIN_KEY.fullmatch(str(path[-1])):
            yield from _credentials_in(value)
        else:
            yield from (value, *value.splitlines())
