"""Where a matrix is too large for CI, the tests take a seeded sample. `make test-walks` takes all of each."""

import itertools
import os
import subprocess

from tests.support.paths import ROOT


def _seed_of_commit():
    """Each commit takes another sample, and the same one each time. Outside a clone, the seed is 0."""
    done = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True, check=False)
    return int(done.stdout[:8], 16) if done.returncode == 0 else 0


ALL = bool(os.environ.get("FAULTS_ALL"))
SEED = int(os.environ.get("FAULTS_SEED") or _seed_of_commit())


def share(items, variant, variants):
    """The items that fall to one variant of a test. They are dealt in turn, so each goes to some variant."""
    variants = list(variants)
    return (
        items if ALL else itertools.islice(items, (SEED + variants.index(variant)) % len(variants), None, len(variants))
    )


def one_of(*items):
    """One of the items, as a list. Each commit takes its own."""
    return list(items) if ALL else [items[SEED % len(items)]]


def cuts(variant, variants):
    """That variant's share of the writes after which a run is stopped: of the first, the second, and so on."""
    return share(itertools.count(1), variant, variants)
