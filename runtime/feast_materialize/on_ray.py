"""Materialize on the Ray cluster of `ray.engine`. Its workers need Feast and the online store's driver.

The faults, in Feast 0.69:
- Its engine uses Ray Data in the driver, which is reported to fail over `ray://`: the one way in from another pod.
- It picks an entity's latest row within each block alone, and without the created time.
- It goes on with a batch as it was if the view's function has failed on that.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import pyarrow as pa
import ray
from feast import Entity
from feast.infra.compute_engines.ray import nodes
from feast.infra.compute_engines.ray.utils import _is_empty_batch
from feast.infra.provider import get_provider
from feast.infra.ray_initializer import ensure_ray_initialized
from feast.protos.feast.core.Entity_pb2 import Entity as EntityProto

from feast_stores.rows import type_of

from . import reading
from .engines import Cluster, portable, run_feasts_engine, writing_by
from .planning import Window
from .writing import Writer, Written, view_from

_BLOCKS = {"batch_format": "pyarrow", "batch_size": None}


class Ray(Cluster):
    offline_type = "ray"

    def connect(self) -> int:
        self._settings = self._store.config.batch_engine
        if not ray.is_initialized():
            ray.shutdown()  # An earlier try may have left half a connection.
            ensure_ray_initialized(self._settings, force_reinit=True)
        return int(_width(self._settings) or ray.cluster_resources().get("CPU", 1))

    def here(self, writer: Writer) -> Callable[[Any], Written]:
        options = getattr(self._settings, "worker_task_options", None) or {}
        write = ray.remote(portable(writer)).options(**{"scheduling_strategy": "SPREAD", **options, "num_gpus": 0})
        return lambda table: pickle.loads(ray.get(write.remote(table)))

    def compute(self, view: Any, window: Window, writer: Writer, load: Callable[[Any], None]) -> list[Written]:
        """Run Feast's engine in a task, and so on a node. A source that Ray cannot read is sent along."""
        store, tables = self._store, {}

        def read_sources(plan: Any, context: Any) -> None:
            for node in (it for it in plan.nodes if isinstance(it, nodes.RayReadNode)):
                options = {"start_time": node.start_time, "end_time": node.end_time, "column_info": node.column_info}
                job = nodes.create_offline_store_retrieval_job(data_source=node.source, context=context, **options)
                tables[node.source.name] = job.to_arrow()

        if type_of(store.config.offline_store) != self.offline_type:
            with mock.patch("feast.infra.compute_engines.dag.plan.ExecutionPlan.execute", read_sources):
                run_feasts_engine(self._provider, store.registry, view, window)
        entities = {it.name: it.to_proto().SerializeToString() for it in store.registry.list_entities(store.project)}
        work = partial(_compute, writer, (type(view), view.to_proto().SerializeToString(), None), window, entities)
        # It only waits for the tasks that it starts.
        return list(pickle.loads(ray.get(ray.remote(portable(work)).options(num_cpus=0).remote(tables))))


def _width(settings: Any) -> Any:
    return getattr(settings, "write_concurrency", None) or settings.max_workers


def _compute(
    writer: Writer, sent: tuple[Any, bytes, None], window: Window, entities: dict[str, bytes], tables: dict[str, Any]
) -> list[Written]:
    config, view, found = pickle.loads(writer.config), view_from(*sent), list[Written]()
    known = {name: Entity.from_proto(EntityProto.FromString(it)) for name, it in entities.items()}
    registry = SimpleNamespace(get_entity=lambda name, *_more, **_options: known[name])
    write, width = portable(writer.write_block), _width(config.batch_engine)

    def write_dataset(dataset: Any) -> None:
        written = dataset.map_batches(lambda it: pa.table({"written": [write(it)]}), concurrency=width, **_BLOCKS)
        found.extend(it for row in written.take_all() for it in pickle.loads(row["written"]))

    def sent_along(data_source: Any, **_options: Any) -> Any:
        return SimpleNamespace(to_arrow=lambda: tables[data_source.name])

    reads = sent_along if tables else nodes.create_offline_store_retrieval_job
    with (
        mock.patch.multiple(nodes, safe_batch_processor=_failing, create_offline_store_retrieval_job=reads),
        mock.patch.object(nodes.RayDedupNode, "execute", _keep_latest),
        writing_by(nodes.RayWriteNode, view, write_dataset, is_trial=writer.asked is not None),
    ):
        if not tables or any(it.num_rows for it in tables.values()):
            run_feasts_engine(get_provider(config), registry, view, window)
    return found


def _failing(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda batch: batch if _is_empty_batch(batch) else function(batch)


def _keep_latest(node: Any, context: Any) -> Any:
    """Keep each entity's latest row. Sorting brings all of an entity's rows into one block."""
    given, columns = node.get_single_input_value(context), node.column_info
    keys, times = list(columns.join_keys_columns), [columns.timestamp_column, columns.created_timestamp_column]
    choose = portable(partial(reading.latest, keys=keys, times=times))

    def keep(block: Any) -> Any:
        return block.take(pickle.loads(choose(block))) if block.num_rows else block

    dataset = given.data.map_batches(keep, **_BLOCKS)
    dataset = dataset.sort(keys) if keys else dataset.repartition(1)
    return type(given)(data=dataset.map_batches(keep, **_BLOCKS), format=given.format)
