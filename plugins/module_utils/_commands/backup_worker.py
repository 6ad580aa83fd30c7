"""The Job that reads and writes a store's backups, and the serving container, which may alone have the registry."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .._cluster.errors import ClusterError
from .._cluster.execution import exchange
from .._data import Object, compact_json
from .._errors import StoreError
from .._input.backup_files import LARGEST
from .._kinds import Ref
from .._labels import BACKUP
from .._live.pods import KILLED, Done, Running
from .._observe.logs import explained, log_end, masker, progress_in, progress_of
from .._observe.masking import readable
from .._render.backups import PROGRAM, PYTHON, WORK_DIR, backup_spec, mount_registry
from .._render.runtime import FILE_PROGRAM, MATERIALIZING, PROGRAMS, SERVERS, files_of, runtime_config_map
from .._spec.launcher import RUNTIME_DIR
from .._spec.sharing import has_durable_registry, has_shared_registry
from .._work import jobs
from .target import MARGIN, Target

# A backup, or a registry in base64, with room for the rest of an answer.
_LONGEST_ANSWER = LARGEST + (16 << 20)
_KEPT = 300


@dataclass(frozen=True)
class Container:
    """A running container that answers the requests of `runtime/feast_programs/backups.py`."""

    target: Target
    pod: Object
    name: str

    @classmethod
    def serving(cls, target: Target) -> Container:
        return cls(target, target.serving_pod(), target.store.main_server)

    def ask(self, request: str, **arguments: object) -> Object:
        """Send a request, and return its answer. A server is sent the program first, as it has none."""
        given = _line({"request": request, **arguments})
        try:
            if self.name == BACKUP:
                said = self._run(["python3", "-S", f"{RUNTIME_DIR}/{PROGRAM}", "ask", WORK_DIR], given)
            else:
                said = self.visit(PROGRAM, "visit", _line(files_of(SERVERS, MATERIALIZING, PROGRAMS)) + given)
            answer: Object = json.loads(said)
        except ValueError:
            raise self._killed("was stopped before it could answer") from None
        if "error" in answer:
            raise StoreError(self._masked(answer["error"]))
        return answer

    def visit(self, program: str, command: str, given: bytes = b"") -> bytes:
        """Run a file of ours that the container lacks, and return what it prints."""
        python = [*self.target.until_deadline(grace=5), *PYTHON.split()]
        return self._run([*python, "-c", files_of(PROGRAMS)[program], command], given)

    def _run(self, command: list[str], given: bytes) -> bytes:
        ref, clock = Ref.of(self.pod), self.target.clock

        def alive(output: str | bytearray) -> None:
            if clock.expired:
                late = f"pod {ref.name} had not finished after {clock.limit} s; raise deadline"
                raise StoreError(late + self._progress(output))
            if clock.is_report_due:
                clock.report(f"pod {ref.name} is at work{self._progress(output)}")

        ended, answer = exchange(self.target.client, ref, self.name, command, given, _LONGEST_ANSWER, alive)
        if not ended.code:
            return answer
        alive(ended.output)
        if ended.code == KILLED:
            raise self._killed("was killed", ended.output)
        raise StoreError(f"pod {ref.name} failed with exit code {ended.code}{log_end(self._masked(ended.output))}")

    def _killed(self, what: str, output: str = "") -> StoreError:
        memory = "spec.extensions.backup.resources" if self.name == BACKUP else "the server's resources.limits.memory"
        cause = f"by someone or for lack of memory; run again, or raise {memory}"
        return StoreError(f"pod {self.pod['metadata']['name']} {what}, {cause}{self._progress(output)}")

    def _progress(self, output: str | bytearray) -> str:
        """Return how far a refill has come. A Job prints that in its log, and a visit to a server in its output."""
        return progress_of(self.target.client, self.pod) if self.name == BACKUP else progress_in(output, self._masked)

    def _masked(self, text: str) -> str:
        return masker(self.target.client, self.pod)(readable(text))


@dataclass(frozen=True)
class Worker(Container):
    """The Job's container."""

    job: str
    holder: Container | None
    """The serving container, if the registry's file is reached through it."""

    def fetch(self) -> str | None:
        """Return the registry's file as the Job takes it, or None if the Job reaches the registry itself."""
        return base64.b64encode(self.holder.visit(FILE_PROGRAM, "fetch")).decode() if self.holder else None

    def put(self, written: Object) -> None:
        """Put the file that the Job has written in the serving pod, if that is where it belongs."""
        if self.holder:
            self.holder.visit(FILE_PROGRAM, "put", _line(written["put"]) + base64.b64decode(written["content"]))


@contextmanager
def working(target: Target, *, with_registry: bool = True, **parts: bool) -> Iterator[Worker]:
    """Run the Job for the length of the block. If this run dies, the Job ends at its deadline.

    It gets only the `parts` of `backup_spec` that the work needs, so that nothing else can keep it from starting.
    """
    client, store, deadline = target.client, target.store, target.clock.limit + MARGIN
    spec = backup_spec(store, target.deployment, "serve", deadline, openshift=client.serves("Route"), **parts)
    holder = None
    if with_registry and not has_shared_registry(store):
        try:
            holder = Container.serving(target)
        except StoreError:
            if not (has_durable_registry(store) and (store.has_default_claim or "registry" in store.claims)):
                raise
            mount_registry(spec, store, target.deployment)
    programs = runtime_config_map(store, PROGRAMS)
    temporary = jobs.Temporary(client, {Ref.of(programs): programs}.get)
    try:
        job = temporary.start(target.job(spec | {"ttlSecondsAfterFinished": _KEPT}, BACKUP))
        found, trouble = jobs.follow(client, job, target.clock, until_running=True)
        if isinstance(found, Done):
            has_failed = found.ended["exitCode"]
            trouble = f"failed: {explained(client, found.cause)}" if has_failed else "has ended early; run again"
        if not isinstance(found, Running):
            raise StoreError(f"Job {job['metadata']['name']} {trouble}")
        yield Worker(target, found.pod, BACKUP, job["metadata"]["name"], holder)
    finally:
        with suppress(ClusterError):
            temporary.clear()


def _line(data: object) -> bytes:
    return compact_json(data).encode() + b"\n"
