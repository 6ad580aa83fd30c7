"""A real cluster as tests see it: an unaudited admin for set-up and checks, and the audit log of everyone else."""

import inspect
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import KINDS, Ref
from lab import control_plane
from tests.support.modules import call
from tests.support.paths import CASES

DISCOVERY = "feast-operator-system"


def eventually(check, seconds=60, pause=None):
    """Return the first true value of `check`. The limit only ends a hang; it measures nothing."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < seconds:
        if value := check():
            return value
        if pause:
            pause()
        else:  # A long wait asks more seldom, and leaves the cores to what it is waiting for.
            time.sleep(min(0.05 + waited / 20, 0.3))
    value, seen = _traced(check)
    if not value:
        waited_for = inspect.getsource(check).strip()
        raise AssertionError("\n".join([f"waited {seconds} s for: {waited_for}", "and last saw:", *seen]))
    return value


def _traced(check):
    """Return the value of `check`, and a line for what it returned and for what each function that it called did."""
    seen, before = [], sys.getprofile()

    def note(frame, event, value):
        if event == "return" and frame.f_back.f_code is check.__code__:
            seen.append(f"  {frame.f_code.co_qualname}() returned {value!r:.2000}")

    sys.setprofile(note)
    try:
        value = check()
    finally:
        sys.setprofile(before)
    return value, [*seen, f"  the check returned {value!r}"]


@dataclass(frozen=True)
class Request:
    verb: str
    resource: str
    namespace: str
    name: str
    query: dict
    code: int

    @property
    def is_write(self):
        """Dry runs count too."""
        return self.verb not in ("get", "list", "watch")

    @property
    def is_stored(self):
        return self.is_write and "dryRun" not in self.query and self.code < 300


class Kube:
    def __init__(self, cluster):
        self.cluster = cluster
        self.client = Client({"kubeconfig": str(cluster.kubeconfig)})

    def kubectl(self, *arguments, given=None):
        return control_plane.kubectl(self.cluster, *map(str, arguments), stdin=json.dumps(given) if given else "")

    def install_crds(self, *files):
        control_plane.install_crds(self.cluster, *files)

    def allows(self, namespace, account, action):
        """Ask the authorizer whether a service account may do this."""
        spec = {"user": f"system:serviceaccount:{namespace}:{account}", "resourceAttributes": action}
        spec["groups"] = [f"system:serviceaccounts:{namespace}"]
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        answer = self.kubectl("create", "--raw=/apis/authorization.k8s.io/v1/subjectaccessreviews", "-f-", given=review)
        return json.loads(answer)["status"]["allowed"]

    def token(self, namespace, account, *, acts_in):
        """For a service account that manages Deployments, once the authorizer's cache knows of its rights."""

        def allowed(verb):
            action = {"namespace": acts_in, "verb": verb, "group": "apps", "resource": "deployments"}
            return self.allows(namespace, account, action)

        # The admin role is aggregated, and gets its rights to read and to write from different sources.
        eventually(lambda: allowed("patch") and allowed("get"))
        return self.kubectl("create", "token", account, f"--namespace={namespace}", "--duration=4h").strip()

    def new_namespace(self, name=None):
        name = name or f"test-{secrets.token_hex(4)}"
        self.client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        return Space(self, name)

    @contextmanager
    def audit(self):
        """Yields a list that holds, once the block has ended, the audited requests made in it."""
        start, requests = self._mark(), []
        yield requests
        end = self._mark()
        for line in self.cluster.audit_log.read_bytes()[start:end].splitlines():
            event = json.loads(line)
            target, uri = event.get("objectRef", {}), urlsplit(event["requestURI"])
            if not uri.query.startswith("audit-mark") and not event["user"].get("username", "").startswith(
                "system:anon"
            ):
                resource = "/".join(filter(None, (target.get("resource"), target.get("subresource")))) or uri.path
                place = target.get("namespace", ""), target.get("name", "")
                code = event.get("responseStatus", {}).get("code", 0)
                requests.append(Request(event["verb"], resource, *place, parse_qs(uri.query), code))

    def compare(self, *recordings):
        """The output of the script that holds the cluster against the Go operator's recordings."""
        path = f"{self.cluster.kubectl.parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"KUBECONFIG": str(self.cluster.kubeconfig), "PATH": path}
        command = [sys.executable, CASES / "compare", *recordings]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _mark(self):
        """The log's length once all earlier requests are in it. The server logs a request after it has answered."""
        mark = f"audit-mark={secrets.token_hex(8)}"
        with Client({"kubeconfig": str(self.cluster.audited_kubeconfig)}) as client:
            client.transport.send("GET", f"/apis?{mark}", "mark the audit log")
        return eventually(
            lambda: (log := self.cluster.audit_log.read_bytes()) and mark.encode() in log and log.rfind(b"\n") + 1
        )


class Space:
    """One namespace. What is under test runs in it as the audited admin."""

    def __init__(self, kube, name):
        self.kube, self.name = kube, name

    @property
    def connection(self):
        return {"kubeconfig": str(self.kube.cluster.audited_kubeconfig), "namespace": self.name}

    def deploy(self, *documents, **options):
        return call("featurestore", **{**self.connection, "definition": documents, "wait": False, **options})

    def remove(self, name="demo", **options):
        return call("featurestore", **{**self.connection, "name": name, "state": "absent", **options})

    def info(self, **options):
        return call("featurestore_info", **{**self.connection, **options})

    def ref(self, kind, name):
        return Ref(kind, self.name if KINDS[kind].namespaced else "", name)

    def get(self, kind, name="feast-demo"):
        return self.kube.client.get(self.ref(kind, name))

    def names(self, kind, labels=""):
        items = self.kube.client.list(kind, self.name, labels)
        return sorted(item["metadata"]["name"] for item in items if not item["metadata"].get("deletionTimestamp"))

    def kubectl(self, *arguments, given=None):
        return self.kube.kubectl("--namespace", self.name, *arguments, given=given)

    def create(self, *items):
        for item in items:
            self.kubectl("create", "-f-", given=item)

    def status(self, name="demo"):
        return json.loads(self.get("ConfigMap", f"feast-{name}-state")["data"]["status"])

    def admin_token(self):
        """Connection options for an admin of this namespace, who has no other right."""
        self.kubectl("create", "serviceaccount", "team")
        self.kubectl("create", "rolebinding", "team", "--clusterrole=admin", f"--serviceaccount={self.name}:team")
        token = self.kube.token(self.name, "team", acts_in=self.name)
        cluster = self.kube.cluster
        return {"kubeconfig": None, "host": cluster.server, "api_key": token, "ca_cert": str(cluster.ca_cert)}


@contextmanager
def running(directory, *crds, **options):
    """A cluster of its own, with the discovery namespace."""
    with control_plane.start(directory, crds=crds, **options) as cluster:
        kube = Kube(cluster)
        with kube.client:
            kube.new_namespace(DISCOVERY)
            yield kube
