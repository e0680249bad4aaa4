"""Tell a sum that is added up on the way from one that first brings every rank's array to one rank."""

from collections.abc import Sequence

import numpy as np

from parlab.mpi.events import OBJECT, Buffer, Log
from parlab.teaching.checker import Wrong


def expect_no_gathering(logs: Sequence[Log], array: np.ndarray, name: str) -> None:
    """Refuse a run in which some rank is sent as many numbers as all the other ranks' arrays hold.

    It takes four ranks to tell, and an `array` so long that a pickle's wrapping counts for little.
    """

    def arrays(data: Buffer | None) -> float:
        if data is None:
            return 0
        return data.count / (array.nbytes if data.kind == OBJECT else array.size)

    received, calls = np.zeros(len(logs)), set()
    for log in logs:
        for message in log.sent:
            received[message.dest] += arrays(message.buffer or Buffer(OBJECT, message.nbytes))
            calls.add(message.call)
    for turn in zip(*(log.collectives for log in logs)):
        call, root = turn[0].call, turn[turn[0].root]
        if "gather" in call.lower():  # with `IN_PLACE`, only the room shows how much arrives
            received += max(sum(arrays(part.sent) for part in turn), arrays(root.room))
            calls.add(call)
        elif "bcast" in call.lower():
            received += arrays(root.sent)
            calls.add(call)
    if received.max() >= len(logs) - 1:
        used = " and ".join(f"`comm.{call}`" for call in sorted(calls))
        raise Wrong(
            f"the result is right, but it uses {used} to bring one rank every rank's {name}. "
            "An all-reduce adds them on the way."
        )
