"""Four ways to sum an array over all ranks, built from sends and receives alone.

Each returns the sum on every rank, bit for bit the same on all of them, and leaves `array` alone. All ranks must pass
one shape and dtype. `out`, if given, receives the sum, which saves an allocation; it may be `array` itself.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from parlab._types import Communicator

__all__ = ["ALLREDUCES", "doubling_allreduce", "ring_allreduce", "root_allreduce", "tree_allreduce"]

_TAG = 32767  # the highest that every MPI allows, so the least likely to match the caller's own messages


def root_allreduce(comm: Communicator, array: ArrayLike, *, out: np.ndarray | None = None) -> np.ndarray:
    """Every rank sends to rank 0, which adds and sends the sum to each in turn: 2(P - 1) steps."""
    mine, total, out = _buffers(comm, array, out)
    if comm.rank == 0:
        _add_from(comm, range(1, comm.size), mine, total)
        for other in range(1, comm.size):
            comm.Send(total, other, _TAG)
    else:
        comm.Send(mine, 0, _TAG)
        comm.Recv(total, 0, _TAG)
    return out


def tree_allreduce(comm: Communicator, array: ArrayLike, *, out: np.ndarray | None = None) -> np.ndarray:
    """Reduce up a binomial tree to rank 0, then broadcast down it: at most 2 ceil(log2 P) steps."""
    mine, total, out = _buffers(comm, array, out)
    rank, size = comm.rank, comm.size
    span = rank & -rank or size  # the lowest set bit: this rank sums the ranks from itself up to rank + span
    children = [rank + 2**level for level in range((min(span, size - rank) - 1).bit_length())]
    partial = _add_from(comm, children, mine, total)
    if rank:
        comm.Send(partial, rank - span, _TAG)
        comm.Recv(total, rank - span, _TAG)
    for child in reversed(children):
        comm.Send(total, child, _TAG)
    return out


def doubling_allreduce(comm: Communicator, array: ArrayLike, *, out: np.ndarray | None = None) -> np.ndarray:
    """Swap and add with the rank 1, 2, 4, ... away: log2 P steps, and two more unless P is a power of two."""
    mine, total, out = _buffers(comm, array, out)
    rank, size = comm.rank, comm.size
    paired = 1 << (size.bit_length() - 1)  # each rank beyond the largest power of two has a stand-in below it
    if rank >= paired:
        comm.Send(mine, rank - paired, _TAG)
        comm.Recv(total, rank - paired, _TAG)
        return out
    guests = [rank + paired] if rank + paired < size else []
    partial, spare = _add_from(comm, guests, mine, total), np.empty_like(total)
    for level in range(paired.bit_length() - 1):
        partner, theirs = rank ^ (1 << level), total if partial is mine else spare
        comm.Sendrecv(partial, partner, _TAG, theirs, partner, _TAG)
        partial = np.add(partial, theirs, out=total)
    for guest in guests:
        comm.Send(total, guest, _TAG)
    return out


def ring_allreduce(comm: Communicator, array: ArrayLike, *, out: np.ndarray | None = None) -> np.ndarray:
    """Reduce-scatter, then all-gather, round a ring: 2(P - 1) steps that each send 1/P of the array."""
    mine, total, out = _buffers(comm, array, out)
    rank, size = comm.rank, comm.size
    right, left = (rank + 1) % size, (rank - 1) % size
    length, longer = divmod(len(mine), size)  # as np.array_split cuts; a chunk may be empty
    edges = [index * length + min(index, longer) for index in range(size + 1)]
    chunks = [slice(start, stop) for start, stop in zip(edges, edges[1:])]
    outgoing = mine[chunks[rank]]
    # Every chunk arrives straight in its place in `total`, so nothing is copied and no other buffer is needed.
    for step in range(2 * (size - 1)):
        chunk = chunks[(left - step) % size]
        incoming = total[chunk]
        comm.Sendrecv(outgoing, right, _TAG, incoming, left, _TAG)
        if step < size - 1:
            incoming += mine[chunk]
        outgoing = incoming
    return out


ALLREDUCES: dict[str, Callable[..., np.ndarray]] = {
    "root": root_allreduce,
    "tree": tree_allreduce,
    "doubling": doubling_allreduce,
    "ring": ring_allreduce,
}


def _add_from(comm: Communicator, sources: range | list[int], mine: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return `mine` plus an array from each source: in `total`, or `mine` itself if there are no sources."""
    partial, spare = mine, np.empty_like(total)
    for source in sources:
        theirs = total if partial is mine else spare
        comm.Recv(theirs, source, _TAG)
        partial = np.add(partial, theirs, out=total)
    return partial


def _buffers(comm: Communicator, array: ArrayLike, out: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return flat views of the input and the output that share no memory, and the output itself."""
    mine = np.asarray(array, order="C")
    if mine.dtype.kind not in "iufc" or mine.dtype.char == "e" or not mine.dtype.isnative:
        raise TypeError(f"array must hold integers or floats of 32 bits or more in native byte order, not {mine.dtype}")
    if out is None:
        out = np.empty(mine.shape, mine.dtype)
    elif not (isinstance(out, np.ndarray) and (out.shape, out.dtype) == (mine.shape, mine.dtype) and out.flags.carray):
        raise ValueError(f"out must be a writable, C-contiguous {mine.dtype} array of shape {mine.shape}")
    elif np.may_share_memory(mine, out):
        mine = mine.copy()
    if comm.size == 1:
        out[...] = mine
    return mine.reshape(-1), out.reshape(-1), out
