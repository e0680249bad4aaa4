"""Find the mistakes that one rank can see in its own buffers, before MPI crashes, hangs or delivers nonsense."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np

from parlab._types import Communicator
from parlab.mpi._arguments import REDUCTIONS, Parts, buffer_of, by_name, is_whole, parts_of, pattern_of, root_of
from parlab.mpi.events import Buffer

_SENDS, _RECEIVES = ("Send", "Ssend", "Isend", "Issend"), ("Recv", "Irecv", "Sendrecv_replace")
MPI_CAUSES = {  # by what the error says, in MPICH's words or Open MPI's
    "(?i)invalid (rank|root)": "it names a rank that does not exist. They run from 0 to comm.size - 1.",
    "(?i)truncated|MPI_ERROR field|MPI_ERR_IN_STATUS": "a message is longer than the array that receives it.",
    r"sizes do not match|MPI_Bcast\w*\(buffer": "the ranks' arrays differ in length or in `dtype`.",
}
COLUMN_MAJOR = (
    "MPI moves the bytes as they lie, and a transpose or a Fortran array is column-major. `np.ascontiguousarray` makes "
    "a row-major copy."
)


def check_buffers(call: str, rank: int, size: int, arguments: Mapping[str, Any]) -> None:
    """Raise `ValueError`, with the cause, if a call with a capital letter cannot do what its arguments ask."""
    if call[0].isupper() and (cause := next(_mistakes(call, rank, size, arguments), "")):
        raise ValueError(f"`{call}` cannot work with these arguments.\nLikely cause: {cause}")


def with_causes(world: Communicator) -> Communicator:
    """Return `MPI.COMM_WORLD` with checks. To cost next to no time, a line is checked once, and when it fails."""
    from mpi4py import MPI

    def checking(call: str) -> Callable[..., object]:
        method, checked = getattr(MPI.Intracomm, call), {}

        def checked_call(comm: Communicator, /, *arguments: object, **options: object) -> object:
            caller = sys._getframe(1)
            if (place := (id(caller.f_code), caller.f_lasti)) not in checked:
                check_buffers(call, comm.rank, comm.size, by_name(call, arguments, options))
                checked[place] = caller.f_code  # kept, so that its id is not used again
            try:
                return method(comm, *arguments, **options)
            except Exception as error:
                check_buffers(call, comm.rank, comm.size, by_name(call, arguments, options))
                if causes := [cause for sign, cause in MPI_CAUSES.items() if re.search(sign, str(error))]:
                    error.add_note(f"Likely cause: {causes[0]}")
                raise

        return checked_call

    calls = [*_SENDS, *_RECEIVES, "Sendrecv", *(name for name in dir(world) if name[0].isupper() and pattern_of(name))]
    methods = {call: checking(call) for call in calls} | {"__reduce__": lambda comm: "COMM_WORLD"}
    return type("Intracomm", (MPI.Intracomm,), {"__module__": MPI.__name__, **methods})(world)


def _mistakes(call: str, rank: int, size: int, arguments: Mapping[str, Any]) -> Iterator[str]:
    """Only the first is true for sure: each test takes the earlier ones to have passed."""
    pattern, used = pattern_of(call), _in_use(call, rank, arguments)
    if any(isinstance(arguments.get(peer), np.ndarray | list) for peer in ("dest", "source")):
        yield "an array stands where a rank belongs. The data comes first, then the rank."
    if isinstance(arguments.get("sendtag"), np.ndarray):
        yield "the third argument is a tag. Name the others: `recvbuf=..., source=...`."
    for role, argument in used.items():
        has_counts = call.endswith("v") and is_whole(call, role)
        if argument is None:
            yield f"the {role} buffer is None on this rank. MPI makes no arrays: give it one of the right size."
        parts = parts_of(argument, has_counts)
        yield from _in_one_buffer(call, role, parts, has_counts)
        if has_counts and parts.is_plain and parts.counts is not None:
            yield from _in_counts(role, parts, size)
    if len(used) == 2 and all(parts_of(argument, False).is_plain for argument in used.values()):
        sending, receiving = (parts_of(argument, True) for argument in used.values())
        is_all = pattern or (sending.counts is None and receiving.counts is None)
        if is_all and not call.endswith("lltoallv") and np.may_share_memory(sending.data, receiving.data):
            other = "`MPI.IN_PLACE`" if pattern else "`Sendrecv_replace`"
            yield f"the same memory is both the send and the receive buffer. Receive into a new array, or use {other}."
        sent, room = (buffer_of(argument, call, size, role) for role, argument in used.items())
        if pattern and sent and room:
            yield from unlike(call, size, rank, sent, rank, room)


def _in_use(call: str, rank: int, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the buffers that MPI looks at on this rank, under "send" and "receive"."""
    from mpi4py import MPI

    pattern, is_root = pattern_of(call), root_of(call, arguments) == rank
    if "buf" in arguments:
        used = {"send" if call in _SENDS or (pattern and is_root) else "receive": arguments["buf"]}
    else:
        used = {"send": arguments.get("sendbuf"), "receive": arguments.get("recvbuf")}
    if pattern == "barrier":
        return {}
    ignored = {
        "send": np.array_equal(arguments.get("dest", 0), MPI.PROC_NULL),
        "receive": np.array_equal(arguments.get("source", 0), MPI.PROC_NULL),
    }
    if pattern and pattern != "bcast":
        own, other = ("receive", "send") if pattern == "scatter" else ("send", "receive")
        is_rooted = pattern in ("scatter", "gather", "reduce")
        ignored[other] = is_rooted and not is_root
        ignored[own] = (used[own] is MPI.IN_PLACE or used[own] is None) and not ignored[other]
    return {role: argument for role, argument in used.items() if not ignored[role]}


