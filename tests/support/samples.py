"""Where a matrix is too large for CI, the tests take a seeded sample. `make test-walks` takes all of each."""

import itertools
import os
import random
import subprocess
from collections import Counter, defaultdict

import pytest

from tests.support.paths import ALL_CASES, ROOT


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


def recordings(variant, taker, takers):
    """The Go operator's recordings on that variant of a cluster that fall to one of the tests that take them."""
    return list(share(sorted((ALL_CASES / "recorded" / variant).glob("*.yaml")), taker, takers))


def in_turn(name, values):
    """The values of the parameter `name`, of which each test takes one. The tests of a file take them in turn.

    A test that expects something else of each value has the mark `unsampled`, and takes them all.
    """
    return [pytest.param(it, marks=pytest.mark.in_turn(name)) for it in values]


def out_of_turn(items):
    """Those of the collected tests that `in_turn` leaves to other seeds. One that is asked for by its id stays."""
    rivals = defaultdict(list)
    for item in () if ALL else items:
        names = frozenset(mark.args[0] for mark in item.iter_markers("in_turn"))
        if names and not item.get_closest_marker("unsampled"):
            case = tuple(id(value) for name, value in item.callspec.params.items() if name not in names)
            rivals[item.path, names, item.originalname, case].append(item)
    turns, others = Counter(), []
    for (path, names, *_), variants in rivals.items():
        # With the bare seed, a variant would get the same `share` of its cases whenever it had its turn.
        first = random.Random(f"{SEED} {path.name}").randrange(len(variants))
        del variants[(first + turns[path, names]) % len(variants)]
        turns[path, names] += 1
        others += variants
    return others


def of_other_runs(items, run, runs):
    """Those of the collected tests that fall to the other runs, where several deal the tests with a cluster out."""
    dealt = [it for it in items if it.path.parent.name != "unit" and not it.get_closest_marker("unsampled")]
    own = set(share(dealt, run, range(1, runs + 1)))
    return [it for it in dealt if it not in own]
