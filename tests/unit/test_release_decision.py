"""A release's next move: by tables, and by walks through a model of the cluster with every kind of fault."""

import json
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.feastops.k8s.plugins.module_utils._errors import StoreError
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import (
    Cause,
    Lost,
    NotStarted,
    Running,
    refused,
    unschedulable,
)
from ansible_collections.feastops.k8s.plugins.module_utils._release.decision import (
    NoJob,
    Observed,
    Report,
    next_step,
    program_due,
)
from ansible_collections.feastops.k8s.plugins.module_utils._release.ledger import (
    Attempt,
    Ledger,
    Pin,
    Revision,
    Setback,
    Setup,
    Wanted,
    pin_for,
)
from ansible_collections.feastops.k8s.plugins.module_utils._work.rollouts import Unfinished

OLD, NEW = (Revision(base=base, commit="", source="") for base in ("old", "new"))
WANTED = Wanted(base="new", source="", inputs="new", commit="", setup=Setup(config="new"))
EDITED = WANTED.but(base="newer", inputs="newer", setup=Setup(config="newer"))
SERVING = Ledger(released=OLD)
FAILED = SERVING.but(failed=Setback(revision=NEW, inputs="new", cause="no"))

NO_NODE = NotStarted("waiting", (unschedulable("no node"),))
NO_QUOTA = NoJob(causes=(refused("no quota"),))
PULLING = Unfinished("rolling", (Cause("ImagePullBackOff", "503", 300),))
CRASHING = Unfinished("rolling", (Cause("Crash", "crashed"),))
RUNNING = Running("running", {})
BEHIND_BACKFILL = NoJob("a backfill", is_behind_command=True)
SHARING = WANTED.but(may_share=True)


def at(step, troubles=None, **entries):
    attempt = Attempt(id="1", revision=NEW, inputs="new", step=step, setup=WANTED.setup, **entries)
    return SERVING.but(attempt=attempt, troubles=troubles or {})


def told(move):
    """A move in words: the phase that it leads to, with the starts that count, and what it does."""
    attempt, failed = move.ledger.attempt, move.ledger.failed
    state = f"{attempt.step} {attempt.starts}" if attempt else "failed" if failed else "rest"
    doing = {"withdraw": move.withdraws, "start": move.starts, "wait": move.waiting and not move.starts}
    return ", ".join([state, *(word for word, is_done in (doing | {"stop": move.is_last}).items() if is_done)])


