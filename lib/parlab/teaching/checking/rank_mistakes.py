"""Name a misuse of MPI from what the ranks did. MPI itself would hang, crash or deliver nonsense."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from parlab.mpi._arguments import REDUCTIONS, pattern_of
from parlab.mpi._buffers import COLUMN_MAJOR, MPI_CAUSES, unlike
from parlab.mpi.events import Collective, Log, Message, Receive, Wait
from parlab.teaching.checking.explain import UNSOLVED, first_cause

_CAUSES = {  # by what the error says
    **MPI_CAUSES,
    "name '(rank|size)' is not defined": "inside a function, write `comm.rank` and `comm.size`.",
    "'int' object is not callable": "`comm.rank` and `comm.size` are numbers, so write them without brackets.",
    "name 'MPI' is not defined": "`from mpi4py import MPI` is missing from inside the function.",
    "'Request'": "a non-blocking call returns a request, not the data. Its `wait` or `Wait` finishes it.",
    "'NoneType'": "something is None on this rank: data that only the root has, or the result of `send`, of a call "
    "with a capital letter, or of `reduce` or `gather` away from the root.",
    "broadcast together": "the arrays that it adds have different lengths, on one rank or between ranks.",
    "NotImplementedError": UNSOLVED,
}


def cause_of_error(error: str) -> str:
    return first_cause(_CAUSES, error)


def misuse(logs: Sequence[Log], finished: Sequence[bool], all_stuck: bool = False) -> str:
    """Describe the first misuse, or return "". With `all_stuck`, no rank was going to get any further."""
    over = [all_stuck or done for done in finished]
    return next(chain(_unlike_ends(logs), _unlike_collectives(logs, over), _never_waited(logs, finished)), "")


def suspicion(logs: Sequence[Log]) -> str:
    """Describe something that MPI allows, but that may well be why a result is wrong. Or return ""."""
    over = [False] * len(logs)
    return next(chain(_unlike_ends(logs, strict=True), _unlike_collectives(logs, over, strict=True), _odd(logs)), "")


def _odd(logs: Sequence[Log]) -> Iterator[str]:
    for rank, log in enumerate(logs):
        for event in log.events:
            for buffer in filter(None, (getattr(event, name, None) for name in ("buffer", "sent", "room"))):
                where = f"in `{getattr(event, 'call', '')}` on rank {rank},"
                if buffer.order == "column":
                    yield f"{where} a table lies in memory column by column. {COLUMN_MAJOR}"
                if buffer.counts and sum(buffer.counts) < buffer.count:
                    yield f"{where} the counts add up to {sum(buffer.counts):,} of the {buffer.count:,} numbers."


def _unlike_ends(logs: Sequence[Log], strict: bool = False) -> Iterator[str]:
    sent: dict[int, list[Message]] = defaultdict(list)
    for message in chain.from_iterable(log.sent for log in logs):
        sent[message.dest].append(message)
    for rank, log in enumerate(logs):
        for receive in (event for event in log.events if isinstance(event, Receive)):
            matches = [message for message in sent[rank] if receive.accepts(message.source, message.tag)]
            if len({message.source for message in matches}) != 1 or (receive.source < 0 and len(matches) > 1):
                continue  # nothing came, or we cannot tell which did
            message = sent[rank].pop(sent[rank].index(matches[0]))
            sender, receiver = f"rank {message.source}", f"rank {rank}"
            if message.call.islower() != receive.call.islower():
                yield (
                    f"{sender} sends with `{message.call}`, and {receiver} receives with `{receive.call}`. Lower-case "
                    "calls move pickled objects, and capitals move arrays: both ends must be of one kind."
                )
            elif message.buffer and receive.room:
                yield from unlike(message.call, len(logs), message.source, message.buffer, rank, receive.room, strict)


def _unlike_collectives(logs: Sequence[Log], over: Sequence[bool], strict: bool = False) -> Iterator[str]:
    for turn in zip_longest(*(log.collectives for log in logs)):
        calls = {rank: call for rank, call in enumerate(turn) if call}
        first, leader = next(iter(calls.items()))
        for rank, call in enumerate(turn):
            if (call.call != leader.call) if call else over[rank]:
                instead = f"calls `comm.{call.call}` instead" if call else "does not"
                yield (
                    f"rank {first} calls `comm.{leader.call}`, and rank {rank} {instead}. Every rank must call the "
                    "same collectives in the same order, so keep them out of any `if` on the rank."
                )
            elif call and call.root != leader.root:
                yield f"in `{call.call}`, rank {first} has `root={leader.root}` and rank {rank} has `root={call.root}`."
        if not leader.call.islower():
            yield from _unlike_buffers(calls, len(logs), strict)


def _unlike_buffers(calls: dict[int, Collective], size: int, strict: bool) -> Iterator[str]:
    """Compare what each rank puts into one collective with the room that each receiver has for it."""
    for source, giving in calls.items():
        for dest, taking in calls.items():
            pattern, sent = pattern_of(giving.call), giving.sent
            from_root, to_root = pattern in ("bcast", "scatter"), pattern in ("gather", "reduce")
            if pattern in REDUCTIONS:
                sent = sent or giving.room  # IN_PLACE
            if not sent or (from_root and source != giving.root) or (to_root and dest != giving.root):
                continue
            if taking.room:
                yield from unlike(giving.call, size, source, sent, dest, taking.room, strict)


def _never_waited(logs: Sequence[Log], finished: Sequence[bool]) -> Iterator[str]:
    for rank, log in enumerate(logs):
        ended = {position for event in log.events if isinstance(event, Wait) for position in event.positions}
        for position, event in enumerate(log.events):
            if finished[rank] and isinstance(event, Message | Receive | Collective) and position not in ended:
                wait = "wait" if event.call.islower() else "Wait"
                yield (
                    f"rank {rank} returns without waiting for its `{event.call}`, so MPI may use memory that has been "
                    f"freed. Keep the request that it returns, and call `request.{wait}()`."
                )
