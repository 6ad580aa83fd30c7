"""Many stores and tenants under the real SDK, with the operator's own account."""

import datetime
import os
import signal
from contextlib import suppress
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._labels import FINALIZER
from feast_operator.mirror import MOST_WATCHES_A_NAMESPACE
from lab import control_plane
from lab.errors import LabError
from tests.support.cluster import DISCOVERY
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.operators import eventually
from tests.support.releases import SECRETS, plain
from tests.support.resources import edit, overall

RUNS, STORE_RUNS = "feast_operator_run_duration_seconds_count", "feast_operator_store_runs_total"
PERIOD, VERBOSITY = (f"ansible.sdk.operatorframework.io/{it}" for it in ("reconcile-period", "verbosity"))


def statuses(space):
    """Return the phase of each store that has one. kubectl reads them, as some are too deep for Python."""
    return space.kubectl("get", "featurestores", "--output=jsonpath={.items[*].status.phase}").split()


def lease(name, renewed):
    spec = {"holderIdentity": "someone_else", "leaseDurationSeconds": 3600, "renewTime": f"{renewed:%FT%T.%fZ}"}
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec}


def processes_of_run(operator, name):
    """Return the processes of the run that has this store."""
    found = []
    for pid in operator.pids():
        with suppress(OSError):
            if f"FEAST_OPERATOR_STORES={name}".encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.append(pid)
    return found


def send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def test_a_burst_a_restart_a_resync_and_a_removal_each_take_few_runs(kube, space, start):
    def stores_a_run():
        return operator.metric(STORE_RUNS, result="success") / operator.metric(RUNS)

    def a_resync_only_reads():
        with kube.audit() as requests:
            before = operator.metric(STORE_RUNS, result="success")
            eventually(lambda: operator.metric(STORE_RUNS, result="success") >= before + size)
        return [it for it in requests if it.resource == "featurestores"] and not any(it.is_write for it in requests)

    size = 20
    operator = start()
    space.create({"apiVersion": "v1", "kind": "List", "items": [store(name=f"s{it}") for it in range(size)]})
    eventually(lambda: statuses(space) == ["Pending"] * size and not operator.is_busy())
    assert stores_a_run() > 2
    assert "Error symlinking" not in operator.log.read_text()

    operator.process.terminate()
    assert operator.process.wait() == 0
    space.kubectl("delete", "service", "feast-s7-online")
    operator = start(arguments=["--reconcile-period=12s"])
    eventually(lambda: space.get("Service", "feast-s7-online"))
    # The first may still have to report on the Deployments, which the cluster's controllers get to in their own time.
    eventually(a_resync_only_reads)
    assert stores_a_run() > 2

    space.kubectl("delete", "featurestores", "--all", "--wait=false")
    eventually(lambda: not statuses(space))
    assert space.name not in kube.kubectl("get", "clusterrolebindings", "--output=name")


def test_a_release_begins_only_when_another_has_left_a_place(space, start):
    source = {"feastProjectDir": {"git": {"ref": "a" * 40}}}
    operator = start(FEAST_MAX_RELEASES="1")
    for item in SECRETS:
        space.create(item)
    for name in "ab":  # No pod runs here, so a release never ends.
        space.create(plain(source) | {"metadata": {"name": name}})
        eventually(lambda name=name: overall(space, name) and not operator.is_busy())

    assert space.names("Job") == ["feast-a-release"]
    assert "the releases of other stores" in overall(space, "b")["message"]

    space.kubectl("delete", "feast/a", "--wait=false")
    eventually(lambda: "feast-b-release" in space.names("Job"))
    space.kubectl("delete", "feast/b")


def test_a_run_that_hangs_holds_up_no_other_store_and_loses_no_edit(space, start):
    space.create(store(), store(name="slow"))
    operator, slow = start(), f"{space.name}/slow"
    eventually(lambda: overall(space) and overall(space, "slow") and not operator.is_busy())

    edit(space, "slow", feastProject="first")
    send(hanging := eventually(lambda: processes_of_run(operator, slow)), signal.SIGSTOP)
    try:
        runs = operator.runs(slow)
        edit(space, "slow", **services(ui={}))
        space.kubectl("delete", "service", "feast-demo-online")
        eventually(lambda: space.get("Service", "feast-demo-online"))
        assert operator.runs(slow) == runs
    finally:
        send(hanging, signal.SIGKILL)

    eventually(lambda: space.get("Service", "feast-slow-ui"))
    assert operator.metric("feast_operator_run_errors_total") == 1


