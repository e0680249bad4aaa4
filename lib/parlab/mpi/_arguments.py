"""Read the arguments of mpi4py's calls: what each holds, and how much. Only ranks call these."""

import pickle
from collections.abc import Mapping, Sequence
from functools import cache
from inspect import Signature, signature
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from parlab.mpi.events import OBJECT, Buffer, Collective

BufferArgument = Any  # an array, or mpi4py's [array, count, datatype] in any of its forms

REDUCTIONS = "reduce", "allreduce", "reduce_scatter", "scan", "exscan"
_PATTERNS = "barrier", "bcast", "scatter", "gather", "allgather", "alltoall", *REDUCTIONS
_SPELLINGS = {
    f"{before}{pattern}{after}": pattern
    for pattern in _PATTERNS
    for before in ("", "i")
    for after in ("", "v", "_block")
}


def pattern_of(call: str) -> str | None:
    """Return "gather" for "gather", "Gatherv" or "Igather", and None for a call that is no collective."""
    return _SPELLINGS.get(call.lower())


def is_whole(call: str, role: str) -> bool:
    """Return whether a call's "send" or "receive" buffer has a piece for each rank."""
    wholes = {"send": ("scatter", "alltoall"), "receive": ("gather", "allgather", "alltoall")}
    return pattern_of(call) in wholes.get(role, ())


def by_name(call: str, arguments: Sequence[object], options: Mapping[str, object]) -> dict[str, Any]:
    """Return the arguments of a communicator's method by mpi4py's names for them."""
    try:
        return _signature(call).bind(*arguments, **options).arguments
    except TypeError as error:
        advice = "\nLikely cause: a call with a capital letter returns nothing, and fills an array that you give it."
        raise TypeError(f"{call}(): {error}{advice if 'recvbuf' in str(error) else ''}") from None


@cache
def _signature(call: str) -> Signature:
    from mpi4py import MPI

    return signature(getattr(MPI.COMM_SELF, call))


class Parts(NamedTuple):
    """A buffer argument, taken apart."""

    data: Any
    counts: Any = None  # one number, or one for each rank
    displacements: Any = None
    datatype: Any = None
    is_well_formed: bool = True

    @property
    def named_dtype(self) -> np.dtype | None:
        """The dtype that `datatype` stands for, unless that is bytes or a type of the caller's making."""
        is_number = getattr(self.datatype, "is_named", False) and self.datatype.size > 1 and self.datatype.typechar
        return np.dtype(self.datatype.typechar) if is_number and self.datatype.typechar in "hilqHILQfd" else None

    @property
    def is_plain(self) -> bool:
        """Whether this is an array whose counts are in its own elements."""
        return isinstance(self.data, np.ndarray) and (self.datatype is None or self.named_dtype is not None)

    def elements(self, counts: Any) -> Any:
        """Convert counts of `datatype` to counts of the array's elements."""
        itemsize = memoryview(self.data).itemsize
        return np.asarray(counts, int) * getattr(self.datatype, "size", itemsize) // itemsize


def parts_of(argument: BufferArgument, many_counts: bool) -> Parts:
    """Read `[data, counts, displacements, datatype]` as mpi4py does. Any but the first may be missing."""
    from mpi4py import MPI

    if not (isinstance(argument, list | tuple) and argument):
        return Parts(argument)
    data, *details = argument
    datatype = details.pop() if details and isinstance(details[-1], MPI.Datatype | str) else None
    fits = len(details) < 2 or (len(details) == 2 and datatype is not None)
    if len(details) == 1 and isinstance(details[0], tuple):
        details, fits = list(details[0]), len(details[0]) == 2
    given = [np.asarray(detail) for detail in details if detail is not None]
    is_well_formed = fits and all(each.dtype.kind in "iu" and each.ndim <= many_counts for each in given)
    counts, displacements, *_ = *details, None, None
    return Parts(data, counts, displacements, datatype, is_well_formed)


def array_of(argument: BufferArgument) -> np.ndarray:
    """Return the data that a buffer argument names."""
    parts = parts_of(argument, False)
    array = np.asarray(memoryview(b"" if parts.data is None else parts.data))
    return array.ravel("K")[: parts.elements(parts.counts)] if isinstance(parts.counts, Integral) else array


def buffer_of(argument: BufferArgument, call: str, size: int = 1, role: str = "") -> Buffer | None:
    """Describe a buffer argument. Return None for `None`, `IN_PLACE`, and what mpi4py is about to refuse."""
    from mpi4py import MPI

    if argument is None or argument is MPI.IN_PLACE:
        return None
    try:
        parts, counts = parts_of(argument, call.endswith("v")), None
        if is_whole(call, role) and parts.counts is not None:  # then even a single count is for each rank
            array, counts = array_of(parts.data), tuple(np.broadcast_to(parts.elements(parts.counts), size).tolist())
        else:
            array = array_of(argument)
        order = "" if array.flags.c_contiguous == array.flags.f_contiguous else "column" if array.flags.fnc else "row"
        kind = "uint8" if parts.datatype == MPI.BYTE else array.dtype.name
        return Buffer(kind, array.size, array.itemsize, counts, order)
    except (TypeError, ValueError):
        return None


def pickled_size(thing: object) -> int:
    from mpi4py import MPI

    return len(pickle.dumps(thing, MPI.pickle.PROTOCOL))


def root_of(call: str, arguments: Mapping[str, Any]) -> int:
    if not isinstance(root := arguments.get("root", 0), int | np.integer):
        advice = " Counts go with their array, as one argument: `[array, counts]`." if call.endswith("v") else ""
        raise TypeError(f"{call}() got a {type(root).__name__} where `root`, a rank, belongs.{advice}")
    return int(root)


def collective_of(call: str, rank: int, size: int, arguments: dict[str, Any]) -> Collective:
    """Describe a call of a collective, from its arguments by mpi4py's names for them."""
    root, pattern = root_of(call, arguments), pattern_of(call)
    if not call.islower():
        sent, room = (arguments.get(name, arguments.get("buf")) for name in ("sendbuf", "recvbuf"))
        own_op = not getattr(arguments.get("op"), "is_predefined", True)
        return Collective(
            call, root, buffer_of(sent, call, size, "send"), buffer_of(room, call, size, "receive"), own_op
        )
    if pattern == "barrier" or (pattern in ("bcast", "scatter") and rank != root):
        return Collective(call, root)
    thing: Any = arguments.get("sendobj", arguments.get("obj"))
    if pattern in ("scatter", "alltoall") and hasattr(thing, "__len__"):
        sizes = tuple(map(pickled_size, thing))
        return Collective(call, root, Buffer(OBJECT, sum(sizes), counts=sizes))
    return Collective(call, root, Buffer(OBJECT, pickled_size(thing)))
