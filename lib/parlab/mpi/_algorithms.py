"""The messages inside MPI's own collectives, after the algorithms that MPICH and mpi4py choose."""

from collections.abc import Sequence
from typing import NamedTuple

from parlab.mpi._arguments import pattern_of
from parlab.mpi.events import Collective

_LONG_REDUCTION = 2048  # bytes, above which a reduction is cut into pieces
_LONG_BROADCAST, _MANY_RANKS = 12_288, 8  # from both of these on, so is a broadcast


class Hop(NamedTuple):
    source: int
    dest: int
    nbytes: float


Rounds = list[list[Hop]]  # a rank starts its part of a round when it has finished its part of the one before


def rounds_of(calls: Sequence[Collective]) -> Rounds:
    """Return the messages of one collective, given each rank's call of it."""
    size, root, pattern = len(calls), calls[0].root, pattern_of(calls[0].call)
    buffers = [call.sent or call.room for call in calls]  # with IN_PLACE, the data is where the result will be
    nbytes = max(buffer.nbytes if buffer else 0 for buffer in buffers)
    pieces = [buffer.pieces(size) if buffer else [0] * size for buffer in buffers]
    own = [call.sent.nbytes if call.sent else pieces[rank][rank] for rank, call in enumerate(calls)]
    ranks, whole = range(size), calls[0].call.islower()  # a Python object cannot be cut up for adding
    match pattern:
        case "bcast":
            return _broadcast(size, root, nbytes)
        case "scatter":
            return [[Hop(root, rank, pieces[root][rank]) for rank in ranks]]
        case "gather":
            return [[Hop(rank, root, own[rank]) for rank in ranks]]
        case "allgather":
            return _allgather(own)
        case "alltoall" | "reduce_scatter":
            return [[Hop(source, dest, pieces[source][dest]) for source in ranks for dest in ranks]]
        case "reduce" if whole or nbytes <= _LONG_REDUCTION:
            return _reversed(_tree(size, root, nbytes))
        case "reduce":
            pairing, members = _power_of_two(size, nbytes)
            gather = [Hop(rank, root, nbytes / len(members)) for rank in members]
            return [pairing, *_swaps(members, nbytes, halving=True), gather]
        case "allreduce" if whole:
            return _reversed(_tree(size, 0, nbytes)) + _broadcast(size, 0, nbytes)
        case "allreduce":
            pairing, members = _power_of_two(size, nbytes)
            halving = nbytes > _LONG_REDUCTION
            swaps = _swaps(members, nbytes, halving)
            return [pairing, *swaps, *(_reversed(swaps) if halving else []), *_reversed([pairing])]
        case _:  # a barrier or a scan
            return [[Hop(rank, (rank + gap) % size, nbytes) for rank in ranks] for gap in _gaps(size)]


def _gaps(size: int) -> list[int]:
    """Return 1, 2, 4, ..., while below `size`."""
    return [2**level for level in range((size - 1).bit_length())]


def _reversed(rounds: Rounds) -> Rounds:
    return [[Hop(hop.dest, hop.source, hop.nbytes) for hop in hops] for hops in reversed(rounds)]


def _tree(size: int, root: int, nbytes: float) -> Rounds:
    return [
        [Hop((root + rank) % size, (root + rank + gap) % size, nbytes) for rank in range(0, size - gap, 2 * gap)]
        for gap in reversed(_gaps(size))
    ]


def _broadcast(size: int, root: int, nbytes: float) -> Rounds:
    if nbytes < _LONG_BROADCAST or size < _MANY_RANKS:
        return _tree(size, root, nbytes)
    return [[Hop(root, rank, nbytes / size) for rank in range(size)], *_allgather([nbytes / size] * size)]


def _allgather(pieces: Sequence[float]) -> Rounds:
    """Bruck's algorithm: in each round a rank passes on all that it has, which doubles that."""
    size, twice = len(pieces), [*pieces, *pieces]
    return [
        [Hop(rank, (rank - gap) % size, sum(twice[rank : rank + min(gap, size - gap)])) for rank in range(size)]
        for gap in _gaps(size)
    ]


def _power_of_two(size: int, nbytes: float) -> tuple[list[Hop], list[int]]:
    """Let just enough ranks hand their array to a neighbour. Return those messages, and the ranks that are left."""
    surplus = size - 2 ** (size.bit_length() - 1)
    leaving = range(1, 2 * surplus, 2)
    return [Hop(rank, rank - 1, nbytes) for rank in leaving], [rank for rank in range(size) if rank not in leaving]


def _swaps(members: Sequence[int], nbytes: float, halving: bool) -> Rounds:
    """Swap with the member 1, 2, 4, ... away: the whole array, or half of it, then a quarter, and so on."""
    return [
        [Hop(rank, members[i ^ gap], nbytes / (2 * gap) if halving else nbytes) for i, rank in enumerate(members)]
        for gap in _gaps(len(members))
    ]
