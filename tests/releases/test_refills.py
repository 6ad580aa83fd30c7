"""A restore's refill keeps the promises of a release, with Redis and with PostgreSQL as the online store."""

import base64
import json
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tests.support.rates import View, defining, expected, lose_rows, push, served, with_rates
from tests.support.samples import in_turn

A, B = View("a"), View("b")


@pytest.fixture(params=in_turn("project", ["redis", "postgres"]))
def project(request, new):
    return with_rates(new(online=request.param))


def refill(*stale):
    return {"request": "refill", "start": "2025-01-01T00:00:00+00:00", "stale": stale}


def test_rows_of_another_definition_are_known_as_such_until_they_are_replaced(project):
    project.release(defining(v=A))
    content = project.take()["content"]
    project.release(defining(v=B), allow_rebuild=["v"])
    project.restore(content)

    again, refused = project.compare(content), project.step("plan", defining(v=A), fails=True)
    project.ask(refill("v"))

    assert (again["changes"], again["stale"], project.compare(content)["stale"]) == ([], ["v"], [])
    assert "view v still has the rows of an earlier definition" in refused["error"]
    assert (served(project), project.step("plan")["obsolete"]) == (expected(v=A), [])


@pytest.mark.parametrize("way", in_turn("way", ["claim", "serving pod"]))
def test_beside_a_registry_in_a_file_such_rows_are_known_too(new, tmp_path, way):
    project = with_rates(new(registry=str(tmp_path / "registry.db")))
    project.release(defining(v=A))
    content = project.take()["content"]
    project.release(defining(v=B), allow_rebuild=["v"])
    (tmp_path / "registry.db.fills").unlink()  # Such a store has no releases.

    def visit(command, given=b""):
        program = [sys.executable, "-c", (ROOT / "runtime/feast_programs/registry_file.py").read_text(), command]
        return subprocess.check_output(program, input=given, cwd=project.folder)

    def compare(*more):
        fetched = base64.b64encode(visit("fetch")).decode() if way == "serving pod" else None
        return project.ask({"request": "compare", "name": None, "content": content, "fetched": fetched}, *more)

    if written := compare({"request": "write"}):
        visit("put", json.dumps(written["put"]).encode() + b"\n" + base64.b64decode(written["content"]))
    again = compare()
    project.ask(refill(*again["stale"]))

    assert (again["changes"], served(project), compare()["stale"]) == ([], expected(v=A), [])


def test_a_restore_knows_the_rows_that_a_failed_release_has_left(project):
    project.release(defining(v=A))
    content = project.take()["content"]
    project.release(defining(), allow_deletion=["v"])
    broken = "w = FeatureView(name='w', entities=[driver], schema=[Field(name='none', dtype=Float64)], source=a)\n"
    assert "view w could not be filled" in project.step("apply", defining(v=B), broken, fails=True)["error"]

    project.restore(content, refill(*project.compare(content)["stale"]))

    assert served(project) == expected(v=A)


def test_a_view_that_a_restore_has_taken_away_comes_back_with_its_pushed_values(project):
    project.release(defining(v=A))
    content = project.take()["content"]
    project.release(defining(v=A, p=A))
    push(project, "p", 3, rate=99.0)
    project.restore(content, refill())

    project.release()

    assert served(project)["p"] == {"rate": [0.1, 0.2, 99.0]}


def test_a_view_with_no_source_is_named_and_the_others_are_filled(project):
    project.release(defining(a_old=B, v=A))
    lose_rows(project)
    (project.folder / "b.parquet").unlink()

    failed = project.ask(refill(), fails=True)

    assert "1 of 2 views were filled; view a_old could not be filled" in failed["error"]
    assert served(project)["v"] == A.values()


def test_a_backup_leaves_no_copy_of_the_registrys_file_behind(new, tmp_path):
    """A scheduled one can run in the serving pod, whose disk would fill."""
    project = new(registry=str(tmp_path / "registry.db")).fill()
    (scratch := tmp_path / "scratch").mkdir()

    project.take(before=f"import tempfile; tempfile.tempdir = {str(scratch)!r}")

    assert list(scratch.iterdir()) == []