def _in_one_buffer(call: str, role: str, parts: Parts, has_counts: bool) -> Iterator[str]:
    from mpi4py import MPI

    data, name = parts.data, f"the {role} buffer"
    if data is MPI.IN_PLACE:
        yield f"`MPI.IN_PLACE` cannot be {name} here. It stands for a rank's own part, on a rank that holds the whole."
    elif isinstance(data, np.generic) and role == "receive":
        yield "one element of an array is only a number. A slice such as `array[:1]` is an array."
    elif isinstance(data, Number | str | list | tuple | dict | set | range) and not isinstance(data, np.generic):
        if data is not MPI.BOTTOM:
            yield "a call with a capital letter takes arrays, not numbers or lists. Use `np.array`, or lower case."
    if not isinstance(data, np.ndarray):
        return
    if data.dtype.kind == "O":
        yield f"{name} holds Python objects, perhaps rows of unequal lengths. Only lower-case calls can move those."
    if not data.flags.forc:
        yield (
            f"{name} is not contiguous: a column or a slice with a step has gaps. MPI needs one block of memory, so "
            + (
                "send `np.ascontiguousarray` of it."
                if role == "send"
                else "receive into a new array, and copy that in."
            )
        )
    if role == "receive" and not data.flags.writeable:
        yield f"{name} is read-only. Receive into a new array."
    if not parts.is_well_formed:
        form = "[array, counts]` or `[array, (counts, displacements)]" if has_counts else "array` or `[array, count]"
        advice = "The counts are a list of whole numbers, not a tuple." if has_counts else "A list of pieces won't do."
        if is_whole(call, role) and not has_counts:
            advice += f" Counts for each rank need `{call}v`."
        yield f"{name} must be a single `{form}`. {advice}"
    if parts.named_dtype is not None and data.dtype.kind in "iuf":
        if (parts.named_dtype.kind == "f", parts.named_dtype.itemsize) != (data.dtype.kind == "f", data.itemsize):
            yield f"{name} holds {data.dtype}, but its MPI type means {parts.named_dtype}. MPI converts nothing."
    if not has_counts and parts.is_plain and parts.counts is not None and parts.counts > data.size:
        yield f"the count is {parts.counts:,}, but {name} holds {data.size:,} numbers."


