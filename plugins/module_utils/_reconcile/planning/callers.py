"""Tells what new pods change for a store's callers, who could otherwise fail while the store is Ready."""

from __future__ import annotations

from collections.abc import Iterator

from ..._data import Object
from ..._render.objects import named
from ..._spec import launcher
from ..._spec.feast_versions import CHANGES, server_image, spelt
from ..resolve import Rendered

_GRANT = "list them in spec.extensions.access, which restarts no pod"


def notes(rendered: Rendered, servers: Object | None) -> Iterator[str]:
    if rendered.held and _gains_gate(rendered, servers):
        yield f"once it is upgraded, callers from other namespaces need access; before that, {_GRANT}"


def warnings(rendered: Rendered, servers: Object | None) -> Iterator[str]:
    """Yield warnings for the run that replaces the running pods."""
    new = named(rendered.objects, "Deployment", rendered.store.id.child())
    if rendered.held or not (servers and new):
        return
    if _gains_gate(rendered, servers) and not rendered.store.extensions.access:
        yield f"unless its project has permissions, its new pods refuse callers from other namespaces; {_GRANT}"
    before, after = (rendered.facts.version_in(server_image(it)) for it in (servers, new))
    if before and after:
        for version, change in CHANGES.items():
            if before < version <= after:
                yield f"its Feast goes from {spelt(before)} to {spelt(after)}. From {spelt(version)} on: {change}"


def _gains_gate(rendered: Rendered, servers: Object | None) -> bool:
    return bool(servers and launcher.has_gate(rendered.store) and launcher.lacks_gate(servers))
