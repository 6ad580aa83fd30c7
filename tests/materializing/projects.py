"""Projects to materialize. `inside.py` does their work, in Feast's own Python."""

import json
import pickle
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

import yaml

_REPORT = "feast-materialized: "


@dataclass(frozen=True)
class View:
    """A view with a source of its own. A row is a dict of its keys, its features, `at` and perhaps `created`."""

    name: str
    keys: dict = field(default_factory=lambda: {"id": "Int64"})
    features: dict = field(default_factory=lambda: {"serial": "Int64"})
    """Feast's types by name. A list is written as `Int64[]`."""
    created: bool = False
    zone: str | None = "UTC"
    """The zone of the source's times. With none, they are what the offline store's own clock would show."""
    mapped: bool = False
    """Whether the source's columns have other names, and a field mapping."""
    ttl: timedelta = timedelta(0)
    counts: str | None = None
    """How `serial` becomes the number of an entity's rows in the window: `transformation` or `aggregations`."""

    def key(self, row):
        return tuple(row[it] for it in self.keys)


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    written: int
    """The rows that were given to the online store."""
    seen: dict
    """Each row that the reader saw in turn, by view and key. The first is from before the run."""

    @property
    def report(self):
        assert _REPORT in self.output, self.output
        return json.loads(self.output.rpartition(_REPORT)[2].splitlines()[0])

    @property
    def views(self):
        return {it["name"]: it for it in self.report["views"]}


class Project:
    def __init__(self, run, folder, settings, sources=None):
        """`sources` is the folder of the project whose sources this one reads."""
        self.run, self.folder, self.name, self.settings = run, folder, folder.name, settings
        self.sources, self.views, self.keys, self._twins = sources or folder, {}, {}, 0
        folder.mkdir()
        config = {"project": self.name, "provider": "local", "entity_key_serialization_version": 3}
        (folder / "feature_store.yaml").write_text(yaml.safe_dump(config | settings))

    def add(self, *sources):
        """Take pairs of a view and rows. Append the rows to its source, and apply the view if it is new."""
        new = [view for view, _ in sources if view.name not in self.views]
        for view, rows in sources:
            self._note(view, rows)
        self._call("add", self.sources, [(asdict(view), rows) for view, rows in sources], list(map(asdict, new)))
        return self

    def push(self, *sources):
        """Take pairs of a view and rows, and have Feast write the rows to the online store alone."""
        for view, rows in sources:
            self._note(view, rows)
        self._call("push", [(asdict(view), rows) for view, rows in sources])

    def feast(self, *words, plain=False, kill=None, watch=False, before="", **variables):
        """Run Feast's command line, and return a `Run`. The position is saved after every batch.

        `kill` is such as `("after", "put", 3)` or `("before", "marks", 1)`. With `watch`, a reader polls meanwhile.
        `before` is Python that runs first, in the command's process.
        """
        words = [it.isoformat() if isinstance(it, datetime) else it for it in words]
        return Run(*self._call("command", words, plain, kill, self.keys if watch else {}, before, **variables))

    def stored(self):
        """Return each row's time and values, by view and key. A value is the text of its protobuf."""
        return self._call("stored", self.keys)

    def marks(self):
        """Return each view's materialized intervals."""
        return self._call("marks")

    def plain_pass(self, start, end, *views):
        """Return what plain Feast stores in one pass over the same sources, in an empty store of the same kind."""
        self._twins += 1
        settings = {key: self.settings[key] for key in ("offline_store", "online_store")} | {"registry": "registry.db"}
        twin = Project(self.run, self.folder.with_name(f"{self.name}_{self._twins}"), settings, self.sources)
        views = views or self.views.values()
        keys = {it.name: self.keys[it.name] for it in views}
        return twin._call("plain_pass", self.sources, list(map(asdict, views)), start, end, keys)

    def python(self, code):
        """Run Python that has `store`, and return the value that it leaves in `answer`."""
        return self._call("python", code)

    def _note(self, view, rows):
        self.views[view.name] = view
        self.keys.setdefault(view.name, {}).update({view.key(it): {key: it[key] for key in view.keys} for it in rows})

    def _call(self, function, *arguments, **variables):
        answer = self.folder / "answer.pickle"
        answer.unlink(missing_ok=True)
        (self.folder / "call.pickle").write_bytes(pickle.dumps((function, arguments)))
        output = self.run(self.folder, "import inside; inside.main()", **variables)
        assert answer.exists(), output
        return pickle.loads(answer.read_bytes())