@pytest.mark.parametrize(
    ("ledger", "wanted", "seen", "expected"),
    [
        (Ledger(), WANTED, {}, "disarm 0"),
        (Ledger(released=NEW), WANTED, {}, "rest"),
        (Ledger(released=NEW), WANTED.but(retries=("again",)), {}, "disarm 0"),
        (SERVING, WANTED.but(held=True), {}, "rest"),
        (SERVING, WANTED.but(held=True, commit="a" * 40), {}, "disarm 0"),
        (FAILED, WANTED, {}, "failed"),
        (FAILED, WANTED.but(tries_again=True), {}, "disarm 0"),
        (FAILED, WANTED.but(inputs="mended"), {}, "disarm 0"),
        (FAILED, WANTED.but(base="old"), {}, "rest"),
        # Looking up a commit.
        (SERVING, WANTED.but(commit=None), {}, "rest, start"),
        (SERVING, WANTED.but(commit=None), {"job": RUNNING}, "rest, wait"),
        (SERVING, WANTED.but(commit=None), {"job": Lost()}, "rest, withdraw"),
        (SERVING, WANTED.but(commit=None), {"job": Report(error="no such ref")}, "rest, stop"),
        (SERVING, WANTED.but(commit=None), {"job": Report(commit="a" * 40)}, "disarm 0"),
        # The way to success.
        (at("disarm"), WANTED, {"rollout": Unfinished("rolling")}, "disarm 0, wait"),
        (at("disarm"), WANTED, {}, "apply 0"),
        (at("apply"), WANTED, {"job": NoJob("a Job that materializes")}, "apply 0, wait"),
        (at("apply"), WANTED, {}, "apply 1, start"),
        (at("apply", starts=1), WANTED, {"job": RUNNING}, "apply 1, wait"),
        (at("apply", starts=1), WANTED, {"job": Report()}, "roll 0"),
        (at("roll"), WANTED, {}, "delete 0"),
        (at("delete"), WANTED, {}, "rest"),
        (at("delete", obsolete=[("view", "v")]), WANTED, {}, "delete 1, start"),
        # A rollback is owed only if the registry may have changed.
        (at("disarm"), WANTED, {"rollout": CRASHING}, "failed, stop"),
        (at("apply", starts=1), WANTED, {"job": Report(error="check")}, "failed, withdraw, stop"),
        (at("apply", starts=1), WANTED, {"job": Report(error="check", wrote=True)}, "undo 0"),
        (at("apply", starts=2), WANTED, {"job": Report(error="check")}, "undo 0"),
        (at("apply", starts=1), WANTED, {"job": Lost()}, "apply 1, withdraw"),
        (at("apply", starts=5), WANTED, {}, "undo 0"),
        (at("roll"), WANTED, {"rollout": CRASHING}, "undo 0"),
        (at("roll"), WANTED, {"rollout": Unfinished("rolling"), "overdue": "after 1 s"}, "undo 0"),
        (at("delete", obsolete=[("view", "v")]), WANTED, {"job": Report(error="down")}, "failed, withdraw, stop"),
        (at("undo", starts=1, cause="check"), WANTED, {"job": Report()}, "failed, stop"),
        (at("undo", starts=1, cause="check"), WANTED, {"job": Report(error="down")}, "undo 0, withdraw, stop"),
        # A cause counts from when it was first seen, and a Job that never ran is no start.
        (at("apply"), WANTED, {"job": NO_QUOTA}, "apply 0, wait"),
        (at("apply", {"Refused": 970}), WANTED, {"job": NO_QUOTA}, "failed, withdraw, stop"),
        (at("apply", {"Refused": 970}, starts=1), WANTED, {"job": NO_QUOTA}, "undo 0"),
        (at("apply", {"Unschedulable": 701}, starts=1), WANTED, {"job": NO_NODE}, "apply 1, wait"),
        (at("apply", {"Unschedulable": 700}, starts=1), WANTED, {"job": NO_NODE}, "failed, withdraw, stop"),
        (at("apply", starts=1), WANTED, {"job": NO_NODE, "is_job_outdated": True}, "apply 0, withdraw"),
        (at("apply", starts=1), WANTED, {"job": RUNNING, "is_job_outdated": True}, "apply 1, wait"),
        (at("roll", {"Unschedulable": 0}), WANTED, {"rollout": PULLING}, "roll 0, wait"),
        (at("roll", {"ImagePullBackOff": 700}), WANTED, {"rollout": PULLING}, "undo 0"),
        # The spec moves on.
        (at("disarm"), EDITED, {}, "rest, withdraw"),
        (at("apply"), EDITED, {"job": NO_QUOTA}, "rest, withdraw"),
        (at("apply", starts=1), EDITED, {"job": NO_NODE}, "rest, withdraw"),
        (at("apply", starts=1), EDITED, {"job": RUNNING}, "undo 0"),
        (at("apply", starts=1), EDITED, {}, "undo 0"),
        (at("roll"), EDITED, {}, "undo 0"),
        (at("delete", obsolete=[("view", "v")]), EDITED, {}, "rest, withdraw"),
        (at("undo", starts=1, cause="check"), EDITED, {"job": Report()}, "failed"),
    ],
)
def test_the_next_move(ledger, wanted, seen, expected):
    assert told(next_step(ledger, wanted, Observed(now=1000, **seen))) == expected


@pytest.mark.parametrize(
    ("ledger", "wanted", "expected"),
    [
        (Ledger(), WANTED, Pin()),
        (SERVING, WANTED, Pin(kept=OLD.id)),
        (at("disarm"), WANTED, Pin(kept=OLD.id, suspends=True, disarms=True)),
        (at("apply"), WANTED, Pin(kept=OLD.id, suspends=True)),
        (at("roll"), WANTED, Pin(revision=NEW, suspends=True)),
        (at("roll"), EDITED, Pin(kept=OLD.id, suspends=True)),
        (at("undo", replaced="").but(released=None), WANTED, Pin(kept="", suspends=True)),
        (Ledger(released=NEW), WANTED, Pin(revision=NEW, is_whole=True)),
        (SERVING, WANTED.but(held=True), Pin(revision=OLD, is_whole=True)),
        (FAILED.but(released=NEW), WANTED, Pin(revision=NEW, is_whole=True)),
        (Ledger(released=NEW, failed=FAILED.failed.but(in_rollout=True)), WANTED, Pin(kept=NEW.id)),
    ],
)
def test_the_pin(ledger, wanted, expected):
    assert pin_for(ledger, wanted) == expected


