"""Where PCGS on every core loses speed, against as many independent serial runs. `sotu`, 32 topics.

independent   serial runs side by side, which share nothing and never wait
in lockstep   the same runs, with equal work and a barrier as often as PCGS has one
pcgs          adds the shared tables and the unequal cells
interleaved   PCGS with its rows in the corpus's order, so that different workers' rows are neighbours
adlda         for comparison

The variants take turns, and each gets its median. Run it again with OMP_PROC_BIND=true to pin the threads.
"""

import statistics
import time
from functools import partial
from typing import Any

import numpy as np
from numba import njit, prange

import common
from parlab import machine
from parlab.corpus import Corpus, load
from parlab.lda.cpu import pcgs
from parlab.lda.cpu.serial import Serial
from parlab.lda.cpu.sweep import sweep_tokens
from parlab.lda.sampler import Settings, aligned_zeros, next_key, threads
from recordings.adlda import side_by_side, trained

TOPICS, SWEEPS = 32, 60


@njit(cache=True, parallel=True)
def _sweep_in_lockstep(doc_ids, word_ids, topics, doc_topic, word_topic, totals, alpha, beta, steps, key):
    for step in range(steps):
        start, stop = len(doc_ids) * step // steps, len(doc_ids) * (step + 1) // steps
        for p in prange(len(topics)):
            tables = doc_topic[p], word_topic[p], totals[p]
            sweep_tokens(start, stop, doc_ids, word_ids, topics[p], *tables, alpha, beta, key)


def in_lockstep(corpus: Corpus, workers: int) -> common.Row:
    serial = Serial(corpus, Settings(TOPICS, alpha=0.1, beta=0.01, seed=0))
    copies = []
    for array in serial.topics, serial.doc_topic, serial.word_topic, serial.topic_total:
        copies.append(aligned_zeros(workers, *array.shape))
        copies[-1][:] = array
    tables = corpus.doc_ids, corpus.word_ids, *copies, *serial.priors
    sweep: Any = partial(_sweep_in_lockstep, *tables)  # type: ignore[call-arg]
    sweep(0, np.uint64(0))  # only compiles
    with threads(workers):
        start = time.perf_counter()
        for _ in range(SWEEPS):
            sweep(workers**2, next_key(serial.rng))
        return {"tokens_per_second": workers * SWEEPS * corpus.n_tokens / (time.perf_counter() - start)}


def interleaved(corpus: Corpus, workers: int) -> common.Row:
    grouped, pcgs.rows_by_group = pcgs.rows_by_group, lambda groups: np.arange(len(groups), dtype=np.int32)
    try:
        return trained(corpus, TOPICS, "pcgs", workers, SWEEPS)
    finally:
        pcgs.rows_by_group = grouped


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, corpus, workers = parser.parse_args().repeats, load("sotu"), machine.cores()
    turns = [
        {
            "independent": side_by_side(corpus, TOPICS, workers, SWEEPS),
            "in lockstep": in_lockstep(corpus, workers),
            "pcgs": trained(corpus, TOPICS, "pcgs", workers, SWEEPS),
            "interleaved": interleaved(corpus, workers),
            "adlda": trained(corpus, TOPICS, "adlda", workers, SWEEPS),
        }
        for _ in range(repeats)
    ]
    speeds = {name: [turn[name]["tokens_per_second"] / 1e6 for turn in turns] for name in turns[0]}
    control = statistics.median(speeds["independent"])
    common.report(
        [
            {"variant": name, "million_tokens_per_second": statistics.median(each)}
            | {"share": statistics.median(each) / control, "low": min(each), "high": max(each)}
            for name, each in speeds.items()
        ]
    )
    for turn in turns:
        print("Each independent run:", *(f"{speed / 1e6:.1f}" for speed in turn["independent"]["each"]))


if __name__ == "__main__":
    main()
