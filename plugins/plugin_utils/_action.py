"""The action plugin behind every module: it reads the input on the controller, and runs in process where it can.

It imports the engine once a run, before Ansible forks a worker for each task.
"""

from __future__ import annotations

import contextlib
import difflib
import gc
import importlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.errors import UnsupportedError
from ansible.parsing import vault
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._ansible.options import CONNECTION, MANIFEST_OPTIONS, answered, needs_repository
from ..module_utils._ansible.task import FROM_VARIABLES, Module, Task, missing_libraries, seal, unseen
from ..module_utils._data import Object, without
from ..module_utils._errors import FeastOpsError, InputError
from ..module_utils._folder.packing import pack_for
from ..module_utils._input.documents import load_documents
from ..module_utils._input.parser import Vaulted, plain_data
from ..module_utils._kinds import idle_result

_MODULE_UTILS = f"{__name__.rpartition('.plugin_utils.')[0]}.module_utils"


class _BytecodeFinder:
    """Loads our module_utils as Python loads any package. Ansible's loader would compile them anew on every run."""

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None, /) -> ModuleSpec | None:
        if not path or not name.startswith(f"{_MODULE_UTILS}."):
            return None
        return FileFinder(path[0], (SourceFileLoader, SOURCE_SUFFIXES)).find_spec(name)


def preload_engine() -> None:
    """Import the engine and its libraries, and keep the garbage collector away from them."""
    finder = _BytecodeFinder()
    sys.meta_path.insert(0, finder)
    gc.disable()
    try:
        importlib.import_module(f"{_MODULE_UTILS}._ansible.runs")
    finally:
        sys.meta_path.remove(finder)
        # Or each worker's collector would walk through all of that, and make the kernel copy its pages.
        gc.freeze()
        gc.enable()


# Ansible loads this file before it forks a worker for each task, so the libraries are imported once a run.
if not missing_libraries():
    preload_engine()

_COLLECTION = Path(__file__).resolve().parents[2]
_VARIABLE_PREFIX = "featurestore_"
_STAGE_OPTIONS = ("stages", "plan")
_GUARDED_OPTIONS = ("context", "kubeconfig", "namespace", "waves")
"""Without one of these, a run goes to another place than was meant, or to all stores at once."""
_ROLE_DEFAULTS = {"wait": True}
"""Where the role differs from the module, if neither a variable nor module_defaults set the option."""


