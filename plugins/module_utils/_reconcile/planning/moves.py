"""Tells what an edit does to a store's data: what a restart loses, and what does not follow to another database."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from ..._data import Object, dig, without
from ..._kinds import Ref
from ..._live.templates import as_deployed, has_default_claim
from ..._render.server_config import KEY_SERIALIZATION, config_in, config_secret_name
from ..._spec.sharing import TITLES, located, places
from ..._spec.store import DATA_VOLUME, Place, Store
from ..resolve import Rendered
from ..steps import Step, UpdateDeployment

_ADDRESS = (
    "type", "registry_type", "path", "connection_string", "host", "hosts", "port", "url", "endpoint_url", "account",
    "project_id", "region", "instance", "database", "db_schema", "schema", "keyspace", "namespace",
    "table_name_template",
)  # fmt: skip
_USUAL_PORTS = ("5432", "3306")
_DEFAULTS = (*(("port", it) for it in _USUAL_PORTS), ("db_schema", "public"))
_START = " -e featurestore_start=<the date of your oldest data>"
_STORES = {"registry": "registry", "online_store": "online store"}
_WITH_FIXED_KEYS = ("mysql", "hazelcast", "singlestore")


def running(store: Store, live: dict[Ref, Object]) -> Store:
    """Return the deployed store with the places of its running pods' data. For the Go operator's, the spec tells."""
    if not (servers := live.get(Ref("Deployment", store.id.namespace, store.id.child()))):
        return store
    store, config = as_deployed(replace(store, places={}), servers), _config(servers, live.get)
    return located(store, config) if config else store


def restarts(steps: Iterable[Step], deployed: Store) -> Iterator[str]:
    """Yield a note for each Deployment whose pods restart, with the data that they lose."""
    for step in steps:
        if isinstance(step, UpdateDeployment) and step.restarts:
            lost = _lost(deployed) if step.ref.name == deployed.id.child() else []
            loss = f", and lose what they keep in an emptyDir: {' and '.join(lost)}" if lost else ""
            yield f"the pods of {step.ref} restart{loss}"


def warnings(rendered: Rendered, deployed: Store, live: dict[Ref, Object]) -> Iterator[str]:
    """Yield a warning if the edit points the store at another registry or online store, or at other keys."""
    store, wanted = rendered.store, {Ref.of(item): item for item in rendered.objects}
    ref = Ref("Deployment", store.id.namespace, store.id.child())
    if rendered.held or ref not in live or _inputs(live[ref]) == _inputs(wanted[ref]):
        return
    old, new = (_addresses(it[ref], it.get) for it in (live, wanted))
    moved = [name for name in old if old[name] != new.get(name)]
    if old and "online store" not in moved and TITLES["online"] not in _lost(deployed):
        yield from _other_keys(store, *(_config(it[ref], it.get) or {} for it in (live, wanted)))
    # A release fills an online store that has moved, from the marks in the registry.
    if moved == ["online store"] and (store.release or not store.online):
        return
    if moved == ["online store"] and store.remote_registry:
        yield (
            "this edit points it at another online store, and the data does not follow; once it is deployed, run\n"
            f"    ansible-playbook feastops.k8s.materialize {_which(store)}{_START}"
        )
        return
    if moved:
        remedy = _remedy(store, is_lost=TITLES["registry"] in _lost(deployed))
        yield f"this edit points it at another {' and '.join(moved)}, and the data does not follow; {remedy}"


def _other_keys(store: Store, old: Object, new: Object) -> Iterator[str]:
    [(setting, default)] = KEY_SERIALIZATION.items()
    before, after = old.get(setting, default), new.get(setting, default)
    if before != after and dig(new, "online_store", "type") not in _WITH_FIXED_KEYS:
        remedy = "the release fills the views anew, without the values that were pushed"
        if not store.release:
            remedy = "to keep them leave that as it was, or else use an empty online store and materialize in full"
        yield f"this edit changes {setting} to {after}, so rows that were written with {before} read as null; {remedy}"


def _lost(deployed: Store) -> list[str]:
    """Name the stores whose data goes with the running pods."""
    return [title for role, title in TITLES.items() if places(deployed)[role] is Place.EMPTY_DIR]


def _config(deployment: Object, get: Callable[[Ref], Object | None]) -> Object | None:
    name = config_secret_name(deployment)
    return config_in(get(Ref("Secret", deployment["metadata"]["namespace"], name))) if name else None


def _which(store: Store) -> str:
    return f"-e featurestore_name={store.id.name} -e featurestore_namespace={store.id.namespace}"


def _remedy(store: Store, *, is_lost: bool) -> str:
    """Return the commands. `is_lost` is whether the old registry goes with the old pod."""
    late = "only restore, as the old registry has gone with its pod" if is_lost else "first go back to the old spec"
    if store.remote_registry:
        return "run feastops.k8s.backup on the store that had the registry, and feastops.k8s.restore on the new one"
    return f"to move it, run these in order (if the edit is deployed already, {late}):\n" + commands(
        store, "with this edit"
    )


def commands(store: Store, deploying: str) -> str:
    """Return the lines that take a store's data through a deploy. `deploying` says what that is to have."""
    which, file = _which(store), f"{store.id.namespace}.{store.id.name}.json"
    return (
        f"    ansible-playbook feastops.k8s.backup {which} -e featurestore_dest={file}\n"
        f"    ansible-playbook feastops.k8s.deploy, {deploying}\n"
        f"    ansible-playbook feastops.k8s.restore {which} -e featurestore_src={file}"
        + (_START if store.online else "")
    )