def _in_counts(role: str, parts: Parts, size: int) -> Iterator[str]:
    data, counts, starts = parts.data, np.asarray(parts.counts), parts.displacements
    for name, values in ("counts", counts), ("displacements", starts):
        if np.ndim(values) and len(values) != size:
            yield f"there are {len(values)} {name} for {size} ranks. Each rank needs one."
    if not counts.ndim and counts * size > data.size:
        yield f"{counts} numbers for each rank do not fit the {role} buffer. Give the counts as a list, not as a tuple."
    if not counts.ndim or (starts is not None and not np.ndim(starts)):
        return
    packed, width = np.cumsum(counts) - counts, data[:1].size if data.ndim > 1 else 1
    starts = packed if starts is None else np.asarray(starts)
    in_numbers = f"but MPI counts single numbers. Multiply them by the length of a row, {width}."
    if width > 1 and counts.sum() == len(data):
        yield f"the counts are in rows, {in_numbers}"
    if width > 1 and starts.any() and np.array_equal(starts * width, packed):
        yield f"the displacements are in rows, {in_numbers}"
    if counts.min() < 0 or (counts.sum() > data.size and (role == "receive" or parts.displacements is None)):
        yield f"the counts {counts.tolist()} do not fit the {role} buffer, which holds {data.size:,} numbers."
    spans = sorted((start, start + count) for start, count in zip(starts, counts) if count)
    overlap = role == "receive" and any(end > start for (_, end), (start, _) in zip(spans, spans[1:]))
    if overlap or any(start < 0 or end > data.size for start, end in spans):
        yield (
            f"with the displacements {starts.tolist()}, the pieces {'overlap' if overlap else 'leave the array'}. Each "
            f"says where a piece starts, so for pieces in a row they are {packed.tolist()}."
        )


def unlike(
    call: str, size: int, source: int, sent: Buffer, dest: int, room: Buffer, strict: bool = False
) -> Iterator[str]:
    """Compare what `source` puts into a call with the room that `dest` has. With `strict`, no room may be spare."""
    pattern = pattern_of(call)
    given = sent.pieces(size)[dest] if pattern in ("scatter", "alltoall") else sent.nbytes
    taken = room.pieces(size)[source] if pattern in ("gather", "allgather", "alltoall") else room.nbytes
    sends, receiver = f"in `{call}`, rank {source} sends", f"rank {dest}"
    if given and sent.kind != room.kind and "uint8" not in (sent.kind, room.kind):  # bytes may stand for anything
        yield (
            f"{sends} {sent.kind}, and {receiver} receives it into an array of {room.kind}. MPI copies the bytes and "
            "converts nothing, so both ends need the same `dtype`."
        )
    may_be_longer = not strict and (pattern in (None, "scatter") or call in ("Gatherv", "Igatherv"))
    if pattern != "reduce_scatter" and (given > taken or (given < taken and not may_be_longer)):
        advice = " The rest keeps what it held before." if given < taken else ""
        if given > taken and pattern in ("scatter", "gather", "allgather") and not (sent.counts or room.counts):
            advice = f" The whole needs room for every share, and uneven ones need `{pattern.capitalize()}v` with "
            advice += "`[array, counts]`."
        numbers, places = given // sent.itemsize, taken // room.itemsize
        yield f"{sends} {numbers:,} numbers, and {receiver} has room for {places:,}.{advice}"
    if sent.order and room.order and sent.order != room.order and (strict or pattern in ("bcast", *REDUCTIONS)):
        yield (
            f"{sends} a table that lies in memory {sent.order} by {sent.order}, and {receiver} reads it "
            f"{room.order} by {room.order}. {COLUMN_MAJOR}"
        )
