"""The one way to run a Job: name it, follow it, and delete it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from .._clock import Clock, Waiting, wait
from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, filled
from .._kinds import Ref
from .._live.metadata import with_owner
from .._live.owners import reference
from .._live.pods import Done, Lost, NotStarted, Outcome, Running, lasting
from .._observe.jobs import look
from .._observe.logs import progress_of
from .._observe.workloads import obstacles
from .._spec.references import named_in, renamed
from .._spec.scalars import MAX_LABEL
from .._spec.store import Identity


def name_for(identity: Identity, purpose: str, mark: str) -> str:
    suffix = f"-{purpose}-{mark}"
    return identity.child()[: MAX_LABEL - len(suffix)] + suffix


def delete(client: Client, live: Object) -> None:
    client.delete(Ref.of(live), live["metadata"]["uid"])


def follow(
    client: Client, job: Object, clock: Clock, *, until_running: bool = False, setting: str = "deadline"
) -> tuple[Outcome, str]:
    """Wait until a Job's work has ended, or has begun. Return how far it came, and why if that is not far enough.

    `setting` is the option that has set the clock.
    """
    ref = Ref.of(job)
    since: dict[str, float] = {}

    def look_once() -> tuple[Outcome, str] | Waiting:
        nonlocal since
        live = client.get(ref)
        found = look(client, live) if live else Lost()
        if isinstance(found, Done) or (until_running and isinstance(found, Running)):
            return found, ""
        if isinstance(found, Lost):
            lost = "lost its pod, which something else deleted; run again"
            return found, f"failed: {found.detail}" if found.detail else lost
        # Someone has set this Job's deadline, and it may queue for a node until then.
        causes = [it for it in found.causes if it.kind != "Unschedulable"] if isinstance(found, NotStarted) else []
        since, cause = lasting(causes, since, clock.elapsed, overdue=clock.expired)
        if cause:
            return found, f"cannot start: {cause.text}"
        if clock.expired:
            details = "; ".join([found.doing, *(obstacles(client, found.pod) if found.pod else ())])
            return found, f"{overrun(clock)} ({details}); mend the cause, or raise {setting}"
        progress = progress_of(client, found.pod) if isinstance(found, Running) and clock.is_report_due else ""
        return Waiting(f"Job {ref.name}: {found.doing}{progress}")

    ended = wait(look_once, clock)
    return (Lost(), overrun(clock)) if isinstance(ended, Waiting) else ended


def overrun(clock: Clock) -> str:
    return f"was stopped at its deadline of {clock.limit} s"


@dataclass
class Temporary:
    """Starts Jobs that last no longer than the run. What one needs and the store lacks, it gets as copies."""

    client: Client
    lacking: Callable[[Ref], Object | None]
    """Gives a Secret or a ConfigMap as it should be, if the store may not have it so."""
    _made: list[Object] = field(default_factory=list)

    def start(self, manifest: Object) -> Object:
        client, job, template = self.client, Ref.of(manifest), manifest["spec"]["template"]
        refs = (Ref(kind, job.namespace, name) for kind, name in sorted(named_in(template)))
        inputs = {ref: item for ref in refs if (item := self.lacking(ref))}
        names = {(ref.kind, ref.name): f"{job.name}-{index}" for index, ref in enumerate(inputs)}
        # The Job comes first, to own the copies. So if the run is killed, they go when the Job expires.
        # It gets no pod until they exist. It is not suspended for that, as its deadline would then never come.
        paused = {"parallelism": 0, "completions": 1} if inputs else {}
        spec = manifest["spec"] | paused | {"template": renamed(template, names)}
        self._made.append(created := client.create_once(manifest | {"spec": spec}))
        owned = reference(job, created["metadata"]["uid"])
        for ref, item in inputs.items():
            content = filled(**{key: item.get(key) for key in ("apiVersion", "kind", "type", "data", "binaryData")})
            metadata = {"name": names[ref.kind, ref.name], "namespace": job.namespace}
            copy = with_owner(content | {"metadata": metadata, "immutable": True}, owned)
            self._made.append(client.create_once(copy, same=("data", "binaryData", "immutable")))
        if inputs:
            client.patch(job, {"spec": {"parallelism": 1}})
        return created

    def clear(self) -> bool:
        """Delete the Jobs and the copies, and say whether there were any."""
        for item in self._made:
            try:
                delete(self.client, item)
            except ApiError as error:
                if item["kind"] == "Job" or not error.lacks_right:  # A copy goes with its Job anyway.
                    raise
        return bool(self._made)
