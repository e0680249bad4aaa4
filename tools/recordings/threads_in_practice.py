"""What only real cores can show: the GIL, a shared generator, false sharing, and the error of the core model."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from numba import njit

from parlab import machine
from parlab.corpus import Corpus, load
from parlab.lda.sampler import aligned_zeros
from parlab.lessons.threads_in_practice.experiments import CORE_MODEL, HAZARDS
from parlab.lessons.threads_in_practice.programs import spawned_sum, surprise
from parlab.recorded import Row
from parlab.teaching.shared.samplers import Chain, adlda_step, pcgs_step
from parlab.teaching.threads import CoreModel, on_cores
from parlab.timing import measure
from recordings.store import Runs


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


def pools(size: int, workers: int) -> Iterator[Row]:
    """Yield the speed-up of each kind of code on a pool that is already running."""
    probabilities = np.random.default_rng(0).uniform(0.01, 1, size)
    with ThreadPoolExecutor(workers) as threads, ProcessPoolExecutor(workers, get_context("spawn")) as processes:
        trials = [(code, "threads", threads) for code in SURPRISES]
        for code, kind, pool in [*trials, ("plain Python", "processes", processes)]:
            function = SURPRISES[code]
            chunks = np.array_split(probabilities[: size // 10 if code == "plain Python" else size], workers)
            one, many = (measure(partial(_map_all, each, function, chunks), warmup=2) for each in (map, pool.map))
            yield {
                "test": "pools",
                "code": code,
                "pool": kind,
                "workers": workers,
                "speed_up": one.median / many.median,
            }


def _map_all(mapper: Callable[..., Iterator[object]], function: Callable[..., object], *items: object) -> list[object]:
    return list(mapper(function, *items))


def duplicates(draws: int, workers: int) -> Iterator[Row]:
    """Yield how many of the threads' random numbers repeat an earlier one, for each way to hand out generators."""
    ways = {
        "one shared generator": [np.random.default_rng(0)] * workers,
        "the same seed for each": [np.random.default_rng(0) for _ in range(workers)],
        "spawn": np.random.default_rng(0).spawn(workers),
    }
    fill(np.random.default_rng(), np.empty(1))  # compiles, so that the threads start together
    for way, generators in ways.items():
        numbers = np.empty((workers, draws // workers))
        with ThreadPoolExecutor(workers) as pool:
            _map_all(pool.map, fill, generators, numbers)
        repeats = int(np.count_nonzero(np.diff(np.sort(numbers, axis=None)) == 0))
        yield {"test": "duplicates", "way": way, "workers": workers, "draws": numbers.size, "repeats": repeats}


def false_sharing(tokens: int, workers: int) -> Iterator[Row]:
    """Yield the time for threads to count two topics each into its own row of a table, by the rows' distance."""
    shards = np.random.default_rng(0).integers(2, size=(workers, tokens // workers), dtype=np.int8)
    with ThreadPoolExecutor(workers) as pool:
        for stride in 8, 16, 32, 64, 128, 256:
            rows = aligned_zeros(workers, stride // 4)[:, :2]
            seconds = measure(partial(_map_all, pool.map, tally, shards, rows)).median
            yield {"test": "false sharing", "workers": workers, "stride": stride, "seconds": seconds}


def on_one_core(function: Callable[[], object], cores: int) -> CoreModel:
    """Return `on_cores`'s result as a machine with one core would find it. This needs Linux."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})  # the threads that this one starts inherit it
    try:
        return on_cores(function, cores)
    finally:
        os.sched_setaffinity(0, allowed)


def model_against_cores(corpus: Corpus, counts: Sequence[int], throws: int) -> list[Row]:
    """Return the time of the lessons' threaded programs as modelled from one core, and as measured on all of them."""
    rows = []
    for workers in counts:
        runs: dict[str, Callable[[], object]] = {
            "darts": partial(spawned_sum, darts, throws, workers, 0),
            **{f"AD-LDA, {k} topics": adlda_step(_settled(corpus, k), workers) for k in (8, 32)},
            **{f"PCGS, {k} topics": pcgs_step(_settled(corpus, k), workers) for k in (8, 32)},
        }
        for name, run in runs.items():
            modelled, measured = on_one_core(run, workers).seconds, measure(run, repeats=7).median
            rows.append({"program": name, "workers": workers, "modelled": modelled, "measured": measured})
    return rows


def _settled(corpus: Corpus, n_topics: int) -> Chain:
    """Return a chain that is past its first sweeps, which are slower than the rest since every token moves."""
    chain = Chain(corpus, n_topics)
    step = adlda_step(chain, min(8, machine.cores()))
    for _ in range(15):
        step()
    chain.topic_total = chain.word_topic.sum(axis=0, dtype=np.int32)
    return chain


RUNS: Runs = {
    HAZARDS: lambda: [*pools(8_000_000, 8), *duplicates(12_000_000, 8), *false_sharing(40_000_000, 8)],
    CORE_MODEL: lambda: model_against_cores(load("sotu"), [1, 2, 4, 8, 12, 16], 10_000_000),
}
