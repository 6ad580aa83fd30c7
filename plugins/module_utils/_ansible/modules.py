"""Each module's options. They are here because the action plugins need them too."""

from __future__ import annotations

from collections.abc import Callable

from .._data import Object
from .._kinds import STAGES
from .options import CONNECTION, INPUT, alike
from .task import Module, Task


def _run(name: str) -> Callable[[Task], Object]:
    def run(task: Task) -> Object:
        from . import runs

        result: Object = getattr(runs, name)(task)
        return result

    return run


_STATE = alike("state", type="str", choices=["present", "absent"], default="present")

FEATURESTORE = Module(
    _run("featurestore"),
    CONNECTION
    | INPUT
    | alike("fleet", "plan", type="str")
    | alike("from_cluster", "delete_data", "upgrade", "prune", "probe", type="bool", default=False)
    | alike("custom_resources", "label_selectors", type="list", elements="str")
    | alike("stages", type="list", elements="str", choices=list(STAGES))
    | _STATE
    | alike("wait", type="bool")
    | alike("wait_timeout", type="int", default=600)
    | alike("max_releases", type="int")
    | alike("waves", type="raw"),
)

FEATURESTORE_RENDER = Module(
    _run("featurestore_render"),
    INPUT
    | alike("openshift", "service_monitors", "default_storage_class", type="bool", default=False)
    | alike("mask_secrets", type="bool", default=True),
)

FEATURESTORE_INFO = Module(
    _run("featurestore_info"),
    CONNECTION
    | alike("name", "namespace", "client_ca_path", "query", type="str")
    | alike("label_selectors", "names", type="list", elements="str")
    | alike("probe", "details", "strict", "external", type="bool", default=False)
    | alike("dest", type="path"),
)

FEATURESTORE_JOB = Module(
    _run("featurestore_job"),
    CONNECTION
    | alike("name", "namespace", "start", "end", "git_ref", type="str")
    | alike("command", type="str", choices=["apply", "plan", "materialize", "materialize-incremental"])
    | alike("arguments", "views", type="list", elements="str")
    | alike("resources", type="dict")
    | alike("deadline", "keep_failed", type="int", default=3600)
    | alike("allow_scaffold", type="bool", default=False)
    | alike("allow_deletion", type="list", elements="str", default=[]),
)

FEATURESTORE_BACKUP = Module(
    _run("featurestore_backup"),
    CONNECTION
    | alike("name", "namespace", "dest", "src", "backup", "start", type="str")
    | alike("action", type="str", choices=["take", "list", "restore"], default="take")
    | alike("allow_rebuild", type="list", elements="str", default=[])
    | alike("deadline", type="int", default=3600),
)

FEATURESTORE_OPERATOR = Module(
    _run("featurestore_operator"),
    CONNECTION
    | _STATE
    | alike("name", type="str", default="feast-ansible-operator")
    | alike("namespace", type="str", default="feast-operator-system")
    | alike("image", type="str")
    | alike("workers", type="int", default=2)
    | alike("watch_namespaces", "label_selectors", type="list", elements="str")
    | alike("env", "resources", "pod", type="dict")
    | alike("replace_crd", type="bool", default=False)
    | alike("wait", type="bool", default=True)
    | alike("wait_timeout", type="int", default=300),
)