@pytest.mark.parametrize(
    ("ledger", "wanted", "job", "shares"),
    [
        (at("apply", starts=1), SHARING, RUNNING, True),
        (at("delete", starts=1, obsolete=[("view", "v")]), SHARING, RUNNING, True),
        (at("apply"), SHARING, BEHIND_BACKFILL, True),
        (at("apply", starts=1), WANTED, RUNNING, False),
        (at("undo", starts=1), SHARING, RUNNING, False),
        (at("apply", starts=1), SHARING, NO_NODE, False),
        (at("apply", shares=True), SHARING, NoJob("a scheduled Job"), False),
        (at("apply", starts=1, shares=True), SHARING, NoJob(), False),
        (at("apply", starts=1, shares=True), SHARING, Lost(), False),
        (at("apply", starts=1, shares=True), SHARING, Report(), False),
        (at("apply", starts=1, shares=True), EDITED.but(may_share=True), RUNNING, False),
    ],
)
def test_when_schedules_go_on_beside_a_release(ledger, wanted, job, shares):
    move = next_step(ledger, wanted, Observed(now=0, job=job))

    assert (move.pin.suspends, move.pin.shares, move.starts) == (True, shares, None)


OBSOLETE, CHECK_FAILS = Report(obsolete=[("rows", "v")]), Report(error="check")
REPAIRING = WANTED.but(retries=("again",))


def after(ledger, wanted, *jobs):
    """Return the ledger once the attempt's Jobs have been in those states, and it needs a further one or has ended."""
    states = list(jobs)
    for _move in range(20):
        needs_job = program_due(ledger, wanted)
        if needs_job and not states:
            break
        ledger = next_step(ledger, wanted, Observed(now=0, job=states.pop(0) if needs_job else NoJob())).ledger
        if not (ledger.attempt or states):
            break
    return ledger


@pytest.mark.parametrize(
    ("start", "wanted", "jobs"),
    [
        (SERVING, WANTED, [OBSOLETE, Report(error="down")]),
        (SERVING, WANTED, [OBSOLETE, RUNNING]),
        (Ledger(released=NEW), REPAIRING, [CHECK_FAILS]),
    ],
    ids=["a failed rebuild", "a rebuild that an edit stops", "a failed repair"],
)
def test_what_the_serving_revision_has_left_undone_outlasts_another_that_fails(start, wanted, jobs):
    edited = EDITED.but(retries=wanted.retries)
    ledger = after(after(after(start, wanted, *jobs), edited, CHECK_FAILS), edited, CHECK_FAILS)
    assert (ledger.released.id, ledger.failed.revision.base) == (NEW.id, EDITED.base)

    assert told(next_step(ledger, wanted, Observed(now=0))) == "disarm 0"
    assert wanted.is_served(after(ledger, wanted, OBSOLETE, Report()))


def test_a_rollback_keeps_the_setup_of_the_attempt_that_it_undoes():
    begun = next_step(SERVING, WANTED, Observed(now=0)).ledger
    rolling = begun.but(attempt=begun.attempt.but(step="roll"))

    assert next_step(rolling, EDITED, Observed(now=0)).ledger.attempt.setup == WANTED.setup


def stored(ledger, format_="2"):
    metadata = {"name": "feast-demo-release", "namespace": "ml"}
    return {"kind": "ConfigMap", "metadata": metadata, "data": {"format": format_, "ledger": json.dumps(ledger)}}


def test_what_a_later_version_has_added_outlasts_a_move():
    later = json.loads(at("disarm").data()["ledger"]) | {"approvals": [{"by": "someone"}]}
    later["attempt"]["fills"] = {"view": "2025"}

    written = json.loads(next_step(Ledger.of(stored(later)), WANTED, Observed(now=0)).ledger.data()["ledger"])

    assert (written["attempt"]["step"], written["attempt"]["fills"]) == ("apply", {"view": "2025"})
    assert written["approvals"] == later["approvals"]


def test_a_phase_of_a_later_version_is_not_called_damage():
    later = json.loads(at("disarm").data()["ledger"])
    later["attempt"]["step"] = "fill"

    with pytest.raises(StoreError, match="written by a newer version"):
        Ledger.of(stored(later))


FAULTS = ["none", "edit", "revert", "lost", "no node", "no quota", "early error", "late error", "crash", "pull"]
FAULTS += [f"killed after {action}" for action in ("withdrawing", "noting", "pinning")] + ["slow", "overdue", "time"]
FAULTS += ["backfill", "job deleted"]


