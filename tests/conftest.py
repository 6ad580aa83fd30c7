import gc
import os
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from ansible_collections.feastops.k8s.plugins.module_utils._cluster import transport

pytest.register_assert_rewrite("tests.support")

from tests.support import order, samples  # noqa: E402 - The package must be registered first.
from tests.support.paths import ALL_CASES, CASES  # noqa: E402
from tests.support.proxy import Proxy  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_report_header():
    cases = f"cases: {ALL_CASES}, which has other projects' manifests and CRDs too"
    if ALL_CASES == CASES:
        cases = f"cases: {CASES} alone; tests of other projects' manifests and CRDs are skipped"
    return [cases, f"samples: FAULTS_SEED={samples.SEED}"]


def pytest_addoption(parser):
    parser.addoption("--share", default="1/1", metavar="RUN/RUNS", help="take one run's share of the tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "in_turn(name): a test takes one value of that parameter, unless FAULTS_ALL")
    config.addinivalue_line("markers", "unsampled: neither in_turn nor --share leaves out a case of this test")


# It comes after -k, so that a sample is taken of what was asked for.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    run, runs = map(int, config.getoption("share").split("/"))
    if left_out := {*samples.out_of_turn(items), *samples.of_other_runs(items, run, runs)}:
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [it for it in items if it not in left_out]
    items.sort(key=order.rank)
    # Each full collection of garbage would go through all that has been imported.
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """The seconds of each file and of the slowest tests, with their set-up. After a failure, also the seed."""
    if terminalreporter.stats.get("failed"):
        terminalreporter.line(f"To take the same samples again, set FAULTS_SEED={samples.SEED}")
    files, tests = Counter(), Counter()
    for report in (it for reports in terminalreporter.stats.values() for it in reports if hasattr(it, "duration")):
        files[report.nodeid.partition("::")[0]] += report.duration
        tests[report.nodeid] += report.duration
    if len(files) > 1:
        terminalreporter.section("the slowest files and tests")
        for name, seconds in (*files.most_common(25), *tests.most_common(15)):
            terminalreporter.line(f"{seconds:5.0f} s  {name:.150}")


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the client would have slept between attempts."""
    asked = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=asked.append, monotonic=transport.time.monotonic))
    return asked


@pytest.fixture
def proxy(kube, pauses):
    with Proxy(kube.cluster) as running:
        yield running


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    """The developer's own connection and images must not reach what is under test."""
    for name in list(os.environ):
        if name.startswith(("K8S_AUTH_", "RELATED_IMAGE_", "OIDC_ISSUER_URL", "FEAST_DISCOVERY_NAMESPACE")):
            monkeypatch.delenv(name)
