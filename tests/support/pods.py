"""A namespace with running pods. Requests to a store come from a pod, as they do in use."""

import json
import os
import secrets
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._observe.masking import readable
from ansible_collections.feastops.k8s.plugins.module_utils._render.objects import (
    CONTAINER_RESTRICTIONS,
    POD_RESTRICTIONS,
)
from lab.node.images import FEAST
from tests.support.cluster import Kube, Space
from tests.support.modules import call, leaks
from tests.support.tokens import CALLERS

PATIENCE = 900
"""Seconds. It only ends a hang."""

MISSING_IMAGE = "localhost:1/missing:1"
QUESTION = {"features": ["driver_hourly_stats:conv_rate"], "entities": {"driver_id": [1001]}}

_FOUND_CLOSED = ("BrokenPipeError", "RemoteDisconnected", "ConnectionResetError")
_TIMELINE = ("--sort-by=.lastTimestamp", "--output=custom-columns=:.lastTimestamp,:.involvedObject.name,:.message")
_TO_ANSWER = 300
_REQUEST = """
import json, ssl, sys, urllib.error, urllib.request
url, body, with_token, ca = json.loads(sys.argv[1])
headers = {"Content-Type": "application/json"}
if with_token:
    headers["Authorization"] = "Bearer " + open("/var/run/secrets/kubernetes.io/serviceaccount/token").read()
request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
try:
    response = urllib.request.urlopen(request, timeout=120, context=ca and ssl.create_default_context(cafile=ca))
except urllib.error.HTTPError as error:
    response = error
except OSError as error:
    print(json.dumps([None, str(error)]))
    sys.exit()
print(json.dumps([response.status, response.read().decode()]))
"""
_SDK = """
import feast
store = feast.FeatureStore(fs_yaml_file="/config/feature_store.yaml")
answer = store.get_online_features(["driver_hourly_stats:conv_rate"], [{"driver_id": 1001}])
print(answer.to_dict()["conv_rate"][0])
"""


