"""Redis, PostgreSQL, an S3 server and a git server, each in a pod behind a Service of its name."""

from lab.databases import REDIS_PASSWORD
from lab.node.images import FEAST, SERVICES
from tests.support.paths import ROOT
from tests.support.pods import container, is_ready, pod, until

GIT_URL = "git://git/features.git"
PRIVATE_GIT_URL = "http://git:8080/features.git"
GIT_TOKEN, SQL_PASSWORD = "canary-git-token", "canary-sql-pw"

S3_KEYS = {
    "AWS_ACCESS_KEY_ID": "test-access-key",
    "AWS_SECRET_ACCESS_KEY": "canary-s3-key",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}

_FILES = ROOT / "tests" / "pods" / "git_server"
_POSTGRES = f"""
initdb --pgdata=/tmp/data --username=feast --auth=scram-sha-256 --pwfile=<(echo {SQL_PASSWORD}) --no-sync -E UTF8
echo 'host all all all scram-sha-256' >>/tmp/data/pg_hba.conf
exec postgres -D /tmp/data -c listen_addresses='*' -c fsync=off -c unix_socket_directories=/tmp
"""


def git():
    """The repository of git_server/history.sh: open through git's own protocol, and with a token through HTTP."""
    mounts = {"volumeMounts": [{"name": "repos", "mountPath": "/repos"}, {"name": "files", "mountPath": "/files"}]}
    daemon = ["git", "daemon", "--export-all", "--base-path=/repos/served"]
    server = pod(
        "git",
        container("daemon", SERVICES, *daemon, **mounts, **probe(9418)),
        container("http", FEAST, "python", "/files/private.py", GIT_TOKEN, **mounts, **probe(8080)),
        initContainers=[
            container("data", FEAST, "python", "/files/data.py", **mounts),
            container("history", SERVICES, "bash", "/files/history.sh", **mounts),
        ],
        volumes=[{"name": "repos", "emptyDir": {}}, {"name": "files", "configMap": {"name": "git"}}],
    )
    data = {path.name: path.read_text() for path in _FILES.iterdir() if path.is_file()}
    files = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "git"}, "data": data}
    return [files, server, service("git", 9418, 8080)]


def redis():
    command = ["redis-server", "--save", "", "--requirepass", REDIS_PASSWORD]
    return [pod("redis", container("redis", SERVICES, *command, **probe(6379))), service("redis", 6379)]


def postgres():
    server = container("postgres", SERVICES, "bash", "-ec", _POSTGRES, **probe(5432))
    return [pod("postgres", server), service("postgres", 5432)]


def s3():
    """MinIO, with the bucket `feast`."""
    keys = {"MINIO_ROOT_USER": S3_KEYS["AWS_ACCESS_KEY_ID"], "MINIO_ROOT_PASSWORD": S3_KEYS["AWS_SECRET_ACCESS_KEY"]}
    env = [{"name": name, "value": value} for name, value in {**keys, "MINIO_UPDATE": "off"}.items()]
    ready = {"httpGet": {"port": 9000, "path": "/minio/health/cluster"}, "periodSeconds": 1, "failureThreshold": 900}
    command = "mkdir -p /tmp/data/feast && exec minio server /tmp/data"
    return [
        pod("s3", container("s3", SERVICES, "bash", "-ec", command, env=env, startupProbe=ready)),
        service("s3", 9000),
    ]


def start(space, *items):
    space.create({"apiVersion": "v1", "kind": "List", "items": items})
    for name in (item["metadata"]["name"] for item in items if item["kind"] == "Pod"):
        until(lambda name=name: is_ready(space.get("Pod", name)))
    for service in (item for item in items if item["kind"] == "Service"):
        address = f"/dev/tcp/{service['metadata']['name']}/{service['spec']['ports'][0]['port']}"
        knock = f"for _ in {{1..600}}; do timeout 5 bash -c ': <{address}' && exit; sleep 0.5; done; exit 1"
        space.kubectl("exec", service["metadata"]["name"], "--", "bash", "-c", knock)


def probe(port):
    return {"startupProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 900}}


def service(name, *ports):
    spec = {"selector": {"app": name}, "ports": [{"name": f"p{port}", "port": port} for port in ports]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}
