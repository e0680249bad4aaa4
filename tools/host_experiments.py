"""The MPI lessons' experiments on an emulated network, for tools/record.py. Lessons only read the recordings."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import hosts
from parlab import lessons, mpi
from parlab.lda.cpu.serial import Serial
from parlab.lda.sampler import Settings
from parlab.lessons.lab_mpi import experiments as lab
from parlab.lessons.lda_on_a_cluster.experiments import N_TOPICS, copies_of_sotu
from parlab.lessons.lda_on_a_cluster.ranks import merge_changes
from parlab.lessons.ring_allreduce import experiments as allreduces
from parlab.recorded import Row
from parlab.teaching.experiment import Experiment

MEGABITS = 25, 100  # slow enough that the links are the limit, and not the cores that the hosts share


class OnHosts(Experiment):
    def lacks(self) -> str:
        return hosts.lacks()


def at_each_speed(measure: Callable[[int], list[Row]], counts: Sequence[int]) -> list[Row]:
    """Return the rows of `measure(ranks)` for each of the `counts` of ranks, with a host for each rank."""
    rows = []
    for megabits in MEGABITS:
        with hosts.hosts(max(counts), megabits):
            rows += [{"megabits": megabits} | row for ranks in counts for row in measure(ranks)]
    return rows


def broadcasts(ranks: int, nbytes: int = 10**6) -> list[Row]:
    def time_plans(comm: Any) -> list[Row]:
        from parlab.lessons.mpi_collectives.ranks import doubling_broadcast, serial_broadcast
        from parlab.timing import measure

        rows = []
        for plan, broadcast in {"one by one": serial_broadcast, "doubling": doubling_broadcast}.items():
            timing = measure(partial(broadcast, comm, bytes(nbytes)), repeats=3, warmup=0, synchronize=comm.Barrier)
            rows.append({"plan": plan, "ranks": ranks, "bytes": nbytes, "seconds": timing.median})
        return rows

    return mpi.run(time_plans, ranks, timeout=120).values[0]


def all_reduces(ranks: int) -> list[Row]:
    short, long = [4**power for power in range(2, 8)], [2**16, 2**18, 2**20, 2**21]
    return allreduces.measure(ranks, short, rounds=5) + allreduces.measure(ranks, long, rounds=2)


def sweeps(ranks: int, copies: int = 10) -> list[Row]:
    """The hosts share a few cores, so sampling is a rank's processor time, and only the merge is by the clock."""

    def time_sweeps(comm: Any) -> list[Row]:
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


_BY_LESSON = {
    "lab_mpi": OnHosts("lab_mpi_network", partial(at_each_speed, partial(lab.time_tiers, repeats=3), (lab.RANKS,))),
    "mpi_collectives": OnHosts("broadcast_network", partial(at_each_speed, broadcasts, (2, 3, 4, 5, 8))),
    "ring_allreduce": OnHosts("allreduce_network", partial(at_each_speed, all_reduces, (4,))),
    "lda_on_a_cluster": OnHosts("lda_network", partial(at_each_speed, sweeps, (1, 2, 4, 8))),
}
EXPERIMENTS: dict[str, tuple[Experiment, Path]] = {
    experiment.name: (experiment, Path(lessons.__file__).parent / lesson / "recordings")
    for lesson, experiment in _BY_LESSON.items()
}
