"""The launcher as a process, around small commands. The pod tier runs it around Feast's servers."""

import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from feast_runtime.corrections import importing_quickly
from feast_runtime.worker_count import corrected
from lab.feast_servers import LAUNCHER
from tests.support.paths import ROOT

FEAST = ROOT / ".cache" / "feast" / "bin"


def run(*words, **env):
    return subprocess.run([*LAUNCHER, *words], env=os.environ | env, capture_output=True, text=True, timeout=600)


def started(script, *options):
    """It returns when the script has printed a line."""
    process = subprocess.Popen([*LAUNCHER, *options, "bash", "-c", script], stdout=subprocess.PIPE, text=True)
    process.stdout.readline()
    return process


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_commands_status_is_the_launchers(script, status):
    assert run("--drain=1", "bash", "-c", script).returncode == status


def test_a_job_that_is_stopped_has_not_succeeded():
    with started("echo; exec sleep 600") as job:
        job.terminate()
        assert job.wait(300) == 143


def test_a_server_is_told_to_drain_before_it_is_stopped_and_its_orphans_may_finish():
    script = """
    (trap 'sleep 0.3; echo "orphan finished"; exit' TERM; echo; while :; do sleep 0.05; done) 2>/dev/null &
    until [[ -e $FEAST_LAUNCHER_DRAINING ]]; do sleep 0.01; done
    echo "$FEAST_LAUNCHER_DRAINING"
    wait
    """
    with started(script, "--drain=3") as server:
        server.terminate()
        marker = server.stdout.readline().strip()
        assert server.wait(300) == 0
        os.set_blocking(server.stdout.fileno(), False)
        assert server.stdout.readline() == "orphan finished\n"
    assert marker.startswith("/dev/shm/")
    assert not os.access(marker, os.F_OK)


def test_other_signals_reach_the_command():
    with started("trap 'exit 5' HUP; echo; while :; do sleep 0.05; done", "--drain=600") as server:
        server.send_signal(signal.SIGHUP)
        assert server.wait(300) == 5


def test_the_images_own_sitecustomize_and_path_still_count(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("WHOSE = 'theirs'")
    done = run(sys.executable, "-c", "import sitecustomize; print(sitecustomize.WHOSE)", PYTHONPATH=str(tmp_path))
    assert (done.stdout, done.stderr) == ("theirs\n", "")


def test_a_traceback_through_our_packed_files_shows_their_lines():
    code = "import importlib, pkgutil, traceback, feast_runtime.worker_count as it\n"
    code += "importlib.invalidate_caches(); list(pkgutil.iter_modules())\n"
    done = run(sys.executable, "-c", f"{code}try: it.corrected(None, None)\nexcept TypeError: traceback.print_exc()")

    place, line = done.stderr.split('feast_runtime/worker_count.py", line ')[1].splitlines()[:2]
    source = (ROOT / "runtime/feast_runtime/worker_count.py").read_text().splitlines()
    assert line.strip() == source[int(place.partition(",")[0]) - 1].strip()


@pytest.mark.parametrize(("forgets", "status"), [("", 0), ("unset PYTHONPATH", 1)])
def test_a_wrapper_script_starts_only_if_the_corrections_reach_feast_through_it(tmp_path, forgets, status):
    wrapper = tmp_path / "feast"
    wrapper.write_text(f'#!/bin/sh\n{forgets}\n[ "$1" = serve ] && echo serving && exit\nexec {FEAST}/feast "$@"\n')
    wrapper.chmod(0o755)

    done = run("--check-tokens", str(wrapper), "serve")

    assert (done.returncode, "serving" in done.stdout) == (status, not status)
    assert ("could not check tokens: the image's `feast` fails, or ignores PYTHONPATH" in done.stderr) == bool(status)


@pytest.mark.parametrize(
    ("options", "status", "words"), [(["--check-tokens"], 1, "in an unknown way"), ([], 0, "skipped the corrections")]
)
def test_a_feast_with_no_known_server_starts_only_if_no_token_is_to_be_checked(tmp_path, options, status, words):
    (tmp_path / "feast.py").write_text("class FeatureStore: ...")
    (tmp_path / "feast").write_text(f"#!/bin/sh\nexec {sys.executable} -c 'import feast'\n")
    (tmp_path / "feast").chmod(0o755)

    done = run(*options, str(tmp_path / "feast"), "serve", PYTHONPATH=str(tmp_path))

    assert (done.returncode, words in done.stderr) == (status, True)


def test_a_missing_command_is_named():
    done = run("no-such-feast", "serve")
    assert (done.returncode, "cannot run no-such-feast" in done.stderr) == (127, True)


@pytest.mark.parametrize(
    ("files", "requested", "count"),
    [
        ({"cpu.max": "150000 100000"}, 8, 5),
        ({"cpu.max": "max 100000"}, 0.25, 3),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, None, 9),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None, 129),
    ],
)
def test_workers_are_counted_by_the_limit_else_the_request_else_the_cores(
    tmp_path, monkeypatch, files, requested, count
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: range(64))
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")

    words = corrected(["feast", "serve", "-r", "-1", "--workers", "-1", "--workers=-1"], requested, tmp_path)

    assert words == ["feast", "serve", "-r", "-1", "--workers", str(count), f"--workers={count}"]


@pytest.mark.parametrize(("server", "calls"), [("true", []), ("", [{"owner": int}])])
def test_a_newer_typeguards_arguments_are_passed_on(monkeypatch, server, calls):
    made, decorators = [], SimpleNamespace(instrument=lambda function, **options: made.append(options) or function)
    monkeypatch.setitem(sys.modules, "typeguard", SimpleNamespace(_decorators=decorators))
    monkeypatch.setenv("FEAST_LAUNCHER_SERVER", server)

    with importing_quickly():
        checked = decorators.instrument(abs, owner=int)

    assert (checked(-2), made) == (2, calls)
