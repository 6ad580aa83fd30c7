"""The cache of verified callers, on a clock that the tests move."""

import gc
import math
import threading
import weakref

import pytest

from feast_runtime.callers import (
    LIFETIME,
    MOST_CALLERS,
    MOST_WAITING,
    PATIENCE,
    RENEW_AFTER,
    Caller,
    Callers,
    UnansweredError,
)
from tests.support.cluster import eventually


class World:
    """Vouches for every token but those that start with "bad". Those that end with "slow" wait for `released`."""

    def __init__(self):
        self.now, self.asked, self.released, self.held = 0.0, [], threading.Event(), []
        self.is_down, self.is_revoked, self.expires = False, False, math.inf
        self.callers = Callers(self.identify, lambda: self.now)

    def identify(self, token):
        if token.endswith("slow") and not self.released.is_set():
            self.held.append(token)
            self.released.wait()
        self.asked.append(token[:])
        if self.is_down:
            raise UnansweredError
        return None if self.is_revoked or token.startswith("bad") else Caller(token.upper(), self.now, self.expires)

    def user(self, token, at=None):
        self.now = self.now if at is None else at
        return self.callers.look_up(token).result(60)


@pytest.fixture
def world():
    world = World()
    yield world
    world.released.set()


def test_each_caller_is_asked_about_once_and_gets_its_own_answer(world):
    assert [world.user(token) for token in ("ann", "bob", "bad", "ann", "bob")] == ["ANN", "BOB", None, "ANN", "BOB"]
    assert world.asked == ["ann", "bob", "bad"]


def test_an_answer_is_not_used_past_the_tokens_expiry(world):
    world.expires = 3
    world.user("ann")
    world.is_revoked = True
    assert (world.user("ann", at=2.9), world.user("ann", at=3)) == ("ANN", None)


def test_an_outage_neither_shortens_nor_prolongs_an_answer(world):
    world.user("ann")
    world.is_down = True
    assert eventually(lambda: world.user("ann", at=LIFETIME - 1) != "ANN" or len(world.asked) > 2)
    assert (world.user("ann"), world.user("ann", at=LIFETIME)) == ("ANN", None)


def test_a_renewal_that_is_refused_ends_the_answer_early(world):
    world.user("ann")
    world.is_revoked = True
    assert world.user("ann", at=RENEW_AFTER + 1) == "ANN"
    assert eventually(lambda: world.user("ann") is None)


def test_a_flood_is_cut_off_and_known_callers_are_renewed_past_it(world):
    world.user("ann")
    flood = [world.callers.look_up(f"bad {number} slow") for number in range(MOST_WAITING + 5)]

    assert [answer.result() for answer in flood if answer.done()] == [None] * 5
    assert world.callers.look_up("bad 0 slow") is flood[0]
    assert world.user("ann", at=RENEW_AFTER + 1) == "ANN"
    eventually(lambda: world.asked == ["ann", "ann"])
    assert world.user("ann", at=LIFETIME + 1) == "ANN"


def hold_the_renewals(world, *others):
    """Have two slow renewals take the renewals' threads, and those of the others queue behind them."""
    tokens = ("one slow", "two slow", *others)
    world.released.set()
    for token in tokens:
        world.user(token)
    world.released.clear()
    for token in tokens:
        world.user(token, at=RENEW_AFTER + 1)
    eventually(lambda: len(world.held) == 2)


def test_a_request_joins_a_renewal_that_is_running_and_overtakes_one_that_is_queued(world):
    hold_the_renewals(world, "ann")
    world.now = RENEW_AFTER + PATIENCE + 2

    joined, ann = world.callers.look_up("one slow"), world.callers.look_up("ann")

    assert ann.result(10) == "ANN"
    world.released.set()
    assert (joined.result(60), world.asked.count("one slow")) == ("ONE SLOW", 2)


def test_queued_renewals_leave_room_for_a_new_caller(world):
    hold_the_renewals(world, *(f"caller {number}" for number in range(MOST_WAITING)))
    assert world.user("ann") == "ANN"


def test_a_queued_look_up_is_made_as_long_as_any_of_its_requests_still_waits(world):
    for number in range(8):
        world.callers.look_up(f"bad {number} slow")
    eventually(lambda: len(world.held) == 8)
    world.callers.look_up("ann")
    bob = world.callers.look_up("bob")
    world.now = PATIENCE + 1

    ann = world.callers.look_up("ann")
    world.released.set()

    assert (ann.result(60), bob.result(60), "bob" in world.asked) == ("ANN", None, False)


def test_the_caller_that_has_been_silent_longest_makes_room(world):
    for token in ("ann", "bob", "ann", *(f"caller {number}" for number in range(MOST_CALLERS - 1))):
        world.user(token)
    world.asked.clear()

    assert (world.user("ann"), world.user("bob"), world.asked) == ("ANN", "BOB", ["bob"])


@pytest.mark.parametrize("text", ["ann", "bad"])
def test_no_token_is_kept(world, text):
    token = type("Token", (str,), {})(text)
    kept = weakref.ref(token)
    gc.disable()
    try:
        world.user(token)
        del token
        assert eventually(lambda: kept() is None)
    finally:
        gc.enable()
