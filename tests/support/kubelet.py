"""Plays the kubelet's part in a cluster with no nodes, so that the real controllers finish their rollouts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref

_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_CANNOT_START = {"waiting": {"reason": "InvalidImageName", "message": "no such image"}}


@contextmanager
def playing_kubelet(space):
    """Make the namespace's pods ready as they appear, but for those with an image in the set `broken`.

    Those report a cause that ends a wait at once, so that no test depends on a time-out.
    """
    kubelet, stop = SimpleNamespace(broken={"broken"}), threading.Event()

    def status_of(pod):
        for container in pod["spec"]["containers"]:
            if container["image"] in kubelet.broken:
                found = {"name": container["name"], "image": container["image"], "state": _CANNOT_START}
                return {"containerStatuses": [{**found, "imageID": "", "ready": False, "restartCount": 0}]}
        return {**_READY, "containerStatuses": None}

    def work():
        while not stop.wait(0.05):
            for pod in space.kube.client.list("Pod", space.name, "feast.dev/name", "status.phase=Pending"):
                try:
                    space.kube.client.patch(Ref.of(pod), {"status": status_of(pod)}, "status")
                except ApiError as error:
                    if not error.absent:
                        raise

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        try:
            yield kubelet
        finally:
            stop.set()
        working.result()
