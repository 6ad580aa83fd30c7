"""`make demo` on the cluster that runs no pods."""

import re
import subprocess

from lab.state import State
from tests.support.make import make
from tests.support.paths import ROOT


def test_the_demo_deploys_on_a_cluster_of_its_own_and_its_advice_works(tmp_path):
    directory, own = tmp_path / "demo", tmp_path / "own-kubeconfig"
    own.write_text("not for the demo")
    try:
        output = make("demo", "CLUSTER=local", f"DEMO_DIR={directory}", env={"KUBECONFIG": own})
        supervisor = State.read(directory).supervisor
        assert "deployment.apps/feast-quickstart" in output
        assert "onlineStore: feast-quickstart-online.feast-quickstart.svc.cluster.local:80" in output
        assert "No pods run here" in output

        look = re.search("Look around: +(.*)", output)[1]
        assert "service/feast-quickstart-online" in subprocess.check_output(look, shell=True, cwd=ROOT, text=True)
        assert f"make demo-stop DEMO_DIR={directory}" in output
        assert "holds a local cluster" in make("demo", "CLUSTER=node", f"DEMO_DIR={directory}", fails=True)
    finally:
        make("demo-stop", f"DEMO_DIR={directory}")

    assert not supervisor.alive()
    assert not directory.exists()
    assert own.read_text() == "not for the demo"
