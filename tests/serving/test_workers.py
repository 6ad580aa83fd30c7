"""How long the online server's workers last, and how they share the database."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import urllib3

from lab import databases, programs
from lab.feast_servers import QUESTION, Repository
from tests.support.cluster import eventually
from tests.support.paths import ROOT
from tests.support.serving import launched, log, serving


def value(port):
    url = f"http://127.0.0.1:{port}/get-online-features"
    answer = urllib3.request("POST", url, json=QUESTION, headers={"connection": "close"}, timeout=120, retries=False)
    return answer.json()["results"][1]["values"][0] if answer.status == 200 else answer.status


def filled(folder, **settings):
    repository = Repository(folder / "repository", ROOT / ".cache/feast", **settings)
    repository.fill()
    return repository


def test_concurrent_reads_of_mysql_get_their_values_and_only_the_spec_replaces_a_worker(tmp_path):
    with databases.mysql(tmp_path) as url:
        online = {"type": "mysql", "port": urlsplit(url).port, "user": "feast", "password": "feast"}
        repository = filled(tmp_path, online_store=online)
        commands = {"kept": "serve -p {port}", "replaced": "serve -p {port} --max-requests 20 --max-requests-jitter 0"}
        with serving(repository, **{name: launched(it) for name, it in commands.items()}) as ports:
            with ThreadPoolExecutor(16) as pool:
                assert set(pool.map(value, [ports["kept"]] * 1200)) == {0.5}

            def workers(name):
                return log(repository, ports[name]).count("Booting worker")

            eventually(lambda: value(ports["replaced"]) == 0.5 and workers("replaced") > 1)
            assert workers("kept") == 1


def test_requests_share_a_few_connections_to_postgresql_which_are_made_anew(tmp_path, postgres):
    psql = [programs.postgres() / "psql", "-AtX", "-h127.0.0.1", f"-p{postgres['port']}", "-Ufeast", "postgres"]
    ours = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND application_name != 'psql'"

    def sql(statement):
        return subprocess.check_output([*psql, "-c", statement], text=True).strip()

    @contextmanager
    def locked():
        with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
            print("BEGIN; LOCK pooled_driver_hourly_stats;", file=session.stdin, flush=True)
            assert "LOCK TABLE\n" in iter(session.stdout.readline, "")
            yield

    repository = filled(tmp_path, online_store=postgres, project="pooled")
    with serving(repository, online=launched("serve -p {port}")) as ports, ThreadPoolExecutor(30) as pool:
        with locked():
            answers = pool.map(value, [ports["online"]] * 30)
            eventually(lambda: sql(f"SELECT count(*) {ours} AND wait_event_type = 'Lock'") == "8")
        assert (set(answers), sql(f"SELECT count(*) {ours}")) == ({0.5}, "8")

        sql(f"SELECT pg_terminate_backend(pid, 5000) {ours}")
        assert [value(ports["online"]) for _ in range(3)] == [0.5] * 3