@dataclass
class World:
    """A store as a release sees it. A Job works only when it is looked at, and as the fault of that moment has it."""

    ledger: Ledger
    wanted: Wanted = SHARING
    now: float = 0
    job: tuple | None = None
    """Its purpose and its state."""
    registry: str = "old"
    set_aside: dict = field(default_factory=dict)
    pin: Pin = field(default_factory=Pin)

    def move(self, fault="none"):
        """Make one move as the driver does, and say whether there is more to do."""
        self.wanted = {"edit": EDITED, "revert": WANTED.but(base="old", inputs="old")}.get(fault, self.wanted)
        self.now += 1000 if fault == "time" else 1
        self.job = None if fault == "job deleted" else self.job
        before = self.ledger
        move = next_step(before, self.wanted, self._observed(fault))
        self.job = None if move.withdraws else self.job
        if fault == "killed after withdrawing":
            return True
        self.ledger = move.ledger
        if fault == "killed after noting":
            return True
        self.pin = move.pin
        if move.starts and fault != "killed after pinning":
            assert self.pin.suspends, "a Job starts beside the schedule"
            assert True not in (self.pin.shares, before.attempt.shares), "the schedule has had no time to come to rest"
            self.job = (self._purpose(), NotStarted("starting"))
        return move.ledger != before or move.withdraws or bool(move.waiting)

    def _purpose(self):
        return self.ledger.attempt.id, program_due(self.ledger, self.wanted)

    def _observed(self, fault):
        seen = {"now": self.now, "overdue": "late" if fault == "overdue" else ""}
        if program_due(self.ledger, self.wanted):
            return Observed(job=self._work(fault), **seen)
        is_rolling = self.ledger.attempt and self.ledger.attempt.step in ("disarm", "roll")
        rollouts = {"crash": CRASHING, "pull": PULLING, "time": PULLING, "slow": Unfinished("rolling")}
        return Observed(rollout=rollouts.get(fault) if is_rolling else None, **seen)

    def _work(self, fault):
        if not self.job:
            return {"no quota": NO_QUOTA, "time": NO_QUOTA, "backfill": BEHIND_BACKFILL}.get(fault, NoJob())
        purpose, state = self.job
        if purpose != self._purpose():
            return Lost()
        if isinstance(state, NotStarted) and fault in ("no node", "time", "overdue"):
            state = NO_NODE
        elif isinstance(state, NotStarted | Running):
            if fault != "early error":
                self._write(*purpose)
            errors = {"early error": Report(error="early"), "late error": Report(error="late", wrote=True)}
            done = Report(obsolete=[("view", "v")], wrote=True)
            state = (errors | {"lost": Lost(), "slow": RUNNING}).get(fault, done)
            if fault == "early error" and isinstance(self.job[1], Running):
                state = errors["late error"]
        self.job = (purpose, state)
        return state

    def _write(self, attempt, program):
        if program == "apply":
            self.set_aside.setdefault(attempt, self.registry)
            self.registry = self.ledger.attempt.revision.base
        elif program == "undo":
            self.registry = self.set_aside.get(attempt, self.registry)


@st.composite
def worlds(draw):
    """A store at rest, or at any point of an attempt, as either format of the ledger has it."""
    if not (step := draw(st.sampled_from([None, "disarm", "apply", "roll", "delete", "undo"]))):
        return World(draw(st.sampled_from([SERVING, FAILED])))
    ledger = at(step, starts=draw(st.integers(0, 6)), cause="earlier" * (step == "undo"))
    ledger = ledger.but(attempt=ledger.attempt.but(setup=draw(st.sampled_from([None, WANTED.setup]))))
    may_have_written = step == "undo" or (step == "apply" and ledger.attempt.starts > 0)
    if step in ("roll", "delete") or (may_have_written and draw(st.booleans())):
        return World(ledger.but(released=NEW if step == "delete" else OLD), registry="new", set_aside={"1": "old"})
    return World(ledger)


@settings(max_examples=1000)
@given(worlds(), st.lists(st.sampled_from(FAULTS), max_size=25))
def test_once_the_faults_stop_the_attempt_ends_and_the_registry_is_that_of_the_pods(world, faults):
    for fault in faults:
        world.move(fault)

    assert any(not world.move() for _move in range(30)), "it never comes to rest"

    ledger = world.ledger
    assert (ledger.attempt, world.pin.suspends, ledger.troubles) == (None, False, {})
    assert world.registry == ledger.released.base
    assert (world.pin.revision.id if world.pin.revision else world.pin.kept) == ledger.released.id
    assert ledger.released.base == world.wanted.base or ledger.failed.inputs == world.wanted.inputs
