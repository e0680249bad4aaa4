"""method="variational" on threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from parlab import machine
from parlab.corpus import Corpus
from parlab.lda.cpu.sampler import compile_for
from parlab.lda.cpu.variational_map import Shard, Table, map_documents
from parlab.lda.sampler import Settings
from parlab.lda.variational import PASSES, Em, normalise


class Variational(Em):
    """A map task for each worker, on threads."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        assert settings.workers is not None
        self.n_threads = min(settings.workers, machine.cores())
        super().__init__(corpus, settings, word_topic_copies=self.n_threads)
        self.shards = [
            (self.documents.part(docs), self.doc_topic[docs]) for docs in self.documents.cut(settings.workers)
        ]
        self.pool = ThreadPoolExecutor(self.n_threads)
        tables = self.word_topic, self.doc_topic, self.word_topic
        compile_for(map_documents, *self.documents, *tables, settings.alpha, PASSES)

    def run(self, sweeps: int) -> None:
        for _ in range(sweeps):
            self.word_given_topic = normalise(self.word_topic, self.settings.beta)
            self.word_topic.fill(0)
            # A batch at a time bounds the memory, and adding in order makes the sum the same on any number of cores.
            for first in range(0, len(self.shards), self.n_threads):
                for counts in self.pool.map(self._map, self.shards[first : first + self.n_threads]):
                    self.word_topic += counts

    def _map(self, task: tuple[Shard, Table]) -> Table:
        shard, doc_topic = task
        counts = np.zeros_like(self.word_topic)
        map_documents(*shard, self.word_given_topic, doc_topic, counts, self.settings.alpha, PASSES)
        return counts

    def close(self) -> None:
        self.pool.shutdown()
