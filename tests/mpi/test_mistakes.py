"""Whatever the exercise, a misuse of MPI is named."""

import re
from importlib import import_module

import numpy as np
import pytest

from parlab import mpi
from parlab.teaching.checker import Wrong
from parlab.teaching.ranks import on_ranks

# Each is the body of a function of `comm` on two ranks.
NAMES = "other, ints, floats, none = 1 - comm.rank, np.arange(4), np.zeros(4), None\n"
NAMES += "table, two, frozen = np.ones((4, 3)), np.zeros(2, int), np.frombuffer(bytes(32))\n"
HARMLESS_TO_THE_JOB = {
    "comm.isend(1, other); comm.recv(source=other)": "without waiting for its `isend`.*request.wait",
    "comm.Isend(ints, other); comm.Recv(ints.copy(), other)": "without waiting for its `Isend`.*request.Wait",
    "comm.Sendrecv(ints, other, recvbuf=floats, source=other)": "sends int64, and rank 0 .* float64",
    "comm.Bcast(floats if comm.rank else ints)": "in `Bcast`, rank 0 sends int64, and rank 1 .* float64",
    "comm.rank or comm.bcast(1)": "rank 0 calls `comm.bcast`, and rank 1 does not",
    "comm.Bcast(np.asfortranarray(table) if comm.rank else table)": "row by row, and rank 1 reads it column by column",
}
IN_ONE_RANKS_ARGUMENTS = {
    "comm.Allreduce(floats, floats)": "same memory.*IN_PLACE",
    "comm.Allgather(ints[:2], ints)": "same memory",
    "comm.Sendrecv(ints, other, recvbuf=ints, source=other)": "same memory.*Sendrecv_replace",
    "comm.Allreduce(np.asfortranarray(table), table)": "column by column",
    "comm.Bcast(table[:, 0])": "not contiguous",
    "comm.Recv(ints[::2], other)": "not contiguous.*receive into a new array",
    "comm.Allgatherv(table[:2].copy(), [table, [2, 2]])": "counts are in rows.*3",
    "comm.Allgatherv(table[:2].copy(), [table, [6, 6], [0, 2], MPI.DOUBLE])": "displacements are in rows",
    "comm.Allgatherv(two, [ints, [2, 3]])": r"counts \[2, 3\] do not fit",
    "comm.Allgatherv(two, [ints, [2, 1, 1]])": "3 counts for 2 ranks",
    "comm.Allgatherv(two, [ints, ([2, 2], [2, 4])])": r"leave the array.*\[0, 2\]",
    "comm.Allgatherv(two, [ints, ([2, 2], [0, 1])])": "overlap",
    "comm.Allgatherv(two, [ints, [2, 2], [0, 2]])": r"\(counts, displacements\)",
    "comm.Allgatherv(two, [ints, [2.0, 2.0]])": "whole numbers",
    "comm.Allgatherv(two, [ints, (3, 1)])": "not as a tuple",
    "comm.Allgather(two, two.copy())": "sends 2 numbers.*room for 1",
    "comm.Allgather(two, np.zeros(6, int))": "sends 2 numbers.*room for 3",
    "comm.Allreduce(ints, floats)": "sends int64.*float64",
    "comm.Bcast([ints, MPI.DOUBLE])": "holds int64, but its MPI type means float64",
    "comm.Bcast([ints, 5])": "count is 5",
    "comm.Sendrecv(ints, other)": "receive buffer is None",
    "comm.Allreduce(floats, frozen)": "read-only",
    "comm.Allreduce(floats)": "fills an array that you give it",
    "comm.Allreduce([1, 2], two)": "takes arrays, not numbers or lists",
    "comm.Alltoall(np.array_split(floats, 2), floats)": "list of pieces",
    "comm.Recv(ints[0], other)": r"array\[:1\]",
    "comm.Bcast(np.array([[1], []], object))": "Python objects",
}
SUSPECT = {  # MPI allows these, so they are named only beside a wrong result
    "comm.Sendrecv(two, other, recvbuf=ints, source=other)": "sends 2 numbers.*room for 4",
    "comm.Bcast(table.T)": "column by column",
    "comm.Scatterv([ints, [1, 1]], two[:1])": "add up to 2 of the 4",
    "result = np.empty(3)": "np.empty",
    "result = np.empty_like(ints) + 1": "np.empty",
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
    "comm.Gatherv(table[:2].copy(), none if comm.rank else [table, [2, 2]])": "Likely cause: the counts are in rows",
    "comm.Allreduce(3, ints)": "takes arrays, not numbers",
}
FINE = [
    "MPI.Request.Waitall([comm.Irecv(ints.copy()), comm.Isend(ints, other)])",
    "r = comm.isend(1, other); comm.recv()\nwhile not r.test()[0]: pass",
    "comm.Gatherv(ints[: 1 + 2 * comm.rank], none if comm.rank else [ints.copy(), ([1, 3], [0, 1])])",
    "comm.Scatterv([ints, [3, 1], [0, 3], MPI.INT64_T], ints[: 3 - 2 * comm.rank].copy())",
    "comm.Allreduce(MPI.IN_PLACE, floats); MPI.COMM_WORLD.Barrier(); comm.Isend(ints, MPI.PROC_NULL)",
    "comm.Reduce_scatter_block(ints, ints[:2].copy()); comm.Allgather(ints[:2].copy(), ints)",
    "comm.Allreduce(table.T, np.empty_like(table.T)); comm.Bcast([floats if comm.rank else ints, MPI.BYTE])",
    "row = MPI.DOUBLE.Create_contiguous(3).Commit(); comm.Gatherv(table[:2].copy(), [table, [2, 2], row]); row.Free()",
    "comm.Gatherv(two if comm.rank else MPI.IN_PLACE, [ints, 2]); comm.Reduce(ints, ints if comm.rank else ints * 0)",
    "comm.Scatterv([ints, ([3, 3], [0, 1])], np.empty(3, int))",
    "comm.Sendrecv(ints, MPI.PROC_NULL, 0, ints, MPI.PROC_NULL)",
    "comm.Allreduce(np.int64(1), two[:1]); comm.Bcast(bytearray(3)); comm.Sendrecv_replace(table, other)",
]


