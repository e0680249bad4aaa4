"""What lesson 11 runs on the ranks. The ranks import this, so it draws nothing."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from parlab._types import Answer, Communicator
from parlab.mpi.collectives import ALLREDUCES
from parlab.recorded import Row
from parlab.timing import measure

CLOCKS_APART = 1000  # seconds between one rank's scripted clock and the next: real ones need not agree either


def time_allreduces(comm: Communicator, sizes: list[int], rounds: int) -> list[Row]:
    """Time the four all-reduces, MPI's own, and "shift": one message from every rank to its neighbour at once."""
    from mpi4py import MPI

    comm = MPI.Intracomm(comm)  # without `mpi.run`'s checks, which would show in a microsecond
    right, left = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
    rows = []
    for nbytes in sizes:
        mine, out = np.ones(nbytes // 4, np.float32), np.empty(nbytes // 4, np.float32)
        methods = {name: partial(allreduce, comm, mine, out=out) for name, allreduce in ALLREDUCES.items()}
        methods["mpi"] = partial(comm.Allreduce, mine, out)
        methods["shift"] = partial(comm.Sendrecv, mine, right, 0, out, left)
        calls = min(50, max(1, 2**19 // nbytes))  # so that the closing barrier counts for little
        samples: dict[str, list[float]] = {name: [] for name in methods}
        for _ in range(1 + rounds):  # the methods take turns, so that a slow spell of the machine hits them all
            for name, method in methods.items():
                timing = measure(partial(_repeat, method, calls), repeats=1, warmup=0, synchronize=comm.Barrier)
                samples[name].append(timing.median / calls)
        for name, (_warm_up, *seconds) in samples.items():
            rows.append({"method": name, "ranks": comm.size, "bytes": nbytes, "seconds": float(np.median(seconds))})
    return rows


def _repeat(method: Callable[[], object], calls: int) -> None:
    for _ in range(calls):
        method()


def with_scripted_clock(
    answer: Answer, comm: Communicator, arrive: list[float], take: list[float]
) -> tuple[object, list[float]]:
    """Call `answer(comm, work)` with an `MPI.Wtime` that follows a script, so that a busy machine changes nothing.

    Rank r enters at `arrive[r]`. `work` waits for every rank, as an all-reduce does, and then lasts `take[r]`.
    Return the answer's result and, for each call of `work`, how far apart the ranks began it.
    """
    from mpi4py import MPI

    times, seen, apart = np.array(arrive), 0, []

    def catch_up() -> None:
        """In each new collective, a rank waits only for the ranks whose data it needs."""
        nonlocal seen
        for collective in comm.log.collectives[seen:]:
            seen += 1
            if re.fullmatch("(?i)i?(bcast|scatterv?)", collective.call):
                times[:] = np.maximum(times, times[collective.root])
            elif re.fullmatch("(?i)i?(reduce|gatherv?)", collective.call):
                times[collective.root] = times.max()
            else:
                times[:] = times.max()

    def clock() -> float:
        catch_up()
        return float(times[comm.rank]) + CLOCKS_APART * (comm.rank + 1)

    def work() -> None:
        catch_up()
        apart.append(float(np.ptp(times)))
        times[:] = times.max() + np.array(take)

    module: Any = MPI
    real, module.Wtime = module.Wtime, clock
    try:
        return answer(comm, work), apart
    finally:
        module.Wtime = real


def reduce_scatter_phase(comm: Communicator, chunks: list[np.ndarray]) -> np.ndarray:
    """Lesson 11's first exercise, for use until the learner's is correct."""
    total = chunks[comm.rank]
    for step in range(1, comm.size):
        total = _from_the_left(comm, total, like=chunks[comm.rank - step]) + chunks[comm.rank - step]
    return total


def all_gather_phase(comm: Communicator, chunks: list[np.ndarray]) -> np.ndarray:
    """Lesson 11's second exercise, likewise."""
    for step in range(comm.size - 1):
        coming = comm.rank - step
        chunks[coming] = _from_the_left(comm, chunks[(coming + 1) % comm.size], like=chunks[coming])
    return np.concatenate(chunks)


def _from_the_left(comm: Communicator, outgoing: np.ndarray, like: np.ndarray) -> np.ndarray:
    incoming = np.empty_like(like)
    comm.Sendrecv(outgoing, (comm.rank + 1) % comm.size, 0, incoming, (comm.rank - 1) % comm.size)
    return incoming
