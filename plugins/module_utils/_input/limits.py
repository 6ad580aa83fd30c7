"""Bounds on input, far above real use, so that a mistake gets a quick refusal and not an exhausted controller."""

from __future__ import annotations

from .._errors import InputError

MAX_BYTES = 32 * 1024 * 1024
"""Of one file or text. A thousand stores with their Secrets take about 2 MiB."""

MAX_DEPTH = 64
"""Of nested mappings and lists. The deepest field of a FeatureStore is at 12."""

MAX_VALUES = 200_000
"""In one document, with aliases expanded. A large store has about 500."""

MAX_DOCUMENTS = 50_000
"""In one file or text, empty ones included; and objects in all the input. A thousand stores come with about 3,000."""

MAX_ALIASED = 32 * 1024 * 1024
"""Characters that the aliases of one file or text may add."""

SIZE_OF_A_VALUE = 16
"""What each value counts towards MAX_ALIASED beside its length, so that empty ones count too."""


def too_large(origin: str) -> InputError:
    return InputError(f"{origin}: is larger than the limit of {MAX_BYTES // 2**20} MiB; split it")


def too_deep(origin: str) -> InputError:
    return InputError(f"{origin}: is nested deeper than the limit of {MAX_DEPTH} levels; flatten it")


def too_many_documents(origin: str) -> InputError:
    return InputError(f"{origin}: holds more than the limit of {MAX_DOCUMENTS:,} documents; split it over several runs")
