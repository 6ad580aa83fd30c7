"""Plays the scheduler's and the kubelet's part in one namespace of a cluster with no nodes.

The real controllers make the pods, and finish their rollouts and Jobs by what is reported here. A server's pod is
reported as ready, and nothing runs in it. A Job's pod runs as processes of this machine, or only reports success.
`Kubelet.script` gives pods one of the faults in `pod_faults.py`, and `Proxy` serves their logs.
"""

import json
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import KINDS, Ref
from tests.support.cluster import eventually
from tests.support.containers import Containers, MissingError

TOO_LITTLE_MEMORY = "20Mi"
MARK = "feast-release: "

_PAUSE = 0.1
_MOST_PODS = 256
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Kubelet:
    """A context manager. Unless it `runs_feast`, a Job that would start Feast reports success in its place."""

    def __init__(self, space, *, runs_feast=False):
        self.space, self.runs_feast = space, runs_feast
        self.pods = []
        """Every pod that there has been, in the order in which they appeared."""
        self._faults, self._lives, self._stop = [], [], threading.Event()

    def script(self, which, act, times=None):
        """Give a fault to the pods to come: those of a step, or those that a function picks. Return the `Fault`.

        A pod goes through its faults in the order in which they were scripted, and then does its ordinary work.
        """
        fault = Fault(which if callable(which) else lambda pod: pod.step == which, act, times)
        self._faults.append(fault)
        return fault

    def lift_faults(self):
        for fault in self._faults:
            fault.lift()

    def jobs(self, *steps):
        """Return the pods of all Jobs so far, or of those for the given steps."""
        return [pod for pod in self.pods if pod.job and (not steps or pod.step in steps)]

    def has(self, name):
        return any(pod.name == name for pod in self.pods) and bool(self.space.get("Pod", name))

    def log(self, name, container=None):
        """Return what a container has printed, or None if it has not started."""
        pod = next(it for it in self.pods if it.name == name)
        path = pod.log_file(container or pod.worker["name"])
        return path.read_text(errors="replace") if path.exists() else None

    def __enter__(self):
        self._folder, self._pool = tempfile.TemporaryDirectory(prefix="kubelet-"), ThreadPoolExecutor(_MOST_PODS)
        self._watching = self._pool.submit(self._watch)
        return self

    def __exit__(self, *_error):
        self._stop.set()
        with self._folder, self._pool:
            self._watching.exception()
            for pod in self.pods:
                pod.abandon()
            self.lift_faults()
        for work in (self._watching, *self._lives):
            work.result()

    def _watch(self):
        while not self._stop.wait(_PAUSE):
            names = self._live_pods()
            for pod in self.pods:
                if pod.name not in names:
                    pod.stopping.set()
            for name in sorted(names - {pod.name for pod in self.pods}):
                if item := self.space.get("Pod", name):
                    pod = Pod(self.space, item, Path(self._folder.name))
                    faults = [fault for fault in self._faults if fault.takes(pod)]
                    self.pods.append(pod)
                    self._lives.append(self._pool.submit(self._live, pod, faults))

    def _live_pods(self):
        """Return the names of those that are not being deleted. The API server's cache gives them at little cost."""
        path, headers = KINDS["Pod"].path(self.space.name), {"Accept": _METADATA_ONLY}
        text = self.space.kube.client.transport.send("GET", path, "list pods", {"resourceVersion": "0"}, None, headers)
        found = (it["metadata"] for it in json.loads(text)["items"] or ())
        return {it["name"] for it in found if "deletionTimestamp" not in it}

    def _live(self, pod, faults):
        with suppress(_StoppedError):
            for fault in faults:
                if not pod.has_ended:
                    fault.act(pod, fault)
            if pod.has_ended:
                pass
            elif not pod.job:
                pod.serve()
            elif self.runs_feast or pod.step == "resolve":
                pod.run()
            else:
                pod.report()
            pod.stopping.wait()
        with suppress(_StoppedError):
            pod.finish_deletion()


