"""The worked solution's versions of k-means, one for each tier, and the one-thread program that sets the tiers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numba import njit

from parlab.teaching.shared.kmeans import Labels, Points


def label_and_sum(points, centres, labels):
    sums, counts = np.zeros(centres.shape), np.zeros(len(centres), np.int64)
    for i in range(len(points)):
        nearest, shortest = 0, np.float32(1e30)
        for k in range(len(centres)):
            distance = np.float32(0)
            for j in range(points.shape[1]):
                distance += (points[i, j] - centres[k, j]) ** 2
            if distance < shortest:
                nearest, shortest = k, distance
        labels[i] = nearest
        counts[nearest] += 1
        for j in range(points.shape[1]):
            sums[nearest, j] += points[i, j]
    return sums, counts


_compiled = njit(nogil=True)(label_and_sum)
_vectorised = njit(nogil=True, fastmath=True, cache=True)(label_and_sum)


def yardstick(points: Points, centres: Points, iterations: int) -> None:
    """Do the work of k-means on one thread, as fast as the worked solution knows how."""
    for _ in range(iterations):
        _vectorised(points, centres, np.empty(len(points), np.int32))


def labels_on_threads(points: Points, centres: Points, iterations: int, workers: int) -> tuple[Points, Labels]:
    centres = centres.copy()

    def nearest(shard: Points) -> Labels:
        return np.argmin([((shard - centre) ** 2).sum(axis=1) for centre in centres], axis=0)

    with ThreadPoolExecutor(workers) as pool:
        for _ in range(iterations):
            labels = np.concatenate(list(pool.map(nearest, np.array_split(points, workers))))
            for k in np.unique(labels):
                centres[k] = points[labels == k].mean(axis=0)
    return centres, labels


def sums_on_threads(
    step: Callable[..., Any], points: Points, centres: Points, iterations: int, workers: int
) -> tuple[Points, Labels]:
    centres, labels = centres.copy(), np.empty(len(points), np.int32)
    shards, shard_labels = np.array_split(points, workers), np.array_split(labels, workers)
    with ThreadPoolExecutor(workers) as pool:
        for _ in range(iterations):
            sums, counts = (np.sum(parts, 0) for parts in zip(*pool.map(step, shards, repeat(centres), shard_labels)))
            centres[counts > 0] = sums[counts > 0] / counts[counts > 0, None]
    return centres, labels


VERSIONS: dict[str, Callable[..., tuple[Points, Labels]]] = {
    "works": labels_on_threads,
    "good": partial(sums_on_threads, _compiled),
    "excellent": partial(sums_on_threads, _vectorised),
}
