"""What threads do together: barriers, shuffles and votes."""

import operator
from collections.abc import Callable

import numpy as np

from ..errors import Place
from .batch import Batch
from .values import Lanes, Value, broadcast

FULL_MASK = np.uint32(0xFFFFFFFF)
UNPAIRED = "(Meeting it at a like call on the other side of a branch is not simulated: call it outside the branch.)"
SOURCE_LANE: dict[str, Callable[[Value, Value], Value]] = {
    "shfl_sync": lambda lane, source: source,
    "shfl_up_sync": operator.sub,
    "shfl_down_sync": operator.add,
    "shfl_xor_sync": operator.xor,
}


def _ballot(batch: Batch, lanes: Lanes, voters: Lanes) -> np.ndarray:
    """Return, for each of `lanes`, the mask of the `voters` in its warp."""
    masks = np.bincount(batch.warp[voters], batch.lane_bit[voters], batch.warp[-1] + 1)
    return masks.astype(np.uint32)[batch.warp[lanes]]


def _check_not_awaited(batch: Batch, lanes: Lanes, note: str = "") -> None:
    """A warp operation may name absent lanes only if they go on to exit without synchronising again."""
    for place, awaited in batch.awaited.items():
        late = lanes[awaited[lanes]]
        if len(late):
            message = f"the mask names {batch.who(late)}, which skipped this call and later synchronised at another"
            batch.report("barrier", place, f"{message}. {note}" if note else message, late)


def _warp_sync(kind: str, batch: Batch, lanes: Lanes, place: Place, mask: Value) -> None:
    _check_not_awaited(batch, lanes, UNPAIRED)
    if mask.ndim or mask != FULL_MASK or len(lanes) < batch.size:
        unnamed = lanes[(mask & batch.lane_bit[lanes]) == 0]
        if len(unnamed):
            batch.report("barrier", place, f"the mask leaves out {batch.who(unnamed)}, which calls it", unnamed)
        absent = mask & ~_ballot(batch, lanes, lanes)
        if absent.any():
            mask = mask & ~absent  # nothing orders what the absent lanes did
            missing = np.zeros(batch.warp[-1] + 1, np.uint32)
            np.bitwise_or.at(missing, batch.warp[lanes], absent)
            batch.awaited[place] = batch.awaited.get(place, False) | ((missing[batch.warp] & batch.lane_bit) != 0)
    if batch.observed:
        batch.observer.warp_sync(kind, place, lanes, broadcast(mask, lanes))


def barrier(batch: Batch, lanes: Lanes, place: Place) -> Value:
    _check_not_awaited(batch, lanes)
    if len(lanes) < batch.size:
        arrived = np.bincount(batch.block[lanes])
        partial = np.flatnonzero(arrived % batch.shape.threads)
        if len(partial):
            missing = np.setdiff1d(np.flatnonzero(batch.block == partial[0]), lanes)
            message = (
                f"only {arrived[partial[0]]} of the block's {batch.shape.threads} threads reach this barrier; "
                f"{batch.who(missing)} took another path or returned"
            )
            batch.report("barrier", place, message, missing)
    if batch.parted and len(others := np.intersect1d(batch.parted[1], lanes)) not in (0, len(lanes)):
        message = (
            f"Python 3.12 and later copy the end of {batch.parted[0].function} into both sides of the branch at line "
            f"{batch.parted[0].line}, so {batch.who(others)} waits at another copy of this barrier than the rest of "
            "its block, and a GPU can hang. Set a variable to one side's value first, and change it under an `if` "
            "with no `else`"
        )
        batch.report("barrier", place, message, others)
    batch.observer.barrier(place, lanes)
    return ()


def counting_barrier(mode: str, batch: Batch, lanes: Lanes, place: Place, predicate: Value) -> Value:
    barrier(batch, lanes, place)
    blocks = batch.block[lanes]
    count = np.bincount(blocks, broadcast(predicate, lanes))
    result = {"count": count, "and": count == np.bincount(blocks), "or": count > 0}[mode]
    return result.astype(np.int32)[blocks]


def syncwarp(batch: Batch, lanes: Lanes, place: Place, mask: Value) -> Value:
    _warp_sync("syncwarp", batch, lanes, place, mask)
    return ()


def fence(batch: Batch, lanes: Lanes, place: Place) -> Value:
    batch.observer.fence(place, lanes)
    return ()


def block_fence(batch: Batch, lanes: Lanes, place: Place) -> Value:
    batch.observer.block_fence(place, lanes)
    return ()


def active_mask(batch: Batch, lanes: Lanes, place: Place) -> Value:
    return _ballot(batch, lanes, lanes)


def vote(mode: str, batch: Batch, lanes: Lanes, place: Place, mask: Value, predicate: Value) -> Value:
    _warp_sync("vote", batch, lanes, place, mask)
    ballot = _ballot(batch, lanes, lanes[broadcast(predicate, lanes)]) & mask
    if mode in ("ballot", "any"):
        return ballot.view(np.int32) if mode == "ballot" else ballot != 0
    unanimous = ballot == (_ballot(batch, lanes, lanes) & mask)
    return unanimous if mode == "all" else unanimous | (ballot == 0)


def shuffle(mode: str, batch: Batch, lanes: Lanes, place: Place, mask: Value, value: Value, by: Value) -> Value:
    _warp_sync("shuffle", batch, lanes, place, mask)
    lane, by = batch.lane[lanes], by & 31
    source = SOURCE_LANE[mode](lane, by)
    source = np.where((source < 0) | (source > 31), lane, source)
    threads, value = lanes + (source - lane), broadcast(value, lanes)
    named = (mask >> source) & 1 == 1
    if len(lanes) == batch.size and batch.shape.threads % 32 == 0 and named.all():
        return value[threads]
    exists = batch.thread[lanes] + (source - lane) < batch.shape.threads
    positions = np.minimum(np.searchsorted(lanes, threads), len(lanes) - 1)
    present = exists & (lanes[positions] == threads)

    def report(kind: str, bad: np.ndarray, reason: str) -> None:
        if bad.any():
            batch.report(kind, place, f"{batch.who(lanes[bad])} read lane {source[bad][0]}, {reason}", lanes[bad])

    report(
        "barrier",
        exists & named & ~present,
        f"which the mask names but which took another path or returned. {UNPAIRED}",
    )
    if batch.observed:  # a plain launch goes on, as it does after reading unwritten memory
        report("shuffle", ~named, "which the mask leaves out, so the value is undefined")
        report("shuffle", named & ~exists, "which is beyond the end of the block, so the value is undefined")
    return np.where(present & named, value[positions], 0)
