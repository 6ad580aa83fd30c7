"""Seeded sequences of edits, pushes, failures and losses. After each, every view serves the right values.

The oracle is a model: what each view's serving definition gives for its source, under any newer pushed values.
"""

import os
import random

import pytest

from tests.support.rates import DRIVERS, View, asking, defining, expected, lose_rows, push, served, with_rates
from tests.support.samples import ALL, SEED

SEQUENCES, MOVES = int(os.environ.get("ORACLE_SEQUENCES") or (100 if ALL else 1)), 12
NAMES, COLUMNS = ("v", "v_v2", "w"), (("rate",), ("acc", "rate"))
ENDS = ("passes", "passes", "fails its check", "is rolled back", "is killed", "is killed and given up")

# The repository's code ends the Job's process at a chosen write to the online store or the registry.
_KILL = """
import itertools, os
from feast_stores import online_stores, registries
def dying(real, count=itertools.count()):
    return lambda *given: os._exit(9) if next(count) == {writes} else real(*given)
online_stores.Online.put = dying(online_stores.Online.put)
registries.SqlRegistry.write = dying(registries.SqlRegistry.write)
registries.SqlRegistry.set_aside = dying(registries.SqlRegistry.set_aside)
"""


class Story:
    def __init__(self, project, chance):
        self.project, self.chance = project, chance
        self.views, self.pushed, self.told = {"v": View()}, {}, []
        project.release(defining(**self.views))

    @property
    def right_values(self):
        found = expected(**self.views)
        for (name, column, driver), value in self.pushed.items():
            found[name][column][DRIVERS.index(driver)] = value
        return found

    def push(self):
        name, driver = self.chance.choice(sorted(self.views)), self.chance.choice(DRIVERS)
        values = {column: float(self.chance.randrange(100, 1000)) for column in self.views[name].columns}
        self.told.append(("push", name, driver, values))
        push(self.project, name, driver, **values)
        self.pushed |= {(name, column, driver): value for column, value in values.items()}

    def lose(self):
        self.told.append("lose the online store")
        lose_rows(self.project)
        self.pushed = {}
        self.project.release(defining(**self.views))

    def edit(self):
        chance, project, attempt = self.chance, self.project, f"attempt-{len(self.told)}"
        wanted = dict(self.views)
        for name in chance.sample(NAMES, 2):
            wanted[name] = View(chance.choice("ab"), chance.choice(COLUMNS))
        if chance.random() < 0.4:
            del wanted[chance.choice(sorted(wanted))]
        end, text = chance.choice(ENDS), defining(**wanted)
        self.told.append((wanted, end))
        asked = {"attempt": attempt, "allow_deletion": [*NAMES, *(f"{it}:acc" for it in NAMES)]}
        asked["allow_rebuild"] = [
            it for it in wanted if it in self.views and wanted[it].source != self.views[it].source
        ]
        checked = chance.choice(sorted(wanted))
        if end == "fails its check":
            project.step("apply", text, checks=asking(checked, 7), fails=True, **asked)
            return
        if end.startswith("is killed"):
            project.start("apply", text, _KILL.format(writes=chance.randrange(4)), **asked)
        if end == "is rolled back":
            project.step("apply", text, **asked)
        if end in ("is rolled back", "is killed and given up"):
            project.step("undo", attempt=attempt)
            return
        project.release(text, checks=asking(checked, 1), **asked)
        self.pushed = {
            (name, column, driver): value
            for (name, column, driver), value in self.pushed.items()
            if name in wanted and name not in asked["allow_rebuild"] and column in wanted[name].columns
        }
        self.views = wanted


@pytest.mark.parametrize("online", ["redis", "postgres"])
@pytest.mark.parametrize("sequence", range(SEQUENCES))
def test_every_view_serves_its_source_or_a_newer_pushed_value(new, online, sequence):
    chance = random.Random(f"{SEED} {online} {sequence}")
    story = Story(with_rates(new(online=online)), chance)
    neighbour = with_rates(new(f"pre{story.project.name}", online=online))
    neighbour.release(defining(v=View("b"), w=View("b")))

    for _move in range(MOVES):
        chance.choices([story.edit, story.push, story.lose], [6, 3, 1])[0]()
        assert served(story.project) == story.right_values, story.told

    assert served(neighbour) == expected(v=View("b"), w=View("b")), story.told
