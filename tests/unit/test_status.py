"""Status as a function of a plan, its progress and what was seen."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._live.conditions import Rollout, Seen
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import Record
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import BackupStatus, Published, Status
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.plan import Deploy, Failure, Refuse, StorePlan
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.progress import StoreProgress
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.reporting.status import compute
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.steps import Apply
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

FAILURE = Failure(message="refused", retry=True)
STEPS = tuple(
    Apply(
        ref=Ref(kind, "ml", "feast-demo"), action="configured", stage=stage, order=1, component=component, manifest={}
    )
    for kind, stage, component in (
        ("Service", "configuration", "online"),
        ("Deployment", "deployments", None),
        ("ConfigMap", "discovery", None),
    )
)


def seen(time, *, finished):
    return Seen(time, [Rollout("feast-demo", "demo", finished, 1, int(finished), has_new_pods=True, stall=None)])


def plan(project, before, intent=None):
    intent = intent or Deploy(
        steps=STEPS,
        published=Published(applied={"feastProject": project}),
        deployment_digest=project,
        components=("online",),
        was_ready=False,
        announcement=None,
    )
    owner = Record(mode="direct", id=Identity("demo", "ml"), status=before)
    return StorePlan(owner=owner, intent=intent, removing=False, spec_digest=project)


READY = compute(plan("old", Status()), StoreProgress(done={0, 1}), seen("then", finished=True))


@pytest.mark.parametrize(
    ("progress", "finished", "expected"),
    [
        (StoreProgress(done={0, 1}), True, ("Ready", "new", "new", "True")),
        (StoreProgress(done={0, 1, 2}), False, ("Pending", "new", "old", "True")),
        (StoreProgress(done={0, 1, 2}, unready=FAILURE), False, ("Pending", "new", "old", "True")),
        (StoreProgress(), True, ("Pending", "old", "old", "True")),
        (StoreProgress(failure=FAILURE, failed_step=0), True, ("Failed", "old", "old", "False")),
        (StoreProgress(done={0}, failure=FAILURE, failed_step=1), True, ("Failed", "old", "old", "True")),
    ],
)
def test_an_edit_is_deployed_once_its_steps_are_done_and_has_worked_once_it_is_ready(progress, finished, expected):
    status = compute(plan("new", READY), progress, seen("now", finished=finished))

    online = status.condition("OnlineStore").status
    assert (status.phase, status.applied["feastProject"], status.last_ready.spec_digest, online) == expected
    assert (status.wanted.generation, status.wanted.spec_digest) == (2, "new")
    assert status.deployed.deployment_digest == status.deployed.spec_digest == status.applied["feastProject"]


def test_the_same_state_gives_the_same_status_at_any_time():
    assert compute(plan("old", READY), StoreProgress(done={0, 1}), seen("now", finished=True)) == READY


def test_a_store_that_fails_in_the_plan_keeps_what_it_has_deployed_however_often():
    def refused(before):
        store = plan("new", before, Refuse(failure=FAILURE))
        return compute(store, StoreProgress.before(store), Seen("now"))

    status = refused(READY)

    assert (status.phase, status.applied, status.deployed) == ("Failed", READY.applied, READY.deployed)
    assert (status.replicas, status.condition("OnlineStore")) == (1, READY.condition("OnlineStore"))
    assert refused(status) == status


def test_of_two_accounts_of_backups_the_later_good_one_and_the_later_failure_count():
    early, late = "2026-01-01T03:00:00Z", "2026-01-02T03:00:00Z"
    one = BackupStatus().succeeded("old", early).failed("no claim", late)
    other = BackupStatus().succeeded("new", late).failed("no room", early)

    both = {"last": "new", "lastTime": late, "failure": "no claim", "failureTime": late}
    assert one.with_later(other).dump() == other.with_later(one).dump() == both
    assert one.with_later(BackupStatus()) == BackupStatus().with_later(one) == one
