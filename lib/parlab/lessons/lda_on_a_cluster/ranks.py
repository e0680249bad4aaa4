"""What lesson 12 runs on ranks until the learner's versions are correct. The ranks import this, so it draws nothing."""

from collections.abc import Callable

import numpy as np

from parlab._types import Communicator


def merge_changes(comm: Communicator, before: np.ndarray, mine: np.ndarray) -> np.ndarray:
    changes = np.empty_like(before)
    comm.Allreduce(mine - before, changes)
    return before + changes


def overlapped_shift(comm: Communicator, outgoing: np.ndarray, work: Callable[[], object]) -> np.ndarray:
    incoming = np.empty_like(outgoing)
    requests = comm.Irecv(incoming, (comm.rank - 1) % comm.size), comm.Isend(outgoing, (comm.rank + 1) % comm.size)
    work()
    for request in requests:
        request.Wait()
    return incoming


class Work:
    """An exercise's `work`: it does nothing but remember how long this rank's log was at each call."""

    def __init__(self) -> None:
        self.positions: list[int] = []

    def __call__(self) -> None:
        from mpi4py import MPI

        counted: Communicator = MPI.COMM_WORLD  # during a check, the answer's own communicator
        self.positions.append(len(counted.log.events))

    def __repr__(self) -> str:
        return "a function"
