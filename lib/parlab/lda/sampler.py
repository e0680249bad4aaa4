"""What every training method shares: its settings, its count tables and its interface to `fit`."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from parlab import machine
from parlab._types import Counts
from parlab.corpus import Corpus


@dataclass(frozen=True)
class Settings:
    n_topics: int
    alpha: float
    beta: float
    seed: int
    workers: int | None = None
    merge_every: int = 1
    cluster: Any = None  # "mpi", a communicator or a Spark session


class Sampler(ABC):
    """A training method as `fit` sees it. Building one compiles it, so that `run` only samples."""

    sweeps_per_call = 1  # how many sweeps `fit` asks for between two looks at the progress bar

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.corpus, self.settings = corpus, settings
        self.workers = settings.workers
        self.rng = np.random.default_rng(settings.seed)

    @abstractmethod
    def run(self, sweeps: int) -> None:
        """Redraw every token's topic `sweeps` times."""

    @abstractmethod
    def state(self) -> tuple[Counts | None, np.ndarray, np.ndarray]:
        """Return copies of (topics, doc_topic, word_topic)."""

    def details(self) -> dict[str, Any]:
        """Return what else this method has to report, for `Model.details`."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Let go of whatever outlives the object, such as other processes. `fit` always calls this."""


def next_key(rng: np.random.Generator) -> np.uint64:
    """Return the number that, hashed with a token's index, gives that token's draw in the next sweep."""
    return rng.integers(2**64, dtype=np.uint64)


def check_memory(needed: int, advice: str = "") -> None:
    """Raise if tables of `needed` bytes cannot fit in this machine."""
    limit = machine.memory()
    if limit is not None and needed > limit:
        raise MemoryError(
            f"the tables need {needed / 1e9:,.1f} GB and this machine has {limit / 1e9:,.1f} GB: "
            f"use a smaller n_topics{advice}"
        )


def aligned_zeros(*shape: int) -> Counts:
    """Return a table that starts on a cache line, so that two cores' rows seldom share one."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + 32, np.int32)
    skip = -buffer.ctypes.data % 128 // 4
    return buffer[skip : skip + size].reshape(shape)


def count_table(ids: Counts, topics: Counts, n_rows: int, n_topics: int) -> Counts:
    """Return how many tokens of each document, or of each word, have each topic."""
    table = aligned_zeros(n_rows, n_topics)
    np.add.at(table.reshape(-1), ids.astype(np.int64) * n_topics + topics, np.int32(1))
    return table


# An OpenMP thread that waits for the others spins for milliseconds by default. On a busy machine it then holds
# the very core that they need, and a sweep takes many times longer. This is read when the pool first starts.
os.environ.setdefault("GOMP_SPINCOUNT", "4000")

_pool_lock = threading.Lock()  # Numba's fallback thread pool aborts the process if two threads enter it


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Run `prange` loops on `count` threads, or on as many as Numba has."""
    if count == 1:  # see `ParallelLoop`: no pool is needed
        yield
        return
    with _pool_lock:
        before = numba.get_num_threads()
        machine.allowed_cpus()  # undoes the pin that OpenMP may have put on this thread as it loaded
        numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        try:
            yield
        finally:
            numba.set_num_threads(before)
