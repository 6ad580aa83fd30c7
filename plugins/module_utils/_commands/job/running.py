"""The `featurestore_job` module: decide what to run and where, and turn the outcome into a result."""

from __future__ import annotations

import shlex
from collections.abc import Callable

from pydantic import ValidationError

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, filled, present
from ..._errors import FeastOpsError, StoreError
from ..._kinds import Ref
from ..._live.diff import literal_configs
from ..._live.status import status_of
from ..._observe import stores as owners
from ..._observe.diagnosis import log_end
from ..._observe.masking import mask, readable, secret_values
from ..._observe.snapshot import Survey
from ..._spec.cautions import has_durable_registry
from ..._spec.models.spec import Spec
from ..._spec.sharing import private_stores
from ..._spec.store import Identity, Store
from .as_job import job_for, run_as_job
from .in_pod import run_in_pod, serving_pod
from .order import Clock, Order, Outcome
from .plan_text import registry_differs


def run(client: Client, identity: Identity, order: Order, check_mode: bool, progress: Callable[[str], None]) -> Object:
    try:
        result = _run(client, identity, order, check_mode, progress)
    except FeastOpsError as error:
        raise StoreError(f"FeatureStore {identity}: {error}") from error
    return result | {"server": client.connection.server, "msg": f"FeatureStore {identity}: {result['msg']}"}


def _run(client: Client, identity: Identity, order: Order, check_mode: bool, progress: Callable[[str], None]) -> Object:
    owner, store, deployment = _deployed(client, identity)
    private = private_stores(store, order.arguments)
    _check(store, order, private)
    commands = _commands(store, order, check_mode)
    title = shlex.join(["feast", *(commands[-1] if commands else order.arguments)])
    result = {"ran_in": "pod" if private else "job", **filled(warnings=_warnings(store, order, private))}
    if not commands:
        return result | {"changed": True, "msg": f"`{title}` was not run, as this is check mode"}

    clock = Clock(order.deadline, lambda line: progress(f"{line} (FeatureStore {identity})"))
    if private:
        pod = serving_pod(client, store, deployment)
        shown = _masker(client, identity, pod["spec"])
        outcome = run_in_pod(client, store, pod, commands, clock)
        where = f"in the serving pod {outcome.place['pod']} (it alone has the files of {' and '.join(private)})"
    else:
        job = job_for(store, owner, deployment, commands, order)
        shown = _masker(client, identity, job["spec"]["template"]["spec"])
        outcome = run_as_job(client, job, clock, keep_failed=order.keep_failed > 0)
        where = f"as Job {outcome.place['job']}"

    output = shown("".join(outcome.outputs))
    result |= {**outcome.place, **present(rc=outcome.rc), "output": output}
    if outcome.rc == 0 and not outcome.trouble:
        return result | _changes(order, outcome) | {"msg": f"`{title}` ran {where}"}
    trouble = shown(outcome.trouble) if outcome.trouble else f"failed with exit code {outcome.rc}"
    kept = f". The Job is kept for {order.keep_failed} s" if not private and order.keep_failed else ""
    # A command that failed half way may have written something.
    changed = not check_mode and not order.only_reads and outcome.started == len(commands)
    message = f"`{title}`, run {where}, {trouble}{kept}{log_end(output)}"
    return result | {"failed": True, "changed": changed, "msg": message}


def _deployed(client: Client, identity: Identity) -> tuple[Object, Store, Object]:
    """The store's owner, the spec that was last applied, and the servers' Deployment."""
    try:
        owner = owners.find_store(Survey(client, ()), identity)
    except ApiError as error:
        if not error.forbidden or "featurestores" not in error.detail:
            raise
        owner = None
    if not owner:
        raise StoreError("there is no such store; check name and namespace, or deploy it first")
    deployment = client.get(Ref("Deployment", identity.namespace, identity.child()))
    applied = status_of(owner).get("applied")
    if not deployment or not applied:
        raise StoreError("it has not been deployed to the end; see its status, and deploy it again")
    if literal_configs(deployment):
        raise StoreError("its Deployment is still the Go operator's; take the store over with from_cluster first")
    try:
        store = Store(identity, Spec.model_validate(applied))
    except ValidationError:
        raise StoreError("status.applied is not a spec that this release knows; deploy the store again") from None
    if not set(store.servers) <= {it["name"] for it in deployment["spec"]["template"]["spec"]["containers"]}:
        raise StoreError(f"Deployment {identity.child()} does not have the servers of its spec; deploy it again")
    return owner, store, deployment


def _check(store: Store, order: Order, private: list[str]) -> None:
    fetches = not store.spec.services.disable_init_containers
    if order.git_ref and not (store.source.git and fetches):
        raise StoreError("git_ref: the store does not fetch a git repository; set spec.feastProjectDir.git")
    if order.git_ref and private:
        raise StoreError(
            f"git_ref: needs a Job, which cannot reach the files of {' and '.join(private)}; "
            "move them to a database or object storage, or remove git_ref"
        )
    applied_elsewhere = has_durable_registry(store) and not store.applies_on_start
    if order.command == "apply" and store.source.init and fetches and applied_elsewhere and not order.allow_scaffold:
        raise StoreError(
            "spec.feastProjectDir: the store's repository is Feast's demo scaffold, and applying it would erase the "
            f"other definitions of the project {store.spec.feast_project}; set git or packaged, or allow_scaffold: true"
        )


def _warnings(store: Store, order: Order, private: list[str]) -> list[str]:
    warnings = []
    if private and order.resources:
        warnings.append("resources: has no effect, as the command runs in the serving pod")
    if order.git_ref and order.command == "apply" and store.applies_on_start:
        warnings.append(
            "git_ref: the next pod to start applies spec.feastProjectDir.git.ref again; "
            "change that instead, or set services.runFeastApplyOnInit: false"
        )
    return [f"FeatureStore {store.id}: {warning}" for warning in warnings]


def _commands(store: Store, order: Order, check_mode: bool) -> list[list[str]]:
    if order.only_reads or order.command != "apply":
        return [] if check_mode and not order.only_reads else [order.arguments]
    if check_mode:
        return [order.as_plan]
    # Only with SQLite does `feast apply` say what it has changed.
    online = store.persistence.get("online")
    return [order.as_plan, order.arguments] if online and online.store else [order.arguments]


def _changes(order: Order, outcome: Outcome) -> Object:
    if order.command not in ("apply", "plan") or "--help" in order.arguments:
        return {"changed": not order.only_reads}
    differs = registry_differs(readable(outcome.outputs[0]))
    return {"changed": differs and order.command == "apply", "registry_differs": differs}


def _masker(client: Client, identity: Identity, pod: Object) -> Callable[[str], str]:
    """The Secrets are read before anything runs: without them, no output could be shown."""
    values = secret_values(client, identity.namespace, pod)
    return lambda text: mask(readable(text), values)
