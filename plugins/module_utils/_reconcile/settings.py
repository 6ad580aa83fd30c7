"""What the caller asks of a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from .._input.documents import Document
from .._spec.defaults import Facts
from .._spec.store import Identity


@dataclass(frozen=True)
class Settings:
    documents: Callable[[], list[Document]]
    """Reads the input. Only the plan and a stage that writes the input's Secrets call it."""
    facts: Facts = field(default_factory=Facts)
    """The facts that come from options. The plan adds the cluster's."""
    names: tuple[Identity, ...] = ()
    """The custom resources that are asked for by name. An empty namespace stands for the run's."""
    namespace: str | None = None
    from_cluster: bool = False
    labels: str = ""
    """The selector that custom resources must match."""
    absent: bool = False
    delete_data: bool = False
    keep_data: bool = False
    """Whether a removal keeps the claims even if the store's annotation asks to delete them."""
    fleet: str = ""
    upgrade: bool = False
    wait: bool = False
    wait_timeout: int = 600
    check_mode: bool = False
    diff: bool = False
    progress: Callable[[str], None] = lambda _line: None
