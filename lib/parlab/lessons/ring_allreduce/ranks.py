"""What lesson 11's figures run on the ranks. The ranks import this, so it draws nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from parlab.mpi.collectives import ALLREDUCES, ring_allreduce
from parlab.mpi.traffic import Counted, Log
from parlab.timing import measure

_SIZES = 2**4, 2**8, 2**12, 2**16, 2**18, 2**20, 2**22, 2**24


def _start(rank: int, size: int) -> np.ndarray:
    """Return an array whose sums can be read: the digit is the chunk, from 1, and its place is the rank."""
    return np.arange(1, size + 1) * 10**rank


def _ring_logs(world: Any) -> dict[int, Log]:
    """Log a ring of the first two ranks, of the first three, and so on."""
    logs = {}
    for size in range(2, world.size + 1):
        comm = Counted(world.Split(int(world.rank < size)), keep_data=True)
        if world.rank < size:
            ring_allreduce(comm, _start(world.rank, size))
            logs[size] = comm.log
    return logs


def _timed_rows(comm: Any) -> list[dict[str, Any]]:
    """Return rows like those of benchmarks/allreduce.py, from a much shorter run."""
    rows = []
    for nbytes in _SIZES:
        mine, out = np.ones(nbytes // 4, np.float32), np.empty(nbytes // 4, np.float32)
        right, left = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
        methods = {name: partial(allreduce, comm, mine, out=out) for name, allreduce in ALLREDUCES.items()}
        methods["mpi"] = partial(comm.Allreduce, mine, out)
        methods["shift"] = partial(comm.Sendrecv, mine, right, 0, out, left)
        calls = min(10, max(1, 2**18 // nbytes))  # so that the closing barrier counts for little
        for name, method in methods.items():
            timing = measure(partial(_repeat, method, calls), repeats=3, synchronize=comm.Barrier)
            rows.append({"method": name, "ranks": comm.size, "bytes": nbytes, "seconds": timing.median / calls})
    return rows


def _repeat(method: Callable[[], object], calls: int) -> None:
    for _ in range(calls):
        method()
