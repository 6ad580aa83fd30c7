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
from collections.abc import Callable
from dataclasses import asdict, dataclass

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._data import Object
from .._errors import FeastOpsError
from .._shipped import Shipped, receive, shipped
from .options import SEALED, SEALED_SPEC

REQUIREMENTS = (
    "jmespath>=1.0",
    "kubernetes>=33.1",
    "pydantic>=2.7,<3",
    "PyYAML>=6.0",
    "urllib3>=2.2",
    "websocket-client>=1.8",
)
INSTALL_COMMAND = f"python -m pip install {shlex.join(REQUIREMENTS)}"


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


FROM_VARIABLES = "from_variables"
"""The option that tells the action plugin to take the others from the role's variables."""

ACTION_SPEC: Object = {**SEALED_SPEC, FROM_VARIABLES: {"type": "str", "choices": ["all", "connection"]}}
"""The options that every module has for its action plugin's sake."""


def unseen(_line: str) -> None:
    """Take the progress of a task that cannot show any, as on another host."""


@dataclass(frozen=True, repr=False)
class Task:
    """The options and modes of one call."""

    params: Object
    check_mode: bool
    diff: bool
    documents: Callable[[], list[Object]] | None = None
    """The input as the controller has read it. Without it, `src` is read on this host."""
    repository: Callable[[list[Object]], Object] | None = None
    """The folder of the option `repository`, as the controller has packed it for those documents."""
    progress: Callable[[str], None] = unseen


@dataclass(frozen=True)
class Module:
    """A module's options and its work. `run` imports the libraries itself, so that a missing one can be reported."""

    argument_spec: Object
    run: Callable[[Task], Object]

    def result(self, task: Task) -> Object:
        """Run the task and return its result. This is the one place where an error becomes a failure."""
        if missing := missing_libraries():
            problem = missing_required_lib(", ".join(missing))
            return {"failed": True, "msg": f"{problem} To install them: {INSTALL_COMMAND}"}
        try:
            return self.run(task)
        except FeastOpsError as error:
            return {"failed": True, "changed": False, "msg": str(error)}

    def main(self) -> None:
        # What is required has been checked on the controller, if the options are sealed.
        module = AnsibleModule(argument_spec=self.argument_spec | ACTION_SPEC, supports_check_mode=True)
        task = Task(module.params, module.check_mode, module._diff)
        if module.params[SEALED]:
            params, documents, repository, files = json.loads(base64.b64decode(module.params[SEALED]))
            receive(Shipped(**files))
            read = None if documents is None else lambda: documents
            task = Task(params, module.check_mode, module._diff, read, lambda _documents: repository or {})
        result = self.result(task)
        for warning in result.pop("warnings", ()):
            module.warn(warning)
        if result.pop("failed", False):
            module.fail_json(**result)
        module.exit_json(**result)


def seal(params: Object, documents: list[Object] | None, repository: Object | None = None) -> Object:
    """Pack the options, the documents and the collection's own files into one opaque `no_log` value.

    With `no_log` on the parts, a password `feast` would be starred out of every name.
    """
    parts = [params, documents, repository, asdict(shipped())]
    return {SEALED: base64.b64encode(json.dumps(parts).encode()).decode()}
