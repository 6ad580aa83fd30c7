"""Run a Feast command with our corrections. This is the container's first process, and needs only Python itself.

The corrections travel in PYTHONPATH, as `sitecustomize`. So they reach whichever Python the image's `feast` uses, also
through a wrapper script, and every interpreter that Feast starts in turn.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from feast_runtime import (
    CHECK_TOKENS,
    REHEARSAL,
    SERVER,
    refuse_to_apply,
    refuse_to_start,
    say,
    supervisor,
    worker_count,
)


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a Feast command with corrections.", allow_abbrev=False)
    parser.add_argument("--check-tokens", action="store_true", help="do not start unless tokens can be checked")
    parser.add_argument("--drain", type=float, metavar="SECONDS", help="go on serving for so long after SIGTERM")
    parser.add_argument("--cpus", type=float, help="the container's CPU request, which counts if it has no limit")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("no command is given; end with one such as: feast serve")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    if options.drain is not None:
        os.environ[SERVER] = "true"
    feast = _feast_in(options.command)
    try:
        if options.check_tokens:
            os.environ[CHECK_TOKENS] = "true"
            _rehearse(feast, refuse_to_start)
        elif any("apply" in word for word in options.command) and (feast or shutil.which("feast")):
            # A shell's command may call Feast in any way. All that can be tried then is the one on PATH.
            _rehearse(feast or ["feast"], refuse_to_apply)
        return supervisor.run(worker_count.corrected(options.command, options.cpus), options.drain)
    except OSError as error:
        say(f"cannot run {options.command[0]}: {error.strerror}; use an image that has it on PATH")
        return 127


def _feast_in(command: list[str]) -> list[str]:
    """Return the words up to `feast`, or none if the command lacks that word."""
    return next((command[: index + 1] for index, word in enumerate(command) if Path(word).name == "feast"), [])


def _rehearse(feast: list[str], refuse: Callable[[str], None]) -> None:
    """Stop here unless the corrections reach Feast. They answer before Feast is imported, so this is quick."""
    if not feast:
        refuse("the command does not have the word `feast`")
    trial = subprocess.run(
        [*feast, "version"],
        env={**os.environ, REHEARSAL: "true"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if REHEARSAL.encode() not in trial.stdout:
        sys.stderr.buffer.write(trial.stdout)
        refuse("the image's `feast` fails, or ignores PYTHONPATH")


if __name__ == "__main__":
    sys.exit(main())
