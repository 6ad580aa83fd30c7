"""Tells what an edit does to a running store: to Feast's settings, to its data and to its callers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from ..._data import Object, dig, leaves, without
from ..._errors import Path, Problem, SpecError, spell
from ..._input.settings_text import is_credential
from ..._kinds import Ref
from ..._live import takeover, templates
from ..._live.metadata import annotation
from ..._live.owners import servers_ref
from ..._live.pods import waiting_for
from ..._live.status import Status
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._render.server_config import KEY_SERIALIZATION, config_in, config_secret_name
from ..._spec import launcher
from ..._spec.feast_versions import CHANGES, server_image, spelt
from ..._spec.sharing import TITLES, in_empty_dir, located, places
from ..._spec.store import DATA_VOLUME, EPHEMERAL, Place, Store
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
_GRANT = "list them in spec.extensions.access, which restarts no pod"

_CHOICE = re.compile(r"project|provider|sslmode|(.*_)?(type|mode|region)")
_AMOUNT = re.compile(r"(max|min)_.*|(.*_)?(ms|seconds|hours|days|ttl|timeout|size|workers|retries|port|version)")
_WORD, _NUMBER = re.compile(r"[\w.-]{1,64}", re.ASCII), re.compile(r"-?[0-9.]{1,12}")


@dataclass(frozen=True, repr=False)
class _Servers:
    """The servers' Deployment among a store's objects, which are either the live or the wanted ones."""

    ref: Ref
    objects: dict[Ref, Object]

    @property
    def deployment(self) -> Object:
        return self.objects[self.ref]

    @property
    def secret(self) -> str:
        return config_secret_name(self.deployment) or ""

    @cached_property
    def config(self) -> Object:
        """The configuration, which is empty if it is not in a Secret of ours."""
        return config_in(self.objects.get(Ref("Secret", self.ref.namespace, self.secret))) or {}

    @property
    def claims(self) -> dict[str, str]:
        """The claims that are mounted, by path. A store that gets its default claim has not been moved."""
        pod = self.deployment["spec"]["template"]["spec"]
        names = {it["name"]: dig(it, "persistentVolumeClaim", "claimName") for it in pod.get("volumes", ())}
        names = without(names, DATA_VOLUME) if templates.has_default_claim(self.deployment) else names
        mounts = (mount for container in pod["containers"] for mount in container.get("volumeMounts", ()))
        return {mount["mountPath"]: names[mount["name"]] for mount in mounts if names.get(mount["name"])}

    def address(self, key: str) -> object:
        """Return where the data of that block of the configuration is, or None if there is no configuration."""
        if not self.config:
            return None
        block = settings if isinstance(settings := self.config.get(key), dict) else {"path": settings}
        found = {it: _shortest(str(block[it]), self.ref.namespace) for it in _ADDRESS if block.get(it)}
        found = {it: value for it, value in found.items() if (it, value) not in _DEFAULTS}
        if found.get("registry_type") == "remote":  # Its port changes with TLS.
            return found.get("path", "").partition(":")[0]
        path = PurePosixPath(found.get("path", ""))
        for mount, claim in sorted(self.claims.items(), reverse=True):
            if path.is_relative_to(mount):
                return found | {"path": (claim, path.relative_to(mount))}
        return found


class Edit:
    """The way from a store's live objects to the rendered ones. A configuration is read only if it may differ."""

    def __init__(self, rendered: Rendered, status: Status, live: dict[Ref, Object]) -> None:
        self._store, self._held, self._status = rendered.store, rendered.held, status
        self._old, self._new = (_Servers(servers_ref(rendered.store.id), it) for it in (live, rendered.by_ref))

    @cached_property
    def _deployed(self) -> Store:
        """The deployed store with the places of its running pods' data. For the Go operator's, the spec tells."""
        store = self._status.store(self._store.id) or self._store
        store = templates.as_deployed(replace(store, places={}), self._old.deployment)
        return located(store, self._old.config) if self._old.config else store

    @property
    def _lost(self) -> list[str]:
        """The titles of the stores whose data goes with the running pods."""
        return [title for role, title in TITLES.items() if places(self._deployed)[role] is Place.EMPTY_DIR]

    def settings(self) -> list[str]:
        """Return a line for each of Feast's settings that changes."""
        old, new = self._old, self._new
        if old.secret == new.secret or not (old.config and new.config):
            return []
        return list(differences(old.config, new.config)) or ["only credentials, or the values behind variables, change"]

    def restarts(self, steps: Iterable[Step]) -> Iterator[str]:
        """Yield a note for each Deployment whose pods restart, with the data that they lose."""
        for step in steps:
            if isinstance(step, UpdateDeployment) and step.restarts:
                lost = self._lost if step.ref == self._old.ref else []
                loss = f", and lose what they keep in an emptyDir: {' and '.join(lost)}" if lost else ""
                yield f"the pods of {step.ref} restart{loss}"

    def refuse_loss(self, snapshot: Snapshot) -> None:
        """Fail a store whose pods are to be replaced, if a ready one has data that nobody has said may go."""
        store, deployed, servers = self._store, self._deployed, self._old.deployment
        if store.ephemeral or (deployed.has_demo and not deployed.registry_server) or not in_empty_dir(deployed):
            return
        ready = [pod for pod in workloads.all_pods(snapshot, store.id, servers) if not waiting_for(pod)]
        # Pods of an early Go operator lack the label by which we find them.
        made_from = ready or [templates.of(servers)] * (dig(servers, "status", "readyReplicas") or 0)
        if any(annotation(it, EPHEMERAL) != "true" for it in made_from):
            text = (
                f"this rollout would discard {in_empty_dir(deployed)}, which the running pod keeps in an emptyDir. "
                f'If that data may go, set the annotation {EPHEMERAL}: "true". {_how_to_keep(store, servers)}'
            )
            raise SpecError([Problem((), text)])

    def moves(self) -> Iterator[str]:
        """Yield a warning if the edit points the store at another registry or online store, or at other keys."""
        store, old, new = self._store, self._old, self._new
        is_same = old.ref not in old.objects or (old.secret, old.claims) == (new.secret, new.claims)
        if self._held or is_same or not old.config:
            return
        moved = [title for key, title in _STORES.items() if old.address(key) != new.address(key)]
        if "online store" not in moved and TITLES["online"] not in self._lost:
            yield from _other_keys(store, old.config, new.config)
        # A release fills an online store that has moved, from the marks in the registry.
        if not moved or (moved == ["online store"] and (store.release or not store.online)):
            return
        remedy = _how_to_move(store, moved, is_lost=TITLES["registry"] in self._lost)
        yield f"this edit points it at another {' and '.join(moved)}, and the data does not follow; {remedy}"


