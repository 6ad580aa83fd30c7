"""The examples of the operator's page."""

import json
import subprocess

import yaml

from lab import programs
from tests.support.cluster import eventually
from tests.support.manifests import services, store
from tests.support.manual import snippets
from tests.support.paths import ROOT
from tests.support.resources import edit, overall, reconcile, report_pods

OVERLAY, ARGO_CD = map(yaml.safe_load, snippets("operator.md")[:2])


def as_lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{json.dumps(key)}]={as_lua(inner)}" for key, inner in value.items()) + "}"
    return "{" + ",".join(map(as_lua, value)) + "}" if isinstance(value, list) else json.dumps(value)


def test_the_overlay_sets_both_images(kube, tmp_path):
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "kustomization.yaml").write_text(json.dumps(OVERLAY))

    built = yaml.safe_load_all(kube.kubectl("kustomize", tmp_path / "mine"))

    (container,) = next(it for it in built if it["kind"] == "Deployment")["spec"]["template"]["spec"]["containers"]
    env = {it["name"]: it.get("value") for it in container["env"]}
    assert container["image"].startswith("registry.example.com/")
    assert env["RELATED_IMAGE_FEATURE_SERVER"].startswith("registry.example.com/")
    assert "origin-cli" in env["RELATED_IMAGE_CRON_JOB"]


def test_the_health_check_follows_the_current_generation(space):
    def health():
        (check,) = ARGO_CD.values()
        script = f"obj = {as_lua(space.get('FeatureStore', 'demo'))}\nio.write((function()\n{check}end)().status)"
        return subprocess.run([programs.lua(), "-"], input=script, capture_output=True, text=True, check=True).stdout

    space.create(store())
    assert health() == "Progressing"
    reconcile(space)
    assert health() == "Progressing"
    space.kubectl("rollout", "pause", "deployment/feast-demo")
    eventually(lambda: reconcile(space) and health() == "Degraded")
    space.kubectl("rollout", "resume", "deployment/feast-demo")
    report_pods(space)
    eventually(lambda: reconcile(space) and overall(space)["status"] == "True")
    assert health() == "Healthy"
    edit(space, **services(onlineStore={"disabled": True}))
    assert health() == "Progressing"
    reconcile(space, fails=True)
    assert health() == "Degraded"
