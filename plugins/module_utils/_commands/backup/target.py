"""A deployed store as a backup finds it: where its registry is, and the Job and the pods that can reach that."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.errors import ClusterError, if_allowed
from ..._cluster.execution import exchange
from ..._data import Object, compact_json
from ..._errors import StoreError
from ..._input.backup_files import LARGEST
from ..._kinds import CLAIM, Ref
from ..._labels import BACKUP
from ..._live.jobs import Done, Running
from ..._live.owners import reference
from ..._live.pods import KILLED
from ..._observe.logs import progress_in, progress_of
from ..._observe.masking import mask, readable, secret_values
from ..._observe.workloads import explained, log_end
from ..._render.backups import FILE_PROGRAM, PROGRAM, PYTHON, WORK_DIR, backup_spec, mount_registry
from ..._render.commands import has_guard
from ..._render.job import main_server
from ..._render.runtime import MATERIALIZING, PROGRAMS, RUNTIME_VOLUME, SERVERS, files_of, runtime_config_maps
from ..._spec.launcher import RUNTIME_DIR
from ..._spec.sharing import has_durable_registry, has_registry_in_pod, why_no_backup
from ..._spec.store import Identity, Store
from ..._work.jobs import ensure, follow
from ..deployed import deployed, job_around, serving_pod, with_local_files

# A backup, or a registry in base64, with room for the rest of an answer.
_LONGEST_ANSWER = LARGEST + (16 << 20)
_KEPT = 300
_MARGIN = 60


class BackupTarget:
    def __init__(self, client: Client, identity: Identity, clock: Clock) -> None:
        self.client, self.clock = client, clock
        self.owner, store, self._deployment = deployed(client, identity)
        if reason := why_no_backup(store):
            raise StoreError(reason)
        self.store = with_local_files(client, store, self._deployment)
        self.has_guard = has_guard(self._deployment["spec"]["template"]["spec"])
        self._holder: Container | None = None
        """The serving container, if the registry's file is reached through it."""

    def check_folder(self, instead: str) -> None:
        """Fail unless the store has a place for its backups. `instead` is what would do without one."""
        if not (backup := self.store.extensions.backup):
            raise StoreError(f"spec.extensions.backup: is not set, so it has no backups of its own; {instead}")
        ref = Ref(CLAIM, self.store.id.namespace, backup.claim)
        if backup.claim and not if_allowed(lambda: bool(self.client.get(ref)), True):
            raise StoreError(f"spec.extensions.backup.claim: there is no {ref}; create it")

    def worker(
        self, *, with_registry: bool = True, with_folder: bool = True, with_repository: bool = False
    ) -> AbstractContextManager[Worker]:
        """Start the Job. It gets only what the work needs, so that nothing else can keep it from starting."""
        spec = backup_spec(
            self.store,
            self._deployment,
            "serve",
            self.clock.limit + _MARGIN,
            openshift=self.client.serves("Route"),
            with_folder=with_folder,
            with_repository=with_repository,
        )
        if with_registry and has_registry_in_pod(self.store):
            try:
                self._holder = self.server()
            except StoreError:
                if not has_durable_registry(self.store) or not (
                    self.store.has_default_claim or "registry" in self.store.claims
                ):
                    raise
                mount_registry(spec, self.store, self._deployment)
        return working(self.client, self.store, self.owner, spec, self.clock)

    def server(self) -> Container:
        pod = serving_pod(self.client, self.store, self._deployment)
        return Container(self.client, pod, main_server(self.store), self.clock, "the server's resources.limits.memory")

    def fetch(self) -> str | None:
        """Return the registry's file as the Job takes it, or None if the Job reaches the registry itself."""
        if not self._holder:
            return None
        return base64.b64encode(self._holder.run(self._visit(FILE_PROGRAM, "fetch"))).decode()

    def put(self, written: Object) -> None:
        """Put the file that the Job has written in the serving pod, if that is where it belongs."""
        if self._holder:
            given = compact_json(written["put"]).encode() + b"\n" + base64.b64decode(written["content"])
            self._holder.run(self._visit(FILE_PROGRAM, "put"), given)

    def _visit(self, program: str, command: str) -> list[str]:
        """Return the words that run a file of ours in the serving container, and end it at the deadline."""
        timeout = ["timeout", "--kill-after=5", str(max(1, math.ceil(self.clock.left)))]
        return [*timeout, *PYTHON.split(), "-c", files_of(PROGRAMS)[program], command]

    def ask_server(self, request: str, **arguments: object) -> Object:
        """Have the serving container answer a request in the Job's place, as it alone has the files."""
        command, files = (
            self._visit(PROGRAM, "visit"),
            compact_json(files_of(SERVERS, MATERIALIZING, PROGRAMS)).encode() + b"\n",
        )
        return self.server().ask(command, {"request": request, **arguments}, files)


