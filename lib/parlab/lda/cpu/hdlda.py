"""HD-LDA (Newman et al. 2009): each worker has topics of its own, drawn around global ones.

The workers' disagreement is part of the model, so the sampler is exact for that model. Worker p's topic k is
Dirichlet(strength[k] * global topic k), and the product of the two is the `prior` table, words x topics.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import float32, njit, uint32
from numpy.typing import NDArray

from parlab import machine
from parlab._types import Counts
from parlab.corpus import Corpus
from parlab.lda import shards
from parlab.lda.cpu.sampler import check_tables_fit, compile_for, random_start
from parlab.lda.cpu.sweep import search, uniform
from parlab.lda.sampler import Sampler, Settings, next_key

_ALPHA_SHAPE, _ALPHA_RATE = 2.0, 10.0  # the prior on each worker's alpha, whose mode is 0.1
_TINY = 1e-20  # keeps logarithms finite, and weights within float32


class Hierarchy:
    """The global topics, and how strongly each holds the workers' versions to itself."""

    def __init__(self, word_topic: Counts, workers: int, seed: int) -> None:
        n_topics = word_topic.shape[1]
        self.rng = np.random.default_rng(seed)
        # About the tokens that a topic has on the other workers. With one worker that is 0, which is no Gamma shape.
        self.shape = max(1.0, (workers - 1) * int(word_topic.sum()) / (workers * n_topics))
        self.smoothing = 2 / n_topics
        self._set(np.full(n_topics, self.shape), word_topic + self.smoothing)

    def redraw(self, tables: Counts, log_t: NDArray[np.float64]) -> None:
        """Draw the strengths and the global topics, given the sums of what the workers' sweeps returned."""
        strength = self.rng.gamma(self.shape + tables.sum(axis=0), 1 / (1 - log_t))
        self._set(strength, self.rng.standard_gamma(self.smoothing + tables))

    def _set(self, strength: NDArray[np.float64], weights: NDArray[np.float64]) -> None:
        weights = np.maximum(weights, _TINY)
        self.prior = np.maximum(weights * (strength / weights.sum(axis=0)), _TINY).astype(np.float32)


class Worker:
    """One shard, with counts of its own tokens only and its own alpha."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.doc_lengths, self.alpha = corpus.doc_lengths, settings.alpha
        self.rng = np.random.default_rng(settings.seed)
        self.topics, self.doc_topic, self.word_topic, self.topic_total = random_start(corpus, settings, self.rng)
        self.arguments = corpus.doc_ids, corpus.word_ids, self.topics, self.doc_topic, self.word_topic, self.topic_total
        prior = np.ones((1, 1), np.float32)
        compile_for(_sweep, *self.arguments, np.float32(1), prior, prior[0], np.uint64(0))
        compile_for(count_tables, self.word_topic, prior, np.uint64(0))

    def sweep(self, prior: NDArray[np.float32]) -> tuple[Counts, NDArray[np.float64]]:
        """Redraw the topics and alpha. Return the auxiliary variables that the hierarchy is drawn from."""
        n_topics, strength = len(self.topic_total), prior.sum(axis=0, dtype=np.float64)
        _sweep(*self.arguments, np.float32(self.alpha), prior, strength.astype(np.float32), next_key(self.rng))

        log_u = self._log_beta(n_topics * self.alpha, self.doc_lengths).sum()
        doc_tables = count_tables(self.doc_topic, np.full((1, n_topics), self.alpha, np.float32), next_key(self.rng))
        self.alpha = float(self.rng.gamma(_ALPHA_SHAPE + doc_tables.sum(), 1 / (_ALPHA_RATE - n_topics * log_u)))
        return count_tables(self.word_topic, prior, next_key(self.rng)), self._log_beta(strength, self.topic_total)

    def _log_beta(self, a: float | NDArray[np.float64], counts: Counts) -> NDArray[np.float64]:
        """Return logarithms of Beta(a, count) draws. A count of 0 makes the draw 1."""
        return np.log(np.maximum(self.rng.beta(a, np.maximum(counts, 1)), 1e-300)) * (counts > 0)


class HdLda(Sampler):
    """The workers as threads of this process."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        super().__init__(corpus, settings)
        assert settings.workers is not None
        parts = shards.cut(corpus, settings.workers)
        check_tables_fit(corpus, settings, word_topic_copies=2 * len(parts))
        self.team = [Worker(part, shards.for_worker(settings, p)) for p, part in enumerate(parts)]
        self.hierarchy = Hierarchy(self.state()[2], len(parts), settings.seed)

    def run(self, sweeps: int) -> None:
        with ThreadPoolExecutor(machine.cores()) as pool:
            for _ in range(sweeps):
                tables, log_t = zip(*pool.map(lambda worker: worker.sweep(self.hierarchy.prior), self.team))
                self.hierarchy.redraw(sum(tables[1:], tables[0]), sum(log_t[1:], log_t[0]))

    def state(self) -> tuple[Counts, Counts, Counts]:
        word_topic = sum((worker.word_topic for worker in self.team), np.zeros_like(self.team[0].word_topic))
        return *shards.join((worker.topics, worker.doc_topic) for worker in self.team), word_topic

    def details(self) -> dict[str, Any]:
        return {"alpha": [worker.alpha for worker in self.team], "strength": self.hierarchy.prior.sum(axis=0)}


@njit(cache=True, nogil=True)
def count_tables(counts, prior, key):
    """Draw, for each count n with prior x, the sum of n coin tosses with chances x / (x + i), i = 0 .. n - 1.

    That is the number of tables that n guests occupy in a Chinese restaurant process. `prior` may be a single row.
    """
    tables, toss = np.zeros_like(counts), 0
    for row in range(counts.shape[0]):
        x = prior[row % len(prior)]
        for k in range(counts.shape[1]):
            for i in range(counts[row, k]):
                tables[row, k] += uniform(key, toss) * (x[k] + i) < x[k]
                toss += 1
    return tables


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sweep(doc_ids, word_ids, topics, doc_topic, word_topic, topic_total, alpha, prior, strength, key):
    n_topics = len(topic_total)
    weights = np.zeros(n_topics + 8, np.float32)
    for i in range(len(topics)):
        d, w, old = uint32(doc_ids[i]), uint32(word_ids[i]), uint32(topics[i])
        doc_topic[d, old] -= 1
        word_topic[w, old] -= 1
        topic_total[old] -= 1
        total = float32(0)
        for k in range(n_topics):
            in_topic = (float32(word_topic[w, k]) + prior[w, k]) / (float32(topic_total[k]) + strength[k])
            weights[k] = (float32(doc_topic[d, k]) + alpha) * in_topic
            total += weights[k]
        new = topics[i] = search(weights, np.uint64(n_topics), uniform(key, i) * total)
        doc_topic[d, new] += 1
        word_topic[w, new] += 1
        topic_total[new] += 1
