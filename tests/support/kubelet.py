"""Plays the kubelet's part in a cluster with no nodes, so that the real controllers finish their rollouts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref

TOO_LITTLE_MEMORY = "20Mi"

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
