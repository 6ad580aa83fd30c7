"""The controller's side of the module `featurestore_backup`. Its files are the controller's, wherever it runs."""

from __future__ import annotations

import tempfile
from pathlib import Path, PurePosixPath

from ansible.errors import AnsibleError

from ..module_utils._ansible.modules import FEATURESTORE_BACKUP
from ..module_utils._ansible.task import seal
from ..module_utils._data import Object
from ..module_utils._errors import InputError
from ..module_utils._input.backup_files import absolute, destination, read_backup, write_backup
from ..module_utils._input.files import find
from ..plugin_utils._action import ModuleAction


class ActionModule(ModuleAction):
    module = FEATURESTORE_BACKUP

    def _validated(self, arguments: Object) -> Object:
        if isinstance(arguments.get("src"), list) and not arguments.get("backup"):
            raise InputError("src: is a list, as of manifests, and not a backup; give one backup's file, or set backup")
        params = super()._validated(arguments)
        src = params["src"] if not params["backup"] else None
        dest = params["dest"] and str(absolute(params["dest"])) + "/" * params["dest"].endswith("/")
        return params | {"src": src and str(find(src, self._search_path(), "src")), "dest": dest}

    def _as_module(self, params: Object, task_vars: Object | None) -> Object:
        """On another host, the files travel as files. In a module's options or result they would reach the logs."""
        src, dest = params["src"], params["dest"]
        if self._connection.transport == "local" or not (src or dest):
            return super()._as_module(params, task_vars)
        if self._task.async_val:
            raise InputError("src and dest are files on the controller, which async cannot reach; remove async")
        folder = PurePosixPath(self._connection._shell.tmpdir or self._make_tmp_path())
        there = {"src": src and str(folder / "src"), "dest": dest and f"{folder}/"}
        if dest:
            destination(dest, "")
        if src:
            read_backup(Path(src))
            self._transfer_file(src, there["src"])  # type: ignore[no-untyped-call]
            self._fixup_perms2([str(folder), there["src"]], execute=False)  # type: ignore[no-untyped-call]
        result: Object = self._execute_module(module_args=seal(params | there), task_vars=task_vars)
        for key in ("dest", "saved"):
            if (remote := PurePosixPath(result.get(key, ""))).is_absolute():
                path = destination(dest, remote.name) if dest else Path(src).with_name(remote.name)
                self._bring_back(remote, path)
                result |= {key: str(path), "msg": result["msg"].replace(str(remote), str(path))}
        self._remove_tmp_path(str(folder))  # type: ignore[no-untyped-call]
        return result

    def _bring_back(self, remote: PurePosixPath, path: Path) -> None:
        with tempfile.TemporaryDirectory() as private:
            try:
                self._connection.fetch_file(str(remote), f"{private}/backup")
                write_backup(path, read_backup(Path(private, "backup")), "the file")
            except (AnsibleError, InputError) as error:
                self._connection._shell.tmpdir = None  # Or Ansible would remove the only copy.
                raise InputError(f"the work is done, but {remote} is still on the other host: {error}") from error
