"""Stores that each released version deployed, in both modes, go on under this one. Those are taken from git."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig, leaves
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILD_KINDS, CLAIM, Ref
from tests.support import operators, samples
from tests.support.cluster import Space, eventually, running
from tests.support.manifests import EXTENDED, NO_AUTH, case, namespace, secret, services, store
from tests.support.modules import ansible_environment, call, changes, playbook, pod_of
from tests.support.paths import ROOT
from tests.support.releases import SECRETS, plain
from tests.support.resources import OUR_CRD
from tests.support.versions import COMMITS, Released

UNRELEASED = {"watched"}
SPECS = {
    name: case(name)
    for name in ("own-minimal", "own-claims", "own-all-servers", "own-lineage-server", "own-remote-ref")
}
SPECS |= {name: [secret(), store(*patches)] for name, patches in EXTENDED.items() if name not in UNRELEASED}
IN_BOTH_MODES = ("own-minimal", "own-claims")
SINCE_1_1 = {"alerted", "backed-up-to-s3", "backed-up-to-a-claim"}
CHANGE = ("kind", "name", "namespace", "action")
MODULES = ("featurestore", "featurestore_render", "featurestore_info", "featurestore_job", "featurestore_operator")
# The runtime leaves these on each resource.
UNDER_THE_RUNTIME = {"finalizers": ["feast.dev/cleanup"]}
REQUESTED = {"feast.dev/reconcile-requested": "2026-01-01T00:00:00+00:00"}

PLAY = """
- hosts: localhost
  gather_facts: false
  tasks:
    - feastops.k8s.featurestore: {src: direct.json}
      register: direct
    - feastops.k8s.featurestore: {from_cluster: true}
      register: operator
    - feastops.k8s.featurestore_info:
      register: info
    - ansible.builtin.copy:
        content: "{{ {'direct': direct, 'operator': operator, 'info': info} | to_json }}"
        dest: results.json
