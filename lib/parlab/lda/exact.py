"""Exact answers for a corpus so small that every assignment of topics can be listed.

States are in the order of `itertools.product(range(n_topics), repeat=n_tokens)`.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from parlab._types import Counts
from parlab._validate import whole_number
from parlab.corpus import Corpus
from parlab.lda.evaluate import log_likelihood
from parlab.lda.sampler import count_table

_MAX_STATES = 256


def states(corpus: Corpus, n_topics: int) -> NDArray[np.int32]:
    """Return every assignment of topics to tokens, one to a row."""
    n_topics = whole_number("n_topics", n_topics, 1)
    if corpus.n_tokens * np.log2(n_topics) > np.log2(_MAX_STATES):
        raise ValueError(f"{n_topics} topics on {corpus.n_tokens:,} tokens make more than {_MAX_STATES} states")
    return np.array(list(product(range(n_topics), repeat=corpus.n_tokens)), np.int32)


def posterior(corpus: Corpus, n_topics: int, alpha: float = 0.1, beta: float = 0.01) -> NDArray[np.float64]:
    """Return the true probability of each state, given the words."""
    per_token = [log_likelihood(*_tables(corpus, state, n_topics), alpha, beta) for state in states(corpus, n_topics)]
    weights = np.exp(corpus.n_tokens * (np.array(per_token) - max(per_token)))
    return weights / weights.sum()


def stationary(
    corpus: Corpus,
    n_topics: int,
    schedule: Sequence[Sequence[Sequence[int]]],
    alpha: float = 0.1,
    beta: float = 0.01,
) -> NDArray[np.float64]:
    """Return the share of its time that a sampler spends in each state, in the long run.

    `schedule[r][p]` lists the tokens that worker p redraws in round r of a sweep. A worker sees the state
    at the start of the round and its own changes. On four tokens, serial Gibbs is `[[[0, 1, 2, 3]]]` and
    AD-LDA with two workers is `[[[0, 1], [2, 3]]]`.
    """
    if sorted(token for workers in schedule for tokens in workers for token in tokens) != list(range(corpus.n_tokens)):
        raise ValueError(f"schedule must list each of the tokens 0 to {corpus.n_tokens - 1} exactly once")
    every = states(corpus, n_topics)
    place = n_topics ** np.arange(corpus.n_tokens)[::-1]
    conditional = np.array([_conditionals(corpus, state, n_topics, alpha, beta) for state in every])
    sweep = np.eye(len(every))
    for workers in schedule:
        resting = [i for i in range(corpus.n_tokens) if not any(i in tokens for tokens in workers)]
        step = (every[:, None, resting] == every[None, :, resting]).all(axis=2).astype(float)
        for tokens in workers:
            seen = np.repeat(every[:, None], len(every), axis=1)  # this worker's view, for each (from, to)
            for token in tokens:
                step *= conditional[seen @ place, token, every[None, :, token]]
                seen[:, :, token] = every[None, :, token]
        sweep = sweep @ step
    for _ in range(60):  # 2**60 sweeps. Squaring only adds positive numbers, so it stays accurate.
        sweep = sweep @ sweep
        sweep /= sweep.sum(axis=1, keepdims=True)
    return sweep[0]


def _tables(corpus: Corpus, state: NDArray[np.int32], n_topics: int) -> tuple[Counts, Counts]:
    doc_topic = count_table(corpus.doc_ids, state, corpus.n_docs, n_topics)
    return doc_topic, count_table(corpus.word_ids, state, corpus.n_words, n_topics)


def _conditionals(
    corpus: Corpus, state: NDArray[np.int32], n_topics: int, alpha: float, beta: float
) -> NDArray[np.float64]:
    """Return, for each token, the probability of each topic given all the other tokens' topics."""
    doc_topic, word_topic = _tables(corpus, state, n_topics)
    own = np.eye(n_topics)[state]
    weights = (doc_topic[corpus.doc_ids] - own + alpha) * (word_topic[corpus.word_ids] - own + beta)
    weights /= word_topic.sum(axis=0) - own + corpus.n_words * beta
    return weights / weights.sum(axis=1, keepdims=True)
