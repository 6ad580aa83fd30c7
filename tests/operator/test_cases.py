"""Every case as a custom resource, reconciled with the operator's own account."""

import pytest

from tests.support import samples
from tests.support.cluster import running
from tests.support.modes import MODES
from tests.support.modules import call, leaks
from tests.support.paths import ALL_CASES, api
from tests.support.resources import BOTH_CRDS, OUR_CRD, install

VARIANTS = [
    *(pytest.param(*crd.values, "plain", (), id=crd.id, marks=crd.marks) for crd in BOTH_CRDS),
    pytest.param(OUR_CRD, "addons", ("servicemonitor", "mlflow"), id="addons"),
    pytest.param(OUR_CRD, "openshift", ("route", "servicemonitor"), id="openshift"),
]


@pytest.mark.parametrize(("crd", "variant", "apis"), VARIANTS)
def test_one_run_matches_the_recordings_and_a_second_sends_no_write(crd, variant, apis, tmp_path):
    # The two CRDs deal out the plain cases, and the two modes those on OpenShift.
    dealt = {"plain": (crd, [OUR_CRD, api("featurestore")]), "openshift": ("operator", MODES), "addons": (crd, [crd])}
    recordings = samples.recordings(variant, *dealt[variant])
    # Without ReplicaSets and pods, which nothing here looks at, the run takes a fraction of the time.
    with running(tmp_path, crd, *map(api, apis), controllers="*,-deployment") as kube:
        if variant == "addons":
            kube.kubectl("create", "-f", api("mlflow-instance"))
        kube.kubectl("create", *(f"--filename={ALL_CASES / 'stores' / it.name}" for it in recordings))
        options = {"from_cluster": True, "kubeconfig": install(kube), "wait": False}

        result = call("featurestore", diff=True, **options)
        assert not leaks(str(result))
        assert kube.compare(*recordings) == f"{len(recordings)} of {len(recordings)} cases match\n"

        with kube.audit() as second:
            assert not call("featurestore", **options)["changed"]
        assert second
        assert [request for request in second if request.is_write] == []
        assert not leaks(kube.kubectl("get", "events", "--all-namespaces", "-o=json"))
