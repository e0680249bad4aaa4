"""What lesson 12 runs on ranks until the learner's versions are correct. The ranks import this, so it draws nothing."""

import time
from collections.abc import Callable

import numpy as np

from parlab._types import Answer, Communicator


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

    def __init__(self, late_by: float = 0) -> None:
        self.late_by = late_by  # the seconds for which `held_back` delays this rank's messages
        self.positions: list[int] = []

    def __call__(self) -> None:
        from mpi4py import MPI

        counted: Communicator = MPI.COMM_WORLD  # during a check, the answer's own communicator
        self.positions.append(len(counted.log.events))

    def __repr__(self) -> str:
        return "a function"


class _Late:
    """A communicator whose first send or receive starts late."""

    def __init__(self, comm: Communicator, seconds: float) -> None:
        self._comm, self._seconds = comm, seconds

    def __getattr__(self, name: str) -> object:
        if "send" in name.lower() or "recv" in name.lower():
            time.sleep(self._seconds)
            self._seconds = 0
        return getattr(self._comm, name)


def held_back(answer: Answer, comm: Communicator, outgoing: np.ndarray, work: Work) -> object:
    return answer(_Late(comm, work.late_by), outgoing, work)
