"""The map step of variational EM on one core, and the objective that EM climbs.

`doc_topic` holds expected counts, so a document's Dirichlet parameters (gamma) are `doc_topic + alpha`.
Everything is float64: EM magnifies small differences, and results should not depend on where the map ran.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from parlab.corpus import Corpus

Table = NDArray[np.float64]


class Shard(NamedTuple):
    """Documents as distinct words with counts: those of document `d` are `starts[d]:starts[d + 1]`."""

    starts: NDArray[np.int64]
    words: NDArray[np.int32]
    counts: Table

    @classmethod
    def of(cls, corpus: Corpus) -> "Shard":
        table = corpus.to_counts()
        return cls(table.indptr.astype(np.int64), table.indices.astype(np.int32), table.data.astype(np.float64))

    def part(self, docs: slice) -> "Shard":
        starts = self.starts[docs.start : docs.stop + 1]
        return Shard(starts - starts[0], self.words[starts[0] : starts[-1]], self.counts[starts[0] : starts[-1]])

    def cut(self, parts: int) -> list[slice]:
        """Return at most `parts` runs of documents, with about equally many distinct words."""
        inner = np.searchsorted(self.starts, np.arange(1, parts) * len(self.words) / parts)
        edges = np.unique([0, *inner, len(self.starts) - 1]).tolist()
        return [slice(start, stop) for start, stop in zip(edges, edges[1:])]


@njit(cache=True, forceinline=True, fastmath=True, error_model="numpy")
def digamma(x):
    """Step up by eight with digamma(x) = digamma(x + 1) - 1 / x, to where the asymptotic series has 13 digits."""
    numerator, denominator = 0.0, 1.0
    for _ in range(8):  # the eight fractions over one denominator, since dividing is slow
        numerator, denominator = numerator * x + denominator, denominator * x
        x += 1.0
    y = 1.0 / (x * x)
    series = y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y * (1 / 240 - y * (1 / 132 - y * (691 / 32760))))))
    return math.log(x) - 0.5 / x - series - numerator / denominator


@njit(cache=True, forceinline=True)
def _largest(table, row):
    """`table[row].max()`, which is slow to compile, for a table with no negative entry."""
    largest = 0.0
    for k in range(table.shape[1]):
        largest = max(largest, table[row, k])
    return largest


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def map_documents(starts, words, counts, word_given_topic, doc_topic, word_topic, alpha, passes):
    """Refit each document's row of `doc_topic` in place, and add its expected counts to `word_topic`."""
    n_topics = doc_topic.shape[1]
    weights, sums = np.empty(n_topics), np.empty(n_topics)
    for d in range(len(starts) - 1):
        for done in range(1, passes + 1):
            # Only the weights' ratios matter. Making the largest 1 keeps them from all underflowing.
            largest = digamma(_largest(doc_topic, d) + alpha)
            for k in range(n_topics):
                weights[k] = math.exp(digamma(doc_topic[d, k] + alpha) - largest)
                sums[k] = 0.0
            for i in range(starts[d], starts[d + 1]):
                w, total = words[i], 0.0
                for k in range(n_topics):
                    total += word_given_topic[w, k] * weights[k]
                scale = counts[i] / total
                for k in range(n_topics):
                    sums[k] += scale * word_given_topic[w, k]
                if done == passes:
                    for k in range(n_topics):
                        word_topic[w, k] += scale * word_given_topic[w, k] * weights[k]
            for k in range(n_topics):
                doc_topic[d, k] = sums[k] * weights[k]


@njit(cache=True, nogil=True)
def bound(starts, words, counts, word_given_topic, doc_topic, alpha):
    """Return the lower bound on log p(words | topics) that `doc_topic` gives, with each word shared at its best."""
    n_topics = doc_topic.shape[1]
    weights, result = np.empty(n_topics), 0.0
    for d in range(len(starts) - 1):
        # The terms in digamma(sum of gamma) cancel, since a row of doc_topic adds up to the document's length.
        largest, length, score = digamma(_largest(doc_topic, d) + alpha), 0.0, 0.0
        for k in range(n_topics):
            length += doc_topic[d, k]
            log_weight = digamma(doc_topic[d, k] + alpha) - largest
            weights[k] = math.exp(log_weight)
            score += math.lgamma(doc_topic[d, k] + alpha) - math.lgamma(alpha) - doc_topic[d, k] * log_weight
        for i in range(starts[d], starts[d + 1]):
            total = 0.0
            for k in range(n_topics):
                total += word_given_topic[words[i], k] * weights[k]
            score += counts[i] * math.log(total)
        result += score + (math.lgamma(n_topics * alpha) - math.lgamma(length + n_topics * alpha))
    return result
