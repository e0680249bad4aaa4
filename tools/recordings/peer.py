"""A race to one log-likelihood against tomotopy, the fastest CPU library for LDA that we know of.

Every run stops at the first look that finds it at the goal. Its time includes setting up the tables, and for the GPU
the transfers. It leaves out loading the text, compiling and the looks themselves.
"""

import math
import statistics
import time
import warnings
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import tomotopy

from parlab import lda, machine
from parlab.corpus import Corpus
from parlab.recorded import Row

SCHEMES = {"partition": tomotopy.ParallelScheme.PARTITION, "copy-merge": tomotopy.ParallelScheme.COPY_MERGE}
GOAL_SWEEPS = 100  # the goal is PCGS's median log-likelihood after this many sweeps
# tomotopy starts its threads again after each look, so the looks begin only when the goal comes within reach.
FIRST_LOOK, LOOK_EVERY, LAST_LOOK = 60, 10, 400


class Run(NamedTuple):
    seconds: float  # infinite if it did not reach the goal
    sweeps: int


def race(corpus: Corpus, n_topics: int, methods: dict[str, str], seeds: int = 5) -> Row:
    """Return the median runs of tomotopy's best setting and of each of our `methods`, given with its device."""
    if len(np.unique(corpus.word_ids)) < corpus.n_words:
        raise ValueError("every word must occur: tomotopy drops the others, and its score would then differ from ours")
    fit = partial(lda.fit, corpus, n_topics, "pcgs", "cpu", sweeps=GOAL_SWEEPS, progress=False)
    goal = statistics.median(fit(seed=seed).log_likelihood() for seed in range(3))
    workers, scheme = _best_setting(corpus, n_topics, goal)
    runs = {"tomotopy": [run_tomotopy(corpus, n_topics, goal, workers, scheme, seed) for seed in range(1, seeds + 1)]}
    for method, device in methods.items():
        runs[method] = [run_ours(corpus, n_topics, goal, method, device, seed) for seed in range(1, seeds + 1)]
    row: Row = {"n_topics": n_topics, "goal": goal, "tomotopy_workers": workers, "tomotopy_scheme": scheme}
    for name, each in runs.items():
        row[f"{name}_seconds"], row[f"{name}_sweeps"] = statistics.median_low(each)
        row[f"{name}_seconds_by_seed"] = [run.seconds for run in each]
    return row


def _best_setting(corpus: Corpus, n_topics: int, goal: float) -> tuple[int, str]:
    """Return the workers and the scheme with which tomotopy reaches the goal soonest, for one seed."""
    counts = sorted({math.ceil(share * machine.cores()) for share in (0.5, 0.75, 1)}, reverse=True)
    times: dict[tuple[int, str], float] = {}
    for scheme in SCHEMES:
        for workers in counts:
            best = min(times.values(), default=math.inf)
            times[workers, scheme] = run_tomotopy(corpus, n_topics, goal, workers, scheme, 0, give_up=best).seconds
    return min(times, key=times.__getitem__)


def run_tomotopy(
    corpus: Corpus, n_topics: int, goal: float, workers: int, scheme: str, seed: int, give_up: float = math.inf
) -> Run:
    """Train tomotopy with our priors until it reaches `goal`, or has taken `give_up` seconds."""
    model = tomotopy.LDAModel(k=n_topics, alpha=0.1, eta=0.01, seed=seed)
    model.optim_interval = 0  # keep alpha fixed, as we do
    for doc in np.flatnonzero(corpus.doc_lengths).tolist():
        model.add_doc(corpus.words(doc))
    seconds = 0.0
    while model.global_step < LAST_LOOK and seconds < give_up:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # that several workers are not reproducible
            model.train(LOOK_EVERY if model.global_step else FIRST_LOOK, workers=workers, parallel=SCHEMES[scheme])
        seconds += time.perf_counter() - start
        if model.ll_per_word >= goal:  # the same measure as our log_likelihood
            return Run(seconds, model.global_step)
    return Run(math.inf, model.global_step)


def run_ours(corpus: Corpus, n_topics: int, goal: float, method: str, device: str, seed: int) -> Run:
    """Time the shortest whole `lda.fit` that reaches `goal`."""
    looks = []

    def look(sweeps: int, model: lda.Model) -> None:
        looks.append(sweeps)
        if sweeps >= FIRST_LOOK and model.log_likelihood() >= goal:
            raise StopIteration

    fit = partial(lda.fit, corpus, n_topics, method, device, seed=seed, progress=False)
    with suppress(StopIteration):
        fit(sweeps=LAST_LOOK, callback=look, callback_every=LOOK_EVERY)
    for sweeps in range(looks[-1], LAST_LOOK + 1, LOOK_EVERY):  # "warp" does not repeat a chain exactly
        start = time.perf_counter()
        model = fit(sweeps=sweeps)
        seconds = time.perf_counter() - start
        if model.log_likelihood() >= goal:
            return Run(seconds, sweeps)
    return Run(math.inf, LAST_LOOK)
