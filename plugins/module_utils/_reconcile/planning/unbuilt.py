"""Protects the stores that release 1.0.0 deployed from a kustomize folder. It took the files as they were written."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from ..._cluster.client import Client
from ..._cluster.errors import if_allowed
from ..._errors import InputError
from ..._input.documents import built_origin
from ..._observe import stores
from ..._observe.snapshot import Snapshot
from ..._spec.checks import name_problems
from ..._spec.manifest import Input
from ..._spec.store import Identity


def check_unbuilt(given: Input, client: Client, *, removing: bool) -> list[str]:
    """Fail if building a folder would leave a running store behind, or remove another one. Return any warnings."""
    snapshot, warnings = Snapshot(client), []

    def exists(identity: Identity) -> bool:
        return not any(name_problems(identity)) and bool(
            if_allowed(lambda: stores.find_record(snapshot, identity), None)
        )

    for folder, written in given.unbuilt.items():
        built = {it.id for it in given.manifests if it.origin.startswith(built_origin(folder))}
        saving = f"`kubectl kustomize {shlex.quote(folder)} > built.yaml`"
        if removing and built != written:
            raise InputError(
                f"src: the kustomize folder {folder} builds {_listed(built)}, but its own files hold "
                f"{_listed(written)}, so it does not tell which to remove; give name and namespace, or run {saving} "
                "and give that file"
            )
        if not (left := list(filter(exists, written - {it.id for it in given.manifests}))):
            continue
        found = (
            f"the kustomize folder {folder} builds {_listed(built)}, but {_listed(left)} of its unbuilt files exists"
        )
        if not all(map(exists, built - written)):
            raise InputError(
                f"src: {found}, as release 1.0.0 would have deployed it. To keep that, name the folder's files in src. "
                f"To move: run {saving} and deploy that file; fill the new store and point clients at it; remove the "
                "old one by name and namespace, with state: absent; then give the folder again"
            )
        warnings.append(f"src: {found} too; if nothing uses that any more, remove it by name and namespace")
    return warnings


def _listed(identities: Iterable[Identity]) -> str:
    return ", ".join(sorted(map(str, identities))) or "no store"