class ModuleAction(ActionBase):
    module: ClassVar[Module]

    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: str | None = None, task_vars: Object | None = None) -> Object:
        result: Object = super().run(tmp, task_vars)
        try:
            if idle := self._idle_result():
                return result | idle
            params = self._validated(self._arguments(task_vars or {}))
            return result | (self._in_process(params) if self._is_local() else self._as_module(params, task_vars))
        except FeastOpsError as error:
            return result | {"failed": True, "changed": False, "msg": str(error)}

    def _idle_result(self) -> Object | None:
        """Return the result of a stage of the role that has nothing to do, without templating any variable."""
        arguments = self._task.args
        if arguments.get(FROM_VARIABLES) != "all" or self._task.async_val:
            return None
        return idle_result(arguments.get("stages"), arguments.get("plan"))

    def _arguments(self, task_vars: Object) -> Object:
        """Return the task's arguments, overlaid with the role's variables if the task asks for that.

        The role cannot pass them as module_defaults, which would replace the caller's, nor as one templated mapping,
        of which Ansible warns.
        """
        arguments = answered(self._task.args)
        if (scope := arguments.pop(FROM_VARIABLES, None)) is None:
            return arguments
        if scope not in ("all", "connection"):
            raise InputError(f"{FROM_VARIABLES}: is neither all nor connection; remove it")
        spec = self.module.argument_spec
        names = [name for name in spec if name not in _STAGE_OPTIONS and (scope == "all" or name in CONNECTION)]
        variables = {name: task_vars[key] for name in names if (key := _VARIABLE_PREFIX + name) in task_vars}
        _refuse_misspelt(task_vars, [name for name in _GUARDED_OPTIONS if name in spec])
        given = answered(self._templated(variables))
        aliases = [alias for name in given for alias in spec[name].get("aliases", ())]
        return {**(_ROLE_DEFAULTS if scope == "all" else {}), **without(arguments, *aliases), **given}

    def _templated(self, variables: Object) -> Object:
        """Template the variables as Ansible templates a task's arguments."""
        templated: Object = self._templar.template(variables)
        # Before ansible-core 2.19, `omit` is a placeholder that is left for the caller to remove.
        placeholder = self._templar.available_variables.get("omit")
        return _without_omitted(templated, placeholder) if isinstance(placeholder, str) else templated

    def _validated(self, arguments: Object) -> Object:
        """Check the options. The input goes around Ansible's validation, whose messages would quote it."""
        arguments = answered(_revealed(arguments))
        given = {name: arguments.pop(name, None) for name in MANIFEST_OPTIONS if self._reads_manifests}
        # A path's ~ is the home folder on the host that opens it, which need not be this one.
        spec = {
            name: it | {"type": "str"} if it["type"] == "path" else it for name, it in self.module.argument_spec.items()
        }
        checked = ArgumentSpecValidator(spec).validate(plain_data(arguments, "options"))
        if checked.unsupported_parameters:
            unsupported = next(it for it in checked.errors.errors if isinstance(it, UnsupportedError))
            raise InputError(f"Unsupported parameters for ({self._task.action}) module: {unsupported.msg}")
        if checked.error_messages:
            raise InputError(f"{self._task.action}: {checked.errors.msg}")
        return {**checked.validated_parameters, **given}

    @property
    def _reads_manifests(self) -> bool:
        return "definition" in self.module.argument_spec

    def _is_local(self) -> bool:
        plain = not self._task.async_val and not self._connection.become
        return self._connection.transport == "local" and plain and not missing_libraries()

    def _in_process(self, params: Object) -> Object:
        check_mode, diff = bool(self._task.check_mode), bool(self._task.diff)
        progress = unseen if self._task.no_log else Display().display
        task = Task(params, check_mode, diff, progress, self._search_path(), self._decrypt)
        # A fleet is millions of small objects with no cycles. This process is a worker, and ends with the task.
        gc.set_threshold(100_000)
        with self._task_environment():
            return self.module.result(task)

    def _as_module(self, params: Object, task_vars: Object | None) -> Object:
        if not self._task.async_val and (idle := idle_result(params.get("stages"), params.get("plan"))):
            return idle
        sent = None
        if self._reads_manifests and not params.get("from_cluster"):
            search = self._search_path()
            documents = load_documents(params, search, self._decrypt)
            folders = pack_for(documents, params["repository"], search) if needs_repository(params) else {}
            params, sent = params | dict.fromkeys(MANIFEST_OPTIONS), {"documents": documents, "folders": folders}
        sealed = seal(params, sent)
        wrap_async = self._task.async_val and not self._connection.has_native_async
        result: Object = self._execute_module(module_args=sealed, task_vars=task_vars, wrap_async=wrap_async)
        if not wrap_async:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]
        return result

    def _search_path(self) -> list[Path]:
        """Return the folders of any task's files, less our own role's and playbooks', then the working directory."""
        folders = [Path(folder).resolve() for folder in (*self._task.get_search_path(), self._loader.get_basedir())]
        theirs = [
            it for it in folders if it != _COLLECTION / "playbooks" and not it.is_relative_to(_COLLECTION / "roles")
        ]
        return [*(place for folder in theirs for place in (folder / "files", folder)), Path.cwd()]

    def _decrypt(self, ciphertext: str) -> bytes:
        try:
            plaintext: bytes = self._loader._vault.decrypt(ciphertext.strip().replace("\r\n", "\n"))
        except AnsibleError:
            raise InputError("cannot be decrypted; give its vault password, as with --ask-vault-pass") from None
        return plaintext

    @contextlib.contextmanager
    def _task_environment(self) -> Iterator[None]:
        """Apply the `environment` keyword, which Ansible gives to a module's process and not to an action's."""
        variables: Object = {}
        self._compute_environment_string(variables)  # type: ignore[no-untyped-call]
        before = dict(os.environ)
        os.environ.update({str(name): str(value) for name, value in variables.items()})
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


def _refuse_misspelt(task_vars: Object, options: Sequence[str]) -> None:
    """Fail if one of those options has no variable, and another variable has nearly that name."""
    names = [name.removeprefix(_VARIABLE_PREFIX) for name in task_vars if name.startswith(_VARIABLE_PREFIX)]
    for option in (it for it in options if it not in names):
        for name in difflib.get_close_matches(option, names, n=1, cutoff=0.77):
            raise InputError(
                f"{_VARIABLE_PREFIX}{name}: is unknown; did you mean {_VARIABLE_PREFIX}{option}? "
                "If not, set that too, if only to empty text"
            )


def _without_omitted(node: Any, placeholder: str) -> Any:
    if isinstance(node, Mapping):
        return {key: _without_omitted(value, placeholder) for key, value in node.items() if value != placeholder}
    return [_without_omitted(value, placeholder) for value in node] if isinstance(node, list) else node


def _revealed(node: Any) -> Any:
    """Return the data with each vaulted value decrypted, and marked as one."""
    if isinstance(node, Mapping):
        return {key: _revealed(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_revealed(value) for value in node]
    # Before ansible-core 2.19, a variable's origin is lost once it has been templated.
    helper = getattr(vault, "VaultHelper", None)
    if getattr(node, "__ENCRYPTED__", False) or (helper and helper.get_ciphertext(node, with_tags=False)):
        return Vaulted(str(node))
    return node