class Fault:
    def __init__(self, picks, act, times):
        self._picks, self.act, self._times = picks, act, times
        self.pods = []
        """Those that have got it."""
        self.lifted, self._shown = threading.Event(), threading.Event()

    def takes(self, pod):
        if self.lifted.is_set() or len(self.pods) == self._times or not self._picks(pod):
            return False
        self.pods.append(pod)
        return True

    def lift(self):
        """Let the pods that it holds up go on, and give it to no other."""
        self.lifted.set()

    @property
    def holds(self):
        """Whether it has held a pod up, with a status that shows why."""
        return self._shown.is_set()

    def reached(self):
        eventually(lambda: self.holds)

    def hold(self, pod):
        """Keep the pod as it is, until the fault is lifted or the pod is deleted."""
        self._shown.set()
        pod.wait_for(self.lifted.is_set)


class _StoppedError(Exception):
    """Ends what a pod is doing, as it has been deleted."""


class Pod:
    """What a test may want to know of a pod, and the changes of state from which faults are made."""

    def __init__(self, space, manifest, folder):
        self._space, self.manifest, self.name = space, manifest, manifest["metadata"]["name"]
        self.spec, self._folder = manifest["spec"], folder / self.name
        self.job = dig(manifest, "metadata", "labels", "batch.kubernetes.io/job-name")
        self.worker = self.spec["containers"][0]
        self.image = self.worker["image"]
        self._all = [*self.spec.get("initContainers", ()), *self.spec["containers"]]
        variables = {it["name"]: it for container in self._all for it in container.get("env", ())}
        self.request = json.loads(dig(variables, "FEAST_RELEASE", "value") or "{}")
        self.commit = dig(variables, "FEAST_COMMIT", "value")
        self.secret = dig(variables, "TMP_FEATURE_STORE_YAML_BASE64", "valueFrom", "secretKeyRef", "name")
        """The name of the Secret with its configuration."""
        self.has_started = self.has_ended = self._is_bound = self._is_abandoned = False
        self.stopping, self._states, self._containers = threading.Event(), {}, None
        self._folder.mkdir()

    def __repr__(self):
        return f"<pod {self.name}: {self.step}>"

    @property
    def step(self):
        """One of serve, resolve, plan, apply, delete and undo; or else other."""
        if not self.job:
            return "serve"
        return self.request.get("step") or ("resolve" if self.worker["name"] == "release" else "other")

    def log_file(self, container):
        return self._folder / f"{container}.log"

    def wait_for(self, check):
        while not check():
            if self.stopping.wait(_PAUSE / 2):
                raise _StoppedError

    def set_status(self, **status):
        with self._unless_gone():
            self._space.kube.client.patch(Ref.of(self.manifest), {"status": status}, "status")

    def wait(self, reason, message=""):
        """Have a node, where the first container waits for that reason."""
        self._set_states(
            "Pending", {self._all[0]["name"]: {"state": {"waiting": {"reason": reason, "message": message}}}}
        )

    def start(self, *, ready=False):
        """Be past the init containers, with the others running."""
        self._prepare()
        self.has_started = True
        states = {it["name"]: _ended(0) for it in self.spec.get("initContainers", ())}
        for container in self.spec["containers"]:
            self.log_file(container["name"]).touch()
            states[container["name"]] = _running(ready=ready)
        self._set_states("Running", states, ready=ready)

    def serve(self):
        self.start(ready=True)

    def end(self, code, log="", reason=None, restarts=0):
        """Have the worker end like that. A server's is then waiting to be started again."""
        self.start()
        self.log_file(self.worker["name"]).write_text(log)
        state = _ended(code, reason)
        if restarts:
            state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": state["state"]}
        self._end(self.worker, code, state | {"restartCount": restarts})

    def report(self, **report):
        """End with the line that a step prints."""
        self.end(1 if report.get("error") else 0, f"{MARK}{json.dumps(report)}\n")

    def run(self):
        """Run the containers in turn, until one fails. Sidecars are left out."""
        containers = self._prepare()
        for container in (*self.spec.get("initContainers", ()), self.worker):
            if container.get("restartPolicy") == "Always":
                continue
            name, is_worker = container["name"], container is self.worker
            with containers.started(container, self._folder, self.log_file(name)) as process:
                if is_worker or not self.has_started:  # After a fault, the init containers have ended already.
                    self._set_states("Running" if is_worker else "Pending", {name: _running()})
                self.has_started |= is_worker
                self.wait_for(lambda process=process: process.poll() is not None)
            code = process.returncode if process.returncode >= 0 else 128 - process.returncode
            if code or is_worker:
                self._end(container, code, _ended(code))
                return
            self._states[name] = _ended(0)

    def delete(self, grace=None):
        options = {"preconditions": {"uid": self.manifest["metadata"]["uid"]}, "gracePeriodSeconds": grace}
        with self._unless_gone():
            self._send("DELETE", "", options)

    def finish_deletion(self):
        if self._is_bound and not self._is_abandoned:
            if self.job and not self.has_ended:
                running = (name for name, it in self._states.items() if "running" in it["state"])
                self._set_states("Failed", {name: _ended(143) for name in running})
            self.delete(grace=0)

    def abandon(self):
        """Stop its processes, and leave it in the cluster as it is."""
        self._is_abandoned = True
        self.stopping.set()

    def _end(self, container, code, state):
        self.has_ended = bool(self.job)
        phase = ("Failed" if code else "Succeeded") if self.job else "Running"
        self._set_states(phase, {container["name"]: state})

    def _prepare(self):
        """Return its `Containers`, once all that they refer to exists."""
        while not self._containers:
            try:
                self._containers = Containers(self._space, self.spec)
            except MissingError as error:
                self.wait("CreateContainerConfigError", str(error))
                if self.stopping.wait(5 * _PAUSE):
                    raise _StoppedError from None
        return self._containers

    def _set_states(self, phase, states, *, ready=False):
        def statuses(key):
            waiting = {"state": {"waiting": {"reason": "PodInitializing"}}, "ready": False, "restartCount": 0}
            return [
                {"name": it["name"], "image": it["image"], "imageID": "", **waiting, **self._states.get(it["name"], {})}
                for it in self.spec.get(key, ())
            ]

        if not self._is_bound:
            with self._unless_gone():
                self._send("POST", "/binding", {"metadata": {"name": self.name}, "target": {"name": "stand-in"}})
            self._is_bound = True
        self._states |= states
        met = {"PodScheduled": True, "ContainersReady": ready, "Ready": ready}
        self.set_status(
            phase=phase,
            conditions=[{"type": key, "status": str(it), "lastTransitionTime": now()} for key, it in met.items()],
            initContainerStatuses=statuses("initContainers"),
            containerStatuses=statuses("containers"),
        )

    def _send(self, method, subresource, body):
        path, headers = Ref.of(self.manifest).path + subresource, {"Content-Type": "application/json"}
        self._space.kube.client.transport.send(method, path, f"change pod {self.name}", None, body, headers)

    @contextmanager
    def _unless_gone(self):
        try:
            yield
        except ApiError as error:
            if not (error.absent or error.conflict):
                raise
            raise _StoppedError from None


