"""method="variational" on Apache Spark, which schedules the map tasks and reruns those that fail.

The documents stay cached on the executors. A task gets its rows of `doc_topic` and returns new ones, so it
changes nothing in place and can safely run twice.
"""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from parlab.corpus import Corpus
from parlab.lda.cpu.variational_map import Shard, Table, map_documents
from parlab.lda.sampler import Settings
from parlab.lda.variational import PASSES, Em, normalise

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast

Result = tuple[dict[int, Table], Table]  # rows of doc_topic by shard, and word_topic


class VariationalOnSpark(Em):
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.context = settings.cluster.sparkContext
        if self.context._jsc is None:  # Spark itself would fail with an AttributeError
            raise RuntimeError("this Spark session has been stopped: start another with SparkSession.builder")
        if not self._spread([0]).map(lambda _: find_spec("parlab") is not None).first():
            raise RuntimeError(
                "Spark's executors cannot import parlab. Install it on every host, and set PYSPARK_PYTHON "
                "to that Python before the session starts."
            )
        super().__init__(corpus, settings, word_topic_copies=1)
        self.workers = settings.workers or self.context.defaultParallelism
        self.parts = self.documents.cut(self.workers)
        # Straight from `parallelize`, a shard would travel inside every task, cached or not. A shuffle moves it once.
        shards = self._spread([(number, self.documents.part(docs)) for number, docs in enumerate(self.parts)])
        self.shards = shards.partitionBy(len(self.parts), int).cache()

    def _spread(self, items: list) -> "RDD":
        return self.context.parallelize(items, len(items))

    def run(self, sweeps: int) -> None:
        for _ in range(sweeps):
            topics = self.context.broadcast(normalise(self.word_topic, self.settings.beta))
            try:
                tasks = self.shards.zip(self._spread([self.doc_topic[docs] for docs in self.parts]))
                rows, self.word_topic = tasks.map(partial(_map, topics, self.settings.alpha)).treeReduce(_reduce)
            finally:
                topics.destroy()
            for number, docs in enumerate(self.parts):
                self.doc_topic[docs] = rows[number]

    def close(self) -> None:
        if self.context._jsc is not None:
            self.shards.unpersist()


def _map(topics: "Broadcast[Table]", alpha: float, task: tuple[tuple[int, Shard], Table]) -> Result:
    (number, shard), doc_topic = task
    doc_topic, word_topic = doc_topic.copy(), np.zeros_like(topics.value)
    map_documents(*shard, topics.value, doc_topic, word_topic, alpha, PASSES)
    return {number: doc_topic}, word_topic


def _reduce(a: Result, b: Result) -> Result:
    return a[0] | b[0], a[1] + b[1]
