"""The command line: `python -m lab up|down|exec|run|load`. No command touches the user's own kubeconfig."""

from __future__ import annotations

import argparse
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from lab import cache, clusters
from lab.errors import LabError


def main(argv: list[str]) -> int:
    # argparse would pick options, and any further "--", out of the command.
    split = argv.index("--") if "--" in argv else len(argv)
    parser = _parser()
    options, command = parser.parse_args(argv[:split]), argv[split + 1 :]
    if bool(command) != (options.action in {"exec", "run"}):
        parser.error(f"{options.action} {'takes no command' if command else 'needs a command after --'}")

    for request in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(request) != signal.SIG_IGN:
            signal.signal(request, lambda number, _: sys.exit(128 + number))
    try:
        match options.action:
            case "up":
                clusters.up(options.directory, options.cluster)
            case "down":
                clusters.down(options.directory)
            case "load":
                clusters.load(options.directory, options.archive)
            case "exec":
                return _execute(options.directory, command)
            case "run":
                return _run(options.cluster, command)
    except LabError as error:
        print(f"lab: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m lab", description="Throwaway Kubernetes clusters.")
    actions = parser.add_subparsers(dest="action", required=True)
    up = actions.add_parser("up", help="start a cluster in the background, and write DIR/kubeconfig")
    down = actions.add_parser("down", help="stop a cluster, and remove DIR")
    execute = actions.add_parser("exec", help="run the command after -- against a cluster that is up")
    run = actions.add_parser("run", help="run the command after -- against a cluster of its own")
    load = actions.add_parser("load", help="import an image archive into a cluster that is up")
    for action in (up, down, execute, load):
        action.add_argument("directory", metavar="DIR", type=Path)
    load.add_argument("archive", metavar="ARCHIVE", type=Path)
    for action in (up, run):
        action.add_argument(
            "--cluster",
            choices=clusters.CLUSTERS,
            help=f"local runs no pods; node needs root; kind needs a container engine (default: {clusters.DEFAULT})",
        )
    return parser


def _run(cluster: str | None, command: Sequence[str]) -> int:
    directory = cache.ROOT / f"run-{secrets.token_hex(4)}"
    try:
        clusters.up(directory, cluster, tied=True)
        return _execute(directory, command)
    finally:
        clusters.down(directory)


def _execute(directory: Path, command: Sequence[str]) -> int:
    """Return the command's status as a shell would report it."""
    arguments, environment = clusters.command(directory, command)
    try:
        process = subprocess.Popen(arguments, env=environment)
    except OSError as error:
        print(f"lab: cannot run {arguments[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126

    # The command decides when to stop, and keeps its cluster while it cleans up.
    def forward(number: int, _: object) -> None:
        if number != signal.SIGINT or not _in_foreground():
            process.send_signal(number)

    for request in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(request) != signal.SIG_IGN:
            signal.signal(request, forward)
    status = process.wait()
    return status if status >= 0 else 128 - status


def _in_foreground() -> bool:
    """Say whether a terminal's Ctrl-C reaches the command without our help."""
    return os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
