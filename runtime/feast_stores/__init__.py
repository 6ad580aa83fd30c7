"""What our programs know of Feast's registries and online stores, beyond Feast's own classes."""

from __future__ import annotations


class ProgramError(Exception):
    """A reason to stop, in words for the user."""
