"""An answer for each tier of the MPI lab, as in its worked solution. Ranks import this, so it draws nothing."""

from collections.abc import Callable

import numpy as np

from parlab._types import Answer, Communicator

Array = np.ndarray


def nearest(points: Array, centres: Array) -> Array:
    return np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1).astype(np.int32)


def totals(points: Array, labels: Array, n_centres: int) -> tuple[Array, Array]:
    members = np.equal.outer(np.arange(n_centres), labels).astype(np.float64)
    return members @ points, members.sum(axis=1)


def move(centres: Array, sums: Array, counts: Array) -> Array:
    means = sums / np.maximum(counts, 1)[:, None]
    return np.where(counts[:, None] > 0, means, centres).astype(np.float32)


def with_pickles(comm: Communicator, mine: Array, labels: Array, n_centres: int) -> tuple[Array, Array]:
    sums, counts = totals(mine, labels, n_centres)
    return comm.allreduce(sums), comm.allreduce(counts)


def with_buffers(comm: Communicator, mine: Array, labels: Array, n_centres: int) -> tuple[Array, Array]:
    sums, counts = totals(mine, labels, n_centres)
    all_sums, all_counts = np.empty_like(sums), np.empty_like(counts)
    comm.Allreduce(sums, all_sums)
    comm.Allreduce(counts, all_counts)
    return all_sums, all_counts


def with_one_small_buffer(comm: Communicator, mine: Array, labels: Array, n_centres: int) -> tuple[Array, Array]:
    ours = np.column_stack(totals(mine, labels, n_centres)).astype(np.float32)
    everyones = np.empty_like(ours)
    comm.Allreduce(ours, everyones)
    return everyones[:, :-1], everyones[:, -1]


def program(combine: Callable[..., tuple[Array, Array]]) -> Answer:
    """Return a whole answer, whose ranks add up their sums and counts with `combine`."""

    def answer(comm: Communicator, points: Array, centres: Array, iterations: int) -> tuple[Array, Array] | None:
        mine = comm.scatter(np.array_split(points, comm.size) if comm.rank == 0 else None)
        centres = comm.bcast(centres)
        for _ in range(iterations):
            labels = nearest(mine, centres)
            centres = move(centres, *combine(comm, mine, labels, len(centres)))
        shares = comm.gather(labels)
        return (centres, np.concatenate(shares)) if comm.rank == 0 else None

    return answer


BY_TIER = {"works": program(with_pickles), "good": program(with_buffers), "excellent": program(with_one_small_buffer)}
