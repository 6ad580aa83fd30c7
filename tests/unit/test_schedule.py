"""Which stores the operator gives to which run, and its health."""

import random
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity
from feast_operator.launch import Launch
from feast_operator.metrics import STUCK_SECONDS, Metrics
from feast_operator.schedule import BATCH_SIZE, MOST_OF_A_NAMESPACE, Occasion, Outcome, Schedule, changed
from feast_operator.watcher import Watcher
from tests.support.paths import ROOT

STORE = Identity("demo", "ml")
A, B, C = (changed(Ref("Service", "ml", name)) for name in "abc")
OCCASIONS = [it for name, it in vars(Occasion).items() if name.isupper()]


def fleet(size, namespace="fleet"):
    return [Identity(f"store-{number}", namespace) for number in range(size)]


def teams(size):
    """Return stores that are ten to a namespace."""
    return [Identity(f"store-{number}", f"team-{number // 10}") for number in range(size)]


class Timeline:
    """A schedule with a clock that moves only when asked."""

    def __init__(self):
        self.now = 0.0
        self.schedule = Schedule(lambda: self.now)

    def after(self, seconds):
        self.now += seconds
        return dict(self.schedule.enqueue()).get(STORE, [])

    def queue(self, stores, reason):
        for store in stores:
            self.schedule.want(store, reason)
        self.after(1)

    def start(self, *, quick=False):
        return self.schedule.start(quick=quick)

    def end(self, batch, *, failing=(), crashed=False):
        return self.schedule.end({it: Outcome(retry=crashed or it in failing) for it in batch}, crashed=crashed)


@pytest.fixture
def it():
    return Timeline()


def test_many_changes_cost_one_run_which_settles_them(it):
    it.schedule.want(STORE, A)
    it.schedule.want(STORE, B)
    assert it.after(0) == []
    assert it.after(1) == [A, B]
    it.schedule.want(STORE, C)
    it.end(it.start())
    assert (it.after(100), it.start()) == ([], [])


def test_what_happens_during_a_run_waits_for_its_end_unless_the_run_did_it(it):
    it.queue([STORE], Occasion.EDITED)
    it.start()
    it.schedule.want(STORE, A)
    it.schedule.want(STORE, B)
    assert (it.after(1), it.start(quick=True)) == ([], [])
    it.schedule.end({STORE: Outcome(own_doing=[A, C])})
    it.schedule.want(STORE, C)
    assert it.after(1) == [B]


def test_a_flood_of_changes_is_held_as_one_reason_which_no_run_takes_for_its_own(it):
    flood = [changed(Ref("ConfigMap", "ml", str(number))) for number in range(5000)]
    it.queue([STORE], Occasion.EDITED)
    it.start()
    for reason in flood:
        it.schedule.want(STORE, reason)
    it.schedule.end({STORE: Outcome(own_doing=flood[:-1])})
    assert it.after(1) == [Occasion.MANY_CHANGES]


def test_each_store_backs_off_alone_and_starts_anew_after_a_success(it):
    def run(failing):
        it.queue([STORE, *fleet(1)], Occasion.EDITED)
        return it.end([*it.start(), *it.start()], failing=failing)

    assert [run([STORE]) for _ in range(8)] == [{STORE: pause} for pause in (5, 10, 20, 40, 80, 160, 300, 300)]
    assert run([]) == {}
    assert run([STORE]) == {STORE: 5}
    assert (it.after(4), it.after(1)) == ([], [Occasion.RETRY])


def test_a_burst_shares_its_runs_and_leaves_the_quick_one_to_a_single_store(it):
    it.queue(teams(2 * BATCH_SIZE), Occasion.NEW)
    assert it.start(quick=True) == []
    it.queue([STORE], Occasion.NEW)
    assert it.start(quick=True) == [STORE]
    assert [*it.start(), *it.start()] == teams(2 * BATCH_SIZE)


def test_one_namespace_fills_only_its_share_of_a_run(it):
    it.queue([*fleet(BATCH_SIZE), STORE], Occasion.RESYNC)
    assert it.start() == [*fleet(MOST_OF_A_NAMESPACE), STORE]


@pytest.mark.parametrize(("pause", "size"), [(0.01, BATCH_SIZE), (0.25, 20)], ids=["until full", "for five seconds"])
def test_a_burst_is_gathered_while_it_arrives_and_holds_up_no_other_work(it, pause, size):
    it.queue([STORE], A)
    runs = []
    for store in teams(2 * BATCH_SIZE):
        it.schedule.want(store, Occasion.NEW, delay=0)
        it.after(pause)
        runs += filter(None, [it.start()])
    assert runs[:2] == [[STORE], teams(size)]


@pytest.mark.parametrize("quick", [True, False])
def test_a_change_overtakes_a_resync_and_shares_no_run_with_it(it, quick):
    it.queue([*teams(1000), STORE], Occasion.RESYNC)
    it.start()
    it.queue([STORE], A)
    assert it.start(quick=quick) == [STORE]


def test_a_retry_gets_neither_the_quick_run_nor_healthy_company_but_an_edit_may_mend_the_store(it):
    it.queue([STORE], Occasion.NEW)
    it.end(it.start(), failing=[STORE])
    assert (it.after(5), it.start(quick=True)) == ([Occasion.RETRY], [])
    it.queue(fleet(2), Occasion.NEW)
    assert sorted([it.start(), it.start()], key=len) == [[STORE], fleet(2)]
    it.end([STORE], failing=[STORE])
    it.queue([STORE], Occasion.EDITED)
    assert it.start(quick=True) == [STORE]


