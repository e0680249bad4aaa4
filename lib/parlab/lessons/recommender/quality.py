"""How good are the recommendations? Hide some films that each user liked, and count those that come back."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from parlab._validate import whole_number

LIKED = 4.0  # stars
SHOWN = 10  # films recommended to each user


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Return a vector, or each row of a matrix, scaled to length 1. One that is all zeros stays so."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def by_numpy(rows: np.ndarray, me: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + d²) between `me` and each row."""
    return 1 / (1 + np.square(rows - me).sum(axis=1))


def all_similarities(rows: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + d²) for every pair of users, with 0 on the diagonal: nobody is their own neighbour."""
    products = rows @ rows.T
    totals = products.diagonal()
    similarities = 1 / (1 + totals[:, None] + totals - 2 * products)
    np.fill_diagonal(similarities, 0)
    return similarities


def hide_favourites(ratings: np.ndarray, *, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Hide a fifth, rounded down, of the films each user liked. Return the ratings left and a mask of those hidden."""
    random, hidden = np.random.default_rng(seed), np.zeros(ratings.shape, bool)
    for user, row in enumerate(ratings):
        liked = np.flatnonzero(row >= LIKED)
        hidden[user, random.choice(liked, len(liked) // 5, replace=False)] = True
    return np.where(hidden, 0, ratings), hidden


def mean_hits(scores: np.ndarray, known: np.ndarray, hidden: np.ndarray) -> float:
    """Return how many hidden films are among a user's ten best-scored unrated ones, on average.

    `scores` has a row for each user, or is one row for them all.
    """
    unrated = np.where(known > 0, -np.inf, scores)
    users, shown = np.arange(len(known)), np.zeros(known.shape, bool)
    for _ in range(SHOWN):
        # Ties go to the earlier film. `argpartition` would settle them differently on different CPUs.
        best = unrated.argmax(axis=1)
        shown[users, best], unrated[users, best] = True, -np.inf
    return np.count_nonzero(shown & hidden) / len(known)


def neighbour_hits(similarities: np.ndarray, known: np.ndarray, hidden: np.ndarray, ks: Iterable[int]) -> list[float]:
    """Return `mean_hits` for each k, when a user's k nearest neighbours vote with their stars times similarity."""
    ranks = np.argsort(np.argsort(-similarities, axis=1, kind="stable"), axis=1)
    weights = (similarities * (ranks < whole_number("k", k, 1)) for k in ks)
    stars = csr_array(known)
    return [mean_hits(weight @ stars, known, hidden) for weight in weights]
