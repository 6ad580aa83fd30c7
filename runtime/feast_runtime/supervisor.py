"""Run a command as a child, and stop it in good order.

The fault, in Feast 0.58 to 0.69: the gRPC registry, the offline server and commands such as `materialize` set no
handler for SIGTERM. A container's first process ignores a signal that it does not handle, so they run until killed.
The other servers stop at once, while Services still send them requests.
"""

from __future__ import annotations

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

from . import DRAINING, say

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_AWAITED = {signal.SIGTERM, signal.SIGCHLD, signal.SIGALRM, *_PASSED_ON}
_SET_CHILD_SUBREAPER = 36


def run(command: list[str], drain: float | None) -> int:
    """Return the command's exit status. A server has a `drain`: the seconds for which it goes on after SIGTERM."""
    # A pod can write to /dev/shm even if its root is read-only. Its containers share the folder.
    marker = Path(f"/dev/shm/feast-draining-{os.urandom(8).hex()}")
    # Orphans come to us even where we are not the first process, as in a pod that shares its process namespace.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    child = os.posix_spawnp(
        command[0],
        command,
        {**os.environ, DRAINING: str(marker)},
        setpgroup=0,
        setsigmask=(),
        setsigdef=(signal.SIGPIPE, *_AWAITED),
    )
    try:
        status, was_stopped = _follow(child, drain, marker)
        _end_the_rest(child, wait=was_stopped and drain is not None)
    finally:
        with suppress(OSError):
            marker.unlink()
    if was_stopped and drain is not None and status == -signal.SIGTERM:
        return 0
    return status if status >= 0 else 128 - status


def _follow(child: int, drain: float | None, marker: Path) -> tuple[int, bool]:
    """Wait for the child to end. Return its status, and whether we were told to stop."""
    was_stopped = False
    while (status := _reap(child)) is None:
        received = signal.sigwait(_AWAITED)
        if received in _PASSED_ON:
            os.kill(child, received)
        elif received == signal.SIGTERM and drain and not was_stopped:
            was_stopped = True
            _begin_draining(drain, marker)
        elif received != signal.SIGCHLD:
            was_stopped = True
            os.kill(child, signal.SIGTERM)
    return status, was_stopped


def _begin_draining(seconds: float, marker: Path) -> None:
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        marker.touch()
    except OSError as error:
        say(f"callers are not told to reconnect: {error}")
    say(f"draining for {seconds:g} s")


def _reap(child: int) -> int | None:
    """Collect every process that has ended, and return the child's status if it is one of them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _end_the_rest(group: int, *, wait: bool) -> None:
    """Stop what the child has left behind. With gRPC and REST both on, those are the registry's two servers."""
    with suppress(ProcessLookupError, ChildProcessError):
        os.killpg(group, signal.SIGTERM)
        while wait:
            os.waitpid(-group, 0)
