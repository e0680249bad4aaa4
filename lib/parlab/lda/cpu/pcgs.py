"""PCGS on threads: workers share the tables, and the schedule keeps them on different rows."""

import numpy as np
from numba import njit, prange

from parlab.corpus import Corpus
from parlab.lda.cpu.sampler import CpuSampler, compile_for
from parlab.lda.cpu.sweep import sweep_tokens
from parlab.lda.partition import partition
from parlab.lda.sampler import Counts, Settings, next_key, threads


class Pcgs(CpuSampler):
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        super().__init__(corpus, settings)
        assert settings.workers is not None
        self.n_groups = min(settings.workers, corpus.n_docs)  # further workers would have no document
        self.order, starts = partition(corpus, self.n_groups).schedule(corpus)
        self.topics = self.topics[self.order]
        doc_ids, word_ids = corpus.doc_ids[self.order], corpus.word_ids[self.order]
        doc_ids.flags.writeable = word_ids.flags.writeable = False  # as in a Corpus, so one compiled loop serves
        tokens = self.n_groups, starts, doc_ids, word_ids, self.topics
        self.arguments = *tokens, self.doc_topic, self.word_topic, self.topic_total, *self.priors
        compile_for(_sweep_rounds, *self.arguments, np.uint64(0))

    def run(self, sweeps: int) -> None:
        with threads(self.n_groups):
            for _ in range(sweeps):
                _sweep_rounds(*self.arguments, next_key(self.rng))

    def state(self) -> tuple[Counts, Counts, Counts]:
        scheduled, doc_topic, word_topic = super().state()
        topics = np.empty_like(scheduled)
        topics[self.order] = scheduled
        return topics, doc_topic, word_topic


@njit(cache=True, nogil=True, parallel=True)
def _sweep_rounds(workers, starts, doc_ids, word_ids, topics, doc_topic, word_topic, topic_total, alpha, beta, key):
    changes = np.empty((workers, len(topic_total)), np.int32)
    for r in range(workers):
        for p in prange(workers):
            cell = r * workers + np.int64(p)
            total = topic_total.copy()  # the one thing that workers share: each goes on with a stale copy
            start, stop = starts[cell], starts[cell + 1]
            sweep_tokens(start, stop, doc_ids, word_ids, topics, doc_topic, word_topic, total, alpha, beta, key)
            for k in range(len(total)):
                changes[p, k] = total[k] - topic_total[k]
        for worker in range(workers):
            for k in range(len(topic_total)):
                topic_total[k] += changes[worker, k]
