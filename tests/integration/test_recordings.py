"""Whole clusters, deployed by the playbook, against what the Go operator made of the same manifests."""

import pytest

from tests.support import samples
from tests.support.cluster import running
from tests.support.modes import MODES
from tests.support.modules import leaks, playbook
from tests.support.paths import ALL_CASES, api

APIS = {"plain": (), "openshift": ("route", "servicemonitor"), "addons": ("servicemonitor", "mlflow")}


@pytest.mark.parametrize("variant", APIS)
def test_one_run_matches_the_recordings_and_a_second_sends_no_write(variant, tmp_path):
    # OpenShift has the same cases again, so the two modes deal those out.
    recordings = samples.recordings(variant, "direct", MODES if variant == "openshift" else ["direct"])
    variables = {"featurestore_src": [ALL_CASES / "stores" / it.name for it in recordings], "featurestore_wait": False}
    with running(tmp_path, *map(api, APIS[variant])) as kube:
        if variant == "addons":
            kube.kubectl("create", "-f", api("mlflow-instance"))
        env = {"KUBECONFIG": kube.cluster.audited_kubeconfig}

        with kube.audit() as first:
            played = playbook("feastops.k8s.deploy", "--diff", variables=variables, env=env)
        assert sum(request.is_stored for request in first) > 10 * len(recordings)
        assert not leaks(played.output)
        assert kube.compare(*recordings) == f"{len(recordings)} of {len(recordings)} cases match\n"

        with kube.audit() as second:
            played = playbook("feastops.k8s.deploy", variables=variables, env=env)
        assert played.changed == 0
        assert second
        assert [request for request in second if request.is_write] == []
