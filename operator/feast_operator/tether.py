"""Starts programs that stop when we do, even if we are killed outright."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

# A shell keeps our end of its standard input as descriptor 3, leaves a child reading that, and becomes the program.
# When the pipe closes the read returns, and the child signals the whole process group.
_TETHER = 'exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


def start(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Start a program that gets SIGTERM, with its children, once its `stdin` is closed.

    It has a process group of its own, so Ctrl-C reaches it only through us.
    """
    return subprocess.Popen(
        ["/bin/sh", "-c", _TETHER, "sh", *command],
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        process_group=0,
    )
