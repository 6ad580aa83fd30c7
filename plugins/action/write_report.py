"""Writes the result of `featurestore` to a file on the controller, as Markdown that fits a pull request's comment.

Any text of a result may be a user's. It goes only into code blocks, where nothing is markup, a link or a mention. Each
line there starts with a dash or with four spaces, so none can close its block.
"""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from ansible.plugins.action import ActionBase

from ..module_utils._data import Object, dig
from ..module_utils._errors import InputError
from ..module_utils._kinds import Ref
from ..module_utils._labels import FAILED_RELEASE

_MOST_BYTES = 64_000
"""GitHub takes 65,536 characters. The rest is for what a workflow adds."""

_ROOMS = (20_000, 4_000, 1_000, 400)
"""The bytes that one block may take. The first with which all stores fit is used."""

_ROOM_OF_THE_RUN = 3_000
_WIDTH, _LONGEST_LINE, _LONGEST_NAME = 100, 300, 130

_LEFTOVER = re.compile(rf"ReplicaSet .*|(Secret|ConfigMap) .*-([0-9a-f]{{12}}|{FAILED_RELEASE})")
"""What earlier revisions leave behind: their pods' sets, what is named for its content, and the flag of a failure."""

_STATES = {
    "consent": ("needs consent", "needs consent"),
    "Failed": ("failed", "would fail"),
    "deletes": ("changed, with deletions", "would change, with deletions"),
    "Absent": ("removed", "would be removed"),
    "Paused": ("paused", "paused"),
    "Orphaned": ("orphaned", "orphaned"),
    "Not started": ("not started", "would not start"),
    "changes": ("changed", "would change"),
    "unseen": ("edited, and may change what was not checked",) * 2,
    "Pending": ("unchanged, and not ready", "unchanged, and not ready"),
    "remarks": ("unchanged, with remarks", "unchanged, with remarks"),
    "Ready": ("unchanged", "unchanged"),
}
"""The words for a run and for a preview. What a reviewer must see first comes first, and is the last to be cut."""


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


@dataclass(frozen=True)
class _Block:
    title: str
    lines: list[str]
    is_folded: bool = False

    def text(self, room: int) -> str:
        if not self.lines:
            return ""
        count = max(_fitting((f"{line}\n" for line in self.lines), room), 1)
        body = "```text\n" + "\n".join(self.lines[:count]) + "\n```\n\n"
        if left := len(self.lines) - count:
            body += f"_Left out for lack of room: {left} more line{'s' * (left > 1)}._\n\n"
        if self.is_folded:
            return f"<details><summary>{self.title}</summary>\n\n{body}</details>\n\n"
        return f"**{self.title}**\n\n{body}"


def markdown(result: Object, errors: list[str], *, check_mode: bool) -> str:
    """Return the report. `errors` are those of the tasks after the run."""
    review = result.get("review", {})
    check_mode = review.get("check_mode", check_mode)
    title = "## Feast: preview" if check_mode else "## Feast: run"
    if "stores" not in result:
        cause = result.get("msg", "It has not ended: it is still going on, or was stopped.")
        return f"{title}, with no result\n\n" + _Block("Why", _listed([cause])).text(_ROOMS[0])

    stores = sorted(result["stores"], key=lambda store: list(_STATES).index(_state(store)))
    errors, fleet = [*review["errors"], *errors], result.get("fleet", {})
    has_failed = errors or any("error" in store for store in stores)
    of_the_run = [
        _Block("Errors", _listed(errors)),
        _Block("Warnings", _listed(review["warnings"])),
        _Block("Not checked", _listed(review["limits"])),
        _Block("Not in the input, and kept", _listed(f"{it['store']}: {it['reason']}" for it in fleet.get("kept", ()))),
        _Block("Other objects", _listed(map(_change, result["changes"]))),
        _Block("Waves", _listed(map(", ".join, dig(result, "rollout", "waves") or ())), is_folded=True),
    ]
    head = f"{title}{', which fails' if has_failed else ''}\n\n{_counted(stores, check_mode)}\n\n"
    head += "".join(block.text(_ROOM_OF_THE_RUN) for block in of_the_run)
    shown = [store for store in stores if _state(store) != "Ready"]
    return head + _fitted(shown, _MOST_BYTES - len(head.encode()), check_mode)


