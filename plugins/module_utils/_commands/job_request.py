"""What the `featurestore_job` module is asked to run, and what can be told from Feast's arguments and its output."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass

from .._data import Object
from .._errors import InputError
from .._render.commands import NOW
from .._spec.sharing import MATERIALIZING, materializes, subcommand

# How each `FeastProviderLoginError` ends. `feast apply` and `feast plan` print one, and then exit as if all were well.
FAILED_LOGIN = re.compile(
    'It may be necessary to (run "gcloud auth|set a default GCP project)|from ConnectionRef is not valid JSON'
)

_READING = ("plan", "version", "configuration", "registry-dump", "get-online-features", "get-historical-features")
_PLAN_FLAGS = ("--skip-source-validation", "--skip-feature-view-validation")
# The init script would fill in a variable, and a pull request's author chooses the name of its branch.
_NO_REF = re.compile(r"""[$\s'":*]|^[-+]""")
_KINDS = "project|entity|(?:on demand |stream )?feature view|label view|feature service|permission|data source"
_ENTRY = re.compile(rf"^(Created|Deleted|Updated) (?:{_KINDS}) .*\n", re.MULTILINE)
_PROPERTY = re.compile(r"^\t[\w.]+: ", re.MULTILINE)
_NO_CHANGES = re.compile(r"^No changes to registry$", re.MULTILINE)
# Once a view has been materialized, every plan lists it as updated: its source's timestamps are those of the plan.
_TIMESTAMPS = re.compile(r"^( *)meta \{\n.*?^\1\}\n", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Request:
    """The module's options, checked. `arguments` are the words after `feast`."""

    arguments: list[str]
    deadline: int
    keep_failed: int
    git_ref: str | None
    resources: Object | None
    allow_scaffold: bool
    allow_deletion: list[str]

    @classmethod
    def of(cls, params: Object) -> Request:
        if params["deadline"] <= 0:
            raise InputError("deadline: must be above 0; give the seconds that the command may take")
        if params["keep_failed"] < 0:
            raise InputError("keep_failed: is negative; give the seconds to keep a failed Job, or 0")
        if _NO_REF.search(params["git_ref"] or ""):
            raise InputError("git_ref: is no plain name; give a branch, a tag, a commit or refs/pull/<number>/head")
        arguments = [*filter(None, [params["command"]]), *(params["arguments"] or ()), *_views(params), *_times(params)]
        if not arguments:
            raise InputError("there is nothing to run; set command, or give all of Feast's arguments in arguments")
        others = ("deadline", "keep_failed", "git_ref", "resources", "allow_scaffold", "allow_deletion")
        return cls(arguments, *(params[key] for key in others))

    @property
    def command(self) -> str:
        return subcommand(self.arguments)

    @property
    def only_reads(self) -> bool:
        if not self.command or self.command in _READING or "--help" in self.arguments:
            return True
        return subcommand(self.arguments[self.arguments.index(self.command) + 1 :]) in ("list", "describe")

    @property
    def applies(self) -> bool:
        return self.command == "apply" and not self.only_reads

    @property
    def materializes(self) -> bool:
        return materializes(self.arguments)

    @property
    def as_plan(self) -> list[str]:
        """The arguments that plan the same repository that `apply` would apply."""
        at = self.arguments.index("apply")
        return [*self.arguments[:at], "plan", *(word for word in self.arguments[at:] if word in _PLAN_FLAGS)]


def _views(params: Object) -> list[str]:
    names = [name.strip() for name in params["views"] or () if name.strip()]
    if names and params["command"] not in MATERIALIZING:
        raise InputError(f"views: only goes with command: {' or '.join(MATERIALIZING)}; set that, or remove views")
    return [word for name in names for word in ("--views", name)]


def _times(params: Object) -> list[str]:
    takes = {"materialize": ("start", "end"), "materialize-incremental": ("end",)}.get(params["command"], ())
    for option in ("start", "end"):
        if params[option] and option not in takes:
            commands = "materialize" if option == "start" else "materialize or materialize-incremental"
            raise InputError(f"{option}: only goes with command: {commands}; set that, or remove {option}")
    if "--disable-event-timestamp" in (params["arguments"] or ()) and not (params["start"] or params["end"]):
        return []
    if "start" in takes and not params["start"]:
        raise InputError("start: materialize needs one, such as 2025-01-31T00:00:00; or use materialize-incremental")
    times = {option: time_of(option, params[option]) for option in takes if params[option]}
    if "start" in times and times["start"] >= times.get("end", datetime.datetime.now(datetime.UTC)):
        raise InputError("start: is not before end, which is now unless it is set; correct one of them")
    return [times[option].isoformat() if option in times else NOW for option in takes]


def time_of(option: str, text: str) -> datetime.datetime:
    """Read an option's time, which is in UTC unless it says otherwise."""
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{option}: is no ISO 8601 time; write one such as 2025-01-31T00:00:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)


def registry_differs(output: str) -> bool:
    """Say whether the output of `feast plan` or `feast apply` shows a change to the registry.

    Feast offers no other form, and no exit status. `output` must have no colours.
    Text that is not understood counts as a change.
    """
    _before, *parts = _ENTRY.split(_TIMESTAMPS.sub("", output))
    if not parts:
        return not _NO_CHANGES.search(output)
    for action, body in zip(parts[::2], parts[1::2], strict=True):
        properties = _PROPERTY.split(body)[1:]
        if action != "Updated" or not properties or not all(map(_is_same, properties)):
            return True
    return False


def _is_same(text: str) -> bool:
    """Say whether the two sides of a plan's `old -> new` are equal.

    Either side may itself hold an arrow. A blank line ends the registry's part of the plan.
    """
    for arrow in re.finditer(" -> ", text):
        old, rest = text[: arrow.start()], text[arrow.end() :]
        if rest == f"{old}\n" or rest.startswith(f"{old}\n\n"):
            return True
    return False