def launched():
    def answer(comm, source):
        exec(NAMES + source, scope := {"comm": comm, "np": np, "MPI": import_module("mpi4py.MPI")})
        return scope.get("result")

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
    with pytest.raises(Wrong, match=cause) as raised, launched() as attempt:
        attempt([{"source": source}] * 2)
    assert set(re.findall(r"line \d+ of (\w+\.py)", str(raised.value))) <= {"test_mistakes.py"}  # the answer's lines


def test_run_gives_the_causes_that_one_rank_can_see():
    def try_each(comm, sources):
        errors = []
        for source in sources:
            try:
                exec(NAMES + source, {"comm": comm, "np": np, "MPI": import_module("mpi4py.MPI")})
            except (TypeError, ValueError) as error:
                errors.append(str(error))
        return errors

    errors = mpi.run(try_each, 2, timeout=20, variables={"sources": [*FINE, *IN_ONE_RANKS_ARGUMENTS]}).values[0]
    for error, cause in zip(errors, IN_ONE_RANKS_ARGUMENTS.values(), strict=True):
        assert re.search(f"Likely cause: .*{cause}", error)


@pytest.mark.slow
@pytest.mark.parametrize(("source", "cause"), SUSPECT.items())
def test_a_wrong_result_gets_what_was_suspect(source, cause):
    with pytest.raises(Wrong, match=f"Likely cause: .*{cause}"), launched() as attempt:
        attempt([{"source": source}] * 2)
        raise Wrong("the result is wrong.")
