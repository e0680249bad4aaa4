"""The library's versions of lesson 15's exercises, which stand in until the learner's are correct."""

from collections.abc import Mapping, Sequence

import numpy as np

from parlab.teaching.shared.samplers import Chain, pcgs_step


def ceiling(doc_lengths: np.ndarray, n_words: int, workers: int) -> float:
    return doc_lengths.sum() / (max(doc_lengths.sum() / workers, doc_lengths.max()) + n_words)


def sweep(chain: Chain, workers: int) -> None:
    pcgs_step(chain, workers)()


def first_time(seconds: np.ndarray, scores: np.ndarray, target: float) -> float:
    return float(seconds[scores >= target].min(initial=np.inf))


def winner(times: Mapping[str, Sequence[float]]) -> str | None:
    best = min(times, key=lambda name: max(times[name]))
    return best if all(max(times[best]) < min(times[name]) for name in times if name != best) else None


def typical(doc_topic: np.ndarray, topic: int, alpha: float, n: int) -> np.ndarray:
    shares = (doc_topic[:, topic] + alpha) / (doc_topic + alpha).sum(axis=1)
    return np.argsort(-shares, kind="stable")[:n]


def yearly_shares(doc_topic: np.ndarray, years: np.ndarray) -> np.ndarray:
    rows = np.unique(years, return_inverse=True)[1]
    totals = np.column_stack([np.bincount(rows, weights=column) for column in doc_topic.T])
    return totals / totals.sum(axis=1, keepdims=True)
