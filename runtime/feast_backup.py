"""The program of backups and restores. It runs in the folder of `feature_store.yaml`.

    scheduled WORK     takes one backup, and prints the outcome
    serve WORK         answers a run's requests on a socket in the folder WORK, for as long as the Job lasts
    ask WORK           passes one request from its input to that socket, and prints the answer
    visit              answers one request in a pod that lacks our files; they come first on its input
    pack WORK          writes the input of the next command, as the file `input` in that folder
    scheduled-visit    does as `scheduled` in the serving pod, which has the cloud identity

A request and an answer are each a line of JSON. They travel through `exec`, so a backup's content reaches no log.
The variable FEAST_BACKUPS says where the store keeps its backups.
"""

from __future__ import annotations

import base64
import json
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

MARK = "feast-backup: "
"""Starts the line of the log that has a scheduled backup's outcome."""


def scheduled(work: str) -> int:
    copy = Path(work, "registry")
    fetched = base64.b64encode(copy.read_bytes()).decode() if copy.exists() else None
    return _report(_answer({"request": "take", "to_folder": True, "fetched": fetched}))


def pack(work: str) -> int:
    import feast_packed

    Path(work, "input").write_text(f"{json.dumps(feast_packed.files())}\n{os.environ['FEAST_BACKUPS']}\n")
    return 0


def scheduled_visit() -> int:
    with _files_from_input():
        os.environ["FEAST_BACKUPS"] = sys.stdin.readline()
        return _report(_answer({"request": "take", "to_folder": True}))


def _report(outcome: dict[str, Any]) -> int:
    print(f"\n{MARK}{json.dumps(outcome)}", flush=True)
    return 1 if "error" in outcome else 0


def serve(work: str) -> int:
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{work}/socket")
        server.listen()
        while True:
            connection = server.accept()[0]
            with connection, connection.makefile("rb") as requests:
                connection.sendall(json.dumps(_answer(json.loads(requests.readline()))).encode())


def ask(work: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        while connection.connect_ex(f"{work}/socket"):  # This process ends with the container, if that fails to start.
            time.sleep(0.1)
        connection.sendall(sys.stdin.buffer.readline())
        connection.shutdown(socket.SHUT_WR)
        shutil.copyfileobj(connection.makefile("rb"), sys.stdout.buffer)
    return 0


def visit() -> int:
    with _files_from_input(), os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)  # Feast prints its progress.
        json.dump(_answer(json.loads(sys.stdin.readline())), output)
    return 0


@contextmanager
def _files_from_input() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in json.loads(sys.stdin.readline()).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        sys.path[:] = [folder, *filter(None, sys.path)]
        yield


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    from feast_programs import failing_as
    from feast_stores import ProgramError

    try:
        with failing_as("the image's python3 cannot import Feast, or open its configuration"):
            backups = _backups()
        with failing_as("its Job has failed"):
            return dict(getattr(backups, request.pop("request"))(**request))
    except ProgramError as error:
        # On its further lines, a database may quote the row that it has refused.
        return {"error": str(error).partition("\n")[0]}


@cache
def _backups() -> object:
    from feast_programs.backups import Backups

    # As with the command `feast`, the repository's modules come after the installed ones.
    sys.path.append(os.getcwd())  # noqa: PTH109
    return Backups(json.loads(os.environ.get("FEAST_BACKUPS", "null")))


if __name__ == "__main__":
    commands: dict[str, Any] = {"scheduled-visit": scheduled_visit, "visit": visit}
    commands |= {"scheduled": scheduled, "serve": serve, "ask": ask, "pack": pack}
    sys.exit(commands[sys.argv[1]](*sys.argv[2:]))
