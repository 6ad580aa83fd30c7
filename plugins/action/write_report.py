"""Writes the result of `featurestore` as Markdown, to a file on the controller."""

from __future__ import annotations

from pathlib import Path

from ansible.plugins.action import ActionBase

from ..module_utils._data import Object
from ..module_utils._errors import InputError
from ..plugin_utils._markdown import markdown


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset({"dest", "result", "error"})
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: Object | None = None) -> Object:
        result: Object = super().run(tmp, task_vars) | {"changed": False}
        if isinstance(self._task.args.get("dest"), list):
            # In a workflow, AWX hands on the artifact `featurestore_report` as a variable.
            return result | {"skipped": True}
        try:
            return result | {"dest": str(self._write(task_vars or {}))}
        except InputError as error:
            return result | {"failed": True, "msg": str(error)}

    def _write(self, task_vars: Object) -> Path:
        dest, run, error = (self._task.args.get(name) for name in ("dest", "result", "error"))
        if not (dest and isinstance(dest, str) and Path(dest).name):
            raise InputError("report: is no file's path; write one such as plan.md")
        if run and (not isinstance(run, dict) or ("stores" in run and "review" not in run)):
            raise InputError("result: is not of featurestore; give what that task has registered")
        path = Path(dest).expanduser().absolute()
        if len(task_vars.get("ansible_play_hosts_all", ())) > 1:  # Each host gets a file of its own.
            path = path.with_stem(f"{path.stem}.{task_vars['inventory_hostname'].replace('/', '_')}")
        text = markdown(run or {}, [str(error)] if error else [], check_mode=bool(self._task.check_mode))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as cause:
            raise InputError(f"report: {path} cannot be written ({cause.strerror}); name another") from None
        return path
