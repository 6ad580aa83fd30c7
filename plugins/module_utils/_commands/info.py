"""The `featurestore_info` module: stores of both modes as they are now, and the file that a client needs."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Sequence
from pathlib import Path

import jmespath
from jmespath.exceptions import JMESPathError

from .._cluster.client import Client, concurrently
from .._cluster.errors import ApiError, ClusterError, if_allowed
from .._data import Object, dig, filled
from .._errors import FeastOpsError, InputError, contained
from .._input.settings_text import read_settings, write_settings
from .._kinds import CLAIM, Ref
from .._live import claims
from .._live.conditions import refreshed, unfinished
from .._live.metadata import annotation
from .._live.owners import child_ref, identity_of, is_ours, owner_of, record_ref
from .._live.pods import waiting_for
from .._observe import stores, workloads
from .._observe.jobs import backups_now, scheduled_failure
from .._observe.masking import mask
from .._observe.snapshot import COMMON_KINDS, Snapshot
from .._observe.workloads import Mounts
from .._render.endpoints import external_addresses, for_outside
from .._render.services import CLIENT_KEY
from .._spec.defaults import Facts
from .._spec.feast_versions import server_image, spelt
from .._spec.store import PAUSED, Identity
from .probe import FAILING, UNVERIFIED, look_inside
from .summary import identity_in, needing_attention, summary

_PROBES_AT_ONCE = 8
_MOST_DETAILED = 20
"""Of more stores, `details` alone reads no registry: each read takes up to a second."""

_MOST_EVENTS = 10
_NONE_FOUND = "no store was found; check name, namespace and label_selectors, or deploy one first"


def describe_stores(
    client: Client,
    name: str | None,
    namespace: str | None,
    labels: str,
    ca_path: str | None,
    names: Sequence[Identity] = (),
) -> tuple[list[Object], list[str]]:
    """Return a description of each store that matches, and warnings. With `names`, exactly those match."""
    try:
        found = _named(client, names, namespace) if names else _find(client, name, namespace, labels)
    except ApiError as error:
        if not stores.hides_resources(error):
            raise
        return [], [f'no playbook runs a store "{name}", and you may not read FeatureStores to see if an operator does']
    snapshot = Snapshot(client, map(identity_of, found))
    snapshot.read_ahead(COMMON_KINDS)
    mounts = Mounts(snapshot)

    def describe(owner: Object) -> Object:
        try:
            return _describe(owner, snapshot, mounts, ca_path)
        except FeastOpsError as error:
            # A failing server is no one store's trouble, and neither is a missing right in the one namespace asked for.
            is_elsewhere = isinstance(error, ApiError) and error.forbidden and not namespace
            if name or (isinstance(error, ClusterError) and not is_elsewhere):
                raise
            return {**_as_stored(owner), "error": str(error)}

    described = sorted(concurrently(describe, found), key=lambda store: (store["namespace"], store["name"]))
    return described, [
        f"FeatureStore {identity_in(it)}: only its stored status is shown: {it['error']}"
        for it in described
        if "error" in it
    ]


def search(query: str, described: list[Object]) -> object:
    try:
        return jmespath.search(query, described)
    except JMESPathError as error:
        reason = " ".join(str(error).splitlines()[:1]).rstrip(":")
        raise InputError(f"query: {reason}; write JMESPath on the list of stores, such as [].status.phase") from error


def _find(client: Client, name: str | None, namespace: str | None, labels: str) -> list[Object]:
    """Return the stores' owners. A name is looked for in the context's namespace; with neither, everywhere."""
    if not name:
        return stores.list_stores(client, namespace or "", labels)
    identity = Identity(name, namespace or client.connection.namespace)
    if labels:
        return [it for it in stores.list_stores(client, identity.namespace, labels) if identity_of(it) == identity]
    owner = stores.find_store(Snapshot(client), identity)
    return [owner] if owner else []


def _named(client: Client, names: Sequence[Identity], namespace: str | None) -> list[Object]:
    """Return the owners of those stores, and fail if one is missing."""
    wanted = {Identity(it.name, it.namespace or namespace or client.connection.namespace) for it in names}
    listed = concurrently(lambda place: stores.list_stores(client, place), {it.namespace for it in wanted})
    found = {identity_of(owner): owner for owners in listed for owner in owners}
    if missing := sorted(map(str, wanted - found.keys())):
        server = client.connection.server
        raise InputError(f"names: {server} has no store {', '.join(missing)}; correct that, or deploy it first")
    return [found[identity] for identity in wanted]


def _as_stored(live_owner: Object) -> Object:
    """Return a description from the store's record or custom resource alone."""
    owner = owner_of(live_owner)
    return {
        "name": owner.id.name,
        "namespace": owner.id.namespace,
        "mode": owner.mode,
        "paused": annotation(live_owner, PAUSED) == "true",
        "status": owner.status.dump(),
        "endpoints": owner.status.service_hostnames or {},
        "external_addresses": {},
        "external_client_config": None,
        "jobs": [],
        "children": [],
        "unused_claims": [],
        "client_config": None,
    }


