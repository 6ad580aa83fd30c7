"""The launcher and its corrections. They run in a store's pods, with the image's Python (3.10 or later) and its Feast.

This file has what the launcher and Feast's processes share: a few environment variables, and the container's log.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

Function = Callable[..., Any]

CHECK_TOKENS = "FEAST_LAUNCHER_CHECK_TOKENS"
"""Set if the store has Kubernetes authorization."""

SERVER = "FEAST_LAUNCHER_SERVER"
"""Set if the command is a server."""

REHEARSAL = "FEAST_LAUNCHER_REHEARSAL"
"""Set in a trial run, which only has to print this name to show that the corrections have arrived."""

DRAINING = "FEAST_LAUNCHER_DRAINING"
"""The path of a file that exists once the container has been told to stop."""

REVISION = "FEAST_LAUNCHER_REVISION"
"""The revision that a released store's pod runs."""

PATHS = "FEAST_RUNTIME_PATHS"
"""The folders of `extensions.python.paths`, as in PATH."""

PACKAGES = "FEAST_RUNTIME_PACKAGES"
"""The folder of the packages that are added to the image's, if the store has requirements."""

TERMINATION_LOG = Path("/dev/termination-log")
"""What a container writes here shows in its pod's status."""

ALLOW_DELETION = "feast.dev/allow-deletion"
"""The annotation in which a store's author consents to deletions."""

OUTGOING = "outgoing"
"""The name under which a release keeps definitions for the pods that it is replacing."""


def say(text: str) -> None:
    print(f"feast-launcher: {text}", file=sys.stderr, flush=True)


@cache
def feast_version() -> tuple[int, ...]:
    from importlib.metadata import version

    return tuple(map(int, re.findall(r"\d+", version("feast"))[:2]))


def refuse_to_start(reason: str, remedy: str = "Use an image with a supported Feast") -> NoReturn:
    say(
        f"this server does not start, because it could not check tokens: {reason}. {remedy}, "
        "or set spec.extensions.launcher: false to accept that strangers are served"
    )
    sys.exit(1)


def refuse_to_apply(reason: str) -> NoReturn:
    say(f"nothing is applied, because that could not be kept from deleting data: {reason}. Use a supported Feast")
    sys.exit(1)