def notes_for_callers(rendered: Rendered, servers: Object) -> Iterator[str]:
    if rendered.held and launcher.has_gate(rendered.store) and launcher.lacks_gate(servers):
        yield f"once it is upgraded, callers from other namespaces need access; before that, {_GRANT}"


def warnings_for_callers(rendered: Rendered, servers: Object) -> Iterator[str]:
    """Yield what new pods change for the store's callers, who could otherwise fail while the store is Ready."""
    if rendered.held:
        return
    if launcher.has_gate(rendered.store) and launcher.lacks_gate(servers) and not rendered.store.extensions.access:
        yield f"unless its project has permissions, its new pods refuse callers from other namespaces; {_GRANT}"
    before, after = (rendered.facts.version_in(server_image(it)) for it in (servers, rendered.servers))
    for version, change in CHANGES.items():
        if before and after and before < version <= after:
            yield f"its Feast goes from {spelt(before)} to {spelt(after)}. From {spelt(version)} on: {change}"


def differences(old: Object, new: Object) -> Iterator[str]:
    """Yield a line for each setting that differs, which anyone may read.

    Any setting may have come from a Secret, and no list of credentials' names is complete. So a value is shown only if
    its key is known to tune Feast. Of any other, such as an address or a login, a line says only that it changes.
    """
    before, after = ({path: value for path, value in leaves(it) if value is not None} for it in (old, new))
    for path in (it for it in before | after if before.get(it) != after.get(it)):
        was, becomes = _shown(path, before.get(path)), _shown(path, after.get(path))
        # A key that is no word may be a password on a line that was mistyped.
        name = spell(tuple(step if _WORD.fullmatch(str(step)) else "?" for step in path))
        if was and becomes:
            yield f"{name}: {was} -> {becomes}"
        else:
            yield f"{name}: {'removed' if path not in after else 'changed' if path in before else 'added'}"


