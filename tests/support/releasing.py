"""A store that is released under the stand-in kubelet, by a playbook that waits or by the operator's single passes.

Tests see it only from outside: through results, status, the cluster's objects, and the values that Feast reads.
"""

import subprocess
import time

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from tests.support import releases
from tests.support.cluster import eventually
from tests.support.features import features
from tests.support.manifests import REDIS, SQL, extensions, secret, services, store
from tests.support.modes import Direct, Operator
from tests.support.modules import leaks, pod_of
from tests.support.proxy import reset
from tests.support.samples import share

A_HANG = 300
"""Seconds. It only ends a hang."""

_BETWEEN_RUNS = 0.2


class Site:
    """What a store has outside the cluster: a git repository, a Redis, and a SQL registry in a file that pods share."""

    def __init__(self, folder, connection_string):
        self._repository, self._share = folder / "repository", folder / "share"
        self.feature_repo = self._repository / "feature_repo"
        self.feature_repo.mkdir(parents=True)
        self._share.mkdir()
        self.git("init", "--initial-branch=main")
        self.registry = {"registry_type": "sql", "path": f"sqlite:///{self._share}/registry.db"}
        self.online = {"type": "redis", "connection_string": connection_string}
        self.secret = secret(redis=f"connection_string: {connection_string}\n", sql=f"path: {self.registry['path']}\n")

    def git(self, *arguments):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        env = {"GIT_CONFIG_GLOBAL": "/dev/null"}
        return subprocess.check_output(["git", *who, *arguments], cwd=self._repository, env=env, text=True).strip()

    def push(self, *parts):
        """Commit a repository with those definitions to the branch `main`, and return the commit."""
        (self.feature_repo / "features.py").write_text(features(*parts))
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=next")
        return self.git("rev-parse", "HEAD")

    def plain(self, ref, *patches):
        """Return the manifest of a store with no `release`."""
        share = {"name": "share", "nfs": {"server": "localhost", "path": str(self._share)}}
        mounted = {"server": {"volumeMounts": [{"name": "share", "mountPath": str(self._share)}]}}
        source = {"feastProjectDir": {"git": {"url": f"file://{self._repository}", "ref": ref}}}
        return store(source, services(onlineStore=REDIS | mounted, registry=SQL, volumes=[share]), *patches)

    def released(self, ref, *patches, **settings):
        return self.plain(ref, extensions(release={"materializeFrom": "2025-01-01", **settings}), *patches)


class Playbook:
    """Direct mode, where one run waits until the release has ended."""

    mode, is_operator = Direct, False

    def __init__(self, space, kubelet, proxy, token=None):
        """Without a `token`, the runs are an admin's."""
        self.space, self.kubelet, self.proxy = space, kubelet, proxy
        self._connection = proxy.options | {"api_key": token or proxy.token}
        self._forgotten = 0

    def run(self, manifest, **options):
        """Make one run, which by default does not wait. Return the store's part of the result, with the task's own."""
        result = self.mode(self.space).deploy(manifest, **{"fails": None, **self._connection, **options})
        assert not leaks(str(result))
        (found,) = result.get("stores") or [{}]
        return found | {"msg": result.get("msg", ""), "failed": result.get("failed", False)}

    def finish(self, manifest, **options):
        """Go on until no release is under way, and return the last result."""
        return self.run(manifest, **{"wait": True, "wait_timeout": A_HANG, **options})

    def release(self, manifest, phase="Released", **options):
        """Finish a release that must end in that phase, and return `status.release`."""
        result = self.finish(manifest, **options)
        assert dig(result, "status", "release", "phase") == phase, result
        assert result["failed"] == (phase == "Failed"), result
        assert self.status["phase"] == ("Failed" if phase == "Failed" else "Ready"), self.status
        assert self.status["release"] == result["status"]["release"]
        return self.status["release"]

    def run_until(self, manifest, check, pause=_BETWEEN_RUNS):
        """Make runs that do not wait until the check holds after one. Return that one's result."""
        return eventually(
            lambda: (result := self.run(manifest)) and check() and result, A_HANG, lambda: time.sleep(pause)
        )

    def reach(self, manifest, fault):
        """Take a release as far as the pod that the fault holds up, and return the result of a run that has seen it."""
        self.run_until(manifest, lambda: fault.holds)
        return self.run(manifest)

    def kill_at(self, manifest, fault):
        """Go on with a release, and lose the cluster for good once the fault holds a pod up."""
        self.proxy.inject(lambda _request: reset if fault.holds else None)
        assert self.finish(manifest)["failed"]
        assert fault.holds
        self.come_back()

    def come_back(self):
        """Let runs reach the cluster again, and spare them the wait for the lock of one that was killed."""
        self.proxy.inject(lambda _request: None)
        releases.expire_lock(self.space)

    @property
    def status(self):
        return self.mode(self.space).status()

    @property
    def steps(self):
        """The steps for which a Job has had a pod, in order."""
        return [pod.step for pod in self.kubelet.jobs("apply", "delete", "undo")][self._forgotten :]

    def forget_steps(self):
        self._forgotten += len(self.steps)

    @property
    def template(self):
        return self.space.get("Deployment")["spec"]["template"]

    @property
    def commit(self):
        """The commit that the Deployment gives its pods."""
        variables = (
            it for container in pod_of(self.space.get("Deployment"))["initContainers"] for it in container["env"]
        )
        return next(it["value"] for it in variables if it["name"] == "FEAST_COMMIT")

    @property
    def servers(self):
        return self.space.names("Pod", "feast.dev/name=demo")

    @property
    def schedules(self):
        """Whether each CronJob is running, by name."""
        found = self.space.kube.client.list("CronJob", self.space.name)
        return {it["metadata"]["name"]: not it["spec"]["suspend"] for it in found}

    @property
    def is_settled(self):
        """Whether no step is under way, and no Job of one is left."""
        return "step" not in self.status["release"] and "feast-demo-release" not in self.space.names("Job")


class Passes(Playbook):
    """Operator mode, where no run waits, and the next one follows."""

    mode, is_operator = Operator, True

    def finish(self, manifest, **options):
        def ended():
            result = self.run(manifest, **options)
            phases = {dig(result, "status", "phase"), dig(result, "status", "release", "phase")}
            return (result["failed"] or not phases & {"Pending", "Releasing"}) and result

        # While Feast works, quick runs would only take its cores.
        return eventually(ended, A_HANG, lambda: time.sleep(1 if self.kubelet.runs_feast else _BETWEEN_RUNS))


RUNNERS = {"playbook": Playbook, "passes": Passes}


def only(name):
    """Mark a test that is for one of the runners."""
    return pytest.mark.parametrize("runner", [name], indirect=True)


def dealt(names, cases, indirect=()):
    """Parametrize a test so that each case goes to one of the runners. `make test-walks` gives it to both."""
    rows = [(it, *case) if "," in names else (it, case) for it in RUNNERS for case in share(cases, it, RUNNERS)]
    return pytest.mark.parametrize(f"runner, {names}", rows, indirect=["runner", *indirect])


def retried(manifest):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {"feast.dev/retry": "1"}}}


def servers_of(commit):
    """Return a function that picks the servers' pods of that commit, for `Kubelet.script`."""
    return lambda pod: pod.step == "serve" and pod.commit == commit
