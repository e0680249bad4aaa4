"""The worked solution's versions of k-means, one for each tier, as modelled from one core and as measured on eight."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat

import numpy as np
from numba import njit

from parlab.lessons.lab_threads.experiments import CORES, LAB, label_and_sum, timed_job, yardstick
from parlab.recorded import Row
from parlab.teaching.shared.kmeans import Labels, Points
from parlab.timing import measure
from recordings.store import Runs
from recordings.threads_in_practice import on_one_core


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
    step: Callable[..., tuple[np.ndarray, np.ndarray]], points: Points, centres: Points, iterations: int, workers: int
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
    "good": partial(sums_on_threads, njit(nogil=True)(label_and_sum.py_func)),
    "excellent": partial(sums_on_threads, label_and_sum),
}


def tiers_on_cores(copies: int = 30) -> list[Row]:
    """Return each version's time as modelled from one core, and as measured, with those of the yardstick."""
    problem = timed_job(copies).case.values()
    runs: dict[str, Callable[[], object]] = {"yardstick": partial(yardstick, *problem)}
    runs |= {tier: partial(version, *problem, CORES) for tier, version in VERSIONS.items()}
    return [
        {"version": name, "modelled": on_one_core(run, CORES).seconds, "measured": measure(run, repeats=5).median}
        for name, run in runs.items()
    ]


RUNS: Runs = {LAB: tiers_on_cores}
