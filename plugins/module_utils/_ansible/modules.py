"""Each module's options. They are here because the action plugins need them too."""

from __future__ import annotations

from collections.abc import Callable

from .._data import Object
from .._stages import STAGES
from .options import CONNECTION, INPUT
from .task import Module, Task


def _run(name: str) -> Callable[[Task], Object]:
    def run(task: Task) -> Object:
        from . import runs

        result: Object = getattr(runs, name)(task)
        return result

    return run


FEATURESTORE = Module(
    {
        **CONNECTION,
        **INPUT,
        "from_cluster": {"type": "bool", "default": False},
        "custom_resources": {"type": "list", "elements": "str"},
        "label_selectors": {"type": "list", "elements": "str"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "wait": {"type": "bool"},
        "max_releases": {"type": "int"},
        "wait_timeout": {"type": "int", "default": 600},
        "delete_data": {"type": "bool", "default": False},
        "upgrade": {"type": "bool", "default": False},
        "fleet": {"type": "str"},
        "prune": {"type": "bool", "default": False},
        "probe": {"type": "bool", "default": False},
        "waves": {"type": "raw"},
        "stages": {"type": "list", "elements": "str", "choices": list(STAGES)},
        "plan": {"type": "str"},
    },
    _run("featurestore"),
)

FEATURESTORE_RENDER = Module(
    {
        **INPUT,
        "openshift": {"type": "bool", "default": False},
        "service_monitors": {"type": "bool", "default": False},
        "default_storage_class": {"type": "bool", "default": False},
        "mask_secrets": {"type": "bool", "default": True},
    },
    _run("featurestore_render"),
)

FEATURESTORE_INFO = Module(
    {
        **CONNECTION,
        "name": {"type": "str"},
        "namespace": {"type": "str"},
        "label_selectors": {"type": "list", "elements": "str"},
        "names": {"type": "list", "elements": "str"},
        "probe": {"type": "bool", "default": False},
        "details": {"type": "bool", "default": False},
        "strict": {"type": "bool", "default": False},
        "client_ca_path": {"type": "str"},
        "dest": {"type": "path"},
        "external": {"type": "bool", "default": False},
        "query": {"type": "str"},
    },
    _run("featurestore_info"),
)

FEATURESTORE_JOB = Module(
    {
        **CONNECTION,
        "name": {"type": "str"},
        "namespace": {"type": "str"},
        "command": {"type": "str", "choices": ["apply", "plan", "materialize", "materialize-incremental"]},
        "arguments": {"type": "list", "elements": "str"},
        "start": {"type": "str"},
        "end": {"type": "str"},
        "views": {"type": "list", "elements": "str"},
        "git_ref": {"type": "str"},
        "resources": {"type": "dict"},
        "deadline": {"type": "int", "default": 3600},
        "keep_failed": {"type": "int", "default": 3600},
        "allow_scaffold": {"type": "bool", "default": False},
        "allow_deletion": {"type": "list", "elements": "str", "default": []},
    },
    _run("featurestore_job"),
)

FEATURESTORE_BACKUP = Module(
    {
        **CONNECTION,
        "name": {"type": "str"},
        "namespace": {"type": "str"},
        "action": {"type": "str", "choices": ["take", "list", "restore"], "default": "take"},
        "dest": {"type": "str"},
        "src": {"type": "str"},
        "backup": {"type": "str"},
        "start": {"type": "str"},
        "allow_rebuild": {"type": "list", "elements": "str", "default": []},
        "deadline": {"type": "int", "default": 3600},
    },
    _run("featurestore_backup"),
)


FEATURESTORE_OPERATOR = Module(
    {
        **CONNECTION,
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "name": {"type": "str", "default": "feast-ansible-operator"},
        "namespace": {"type": "str", "default": "feast-operator-system"},
        "image": {"type": "str"},
        "workers": {"type": "int", "default": 2},
        "watch_namespaces": {"type": "list", "elements": "str"},
        "label_selectors": {"type": "list", "elements": "str"},
        "env": {"type": "dict"},
        "resources": {"type": "dict"},
        "pod": {"type": "dict"},
        "replace_crd": {"type": "bool", "default": False},
        "wait": {"type": "bool", "default": True},
        "wait_timeout": {"type": "int", "default": 300},
    },
    _run("featurestore_operator"),
)
