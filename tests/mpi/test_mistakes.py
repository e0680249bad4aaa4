"""Whatever the exercise, a misuse of MPI is named."""

from importlib import import_module

import numpy as np
import pytest

from parlab.teaching.checker import Wrong
from parlab.teaching.ranks import on_ranks

# Each is the body of a function of `comm` on two ranks.
NAMES = "other, ints, floats, none = 1 - comm.rank, np.arange(4), np.zeros(4), None\n"
HARMLESS_TO_THE_JOB = {
    "comm.isend(1, other); comm.recv(source=other)": "without waiting for its `isend`.*request.wait",
    "comm.Isend(ints, other); comm.Recv(ints.copy(), other)": "without waiting for its `Isend`.*request.Wait",
    "comm.Sendrecv(ints, other, recvbuf=floats, source=other)": "sends int64, and rank 0 .* float64",
    "comm.Bcast(floats if comm.rank else ints)": "in `Bcast`, rank 0 sends int64, and rank 1 .* float64",
    "comm.rank or comm.bcast(1)": "rank 0 calls `comm.bcast`, and rank 1 does not",
}
FATAL = {
    "comm.sendrecv(ints, other, recvbuf=ints.copy(), source=other)": "does not fill an array. `Sendrecv` does",
    "comm.send(1, 0) if comm.rank else comm.recv(1)": r"comm.recv\(source=1\)",
    "r = comm.Isend(ints, other); comm.recv(source=other); r.Wait()": "sends with `Isend`.*receives with `recv`",
    "comm.Gatherv(ints[: 1 + 2 * comm.rank], ints.copy())": r"rank 1 sends 3 numbers.*room for 2.*\[array, counts\]",
    "comm.rank or comm.allreduce(1)": "rank 0 calls `comm.allreduce`, and rank 1 does not",
    "r = comm.Isend(ints, other); comm.Recv(ints.copy(), other); ints += 1; r.Wait()": "changed between its `Isend`",
    "comm.Scatterv(ints, [3, 1], ints.copy())": r"ndarray where `root`.*\[array, counts\]",
    "comm.Irecv(other, ints)": "The data comes first",
    "comm.Allreduce(3, ints)": "takes arrays, not numbers",
}
FINE = [
    "MPI.Request.Waitall([comm.Irecv(ints.copy()), comm.Isend(ints, other)])",
    "r = comm.isend(1, other); comm.recv()\nwhile not r.test()[0]: pass",
    "comm.Gatherv(ints[: 1 + 2 * comm.rank], none if comm.rank else [ints.copy(), ([1, 3], [0, 1])])",
    "comm.Scatterv([ints, [3, 1], [0, 3], MPI.INT64_T], ints[: 3 - 2 * comm.rank].copy())",
    "comm.Allreduce(MPI.IN_PLACE, floats); MPI.COMM_WORLD.Barrier(); comm.Isend(ints, MPI.PROC_NULL)",
    "comm.Reduce_scatter_block(ints, ints[:2].copy()); comm.Allgather(ints[:2].copy(), ints)",
]


def launched():
    def answer(comm, source):
        exec(NAMES + source, {"comm": comm, "np": np, "MPI": import_module("mpi4py.MPI")})

    return on_ranks(answer, 2, timeout=3)


def test_right_uses_pass_and_silent_mistakes_do_not():
    with launched() as attempt:
        for source in FINE:
            assert attempt([{"source": source}] * 2).values == [None, None]
        for source, cause in HARMLESS_TO_THE_JOB.items():
            with pytest.raises(Wrong, match=cause):
                attempt([{"source": source}] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(("source", "cause"), FATAL.items())
def test_a_hang_or_an_error_gets_its_cause(source, cause):
    with pytest.raises(Wrong, match=cause), launched() as attempt:
        attempt([{"source": source}] * 2)
