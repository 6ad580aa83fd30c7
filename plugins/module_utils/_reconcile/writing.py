"""Carries out one of the stages that write, whichever part of the engine does its work."""

from __future__ import annotations

from .._cluster.client import Client
from .applying.stages import run_stage
from .progress import Run
from .releasing import stage as releasing
from .settings import Settings
from .steps import Step


def write_stage(name: str, run: Run, client: Client, settings: Settings) -> list[Step]:
    """Run the stage for every store whose turn has come, and return the steps that changed something."""
    if name == "release":
        return releasing.run_stage(run, client, settings)
    return run_stage(name, run, client, settings)
