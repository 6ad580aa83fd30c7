"""What the module `featurestore_operator` does with its options."""

from __future__ import annotations

from .._cluster.client import Client
from .._data import Object, present
from .._errors import FeastOpsError, InputError
from .._install.installing import Installer
from .._install.manifests import Installation, Shard
from .._spec.names import DNS_LABEL
from .options import connection_options
from .task import Task


def featurestore_operator(task: Task) -> Object:
    params, installation = task.params, _installation(task.params)
    failure = {}
    with Client(connection_options(params)) as client:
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
