"""The init script on a kept checkout, run with this machine's bash and git."""

import os
import subprocess

from tests.support.manifests import services, store
from tests.support.modules import pod_of, render


def test_data_written_to_a_tracked_file_survives_a_restart_and_a_new_commit(tmp_path):
    def commit(text):
        (origin / "feature_repo" / "data.csv").write_text(text)
        for command in (["add", "."], ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", text]):
            subprocess.run(["git", *command], cwd=origin, check=True, capture_output=True)

    def start():
        env = os.environ | {"TMP_FEATURE_STORE_YAML_BASE64": "YQ=="}
        # The argument after the two folders is the pod's own volume.
        arguments = [str(scratch) if word == "/var/run/feast" else word for word in init["args"]]
        subprocess.run([*init["command"], *arguments], env=env, check=True, capture_output=True)

    origin, claim, scratch = tmp_path / "origin", tmp_path / "scratch" / "claim", tmp_path / "scratch"
    (origin / "feature_repo").mkdir(parents=True)
    claim.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", origin], check=True)
    offline = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": str(claim)}}}}
    objects = render(store({"feastProjectDir": {"git": {"url": str(origin)}}}, services(offlineStore=offline)))
    init = pod_of(objects["Deployment/feast-demo"])["initContainers"][0]
    data = claim / "features" / "feature_repo" / "data.csv"

    commit("one")
    start()
    data.write_text("pushed")
    start()
    assert data.read_text() == "pushed"

    commit("two")
    subprocess.run(["git", "remote", "add", "origin", "https://me:canary@host/x"], cwd=data.parent, check=True)
    start()
    assert data.read_text() == "two"
    assert "canary" not in (claim / "features" / ".git" / "config").read_text()
    assert [path.read_text() for path in claim.glob("features.before-*/feature_repo/data.csv")] == ["pushed"]
    assert data.with_name("feature_store.yaml").resolve() == scratch / ".feature_store.yaml"
