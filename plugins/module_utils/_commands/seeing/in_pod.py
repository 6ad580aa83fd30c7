"""Runs the code of `runtime/feast_probe` in a serving container. It travels with the command, so any pod will do."""

from __future__ import annotations

import base64
import json
import math
import zlib
from typing import Any

from ..._cluster.client import Client
from ..._cluster.errors import ClusterError
from ..._cluster.execution import execute
from ..._data import Object
from ..._errors import StoreError
from ..._kinds import Ref
from ..._observe.masking import mask, readable, secret_values
from ..._render.runtime.probe import FILES

_NEEDS = {"asking": ("calls",), "views": ("calls", "memory")}
_ANSWER = "feast-probe: "
_TO_START = 30
_ALARM = 142
_MOST_TEXT = 600


def command(module: str, given: Object, seconds: int) -> list[str]:
    """Return the command that calls a module's `main`. It is packed, as it goes into a URL, which proxies limit."""
    sources = {f"feast_probe.{name}": FILES[f"feast_probe/{name}.py"] for name in (*_NEEDS[module], module)}
    packed = base64.urlsafe_b64encode(zlib.compress(json.dumps([sources, given, seconds]).encode(), 9)).decode()
    return ["python3", "-c", FILES["feast_probe/start.py"], packed]


def run(client: Client, pod: Object, module: str, requests: int, **given: Any) -> Any:
    """Return what a module's `main` returns in the pod. It gets the time for that many requests."""
    ref, timeout = Ref.of(pod), client.transport.timeout
    seconds = math.ceil(requests * timeout) + _TO_START
    words = command(module, {**given, "timeout": timeout}, seconds)
    ended = execute(client, ref, _container(pod), words, seconds + _TO_START, lambda: None)
    for line in ended.output.splitlines():
        if line.startswith(_ANSWER):
            return json.loads(line.removeprefix(_ANSWER))
    if ended.code == _ALARM:
        raise StoreError(f"pod {ref.name} had no answer within {seconds} s; check its databases, and its CPU")
    last_line = shown(client, pod, ended.output, last_line=True)
    raise StoreError(f"Python ended with exit code {ended.code} in pod {ref.name}: {last_line}")


def shown(client: Client, pod: Object, text: str, *, last_line: bool = False) -> str:
    """Return text that came out of the pod as one line of modest length, with no secret value in it."""
    try:
        masked = mask(readable(text), secret_values(client, pod["metadata"]["namespace"], pod["spec"])).strip()
    except ClusterError as error:
        return f"its words are not shown, as they could hold a password ({error})"
    return " ".join((masked.rpartition("\n")[2] if last_line else masked).split())[:_MOST_TEXT]


def _container(pod: Object) -> str:
    """Return the server whose image is the likeliest to have the registry's driver. A sidecar may come before it."""
    names = [container["name"] for container in pod["spec"]["containers"]]
    found: str = next((role for role in ("online", "registry", "offline", "ui") if role in names), names[0])
    return found
