"""A deployed store as a backup finds it: where its registry is, and which pod can reach that."""

from __future__ import annotations

import base64
import math
from contextlib import AbstractContextManager

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.errors import if_allowed
from ..._data import Object, compact_json
from ..._errors import StoreError
from ..._kinds import CLAIM, Ref
from ..._render.backup_jobs import FILE_PROGRAM, PROGRAM, PYTHON, backup_spec, mount_registry
from ..._render.job import main_server
from ..._render.runtime.delivery import STEPS, files_of
from ..._spec.backup import has_registry_in_pod, why_no_backup
from ..._spec.store import Identity
from ..job.deployed import deployed, with_local_files
from ..job.in_pod import serving_pod
from .worker import Container, Worker, working

_MARGIN = 60


class Site:
    def __init__(self, client: Client, identity: Identity, clock: Clock) -> None:
        self.client, self.clock = client, clock
        self.owner, store, self._deployment = deployed(client, identity)
        if reason := why_no_backup(store):
            raise StoreError(reason)
        self.store = with_local_files(client, store, self._deployment)
        self._holder: Container | None = None
        """The serving container, if the registry's file is reached through it."""

    def check_shelf(self, instead: str) -> None:
        """Fail unless the store has a place for its backups. `instead` is what would do without one."""
        if not (backup := self.store.extensions.backup):
            raise StoreError(f"spec.extensions.backup: is not set, so it has no backups of its own; {instead}")
        ref = Ref(CLAIM, self.store.id.namespace, backup.claim)
        if backup.claim and not if_allowed(lambda: bool(self.client.get(ref)), True):
            raise StoreError(f"spec.extensions.backup.claim: there is no {ref}; create it")

    def worker(
        self, *, with_registry: bool = True, with_shelf: bool = True, with_repository: bool = False
    ) -> AbstractContextManager[Worker]:
        """Start the Job. It gets only what the work needs, so that nothing else can keep it from starting."""
        spec = backup_spec(
            self.store,
            self._deployment,
            "serve",
            self.clock.limit + _MARGIN,
            openshift=self.client.serves("Route"),
            with_shelf=with_shelf,
            with_repository=with_repository,
        )
        if with_registry and has_registry_in_pod(self.store):
            try:
                self._holder = self.server()
            except StoreError:
                if "registry" not in self.store.claims:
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
        return [*timeout, *PYTHON.split(), "-c", files_of(STEPS)[program], command]

    def ask_server(self, request: str, **arguments: object) -> Object:
        """Have the serving container answer a request in the Job's place, as it alone has the files."""
        command, files = self._visit(PROGRAM, "visit"), compact_json(files_of(STEPS)).encode() + b"\n"
        return self.server().ask(command, {"request": request, **arguments}, files)
