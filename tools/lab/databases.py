"""Redis, PostgreSQL and MySQL as processes on loopback.

`tls` is a folder with the `tls.crt` and `tls.key` that a server is to use.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import programs
from lab.feast_servers import free_port, listens
from lab.processes import Servers, call

REDIS_PASSWORD = "canary-redis-pw"


@contextmanager
def redis(folder: Path, tls: Path | None = None) -> Iterator[str]:
    """Yield the connection string of a Redis on loopback."""
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", REDIS_PASSWORD]
    if tls:
        options += ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
        options += ["--tls-cert-file", f"{tls}/tls.crt", "--tls-key-file", f"{tls}/tls.key"]
    with Servers(folder) as servers:
        servers.start(programs.redis(), *options)
        servers.wait_for("redis-server", lambda: listens(port))
        yield f"127.0.0.1:{port},password={REDIS_PASSWORD}"


@contextmanager
def sentinel(folder: Path, master_port: int) -> Iterator[int]:
    """Yield the port of a sentinel that has the same password as its Redis, which it calls `mymaster`."""
    port = free_port()
    watching = f"sentinel monitor mymaster 127.0.0.1 {master_port} 1\nsentinel auth-pass mymaster {REDIS_PASSWORD}"
    (folder / "sentinel.conf").write_text(f"bind 127.0.0.1\nport {port}\nrequirepass {REDIS_PASSWORD}\n{watching}\n")
    with Servers(folder) as servers:
        servers.start(programs.redis(), "sentinel.conf", "--sentinel", name="sentinel")
        servers.wait_for("sentinel", lambda: listens(port))
        yield port


@contextmanager
def postgres(folder: Path, tls: Path | None = None) -> Iterator[int]:
    """Yield the port of a PostgreSQL. Its time zone is not UTC, as Feast would like.

    It lets the user `feast` in. Any other needs a password, and TLS if the server has that.
    """
    tools, port = programs.postgres(), free_port()
    # It refuses to run as root.
    unprivileged = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    call(*unprivileged, tools / "initdb", f"--pgdata={folder}/data", "--username=feast", "--no-sync", "-EUTF8")
    others = f"{'hostssl' if tls else 'host'} all all all scram-sha-256"
    (folder / "data" / "pg_hba.conf").write_text(f"host all feast all trust\n{others}\n")
    settings = {
        "listen_addresses": "127.0.0.1",
        "unix_socket_directories": "",
        "fsync": "off",
        "timezone": "Asia/Tokyo",
    }
    if tls:
        settings |= {"ssl": "on", "ssl_cert_file": f"{tls}/tls.crt", "ssl_key_file": f"{tls}/tls.key"}
    options = [f"--{key}={value}" for key, value in (settings | {"port": port}).items()]
    ask: list[str | Path] = [tools / "pg_isready", "--quiet", "--username=feast", "--host=127.0.0.1", f"--port={port}"]
    with Servers(folder) as servers:
        servers.start(*unprivileged, str(tools / "postgres"), "-D", "data", *options, name="postgres")
        servers.wait_for("postgres", lambda: subprocess.run(ask, check=False).returncode == 0)
        yield port


def postgres_store(port: int) -> dict[str, object]:
    """Return Feast's settings of an online store in that PostgreSQL."""
    login = {"database": "postgres", "user": "feast", "password": "none", "sslmode": "disable"}
    return {"type": "postgres", "host": "127.0.0.1", "port": port, **login}


@contextmanager
def mysql(folder: Path, tls: Path | None = None) -> Iterator[str]:
    """Yield the URL of an empty database in a MySQL that is not strict, and so cuts a value that is too long."""
    port = free_port()
    server = [str(programs.mysql()), "--no-defaults", "--user=root", f"--datadir={folder}/data"]
    call(*server, "--initialize-insecure", "--innodb-flush-method=nosync")
    # Feast's online store takes no empty password.
    user = "CREATE USER feast IDENTIFIED BY 'feast';\nGRANT ALL ON feast.* TO feast;"
    (folder / "start.sql").write_text(f"CREATE DATABASE feast;\n{user}\n")
    options = ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--mysqlx=OFF", "--sql-mode="]
    if tls:
        options += [f"--ssl-cert={tls}/tls.crt", f"--ssl-key={tls}/tls.key"]
    with Servers(folder) as servers:
        servers.start(*server, *options, f"--init-file={folder}/start.sql")
        servers.wait_for("mysqld", lambda: listens(port))
        yield f"mysql+pymysql://root@127.0.0.1:{port}/feast"