"""


def documents(mode, version):
    """Each spec goes to one of the modes, and for the next version to the other."""
    modes = ["direct", "operator"][:: (-1) ** list(COMMITS).index(version)]
    for name in (*IN_BOTH_MODES, *samples.share([it for it in SPECS if it not in IN_BOTH_MODES], mode, modes)):
        if version == "1.0.0" and name in SINCE_1_1:
            continue
        yield namespace(home := f"{mode}-{name}")
        for item in SPECS[name]:
            metadata = {**item["metadata"], "namespace": home}
            if mode == "operator" and item["kind"] == "FeatureStore":
                metadata |= UNDER_THE_RUNTIME | {"annotations": metadata.get("annotations", {}) | REQUESTED}
            yield {**item, "metadata": metadata}


@pytest.fixture(scope="module", params=COMMITS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def released(version, tmp_path_factory):
    return Released.install(version, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def kube(tmp_path_factory, released):
    with running(tmp_path_factory.mktemp("cluster"), released.root / "deploy" / "crd" / "crd.yaml") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def fleet(kube, version, released, tmp_path_factory):
    """Every spec, as the released collection leaves it. `play` runs a collection on them all."""
    folder = tmp_path_factory.mktemp("play")
    (folder / "play.yml").write_text(PLAY)
    (folder / "direct.json").write_text(json.dumps(list(documents("direct", version))))
    kube.kubectl(
        "create", "-f-", given={"apiVersion": "v1", "kind": "List", "items": list(documents("operator", version))}
    )

    def play(**env):
        playbook("play.yml", cwd=folder, env={"KUBECONFIG": kube.cluster.audited_kubeconfig, **env})
        return json.loads((folder / "results.json").read_text())

    results = play(**released.environment)
    eventually(lambda: len(kube.client.list("ReplicaSet")) == len(kube.client.list("Deployment")), 300)
    return SimpleNamespace(play=play, results=results, objects=objects(kube), src=folder / "direct.json")


def objects(kube):
    """Each child and ReplicaSet, with its UID and, for a workload, its pod template."""
    kinds = [kind for kind in (*CHILD_KINDS, "ReplicaSet") if kube.client.serves(kind)]
    found = (item for kind in kinds for item in kube.client.list(kind, labels="feast.dev/name"))
    return {
        Ref.of(item): (item["metadata"]["uid"], dig(item, "spec", "template") or dig(item, "spec", "jobTemplate"))
        for item in found
        if not Ref.of(item).namespace.startswith("test-")
    }


def keys(node):
    return {tuple(step for step in path if isinstance(step, str)) for path, _value in leaves(node)}


def assert_untouched(kube, fleet):
    """Run this version on the fleet. Every object must still be there, and every template as it was."""
    results, now = fleet.play(), objects(kube)
    assert {ref: now.get(ref) for ref in fleet.objects} == fleet.objects
    # Jobs that start from now on get this version's programs, and access can be given. Nothing else is new.
    new = now.keys() - fleet.objects.keys()
    assert [it for it in new if "-runtime-" not in it.name and not (it.kind == "Role" and "-access-" in it.name)] == []
    return results


def written_by_another_run(kube, fleet):
    connection = {"kubeconfig": kube.cluster.audited_kubeconfig, "wait": False}
    with kube.audit() as requests:
        call("featurestore", **connection, src=fleet.src)
        call("featurestore", **connection, from_cluster=True)
    return {request.resource for request in requests if request.is_write}


@pytest.mark.parametrize("mode", ["direct", "operator"])
def test_an_edit_in_the_first_run_is_refused_and_is_made_after_one_with_the_old_spec(kube, released, mode):
    space = kube.new_namespace()
    old, edited = store(NO_AUTH), store(NO_AUTH, services(onlineStore={"server": {"logLevel": "debug"}}))

    def run(manifest, module=call, **options):
        if mode == "operator":
            space.kubectl("apply", "-f-", given=manifest)
        given = {"from_cluster": True} if mode == "operator" else {"definition": manifest}
        return module("featurestore", **space.connection, **given, **options)

    assert run(old, released.call)["changed"]
    before = pod_of(space.get("Deployment"))
    for _again in range(2):
        assert "spec: is edited, and this version" in run(edited, fails=True)["msg"]
    run(old)
    assert pod_of(space.get("Deployment")) == before

    assert "configured Deployment/feast-demo" in changes(run(edited))
    assert "DEBUG" in pod_of(space.get("Deployment"))["containers"][0]["command"]
    space.kubectl("delete", "feast/demo" if mode == "operator" else "configmap/feast-demo-state")


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_resource_that_would_get_releases_hears_of_an_edit_only_if_it_has_one(kube, released, is_edited):
    """The edit removes a setting that was the default, so the deployed spec is the same in both cases."""
    space = kube.new_namespace()
    options = {**space.connection, "from_cluster": True}
    space.create(*SECRETS)
    space.kubectl("apply", "-f-", given=plain(services(runFeastApplyOnInit=True) if is_edited else {}))
    assert released.call("featurestore", **options)["changed"]
    before = pod_of(space.get("Deployment"))
    space.kubectl("apply", "-f-", given=plain())

    result = call("featurestore", **options, fails=None)

    after = pod_of(space.get("Deployment"))
    space.kubectl("delete", "feast/demo")
    told = f"{result.get('msg')} {result.get('warnings')}"
    assert ("that edit is waiting" in told or "spec: is edited" in told) == is_edited
    assert is_edited or "An upgrade brings releases" in str(result["stores"][0]["notes"])
    assert after == before


def test_under_the_released_crd_no_pod_changes_and_every_result_is_still_there(kube, version, fleet):
    results = assert_untouched(kube, fleet)

    # The CRD of 1.0.0 drops some fields of status, so each run sends them again.
    assert written_by_another_run(kube, fleet) <= ({"featurestores/status", "events"} if version == "1.0.0" else set())
    if version == "1.0.0":
        for result in (results["direct"], results["operator"]):
            assert all("launcher" in it["status"]["pendingUpgrade"][0] for it in result["stores"])
            assert "from before the launcher, and without the token check" in str(result["warnings"])
    for name, released in fleet.results.items():
        assert keys(results[name]["stores"]) >= keys(released["stores"]) - {("changes", key) for key in CHANGE}, name
        assert results[name].keys() >= released.keys(), name
        for before, after in zip(released["stores"], results[name]["stores"], strict=True):
            same = ("applied", "serviceHostnames", "externalAddresses", "phase", "observedGeneration", "cronJob")
            assert [after["status"].get(key) for key in same] == [before["status"].get(key) for key in same]


def test_under_this_crd_no_pod_changes_and_a_second_run_writes_nothing(kube, fleet):
    kube.kubectl("apply", "--server-side", "--force-conflicts", "-f", OUR_CRD)
    ref, probe = Ref("FeatureStore", "operator-own-minimal", "demo"), {"status": {"wanted": {"generation": 1}}}
    eventually(
        lambda: "wanted" in kube.kubectl(
            "patch", "feast", ref.name, "-n", ref.namespace, "--subresource=status", "--type=merge",
            "--dry-run=server", "-o=jsonpath={.status}", "-p", json.dumps(probe),
        )
    )  # fmt: skip

    assert_untouched(kube, fleet)

    assert written_by_another_run(kube, fleet) == set()
    assert {dig(it, "status", "deployed", "generation") for it in kube.client.list("FeatureStore")} == {1}


def test_the_operator_goes_on_with_what_the_released_one_left(kube, fleet, start):
    space = Space(kube, "operator-own-minimal")
    operator = start(WATCH_NAMESPACE=space.name)
    operators.eventually(lambda: operator.runs(f"{space.name}/demo") and not operator.is_busy())
    now = objects(kube)
    assert {ref: now.get(ref) for ref in fleet.objects} == fleet.objects


def test_asked_to_upgrade_they_all_move_and_no_object_is_replaced(kube, fleet):
    connection = {"kubeconfig": kube.cluster.audited_kubeconfig, "wait": False}
    for given in ({"src": fleet.src}, {"from_cluster": True}):
        result = call("featurestore", **connection, **given, upgrade=True)
        assert not [it for it in result["stores"] if "pendingUpgrade" in it["status"]]
        # A run that does not wait leaves the old revisions to the next one.
        assert all(it.startswith("deleted ") for it in changes(call("featurestore", **connection, **given)))

    now = objects(kube)
    assert all("feast-runtime" in str(template) for ref, (_uid, template) in now.items() if ref.kind == "Deployment")
    # A runtime's ConfigMap goes once nothing mounts it, and so does a revision whose pods would apply with no guard.
    gone = {ref for ref, (uid, _template) in fleet.objects.items() if ref not in now or now[ref][0] != uid}
    assert {ref for ref in gone if "-runtime-" not in ref.name and ref.kind != "ReplicaSet"} == set()
    assert all("feast-apply" in str(fleet.objects[ref][1]) for ref in gone if ref.kind == "ReplicaSet")
    eventually(lambda: not written_by_another_run(kube, fleet) - {"featurestores/status", "events"})


def test_a_resource_with_the_released_finalizer_can_be_deleted(kube, fleet, start):
    space = Space(kube, "operator-own-minimal")
    start(WATCH_NAMESPACE=space.name)
    space.kubectl("delete", "feast/demo", "--wait=false")
    operators.eventually(lambda: not space.get("FeatureStore", "demo"))
    assert space.name not in kube.kubectl("get", "clusterrolebindings", "--output=name")


def test_the_claims_that_it_made_are_still_known_as_the_stores_own(kube, fleet):
    space = Space(kube, "direct-own-claims")
    assert len(space.names(CLAIM)) == 3
    space.remove(delete_data=True)
    assert space.names(CLAIM) == []


def test_every_released_option_role_variable_and_documented_result_is_still_there(released):
    def documented(**env):
        command = [Path(sys.executable).with_name("ansible-doc"), "--json", *(f"feastops.k8s.{it}" for it in MODULES)]
        found = subprocess.run(command, env=ansible_environment(env), stdin=subprocess.DEVNULL, capture_output=True)
        modules = json.loads(found.stdout)
        return contract({name: [it["doc"]["options"], it["return"]] for name, it in modules.items()})

    def variables(root):
        return contract(yaml.safe_load((root / "roles/featurestore/meta/argument_specs.yml").read_text()))

    def contract(node):
        """Each type and default with its path, and each choice and alias in any order."""
        facts = ((path, value) for path, value in leaves(node) if "description" not in path)
        return {
            (path[:-1] if isinstance(path[-1], int) else path, value)
            for path, value in facts
            if path[-1] != "short_description"
        }

    before = documented(**released.environment)
    assert len(before) > 200
    # Left out, `wait` still waits for no rollout, but takes a release to its end. So it differs from a written false.
    assert before - documented() == {(("feastops.k8s.featurestore", 0, "wait", "default"), False)}
    assert variables(released.root) <= variables(ROOT)
    assert {it.name for it in (released.root / "playbooks").iterdir()} <= {
        it.name for it in (ROOT / "playbooks").iterdir()
    }
