"""What each module does with its options. Importing this imports every library that the collection needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from pydantic import TypeAdapter

from .._cluster.client import Client
from .._cluster.connection import Connection
from .._commands import backup, deploy, info, job
from .._commands.info import report, write_client_file
from .._commands.job_request import Request
from .._commands.render import render_input
from .._data import Object, filled, present, without
from .._errors import FeastOpsError, InputError
from .._fleet.run import FleetOptions
from .._fleet.waves import read_waves
from .._folder.packing import pack_for
from .._input.documents import Document, load_documents
from .._input.parser import no_vault
from .._input.repository import Repository
from .._install.installing import Installer
from .._install.manifests import Installation, Shard
from .._kinds import STAGES
from .._reconcile.plan import Settings
from .._spec.defaults import Facts
from .._spec.manifest import with_folder
from .._spec.release import max_releases
from .._spec.scalars import DNS_LABEL, LABEL_VALUE, MAX_LABEL, NOT_A_NAME, fits_in_url
from .._spec.store import Identity
from .options import MANIFEST_OPTIONS, connection_options, fact_options, needs_repository
from .task import Task, unseen


def featurestore(task: Task) -> Object:
    params = task.params
    if params["from_cluster"]:
        if given := [name for name in (*MANIFEST_OPTIONS, "repository") if params[name]]:
            raise InputError(f"from_cluster takes its stores from custom resources; remove {' and '.join(given)}")
        if params["state"] == "absent":
            raise InputError("from_cluster cannot be combined with state: absent; delete the custom resource")
    elif option := next((name for name in ("label_selectors", "custom_resources") if params[name]), None):
        raise InputError(f"{option} only goes with from_cluster; set that, or remove {option}")
    if params["delete_data"] and params["state"] != "absent":
        raise InputError("delete_data only goes with state: absent; set that, or remove delete_data")
    waves, drives = read_waves(params["waves"]), params["wait"] is not False
    _check_fleet(params | {"waves": waves})
    named = [Identity(params["name"], "")] if params["name"] else []
    settings = Settings(
        **_input(task),
        facts=_facts(task),
        names=(*named, *_listed(params, "custom_resources")),
        namespace=params["namespace"],
        from_cluster=params["from_cluster"],
        labels=",".join(params["label_selectors"] or ()),
        absent=params["state"] == "absent",
        delete_data=params["delete_data"],
        upgrade=params["upgrade"],
        wait=bool(params["wait"]),
        drives=drives,
        max_releases=_max_releases(params, may_wait=drives or bool(waves) or task.check_mode),
        wait_timeout=params["wait_timeout"],
        check_mode=task.check_mode,
        diff=task.diff,
        progress=task.progress,
        fleet=params["fleet"] or "",
    )
    options = FleetOptions(waves, params["prune"], _why_not_serving if params["probe"] else None)
    stages = params["stages"] or (STAGES[1:] if params["plan"] else STAGES)
    return deploy.run(lambda: connect(task), settings, options, stages, params["plan"])


def _max_releases(params: Object, *, may_wait: bool) -> int:
    """Return the limit. With 0, a run that does not wait goes on with releases, and begins none."""
    most = params["max_releases"]
    most = max_releases(os.environ) if most is None else most
    if most < may_wait:
        raise InputError("max_releases: is too small; write 1 or more")
    return int(most)


def _why_not_serving(client: Client, stores: Sequence[Identity]) -> str:
    """Probe the stores, and return the cause for the first that fails."""
    described, _warnings = info.describe_stores(client, None, None, "", None, stores)
    return str(report(client, described, [], probing=True, details=False).get("msg", "")).partition("\n")[0]


def featurestore_render(task: Task) -> Object:
    params = task.params
    monitored = params["service_monitors"]
    facts = _facts(
        task,
        openshift=params["openshift"],
        http_routes=True,
        service_monitors=monitored,
        prometheus_rules=monitored,
        storage_class=params["default_storage_class"],
    )
    settings = Settings(**_input(task), facts=facts, namespace=params["namespace"])
    return render_input(settings, mask_secrets=params["mask_secrets"])


def featurestore_info(task: Task) -> Object:
    params = task.params
    with connect(task) as client:
        labels = ",".join(params["label_selectors"] or ())
        stores, warnings = info.describe_stores(
            client, params["name"], params["namespace"], labels, params["client_ca_path"], _listed(params, "names")
        )
        result = report(
            client, stores, warnings, probing=params["probe"], details=params["details"], strict=params["strict"]
        )
    if params["dest"]:
        written = write_client_file(stores, params["dest"], external=params["external"], check_mode=task.check_mode)
        result |= without(written, "warnings") | filled(warnings=[*result.get("warnings", ()), *written["warnings"]])
    return result | {"result": info.search(params["query"], stores)} if params["query"] else result


def featurestore_job(task: Task) -> Object:
    return _for_one_store(task, Request.of, job.run)


def featurestore_backup(task: Task) -> Object:
    return _for_one_store(task, backup.Request.of, backup.run)


def _for_one_store(task: Task, read: Callable[[Object], object], run: Callable[..., Object]) -> Object:
    """Check the options with `read`, and then run a command for the deployed store that they name."""
    params = task.params
    if not params["name"]:
        raise InputError("name: is required; give the name of a store that has been deployed")
    request = read(params)
    with connect(task) as client:
        identity = Identity(params["name"], params["namespace"] or client.connection.namespace)
        return run(client, identity, request, task.check_mode, task.progress)


def connect(task: Task) -> Client:
    """Open the connection. The options that name a store go into its URLs, so they are checked first."""
    for option in ("name", "namespace"):
        if not fits_in_url(task.params[option] or ""):
            raise InputError(f"{option}: {NOT_A_NAME}")
    options = connection_options(task.params)
    return Client(options, Connection(options, None if task.progress is unseen else task.progress))


def _listed(params: Object, option: str) -> tuple[Identity, ...]:
    """Return the stores that an option lists, each as name or as namespace/name."""
    names = []
    for position, entry in enumerate(params[option] or ()):
        namespace, _slash, name = entry.rpartition("/")
        if not (name and fits_in_url(name) and fits_in_url(namespace)):
            raise InputError(f"{option}[{position}]: is no store's name; write it as name or as namespace/name")
        names.append(Identity(name, namespace))
    if params[option] == []:
        raise InputError(f"{option}: is empty; name a store, or remove the option to take them all")
    return tuple(names)


def _input(task: Task) -> Object:
    """Return the settings `documents` and `folders`. What is packed depends on the stores, so those are read first."""
    params, sent = task.params, task.sent

    def read() -> list[Document]:
        if sent:
            found = [Document(**it) for it in sent["documents"]]
        else:
            found = load_documents(params, task.search, task.decrypt or no_vault)
        return list(map(with_folder, found)) if params["repository"] else found

    if not needs_repository(params):
        return {"documents": read}
    documents = read()
    if sent:
        folders = TypeAdapter(dict[str, Repository]).validate_python(sent["folders"])
    else:
        folders = pack_for(documents, params["repository"], task.search)
    return {"documents": lambda: documents, "folders": folders}


def _facts(task: Task, **cluster: bool) -> Facts:
    options: Object = {**fact_options(task.params), **cluster}
    if not DNS_LABEL.fullmatch(options["discovery_namespace"]):
        raise InputError("discovery_namespace: is not a namespace's name; use lower-case letters, digits and -")
    return Facts(**options)


def _check_fleet(params: Object) -> None:
    fleet = params["fleet"]
    for option in filter(params.get, ("fleet", "prune", "waves")):
        if params["from_cluster"]:
            raise InputError(f"{option} is for stores that are given as manifests; remove it, or remove from_cluster")
        if params["state"] == "absent" and option != "fleet":
            raise InputError(
                f"{option} only goes with state: present; remove it, as absent removes all that it is given"
            )
    if params["prune"] and not fleet:
        raise InputError(
            "prune needs fleet, which tells what may be removed; set that to a name for this input's stores"
        )
    if fleet and not LABEL_VALUE.fullmatch(fleet):
        raise InputError(
            f"fleet: cannot be a label's value; use up to {MAX_LABEL} letters, digits, -, _ and ., "
            "with a letter or digit at each end"
        )


def featurestore_operator(task: Task) -> Object:
    params, installation = task.params, _installation(task.params)
    failure = {}
    with connect(task) as client:
        installer = Installer(client, installation, task.check_mode, params["wait_timeout"])
        try:
            if params["state"] == "absent":
                installer.remove()
            else:
                installer.install(replace_crd=params["replace_crd"], wait=params["wait"])
        except FeastOpsError as error:
            failure = {"failed": True, "msg": str(error)}
    return {
        "changed": bool(installer.changes),
        "server": client.connection.server,
        "changes": installer.changes,
        "warnings": [*installer.notes, *client.transport.warnings],
        **failure,
    }


def _installation(params: Object) -> Installation:
    for option in ("name", "namespace"):
        if not DNS_LABEL.fullmatch(params[option]):
            raise InputError(f"{option}: is not a DNS label; use lower-case letters, digits and -")
    if params["workers"] < 1:
        raise InputError("workers: is too small; write 1 or more")
    if params["state"] == "present" and not params["image"]:
        raise InputError("image: is required; build the collection's Dockerfile, push it, and give its name")
    if params["state"] == "present" and params["namespace"] in (params["watch_namespaces"] or ()):
        raise InputError("watch_namespaces: holds the operator's own, where a store could borrow its rights; remove it")
    given = {name: params[name] for name in ("name", "namespace", "image", "workers", "pod", "resources")}
    return Installation(
        shard=Shard(tuple(sorted(set(params["watch_namespaces"] or ()))), ",".join(params["label_selectors"] or ())),
        env={name: str(value) for name, value in (params["env"] or {}).items()},
        **present(**given),
    )