@dataclass(frozen=True)
class Container:
    """A running container, in which commands can be run."""

    client: Client
    pod: Object
    name: str
    clock: Clock
    memory: str
    """The setting that gives it more memory."""

    def run(self, command: list[str], given: bytes = b"") -> bytes:
        """Return what the command prints, and fail if it fails."""
        ref = Ref.of(self.pod)

        def alive(output: str | bytearray) -> None:
            if self.clock.expired:
                late = f"pod {ref.name} had not finished after {self.clock.limit} s; raise deadline"
                raise StoreError(late + self._progress(output))
            if self.clock.is_report_due:
                self.clock.report(f"pod {ref.name} is at work{self._progress(output)}")

        ended, answer = exchange(self.client, ref, self.name, command, given, _LONGEST_ANSWER, alive)
        if ended.code:
            alive(ended.output)
        if ended.code == KILLED:
            raise self._killed("was killed", ended.output)
        if ended.code:
            raise StoreError(f"pod {ref.name} failed with exit code {ended.code}{log_end(self._masked(ended.output))}")
        return answer

    def ask(self, command: list[str], request: Object, before: bytes = b"") -> Object:
        """Send a request to `runtime/feast_backup.py`, and return its answer."""
        try:
            answer: Object = json.loads(self.run(command, before + compact_json(request).encode() + b"\n"))
        except ValueError:
            raise self._killed("was stopped before it could answer") from None
        if "error" in answer:
            raise StoreError(self._masked(answer["error"]))
        return answer

    def _killed(self, what: str, output: str = "") -> StoreError:
        cause = f"by someone or for lack of memory; run again, or raise {self.memory}"
        return StoreError(f"pod {self.pod['metadata']['name']} {what}, {cause}{self._progress(output)}")

    def _progress(self, output: str | bytearray) -> str:
        """Return how far a refill has come. A Job prints that in its log, and a visit to a server in its output."""
        return progress_of(self.client, self.pod) if self.name == BACKUP else progress_in(output, self._masked)

    def _masked(self, text: str) -> str:
        return mask(readable(text), secret_values(self.client, self.pod["metadata"]["namespace"], self.pod["spec"]))


@dataclass(frozen=True)
class Worker:
    job: str
    container: Container

    def ask(self, request: str, **arguments: object) -> Object:
        """Call a method of `runtime/feast_programs/backups.py`."""
        command = ["python3", "-S", f"{RUNTIME_DIR}/{PROGRAM}", "ask", WORK_DIR]
        return self.container.ask(command, {"request": request, **arguments})


@contextmanager
def working(client: Client, store: Store, owner: Object, spec: Object, clock: Clock) -> Iterator[Worker]:
    """Run a Job of that spec for the length of the block. If this run dies, the Job ends at its deadline."""
    manifest = job_around(store, owner, spec | {"ttlSecondsAfterFinished": _KEPT}, BACKUP)
    ref = Ref.of(manifest)
    # The store may have no ConfigMaps with our files, so the Job gets its own, which go with it.
    (volume,) = (it for it in spec["template"]["spec"]["volumes"] if it["name"] == RUNTIME_VOLUME)
    sources = [it["configMap"] for it in volume["projected"]["sources"]]
    for index, source in enumerate(sources):
        source["name"] = f"{ref.name}-{index}"
    job = ensure(client, manifest)
    try:
        metadata = {"namespace": ref.namespace, "ownerReferences": [reference(ref, job["metadata"]["uid"])]}
        for source, config_map in zip(sources, runtime_config_maps(store, PROGRAMS), strict=True):
            client.apply(config_map | {"metadata": {"name": source["name"], **metadata}})
        found, trouble = follow(client, job, clock, until_running=True)
        if isinstance(found, Done):
            trouble = (
                f"failed: {explained(client, found.cause)}" if found.ended["exitCode"] else "has ended early; run again"
            )
        if trouble or not isinstance(found, Running):
            raise StoreError(f"Job {ref.name} {trouble}")
        yield Worker(ref.name, Container(client, found.pod, BACKUP, clock, "spec.extensions.backup.resources"))
    finally:
        with suppress(ClusterError):
            client.delete(ref, job["metadata"]["uid"])