@contained()
def _describe(live_owner: Object, snapshot: Snapshot, mounts: Mounts, ca_path: str | None) -> Object:
    owner = owner_of(live_owner)
    identity, live = owner.id, snapshot.children(owner, lenient=True)
    made = claims.made_by(identity, live)
    children = {
        ref: item
        for ref, item in live.items()
        if item in made or (ref.kind != CLAIM and ref != record_ref(identity) and is_ours(item, owner))
    }
    names = owner.status.deployments(identity) if owner.status.applied else ()
    deployments = workloads.deployments(snapshot, identity, names).values()
    status = refreshed(identity, owner.status, workloads.see(snapshot, identity, deployments))
    image = next((_serving(snapshot, identity, it) for it in deployments if Ref.of(it).name == identity.child()), "")
    version = Facts(feast_versions=workloads.feast_versions(snapshot, identity, status, image)).version_in(image)
    status = status.but(backup=backups_now(snapshot, identity, status), feast_version=version and spelt(version))
    mounted = {name for item in deployments for name in claims.mounted_by(item)}
    unmounted = [name for claim in made if (name := claim["metadata"]["name"]) not in mounted]
    client_config = dig(live.get(child_ref(identity, "ConfigMap", "client")), "data", CLIENT_KEY)
    addresses = external_addresses(identity, children.values())
    outside = client_config and addresses and for_outside(read_settings(client_config, ""), addresses, ca_path)
    return {
        **_as_stored(live_owner),
        "status": status.dump(),
        "external_addresses": addresses,
        "external_client_config": write_settings(outside) if outside else None,
        "jobs": [_schedule(snapshot, identity, children[ref]) for ref in sorted(children) if ref.kind == "CronJob"],
        "children": [ref._asdict() for ref in sorted(children)],
        "unused_claims": mounts.unused(identity, unmounted),
        "client_config": _with_ca(client_config, ca_path) if client_config and ca_path else client_config,
    }


def _serving(snapshot: Snapshot, identity: Identity, deployment: Object) -> str:
    """Return the image that answers clients. Until a rollout has finished, that is the oldest ready pod's."""
    is_rolling = unfinished(deployment)
    pods = if_allowed(lambda: workloads.all_pods(snapshot, identity, deployment), list[Object]()) if is_rolling else []
    ready = [pod for pod in pods if not waiting_for(pod)]
    return server_image({"spec": {"template": ready[-1]}} if ready else deployment)


def _schedule(snapshot: Snapshot, identity: Identity, cron_job: Object) -> Object:
    name = cron_job["metadata"]["name"]
    return {
        "name": name.removeprefix(f"{identity.child()}-"),
        "schedule": cron_job["spec"]["schedule"],
        "suspended": cron_job["spec"].get("suspend", False),
        "running": bool(dig(cron_job, "status", "active")),
        "last_start": dig(cron_job, "status", "lastScheduleTime"),
        "last_success": dig(cron_job, "status", "lastSuccessfulTime"),
        **scheduled_failure(snapshot, identity, cron_job),
    }


def _with_ca(config: str, path: str) -> str:
    """Return a client's configuration with that certificate file in place of those of a pod."""
    blocks = read_settings(config, "the client ConfigMap")
    return write_settings(
        {key: {**block, "cert": path} if dig(block, "cert") else block for key, block in blocks.items()}
    )


def report(
    client: Client, stores: list[Object], warnings: list[str], *, probing: bool, details: bool, strict: bool = False
) -> Object:
    """Return the result of `featurestore_info` for the described stores.

    It is a failure if one fails the probe, or with `strict` if one needs attention. Both read every registry.
    """
    if probing or strict or (details and len(stores) <= _MOST_DETAILED):
        stores = _detailed(client, stores, probing=probing, with_events=details and len(stores) == 1)
    server, now = client.connection.server, datetime.datetime.now(datetime.UTC)
    failures = _with_verdict(stores, FAILING, "has failed the probe")
    if strict and not failures:
        failures = [f"FeatureStore {cause}" for cause in needing_attention(stores, now, strict=True)]
    doubts = _with_verdict(stores, UNVERIFIED, "may or may not serve features")
    doubts += (
        f"FeatureStore {identity_in(it)}: its views may be stale, as {it['views_error']}"
        for it in stores
        if strict and it.get("views_unsupported")
    )
    if not stores and (probing or strict):
        failures = [f"{'probe' if probing else 'strict'}: {_NONE_FOUND}"]
    return {
        "changed": False,
        "server": server,
        "stores": stores,
        "summary": summary(server, stores, now, strict=strict),
        **filled(warnings=[*warnings, *doubts]),
        **({"failed": True, "msg": "\n".join(failures)} if failures else {}),
    }


