"""Releases of a repository that needs packages, which its pods install from an index that the test serves."""

import shutil

import pytest

from tests.support.features import check, helped, helper, view
from tests.support.index import Index
from tests.support.manifests import extensions, secret, services
from tests.support.modules import pod_of
from tests.support.projects import Project
from tests.support.releasing import only

SCORE = "scored:score"
NEEDS = extensions(python={"requirements": "../requirements.txt", "envFrom": [{"secretRef": {"name": "pip"}}]})


@pytest.fixture
def index(space):
    with Index() as index:
        index.publish("bands", "1.0", helper("to_band", 100))
        space.kube.client.create(secret("pip", UV_INDEX_URL=index.url), namespace=space.name)
        yield index


def lock_in(pod):
    (installer,) = (it for it in pod["initContainers"] if it["name"] == "feast-packages")
    return next(it.get("value") for it in installer["env"] if it["name"] == "FEAST_RUNTIME_LOCK")


def test_a_release_locks_once_for_its_pods_and_a_conflict_replaces_none(runner, site, kubelet, index, run, tmp_path):
    kubelet.runs_feast, requirements = True, site.feature_repo.parent / "requirements.txt"
    sdk = Project(run, tmp_path / "client", "features", site.registry, site.online)
    shutil.copy(sdk.folder / "drivers.parquet", site.feature_repo)
    requirements.write_text("feast\nbands\n")
    parts, checks = (view(), helped("to_band")), [check(SCORE)]

    first = site.push(*parts)
    runner.release(site.released(first, NEEDS, checks=checks))
    lock = lock_in(runner.template["spec"])
    assert lock
    assert lock_in(pod_of(runner.space.get("CronJob"))) == lock

    # This version would fail the check.
    index.publish("bands", "2.0")
    second = site.push(*parts, view("fresh"))
    runner.release(site.released(second, NEEDS, checks=checks))
    assert (lock_in(runner.template["spec"]), runner.commit) == (lock, second)
    assert "added bands 1.0" in kubelet.log(kubelet.jobs("apply")[-1].name, "feast-packages")

    servers, before = runner.servers, sdk.registry()
    requirements.write_text("feast==0.50.0\nbands\n")
    failed = runner.release(site.released(site.push(*parts), NEEDS), "Failed")
    assert "they ask for another Feast than the image's 0.69.0" in failed["message"]
    assert (runner.servers, sdk.registry(), lock_in(runner.template["spec"])) == (servers, before, lock)


def test_the_same_commit_under_another_ref_keeps_its_lock(runner, site, kubelet, index):
    kubelet.script("apply", lambda pod, _fault: pod.report(packages="bG9jaw=="))
    commit = site.push()
    runner.release(site.released("main", NEEDS))
    servers = runner.servers

    runner.release(site.released(commit, NEEDS))

    assert (lock_in(runner.template["spec"]), runner.servers, runner.steps) == ("bG9jaw==", servers, ["apply"])


@only("playbook")
def test_a_failed_import_names_the_setting_and_an_unused_file_gets_a_note(runner, site, kubelet):
    kubelet.runs_feast = True
    (site.feature_repo.parent / "requirements.txt").write_text("bands\n")

    failed = runner.release(site.released(site.push("import bands")), "Failed")
    passed = runner.finish(site.released(site.push()))

    assert "No module named 'bands'\n    To add a package, name it in spec.extensions.python." in failed["message"]
    said = "the repository's ../requirements.txt is not used; to install it, set spec.extensions.python.requirements"
    assert said in str(passed["notes"])


@only("playbook")
def test_a_store_with_no_releases_is_warned_of_what_its_pod_has_chosen(runner, site, kubelet, index):
    def choosing(pod, _fault):
        pod.serve()
        statuses = runner.space.get("Pod", pod.name)["status"]["initContainerStatuses"]
        statuses[1]["state"]["terminated"]["message"] = "feast-packages: bands==1.0"
        pod.set_status(initContainerStatuses=statuses)
        pod.has_ended = True

    kubelet.script("serve", choosing)
    manifest = site.plain("main", NEEDS, services(runFeastApplyOnInit=True))

    runner.run_until(manifest, lambda: kubelet.pods and kubelet.pods[0].has_ended)

    assert "unless the image has them: bands==1.0" in str(runner.mode(runner.space).deploy(manifest, wait=True))