def now(less=0):
    """The time as Kubernetes writes it, less so many seconds."""
    return (datetime.now(UTC) - timedelta(seconds=less)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _running(*, ready=False):
    return {"state": {"running": {"startedAt": now()}}, "ready": ready}


def _ended(code, reason=None):
    ended = {"exitCode": code, "reason": reason or ("Error" if code else "Completed"), "finishedAt": now()}
    return {"state": {"terminated": ended}}


_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_KILLED = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}


@contextmanager
def playing_kubelet(space):
    """Make the namespace's pods ready as they appear, but kill a container whose limit is `TOO_LITTLE_MEMORY`.

    That cause ends a wait at once, so that no test depends on a time-out.
    """
    client, stop = space.kube.client, threading.Event()

    def work():
        while not stop.wait(0.1):
            for pod in client.list("Pod", space.name, "feast.dev/name", "status.phase=Pending"):
                try:
                    client.patch(Ref.of(pod), {"status": _status_of(pod)}, "status")
                except ApiError as error:
                    if not error.absent:
                        raise

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
        working.result()


def _status_of(pod):
    for container in pod["spec"]["containers"]:
        if dig(container, "resources", "limits", "memory") == TOO_LITTLE_MEMORY:
            killed = {"name": container["name"], "image": container["image"], "imageID": "", "state": _KILLED}
            return {"phase": "Running", "containerStatuses": [{**killed, "ready": False, "restartCount": 0}]}
    return _READY
