"""The library's versions of lesson 02's exercises, which stand in until the learner's are correct."""

import numpy as np


def perplexity(probabilities: np.ndarray) -> float:
    return float(np.exp(-np.log(probabilities).mean()))


def speedup(seconds: np.ndarray, factors: np.ndarray) -> float:
    return float(seconds.sum() / (seconds / factors).sum())
