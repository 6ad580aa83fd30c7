"""The real Feast logs in to real databases with what `extensions.connections` renders, and serves the right value."""

import datetime
import itertools
import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from lab import databases
from tests.support.certificates import self_signed
from tests.support.database_secrets import HARD_PASSWORDS, connected
from tests.support.manifests import NO_AUTH, secret
from tests.support.modules import config_text, pod_of, render
from tests.support.paths import ROOT
from tests.support.samples import share

SERVED, NUMBERS = "served", itertools.count(1)
PASSWORD = "canary-pw"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """An entry of `connections` for each server. Those with TLS have a certificate for `localhost`."""
    new, now = lambda: tmp_path_factory.mktemp("server"), datetime.datetime.now(datetime.UTC)
    tls, (certificate, key) = new(), self_signed("localhost", now)
    (tls / "tls.crt").write_text(certificate)
    (tls / "tls.key").write_text(key)
    (tls / "tls.key").chmod(0o600)

    def start(server, *arguments):
        found = stack.enter_context(server(new(), *arguments))
        return found if isinstance(found, int) else int(re.search(r":(\d+)", found)[1])

    def entry(type_, port, **more):
        return {"type": type_, "secret": "login", "host": "localhost", "port": port, **more}

    with ExitStack() as stack:
        redis, own = start(databases.redis), {"secret": "redis"}
        yield SimpleNamespace(
            postgres=entry("postgres", start(databases.postgres), database="postgres"),
            postgres_tls=entry("postgres", start(databases.postgres, tls), database="postgres"),
            mysql=entry("mysql", start(databases.mysql, tls), database="feast"),
            redis=entry("redis", redis),
            redis_tls=entry("redis", start(databases.redis, tls), **own),
            sentinel=entry("redis", start(databases.sentinel, redis), **own),
            authorities={"ca": certificate, "other-ca": self_signed("localhost", now)[0]},
        )


@pytest.fixture(scope="module")
def feast():
    command = [ROOT / ".cache" / "feast" / "bin" / "python", Path(__file__).with_name("programs") / "connecting.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


@pytest.fixture
def serve(servers, feast, tmp_path):
    """A function that says whether a new value is served, or gives Feast's error. The default server is PostgreSQL."""
    ports = {"postgres": [servers.postgres["port"], servers.postgres_tls["port"]]}
    ports |= {"mysql": servers.mysql["port"], "redis": servers.redis["port"]}

    def serve(password=PASSWORD, *, servers_have=None, **roles):
        (folder := tmp_path / str(number := next(NUMBERS))).mkdir()
        roles = dict.fromkeys(("registry", "offline", "online"), servers.postgres) | roles
        objects = render(
            connected(NO_AUTH, **roles),
            secret("login", username="app", password=password),
            secret("redis", **{"redis-password": databases.REDIS_PASSWORD}),
            *(secret(name, **{"ca.crt": text}) for name, text in servers.authorities.items()),
        )
        (folder / "feature_store.yaml").write_text(mounted(objects, servers.authorities, folder))
        asked = [str(folder), number, servers_have or password, ports, databases.REDIS_PASSWORD]
        print(json.dumps(asked), file=feast.stdin, flush=True)
        return SERVED if (answer := json.loads(feast.stdout.readline())) == number else answer

    return serve


def mounted(objects, authorities, folder):
    """Lay the CAs that the server mounts out in the folder, and return its configuration with their paths there."""
    pod, text = pod_of(objects["Deployment/feast-demo"]), config_text(objects)
    sources = {it["name"]: it["secret"] for it in pod["volumes"] if "secret" in it}
    for mount in (it for it in pod["containers"][0]["volumeMounts"] if it["name"] in sources):
        source, place = sources[mount["name"]], folder / mount["name"]
        place.mkdir()
        (place / source["items"][0]["path"]).write_text(authorities[source["secretName"]])
        text = text.replace(mount["mountPath"], str(place))
    return text


@pytest.mark.parametrize("password", list(share(HARD_PASSWORDS, 0, range(4))), ids=ascii)
def test_any_password_works_in_each_kind_of_store(servers, serve, password):
    assert serve(password, online=servers.redis) == SERVED
    assert serve(password, registry=servers.mysql, online=servers.mysql) == SERVED


def test_the_servers_do_look_at_the_password(servers, serve):
    assert "password authentication failed" in serve(servers_have="another")
    assert "Access denied" in serve(servers_have="another", registry=servers.mysql)


def test_with_no_ca_postgres_is_reached_whether_it_lacks_tls_or_requires_it(servers, serve):
    strict = servers.postgres_tls
    assert serve("a'$HOME") == serve(registry=strict, offline=strict, online=strict) == SERVED
    assert "no encryption" in serve(registry=strict | {"settings": {"sslmode": "disable"}})
    assert "does not support SSL" in serve(online=servers.postgres | {"settings": {"sslmode": "require"}})


@pytest.mark.parametrize(
    ("role", "server"),
    [
        *((role, "postgres_tls") for role in ("registry", "offline", "online")),
        ("registry", "mysql"),
        ("online", "redis_tls"),
    ],
)
def test_with_a_ca_the_servers_certificate_and_name_are_verified(servers, serve, role, server):
    entry = getattr(servers, server) | {"caSecret": "ca"}

    assert serve(**{role: entry}) == SERVED
    assert "certificate verify failed" in serve(**{role: entry | {"caSecret": "other-ca"}})
    assert re.search("does not match host name|address mismatch", serve(**{role: entry | {"host": "127.0.0.1"}}))


def test_with_a_ca_a_server_without_tls_is_refused(servers, serve):
    assert "does not support SSL" in serve(offline=servers.postgres | {"caSecret": "ca"})


def test_a_database_may_have_any_name_or_number(servers, serve):
    odd = servers.postgres | {"database": "odd name?$HOME"}
    assert serve(registry=odd, offline=odd, online=servers.redis | {"database": 3}) == SERVED
    assert "out of range" in serve(online=servers.redis | {"database": 99})


def test_sentinels_get_the_password_too(servers, serve):
    assert serve(online=servers.sentinel | {"settings": {"redis_type": "redis_sentinel"}}) == SERVED
