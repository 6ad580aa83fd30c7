"""Take the place of Feast's own code behind `feast materialize` and `feast materialize-incremental`.

Each view is loaded by itself. The run ends with one line of JSON, which has the outcome of each.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import sys
import textwrap
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import Any

import click
from feast.errors import FeatureViewNotFoundException

from feast_runtime.corrections import around
from feast_stores import ProgramError
from feast_stores.rows import in_utc, life_of, traits_of, type_of

from . import planning, say
from .loading import Loader, Task, depends_on_window, is_on_demand, marks_of
from .planning import Window

RESULT = "feast-materialized: "
"""Starts the line of the log that the run reads."""

_LOOKBACK, _SO_FAR = "FEAST_RUNTIME_LOOKBACK", "FEAST_RUNTIME_MATERIALIZED"
_CREATED = 1
_LONGEST_ERROR = 500
_LONG_RELEASE = timedelta(hours=1)
"""After that, a schedule that cannot have a view fails, so that someone learns of it."""


@dataclass
class Outcome:
    name: str
    outcome: str = "failed"
    rows: int = 0
    seconds: float = 0
    start: str = ""
    end: str = ""
    error: str = ""


def install(feast: Any) -> None:
    for method in ("materialize", "materialize_incremental"):

        @around(feast.FeatureStore, method)
        def materialize(original: Callable[..., None], store: Any, *arguments: Any, **options: Any) -> None:
            context = click.get_current_context(silent=True)
            is_feasts = context and getattr(context.command.callback, "__module__", "").startswith("feast.")
            # A user's script goes on as it is. With a remote online store, the server does the work.
            if arguments or not is_feasts or type_of(store.config.online_store) == "remote":
                original(store, *arguments, **options)
            elif not Command(store, **options).run():
                sys.exit(1)


class Command:
    def __init__(
        self,
        store: Any,
        end_date: datetime,
        start_date: datetime | None = None,
        feature_views: list[str] | None = None,
        version: str | None = None,
        **_others: Any,
    ) -> None:
        self._store, self._named = store, feature_views
        self._start, self._end = start_date and in_utc(start_date), in_utc(end_date)
        if self._start and self._start > self._end:
            sys.exit(f"the start, {self._start}, is after the end, {self._end}; correct one of them")
        self._version = {"version": store._validate_materialize_version(version, feature_views)} if version else {}
        self._outcomes = [Outcome(**it) for it in json.loads(os.environ.pop(_SO_FAR, "[]"))]
        self._loader = Loader(store, when_full=self._start_anew)

    def run(self) -> bool:
        """Load the views, and say whether none has failed."""
        store, loader, span = self._store, self._loader, (self._start, self._end)
        found = [] if self._named else store._get_feature_views_to_materialize(None)
        names = dict.fromkeys(self._named or (it.name for it in found))
        for name in self._named or ():
            with suppress(Exception):  # It fails in its turn.
                found += self._find(name)
        # A server in the same container is to have the cores first.
        os.nice(5)
        lineage = self._tell("_emit_openlineage_materialize_start", found, *span)
        for name in [it for it in names if it not in {done.name for done in self._outcomes}]:
            self._outcomes.append(outcome := Outcome(name))
            self._load(outcome)
        self._precompute({it.name for it in self._outcomes if it.outcome == "loaded"})
        loader.finish()
        if failed := [it.name for it in self._outcomes if it.outcome == "failed"]:
            say(text := f"{len(failed)} of {len(names)} views have failed: {', '.join(failed)}")
            self._tell("_emit_openlineage_materialize_fail", lineage, text)
        else:
            self._tell("_emit_openlineage_materialize_complete", lineage, found)
            self._tell("_mlflow_log_materialize", found, *span, time.monotonic() - loader.began, not self._start)
        print(RESULT + json.dumps({"views": list(map(asdict, self._outcomes)), "notes": loader.notes}), flush=True)
        return not failed

    def _load(self, outcome: Outcome) -> None:
        began = time.monotonic()
        try:
            with self._loader.books.claiming(outcome.name) as reserved_for:
                if reserved_for is None:
                    self._load_claimed(outcome)
                else:
                    is_missed = self._named or self._start or reserved_for > _LONG_RELEASE
                    outcome.outcome = "failed" if is_missed else "skipped"
                    outcome.error = "a release is changing it; let that end, or deploy again if it has failed"
        except ProgramError as error:
            outcome.error = str(error).removeprefix(f"view {outcome.name}: ")
        except Exception as error:  # noqa: BLE001 - A source, a driver or a view's function can fail in any way.
            traceback.print_exc()
            outcome.error = _cause(error)
        outcome.seconds = round(time.monotonic() - began, 1)
        if outcome.error:
            say(f"view {outcome.name}: {outcome.outcome}: {outcome.error}")

    def _load_claimed(self, outcome: Outcome) -> None:
        try:
            (view,) = self._find(outcome.name)  # A release may have changed it since the run began.
        except (FeatureViewNotFoundException, ValueError):
            if self._named:
                raise
            outcome.outcome, outcome.error = "skipped", "it has been deleted or turned off since the run began"
            return
        task = self._task(view)
        if self._version:  # The marks are those of the current version.
            current = self._store.registry.get_any_feature_view(view.name, self._store.project).current_version_number
            task = replace(task, leaves_mark=self._version["version"] == (current or 0))
        outcome.start, outcome.end = (it.isoformat() for it in task.window)
        outcome.rows = self._loader.load(task).rows if task.window.start <= task.window.end else 0
        outcome.outcome = "loaded"

    def _precompute(self, loaded: set[str]) -> None:
        """Make the vectors of each precomputed service that reads one of those views. A release makes its own."""
        for service in self._store.list_feature_services() if loaded else ():
            names = {it.name for it in service.feature_view_projections}
            if getattr(service, "precompute_online", False) and names & loaded:
                try:
                    with self._loader.books.claiming(*names) as reserved_for:
                        if reserved_for is None:
                            self._store.precompute_feature_service(service.name)
                except Exception as error:  # noqa: BLE001 - Feast goes on too. Not every online store can do it.
                    self._loader.note(f"feature service {service.name} could not be precomputed: {_cause(error)}")

    def _find(self, name: str) -> list[Any]:
        return list(self._store._get_feature_views_to_materialize([name], **self._version))

    def _task(self, view: Any) -> Task:
        if getattr(view, "state", None) == _CREATED:
            raise ProgramError("its state is CREATED, in which Feast does not materialize; set it to GENERATED")
        if self._start:
            return Task(view, Window(self._start, self._end))
        if is_on_demand(view):
            sources = (self._store.get_feature_view(it.name) for it in view.source_feature_view_projections.values())
            ttl = max((it.ttl for it in sources if it.ttl), default=None)
            return Task(view, Window(planning.incremental_start([], ttl, self._end, None), self._end))
        # With another engine or such a store, the rows of the lookback would replace newer ones that were pushed.
        looks_back = self._loader.engine and traits_of(self._store.config).reads_by_key and not depends_on_window(view)
        lookback = timedelta(seconds=int(os.getenv(_LOOKBACK) or 3600)) if looks_back else None
        life = life_of(self._store.config, view) or 0
        start = planning.incremental_start(marks_of(view), view.ttl, datetime.now(timezone.utc), lookback, life)
        task = Task(view, Window(start, self._end), is_incremental=True)
        # With no mark, the start moves with the clock. An earlier run's position holds only for its own.
        if looks_back and not marks_of(view) and (saved := self._loader.saved(task)):
            return replace(task, window=Window(min(start, datetime.fromisoformat(saved["window"][0])), self._end))
        return task

    def _tell(self, method: str, *arguments: Any) -> Any:
        """Do what Feast does around materializing, if this version does it."""
        return getattr(self._store, method, lambda *_any: None)(*arguments)

    def _start_anew(self, reason: str) -> None:
        """Give all memory back by replacing this process, which then goes on with the next view."""
        say(reason)
        self._outcomes[-1].error = reason.removeprefix(f"view {self._outcomes[-1].name}: ")
        for worker in multiprocessing.active_children():
            worker.kill()
        os.execve(sys.executable, sys.orig_argv, {**os.environ, _SO_FAR: json.dumps(list(map(asdict, self._outcomes)))})


def _cause(error: BaseException) -> str:
    # Dask and Ray wrap the error that tells more. On its further lines, a database may quote a row.
    cause = getattr(error, "cause", None) or (error.__cause__ if type(error.__cause__) is type(error) else error)
    line = f"{type(cause).__name__}: {cause}".partition("\n")[0]
    # It is cut between words, as half of a password could not be masked.
    return textwrap.shorten(line, _LONGEST_ERROR, break_on_hyphens=False)
