"""Which edition of our rendering a store gets, so that upgrading the collection restarts no pod.

A running store keeps its edition, and is repaired to it, until the user causes a rollout or asks for the upgrade.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from ..._data import Object, digest
from ..._kinds import Ref
from ..._labels import DIGEST, EDITION
from ..._live.metadata import annotation, with_annotations
from ..._live.owners import Owner
from ..._live.ownership import is_adoptable, is_ours
from ..._observe.snapshot import Snapshot
from ..._spec import editions
from ..._spec.store import UPGRADE
from ..resolve import Rendered
from ..steps import UpdateDeployment
from .compare import Comparer, stamped


def running_deployments(owner: Owner, snapshot: Snapshot) -> dict[Ref, Object]:
    """Return the Deployments that the store has now."""
    found = dict(snapshot.labelled(owner.id, "Deployment"))
    for name in owner.status.deployments(owner.id) if owner.status.applied else ():
        ref = Ref("Deployment", owner.id.namespace, name)
        if ref not in found and (unlabelled := snapshot.get(ref)):
            found[ref] = unlabelled
    return {ref: item for ref, item in found.items() if is_ours(item, owner) or is_adoptable(item, owner, item)}


def render_in_edition(
    render: Callable[[int], Rendered],
    running: dict[Ref, Object],
    comparer: Comparer,
    *,
    requests: Collection[str],
    forced: bool,
) -> tuple[Rendered, list[str]]:
    """Render the store in the edition that it should have, and say what the newest would add.

    `requests` are the values of its upgrade annotation. The Deployments note them, so that each counts once.
    """
    asked = sorted(set(map(digest, requests)))
    noted = {value for item in running.values() for value in (annotation(item, UPGRADE) or "").split(",")}
    newest = render(editions.newest())
    # If a run was stopped in the middle of an upgrade, the next one finishes it.
    edition = max(map(_edition_of, running.values()), default=editions.newest())
    if edition >= editions.newest() or forced or not noted.issuperset(asked):
        return _marked(newest, asked), []
    kept = render(edition)
    held = _marked(kept, asked)
    if any(_rolls_out(item, running[Ref.of(item)], comparer) for item in held.objects if Ref.of(item) in running):
        return _marked(newest, asked), []
    return held, [] if kept.objects == newest.objects else editions.news_since(edition)


def _edition_of(deployment: Object) -> int:
    noted = annotation(deployment, EDITION) or ""
    return max(int(noted), editions.FIRST) if noted.isdecimal() and len(noted) < 10 else editions.FIRST


def _marked(rendered: Rendered, asked: list[str]) -> Rendered:
    """Note the edition and the requests on the Deployments. The first edition has no mark, as 1.0.0 left none."""
    edition = rendered.facts.edition
    marks = ({EDITION: str(edition)} if edition > editions.FIRST else {}) | (
        {UPGRADE: ",".join(asked)} if asked else {}
    )
    objects = [with_annotations(item, marks) if item["kind"] == "Deployment" else item for item in rendered.objects]
    return replace(rendered, objects=objects)


def _rolls_out(desired: Object, live: Object, comparer: Comparer) -> bool:
    """Say whether the store's own inputs change a pod template. With the digest that we last applied, they do not."""
    desired = stamped(desired)
    if annotation(desired, DIGEST) == annotation(live, DIGEST):
        return False
    step = comparer.update(desired, live, None)
    return isinstance(step, UpdateDeployment) and step.restarts
