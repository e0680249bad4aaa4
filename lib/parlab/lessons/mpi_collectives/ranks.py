"""Run a function on ranks and bring back its messages, for lesson 10. The ranks import this, so it draws nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parlab._types import Communicator
from parlab.mpi.job import Job
from parlab.mpi.traffic import Counted, Log, Message, timeline


def messages_on(job: Job, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Message]:
    """Call `function(comm, arguments[rank])` on as many of the job's ranks as there are arguments."""
    each = [(arguments[rank : rank + 1],) for rank in range(job.ranks)]
    return timeline(job.call(_logged, function, each=each, timeout=60)[: len(arguments)])


def _logged(world: Communicator, function: Callable[..., Any], arguments: Sequence[Any]) -> Log:
    comm = Counted(world.Split(len(arguments)), keep_data=True)
    if arguments:
        function(comm, *arguments)
    return comm.log


def doubling_broadcast(comm: Communicator, item: Any) -> Any:
    level = comm.rank.bit_length()  # the step in which the item reaches this rank
    if comm.rank:
        item = comm.recv(source=comm.rank - 2 ** (level - 1))
    while comm.rank + 2**level < comm.size:
        comm.send(item, dest=comm.rank + 2**level)
        level += 1
    return item


def serial_broadcast(comm: Communicator, item: Any) -> Any:
    if comm.rank:
        return comm.recv(source=0)
    for other in range(1, comm.size):
        comm.send(item, dest=other)
    return item


class Work:
    """An exercise's `work`: it squares numbers, and remembers which it was given on this rank."""

    def __init__(self) -> None:
        self.given: list[np.ndarray] = []

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        self.given.append(np.array(numbers))
        return np.square(numbers)

    def __repr__(self) -> str:
        return "np.square"