def _inputs(deployment: Object) -> tuple[object, ...]:
    """Return what decides where the data is, without reading the configuration."""
    return config_secret_name(deployment), _claims(deployment)


def _addresses(deployment: Object, get: Callable[[Ref], Object | None]) -> dict[str, object]:
    """Return where each store's data is, or nothing if the configuration is not in a Secret of ours."""
    config, claims, namespace = _config(deployment, get), _claims(deployment), deployment["metadata"]["namespace"]
    return {title: _address(config.get(key), claims, namespace) for key, title in _STORES.items()} if config else {}


def _address(settings: object, claims: dict[str, str], namespace: str) -> object:
    block = settings if isinstance(settings, dict) else {"path": settings}
    found = {key: _shortest(str(block[key]), namespace) for key in _ADDRESS if block.get(key)}
    found = {key: value for key, value in found.items() if (key, value) not in _DEFAULTS}
    if found.get("registry_type") == "remote":  # Its port changes with TLS.
        return found.get("path", "").partition(":")[0]
    path = PurePosixPath(found.get("path", ""))
    for mount in sorted(claims, reverse=True):
        if path.is_relative_to(mount):
            return found | {"path": (claims[mount], path.relative_to(mount))}
    return found


def _shortest(text: str, namespace: str) -> str:
    """Leave out what does not move the data: a login, a driver, its usual port, options and the own namespace."""
    text = re.sub(r"^(\w+)(\+\w+)?://(.*@)?([^?]*).*", r"\1://\4", text)
    text = re.sub(rf":({'|'.join(_USUAL_PORTS)})(?=/)", "", text)
    text = re.sub(rf"^((\w+://)?[\w-]+)\.{namespace}(\.svc(\.cluster\.local)?)?(?![\w.-])", r"\1", text)
    return ",".join(part for part in text.split(",") if "=" not in part or re.match("db=[^0]", part))


def _claims(deployment: Object) -> dict[str, str]:
    """Return the claims that the servers mount, by path. A store that gets its default claim has not been moved."""
    pod = deployment["spec"]["template"]["spec"]
    names = {it["name"]: dig(it, "persistentVolumeClaim", "claimName") for it in pod.get("volumes", ())}
    names = without(names, DATA_VOLUME) if has_default_claim(deployment) else names
    mounts = (mount for container in pod["containers"] for mount in container.get("volumeMounts", ()))
    return {mount["mountPath"]: names[mount["name"]] for mount in mounts if names.get(mount["name"])}