def test_a_standby_writes_nothing_and_a_leader_takes_up_a_store_that_is_labelled_for_it(kube, space, start):
    kube.kubectl("create", f"--namespace={DISCOVERY}", "-f-", given=lease("turn", datetime.datetime.now(datetime.UTC)))
    space.create(store(name="early"), store(), store(name="held", labels={"shard": "a"}, finalizers=[FINALIZER]))
    election = ["--leader-elect", "--leader-election-id=turn", f"--leader-election-namespace={DISCOVERY}"]
    operator = start(arguments=election, WATCH_LABEL_SELECTOR="shard=a")
    eventually(lambda: "attempting to acquire leader lease" in operator.log.read_text())

    def watcher_has_asked_who_leads():
        lines = kube.cluster.audit_log.read_text().splitlines()
        return any("leases/turn" in it and "feastops" in it for it in lines)

    with kube.audit() as requests:
        edit(space, "held", feastProject="edited")
        space.kubectl("label", "feast/early", "shard=a")
        eventually(watcher_has_asked_who_leads)
        space.kubectl("label", "feast/early", "shard-")
    assert [it for it in requests if it.is_write] == []
    assert not operator.runs()
    kube.client.patch(space.ref("FeatureStore", "held"), {"metadata": {"labels": None}})

    kube.client.patch(Ref("Lease", DISCOVERY, "turn"), {"spec": {"holderIdentity": ""}})
    eventually(lambda: "Starting workers" in operator.log.read_text())
    space.kubectl("label", "feast/demo", "shard=a")
    eventually(lambda: overall(space))

    # `kubectl replace` takes a finalizer off, and the SDK does not notice.
    kube.client.patch(space.ref("FeatureStore", "demo"), {"metadata": {"finalizers": None}})
    eventually(lambda: "finalizers" in space.get("FeatureStore", "demo")["metadata"])
    assert not overall(space, "early")


def test_no_tenant_stops_the_operator_or_sets_its_cost(kube, space, start):
    tenant = kube.new_namespace()
    deep = '{"apiVersion": "feast.dev/v1", "kind": "FeatureStore", "metadata": {"name": "deep"}, "spec": '
    deep += '{"feastProject": "p", "extensions": {"featureStoreYaml": ' + '{"a": ' * 2000 + "1" + "}" * 2003
    control_plane.kubectl(kube.cluster, "create", f"--namespace={tenant.name}", "-f-", stdin=deep)
    odd = {"name": "odd", "annotations": {"feast.dev/discovery": "[" * 5000}}
    odd["labels"] = {"feast.dev/service-type": "client", "app.kubernetes.io/managed-by": "feast-operator"}
    names = [{"secretRef": {"name": f"extra-{number}", "optional": True}} for number in range(300)]
    greedy = {"extensions": {"restartOnChange": True}}, services(onlineStore={"server": {"envFrom": names}})
    tenant.create(
        lease("66483dbd.feast.dev", datetime.datetime(2099, 1, 1)),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": odd},
        store(name="hurried", annotations={PERIOD: "1ms"}),
    )
    space.create(store())
    operator = start(WATCH_NAMESPACE=f"{space.name},{tenant.name}")
    eventually(lambda: overall(space) and sorted(statuses(tenant)) == ["Failed", "Pending"])
    assert overall(space)["status"] == "Unknown"

    def threads():
        return len(list(Path(f"/proc/{operator.process.pid}/task").iterdir()))

    before = threads()
    tenant.create(store(*greedy, name="greedy"))
    eventually(lambda: overall(tenant, "greedy") and not operator.is_busy())
    assert threads() <= before + MOST_WATCHES_A_NAMESPACE + 2

    # The namespace has used up its watches, so this Secret is polled.
    tenant.create(store(SHARED_STORES, name="late"))
    eventually(lambda: "was not found" in overall(tenant, "late").get("message", "") and not operator.is_busy())
    tenant.create(secret())
    eventually(lambda: tenant.get("Deployment", "feast-late"))
    assert operator.log.read_text().count('"name":"hurried"') < 20

    tenant.kubectl("delete", "featurestore", "deep", "--wait=false")
    eventually(lambda: "deep" not in tenant.kubectl("get", "featurestores", "--output=name"))
    assert operator.metric("feast_operator_run_errors_total") == 0


def test_annotations_that_break_the_sdk_are_refused_or_else_removed(kube, space, start):
    def refusal(**annotations):
        try:
            space.kubectl("create", "--dry-run=server", "-f-", given=store(name="tried", annotations=annotations))
        except LabError as error:
            return str(error)
        return ""

    deadly = {VERBOSITY: str(2**63 - 1)}
    assert f"[{VERBOSITY}]: this value would break the operator" in eventually(lambda: refusal(**deadly))
    assert PERIOD in refusal(**{PERIOD: "1d"})
    assert PERIOD in refusal(**{PERIOD: "9999999h"})
    for period in ("1h30m", "604800s", ".5h", "0"):
        assert not refusal(**{PERIOD: period, VERBOSITY: "4"})

    kube.kubectl("delete", "validatingadmissionpolicybindings", "--all")
    eventually(lambda: not refusal(**deadly))
    space.create(store(annotations=deadly))
    operator = start()
    eventually(lambda: overall(space))
    space.create(store(name="later", annotations={PERIOD: "1d"}))
    eventually(lambda: overall(space, "later"))
    assert PERIOD not in space.get("FeatureStore", "later")["metadata"]["annotations"]

    # Every store reads this ConfigMap, without naming it.
    eventually(lambda: not operator.is_busy())
    space.kubectl("create", "configmap", "odh-trusted-ca-bundle")
    eventually(lambda: "odh-trusted-ca-bundle changed" in operator.log.read_text())
