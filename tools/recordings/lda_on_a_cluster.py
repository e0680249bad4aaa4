"""The recordings of lessons/lda_on_a_cluster."""

import time
from functools import partial

import numpy as np

from parlab import mpi
from parlab._types import Communicator
from parlab.lda.cpu.serial import Serial
from parlab.lda.sampler import Settings
from parlab.lessons.lda_on_a_cluster.experiments import LDA_CLUSTER, N_TOPICS, _on_every_core, copies_of_sotu
from parlab.lessons.lda_on_a_cluster.ranks import merge_changes
from parlab.recorded import Row
from recordings.on_hosts import OnHosts, at_each_speed
from recordings.store import Runs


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


RUNS: Runs = {OnHosts("lda_network"): partial(at_each_speed, sweeps, (1, 2, 4, 8)), LDA_CLUSTER: _on_every_core}
