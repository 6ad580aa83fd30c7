"""The init container as it is rendered, in a real pod. A shell takes the server's place, and looks around."""

import secrets

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from lab.node.images import FEAST
from tests.support import backends
from tests.support.backends import GIT_TOKEN, GIT_URL, PRIVATE_GIT_URL
from tests.support.manifests import NO_AUTH, secret, services, store
from tests.support.modules import leaks, pod_of, render
from tests.support.pods import container, pod, until

ON_CLAIM = services(offlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}})


@pytest.fixture(scope="module")
def space(shared_space):
    backends.start(shared_space, *backends.git(), secret("token", TOKEN=GIT_TOKEN), secret("wrong", TOKEN="canary-no"))
    return shared_space


def git(**fields):
    return {"feastProjectDir": {"git": {"url": GIT_URL, **fields}}}


def private(token):
    """As Feast's own sample has it."""
    rewrite = {'url."http://api:${TOKEN}@git:8080/".insteadOf': "http://git:8080/"}
    return git(url=PRIVATE_GIT_URL, configs=rewrite, envFrom=[{"secretRef": {"name": token}}])


def initialise(space, *patches, then="cat version", name="demo", fails=False):
    """What `then` prints in the repository's folder; or the init container's log, if that is to fail."""
    manifest = store(NO_AUTH, services(runFeastApplyOnInit=False), *patches, name=name)
    objects = render(manifest, namespace=space.name)
    for item in objects.values():
        mounted = item["kind"] in ("ConfigMap", "Secret", "PersistentVolumeClaim")
        if mounted and not space.get(item["kind"], item["metadata"]["name"]):
            space.kube.client.create(item)
    rendered, pod_name = pod_of(objects[f"Deployment/feast-{name}"]), f"init-{secrets.token_hex(3)}"
    place = {key: rendered["containers"][0][key] for key in ("workingDir", "volumeMounts")}
    kept = {key: rendered[key] for key in ("initContainers", "volumes", "securityContext")}
    shell = container("shell", FEAST, "bash", "-ec", then, **place)
    space.kube.client.create(pod(pod_name, shell, **kept, restartPolicy="Never") | {
        "metadata": {"name": pod_name, "namespace": space.name}
    })  # fmt: skip
    until(lambda: dig(space.get("Pod", pod_name), "status", "phase") in ("Succeeded", "Failed"))
    ended = space.get("Pod", pod_name)["status"]["initContainerStatuses"][0]["state"]["terminated"]
    log = space.kubectl("logs", pod_name, "--container=feast-init")
    assert (ended["exitCode"] != 0) == fails, log
    assert not leaks(log)
    return log if fails else space.kubectl("logs", pod_name, "--container=shell").strip()


@pytest.mark.parametrize(
    ("fields", "version"),
    [
        ({}, "main"),
        ({"ref": "topic/next"}, "branch"),
        ({"ref": "v1"}, "tagged"),
        ({"featureRepoPath": "teams/fraud"}, "sub-path"),
    ],
)
def test_git_checks_out_what_is_named(space, fields, version):
    shown = initialise(space, git(**fields), then="cat version; grep ^project: feature_store.yaml")

    assert shown.replace('"', "").splitlines() == [version, "project: features"]


def test_git_checks_out_a_commit_by_its_short_name(space):
    commit = space.kubectl("exec", "git", "-c", "daemon", "--", "git", "-C", "/repos/clone", "rev-parse", "main~2")

    assert initialise(space, git(ref=commit[:10])) == "first"


def test_a_token_comes_from_the_environment_and_is_not_stored(space):
    assert initialise(space, private("token"), then=f"cat version; grep -rl {GIT_TOKEN} /feast-data || true") == "main"


def test_a_wrong_token_fails_the_pod(space):
    log = initialise(space, private("wrong"), fails=True)

    assert "Authentication failed" in log
    assert "check git.url and its credentials" in log


def test_a_host_that_never_answers_fails_the_pod(space):
    listen = "import socket, time; server = socket.create_server(('', 9418)); time.sleep(3600)"
    space.start(pod("silent", container("silent", FEAST, "python", "-c", listen, **backends.probe(9418))))

    log = initialise(space, git(url=f"git://{space.get('Pod', 'silent')['status']['podIP']}/features.git"), fails=True)

    assert "the repository did not answer within 20 s" in log


def test_a_ref_with_a_command_in_it_is_only_a_bad_ref(space):
    log = initialise(space, git(ref="main; id"), fails=True)

    assert "check git.ref" in log
    assert "uid=" not in log


def test_a_missing_sub_path_fails_the_pod(space):
    assert "has no folder nowhere" in initialise(space, git(featureRepoPath="nowhere"), fails=True)


def test_a_kept_claim_follows_the_ref_and_then_the_source(space):
    first = "cat version; echo kept >untracked; test -L feature_store.yaml"
    assert initialise(space, ON_CLAIM, git(ref="v1"), name="kept", then=first) == "tagged"

    second = initialise(space, ON_CLAIM, git(ref="topic/next"), name="kept", then="cat version untracked")
    assert second == "branch\nkept"

    minimal = {"feastProjectDir": {"init": {"minimal": True}}}
    third = "test ! -e version; test -s feature_store.yaml; cat /data/features.before-*/feature_repo/untracked"
    assert initialise(space, ON_CLAIM, minimal, name="kept", then=third) == "kept"


def test_a_packaged_repository_is_copied_and_configured(space):
    script = "import importlib.util as util; print(util.find_spec('feast').submodule_search_locations[0])"
    folder = space.kubectl("exec", "git", "-c", "http", "--", "python", "-c", script).strip()
    packaged = {"feastProjectDir": {"packaged": {"featureRepoPath": f"{folder}/templates/local/feature_repo"}}}

    shown = initialise(space, packaged, then="ls feature_definitions.py; grep ^project: feature_store.yaml")

    assert shown.replace('"', "").splitlines() == ["feature_definitions.py", "project: features"]


def test_a_packaged_repository_that_is_not_there_fails_the_pod(space):
    log = initialise(space, {"feastProjectDir": {"packaged": {"featureRepoPath": "/nowhere"}}}, fails=True)

    assert "the image has no folder /nowhere" in log
