"""The messages inside MPI's own collectives, as MPICH 5 chooses them with a host for each rank, and mpi4py 4 above it.

The sizes at which MPICH changes algorithm are those of its maint/tuning/coll/mpir/generic.json.
"""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from parlab.mpi._arguments import pattern_of
from parlab.mpi.events import Collective

_LONG = 524_288  # bytes, from which a ring or pairwise exchanges replace doubling and halving
_LENGTH = 8  # bytes, in which a lower-case call first says how long its pickle is
_PIPELINE = 32_768  # bytes, the most that `Allgatherv`'s ring passes on in one step


class Hop(NamedTuple):
    source: int
    dest: int
    nbytes: float


Rounds = list[list[Hop]]  # a rank starts its part of a round when it has finished its part of the one before
Sizes = Sequence[float]  # bytes, for each rank


def rounds_of(calls: Sequence[Collective]) -> Rounds:
    """Return the messages of one collective, given each rank's call of it."""
    size, name, root = len(calls), calls[0].call, calls[0].root
    buffers = [call.sent or call.room for call in calls]  # with IN_PLACE, the data is where the result will be
    nbytes = max(buffer.nbytes if buffer else 0 for buffer in buffers)
    pieces = [buffer.pieces(size) if buffer else [0] * size for buffer in buffers]
    own = [call.sent.nbytes if call.sent else pieces[rank][rank] for rank, call in enumerate(calls)]
    ranks, lengths = range(size), [_LENGTH] * size
    pickled, uneven, blocking = name.islower(), name.endswith("v"), not name.startswith("I")
    is_cut = not calls[0].own_op and all(buffer and buffer.count >= _power_of_two(size) for buffer in buffers)
    match pattern_of(name):
        case "bcast":
            return (_broadcast(size, root, _LENGTH) if pickled else []) + _broadcast(size, root, nbytes)
        case "scatter":
            return _scatter(pieces[root], root, pickled, uneven)
        case "gather":
            return _reversed(_scatter(own, root, pickled, uneven))
        case "allgather":
            return (_allgather(lengths, False) if pickled else []) + _allgather(own, pickled or uneven)
        case "alltoall" if pickled or uneven:
            direct = [Hop(source, dest, n) for source in ranks for dest, n in enumerate(pieces[source]) if n]
            return [*(_alltoall(size, _LENGTH, blocking) if pickled else []), direct]
        case "alltoall":
            return _alltoall(size, nbytes / size, blocking)
        case "reduce_scatter":
            return _reduce_scatter(pieces[0])
        case "reduce" | "allreduce" as pattern if pickled:
            # A binomial tree, in which a rank that has handed in its sum still takes part in the later rounds.
            up = [[Hop(rank, rank - gap, own[rank]) for rank in ranks if rank & gap] for gap in _gaps(size)]
            if pattern == "reduce":
                return [*up, [Hop(0, root, own[0])]]
            return up + _broadcast(size, 0, _LENGTH) + _broadcast(size, 0, own[0])
        case "reduce":
            return (
                _long_reduce(size, root, nbytes) if is_cut and nbytes > 2048 else _reversed(_tree(size, root, nbytes))
            )
        case "allreduce":
            halving = is_cut and nbytes > (8 if blocking else 2048)
            pairing, members = _pair_off(size, nbytes, leaving=0)
            swaps = _swaps(members, nbytes, halving)
            return [pairing, *swaps, *(_reversed(swaps) if halving else []), *_reversed([pairing])]
        case "scan" | "exscan":
            sent = own if pickled else [nbytes] * size
            return [[Hop(rank, rank ^ gap, sent[rank]) for rank in ranks if rank ^ gap < size] for gap in _gaps(size)]
        case _:  # a barrier
            return [[Hop(rank, (rank + gap) % size, 0) for rank in ranks] for gap in _gaps(size)]


def _gaps(size: int) -> list[int]:
    """Return 1, 2, 4, ..., while below `size`."""
    return [2**level for level in range((size - 1).bit_length())]


def _power_of_two(size: int) -> int:
    return 2 ** (size.bit_length() - 1)


def _reversed(rounds: Rounds) -> Rounds:
    return [[Hop(hop.dest, hop.source, hop.nbytes) for hop in hops] for hops in reversed(rounds)]


def _from(root: int, size: int, rounds: Rounds) -> Rounds:
    """Move rounds that start at rank 0 to start at `root`."""
    return [[Hop((source + root) % size, (dest + root) % size, n) for source, dest, n in hops] for hops in rounds]


def _tree(size: int, root: int, nbytes: float) -> Rounds:
    gaps = reversed(_gaps(size))
    return _from(root, size, [[Hop(r, r + gap, nbytes) for r in range(0, size - gap, 2 * gap)] for gap in gaps])


