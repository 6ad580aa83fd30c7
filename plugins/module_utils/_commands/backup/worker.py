"""The Job that does Feast's part of a backup or a restore, and the requests that a run sends to it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.errors import ClusterError
from ..._cluster.execution import exchange
from ..._data import Object, compact_json
from ..._errors import StoreError
from ..._input.backup_files import LARGEST
from ..._kinds import Ref
from ..._labels import BACKUP
from ..._live.owners import reference
from ..._live.pods import KILLED, failure
from ..._observe.diagnosis import explained, log_end
from ..._observe.masking import mask, readable, secret_values
from ..._render.backup_jobs import PROGRAM, WORK_DIR
from ..._render.runtime.delivery import STEPS, VOLUME, runtime_config_map
from ..._spec.launcher import RUNTIME_DIR
from ..._spec.store import Store
from ..job.as_job import container_state, follow, job_around, start_job

# A backup, or a registry in base64, with room for the rest of an answer.
_LONGEST_ANSWER = LARGEST + (16 << 20)
_KEPT = 300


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

        def alive() -> None:
            if self.clock.expired:
                raise StoreError(f"pod {ref.name} had not finished after {self.clock.limit} s; raise deadline")
            self.clock.report(f"pod {ref.name} is at work")

        ended, answer = exchange(self.client, ref, self.name, command, given, _LONGEST_ANSWER, alive)
        if ended.code:
            alive()
        if ended.code == KILLED:
            raise StoreError(
                f"pod {ref.name} was killed, by someone or for lack of memory; run again, or raise {self.memory}"
            )
        if ended.code:
            raise StoreError(f"pod {ref.name} failed with exit code {ended.code}{log_end(self._masked(ended.output))}")
        return answer

    def ask(self, command: list[str], request: Object, before: bytes = b"") -> Object:
        """Send a request to `runtime/feast_backup.py`, and return its answer."""
        try:
            answer: Object = json.loads(self.run(command, before + compact_json(request).encode() + b"\n"))
        except ValueError:
            raise StoreError(f"{Ref.of(self.pod)} was stopped before it could answer; run again") from None
        if "error" in answer:
            raise StoreError(self._masked(answer["error"]))
        return answer

    def _masked(self, text: str) -> str:
        return mask(readable(text), secret_values(self.client, self.pod["metadata"]["namespace"], self.pod["spec"]))


@dataclass(frozen=True)
class Worker:
    job: str
    container: Container

    def ask(self, request: str, **arguments: object) -> Object:
        """Call a method of `runtime/feast_steps/backups.py`."""
        command = ["python3", "-S", f"{RUNTIME_DIR}/{PROGRAM}", "ask", WORK_DIR]
        return self.container.ask(command, {"request": request, **arguments})


@contextmanager
def working(client: Client, store: Store, owner: Object, spec: Object, clock: Clock) -> Iterator[Worker]:
    """Run a Job of that spec for the length of the block. If this run dies, the Job soon ends by itself."""
    manifest = job_around(store, owner, spec | {"ttlSecondsAfterFinished": _KEPT}, BACKUP)
    ref = Ref.of(manifest)
    # The store may have no ConfigMap with our files, so the Job gets one of its own, which goes with it.
    (volume,) = (it for it in spec["template"]["spec"]["volumes"] if it["name"] == VOLUME)
    volume["configMap"]["name"] = ref.name
    job = start_job(client, manifest)
    try:
        metadata = {
            "name": ref.name,
            "namespace": ref.namespace,
            "ownerReferences": [reference(ref, job["metadata"]["uid"])],
        }
        client.apply(runtime_config_map(store, STEPS) | {"metadata": metadata})
        pod, trouble = follow(client, job, clock, _is_running)
        if not pod or trouble or not _is_running(pod):
            if not trouble and pod and (cause := failure(pod)):
                trouble = f"failed: {explained(client, cause)}"
            raise StoreError(f"Job {ref.name} {trouble or 'has ended early; run again'}")
        yield Worker(ref.name, Container(client, pod, BACKUP, clock, "spec.extensions.backup.resources"))
    finally:
        with suppress(ClusterError):
            client.delete(ref, job["metadata"]["uid"])


def _is_running(pod: Object) -> bool:
    return "running" in container_state(pod, BACKUP)