def until(check, pause=0.5):
    """The first true value of `check`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value


def lab_cluster():
    """The cluster that `python -m lab run` or `exec` has given this process."""
    directory = Path(os.environ["LAB_DIR"])
    kubeconfig = directory / "kubeconfig"
    cluster = SimpleNamespace(
        directory=directory,
        kubeconfig=kubeconfig,
        audited_kubeconfig=kubeconfig,
        kubectl=shutil.which("kubectl"),
        server=yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]["server"],
        ca_cert=directory / "ca.crt",
    )
    return Kube(cluster)


def container(name, image, *command, **fields):
    return {"name": name, "image": image, "command": command, "securityContext": CONTAINER_RESTRICTIONS, **fields}


def pod(name, *containers, **fields):
    """One that the restricted profile admits."""
    spec = {
        "securityContext": {**POD_RESTRICTIONS, "runAsUser": 1001},
        "terminationGracePeriodSeconds": 0,
        "containers": containers,
    }
    metadata = {"name": name, "labels": {"app": name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec | fields}


def is_ready(item, condition="Ready"):
    return any(it["type"] == condition and it["status"] == "True" for it in dig(item, "status", "conditions") or ())


class PodSpace(Space):
    @classmethod
    @contextmanager
    def new(cls, kube):
        """It enforces the restricted profile, and goes with its pods when the block ends."""
        space = cls(kube, kube.new_namespace().name)
        kube.kubectl("label", "namespace", space.name, "pod-security.kubernetes.io/enforce=restricted")
        until(lambda: space.get("ServiceAccount", "default"))
        try:
            yield space
        finally:
            kube.kubectl("delete", "namespace", space.name, "--wait=false", "--ignore-not-found")

    def roll_out(self, *documents, **options):
        return self.deploy(*documents, **{"wait": True, "wait_timeout": PATIENCE, **options})

    def job(self, command=None, **options):
        defaults = {**self.connection, "name": "demo", "deadline": PATIENCE}
        return call("featurestore_job", **defaults | ({"command": command} if command else {}) | options)

    def backup(self, action="take", **options):
        result = call(
            "featurestore_backup", **self.connection, name="demo", action=action, deadline=PATIENCE, **options
        )
        assert not leaks(str(result))
        return result

    def probe(self, **options):
        return self.info(name="demo", probe=True, request_timeout=PATIENCE, **options)

    def pods(self, labels="feast.dev/name=demo"):
        items = self.kube.client.list("Pod", self.name, labels)
        return {it["metadata"]["name"]: it for it in items if not it["metadata"].get("deletionTimestamp")}

    def run_cron_job(self, name):
        """The log of one run."""
        self.kubectl("create", "job", "by-hand", f"--from=cronjob/{name}")
        until(lambda: {"succeeded", "failed"} & self.get("Job", "by-hand")["status"].keys())
        log = self.kubectl("logs", "job/by-hand", "--all-containers", "--ignore-errors")
        assert self.get("Job", "by-hand")["status"].get("succeeded"), log
        return readable(log)

    def start(self, item):
        self.create(item)
        until(lambda: is_ready(self.get("Pod", item["metadata"]["name"])))

    def start_client(self, certificate=None):
        """A pod with nothing of the store's but its client configuration, and the online server's certificate."""
        volumes = [{"name": "config", "configMap": {"name": "feast-demo-client"}}]
        mounts = [{"name": "config", "mountPath": "/config"}]
        if certificate:
            items = [{"key": "tls.crt", "path": "tls.crt"}]
            volumes.append({"name": "trust", "secret": {"secretName": certificate, "items": items}})
            mounts.append({"name": "trust", "mountPath": "/tls/online"})
        self.start(pod("client", container("client", FEAST, "sleep", "infinity", volumeMounts=mounts), volumes=volumes))

    def python(self, script, *arguments, where="client"):
        """The last line that the script prints."""
        return self.kubectl("exec", where, "--", "python", "-c", script, *arguments).splitlines()[-1]

    def attempt(self, url, body=None, *, token=True, ca=None):
        """The status and the body; or None, and why there was no answer."""
        return json.loads(self.python(_REQUEST, json.dumps([url, body, token, ca])))

    def request(self, url, body=None, **options):
        """A Service takes a moment to follow its pods, so this asks until there is an answer."""
        deadline = time.monotonic() + _TO_ANSWER
        while not (answer := self.attempt(url, body, **options))[0]:
            assert time.monotonic() < deadline, f"{url}: {answer[1]}"
            time.sleep(1)
        return answer

    @contextmanager
    def losing_no_request(
        self, feature="driver_hourly_stats:conv_rate", *, closes_idle=False, host="feast-demo-online"
    ):
        """A client that never retries asks throughout the block, and must get a value each time.

        With `closes_idle`, a server without the launcher ends, and may close the two connections that are kept open.
        """
        name = secrets.token_hex(4)
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(self.python, (CALLERS / "steady.py").read_text(), host, feature, f"/tmp/{name}")
            try:
                until(lambda: asking.done() or name in self.kubectl("exec", "client", "--", "ls", "/tmp"))
                yield
            finally:
                self.kubectl("exec", "client", "--", "touch", f"/tmp/{name}.stop")
        outcomes, errors = json.loads(asking.result())
        closed = sum(outcomes.pop(f"{it}, kept connection", 0) for it in _FOUND_CLOSED)
        assert (list(outcomes), closed <= 2 * closes_idle) == (["200"], True), "\n".join(
            [f"{outcomes}, and {closed} found closed", *errors, self.kubectl("get", "events", *_TIMELINE)]
        )

    def value(self, feature, server="http://feast-demo-online", **options):
        status, body = self.request(f"{server}/get-online-features", QUESTION | {"features": [feature]}, **options)
        assert status == 200, body
        answer = json.loads(body)
        return answer["results"][answer["metadata"]["feature_names"].index(feature.partition(":")[2])]["values"][0]

    def conv_rate(self, server="http://feast-demo-online", **options):
        return self.value("driver_hourly_stats:conv_rate", server, **options)

    def conv_rate_by_sdk(self):
        return float(self.python(_SDK))
