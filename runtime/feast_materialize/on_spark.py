"""Materialize on the Spark cluster of `spark.engine`. Its executors need Feast and the online store's driver."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from feast.infra.compute_engines.spark.nodes import SparkWriteNode
from feast.infra.compute_engines.spark.utils import get_or_create_new_spark_session

from .engines import Cluster, portable, run_feasts_engine, writing_by
from .planning import Window
from .writing import Writer, Written


class Spark(Cluster):
    offline_type = "spark"

    def connect(self) -> int:
        config = self._store.config
        # Feast's engine takes the session that there is. One that it makes itself lacks `spark_conf`.
        given = config.batch_engine_config
        flat = {key: it for key, it in given.items() if key.startswith("spark.")} if isinstance(given, dict) else {}
        offline, own = (getattr(it, "spark_conf", None) or {} for it in (config.offline_store, config.batch_engine))
        self._context = get_or_create_new_spark_session(offline | own | flat).sparkContext
        return int(self._context.defaultParallelism)

    def here(self, writer: Writer) -> Callable[[Any], Written]:
        write = portable(writer)
        return lambda table: pickle.loads(self._context.parallelize([table], 1).map(write).collect()[0])

    def compute(self, view: Any, window: Window, writer: Writer, load: Callable[[Any], None]) -> list[Written]:
        write, found = portable(writer.write_block), list[Written]()

        def write_partition(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                yield pa.record_batch({"written": [write(batch)]})

        def write_frame(frame: Any) -> None:
            for row in frame.mapInArrow(write_partition, "written binary").collect():
                found.extend(pickle.loads(row.written))

        with writing_by(SparkWriteNode, view, write_frame, is_trial=writer.asked is not None):
            run_feasts_engine(self._provider, self._store.registry, view, window)
        return found
