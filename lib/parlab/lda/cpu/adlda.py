"""AD-LDA (Newman et al. 2009): each worker samples its documents against a private copy of the word counts."""

import numpy as np
from numba import prange

from parlab import machine
from parlab._types import Counts
from parlab.corpus import Corpus
from parlab.lda.cpu.sampler import CpuSampler, ParallelLoop
from parlab.lda.cpu.sweep import sweep_tokens
from parlab.lda.sampler import Settings, aligned_zeros, next_key, threads
from parlab.lda.shards import shard_bounds

_MERGE_CHUNK = 2048  # counts merged at a time: small enough to stay in the fastest cache


class AdLda(CpuSampler):
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        assert settings.workers is not None
        bounds = np.unique(shard_bounds(corpus, settings.workers))  # a worker with no tokens needs no copy
        self.busy = len(bounds) - 1
        super().__init__(corpus, settings, word_topic_copies=self.busy)
        self.copies = aligned_zeros(self.busy, *self.word_topic.shape)
        self.copies[:] = self.word_topic
        self.totals = np.tile(self.topic_total, (self.busy, 1))
        self.unmerged, self.n_threads = 0, min(self.busy, machine.cores())
        tokens = bounds, corpus.doc_ids, corpus.word_ids, self.topics
        self.arguments = *tokens, self.doc_topic, self.copies, self.totals, *self.priors
        self.tables = self.word_topic.reshape(-1), self.copies.reshape(self.busy, -1)
        self.sweep = _sweep_shards.compiled(self.n_threads, *self.arguments, np.uint64(0))
        self.merge = _merge.compiled(self.n_threads, *self.tables)

    def run(self, sweeps: int) -> None:
        with threads(self.n_threads):
            for _ in range(sweeps):
                self.sweep(*self.arguments, next_key(self.rng))
                self.unmerged += 1
                if self.unmerged == self.settings.merge_every:
                    self.merge(*self.tables)
                    self.topic_total += (self.totals - self.topic_total).sum(axis=0, dtype=np.int32)
                    self.totals[:] = self.topic_total
                    self.unmerged = 0

    def state(self) -> tuple[Counts, Counts, Counts]:
        topics, doc_topic, word_topic = super().state()
        if self.unmerged:  # report the true counts without letting the workers see them
            for copy in self.copies:
                word_topic += copy - self.word_topic
        return topics, doc_topic, word_topic


@ParallelLoop
def _sweep_shards(bounds, doc_ids, word_ids, topics, doc_topic, copies, totals, alpha, beta, key):
    for p in prange(len(copies)):
        start, stop = bounds[p], bounds[p + 1]
        sweep_tokens(start, stop, doc_ids, word_ids, topics, doc_topic, copies[p], totals[p], alpha, beta, key)


@ParallelLoop
def _merge(shared, copies):
    """Add every worker's changes to the flattened table, and hand the result back to all of them."""
    for chunk in prange((len(shared) + _MERGE_CHUNK - 1) // _MERGE_CHUNK):
        start = np.int64(chunk) * _MERGE_CHUNK
        merged = shared[start : start + _MERGE_CHUNK]
        before = merged.copy()
        for p in range(len(copies)):
            copy = copies[p, start : start + _MERGE_CHUNK]
            for i in range(len(merged)):
                merged[i] += copy[i] - before[i]
        for p in range(len(copies)):
            copy = copies[p, start : start + _MERGE_CHUNK]
            for i in range(len(merged)):
                copy[i] = merged[i]
