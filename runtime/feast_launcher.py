"""Run a Feast command with our corrections, and stop it in good order. This is the container's first process.

It needs only Python itself. The corrections travel in PYTHONPATH, as `sitecustomize`. So they reach whichever Python
the image's `feast` uses, also through a wrapper script, and every interpreter that Feast starts in turn.

The fault, in Feast 0.58 to 0.69: the gRPC registry, the offline server and commands such as `materialize` set no
handler for SIGTERM. A container's first process ignores a signal that it does not handle, so they run until killed.
The other servers stop at once, while Services still send them requests.
"""

from __future__ import annotations

import argparse
import ctypes
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import feast_packed  # noqa: F401  # pylint: disable=unused-import
from feast_runtime import CHECK_TOKENS, DRAINING, REHEARSAL, SERVER, refuse_to_apply, refuse_to_start, say, worker_count

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_AWAITED = {signal.SIGTERM, signal.SIGCHLD, signal.SIGALRM, *_PASSED_ON}
_SET_CHILD_SUBREAPER = 36


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a Feast command with corrections.", allow_abbrev=False)
    parser.add_argument("--check-tokens", action="store_true", help="do not start unless tokens can be checked")
    parser.add_argument("--drain", type=float, metavar="SECONDS", help="go on serving for so long after SIGTERM")
    parser.add_argument("--cpus", type=float, help="the container's CPU request, which counts if it has no limit")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not (command := options.command):
        parser.error("no command is given; end with one such as: feast serve")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    if options.drain is not None:
        os.environ[SERVER] = "true"
    names = [Path(word).name for word in command]
    up_to_feast = command[: names.index("feast") + 1] if "feast" in names else []
    try:
        if options.check_tokens:
            os.environ[CHECK_TOKENS] = "true"
            _rehearse(up_to_feast, refuse_to_start)
        elif any("apply" in word for word in command) and (up_to_feast or shutil.which("feast")):
            # A shell's command may call Feast in any way. All that can be tried then is the one on PATH.
            _rehearse(up_to_feast or ["feast"], refuse_to_apply)
        return _supervise(worker_count.corrected(command, options.cpus), options.drain)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}; use an image that has it on PATH")
        return 127


def _rehearse(feast: list[str], refuse: Callable[[str], None]) -> None:
    """Stop here unless the corrections reach Feast. They answer before Feast is imported, so this is quick."""
    if not feast:
        refuse("the command does not have the word `feast`")
    words, env = [*feast, "version"], {**os.environ, REHEARSAL: "true"}
    trial = subprocess.run(
        words, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if REHEARSAL.encode() not in trial.stdout:
        sys.stderr.buffer.write(trial.stdout)
        refuse("the image's `feast` fails, or ignores PYTHONPATH")


def _supervise(command: list[str], drain: float | None) -> int:
    """Return the command's exit status. A server has a `drain`: the seconds for which it goes on after SIGTERM."""
    # A pod can write to /dev/shm even if its root is read-only. Its containers share the folder.
    marker = Path(f"/dev/shm/feast-draining-{os.urandom(8).hex()}")
    # Orphans come to us even where we are not the first process, as in a pod that shares its process namespace.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    env = {**os.environ, DRAINING: str(marker)}
    child = os.posix_spawnp(command[0], command, env, setpgroup=0, setsigmask=(), setsigdef=(signal.SIGPIPE, *_AWAITED))
    try:
        status, was_stopped = _follow(child, drain, marker)
        has_drained = was_stopped and drain is not None
        # Stop what the child has left behind. With gRPC and REST both on, those are the registry's two servers.
        with suppress(ProcessLookupError, ChildProcessError):
            os.killpg(child, signal.SIGTERM)
            while has_drained:
                os.waitpid(-child, 0)
    finally:
        with suppress(OSError):
            marker.unlink()
    if has_drained and status == -signal.SIGTERM:
        return 0
    return status if status >= 0 else 128 - status


def _follow(child: int, drain: float | None, marker: Path) -> tuple[int, bool]:
    """Wait for the child to end, collecting orphans meanwhile. Return its status, and whether we were told to stop."""
    was_stopped = False
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return os.waitstatus_to_exitcode(ended[1]), was_stopped
        received = signal.sigwait(_AWAITED)
        if received in _PASSED_ON:
            os.kill(child, received)
        elif received == signal.SIGTERM and drain and not was_stopped:
            was_stopped = True
            signal.setitimer(signal.ITIMER_REAL, drain)
            try:
                marker.touch()
            except OSError as error:
                say(f"callers are not told to reconnect: {error}")
            say(f"draining for {drain:g} s")
        elif received != signal.SIGCHLD:
            was_stopped = True
            os.kill(child, signal.SIGTERM)


if __name__ == "__main__":
    sys.exit(main())
