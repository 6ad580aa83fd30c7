"""One call of a module, in the same shape whether it runs in the controller's process or on another host.

A module is shipped without requirements.txt, so the libraries that it needs are listed here too.
"""

from __future__ import annotations

import base64
import functools
import importlib.metadata
import json
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._data import Object
from .._errors import FeastOpsError
from .._shipped import Shipped, receive, shipped

REQUIREMENTS = (
    "jmespath>=1.0",
    "kubernetes>=33.1",
    "pydantic>=2.7,<3",
    "PyYAML>=6.0",
    "urllib3>=2.2",
    "websocket-client>=1.8",
)

SEALED = "sealed"
"""The option in which the action plugin sends all the others to another host."""

FROM_VARIABLES = "from_variables"
"""The option that tells the action plugin to take the others from the role's variables."""

ACTION_SPEC: Object = {
    SEALED: {"type": "str", "no_log": True},
    FROM_VARIABLES: {"type": "str", "choices": ["all", "connection"]},
}
"""The options that every module has for its action plugin's sake."""


@functools.cache
def missing_libraries() -> list[str]:
    """Return each requirement that is not installed, or is installed in a version that we do not support."""
    return [it for it in REQUIREMENTS if not _is_met(it)]


def _is_met(requirement: str) -> bool:
    name, _separator, bounds = requirement.partition(">=")
    lowest, _separator, limit = bounds.partition(",<")
    try:
        installed = _numbers(importlib.metadata.version(name))
    except importlib.metadata.PackageNotFoundError:
        return False
    return _numbers(lowest) <= installed and (not limit or installed < _numbers(limit))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)]


def unseen(_line: str) -> None:
    """Take the progress of a task that cannot show any, as on another host."""


@dataclass(frozen=True, repr=False)
class Task:
    """The options and modes of one call."""

    params: Object
    check_mode: bool
    diff: bool
    progress: Callable[[str], None] = unseen
    search: Sequence[Path] = (Path(),)
    """The folders in which a relative path is looked for."""
    decrypt: Callable[[str], bytes] | None = None
    sent: Object | None = None
    """On another host, the `documents` that the controller has read and the `folders` that it has packed."""


@dataclass(frozen=True)
class Module:
    """A module's options and its work. `run` imports the libraries itself, so that a missing one can be reported."""

    run: Callable[[Task], Object]
    argument_spec: Object

    def result(self, task: Task) -> Object:
        """Run the task and return its result. This is the one place where an error becomes a failure."""
        if missing := missing_libraries():
            command = f"python -m pip install {shlex.join(REQUIREMENTS)}"
            return {
                "failed": True,
                "msg": f"{missing_required_lib(', '.join(missing))} To install them: {command}",
            }
        try:
            return self.run(task)
        except FeastOpsError as error:
            return {"failed": True, "changed": False, "msg": str(error)}

    def main(self) -> None:
        # What is required has been checked on the controller, if the options are sealed.
        module = AnsibleModule(argument_spec=self.argument_spec | ACTION_SPEC, supports_check_mode=True)
        params, sent = module.params, None
        if params[SEALED]:
            params, sent, files = json.loads(base64.b64decode(params[SEALED]))
            receive(Shipped(**files))
        result = self.result(Task(params, module.check_mode, module._diff, sent=sent))
        for warning in result.pop("warnings", ()):
            module.warn(warning)
        if result.pop("failed", False):
            module.fail_json(**result)
        module.exit_json(**result)


def seal(params: Object, sent: Object | None = None) -> Object:
    """Pack the options, the input and the collection's own files into one opaque `no_log` value.

    With `no_log` on the parts, a password `feast` would be starred out of every name.
    """
    text = json.dumps([params, sent, shipped()], default=asdict)
    return {SEALED: base64.b64encode(text.encode()).decode()}
