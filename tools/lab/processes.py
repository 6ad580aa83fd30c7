"""Servers that log to files, are watched while they start, and never outlive the process that started them."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self, cast

from lab.errors import LabError


class PortTakenError(LabError):
    """A server lost the race for a port that was free when it was chosen."""


class Servers:
    """A context manager that kills its servers on exit. Each runs in `directory` and logs to NAME.log there."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        # The tether leads the servers' process group, and kills it when our end of its pipe closes, as it does
        # even on SIGKILL. PR_SET_PDEATHSIG would tie the servers to the calling thread instead of the process.
        self._tether = subprocess.Popen(
            ["/bin/sh", "-c", "read -r _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        return self

    def __exit__(self, *_: object) -> None:
        # Nothing here is worth saving, and an API server with open watches takes a minute to stop politely.
        for process in self._running.values():
            process.kill()
        self._tether.communicate()
        for process in self._running.values():
            process.wait()

    def start(self, program: Path | str, *arguments: str, name: str = "", env: Mapping[str, str] | None = None) -> None:
        name = name or Path(program).name
        with self._log(name).open("wb") as log:
            self._running[name] = subprocess.Popen(
                [program, *arguments],
                cwd=self._directory,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._tether.pid,
            )

    def pid(self, name: str) -> int:
        return self._running[name].pid

    def restart(self, name: str) -> None:
        """Kill a server that was started with our own environment, and start it as before."""
        process = self._running[name]
        process.kill()
        process.wait()
        self.start(*cast("list[str]", process.args), name=name)

    def check(self) -> None:
        """Raise if a server has died."""
        for name, process in self._running.items():
            if process.poll() is not None:
                ending = tail(self._log(name))
                error = PortTakenError if "address already in use" in ending else LabError
                raise error(f"{name} exited with status {process.returncode}. {ending}")

    def wait_for(self, name: str, ready: Callable[[], bool], *, timeout: float = 180) -> None:
        """Wait until the server called `name` is `ready`, unless any server dies first."""
        deadline = time.monotonic() + timeout
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise LabError(f"{name} was not ready after {timeout:.0f} s. {tail(self._log(name))}")
            time.sleep(0.1)

    def _log(self, name: str) -> Path:
        return self._directory / f"{name}.log"


def tail(log: Path, lines: int = 20) -> str:
    ending = log.read_text(errors="replace").splitlines()[-lines:]
    return "\n".join([f"{log} ends:", *ending])


def call(*command: str | Path, env: Mapping[str, str] | None = None, stdin: str = "") -> str:
    """Run a command to its end and return its output."""
    try:
        result = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise LabError(f"{command[0]} is not installed, or not on PATH") from error
    if result.returncode:
        output = (result.stderr or result.stdout).strip()
        raise LabError(f"`{' '.join(map(str, command))}` exited with status {result.returncode}: {output}")
    return result.stdout