def test_large_stores_get_a_run_each(it):
    for store in fleet(4):
        it.schedule.want(store, Occasion.RESYNC, delay=0)
    list(it.schedule.enqueue(large=fleet(2)))
    assert sorted([it.start(), it.start(), it.start()], key=len) == [fleet(2)[:1], fleet(2)[1:], fleet(4)[2:]]


def test_a_large_store_never_takes_the_quick_run(it):
    it.schedule.want(STORE, Occasion.EDITED, delay=0)
    list(it.schedule.enqueue(large=[STORE]))
    assert (it.start(quick=True), it.start()) == ([], [STORE])


def test_quick_runs_for_new_stores_do_not_use_up_the_turn_of_a_burst(it):
    it.queue(teams(BATCH_SIZE), Occasion.NEW)
    served = set()
    for store in fleet(3, "ml"):
        it.queue(fleet(500, "busy"), Occasion.EDITED)
        it.queue([store], Occasion.NEW)
        while batch := it.start(quick=True):
            it.end(batch)
        it.queue(fleet(500, "resynced"), Occasion.RESYNC)
        served.update(batch := it.start())
        it.end(batch)
    assert served >= {*teams(BATCH_SIZE)}


@pytest.mark.parametrize("crashes", [True, False], ids=["crash", "slow"])
def test_the_store_that_spoils_its_runs_ends_up_alone(it, crashes):
    stores, sizes = [*teams(BATCH_SIZE - 1), STORE], []
    for _ in range(8):
        it.queue(fleet(1), Occasion.RESYNC)
        it.queue(stores, Occasion.EDITED)
        while batch := it.start():
            if STORE in batch:
                sizes.append(len(batch))
                it.now += 0 if crashes else 60
            it.end(batch, crashed=crashes and STORE in batch)
    assert (sizes[0], sizes[-1]) == (BATCH_SIZE, 1)
    it.queue([STORE], Occasion.EDITED)
    assert it.start(quick=True) == []


def test_on_a_machine_where_every_run_is_slow_runs_stay_large(it):
    for _ in range(3):
        it.queue(teams(BATCH_SIZE), Occasion.RESYNC)
        batch = it.start()
        assert len(batch) == BATCH_SIZE
        it.now += 200
        it.end(batch)


def test_a_namespace_that_is_edited_without_pause_starves_nobody(it):
    served = set()
    it.queue(fleet(100, "quiet"), Occasion.RESYNC)
    for _ in range(5):
        it.queue(fleet(500), Occasion.EDITED)
        it.queue([STORE], Occasion.EDITED)
        served.update(batch := it.start())
        it.end(batch)
    assert served >= {STORE, *fleet(100, "quiet")}


@pytest.mark.parametrize("seed", range(5))
def test_no_store_is_in_two_runs_and_no_request_is_lost(it, seed):
    chance, stores = random.Random(seed), [*fleet(70), *fleet(5, "ml")]
    running, owed = [], set()
    for _ in range(400):
        for store in chance.sample(stores, chance.choice([0, 1, 60])):
            it.schedule.want(store, chance.choice([A, *OCCASIONS]))
            owed.add(store)
        it.after(chance.choice([0, 0.1, 1, 30]))
        if batch := it.start(quick=chance.random() < 0.5):
            assert not {*batch} & {store for other in running for store in other}
            running.append(batch)
            owed -= {*batch}
        if running and chance.random() < 0.6:
            it.end(running.pop(0), failing=chance.sample(stores, 3), crashed=chance.random() < 0.05)
    for batch in running:
        it.end(batch)
    it.after(1)
    while batch := it.start():
        owed -= {*batch}
    assert not owed


def launch(*arguments):
    return Launch(list(arguments), None, None, None, Shard())


def test_the_resync_period_is_written_as_for_the_sdk():
    periods = [launch(f"--reconcile-period={it}").resync for it in ("1h30m", "1.5m", "500ms", "0")]
    assert (periods, launch().resync) == ([5400, 90, 0.5, 0], 1800)
    with pytest.raises(InputError, match="--reconcile-period: 5 is not a duration"):
        _ = launch("--reconcile-period=5").resync


@pytest.mark.parametrize(
    "arguments", [["--ansible-args=-v -e a=b"], ["--ansible-args", "-v -e a=b"], ["--ansible-args='-v -e a=b'"]]
)
def test_arguments_for_ansible_are_written_as_for_the_sdk(arguments):
    assert Launch(arguments, ROOT, None, None, Shard()).play_command()[2:] == ["-v", "-e", "a=b"]


def test_health_fails_while_the_loop_is_stuck_even_on_the_lock(it):
    def health():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return opener.open(f"http://127.0.0.1:{server.server_port}/healthz", timeout=30).status
        except urllib.error.HTTPError as error:
            return error.code

    watcher = Watcher(None, Shard(), "discovery", 8)
    metrics = Metrics(watcher, lambda: it.now)
    with metrics.serve("127.0.0.1:0") as server:
        assert health() == 200
        it.now += STUCK_SECONDS + 1
        with watcher.lock:
            assert health() == 503
        metrics.beat()
        assert health() == 200
        server.shutdown()


def test_a_worker_ends_when_its_run_is_killed():
    program = """
import os, signal, time
from outcome import CallbackModule
CallbackModule()
if not os.fork():
    os.setsid()
    print("working", flush=True)
    os.kill(os.getppid(), signal.SIGKILL)
    time.sleep(120)
    print("still working")
    os._exit(0)
time.sleep(120)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT / "operator/callback_plugins", capture_output=True)
    assert done.stdout == b"working\n"
