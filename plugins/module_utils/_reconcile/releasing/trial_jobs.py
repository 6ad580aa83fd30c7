"""Jobs in check mode. What such a Job needs and the run has not written, it gets as copies that go with it."""

from __future__ import annotations

from collections.abc import Callable

from ..._cluster.client import Client
from ..._data import Object, filled, without
from ..._kinds import Ref
from ..._live.metadata import with_metadata, with_owner
from ..._live.owners import Owner, reference
from ..._spec.references import named_in, renamed
from .jobs import Jobs


class TrialJobs(Jobs):
    def __init__(self, client: Client, owner: Owner, planned: Callable[[Ref], Object | None]) -> None:
        """Prepare to run the Jobs of one store in check mode.

        `planned` gives an object that the plan would create or change, as it would be.
        """
        super().__init__(client, owner, None)
        self._planned = planned
        self._made: list[Object] = []

    def clear_all(self) -> bool:
        """Delete the Jobs and the copies, and say whether there were any."""
        for item in self._made:
            self._client.delete(Ref.of(item), item["metadata"]["uid"])
        return bool(self._made)

    def _start(self, manifest: Object) -> None:
        job, template = Ref.of(manifest), manifest["spec"]["template"]
        refs = (Ref(kind, job.namespace, name) for kind, name in sorted(named_in(template)))
        inputs = {ref: item for ref in refs if (item := self._planned(ref))}
        names = {(ref.kind, ref.name): f"{job.name}-{index}" for index, ref in enumerate(inputs)}
        template = renamed(template, names)
        if not self._client.get(Ref("ServiceAccount", job.namespace, template["spec"]["serviceAccountName"])):
            template["spec"] = without(template["spec"], "serviceAccountName")
        # The Job comes first, to own the copies. So if the run is killed, they go when the Job expires.
        spec = manifest["spec"] | {"template": template, "suspend": bool(inputs)}
        self._made.append(created := self._client.create(manifest | {"spec": spec}))
        for ref, item in inputs.items():
            content = filled(**{key: item.get(key) for key in ("apiVersion", "kind", "type", "data", "binaryData")})
            copy = with_metadata({**content, "metadata": {}}, name=names[ref.kind, ref.name], namespace=job.namespace)
            self._made.append(self._client.create(with_owner(copy, reference(job, created["metadata"]["uid"]))))
        if inputs:
            self._client.patch(job, {"spec": {"suspend": False}})
