"""The molecule scenario, the demo and the first page of the manual. All deploy the same store, so they take turns."""

import os
import re
import subprocess

from tests.support.make import make
from tests.support.manual import snippets
from tests.support.modules import ansible_environment
from tests.support.paths import ROOT
from tests.support.pods import until


def test_the_molecule_scenario_passes_and_is_idempotent(kube, tmp_path):
    output = make("molecule", f"SCENARIO={os.environ['LAB_CLUSTER']}", env={"MOLECULE_EPHEMERAL_DIRECTORY": tmp_path})

    assert "idempotence: Executed: Successful" in output
    for task in ("Check that it is a rate", "Check that it held all that the registry has"):
        assert re.search(rf"{task}\] \*+\s+ok", output)


def test_the_demo_ends_with_a_feature(kube):
    try:
        output = make("demo", f"CLUSTER={os.environ['LAB_CLUSTER']}", f"DEMO_DIR={kube.cluster.directory}")
    finally:
        kube.kubectl("delete", "namespace", "feast-quickstart", "--ignore-not-found", "--wait=false")

    assert 0 < float(re.search(r"conv_rate of driver 1001: (\S+)", output)[1]) < 1
    assert "a made-up token gets: 401" in output
    assert "No pods run here" not in output


def test_the_commands_of_the_first_store_page_fetch_a_feature(kube):
    until(lambda: "feast-quickstart" not in kube.kubectl("get", "namespaces", "--output=name"))
    script = "".join(snippets("first-store.md", "sh"))
    env = ansible_environment({"KUBECONFIG": kube.cluster.kubeconfig})

    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=ROOT,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )

    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    assert 0 < float(re.search(r"conv_rate of driver 1001: (\S+)", done.stdout)[1]) < 1
    assert not kube.client.list("Deployment", "feast-quickstart")
