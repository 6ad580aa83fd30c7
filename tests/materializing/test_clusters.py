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
    project = pushed_to(cluster, tmp_path, View("plain", created=True, mapped=True))
    right = project.plain_pass(START, END)["plain"] | project.stored()["plain"]

    done = project.feast("materialize", START, END, before=NO_WRITE_HERE)

    assert [(it["outcome"], it["rows"]) for it in done.report["views"]] == [("loaded", 40)], done.output
    assert project.stored()["plain"] == right


def test_feasts_engine_computes_a_view_there_with_the_same_values(cluster, tmp_path):
    project = pushed_to(cluster, tmp_path, View("copied", created=True))
    right = project.plain_pass(START, END)["copied"] | project.stored()["copied"]
    # A view with an offline copy goes through Feast's engine, as one with a function does, and suits both engines.
    project.python(
        "view = store.get_feature_view('copied'); view.offline = True\n"
        "store.registry.apply_feature_view(view, store.project)"
    )

    done = project.feast("materialize", START, END, before=NO_WRITE_HERE)

    assert [(it["outcome"], it["rows"]) for it in done.report["views"]] == [("loaded", 40)], done.output
    assert project.stored()["copied"] == right


def pushed_to(cluster, folder, view):
    run, settings = cluster
    settings = settings | {"registry": "registry.db", "offline_store": {"type": "duckdb"}}
    project = Project(
        run, folder / f"p{secrets.token_hex(4)}", settings | {"materialization": {"online_write_batch_size": 8}}
    )
    project.add((view, ROWS)).push((view, [{"id": 3, "serial": -1, "at": END, "created": END}]))
    return project


def test_a_release_checks_fills_and_widens_a_view_there(cluster, tmp_path):
    run, settings = cluster
    project = projects.Project(run, tmp_path / "released", "released", "registry.db", settings["online_store"])
    rates.with_rates(project).configure(**settings)
    project.release(rates.defining(v=rates.View()))
    rates.push(project, "v", 1, rate=99.0)

    project.release(rates.defining(v=rates.View("a", ("acc", "rate"))), checks=rates.asking("v", 2))

    assert rates.served(project) == {"v": {"rate": [99.0, 0.2, None], "acc": [0.3, 0.4, None]}}
