"""PCGS on threads: workers share the tables, and the schedule keeps them on different rows."""

import numpy as np
from numba import prange

from parlab import machine
from parlab._types import Counts
from parlab.corpus import Corpus
from parlab.lda.cpu.sampler import CpuSampler, ParallelLoop
from parlab.lda.cpu.sweep import sweep_tokens
from parlab.lda.partition import partition
from parlab.lda.sampler import Settings, next_key, threads


def rows_by_group(groups: Counts) -> Counts:
    """Return a row for each document or word, such that each group's rows are adjacent.

    A core fetches the cache lines next to those that it uses. If they hold other workers' rows, those workers must
    take them back before they can write: false sharing, although no line holds two workers' counts.
    """
    return np.argsort(np.argsort(groups, kind="stable")).astype(np.int32)


class Pcgs(CpuSampler):
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        super().__init__(corpus, settings)
        assert settings.workers is not None
        self.n_groups = min(settings.workers, corpus.n_docs)  # further workers would have no document
        self.n_threads = min(self.n_groups, machine.cores())
        groups = partition(corpus, self.n_groups)
        self.order, starts = groups.schedule(corpus)
        self.topics = self.topics[self.order]
        self.doc_rows, self.word_rows = rows_by_group(groups.doc_group), rows_by_group(groups.word_group)
        self.doc_topic[self.doc_rows] = self.doc_topic.copy()
        self.word_topic[self.word_rows] = self.word_topic.copy()
        doc_ids, word_ids = self.doc_rows[corpus.doc_ids[self.order]], self.word_rows[corpus.word_ids[self.order]]
        doc_ids.flags.writeable = word_ids.flags.writeable = False  # as in a Corpus, so one compiled loop serves
        totals = np.empty((self.n_groups, settings.n_topics), np.int32)
        tokens = starts, doc_ids, word_ids, self.topics
        self.arguments = *tokens, self.doc_topic, self.word_topic, self.topic_total, totals, *self.priors
        self.sweep = _sweep_rounds.compiled(self.n_threads, *self.arguments, np.uint64(0))

    def run(self, sweeps: int) -> None:
        with threads(self.n_threads):
            for _ in range(sweeps):
                self.sweep(*self.arguments, next_key(self.rng))

    def state(self) -> tuple[Counts, Counts, Counts]:
        topics = np.empty_like(self.topics)
        topics[self.order] = self.topics
        return topics, self.doc_topic[self.doc_rows], self.word_topic[self.word_rows]


@ParallelLoop
def _sweep_rounds(starts, doc_ids, word_ids, topics, doc_topic, word_topic, topic_total, totals, alpha, beta, key):
    workers, n_topics = totals.shape
    for r in range(workers):
        for p in prange(workers):
            cell = r * workers + np.int64(p)
            start, stop = starts[cell], starts[cell + 1]
            total = totals[p]
            for k in range(n_topics):
                total[k] = topic_total[k]  # the one thing that workers share: each goes on with a stale copy
            sweep_tokens(start, stop, doc_ids, word_ids, topics, doc_topic, word_topic, total, alpha, beta, key)
            for k in range(n_topics):
                total[k] -= topic_total[k]
        for worker in range(workers):
            for k in range(n_topics):
                topic_total[k] += totals[worker, k]
