"""Read the arguments of mpi4py's calls: what each holds, and how much. Only ranks call these."""

from numbers import Integral
from typing import Any

import numpy as np

from parlab.mpi.events import OBJECT, Buffer, Collective

BufferArgument = Any  # an array, or mpi4py's [array, count, datatype] in any of its forms

_PATTERNS = "barrier bcast scatter gather allgather alltoall reduce allreduce reduce_scatter scan exscan".split()
_SPELLINGS = {
    f"{before}{pattern}{after}": pattern
    for pattern in _PATTERNS
    for before in ("", "i")
    for after in ("", "v", "_block")
}


def pattern_of(call: str) -> str | None:
    """Return "gather" for "gather", "Gatherv" or "Igather", and None for a call that is no collective."""
    return _SPELLINGS.get(call.lower())


def array_of(argument: BufferArgument) -> np.ndarray:
    """Return the data that a buffer argument names."""
    data, *details = argument if isinstance(argument, list | tuple) else [argument]
    array = np.asarray(memoryview(b"" if data is None else data))
    return array.reshape(-1)[: details[0]] if details and isinstance(details[0], Integral) else array


def buffer_of(argument: BufferArgument, call: str) -> Buffer | None:
    """Describe a buffer argument. Return None for `None`, `IN_PLACE`, and what mpi4py is about to refuse."""
    from mpi4py import MPI

    if argument is None or argument is MPI.IN_PLACE:
        return None
    try:
        array = array_of(argument)
        counts = argument[1] if isinstance(argument, list | tuple) and len(argument) > 1 else None
        if isinstance(counts, tuple) and call.endswith("v"):  # mpi4py reads a tuple here as (counts, displacements)
            counts = counts[0]
        if counts is None or np.ndim(counts) != 1:
            return Buffer(array.dtype.name, array.size, array.itemsize)
        return Buffer(array.dtype.name, array.size, array.itemsize, tuple(np.asarray(counts, int).tolist()))
    except (TypeError, ValueError):
        return None


def pickled_size(thing: object) -> int:
    from mpi4py import MPI

    return len(MPI.pickle.dumps(thing))


def collective_of(call: str, rank: int, arguments: dict[str, Any]) -> Collective:
    """Describe a call of a collective, from its arguments by mpi4py's names for them."""
    root, pattern = arguments.get("root", 0), pattern_of(call)
    if not isinstance(root, int | np.integer):
        advice = " Counts go with their array, as one argument: `[array, counts]`." if call.endswith("v") else ""
        raise TypeError(f"{call}() got a {type(root).__name__} where `root`, a rank, belongs.{advice}")
    root = int(root)
    if not call.islower():
        sent, room = (arguments.get(name, arguments.get("buf")) for name in ("sendbuf", "recvbuf"))
        return Collective(call, root, buffer_of(sent, call), buffer_of(room, call))
    if pattern == "barrier" or (pattern in ("bcast", "scatter") and rank != root):
        return Collective(call, root)
    thing: Any = arguments.get("sendobj", arguments.get("obj"))
    if pattern in ("scatter", "alltoall") and hasattr(thing, "__len__"):
        sizes = tuple(map(pickled_size, thing))
        return Collective(call, root, Buffer(OBJECT, sum(sizes), counts=sizes))
    return Collective(call, root, Buffer(OBJECT, pickled_size(thing)))
