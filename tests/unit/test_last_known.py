"""What a server's workers know of the registry, with a registry that answers, fails or hangs as each test says."""

import os
import queue
import threading

import pytest

from feast_runtime import registry_outage
from feast_runtime.registry_outage import LastKnown
from tests.support.cluster import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


class Registry:
    """Each read waits for an answer to be given, and raises it if it is an error."""

    def __init__(self, **options):
        self.answers, self.reads, self.arrivals = queue.SimpleQueue(), 0, []
        options = {"fresh_for": 0, "patience": 60, "arrived": self.arrivals.append} | options
        self.known = LastKnown(self.read, ConnectionError, **options)
        self.answers.put(b"first")
        self.known.read_now()

    def read(self):
        self.reads += 1
        if isinstance(answer := self.answers.get(), Exception):
            raise answer
        return answer

    def get(self, answer):
        self.answers.put(answer)
        return self.known.get()

    def get_in_a_new_worker(self, answer):
        reading, writing = os.pipe()
        if not (worker := os.fork()):
            try:
                self.answers = queue.SimpleQueue()
                os.write(writing, self.get(answer))
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:  # noqa: PTH123 - It is no path.
            got = pipe.read()
        os.waitpid(worker, 0)
        return got


@pytest.fixture(autouse=True)
def now(monkeypatch):
    """Seconds by which the clock is ahead."""
    ahead, time = [0], registry_outage.time
    clock = type("Time", (), {"monotonic": lambda: time.monotonic() + ahead[0], "sleep": lambda _seconds: None})
    monkeypatch.setattr(registry_outage, "time", clock)
    return ahead


def test_a_registry_that_hangs_is_asked_once_and_its_late_answer_counts_as_fresh(now):
    registry = Registry(fresh_for=5, patience=0.01)

    for now[0] in (0, 10, 20):
        assert registry.known.get() == b"first"
    registry.answers.put(b"late")

    eventually(lambda: registry.arrivals == [b"late"])
    assert ([registry.known.get() for _ in range(5)], registry.reads) == ([b"late"] * 5, 2)


def test_a_steady_caller_does_not_wait_for_a_read_and_one_after_a_silence_does(now):
    registry = Registry(fresh_for=100, patience=3600)
    assert registry.get(b"second") == b"second"

    now[0] = 1000
    threading.Timer(0.05, registry.answers.put, [b"third"]).start()
    assert registry.known.get() == b"third"
    now[0] = 1150
    assert registry.known.get() == b"third"
    eventually(lambda: registry.reads == 4)


def test_an_outage_is_told_once_and_its_end_is_seen_with_no_request(capfd):
    registry = Registry()
    assert [registry.get(ConnectionError()) for _ in range(3)] == [b"first"] * 3

    registry.answers.put(b"back")

    eventually(lambda: registry.arrivals == [b"back"])
    assert capfd.readouterr().err.count("the registry cannot be read (ConnectionError)") == 1


def test_another_error_is_not_hidden_behind_the_last_answer():
    registry = Registry(fresh_for=100)
    with pytest.raises(ValueError, match="unreadable"):
        registry.get(ValueError("unreadable"))
    assert registry.get(b"mended") == b"mended"


def test_a_read_that_never_ends_is_made_again_and_cannot_undo_the_newer_one(now):
    registry = Registry(patience=0.01)
    stuck = registry.answers
    registry.known.get()
    eventually(lambda: registry.reads == 2)
    registry.answers, now[0] = queue.SimpleQueue(), 100

    registry.get(b"newer")
    eventually(lambda: registry.arrivals)
    stuck.put(b"older")

    eventually(lambda: len(registry.arrivals) == 2)
    assert registry.arrivals == [b"newer", b"newer"]


def test_a_worker_that_starts_in_an_outage_has_what_any_worker_has_read_last():
    registry = Registry(patience=10)
    registry.get(ConnectionError())  # The first process has a read under way as it forks.

    for answer in (b"longer than the first", b"short", b"", b"x" * 100_000, b"x" * 100_000, b"last"):
        assert registry.get_in_a_new_worker(answer) == answer
        assert registry.get_in_a_new_worker(ConnectionError()) == answer


def test_a_write_that_is_cut_short_leaves_the_other_workers_a_whole_answer(monkeypatch):
    registry, write = Registry(), os.pwrite
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "pwrite", lambda file, content, start: write(file, content[:3], start))
        assert registry.get_in_a_new_worker(b"second") == b"second"

    assert registry.get_in_a_new_worker(ConnectionError()) == b"first"
