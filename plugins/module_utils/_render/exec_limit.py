"""Refuses a pod that could never start, because Linux would not pass one of its variables or arguments to a process."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator

from .._data import Object, dig
from .._errors import Problem, SpecError
from .extensions.common import pod_templates
from .server_config import CONFIG_KEY

MAX_BYTES = 128 * 1024 - 1
"""Of one argument, or of one variable with its name and `=`. Linux's MAX_ARG_STRLEN counts a closing null too."""

_TOO_LARGE = "and Linux starts no process with one of 128 KiB or more"
_USE_A_FILE = "put the content in a Secret or ConfigMap, mount that through services.volumes, and give the file's path"


def check_exec_limit(objects: list[Object]) -> None:
    """Raise SpecError if a container of a store's rendered objects has a variable or an argument that is too large."""
    configs = {item["metadata"]["name"]: dig(item, "data", CONFIG_KEY) for item in objects if item["kind"] == "Secret"}
    problems = [
        Problem(("spec",), text)
        for item in objects
        for template in pod_templates([item])
        for container in (*template["spec"].get("initContainers", ()), *template["spec"]["containers"])
        for text in _faults(container, f"{item['kind']} {item['metadata']['name']}", configs)
    ]
    if problems:
        raise SpecError(problems)


def _faults(container: Object, workload: str, configs: dict[str, str]) -> Iterator[str]:
    for variable in container.get("env", ()):
        name = variable["name"]
        if stored := configs.get(dig(variable, "valueFrom", "secretKeyRef", "name")):
            value = base64.b64decode(stored).decode()
            if (size := _size(f"{name}={value}")) > MAX_BYTES:
                yield (
                    f"the feature_store.yaml of {workload} becomes a variable of {size:,} bytes, {_TOO_LARGE}; "
                    f"shorten its largest block, {_largest_block(value)}: {_USE_A_FILE}"
                )
        elif (size := _size(f"{name}={variable.get('value', '')}")) > MAX_BYTES:
            yield f"the variable {name} of {workload} takes {size:,} bytes, {_TOO_LARGE}; {_USE_A_FILE}"
    for argument in (*container.get("command", ()), *container.get("args", ())):
        if (size := _size(argument)) > MAX_BYTES:
            place = f"the container {container['name']} of {workload}"
            yield f"{place} has an argument of {size:,} bytes, {_TOO_LARGE}; {_USE_A_FILE}"


def _size(text: str) -> int:
    """Return the bytes that a process gets. The kubelet turns `$$` into `$`."""
    return len(text.encode()) - text.count("$$")


def _largest_block(encoded_config: str) -> str:
    """Return the top-level key with the most text under it. Those keys are Feast's own, and never from a Secret."""
    blocks: list[str] = re.split(r"\n(?=\w)", base64.b64decode(encoded_config).decode())
    return max(blocks, key=len).partition(":")[0]
