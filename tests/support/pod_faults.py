"""What can go wrong with a pod, for `Kubelet.script`. Each is a function of the pod and its `Fault`.

Some hold the pod up until the fault is lifted, and it then goes on as usual. The others end a Job's pod.
"""

from tests.support.kubelet import now

NO_NODE = "0/1 nodes are available: 1 Insufficient memory."


def unschedulable(pod, fault):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": NO_NODE}
    pod.set_status(conditions=[condition | {"lastTransitionTime": now()}])
    fault.hold(pod)


def slow_to_start(pod, fault):
    """It has a node, and nothing is wrong with it."""
    pod.wait("ContainerCreating")
    fault.hold(pod)


def failing_pull(pod, fault):
    pod.wait("ErrImagePull", f'failed to pull image "{pod.image}": 503 Service Unavailable')
    fault.hold(pod)


def hanging(pod, fault):
    """It runs, but a Job's does not end, and a server's does not become ready."""
    pod.start()
    fault.hold(pod)


def slow_to_stop(pod, fault):
    """It hangs, and goes on running after it has been deleted."""
    try:
        hanging(pod, fault)
    finally:
        fault.lifted.wait()


def crash_loop(pod, fault):
    """For a server's pod."""
    pod.end(1, "the server has crashed\n", restarts=3)
    fault.hold(pod)


def out_of_memory(pod, fault):
    pod.end(137, reason="OOMKilled")
    fault.hold(pod)


def killed(pod, _fault):
    """A Job's worker gets SIGKILL before it has reported."""
    pod.end(137)


def lost(pod, _fault):
    """It is deleted in the middle of its work, as when its node is drained."""
    pod.start()
    pod.delete()
    pod.wait_for(lambda: False)


def printing(log, then=hanging):
    """Return the fault of a Job that has printed that, and then has another fault."""

    def act(pod, fault):
        pod.log_file(pod.worker["name"]).write_text(log)
        then(pod, fault)

    return act


def ending(code, log="", reason=None):
    return lambda pod, _fault: pod.end(code, log, reason)


def reporting(**report):
    """Return the fault of a Job that ends with that report, and runs nothing."""
    return lambda pod, _fault: pod.report(**report)
