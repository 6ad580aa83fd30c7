"""Materializing on a real Ray, through `ray://`, and on a real Spark. Each has a head and two workers."""

import secrets
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from lab import compute
from tests.materializing.projects import Project, View
from tests.support import projects, rates, samples
from tests.support.paths import ROOT

START, END = datetime(2025, 1, 1, tzinfo=UTC), datetime(2025, 2, 1, tzinfo=UTC)
ENGINES = {
    "ray": {"type": "ray.engine", "ray_address": compute.RAY},
    "spark": {
        "type": "spark.engine",
        "spark_conf": {"spark.master": compute.SPARK, "spark.sql.shuffle.partitions": "2"},
    },
}
# Each entity has a tie, which its created time breaks, and an older row.
ROWS = [
    {
        "id": key,
        "serial": 10 * key + turn,
        "at": START + timedelta(hours=key + day * 24),
        "created": START + timedelta(turn),
    }
    for turn, day in ((2, 1), (3, 0), (1, 1))
    for key in range(40)
]
# Only the cluster's workers can write.
NO_WRITE_HERE = "from feast_stores.online_stores import Online; Online.put = None"


@pytest.fixture(scope="module", params=["ray", *["spark"] * samples.ALL])
def cluster(request, tmp_path_factory):
    """A function that runs Python in the cluster's network, and Feast's settings."""
    with compute.network(tmp_path_factory.mktemp("net"), ROOT / ".cache" / "feast") as network:
        getattr(network, f"start_{request.param}")()
        with projects.forking("feast", "inside", path=[Path(__file__).parent], enter=network.enter) as run:
            yield partial(run, **network.env), {"online_store": compute.REDIS, "batch_engine": ENGINES[request.param]}


def test_workers_write_the_values_of_one_plain_pass_and_leave_pushed_ones(cluster, tmp_path):
    run, settings = cluster
    settings = settings | {"registry": "registry.db", "offline_store": {"type": "duckdb"}}
    project = Project(
        run, tmp_path / f"p{secrets.token_hex(4)}", settings | {"materialization": {"online_write_batch_size": 8}}
    )
    plain, checked = View("plain", created=True, mapped=True), View("checked", created=True)
    project.add((plain, ROWS), (checked, ROWS))
    # Validation is a step of Feast's own engine, so that computes this view.
    project.python(
        "view = store.get_feature_view('checked'); view.enable_validation = True; store.registry.apply_feature_view(view, store.project)"
    )
    pushed = [{"id": 3, "serial": -1, "at": END, "created": END}]
    project.push((plain, pushed), (checked, pushed))
    right = {name: rows | {(3,): project.stored()[name][3,]} for name, rows in project.plain_pass(START, END).items()}

    done = project.feast("materialize", START, END, before=NO_WRITE_HERE)

    assert [(it["outcome"], it["rows"]) for it in done.report["views"]] == [("loaded", 40)] * 2, done.output
    assert project.stored() == right


def test_a_release_checks_fills_and_widens_a_view_there(cluster, tmp_path):
    run, settings = cluster
    project = projects.Project(run, tmp_path / "released", "released", "registry.db", settings["online_store"])
    rates.with_rates(project).configure(**settings)
    project.release(rates.defining(v=rates.View()))
    rates.push(project, "v", 1, rate=99.0)

    project.release(rates.defining(v=rates.View("a", ("acc", "rate"))), checks=rates.asking("v", 2))

    assert rates.served(project) == {"v": {"rate": [99.0, 0.2, None], "acc": [0.3, 0.4, None]}}
