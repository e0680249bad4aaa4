"""The small programs that lesson 04a runs and times, and the library's answers to its exercises."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Any

import numpy as np
from numba import njit


def surprise(probabilities):
    """Return the total of -log(p). Processes can run it too, since they can import it."""
    total = 0.0
    for p in probabilities:
        total -= math.log(p)
    return total


def surprise_by_numpy(probabilities):
    return -np.log(probabilities).sum()


SURPRISES: dict[str, Callable[..., float]] = {
    "plain Python": surprise,
    "@njit": njit(surprise),
    "@njit(nogil=True)": njit(nogil=True)(surprise),
    "NumPy": surprise_by_numpy,
}


@njit(cache=True, nogil=True)
def fill(rng, numbers):
    for i in range(len(numbers)):
        numbers[i] = rng.random()


@njit(cache=True, nogil=True)
def darts(rng, throws):
    """Return how many random points of the unit square fall inside the unit circle."""
    hits = 0
    for _ in range(throws):
        hits += rng.random() ** 2 + rng.random() ** 2 < 1
    return hits


@njit(cache=True, nogil=True)
def tally(topics, counts):
    for topic in topics:
        counts[topic] += 1


def pool_map(function: Callable[..., Any], items: np.ndarray, workers: int) -> list[Any]:
    """Return `function(chunk)` for each of `workers` chunks of the items, from a pool of threads."""
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, np.array_split(items, workers)))


def spawned_sum(simulate: Callable[..., int], trials: int, workers: int, seed: int) -> int:
    """Share the trials among threads, each with its own random stream, and add up `simulate(rng, share)`."""
    shares = [(trials + p) // workers for p in range(workers)]
    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(simulate, np.random.default_rng(seed).spawn(workers), shares))


def together(prepare: Callable[[], Any], run: Callable[[Any], Any], workers: int) -> list[Any]:
    """Return `run(prepare())` from each of `workers` threads, which all start `run` at the same moment."""
    ready = Barrier(workers)

    def work(_: int) -> Any:
        state = prepare()
        ready.wait()
        return run(state)

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, range(workers)))
