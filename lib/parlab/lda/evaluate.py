"""The two measures of quality, shared by every training method."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numba import njit

from parlab.corpus import Corpus

_FOLD_IN_PASSES = 20


class Topics(Protocol):
    """What `perplexity` reads of a fitted model."""

    @property
    def word_topic(self) -> np.ndarray: ...
    @property
    def vocab(self) -> list[str]: ...
    @property
    def alpha(self) -> float: ...
    @property
    def beta(self) -> float: ...


def log_likelihood(doc_topic: np.ndarray, word_topic: np.ndarray, alpha: float, beta: float) -> float:
    """Return log p(words, topics) per token, with the topic mixes and the topics integrated out."""
    # Each table is divided by its own tokens, since on an MPI rank `doc_topic` holds only that rank's documents.
    return _per_token(doc_topic, alpha) + _per_token(word_topic.T, beta)


def _per_token(rows: np.ndarray, prior: float) -> float:
    """Return the log-probability of each row's draws under a Dirichlet-multinomial, per draw."""
    from scipy.special import gammaln  # slow to import, and many runs are never scored

    counts = rows[rows > 0]  # a zero contributes nothing, and most entries are zero
    mass = rows.shape[1] * prior
    cells = (gammaln(counts + prior) - gammaln(prior)).sum()
    return float(cells - (gammaln(rows.sum(axis=1) + mass) - gammaln(mass)).sum()) / (float(counts.sum()) or 1)


def perplexity(models: Sequence[Topics], held_out: Corpus, *, seed: int = 0) -> float:
    """Return the perplexity of unseen documents by document completion.

    A random half of each document (chosen by `seed`) fits its topic mix, and the other half is scored.
    With several models, each token's probability is averaged over them before the logarithm is taken.
    """
    if not isinstance(held_out, Corpus):
        raise TypeError(f"held_out must be a Corpus, not {type(held_out).__name__}")
    if not models:
        raise ValueError("models is empty: pass at least one fitted model")
    if any(model.vocab != held_out.vocab for model in models):
        raise ValueError("held_out has a different vocabulary from the model; Corpus.split keeps one for both")
    if held_out.n_tokens == 0:
        raise ValueError("held_out has no tokens to score")
    # Shuffle within documents: a bag of words arrives sorted, and its halves would share no word.
    order = np.lexsort((np.random.default_rng(seed).random(held_out.n_tokens), held_out.doc_ids))
    words = held_out.word_ids[order]
    probability: np.ndarray | float = 0.0
    for model in models:
        topic_total = model.word_topic.sum(axis=0)
        word_given_topic = (model.word_topic + model.beta) / (topic_total + held_out.n_words * model.beta)
        # The scratch space is made here, since each kind of array that Numba makes adds to its time to compile.
        scratch = np.empty((held_out.doc_lengths.max() // 2, len(topic_total))), np.empty(len(topic_total))
        scores = np.zeros(len(words))
        scored = _complete(held_out.doc_starts, words, word_given_topic, model.alpha, *scratch, scores)
        probability += scores[:scored] / len(models)
    return float(np.exp(-np.log(probability).mean()))


@njit(cache=True, fastmath=True)
def _complete(doc_starts, words, word_given_topic, alpha, shares, counts, probability):
    """Fill in the probability of each token in the second half of its document, given the first. Return how many.

    The first half is folded in with the Gibbs update, but each token is shared among the topics by its
    probabilities instead of drawing one. That removes the sampling noise from the score.
    """
    n_topics = word_given_topic.shape[1]
    scored = 0
    for d in range(len(doc_starts) - 1):
        start, stop = doc_starts[d], doc_starts[d + 1]
        n_seen = (stop - start) // 2
        for k in range(n_topics):
            counts[k] = 0.0
            for i in range(n_seen):
                shares[i, k] = 0.0
        for _ in range(_FOLD_IN_PASSES):
            for i in range(n_seen):
                total = 0.0
                for k in range(n_topics):
                    counts[k] = max(counts[k] - shares[i, k], 0.0)
                    shares[i, k] = (counts[k] + alpha) * word_given_topic[words[start + i], k]
                    total += shares[i, k]
                for k in range(n_topics):
                    shares[i, k] /= total
                    counts[k] += shares[i, k]
        for i in range(start + n_seen, stop):
            for k in range(n_topics):
                probability[scored] += (counts[k] + alpha) * word_given_topic[words[i], k]
            probability[scored] /= n_seen + n_topics * alpha
            scored += 1
    return scored
