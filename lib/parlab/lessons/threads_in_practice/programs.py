"""The small programs that lesson 04a runs and times, and the library's answers to its exercises.

A pool's processes import this module, so it loads nothing heavier than NumPy.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import TypeVar

import numpy as np

State = TypeVar("State")
Result = TypeVar("Result")


def surprise(probabilities):
    """Return the total of -log(p). Processes can run it too, since they can import it."""
    total = 0.0
    for p in probabilities:
        total -= math.log(p)
    return total


def tally(shard: np.ndarray, counts: np.ndarray) -> None:
    """Add each token's topic to the counts."""
    np.add.at(counts, shard, 1)


def pool_map(function: Callable[[np.ndarray], Result], items: np.ndarray, workers: int) -> list[Result]:
    """Return `function(chunk)` for each of `workers` chunks of the items, from a pool of threads."""
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, np.array_split(items, workers)))


def spawned_sum(simulate: Callable[..., int], trials: int, workers: int, seed: int) -> int:
    """Share the trials among threads, each with its own random stream, and add up `simulate(rng, share)`."""
    shares = [(trials + p) // workers for p in range(workers)]
    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(simulate, np.random.default_rng(seed).spawn(workers), shares))


def together(prepare: Callable[[], State], run: Callable[[State], Result], workers: int) -> list[Result]:
    """Return `run(prepare())` from each of `workers` threads, which all start `run` at the same moment."""
    ready = Barrier(workers)

    def work(_: int) -> Result:
        state = prepare()
        ready.wait()
        return run(state)

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, range(workers)))
