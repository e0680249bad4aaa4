"""Time AD-LDA's sweeps for lesson 12: on ranks that have a core each, and on an emulated network."""

import time
from functools import partial

import numpy as np

from parlab import lda, machine, mpi
from parlab._types import Communicator
from parlab.corpus import Corpus, load
from parlab.lda.cpu.serial import Serial
from parlab.lda.sampler import Settings
from parlab.lessons.lda_on_a_cluster.ranks import merge_changes
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment
from recordings.on_hosts import OnHosts, at_each_speed
from recordings.store import Runs

N_TOPICS = 32


def copies_of_sotu(copies: int) -> Corpus:
    sotu = load("sotu")
    return Corpus(np.tile(sotu.word_ids, copies), np.tile(sotu.doc_lengths, copies), sotu.vocab)


def measure(corpus: Corpus, rank_counts: list[int], sweeps: int) -> list[Row]:
    """Return the seconds of one sweep: the serial sampler's, then AD-LDA's on each number of ranks."""
    serial = lda.fit(corpus, N_TOPICS, "serial", sweeps=sweeps, progress=False)
    rows: list[Row] = [{"method": "serial", "ranks": 1, "sweep_seconds": serial.seconds / sweeps}]
    for ranks in rank_counts:
        model = lda.fit(corpus, N_TOPICS, "adlda", workers=ranks, cluster="mpi", sweeps=sweeps, progress=False)
        rows.append(
            {"method": "adlda", "ranks": ranks, "sweep_seconds": model.seconds / sweeps}
            | {name: float(np.mean(model.details[name])) / sweeps for name in ("compute_seconds", "merge_seconds")}
            | {"speedup": serial.seconds / model.seconds}
        )
    return [row | {"n_tokens": corpus.n_tokens, "n_words": corpus.n_words, "n_topics": N_TOPICS} for row in rows]


def on_every_core() -> list[Row]:
    return measure(copies_of_sotu(10), [2**power for power in range(1, machine.cores().bit_length())], sweeps=20)


def sweeps(ranks: int, copies: int = 10) -> list[Row]:
    """The hosts share a few cores, so sampling is a rank's processor time, and only the merge is by the clock."""

    def time_sweeps(comm: Communicator) -> list[Row]:
        corpus = copies_of_sotu(copies)
        sampler = Serial(corpus.subset(slice(comm.rank, None, ranks)), Settings(N_TOPICS, 0.1, 0.01, seed=comm.rank))
        merged, sampling, merging = np.zeros_like(sampler.word_topic), [], []
        for _ in range(5):
            comm.Barrier()
            start = time.perf_counter()
            sampler.word_topic[:] = merged = merge_changes(comm, merged, sampler.word_topic)
            sampler.topic_total[:] = merged.sum(axis=0)
            comm.Barrier()
            merging.append(time.perf_counter() - start)
            start = time.process_time()
            sampler.run(1)
            sampling.append(time.process_time() - start)
        seconds = {"compute_seconds": max(comm.allgather(min(sampling))), "merge_seconds": float(np.median(merging))}
        return [
            {"ranks": ranks, **seconds, "n_tokens": corpus.n_tokens, "n_words": corpus.n_words, "n_topics": N_TOPICS}
        ]

    return mpi.run(time_sweeps, ranks, timeout=300).values[0]


RUNS: Runs = {
    OnHosts("lda_network"): partial(at_each_speed, sweeps, (1, 2, 4, 8)),
    Experiment("lda_cluster", cores=4): on_every_core,
}