def _detailed(client: Client, stores: list[Object], *, probing: bool, with_events: bool) -> list[Object]:
    snapshot = Snapshot(client, map(identity_in, stores))

    def look(store: Object) -> Object:
        found = look_inside(snapshot, identity_in(store), store, probing)
        return store | found | (_events(snapshot, store) if with_events else {})

    return concurrently(look, stores, _PROBES_AT_ONCE)


def _with_verdict(stores: list[Object], result: str, words: str) -> list[str]:
    found = (store for store in stores if dig(store, "probe", "result") == result)
    return [f"FeatureStore {identity_in(it)} {words}: {it['probe']['message']}" for it in found]


def _events(snapshot: Snapshot, store: Object) -> Object:
    try:
        with contained():
            return {"events": _recent_events(snapshot, identity_in(store), (Ref(**it) for it in store["children"]))}
    except FeastOpsError as error:
        return {"events_error": str(error)}


def _recent_events(snapshot: Snapshot, identity: Identity, children: Iterable[Ref]) -> list[Object]:
    """Return the newest events, oldest first. The routine steps of each pod's life are left out."""
    made = (ref for kind in ("ReplicaSet", "Job") for ref in snapshot.labelled(identity, kind))
    ours = {("FeatureStore", identity.name), *((ref.kind, ref.name) for ref in (*children, *made))}
    pods = {ref.name for ref in snapshot.labelled(identity, "Pod")}

    def is_ours(kind: str, name: str) -> bool:
        # A pod or a Job may be gone by now, but it was named after what made it.
        maker = name.rpartition("-")[0]
        if kind == "Pod":
            return name in pods or ("ReplicaSet", maker) in ours or is_ours("Job", maker)
        is_scheduled = kind == "Job" and ("CronJob", maker) in ours and name.rpartition("-")[2].isdigit()
        return is_scheduled or (kind, name) in ours

    entries = []
    for event in snapshot.list("Event", identity.namespace):
        kind, name = (dig(event, "involvedObject", key) or "" for key in ("kind", "name"))
        if is_ours(kind, name) and not _is_routine(event, kind):
            entries.append(_event_entry(event, f"{kind} {name}"))
    return sorted(entries, key=lambda entry: entry["time"])[-_MOST_EVENTS:]


def _is_routine(event: Object, kind: str) -> bool:
    """Say whether every pod has such an event. Feast takes seconds to start, so each fails its first startup probes."""
    is_starting = event.get("message", "").startswith("Startup probe failed")
    return kind in ("Pod", "ReplicaSet") and (event.get("type") != "Warning" or is_starting)


def _event_entry(event: Object, subject: str) -> Object:
    time = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return {
        "time": time or event["metadata"]["creationTimestamp"],
        "type": event.get("type", "Normal"),
        "reason": event.get("reason", ""),
        "object": subject,
        "message": mask(event.get("message", ""), set()),
        "count": dig(event, "series", "count") or event.get("count") or 1,
    }


_MARK = "# Written by feastops.k8s.featurestore_info, which may replace this file.\n"


def write_client_file(stores: list[Object], folder: str, *, external: bool, check_mode: bool) -> Object:
    """Return what that adds to the module's result."""
    if len(stores) != 1:
        raise InputError(f"dest: takes the file of one store, and {len(stores)} match; check name and namespace")
    store, path = stores[0], Path(folder, CLIENT_KEY).expanduser().absolute()
    title = f"FeatureStore {identity_in(store)}"
    if not store["client_config"]:
        raise InputError(f"dest: {title} has no configuration for clients yet; deploy it first")
    if not (config := store["external_client_config" if external else "client_config"]):
        raise InputError(f"external: {title} has no address outside the cluster; set spec.extensions.servers")
    try:
        before = path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
        if before and before != config and not before.startswith(_MARK):
            raise InputError(f"dest: {path} was not written by this module; move it away, or name another folder")
        if not check_mode and before != _MARK + config:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_MARK + config, encoding="utf-8")
    except OSError as error:
        raise InputError(f"dest: {path} cannot be written ({error.strerror}); name another folder") from error
    return {"changed": before != _MARK + config, "dest": str(path), "warnings": _warnings(title, config, external)}


def _warnings(title: str, config: str, external: bool) -> list[str]:
    blocks = read_settings(config, "the client ConfigMap")
    if "registry" not in blocks:
        return [f"{title}: Feast's SDK needs a registry server; set spec.services.registry.local.server: {{}}"]
    inside = [name for name, block in blocks.items() if external and ".svc.cluster.local" in str(block)]
    return [f"{title}: {name} has no address outside the cluster; set spec.extensions.servers" for name in inside]