def _scatter(pieces: Sizes, root: int, pickled: bool = False, uneven: bool = False) -> Rounds:
    """Even pieces go down a binomial tree, in which a rank gets those of all below it. Others go straight."""
    size = len(pieces)
    if pickled or uneven:
        straight = [Hop(root, rank, nbytes) for rank, nbytes in enumerate(pieces) if nbytes]
        return [*(_scatter([_LENGTH] * size, root) if pickled else []), straight]
    tree = [[Hop(r, child, sum(pieces[child : 2 * child - r])) for r, child, _ in hops] for hops in _tree(size, 0, 0)]
    return _from(root, size, tree)


def _broadcast(size: int, root: int, nbytes: float) -> Rounds:
    if nbytes <= 12_288 or size < 8:
        return _tree(size, root, nbytes)
    pieces = [nbytes / size] * size
    spread = _doubling(pieces) if size == _power_of_two(size) and nbytes <= _LONG else _ring([[n] for n in pieces])
    return _scatter(pieces, root) + _from(root, size, spread)


def _allgather(pieces: Sizes, uneven: bool) -> Rounds:
    size, total, twice = len(pieces), sum(pieces), [*pieces, *pieces]
    if size == _power_of_two(size) and total < _LONG:
        return _doubling(pieces)
    if total < 81_920:  # Bruck's algorithm: in each round a rank passes on all that it has, which doubles that
        return [
            [Hop(rank, (rank - gap) % size, sum(twice[rank : rank + min(gap, size - gap)])) for rank in range(size)]
            for gap in _gaps(size)
        ]
    step = int(max(min(pieces), _PIPELINE) if uneven else total)
    return _ring([[min(step, nbytes - start) for start in range(0, int(nbytes), step)] for nbytes in pieces])


def _doubling(pieces: Sizes) -> Rounds:
    return [
        [Hop(rank, rank ^ gap, sum(pieces[rank - rank % gap :][:gap])) for rank in range(len(pieces))]
        for gap in _gaps(len(pieces))
    ]


def _ring(chunks: Sequence[Sizes]) -> Rounds:
    """Each rank sends its own chunks to the right, one in each round, and then those that it got from the left."""
    size = len(chunks)
    sends = [
        [Hop(rank, (rank + 1) % size, n) for n in chain.from_iterable(chunks[rank - back] for back in range(size - 1))]
        for rank in range(size)
    ]
    return [[hop for hop in hops if hop] for hops in zip_longest(*sends)]


def _pairwise(pieces: Sizes) -> Rounds:
    size = len(pieces)
    return [[Hop((rank - gap) % size, rank, pieces[rank]) for rank in range(size)] for gap in range(1, size)]


def _alltoall(size: int, piece: float, blocking: bool) -> Rounds:
    if size > 8 and piece <= (256 if blocking else 2048):  # Bruck's: a piece travels by the bits of its distance
        moving = {gap: sum(bool(distance & gap) for distance in range(size)) for gap in _gaps(size)}
        return [[Hop(rank, (rank + gap) % size, n * piece) for rank in range(size)] for gap, n in moving.items()]
    rounds = _pairwise([piece] * size)
    return rounds if piece > 32_768 else [list(chain(*rounds))]


def _reduce_scatter(pieces: Sizes) -> Rounds:
    if (total := sum(pieces)) >= _LONG:
        return _pairwise(pieces)
    pairing, members = _pair_off(len(pieces), total, leaving=0)
    held = [sum(pieces[before + 1 : rank + 1]) for before, rank in zip([-1, *members], members)]
    halving = [[Hop(members[s], members[d], n) for s, d, n in hops] for hops in _reversed(_doubling(held))]
    return [pairing, *halving, [Hop(hop.dest, hop.source, pieces[hop.source]) for hop in pairing]]


def _long_reduce(size: int, root: int, nbytes: float) -> Rounds:
    """Halve, and then gather the pieces by those swaps in reverse that lead to the root."""
    pairing, members = _pair_off(size, nbytes, leaving=1)
    rounds = [pairing, *_swaps(members, nbytes, halving=True)]
    if root not in members:  # it takes rank 0's place
        rounds.append([Hop(0, root, nbytes / len(members))])
        members[0] = root
    top = members.index(root)
    for gap in reversed(_gaps(len(members))):
        senders = [i for i in range(len(members)) if gap <= i ^ top < 2 * gap]
        rounds.append([Hop(members[i], members[i ^ gap], nbytes / (2 * gap)) for i in senders])
    return rounds


def _pair_off(size: int, nbytes: float, leaving: int) -> tuple[list[Hop], list[int]]:
    """Let the first even (0) or odd (1) ranks hand their array to a neighbour, until a power of two are left."""
    gone = range(leaving, 2 * (size - _power_of_two(size)), 2)
    return [Hop(rank, rank ^ 1, nbytes) for rank in gone], [rank for rank in range(size) if rank not in gone]


def _swaps(members: Sequence[int], nbytes: float, halving: bool) -> Rounds:
    """Swap with the member 1, 2, 4, ... away: the whole array, or half of it, then a quarter, and so on."""
    return [
        [Hop(rank, members[i ^ gap], nbytes / (2 * gap) if halving else nbytes) for i, rank in enumerate(members)]
        for gap in _gaps(len(members))
    ]
