"""Seeded views and rows. Of an entity's rows with one event time, the one with the highest `serial` must win."""

import itertools
import math
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.materializing.projects import View

TICK, HOUR, DAY = timedelta(microseconds=1), timedelta(hours=1), timedelta(days=1)
ZONES = ("UTC", "America/New_York", "Asia/Kolkata")
VALUES = {
    "Int32": [0, -7, 2**31 - 1],
    # In a column with nulls, plain Feast rounds larger ones.
    "Int64": [0, -1, 2**53],
    "Float32": [0.1, -0.0, math.nan],
    "Float64": [0.1, 1e300, math.nan, -math.inf],
    "String": ["", "plain", "it's 東京"],
    "Bytes": [b"", b"\0\xff"],
    "Bool": [True, False],
    "UnixTimestamp": [datetime(2020, 2, 29, 23, 59, 59, tzinfo=UTC), datetime(2001, 1, 1, 0, 0, 0, 999, tzinfo=UTC)],
    "Int64[]": [[], [1], [3, -2, 1]],
    "Float64[]": [[], [0.5], [math.nan, 1.5]],
    "String[]": [[], [""], ["a", "b,c"]],
}
# Databases and Python put these in different orders, and some would end a quoted text.
WORDS = ("a", "B", "b", "a b", "ab", "_", "é", "Z", "o'x", "10", "9", "\\", "%s", "東")
SERIAL = {"serial": "Int64"}


class History:
    def __init__(self, seed, online):
        self.random, self._serials = random.Random(seed), itertools.count(1)
        # Plain Feast cannot write a row with no created time to SQLite.
        self._nulls_may_win = online != "sqlite"
        typed = {f"as_{it.lower().replace('[]', '_list')}": it for it in VALUES}
        zone = self.random.choice(ZONES)
        self.typed = View("typed", features=SERIAL | typed, created=True, zone=zone)
        self.pairs = View("pairs", {"word": "String", "id": "Int64"}, zone=None, mapped=True, ttl=5 * DAY)
        self.snapshot = View("snapshot", {"word": "String"}, created=True, mapped=self.coin(), ttl=5 * DAY)
        self.plain = [self.typed, self.pairs, self.snapshot]
        self.counting = [View(f"by_{it}", counts=it, ttl=5 * DAY) for it in ("transformation", "aggregations")]

    def coin(self):
        return self.random.random() < 0.5

    def shuffled(self, items):
        return self.random.sample(items, len(items))

    def between(self, start, end):
        """Return a time that is strictly between the two."""
        return start + TICK * self.random.randrange(1, (end - start) // TICK)

    def spelled(self, time):
        """Return the time as a user might give it: in some zone, or in UTC with no zone."""
        zone = self.random.choice([*ZONES, None])
        return time.astimezone(ZoneInfo(zone)) if zone else time.replace(tzinfo=None)

    def key(self, view, number):
        if len(view.keys) == 2:
            return {"word": WORDS[number % 4], "id": number // 4 - 1}
        return {"id": number - 2} if "id" in view.keys else {"word": WORDS[number % 14] + "x" * (number // 14)}

    def row(self, view, key, at, created=None):
        values = {name: self.random.choice([*VALUES[kind], None]) for name, kind in view.features.items()}
        if key == self.key(view, 0):
            # If a whole column has no bytes but empty ones, plain Feast stores nulls.
            values = {name: VALUES[kind][1] for name, kind in view.features.items()}
        return key | values | {"serial": next(self._serials), "at": at, "created": created}

    def tie(self, view, key, at):
        """Return one to three rows with that event time. Without created times to tell them apart, they are alike."""
        if not view.created:
            return [self.row(view, key, at)] * self.random.randint(1, 2)
        created = self.between(at - DAY, at + DAY)
        choices = [[created], [created, created + TICK], [None, created], [None, created, created + HOUR]]
        return [self.row(view, key, at, it) for it in self.random.choice(choices + [[None]] * self._nulls_may_win)]

    def rows(self, view, start, end, *also, entities=9):
        """Return rows inside the window, in no order. Each list of times in `also` is that of one more entity."""
        times = [[self.between(start, end) for _ in range(self.random.randint(1, 3))] for _ in range(entities)]
        times[0] += [times[0][0] + TICK, times[1][0]]
        times += also
        if view == self.snapshot:
            times = [times[0][:1]] * len(times)
        rows = [it for n, each in enumerate(times) for at in each for it in self.tie(view, self.key(view, n), at)]
        return self.shuffled(rows)

    def pushed(self, view, key, at):
        """Return a row to push. Its serial is lower than any of the source's."""
        values = {name: VALUES[kind][1] for name, kind in view.features.items()}
        return dict(zip(view.keys, key, strict=True)) | values | {"serial": -1, "at": at, "created": at + 9 * DAY}
