"""Where the work is done: in this container's processes, or on the Ray or Spark cluster of `batch_engine`.

Each gives workers that write batches. A view with a function or an aggregation is computed by Feast's own engine, and
so is one whose offline store is on that cluster. Only the engine's last step, which writes, is replaced by ours.
"""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import pickle
import pkgutil
import signal
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

from feast.infra.passthrough_provider import PassthroughProvider

import feast_packed
from feast_stores.online_stores import open_online
from feast_stores.rows import traits_of
from feast_stores.views import is_derived

from . import planning
from .planning import Window
from .writing import Writer, Written, changed

_SET_SIGNAL_ON_PARENTS_DEATH = 1
_ENGINES = {"local": "engines:Engine", "ray.engine": "on_ray:Ray", "spark.engine": "on_spark:Spark"}
"""Our class for each type of engine. It is imported only when it is needed, as an image may lack Ray or Spark."""


def engine_type(config: Any) -> str:
    return str(getattr(config.batch_engine, "type", config.batch_engine))


def writes_our_way(config: Any) -> bool:
    """Say whether the rows of the batch engine pass through our writers. Any other engine runs as Feast has it."""
    return engine_type(config) in _ENGINES


def open_engine(store: Any) -> Engine | None:
    """Return the engine of a `FeatureStore`, or None if it or the provider has a way of its own."""
    own = type(store._get_provider()).materialize_single_feature_view
    if not writes_our_way(store.config) or own is not PassthroughProvider.materialize_single_feature_view:
        return None
    return pkgutil.resolve_name(f"{__package__}.{_ENGINES[engine_type(store.config)]}")(store)  # type: ignore[no-any-return]


def run_feasts_engine(provider: Any, registry: Any, view: Any, window: Window) -> None:
    config = provider.repo_config
    # Before Feast 0.69, this setting also cuts the input of a function or an aggregation.
    settings = config.materialization_config.model_copy(update={"pull_latest_features": False})
    with mock.patch.dict(vars(config), {"materialization_config": settings} if is_derived(view) else {}):
        provider.materialize_single_feature_view(
            config=config,
            feature_view=view,
            start_date=window.start,
            end_date=window.end,
            registry=registry,
            project=config.project,
            tqdm_builder=lambda length: import_module("tqdm").tqdm(total=length, disable=True),
        )


@contextmanager
def writing_by(node: Any, view: Any, write: Callable[[Any], None], *, is_trial: bool) -> Iterator[None]:
    """Have the engine's last node, of that class, give the view's data to a function in place of the online store."""
    original = node.execute

    def execute(self: Any, context: Any) -> Any:
        given = self.get_single_input_value(context)
        if self.feature_view.name == view.name and view.online:
            write(given.data)
        if is_trial or not self.feature_view.offline:
            return given
        self.feature_view = changed(self.feature_view, online=False)
        return original(self, context)

    with mock.patch.object(node, "execute", execute):
        yield


class Engine:
    """Feast's local engine, with forked processes as workers."""

    offline_type = ""
    """The offline store whose data this engine reads by itself, with no way through this container."""

    def __init__(self, store: Any) -> None:
        self._store, self._provider = store, store._get_provider()
        self.workers: Executor | None = None
        """With none, this process writes."""
        self.width = 1
        """How many batches they write at once."""

    def start(self, cores: int, room: int) -> None:
        """Have workers, unless there are some. Each try on a view begins with this, before it has read anything."""
        width = planning.worker_count(cores, room) if traits_of(self._store.config).takes_many_writers else 1
        if not self.workers and width > 1:
            open_online(self._provider)  # That imports its driver, or each worker would.
            gc.freeze()  # A collection in a worker would copy every page that it shares with this process.
            self.width = width
            self.workers = ProcessPoolExecutor(width, multiprocessing.get_context("fork"), _end_with_parent)
            self.workers.submit(int)  # This forks them.

    def stop(self) -> None:
        """End the workers, once they have written what they have begun."""
        if self.workers:
            self.workers.shutdown(cancel_futures=True)
        self.workers = None

    def here(self, writer: Writer) -> Callable[[Any], Written]:
        """Return a function that has a batch written, and waits for that. The workers call it."""
        return writer

    def compute(self, view: Any, window: Window, writer: Writer, load: Callable[[Any], None]) -> list[Written]:
        """Have Feast compute a view. Either give its table to `load`, or write it and return what was written."""
        from feast.infra.compute_engines.local.nodes import LocalOutputNode

        with writing_by(LocalOutputNode, view, load, is_trial=writer.asked is not None):
            run_feasts_engine(self._provider, self._store.registry, view, window)
        return []


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_SET_SIGNAL_ON_PARENTS_DEATH, signal.SIGKILL, 0, 0, 0)


class Cluster(Engine, ABC):
    """An engine whose workers are elsewhere. A thread waits for each batch."""

    @abstractmethod
    def connect(self) -> int:
        """Connect to the cluster, and return how many workers may write."""

    def start(self, cores: int, room: int) -> None:
        if not self.workers:
            self.width = planning.batches_in_flight(self.connect(), room)
            self.workers = ThreadPoolExecutor(self.width)


def portable(function: Callable[..., Any]) -> Callable[..., bytes]:
    """Return a function that a worker can run though it lacks our files. What that returns is pickled."""
    files, packed = feast_packed.files(), pickle.dumps(function)

    # Ray and Spark send an inner function as code. It may use only what every Python has.
    def call(*arguments: Any) -> bytes:
        if "feast_materialize" not in sys.modules:
            folder = vars(sys)["feast_runtime_folder"] = tempfile.TemporaryDirectory()  # It goes with the process.
            for name, text in files.items():
                Path(folder.name, name).parent.mkdir(exist_ok=True)
                Path(folder.name, name).write_text(text)
            sys.path.insert(0, folder.name)
        return pickle.dumps(pickle.loads(packed)(*arguments))

    return call
