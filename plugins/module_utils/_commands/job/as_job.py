"""Feast commands as a Job: create it, follow its pod, read its logs, and clear it away."""

from __future__ import annotations

import secrets
from collections.abc import Callable

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._kinds import Ref
from ..._live.pods import GRACE, KILLED, UNEXPLAINED_KILL, causes, waiting_for
from ..._live.readiness import ending
from ..._observe import jobs
from ..._observe.diagnosis import obstacles
from ..._render.extensions.metadata import labels_and_annotations
from ..._render.job import command_container, job_spec, stop_promptly
from ..._render.objects import child
from ..._spec.store import Store
from .request import Outcome, Request, overrun

_LOG_LINES = 20_000
# At its own deadline a Job deletes its pod, and the logs with it. That is only for when we are no longer there.
_MARGIN = 60
_MAX_NAME = 63


def job_for(store: Store, owner: Object, deployment: Object, commands: list[list[str]], request: Request) -> Object:
    """Return the Job that runs the commands."""
    spec = job_spec(
        store,
        deployment,
        commands,
        resources=request.resources,
        deadline=request.deadline + _MARGIN,
        git_ref=request.git_ref,
    )
    stop_promptly(spec)
    spec["ttlSecondsAfterFinished"] = max(request.keep_failed, _MARGIN)
    return job_around(store, owner, spec, "run")


def job_around(store: Store, owner: Object, spec: Object, purpose: str) -> Object:
    """Return a Job of that spec. It goes with the store, whose labels keep its configuration from being pruned."""
    # With a name of our own choosing, a request that is sent again cannot start a second Job.
    suffix = f"-{purpose}-{secrets.token_hex(3)}"
    name = store.id.child()[: _MAX_NAME - len(suffix)] + suffix
    job = child(store, "batch/v1", "Job", name, "job", spec=spec)
    labels_and_annotations([job], store)
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    job["metadata"]["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return job


def start_job(client: Client, manifest: Object) -> Object:
    try:
        return client.create(manifest)
    except ApiError as error:
        if not error.conflict or not (earlier := client.get(Ref.of(manifest))):
            raise
        return earlier


def run_as_job(client: Client, manifest: Object, clock: Clock, *, keep_failed: bool) -> Outcome:
    ref, job = Ref.of(manifest), start_job(client, manifest)
    pod, trouble = follow(client, job, clock)
    outcome = Outcome({"job": ref.name}, trouble=trouble)
    try:
        if pod:
            _collect(client, pod, outcome)
        if outcome.rc == KILLED and not outcome.trouble:
            outcome.trouble = f"was {UNEXPLAINED_KILL}"
    finally:
        if not keep_failed or (outcome.rc == 0 and not trouble):
            client.delete(ref, job["metadata"]["uid"])
        elif dig(pod, "status", "phase") not in ("Succeeded", "Failed") and client.get(ref):
            # Or it could yet run, after the task has reported that it did not. A sidecar would run for ever.
            client.patch(ref, {"spec": {"activeDeadlineSeconds": 1}})
    return outcome


def follow(
    client: Client, job: Object, clock: Clock, is_enough: Callable[[Object], bool] = lambda _pod: False
) -> tuple[Object | None, str]:
    """Wait until the Job's pod has ended, or `is_enough`. Return it, and what went wrong other than an exit status."""
    ref, troubled_since = Ref.of(job), None
    last = job["spec"]["template"]["spec"]["containers"][0]["name"]
    while True:
        pod = jobs.pod_of(client, job)
        if pod and is_enough(pod):
            return pod, ""
        # An injected sidecar keeps the pod running after the last command has ended.
        if pod and (
            pod["status"].get("phase") in ("Succeeded", "Failed") or "terminated" in container_state(pod, last)
        ):
            ended = [cause.text for cause in causes(pod)] or [pod["status"].get("message")]
            return pod, f"failed: {ended[0]}" if ended[0] else ""
        if not pod and (not (live := client.get(ref)) or ending(live)):
            return None, "lost its pod, which something else deleted; run again"
        stuck = next((cause.text for cause in causes(pod)), None) if pod else jobs.refusal(client, job)
        troubled_since = (troubled_since or clock.elapsed) if stuck else None
        if troubled_since and (clock.elapsed - troubled_since >= GRACE or clock.expired):
            return pod, f"cannot start: {stuck}"
        doing = (waiting_for(pod) or f"pod {pod['metadata']['name']} is running") if pod else "it has no pod yet"
        if clock.expired:
            details = "; ".join([doing, *(obstacles(client, pod) if pod else ())])
            return pod, f"{overrun(clock)} ({details}); mend the cause, or raise deadline"
        clock.report(f"Job {ref.name}: {doing}")
        clock.pause()


def container_state(pod: Object, name: str) -> Object:
    return next((it["state"] for it in pod["status"].get("containerStatuses", ()) if it["name"] == name), {})


def _collect(client: Client, pod: Object, outcome: Outcome) -> None:
    """Follows the containers in their order, up to the first that did not succeed. Sidecars are passed over."""
    outcome.place["pod"] = pod["metadata"]["name"]
    statuses = (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ()))
    states = {status["name"]: status["state"] for status in statuses}
    steps = [it["name"] for it in pod["spec"].get("initContainers", ()) if it.get("restartPolicy") != "Always"]
    for name in (*steps, *(it["name"] for it in pod["spec"]["containers"])):
        is_command = name == command_container(outcome.started)
        if not is_command and name not in steps:
            continue
        outcome.rc = dig(states, name, "terminated", "exitCode")
        if name not in states or "waiting" in states[name]:
            return
        outcome.started += is_command
        if is_command or outcome.rc != 0:
            try:
                outcome.outputs.append(client.log(Ref.of(pod), name, _LOG_LINES))
            except ApiError as error:
                outcome.outputs.append("")
                outcome.trouble = outcome.trouble or f"has ended, but its log is lost: {error}"
        if outcome.rc != 0:
            return
