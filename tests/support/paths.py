"""Where the tests' files are."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "examples"

OUTSIDE = Path(os.environ.get("FEAST_OPERATOR_CASES") or ROOT.parent / "shared" / "cases")
"""Other people's manifests and CRDs, with their recordings. They are laid out as CASES is, and are not ours to ship."""

if os.environ.get("FEAST_OPERATOR_CASES") and not OUTSIDE.is_dir():
    raise pytest.UsageError(f"FEAST_OPERATOR_CASES: {OUTSIDE} is not a folder; correct it, or unset it")

ALL_CASES = OUTSIDE if OUTSIDE.is_dir() else CASES

PROMETHEUS_RULES = CASES / "apis" / "prometheusrule.yaml"

needs_outside = pytest.mark.skipif(
    not OUTSIDE.is_dir(), reason="needs other people's manifests and CRDs; set FEAST_OPERATOR_CASES to their folder"
)


def api(name):
    """A CRD: the real one if it is there, else our stand-in."""
    return ALL_CASES / "apis" / f"{name}.yaml"
