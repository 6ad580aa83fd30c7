"""The files of `runtime/` that only releases and backups run, by path. `make generate` writes this; edit those."""

from __future__ import annotations

FILES = {
    "feast_backup.py": '''\
"""The program of backups and restores. It runs in the folder of `feature_store.yaml`.

    scheduled WORK     takes one backup, and prints the outcome
    serve WORK         answers a run's requests on a socket in the folder WORK, and ends when no more come
    ask WORK           passes one request from its input to that socket, and prints the answer
    visit              answers one request in a pod that lacks our files; they come first on its input

A request and an answer are each a line of JSON. They travel through `exec`, so a backup's content reaches no log.
The variable FEAST_BACKUPS says where the store keeps its backups.
"""

from __future__ import annotations

import base64
import json
import os
import shutil
import socket
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

MARK = "feast-backup: "
"""Starts the line of the log that has a scheduled backup's outcome."""

_IDLE = 90
"""Seconds without a request, after which the run is taken to have died."""


def scheduled(work: str) -> int:
    copy = Path(work, "registry")
    fetched = base64.b64encode(copy.read_bytes()).decode() if copy.exists() else None
    outcome = _answer({"request": "take", "to_shelf": True, "fetched": fetched})
    print(f"\\n{MARK}{json.dumps(outcome)}", flush=True)
    return 1 if "error" in outcome else 0


def serve(work: str) -> int:
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{work}/socket")
        server.listen()
        server.settimeout(_IDLE)
        while True:
            try:
                connection = server.accept()[0]
            except TimeoutError:
                return 0
            with connection, connection.makefile("rb") as requests:
                connection.sendall(json.dumps(_answer(json.loads(requests.readline()))).encode())


def ask(work: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        while connection.connect_ex(f"{work}/socket"):  # This process ends with the container, if that fails to start.
            time.sleep(0.1)
        connection.sendall(sys.stdin.buffer.readline())
        connection.shutdown(socket.SHUT_WR)
        shutil.copyfileobj(connection.makefile("rb"), sys.stdout.buffer)
    return 0


def visit() -> int:
    with tempfile.TemporaryDirectory() as folder, os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)  # Feast prints its progress.
        for name, text in json.loads(sys.stdin.readline()).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        sys.path[:] = [folder, *filter(None, sys.path)]
        json.dump(_answer(json.loads(sys.stdin.readline())), output)
    return 0


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    from feast_steps.report import StepError, failing_as

    try:
        with failing_as("the image's python3 cannot import Feast, or open its configuration"):
            backups = _backups()
        with failing_as("its Job has failed"):
            return dict(getattr(backups, request.pop("request"))(**request))
    except StepError as error:
        # On its further lines, a database may quote the row that it has refused.
        return {"error": str(error).partition("\\n")[0]}


@cache
def _backups() -> object:
    from feast_steps.backups import Backups

    # As with the command `feast`, the repository's modules come after the installed ones.
    sys.path.append(os.getcwd())  # noqa: PTH109
    return Backups(json.loads(os.environ.get("FEAST_BACKUPS", "null")))


if __name__ == "__main__":
    sys.exit(
        visit()
        if sys.argv[1] == "visit"
        else {"scheduled": scheduled, "serve": serve, "ask": ask}[sys.argv[1]](sys.argv[2])
    )
''',
    "feast_step.py": '''\
"""Run the step that the variable FEAST_RELEASE asks for, in the folder of `feature_store.yaml`."""

from __future__ import annotations

import json
import os
import sys

from feast_steps.report import Report, StepError, failing_as


def main() -> int:
    report = Report()
    try:
        with failing_as("the image's python3 cannot import Feast"):
            from feast_steps import redis_store
            from feast_steps.release import Release, Request
        with failing_as("the release's Job has failed"):
            request = Request(**json.loads(os.environ["FEAST_RELEASE"]))
            # As with the command `feast`, the repository's modules come after the installed ones.
            sys.path.append(os.getcwd())  # noqa: PTH109
            redis_store.install()
            getattr(Release(request, report), request.step)()
    except StepError as error:
        report.error = str(error)
    report.send()
    return 1 if report.error else 0


if __name__ == "__main__":
    sys.exit(main())
''',
    "feast_steps/__init__.py": '''\
"""The steps of a release. Each runs in a Job, with the Feast of the store's own image."""
''',
    "feast_steps/backup_file.py": '''\
"""A backup, and the JSON file that holds it. Users keep these files, so every format must open in later releases."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from typing import Any

from . import snapshot
from .report import StepError
from .snapshot import Extras, Snapshot

KIND, FORMAT = "FeastRegistryBackup", 1
LARGEST = 256 << 20
"""Bytes."""


@dataclass(frozen=True)
class Backup:
    project: str
    feast_version: str
    created: datetime
    registry: Snapshot
    extras: Extras

    @classmethod
    def of(cls, project: str, registry: Snapshot, extras: Extras) -> Backup:
        """Make a backup of what was read just now."""
        return cls(project, version("feast"), datetime.now(timezone.utc), registry, extras)

    @classmethod
    def parse(cls, content: bytes, title: str) -> Backup:
        """Read a backup's file, and fail unless it is whole. `title` names it in messages."""
        try:
            fields = json.loads(content)
            if fields["kind"] == KIND and fields["format"] > FORMAT:
                raise StepError(f"{title} was written by a newer release of the collection; upgrade this one")
            is_whole = fields["kind"] == KIND and fields.pop("sha256") == _checksum(fields)
        except (ValueError, LookupError, TypeError):
            is_whole = False
        if not is_whole:
            raise StepError(f"{title} is damaged, as it does not match its checksum; restore another backup")
        return cls(
            fields["project"],
            fields["feastVersion"],
            datetime.fromisoformat(fields["created"]),
            snapshot.new().FromString(base64.b64decode(fields["registry"])),
            Extras(fields["metadata"], fields["userMetadata"]),
        )

    def text(self) -> str:
        fields = {
            "kind": KIND,
            "format": FORMAT,
            "project": self.project,
            "feastVersion": self.feast_version,
            "created": self.created.isoformat(timespec="milliseconds"),
            "metadata": self.extras.metadata,
            "userMetadata": self.extras.user_metadata,
            "registry": base64.b64encode(self.registry.SerializeToString(deterministic=True)).decode(),
        }
        text = json.dumps(fields | {"sha256": _checksum(fields)}, indent=1) + "\\n"
        check_size(len(text), "the backup")
        return text

    def check_fits(self, project: str, title: str) -> None:
        """Fail unless this Feast can restore it as that project."""
        if self.project != project:
            raise StepError(
                f'{title} is of the project "{self.project}", and this store has "{project}"; restore one of its own'
            )
        if _numbers(self.feast_version) > _numbers(ours := version("feast")):
            raise StepError(
                f"{title} is from Feast {self.feast_version}, and this store's image has {ours}, which would drop "
                "what it does not know; deploy the store with the newer image first"
            )


def check_size(size: int, title: str) -> None:
    if size > LARGEST:
        raise StepError(f"{title} is over {LARGEST >> 20} MiB, which is the limit; use the database's own tools")


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _numbers(release: str) -> list[int]:
    return [int(part) for part in re.findall("[0-9]+", release)[:3]]
''',
    "feast_steps/backups.py": '''\
"""The requests that a backup's Job answers. Each is a method, and its arguments and its answer are plain data."""

from __future__ import annotations

import base64
from typing import Any

from . import restoring, snapshot
from .backup_file import Backup
from .live_registry import LiveRegistry
from .registry_file import read_settings
from .report import StepError, failing_as
from .shelf import BACKUP, Shelf, name_for

Answer = dict[str, Any]

_BEFORE = "before-restore"
_SHELF = "spec.extensions.backup"
_MOST_NAMED = 10


class Backups:
    def __init__(self, shelf: dict[str, Any] | None) -> None:
        """`shelf` says where the store keeps its backups, if it does."""
        self._shelf = Shelf(project=read_settings()["project"], **shelf) if shelf else None

    def wait(self) -> Answer:
        """Do nothing. This keeps the Job from ending while the run is waiting for something else."""
        return {}

    def listing(self) -> Answer:
        with failing_as(f"{_SHELF} cannot be read"):
            return {"backups": self._shelf.entries() if self._shelf else []}

    def take(self, to_shelf: bool, fetched: str | None = None) -> Answer:
        """Back the registry up: to the store's shelf, or else into the answer."""
        with failing_as("the registry cannot be read"):
            registry = _open(fetched)
            backup = Backup.of(registry.project, *registry.read())
        if registry.kept_as:
            raise StepError("the registry's file is damaged, so there is nothing to back up; restore a backup")
        if snapshot.is_empty(backup.registry):
            raise StepError(
                f'the registry holds nothing of the project "{registry.project}", so there is nothing to back up; '
                "check its path, and that the definitions have been applied"
            )
        others = registry.other_projects()[:_MOST_NAMED]
        return self._keep(backup, BACKUP, to_shelf=to_shelf) | {"others": others}

    def compare(self, name: str | None, content: str | None, fetched: str | None = None) -> Answer:
        """Check a backup, and say what restoring it would change. The next two requests go on from here."""
        self._name, title = "", "src"
        if name and self._shelf:
            with failing_as(f"{_SHELF} cannot be read"):
                self._name, backup = self._shelf.find(name)
            title = f"the backup {self._name}"
        else:
            backup = Backup.parse((content or "").encode(), title)
        backup.check_fits(read_settings()["project"], title)
        with failing_as("the registry cannot be read"):
            self._registry = registry = _open(fetched)
            registry.check_writable()
            self._live = live, extras = registry.read()
        wanted, notes = snapshot.at_rest(backup.registry), []
        snapshot.keep_protection(wanted, live)
        if backup.extras.user_metadata and not registry.is_sql:
            notes.append("the views' user_metadata is not restored, as a file registry has no place for it")
            backup.extras.user_metadata = {}
        if registry.kept_as:
            notes.append(
                f"the registry's file is damaged; a restore keeps it beside the new one, as *.{registry.kept_as}"
            )
        backup.extras.metadata = backup.extras.metadata or extras.metadata
        self._wanted = wanted, backup.extras
        changes = list(restoring.differences(self._live, self._wanted))
        self._is_repeat = restoring.differ_in_marks_alone(live, wanted)
        return {"name": self._name, "created": _time(backup), "changes": changes, "notes": notes}

    def save(self) -> Answer:
        """Keep what the restore is about to replace, if there is anything."""
        if snapshot.is_empty(self._live[0]):
            return {}
        copy = Backup.of(self._registry.project, *self._live)
        # A refill moves the marks. Were the restore repeated, its copies would push out the one that undoes it.
        return self._keep(copy, _BEFORE, to_shelf=True, spare=self._name, prunes=not self._is_repeat)

    def write(self) -> Answer:
        with failing_as("the registry cannot be written"):
            if any(restoring.differences(self._live, self._registry.read())):
                raise StepError("something else has just written to the registry; run again when it has ended")
            file = self._registry.write(*self._wanted)
        return {"put": file[0], "content": base64.b64encode(file[1]).decode()} if file else {}

    def refill(self, start: str) -> Answer:
        return {"views": restoring.refill(start)}

    def _keep(self, backup: Backup, kind: str, *, to_shelf: bool, spare: str = "", prunes: bool = True) -> Answer:
        answer = {"name": name_for(backup, kind), "created": _time(backup)}
        if not (to_shelf and self._shelf):
            return answer | {"content": backup.text()}
        with failing_as(f"{_SHELF} cannot be written"):
            self._shelf.add(backup, kind, spare=spare, prunes=prunes)
        return answer


def _open(fetched: str | None) -> LiveRegistry:
    return LiveRegistry(None if fetched is None else base64.b64decode(fetched))


def _time(backup: Backup) -> str:
    return backup.created.strftime("%Y-%m-%dT%H:%M:%SZ")
''',
    "feast_steps/changes.py": '''\
"""What differs between two snapshots' definitions, as a line for each object."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from . import snapshot
from .snapshot import DEFINITIONS, DUMMY, Key, Snapshot

# Times, and the pickle of a function whose text is beside it, differ from one apply to the next. Only some of
# Feast's ways to write a source note its class.
_UNSTABLE = ("meta", "project", "body", "data_source_class_type")
_COSMETIC = {"description", "tags", "owner", "org", "ttl"}
_LONGEST_VALUE, _MOST_FIELDS = 60, 8


@dataclass(frozen=True)
class Change:
    key: Key
    before: Any
    after: Any
    """The entries. One is None if the object is created or deleted."""

    @property
    def title(self) -> str:
        return f"{DEFINITIONS[self.key[0]]} {self.key[1]}"

    @property
    def fields(self) -> list[tuple[tuple[str, ...], str]]:
        """The path of each field that changes, and how it does."""
        return list(_differences(plain(self.before), plain(self.after))) if self.before and self.after else []

    @property
    def alters_values(self) -> bool:
        """Whether an object is new, or changes in more than its description."""
        return self.before is None or any(_COSMETIC.isdisjoint(_field_names(path)) for path, _how in self.fields)

    @property
    def needs_consent(self) -> bool:
        """Whether it deletes a view, anything else that holds data, or a permission."""
        kind, holds_data = self.key[0], getattr(snapshot.spec_of(self.before), "precompute_online", False)
        return self.after is None and (kind.endswith("views") or kind == "permissions" or holds_data)

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return f"{'create' if self.before is None else 'delete'} {self.title}"
        fields = [f"{'.'.join(path)} {how}" for path, how in self.fields]
        more = [f"and {len(fields) - _MOST_FIELDS} more"] if len(fields) > _MOST_FIELDS else []
        return f"update {self.title}: {'; '.join([*fields[:_MOST_FIELDS], *more])}"


def between(before: Snapshot, after: Snapshot) -> list[Change]:
    old, new = (snapshot.entries(it, DEFINITIONS) for it in (before, after))
    keys = sorted({*old, *new} - {DUMMY}, key=lambda key: (list(DEFINITIONS).index(key[0]), key[1]))
    return [
        Change(key, old.get(key), new.get(key))
        for key in keys
        if key not in old or key not in new or plain(old[key]) != plain(new[key])
    ]


def plain(entry: Any) -> Any:
    """Return what an entry defines, as plain data that is the same for the same definition."""
    spec = snapshot.copy(snapshot.spec_of(entry))
    _clear_unstable(spec)
    return _by_name(MessageToDict(spec, preserving_proto_field_name=True))


def _clear_unstable(message: Any) -> None:
    for field, value in message.ListFields():
        if field.name in _UNSTABLE:
            message.ClearField(field.name)
        elif field.message_type:
            inner = [value] if isinstance(value, Message) else value.values() if hasattr(value, "values") else value
            for item in inner:
                if isinstance(item, Message):
                    _clear_unstable(item)


def _by_name(node: Any) -> Any:
    """Turn each list of named things into a mapping, so that a change is told by name and not by position."""
    if isinstance(node, dict):
        return {key: _by_name(value) for key, value in node.items()}
    if not isinstance(node, list):
        return node
    if not isinstance(node[0], dict):
        return sorted(node)
    names = [it.get("feature_view_name_alias") or it.get("feature_view_name") or it.get("name") for it in node]
    is_named = all(names) and len(set(names)) == len(names)
    return {name if is_named else str(index): _by_name(node[index]) for index, name in enumerate(names)}


def _differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted({*old, *new}):
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        was, becomes = _shown(old), _shown(new)
        if old is None or new is None:
            yield path, "removed" if new is None else f"set to {becomes}" if becomes else "added"
        else:
            yield path, f"{was} -> {becomes}" if was and becomes else "changed"


def _shown(value: Any) -> str:
    """Return a short value as text. A long one is left out whole, as a part of a password could not be masked."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "" if isinstance(value, dict) or len(text) > _LONGEST_VALUE or "\\n" in text else text


def _field_names(path: tuple[str, ...]) -> list[str]:
    """Leave out the names of columns, as one may well be called `owner`."""
    holders = ("features", "entity_columns", "feature_columns", "field_mapping")
    return [step for before, step in zip(("", *path), path, strict=False) if before not in holders]
''',
    "feast_steps/checks.py": '''\
"""Ask a store what a client would, and look at the values."""

from __future__ import annotations

from typing import Any

from .report import StepError, failing_as


def call_functions(store: Any) -> None:
    """Call each on-demand function as a server would load it, on sample input.

    Feast 0.66 rebuilds a function from its text alone. One that uses an import or a constant of its module passes
    `feast apply`, and fails on each request.
    """
    with failing_as("the on-demand feature views cannot be loaded from the registry"):
        views = store.list_on_demand_feature_views()
    for view in views:
        with failing_as(f"the function of on-demand feature view {view.name} fails as a server would load it"):
            view.infer_features()


def run_checks(store: Any, checks: list[dict[str, Any]]) -> None:
    for index, check in enumerate(checks):
        name, entities = f"release.checks[{index}]", check["entities"]
        with failing_as(f"{name} got no answer"):
            features = check.get("features") or store.get_feature_service(check["featureService"])
            answer = store.get_online_features(features, dict(entities), full_feature_names=True).to_dict()
        nulls = [
            f"{column.replace('__', ':', 1)} is null for {_row(entities, values.index(None))}"
            for column, values in answer.items()
            if column not in entities and None in values
        ]
        if nulls and not check.get("allowNull"):
            raise StepError(
                f"{name} failed: {'; '.join(nulls)}. Check the view's source and release.materializeFrom, or set "
                "allowNull"
            )


def _row(entities: dict[str, list[Any]], index: int) -> str:
    return ", ".join(f"{key}={values[index]}" for key, values in entities.items())
''',
    "feast_steps/filling.py": '''\
"""Materialize the views that a release creates or changes."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from . import redis_store
from .changes import Change
from .report import StepError, failing_as
from .snapshot import Snapshot, entries, spec_of

_ADDRESS = (
    "type", "connection_string", "host", "hosts", "port", "path", "url", "endpoint_url", "account", "project_id",
    "region", "instance", "database", "db_schema", "schema_", "keyspace", "namespace", "table_name_template",
)  # fmt: skip


@dataclass(frozen=True)
class Fill:
    change: Change
    start: datetime | None
    """None if nothing says how far back to go."""
    is_in_place: bool
    """Whether the old pods serve the rows that it writes."""

    @property
    def note(self) -> str | None:
        if not self.start:
            return f"{self.change.title} is not filled, as release.materializeFrom is not set; materialize it in full"
        if self.is_in_place:
            return f"{self.change.title} changes in place; a rollback does not bring back the values that it overwrites"
        return None


def needed(before: Snapshot, defined: Snapshot, materialize_from: str | None, *, has_moved: bool) -> list[Fill]:
    """Return the views to fill: those that are new or changed, or all if the online store has moved.

    One that has been materialized is filled at least as far back as it was.
    """
    asked, known = [datetime.fromisoformat(materialize_from)] if materialize_from else [], entries(before)
    views = (Change(key, known.get(key), it) for key, it in entries(defined).items() if _is_materialized(key[0], it))
    return [
        Fill(view, min([*asked, *_starts(view.before)], default=None), bool(view.before) and not has_moved)
        for view in views
        if has_moved or view.alters_values
    ]


def address_of(online_store: Any) -> str:
    """Return a digest of the settings that say where an online store's data is. No password is among them."""
    settings = {key: str(value) for key, value in vars(online_store).items() if key in _ADDRESS and value}
    if "connection_string" in settings:
        parts = re.sub("(?<=://).*@", "", settings["connection_string"]).split(",")
        settings["connection_string"] = ",".join(it for it in parts if "=" not in it or it.startswith("db="))
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


def fill(store: Any, fills: list[Fill]) -> Iterator[str]:
    """Fill the views, and yield a note for each added column that some rows still lack."""
    for item in fills:
        if item.start:
            with failing_as(f"{item.change.title} could not be filled"):
                store.materialize(item.start, datetime.now(timezone.utc), feature_views=[item.change.key[1]])
                yield from _verify(store, item.change)


def _is_materialized(kind: str, entry: Any) -> bool:
    spec = spec_of(entry)
    if kind == "on_demand_feature_views":
        has_table = spec.write_to_online_store
    else:
        has_table = kind in ("feature_views", "stream_feature_views") and spec.online and spec.HasField("batch_source")
    return bool(has_table) and not getattr(spec, "disabled", False)


def _starts(entry: Any) -> list[datetime]:
    intervals = getattr(entry.meta, "materialization_intervals", ()) if entry else ()
    return [interval.start_time.ToDatetime(timezone.utc) for interval in intervals]


def _verify(store: Any, change: Change) -> Iterator[str]:
    """See that Redis has the added columns. An engine that writes from other processes is beyond our correction."""
    if not change.before or store.config.online_store.type != "redis" or change.key[0] == "on_demand_feature_views":
        return
    known = {column.name for column in change.before.spec.features}
    view = store.registry.get_any_feature_view(change.key[1], store.project)
    for column in (it.name for it in view.features if it.name not in known):
        rows, lacking = redis_store.count_rows(store, view, column)
        cause = "Redis has newer rows than the source, or rows that the source lacks"
        if rows and lacking == rows:
            raise StepError(
                f"the new column {column} of {change.title} is empty after materializing: {cause}, or the batch "
                "engine skips rows whose time has not moved; add the column in a new view"
            )
        if lacking:
            yield f"{lacking} of {rows} rows of {change.title} lack the new column {column}, as {cause}"
''',
    "feast_steps/live_registry.py": '''\
"""A store's registry as a backup reads it and a restore writes it, wherever it lives.

A database or a bucket is reached directly. Of a local file there is a copy to work on, which then takes its place.
"""

from __future__ import annotations

import hashlib
import io
import tempfile
import time
from pathlib import Path
from typing import Any

from feast import RepoConfig
from google.protobuf.message import DecodeError

from . import snapshot
from .registries import open_registry
from .registry_file import RegistryFile, read_settings
from .report import StepError
from .snapshot import Extras, Snapshot

_DIGEST_BYTES = 32


class LiveRegistry:
    def __init__(self, fetched: bytes | None) -> None:
        """`fetched` is what `registry_file.py fetch` has printed in the serving pod, if only that has the file."""
        settings = read_settings()
        self.project: str = settings["project"]
        registry = settings["registry"]
        self.is_sql = registry.get("registry_type") == "sql"
        self.kept_as = ""
        """If the file is damaged, the ending under which it is kept when it is replaced."""
        self._file, self._is_remote = RegistryFile.of(registry), fetched is not None
        if self._file:
            self._copy = Path(tempfile.mkdtemp(), "registry")
            self._take_copy(self._file, fetched)
            registry = {**registry, "path": f"sqlite:///{self._copy}" if self.is_sql else str(self._copy)}
        # The other stores are left out, as their classes may be the repository's own.
        config = RepoConfig(
            project=self.project, provider="local", registry=registry, entity_key_serialization_version=3
        )
        self._registry = open_registry(config)

    def read(self) -> tuple[Snapshot, Extras]:
        return self._registry.read_all()

    def other_projects(self) -> list[str]:
        return self._registry.other_projects()

    def check_writable(self) -> None:
        """Fail if a write would touch another project."""
        if not self.is_sql:
            self._registry.read()

    def write(self, wanted: Snapshot, extras: Extras) -> tuple[dict[str, Any], bytes] | None:
        """Replace the project. If the file is in the serving pod, return what `registry_file.py put` needs there."""
        self._registry.write(wanted, extras)
        if not self._file:
            return None
        content = self._copy.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        arguments: dict[str, Any] = {
            "size": len(content),
            "digest": digest,
            "replaces": self._replaces,
            "keep_as": self.kept_as,
        }
        if self._is_remote:
            return arguments, content
        self._file.put(io.BytesIO(content), **arguments)
        return None

    def _take_copy(self, file: RegistryFile, fetched: bytes | None) -> None:
        if fetched is None:
            digest = file.fetch(buffer := io.BytesIO())
            content = buffer.getvalue()
        else:
            content, digest = fetched[:-_DIGEST_BYTES], fetched[-_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            raise StepError("the registry's file did not arrive whole from the serving pod; run again")
        self._replaces = digest.hex()
        if content and not (file.is_sqlite or _is_registry(content)):
            self.kept_as = time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
        elif content:
            self._copy.write_bytes(content)


def _is_registry(content: bytes) -> bool:
    try:
        return bool(snapshot.new().FromString(content).version_id)
    except DecodeError:
        return False
''',
    "feast_steps/places.py": '''\
"""The two places for a store's backups: a folder on a claim, and a prefix in S3. A file there is whole or absent."""

from __future__ import annotations

import os
import time
from pathlib import Path
from urllib.parse import urlsplit

from .report import StepError

_ABANDONED = 24 * 3600
"""Seconds after which no Job can still be writing a partial file."""


class Folder:
    def __init__(self, root: str, *parts: str) -> None:
        self._path = Path(root, *parts)

    def sizes(self) -> dict[str, int]:
        found = self._path.iterdir() if self._path.exists() else ()
        return {it.name: it.stat().st_size for it in found if not it.name.startswith(".") and it.is_file()}

    def read(self, name: str) -> bytes:
        return (self._path / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        for left in self._path.glob(".*.partial"):
            if time.time() - left.stat().st_mtime > _ABANDONED:
                left.unlink(missing_ok=True)
        partial = self._path / f".{name}.partial"
        try:
            with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640), "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path / name)
        finally:
            partial.unlink(missing_ok=True)
        # The new name must be on the disk before an older backup is removed.
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)


class Bucket:
    """It finds its credentials and its endpoint as Feast does for a registry in S3."""

    def __init__(self, url: str, *parts: str) -> None:
        try:
            import boto3
        except ImportError:
            raise StepError("spec.extensions.backup.url needs boto3; use an image that has feast[aws]") from None
        address = urlsplit(url)
        self._bucket = boto3.resource("s3", endpoint_url=os.getenv("FEAST_S3_ENDPOINT_URL")).Bucket(address.netloc)
        self._prefix = "".join(f"{part}/" for part in (address.path.strip("/"), *parts) if part)

    def sizes(self) -> dict[str, int]:
        found = self._bucket.objects.filter(Prefix=self._prefix, Delimiter="/")
        return {it.key.removeprefix(self._prefix): it.size for it in found}

    def read(self, name: str) -> bytes:
        return bytes(self._bucket.Object(self._prefix + name).get()["Body"].read())

    def write(self, name: str, content: bytes) -> None:
        self._bucket.put_object(Key=self._prefix + name, Body=content)

    def remove(self, name: str) -> None:
        self._bucket.Object(self._prefix + name).delete()
''',
    "feast_steps/redis_store.py": '''\
"""Two corrections to Feast's Redis online store, for the length of a release's step.

The faults, in Feast 0.58 to 0.68:
- A row is not written unless it is newer than the stored one. So materializing again fills no added column.
- Deleting a view picks keys by the end of the project's name. So `prod` also erases the view in `preprod`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any
from unittest import mock

from feast.infra.online_stores.helpers import _mmh3, _redis_key, _redis_key_prefix
from feast.utils import make_tzaware
from google.protobuf.timestamp_pb2 import Timestamp

_BATCH = 1000
_WORD = 4


def install() -> None:
    if not find_spec("redis"):
        return
    from feast.infra.online_stores.redis import RedisOnlineStore

    write, delete = RedisOnlineStore.online_write_batch, RedisOnlineStore.delete_table

    def online_write_batch(self: Any, config: Any, table: Any, data: list[Any], progress: Any) -> None:
        _rewrite_rows(self._get_client(config.online_store), config, table, data)
        write(self, config, table, data, progress)

    def delete_table(self: Any, config: Any, table: Any) -> None:
        client = self._get_client(config.online_store)
        with mock.patch.object(client, "scan_iter", partial(_own_keys, client.scan_iter, config.project)):
            delete(self, config, table)

    RedisOnlineStore.online_write_batch, RedisOnlineStore.delete_table = online_write_batch, delete_table


def count_rows(store: Any, view: Any, column: str) -> tuple[int, int]:
    """Return how many rows a view has in Redis, and how many of them lack the column."""
    config, name = store.config, _stored_name(view, store.config)
    client = store._get_provider().online_store._get_client(config.online_store)
    pattern = _redis_key_prefix(view.join_keys) + b"*" + config.project.encode()
    keys, rows, lacking = _own_keys(client.scan_iter, config.project, pattern), 0, 0
    while batch := list(islice(keys, _BATCH)):
        with client.pipeline(transaction=False) as pipeline:
            for key in batch:
                pipeline.hmget(key, [f"_ts:{name}", _mmh3(f"{name}:{column}")])
            values = [value for time, value in pipeline.execute() if time is not None]
        rows, lacking = rows + len(values), lacking + values.count(None)
    return rows, lacking


def _rewrite_rows(client: Any, config: Any, view: Any, data: list[Any]) -> None:
    """Write the rows whose time is that of the stored row. A newer stored row, such as a pushed one, stays."""
    name, version = _stored_name(view, config), config.entity_key_serialization_version
    keys = [_redis_key(config.project, row[0], entity_key_serialization_version=version) for row in data]
    with client.pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.hget(key, f"_ts:{name}")
        for key, stored, (_entity, values, time, _created) in zip(keys, pipeline.execute(), data, strict=True):
            if stored is not None and _is_same_time(Timestamp.FromString(stored), time):
                fields = {_mmh3(f"{name}:{column}"): value.SerializeToString() for column, value in values.items()}
                pipeline.hset(key, mapping=fields)
        pipeline.execute()


def _is_same_time(stored: Any, time: Any) -> bool:
    given = Timestamp()
    given.FromDatetime(make_tzaware(time))
    return stored.seconds == given.seconds and stored.nanos in (given.nanos, 0)  # Older versions store whole seconds.


def _stored_name(view: Any, config: Any) -> str:
    from feast.infra.online_stores import redis

    return str(redis._versioned_fv_name(view, config) if hasattr(redis, "_versioned_fv_name") else view.name)


def _own_keys(scan: Any, project: str, pattern: bytes) -> Iterator[bytes]:
    return (key for key in scan(pattern, count=_BATCH) if _project_of(key) == project.encode())


def _project_of(key: bytes) -> bytes | None:
    """Return what follows the entity in a key: a count, then that many names and values, each with type and length."""
    try:
        (count,), end = struct.unpack_from("<I", key), _WORD
        for _part in range(2 * count):
            end += 2 * _WORD + struct.unpack_from("<I", key, end + _WORD)[0]
    except struct.error:
        return None
    return key[end:]
''',
    "feast_steps/registries.py": '''\
"""Take a project's snapshot from a registry, and put one in its place.

Feast's own registry classes write as soon as they are opened, and change a SQL registry one object at a time. These
read without writing, and write all at once. Each also keeps one snapshot aside, from which a release is undone.
"""

from __future__ import annotations

import base64
import json
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

import sqlalchemy
from feast.infra.registry import registry as file_registry
from feast.infra.registry.sql import metadata
from google.protobuf.message import DecodeError

from . import snapshot
from .report import StepError
from .snapshot import Extras, Snapshot

_ASIDE = "before-release"
_HISTORY = "feature_view_version_history"
_METADATA, _UUID, _UPDATED = "feast_metadata", "project_uuid", "last_updated_timestamp"
_READS = 20


def open_registry(config: Any) -> SqlRegistry | FileRegistry:
    """Return the registry of a `RepoConfig`."""
    kind = config.registry.registry_type
    if kind not in ("sql", "file"):
        raise StepError(f"a registry of the type {kind} cannot be copied or rolled back; use one in SQL or in a bucket")
    return (SqlRegistry if kind == "sql" else FileRegistry)(config)


class SqlRegistry:
    def __init__(self, config: Any) -> None:
        self._project = config.project
        self._makes_tables = getattr(config.registry, "schema_mode", "auto") == "auto"
        # An error would otherwise quote the definitions that were being written.
        options = {**config.registry.sqlalchemy_config_kwargs, "hide_parameters": True}
        self._engine = sqlalchemy.create_engine(config.registry.path, **options)

    def read(self) -> Snapshot:
        return self.read_all()[0]

    def read_all(self) -> tuple[Snapshot, Extras]:
        taken, extras = snapshot.new(), Extras()
        with self._engine.connect() as connection:
            if connection.dialect.name != "sqlite":
                connection.execution_options(isolation_level="REPEATABLE READ")
            for kind in snapshot.KINDS:
                for row in self._rows(connection, kind):
                    entry = getattr(taken, kind).add()
                    entry.ParseFromString(bytes(row[_columns(kind)[1]]))
                    if kind != "projects":
                        snapshot.spec_of(entry).project = self._project
                    if noted := row.get("user_metadata"):
                        extras.user_metadata.setdefault(kind, {})[entry.spec.name] = base64.b64encode(noted).decode()
            for row in self._rows(connection, _METADATA):
                if row["metadata_key"] != _UPDATED:
                    extras.metadata[row["metadata_key"]] = row["metadata_value"]
            for row in self._rows(connection, _HISTORY):
                values = {**row, "feature_view_proto": bytes(row["feature_view_proto"])}
                snapshot.history(taken).add(**values | {"created_timestamp": {"seconds": row["created_timestamp"]}})
        return taken, extras

    def write(self, wanted: Snapshot, extras: Extras | None = None) -> None:
        """Make the project what the snapshot says, in one transaction. Its extras stay, unless some are given."""
        if extras and self._makes_tables:
            metadata.create_all(self._engine)
        with self._engine.begin() as connection:
            for kind in snapshot.KINDS:
                found = {snapshot.spec_of(it).name: it.SerializeToString() for it in getattr(wanted, kind)}
                self._put(connection, kind, found, only=False)
            if (table := metadata.tables.get(_HISTORY)) is not None:
                connection.execute(table.delete().where(table.c.project_id == self._project))
                for record in snapshot.history(wanted):
                    values = {column.name: getattr(record, column.name) for column in table.columns}
                    connection.execute(table.insert(), values | {"created_timestamp": record.created_timestamp.seconds})
            if extras:
                self._put_extras(connection, extras)

    def other_projects(self) -> list[str]:
        column = metadata.tables["feature_views"].c.project_id
        with self._engine.connect() as connection:
            return sorted(set(connection.scalars(sqlalchemy.select(column).distinct())) - {self._project})

    def set_aside(self, kept: Snapshot) -> None:
        """Keep it in a row of `managed_infra`, of which Feast reads only the row that it has named itself."""
        with self._engine.begin() as connection:
            self._put(connection, "managed_infra", {_ASIDE: kept.SerializeToString()}, only=True)

    def read_aside(self) -> Snapshot | None:
        with self._engine.connect() as connection:
            rows = [row for row in self._rows(connection, "managed_infra") if row["infra_name"] == _ASIDE]
        return snapshot.new().FromString(bytes(rows[0]["infra_proto"])) if rows else None

    def _rows(self, connection: Any, name: str) -> list[Any]:
        if (table := metadata.tables.get(name)) is None or not sqlalchemy.inspect(connection).has_table(name):
            return []
        return list(connection.execute(table.select().where(table.c.project_id == self._project)).mappings())

    def _put_extras(self, connection: Any, extras: Extras) -> None:
        table, now = metadata.tables[_METADATA], int(time.time())
        connection.execute(table.delete().where(table.c.project_id == self._project))
        for key, value in {**extras.metadata, _UPDATED: str(now)}.items():
            row = {"project_id": self._project, "metadata_key": key, "metadata_value": value, _UPDATED: now}
            connection.execute(table.insert(), row)
        for kind in (it for it in snapshot.KINDS if "user_metadata" in metadata.tables[it].c):
            table = metadata.tables[kind]
            ours = table.update().where(table.c.project_id == self._project)
            connection.execute(ours.values(user_metadata=None))
            for name, noted in extras.user_metadata.get(kind, {}).items():
                row = table.c[_columns(kind)[0]] == name
                connection.execute(ours.where(row).values(user_metadata=base64.b64decode(noted)))

    def _put(self, connection: Any, kind: str, messages: dict[str, bytes], *, only: bool) -> None:
        """Write the rows that differ, by name. Unless it is `only` these, the project's other rows are deleted."""
        table, (name_column, message_column) = metadata.tables[kind], _columns(kind)
        stored = {row[name_column]: bytes(row[message_column]) for row in self._rows(connection, kind)}
        for name in messages if only else {**stored, **messages}:
            row = (table.c.project_id == self._project) & (table.c[name_column] == name)
            values = {message_column: messages.get(name), "last_updated_timestamp": int(time.time())}
            if name not in messages:
                connection.execute(table.delete().where(row))
            elif name not in stored:
                connection.execute(table.insert(), {**values, name_column: name, "project_id": self._project})
            elif stored[name] != messages[name]:
                connection.execute(table.update().where(row).values(values))


def _columns(kind: str) -> tuple[str, str]:
    """Return the columns with a row's name and with its message."""
    names = [column.name for column in metadata.tables[kind].columns]
    return next(it for it in names if it.endswith("_name")), next(it for it in names if it.endswith("_proto"))


class FileRegistry:
    """A registry in one file, on a disk or in a bucket."""

    def __init__(self, config: Any) -> None:
        self._project = config.project
        self._file, self._aside = (_file(config, suffix) for suffix in ("", f".{_ASIDE}"))

    def read(self) -> Snapshot:
        """Return the project in order to change it, which is refused if the file holds another."""
        return self._part(self._alone(self._whole()))

    def read_all(self) -> tuple[Snapshot, Extras]:
        whole = self._whole()
        # Feast has no field for other notes on a project, and so writes them as JSON in place of the UUID.
        noted = next((it.project_uuid for it in whole.project_metadata if it.project == self._project), "")
        return self._part(whole), Extras(
            json.loads(noted) if noted.startswith("{") else {_UUID: noted} if noted else {}
        )

    def write(self, wanted: Snapshot, extras: Extras | None = None) -> None:
        whole = self._alone(self._whole())
        if extras and (noted := extras.metadata):
            own = next((it for it in whole.project_metadata if it.project == self._project), None)
            entry = own or whole.project_metadata.add(project=self._project)
            entry.project_uuid = noted[_UUID] if noted.keys() == {_UUID} else json.dumps(noted)
        for target, source in zip(snapshot.lists(whole), snapshot.lists(wanted), strict=True):
            others = [snapshot.copy(entry) for entry in target if snapshot.owner(entry) != self._project]
            del target[:]
            target.extend([*others, *source])
        self._file.update_registry_proto(whole)

    def other_projects(self) -> list[str]:
        return self._others(self._whole())

    def set_aside(self, kept: Snapshot) -> None:
        self._aside.update_registry_proto(kept)

    def read_aside(self) -> Snapshot | None:
        return _read_file(self._aside)

    def _part(self, whole: Snapshot) -> Snapshot:
        taken = snapshot.new()
        for source, target in zip(snapshot.lists(whole), snapshot.lists(taken), strict=True):
            target.extend(entry for entry in source if snapshot.owner(entry) == self._project)
        return taken

    def _whole(self) -> Snapshot:
        # Feast empties a file before it writes it, and an empty file reads as a registry with nothing in it.
        for _attempt in range(_READS):
            if (whole := _read_file(self._file)) is None:
                return snapshot.new()
            if whole.version_id:
                return whole
            time.sleep(0.1)
        raise StepError("the registry's file is empty; delete it, and then restore a backup or start anew")

    def _others(self, whole: Snapshot) -> list[str]:
        owners = {snapshot.owner(it) for kind in snapshot.KINDS if kind != "projects" for it in getattr(whole, kind)}
        return sorted(owners - {self._project})

    def _alone(self, whole: Snapshot) -> Snapshot:
        if others := self._others(whole):
            raise StepError(
                f"the registry's file also holds the project {', '.join(others)}, whose changes could be lost, as "
                "Feast rewrites the file whole; give each project a file of its own, or use a SQL registry"
            )
        return whole


def _file(config: Any, suffix: str) -> Any:
    settings = config.registry.model_copy(update={"path": config.registry.path + suffix})
    if settings.registry_store_type:
        kind = file_registry.get_registry_store_class_from_type(settings.registry_store_type)
    else:
        kind = file_registry.get_registry_store_class_from_scheme(settings.path)
    return kind(settings, Path.cwd())


def _read_file(file: Any) -> Snapshot | None:
    try:
        return file.get_registry_proto()
    except DecodeError:
        raise StepError("the registry's file is damaged; move it aside, and then restore a backup") from None
    except FileNotFoundError as error:
        # Feast says this of whatever S3 answers, also of a refusal.
        status = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode", 404)
        if status != HTTPStatus.NOT_FOUND:
            raise StepError(f"the registry's bucket answers with status {status}; check the pod's rights") from error
        return None
''',
    "feast_steps/registry_file.py": '''\
"""Copy a registry that is a local file, and put another in its place.

This also runs by itself inside a serving container. So it does not import Feast, and never holds the file in memory.

    fetch              prints the file, and then its SHA-256 digest as 32 bytes
    put                reads a line of JSON with the arguments of `put`, and then the file
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import yaml

LARGEST = 192 << 20
"""Bytes. In base64 that is the size of the largest backup."""

_CHUNK = 1 << 18
_READS, _PAUSE = 200, 0.02


class FileError(Exception):
    """A reason to stop, in words for the user."""


def read_settings() -> dict[str, Any]:
    """Return `feature_store.yaml`, with its registry as a mapping."""
    settings: dict[str, Any] = yaml.safe_load(os.path.expandvars(Path("feature_store.yaml").read_text()))
    registry = settings["registry"]
    return settings | {"registry": registry if isinstance(registry, dict) else {"path": registry}}


class RegistryFile:
    def __init__(self, path: Path, *, is_sqlite: bool) -> None:
        self.path, self.is_sqlite = path.resolve(), is_sqlite

    @classmethod
    def of(cls, registry: dict[str, Any]) -> RegistryFile | None:
        """Return the file that those settings name, or None if the registry is somewhere else."""
        path, kind = str(registry.get("path", "")).strip(), registry.get("registry_type", "file")
        if kind == "sql" and path.startswith("sqlite"):
            return cls(Path(path.partition(":///")[2].partition("?")[0]), is_sqlite=True)
        return cls(Path(path), is_sqlite=False) if kind == "file" and "://" not in path else None

    def fetch(self, target: IO[bytes] | None) -> bytes:
        """Write a whole copy to `target`, and return its digest. A file that is not there gives an empty one."""
        with self._copy() as copy:
            return _pour(copy, target, LARGEST)

    def put(self, source: IO[bytes], size: int, digest: str, replaces: str, keep_as: str = "") -> None:
        """Replace the file in one step, unless it no longer has the digest `replaces`. `keep_as` keeps the old one."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(f".{self.path.name}.partial")
        try:
            with partial.open("wb") as file:
                if _pour(source, file, size).hex() != digest:
                    raise FileError("the new registry did not arrive whole; run again")
                file.flush()
                os.fsync(file.fileno())
            if self.fetch(None).hex() != replaces:
                raise FileError("something else has just written to the registry; run again when it has ended")
            if keep_as:
                shutil.copy(self.path, self.path.with_name(f"{self.path.name}.{keep_as}"))
            if self.is_sqlite:  # The servers' open connections would not notice another file.
                _copy_database(partial.as_uri(), self.path)
                return
            if self.path.exists():
                shutil.copymode(self.path, partial)
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def _copy(self) -> Iterator[IO[bytes]]:
        with tempfile.NamedTemporaryFile() as copy:
            if self.path.exists():
                if self.path.stat().st_size > LARGEST:
                    raise FileError(f"the registry's file is over {LARGEST >> 20} MiB, which is the limit")
                if self.is_sqlite:
                    _copy_database(f"{self.path.as_uri()}?mode=ro", Path(copy.name))
                else:
                    self._copy_at_rest(copy)
            copy.seek(0)
            yield copy

    def _copy_at_rest(self, copy: IO[bytes]) -> None:
        """Feast empties the file before it writes it. So a copy counts only if the file is the same a moment later."""
        for _attempt in range(_READS):
            with self.path.open("rb") as file:
                copy.seek(0)
                digest = _pour(file, copy, LARGEST)
            if (size := copy.truncate()) and self._is_unchanged(digest):
                return
            time.sleep(_PAUSE)
        if size or self.path.stat().st_size:
            raise FileError("the registry's file is being rewritten without a pause; run again when that has ended")

    def _is_unchanged(self, digest: bytes) -> bool:
        time.sleep(_PAUSE)
        with self.path.open("rb") as file:
            return _pour(file, None, LARGEST) == digest


def _pour(source: IO[bytes], target: IO[bytes] | None, most: int) -> bytes:
    """Copy up to so many bytes, and return their digest."""
    digest = hashlib.sha256()
    while chunk := source.read(min(most, _CHUNK)):
        digest.update(chunk)
        if target:
            target.write(chunk)
        most -= len(chunk)
    return digest.digest()


def _copy_database(uri: str, target: Path) -> None:
    with closing(sqlite3.connect(uri, uri=True, timeout=30)) as old, closing(sqlite3.connect(target, 30)) as new:
        old.backup(new)


def main(command: str) -> None:
    if not (file := RegistryFile.of(read_settings()["registry"])):
        raise FileError("the pod's feature_store.yaml names no local file as its registry; wait for the rollout to end")
    if command == "fetch":
        sys.stdout.buffer.write(file.fetch(sys.stdout.buffer))
    else:
        file.put(sys.stdin.buffer, **json.loads(sys.stdin.buffer.readline()))


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (FileError, OSError, sqlite3.Error) as error:
        sys.exit(str(error))
''',
    "feast_steps/rehearsal.py": '''\
"""Apply a repository to a copy of the registry, which no server reads.

The copy is a file in the Job. With the real online store behind it, new definitions can be filled and checked while
the servers still know only the old ones.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from feast import FeatureStore, Project, RepoConfig
from feast.repo_operations import parse_repo

from . import snapshot
from .registries import FileRegistry
from .registry_file import read_settings
from .report import StepError
from .snapshot import DEFINITIONS, Snapshot

# These would tell other systems of definitions that may never be released.
_ANNOUNCERS = ("openlineage", "mlflow")


def read_repository(config: Any) -> list[Any]:
    """Import the repository, and return its objects."""
    sys.dont_write_bytecode = True
    contents = parse_repo(Path.cwd())
    if others := [project.name for project in contents.projects if project.name != config.project]:
        raise StepError(f"the repository defines the project {others[0]}; make it agree with spec.feastProject")
    default = [] if contents.projects else [Project(name=config.project, description=config.project_description or "")]
    return [*default, *(item for items in contents for item in items)]


class Rehearsal:
    def __init__(self, start: Snapshot) -> None:
        settings = read_settings()
        real = settings["registry"]
        # A view's version can be part of the name of its online table.
        registry = {key: value for key, value in real.items() if key == "enable_online_feature_view_versioning"}
        settings["registry"] = {**registry, "path": f"{tempfile.mkdtemp()}/registry.db"}
        self._config = RepoConfig(**{key: value for key, value in settings.items() if key not in _ANNOUNCERS})
        self._config.repo_path = Path.cwd()
        self.registry = FileRegistry(self._config)
        # Feast before 0.62 deletes a view and not its history, which would clash with that of a new one of its name.
        self.registry.write(snapshot.at_rest(snapshot.without(start, ())))

    def store(self) -> Any:
        """Open the copy anew, as a server that starts would."""
        return FeatureStore(config=self._config)

    def apply(self, objects: list[Any], defined: Snapshot) -> None:
        """Apply the objects over what is there, and create their online tables. Nothing is deleted."""
        self.store().apply(objects)
        # Of an object that a file registry knows already, Feast updates only some of the fields.
        applied, wanted = self.registry.read(), snapshot.entries(defined)
        for key, entry in snapshot.entries(applied).items():
            spec = snapshot.spec_of(entry)
            if key in wanted and getattr(spec, "version", "") in ("", "latest"):
                spec.CopyFrom(snapshot.spec_of(wanted[key]))
        self.registry.write(applied)


def defined_by(objects: list[Any], live: Snapshot) -> Snapshot:
    """Return the definitions that the objects give, with all that Feast infers. This writes to no store."""
    rehearsal = Rehearsal(snapshot.new())
    store = rehearsal.store()
    provider = store._get_provider()
    for source in filter(None, (getattr(item, "batch_source", None) for item in objects if hasattr(item, "online"))):
        provider.validate_data_source(store.config, source)
    with mock.patch.object(provider, "update_infra"):
        store.apply(objects)
    defined = snapshot.assemble(snapshot.entries(rehearsal.registry.read(), DEFINITIONS), ())
    snapshot.keep_protection(defined, live)
    return defined
''',
    "feast_steps/release.py": '''\
"""The steps that a release takes in the registry and the online store. Each can be run again after it was killed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config

from . import changes, checks, filling, snapshot
from .backup_file import Backup
from .changes import Change
from .registries import open_registry
from .rehearsal import Rehearsal, defined_by, read_repository
from .report import Report, StepError, failing_as
from .shelf import Shelf
from .snapshot import DEFINITIONS, Key, Snapshot

# Their workers look a view up in the real registry, so it must be there before it can be filled.
_REMOTE_ENGINES = ("k8s", "spark_application")
_GETTERS = {
    "feature_views": "get_feature_view",
    "stream_feature_views": "get_stream_feature_view",
    "label_views": "get_label_view",
}


@dataclass(frozen=True)
class Request:
    step: str
    attempt: str = ""
    """Tells this attempt's snapshot from an earlier one's."""
    online_store: str = ""
    """The digest that the last good release has reported."""
    materialize_from: str | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)
    allow_deletion: list[str] = field(default_factory=list)
    obsolete: list[list[str]] = field(default_factory=list)
    backups: dict[str, Any] | None = None
    """Where the store keeps its backups, if it does."""


class Release:
    def __init__(self, request: Request, report: Report) -> None:
        self._request, self._report = request, report
        with failing_as("Feast refuses its configuration"):
            self._config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
            self._registry = open_registry(self._config)

    def plan(self) -> None:
        """Say what `apply` would do, and write nothing."""
        self._compare(self._read())

    def apply(self) -> None:
        """Fill and check the repository's definitions, and only then put them in the registry. It deletes nothing."""
        before = self._set_aside_earlier()
        self._report.wrote = before is not None
        before = before or self._read()
        objects, defined, fills = self._compare(before)
        with failing_as("the definitions cannot be applied"):
            rehearsal = Rehearsal(before)
            rehearsal.apply(objects, defined)
        is_remote = getattr(self._config.batch_engine, "type", "") in _REMOTE_ENGINES
        if not is_remote:
            self._report.notes += filling.fill(rehearsal.store(), fills)
        after = rehearsal.registry.read()
        # The checks must still pass once the obsolete objects have gone.
        rehearsal.registry.write(snapshot.without(after, self._report.obsolete))
        checks.call_functions(rehearsal.store())
        checks.run_checks(rehearsal.store(), [] if is_remote else self._request.checks)
        if self._request.backups and self._report.changes and not self._report.wrote and not snapshot.is_empty(before):
            self._save_copy(self._request.backups)

        with failing_as("the registry cannot be written"):
            store = FeatureStore(config=self._config)
            store.refresh_registry()  # This creates the tables of a new registry.
            if not self._report.wrote:
                self._registry.set_aside(_marked(before, self._request.attempt, defined))
            self._report.wrote = True
            self._put(after)
            store.refresh_registry()
        if is_remote:
            self._report.notes += filling.fill(store, fills)
            checks.run_checks(store, self._request.checks)
        for announce in ("_emit_openlineage_apply", "_mlflow_log_apply"):
            if hasattr(store, announce):
                getattr(store, announce)(objects)

    def delete(self) -> None:
        """Delete the obsolete objects. Their online data goes first, as only their definitions tell where it is."""
        live, listed = self._read(), set(map(tuple, self._request.obsolete))
        going = [Change(key, entry, None) for key, entry in snapshot.entries(live).items() if key in listed]
        self._refuse_unless_allowed(going)
        with failing_as("the online data of the deleted views cannot be removed"):
            store = FeatureStore(config=self._config)
            keys = [change.key for change in going]
            views = [
                getattr(store.registry, _GETTERS[kind])(name, store.project) for kind, name in keys if kind in _GETTERS
            ]
            store._get_provider().update_infra(store.project, views, [], [], [], partial=True)
        with failing_as("the registry cannot be written"):
            self._registry.write(snapshot.without(self._registry.read(), keys))

    def undo(self) -> None:
        """Put back the definitions from before this attempt, if it got as far as changing them."""
        if (before := self._set_aside_earlier()) is not None:
            with failing_as("the registry cannot be written"):
                self._put(before, dropping={(mark.project, mark.project_uuid) for mark in before.project_metadata})

    def _save_copy(self, backups: dict[str, Any]) -> None:
        with failing_as("the registry cannot be saved to spec.extensions.backup first"):
            copy = Backup.of(self._config.project, *self._registry.read_all())
            name = Shelf(project=self._config.project, **backups).add(copy, "before-release")
        self._report.notes.append(f"the registry as it was before this release is the backup {name}")

    def _read(self) -> Snapshot:
        with failing_as("the registry cannot be read"):
            return self._registry.read()

    def _set_aside_earlier(self) -> Snapshot | None:
        with failing_as("the registry cannot be read"):
            kept = self._registry.read_aside()
        is_ours = kept and any(mark.project_uuid == self._request.attempt for mark in kept.project_metadata)
        return kept if is_ours else None

    def _compare(self, before: Snapshot) -> tuple[list[Any], Snapshot, list[filling.Fill]]:
        """Report what the repository changes. Return its objects, their definitions, and the views to fill."""
        with failing_as("the repository does not import"):
            objects = read_repository(self._config)
        with failing_as("Feast refuses the definitions"):
            defined = defined_by(objects, before)
        found = changes.between(before, defined)
        self._report.online_store = filling.address_of(self._config.online_store)
        has_moved = self._request.online_store not in ("", self._report.online_store)
        fills = filling.needed(before, defined, self._request.materialize_from, has_moved=has_moved)
        self._report.notes += ["the online store has a new address, so every view is filled anew"] * has_moved
        self._report.changes = list(map(str, found))
        self._report.notes += filter(None, (fill.note for fill in fills))
        self._report.obsolete = [change.key for change in found if change.after is None]
        _refuse_change_of_kind(found)
        self._refuse_unless_allowed(found)
        return objects, defined, fills

    def _refuse_unless_allowed(self, found: list[Change]) -> None:
        if refused := [it for it in found if it.needs_consent and it.key[1] not in self._request.allow_deletion]:
            raise StepError(
                f"it would delete {', '.join(change.title for change in refused)}, which the repository no longer "
                "has; put that back, or add to spec.extensions.release.allowDeletion: "
                f"[{', '.join(change.key[1] for change in refused)}]"
            )

    def _put(self, wanted: Snapshot, dropping: Collection[Key] = ()) -> None:
        """Write the definitions. What others have added meanwhile stays, and so do their materialization marks."""
        now = self._registry.read()
        live, found = snapshot.entries(now), snapshot.entries(wanted, DEFINITIONS)
        for key, entry in found.items():
            if key in live and hasattr(entry, "meta") and changes.plain(entry) == changes.plain(live[key]):
                entry.meta.CopyFrom(live[key].meta)
        others = {key: entry for key, entry in live.items() if key not in found and key not in dropping}
        records = [*snapshot.history(wanted), *snapshot.history(snapshot.assemble(others, snapshot.history(now)))]
        distinct = {(record.feature_view_name, record.version_number): record for record in records}
        self._registry.write(snapshot.at_rest(snapshot.assemble(others | found, distinct.values())))


def _refuse_change_of_kind(found: list[Change]) -> None:
    """Views of all kinds share their names, and the old one is deleted only after the new one has been applied."""
    views = [change for change in found if change.key[0].endswith("views")]
    going = {change.key[1]: change for change in views if change.after is None}
    for change in views:
        if change.before is None and (old := going.get(change.key[1])):
            raise StepError(
                f"{old.title} would become {change.title}; give the new one another name, or delete the old one "
                "in a release of its own"
            )


def _marked(before: Snapshot, attempt: str, defined: Snapshot) -> Snapshot:
    """Return the snapshot to set aside. A list that it has no use for names the attempt, and all that this creates."""
    marked = snapshot.copy(before)
    marked.project_metadata.add(project_uuid=attempt)
    for kind, name in snapshot.entries(defined).keys() - snapshot.entries(before).keys():
        if kind != "projects":
            marked.project_metadata.add(project=kind, project_uuid=name)
    return marked
''',
    "feast_steps/report.py": '''\
"""What a step tells the run that started it."""

from __future__ import annotations

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

MARK = "feast-release: "
"""Starts the one line of the log that the run reads."""


class StepError(Exception):
    """A reason to stop, in words for the user."""


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    """A line for each definition that is created, updated or deleted."""
    notes: list[str] = field(default_factory=list)
    obsolete: list[tuple[str, str]] = field(default_factory=list)
    """The kind and name of each definition that the repository no longer has."""
    online_store: str = ""
    """A digest of the online store's address."""
    wrote: bool = False
    """Whether the registry may have changed."""
    error: str = ""

    def send(self) -> None:
        print(f"\\n{MARK}{json.dumps(asdict(self))}", flush=True)


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn any error into one that says what could not be done, and where in the repository it arose."""
    try:
        yield
    except StepError:
        raise
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        own = next((frame for frame in frames if Path(frame.filename).is_relative_to(Path.cwd())), None)
        place = f" ({Path(own.filename).relative_to(Path.cwd())}, line {own.lineno})" if own else ""
        raise StepError(f"{what}{place}: {type(error).__name__}: {error}") from error
''',
    "feast_steps/restoring.py": '''\
"""What a restore changes in the registry, and the refill of the online store that follows it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config

from . import changes, filling, redis_store, snapshot
from .registries import open_registry
from .report import failing_as
from .snapshot import DEFINITIONS, DUMMY, Extras, Snapshot

_TITLES = {**DEFINITIONS, "saved_datasets": "saved dataset", "validation_references": "validation reference"}


def differences(live: tuple[Snapshot, Extras], wanted: tuple[Snapshot, Extras]) -> Iterator[str]:
    """Yield a line for each thing that differs. It names objects and fields, and never gives a value."""
    old, new = snapshot.entries(live[0]), snapshot.entries(wanted[0])
    for key in sorted({*old, *new} - {DUMMY}, key=lambda key: (snapshot.KINDS.index(key[0]), key[1])):
        title = f"{_TITLES[key[0]]} {key[1]}"
        if key not in old or key not in new:
            yield f"{'create' if key in new else 'delete'} {title}"
        elif old[key] != new[key]:
            yield f"update {title}: {', '.join(_fields(changes.Change(key, old[key], new[key])))}"
    if _history(live[0]) != _history(wanted[0]):
        yield "update the history of the views' versions"
    if live[1] != wanted[1]:
        yield "update the project's metadata"


def differ_in_marks_alone(live: Snapshot, wanted: Snapshot) -> bool:
    """Say whether the two have the same definitions, so that at most their marks and timestamps differ."""
    old, new = snapshot.entries(live), snapshot.entries(wanted)
    changed = (key for key in old.keys() - {DUMMY} if old[key] != new[key])
    return old.keys() == new.keys() and not any(changes.Change(key, old[key], new[key]).fields for key in changed)


def refill(start: str) -> int:
    """Create the online tables, materialize every view from `start` on, and return how many there were."""
    redis_store.install()
    with failing_as("the online tables cannot be created"):
        config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
        restored, store = open_registry(config).read(), FeatureStore(config=config)
        views = [it for it in store.registry.list_all_feature_views(store.project) if _has_table(it)]
        # `feast apply` would not do: with SQLite it goes by the registry's own list of tables.
        store._get_provider().update_infra(store.project, [], views, [], store.list_entities(), partial=True)
    fills = filling.needed(snapshot.new(), restored, start, has_moved=True)
    list(filling.fill(store, fills))
    return len(fills)


def _has_table(view: Any) -> bool:
    return bool(getattr(view, "write_to_online_store", getattr(view, "online", False)))


def _fields(change: changes.Change) -> list[str]:
    names = list(dict.fromkeys(path[0] for path, _how in change.fields))
    if _marks(change.before) != _marks(change.after):
        names.append("materialization marks")
    return names or ["timestamps"]


def _marks(entry: Any) -> list[Any]:
    return list(getattr(getattr(entry, "meta", None), "materialization_intervals", ()))


def _history(taken: Snapshot) -> dict[tuple[str, int], Any]:
    """Return what tells the records apart. SQL keeps their times in whole seconds, and a file does not."""
    return {(it.feature_view_name, it.version_number): it.version_id for it in snapshot.history(taken)}
''',
    "feast_steps/shelf.py": '''\
"""One store's backups: their names, and how many of them are kept."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from .backup_file import Backup, check_size
from .places import Bucket, Folder
from .report import StepError, failing_as

BACKUP, LATEST = "backup", "latest"

_TIME, _ENDING = "%Y%m%dT%H%M%S.%f", ".json"
_FILE = re.compile(r"((\\d{8}T\\d{6}\\.\\d{3})Z(?:-(before-release|before-restore))?)\\.json")


def name_for(backup: Backup, kind: str) -> str:
    """Return a name that sorts by time. `kind` is `backup`, `before-release` or `before-restore`."""
    return f"{backup.created.strftime(_TIME)[:-3]}Z" + ("" if kind == BACKUP else f"-{kind}")


class Shelf:
    """Each store has a folder of its own, and no file in it is touched unless it has the name of a backup."""

    def __init__(self, root: str, store: str, project: str, keep: int) -> None:
        self._place = (Bucket if "://" in root else Folder)(root, store, project)
        self._keep = keep

    def entries(self) -> list[dict[str, Any]]:
        """Describe each backup, the newest first."""
        files = ((_FILE.fullmatch(name), size) for name, size in sorted(self._place.sizes().items(), reverse=True))
        return [
            {
                "name": file[1],
                "kind": file[3] or BACKUP,
                "created": datetime.strptime(file[2], _TIME).strftime("%Y-%m-%dT%H:%M:%SZ"),
                "size": size,
            }
            for file, size in files
            if file
        ]

    def find(self, wanted: str) -> tuple[str, Backup]:
        """Return the backup of that name, or for `latest` the newest that is no copy from before a change."""
        for entry in self.entries():
            if entry["name"] == wanted.removesuffix(_ENDING) or (wanted, entry["kind"]) == (LATEST, BACKUP):
                name = entry["name"]
                check_size(entry["size"], f"the backup {name}")
                return name, Backup.parse(self._place.read(name + _ENDING), f"the backup {name}")
        which = "no backup yet" if wanted == LATEST else f'no backup "{wanted}"'
        raise StepError(f"backup: the store has {which}; list its backups, or give a file as src")

    def add(self, backup: Backup, kind: str, *, spare: str = "", prunes: bool = True) -> str:
        """Store a backup, and return its name. Older ones of its kind go only once it has been read back."""
        name, content = name_for(backup, kind), backup.text().encode()
        self._place.write(name + _ENDING, content)
        if self._place.read(name + _ENDING) != content:
            self._place.remove(name + _ENDING)
            raise StepError("the backup did not read back as it was written; check the storage")
        others = [it["name"] for it in self.entries() if it["kind"] == kind and it["name"] != name]
        with failing_as(f"the backup {name} is saved, but an old one cannot be removed; allow that, or raise keep"):
            for old in set(others[self._keep - 1 :]) - {spare} if prunes else ():
                self._place.remove(old + _ENDING)
        return name
''',
    "feast_steps/snapshot.py": '''\
"""A snapshot: all that a registry holds of one project, as a `feast.core.Registry` message.

Messages are copied and never turned into Python objects, so a snapshot needs none of the repository's code.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from feast.protos.feast.core.Registry_pb2 import Registry

Snapshot = Any
Key = tuple[str, str]
"""The kind of an entry, and its name."""

DEFINITIONS = {
    "projects": "project",
    "entities": "entity",
    "data_sources": "data source",
    "feature_views": "feature view",
    "stream_feature_views": "stream feature view",
    "label_views": "label view",
    "on_demand_feature_views": "on-demand feature view",
    "feature_services": "feature service",
    "permissions": "permission",
}
"""The kinds that a repository defines, with their names for people. Each is a list of the message, and a SQL table."""

KINDS = [kind for kind in (*DEFINITIONS, "saved_datasets", "validation_references") if hasattr(Registry(), kind)]
"""All the kinds that this version of Feast has."""

DUMMY = ("entities", "__dummy")
"""The entity that Feast adds to every project."""

_MATERIALIZING, _AVAILABLE = 3, 4
_PROTECTED = "feast.dev/protected-project"


@dataclass
class Extras:
    """What a registry holds of a project beside its snapshot. A release leaves it alone, and a backup has it."""

    metadata: dict[str, str] = field(default_factory=dict)
    """The project's UUID, and whatever else was noted of the project."""
    user_metadata: dict[str, dict[str, str]] = field(default_factory=dict)
    """In base64, by the kind and the name of a view. Only SQL has a place for it."""


def new() -> Snapshot:
    return Registry(registry_schema_version="1")


def copy(message: Any) -> Any:
    return type(message).FromString(message.SerializeToString())


def spec_of(entry: Any) -> Any:
    """Return the part of an entry that has its name and its project."""
    return getattr(entry, "spec", entry)


def entries(snapshot: Snapshot, kinds: Collection[str] = KINDS) -> dict[Key, Any]:
    return {(kind, spec_of(it).name): it for kind in KINDS if kind in kinds for it in getattr(snapshot, kind)}


def history(snapshot: Snapshot) -> Any:
    """Return the earlier versions of the views. Feast keeps them from 0.62 on."""
    return snapshot.feature_view_version_history.records if hasattr(snapshot, "feature_view_version_history") else []


def assemble(found: dict[Key, Any], records: Iterable[Any]) -> Snapshot:
    """Make a snapshot of those entries, with the history of the views among them."""
    snapshot = new()
    for (kind, _name), entry in found.items():
        getattr(snapshot, kind).append(entry)
    views = {name for kind, name in found if kind.endswith("views")}
    history(snapshot).extend(record for record in records if record.feature_view_name in views)
    return snapshot


def without(snapshot: Snapshot, keys: Collection[Key]) -> Snapshot:
    return assemble({key: it for key, it in entries(snapshot).items() if key not in keys}, history(snapshot))


def lists(message: Snapshot) -> Iterator[Any]:
    yield from (getattr(message, kind) for kind in KINDS)
    yield history(message)


def owner(entry: Any) -> str:
    """Return the project of an entry or of a history record."""
    spec = spec_of(entry)
    return str(next(getattr(spec, key) for key in ("project", "project_id", "name") if hasattr(spec, key)))


def at_rest(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot with no view marked as being materialized. Feast serves no such view."""
    settled = copy(snapshot)
    for entry in entries(settled).values():
        if getattr(getattr(entry, "meta", None), "state", None) == _MATERIALIZING:
            entry.meta.state = _AVAILABLE
    return settled


def is_empty(snapshot: Snapshot) -> bool:
    """Say whether it holds only what Feast writes as it opens a new registry."""
    return all(key == DUMMY or key[0] == "projects" for key in entries(snapshot))


def keep_protection(wanted: Snapshot, live: Snapshot) -> None:
    """Give `wanted` the tag by which the registry server has protected the live project."""
    for project, known in zip(wanted.projects, live.projects, strict=False):
        if _PROTECTED in known.spec.tags:
            project.spec.tags[_PROTECTED] = known.spec.tags[_PROTECTED]
''',
}