def _shown(path: Path, value: object) -> str:
    """Return the value as text, or nothing if it could be secret."""
    key, text = str(path[-1]), str(value)
    if value is None:
        return "not set"
    if any(is_credential(str(step)) for step in path):
        return ""
    if isinstance(value, bool):
        return text.lower()
    is_choice = _CHOICE.fullmatch(key) and _WORD.fullmatch(text)
    return text if is_choice or (_AMOUNT.fullmatch(key) and _NUMBER.fullmatch(text)) else ""


def _shortest(text: str, namespace: str) -> str:
    """Leave out what does not move the data: a login, a driver, its usual port, options and the own namespace."""
    text = re.sub(r"^(\w+)(\+\w+)?://(.*@)?([^?]*).*", r"\1://\4", text)
    text = re.sub(rf":({'|'.join(_USUAL_PORTS)})(?=/)", "", text)
    text = re.sub(rf"^((\w+://)?[\w-]+)\.{namespace}(\.svc(\.cluster\.local)?)?(?![\w.-])", r"\1", text)
    return ",".join(part for part in text.split(",") if "=" not in part or re.match("db=[^0]", part))


def _other_keys(store: Store, old: Object, new: Object) -> Iterator[str]:
    [(setting, default)] = KEY_SERIALIZATION.items()
    before, after = old.get(setting, default), new.get(setting, default)
    if before != after and dig(new, "online_store", "type") not in _WITH_FIXED_KEYS:
        remedy = "the release fills the views anew, without the values that were pushed"
        if not store.release:
            remedy = "to keep them leave that as it was, or else use an empty online store and materialize in full"
        yield f"this edit changes {setting} to {after}, so rows that were written with {before} read as null; {remedy}"


def _how_to_move(store: Store, moved: list[str], *, is_lost: bool) -> str:
    """Return the commands. `is_lost` is whether the old registry goes with the old pod."""
    if store.remote_registry and moved == ["online store"]:
        return f"once it is deployed, run\n    ansible-playbook feastops.k8s.materialize {_which(store)}{_START}"
    if store.remote_registry:
        return "run feastops.k8s.backup on the store that had the registry, and feastops.k8s.restore on the new one"
    late = "only restore, as the old registry has gone with its pod" if is_lost else "first go back to the old spec"
    commands = _commands(store, "with this edit")
    return f"to move it, run these in order (if the edit is deployed already, {late}):\n{commands}"


def _how_to_keep(store: Store, servers: Object) -> str:
    deploying = "with that annotation, and with a database or persistence.file.pvc"
    if store.has_default_claim and not in_empty_dir(store):
        deploying += "; or else once with it and once without, for a claim of the default class"
    if takeover.literal_configs(servers):  # Backups need a Deployment of ours.
        return (
            f"To keep it, copy its files out of the pod with kubectl cp, deploy {deploying}, and copy them into the "
            "new pod, or materialize again"
        )
    return f"To keep the definitions, and load the values again, run:\n{_commands(store, deploying)}"


def _commands(store: Store, deploying: str) -> str:
    """Return the lines that take a store's data through a deploy. `deploying` says what that is to have."""
    which, file, start = _which(store), f"{store.id.namespace}.{store.id.name}.json", _START if store.online else ""
    return (
        f"    ansible-playbook feastops.k8s.backup {which} -e featurestore_dest={file}\n"
        f"    ansible-playbook feastops.k8s.deploy, {deploying}\n"
        f"    ansible-playbook feastops.k8s.restore {which} -e featurestore_src={file}{start}"
    )


def _which(store: Store) -> str:
    return f"-e featurestore_name={store.id.name} -e featurestore_namespace={store.id.namespace}"