def _fitted(stores: list[Object], space: int, check_mode: bool) -> str:
    """Return a section for each store. Blocks are cut first, and then the last stores are only named."""
    sections = [(f"### `{_name(it)}`: {_STATES[_state(it)][check_mode]}\n\n", list(_blocks(it))) for it in stores]
    for room in _ROOMS:
        texts = [heading + "".join(block.text(room) for block in blocks) for heading, blocks in sections]
        if _fitting(texts, space) == len(texts):
            return "".join(texts)
    count = _fitting(texts, space - 2 * _ROOM_OF_THE_RUN)
    names = _Block("Their names", _listed([", ".join(map(_name, stores[count:]))]), is_folded=True)
    rest = f"### Left out for lack of room\n\n{_counted(stores[count:], check_mode)} See the run's log.\n\n"
    return "".join([*texts[:count], rest, names.text(_ROOM_OF_THE_RUN)])


def _fitting(texts: Iterable[str], room: int) -> int:
    return sum(size <= room for size in accumulate(len(text.encode()) for text in texts))


def _state(store: Object) -> str:
    review = store["review"]
    if review["consents"]:
        return "consent"
    if review["outcome"] not in ("Ready", "Pending") and (store["changes"] or review["outcome"] != "Absent"):
        return review["outcome"] if review["outcome"] in _STATES else "Failed"
    if store["changes"] or store.get("definitions"):
        return "deletes" if review["losses"] or any(_deleted(store)) else "changes"
    if review.get("may_hide_edit"):
        return "unseen"
    if review["outcome"] == "Pending":
        return "Pending"
    return "remarks" if store["warnings"] or store["status"].get("pendingUpgrade") or not store["status"] else "Ready"


def _counted(stores: list[Object], check_mode: bool) -> str:
    parts = [f"{count} {_STATES[state][check_mode]}" for state, count in Counter(map(_state, stores)).items()]
    return f"Stores: {'; '.join(parts) or 'none'}."


def _blocks(store: Object) -> Iterator[_Block]:
    review, notes = store["review"], store["review"]["notes"]
    consents = [line for it in review["consents"] for line in _wrapped(it, " " * 6, " " * 8)]
    yield _Block("To consent, add under `spec.extensions`", ["    release:", *consents] if consents else [])
    yield _Block("Error", _listed([store.get("error", "")]))
    yield _Block("Warnings", _listed(store["warnings"]))
    planned = " (planned)" * ("error" in store)
    yield _Block(f"Deletions{planned}", _listed([*review["losses"], *_deleted(store)]))
    yield _Block(f"Definitions and modules{planned}", _listed([*store.get("definitions", ()), *notes]))
    yield _Block(f"Feast's settings{planned}", _listed(review["settings"]))
    yield _Block(f"Fills{planned}", _listed(review["fills"]))
    yield _Block("Restarts", _listed(f"the pods of Deployment {name}" for name in review["restarts"]))
    yield _Block("Claims that are kept, and no longer used", _listed(store["unused_claims"]))
    yield _Block(f"Notes{planned}", _listed(it for it in store["notes"] if it not in (*notes, *review["limits"])))
    yield _Block("Objects", _listed(_change(it, store["namespace"]) for it in store["changes"]), is_folded=True)


def _deleted(store: Object) -> Iterator[str]:
    """Name the objects that go, but for what earlier revisions have left."""
    gone = (_object(it, store["namespace"]) for it in store["changes"] if it["action"] == "deleted")
    return (it for it in gone if not _LEFTOVER.fullmatch(it))


def _change(change: Object, home: str = "") -> str:
    return f"{change['action']} {_object(change, home)}"


def _object(change: Object, home: str) -> str:
    """Name the object of a change, with its namespace unless that is `home`."""
    return str(Ref(change["kind"], "" if change["namespace"] == home else change["namespace"], change["name"]))


def _name(store: Object) -> str:
    """Return a store's name. That of a refused store can be any text."""
    return re.sub(r"[^\w./-]", "?", f"{store['namespace']}/{store['name']}"[:_LONGEST_NAME], flags=re.ASCII)


def _listed(entries: Iterable[str]) -> list[str]:
    parts = ((not index, part) for entry in entries for index, part in enumerate(entry.split("\n")))
    return [line for is_first, part in parts for line in _wrapped(part, "- " if is_first else " " * 4, " " * 4)]


def _wrapped(text: str, first: str, later: str) -> list[str]:
    """Return printable lines with those beginnings. Names are not broken, so that they can be copied."""
    printable = "".join(it if it.isprintable() else " " for it in text)
    lines = textwrap.wrap(
        printable, _WIDTH, initial_indent=first, subsequent_indent=later, break_long_words=False, break_on_hyphens=False
    )
    return [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [cut]" for line in lines]
