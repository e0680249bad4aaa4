"""The problem on which an answer is timed, and the one-thread program that sets the tiers."""

from functools import cache

import numpy as np
from numba import njit

from parlab.teaching.shared.experiment import Experiment
from parlab.teaching.shared.kmeans import Points, features

CORES = 8
LAB = Experiment("lab_threads", cores=CORES)


@cache
def timed_problem(copies: int = 30) -> tuple[Points, Points, int]:
    """Return (points, centres, iterations). The pictures are repeated, so that eight cores have enough to do."""
    points = np.tile(features(), (copies, 1))
    return points, points[:16].copy(), 2


@njit(nogil=True, fastmath=True, cache=True)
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


def yardstick(points: Points, centres: Points, iterations: int) -> None:
    """Do the work of k-means on one thread, as fast as the worked solution knows how."""
    for _ in range(iterations):
        label_and_sum(points, centres, np.empty(len(points), np.int32))
