"""What lesson 10 runs on ranks. The ranks import this, so it draws nothing."""

import numpy as np

from parlab._types import Communicator


def doubling_broadcast(comm: Communicator, item: object) -> object:
    level = comm.rank.bit_length()  # the step in which the item reaches this rank
    if comm.rank:
        item = comm.recv(source=comm.rank - 2 ** (level - 1))
    while comm.rank + 2**level < comm.size:
        comm.send(item, dest=comm.rank + 2**level)
        level += 1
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
