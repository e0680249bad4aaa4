"""The library's versions of lesson 01's exercises, which stand in until the learner's are correct."""

from collections import Counter

import numpy as np
from numba import njit

from parlab.lda.sampler import count_table


def tally(
    doc_ids: np.ndarray, word_ids: np.ndarray, topics: np.ndarray, n_docs: int, n_words: int, n_topics: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    word_topic = count_table(word_ids, topics, n_words, n_topics)
    return count_table(doc_ids, topics, n_docs, n_topics), word_topic, word_topic.sum(axis=0)


@njit(cache=True)
def sweep(doc_ids, word_ids, topics, doc_topic, word_topic, topic_total, alpha, beta, uniforms):
    for i in range(len(topics)):
        d, w, old = doc_ids[i], word_ids[i], topics[i]
        doc_topic[d, old] -= 1
        word_topic[w, old] -= 1
        topic_total[old] -= 1
        ends = np.cumsum((doc_topic[d] + alpha) * (word_topic[w] + beta) / (topic_total + len(word_topic) * beta))
        topics[i] = new = np.searchsorted(ends, uniforms[i] * ends[-1], side="right")
        doc_topic[d, new] += 1
        word_topic[w, new] += 1
        topic_total[new] += 1


def shares_of_states(history: np.ndarray, states: np.ndarray) -> np.ndarray:
    visits = Counter(map(tuple, history.tolist()))
    return np.array([visits[tuple(state)] for state in states.tolist()]) / len(history)
