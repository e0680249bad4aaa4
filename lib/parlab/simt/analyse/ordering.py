"""Which earlier accesses are certain to have finished: the order that barriers and fences give.

Time counts the steps of the launch. Threads are numbered across the launch, and lanes within the batch.
"""

import numpy as np

from ..run.batch import Batch
from ..run.collectives import FULL_MASK
from ..run.observer import Access
from ..run.values import Lanes, run_starts
from .fences import Fences


class WarpClock:
    """When each thread last synchronised with its whole warp, and with each of its lanes under a narrower mask."""

    def __init__(self, size: int) -> None:
        self.whole, self.by_lane = np.zeros(size, np.int32), np.zeros((size, 32), np.int32)

    def advance(self, lanes: Lanes, warps: np.ndarray, masks: np.ndarray, now: int) -> None:
        full = masks == FULL_MASK
        self.whole[lanes[full]] = now
        if full.all():
            return
        # Lanes that meet also learn what each of them knew.
        groups = (warps[~full] << 32) + masks[~full]
        order = np.argsort(groups, kind="stable")
        meeting, starts = lanes[~full][order], run_starts(groups[order])
        known = np.maximum.reduceat(self.by_lane[meeting], np.flatnonzero(starts))
        known[(groups[order][starts, None] >> np.arange(32)) & 1 == 1] = now
        self.by_lane[meeting] = known[np.cumsum(starts) - 1]

    def since(self, lanes: Lanes, others: np.ndarray, times: np.ndarray) -> np.ndarray:
        return (self.whole[lanes] > times) | (self.by_lane[lanes, others] > times)


class Ordering:
    def __init__(self) -> None:
        self.fences = Fences()

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.first_thread = int(batch.blocks[0]) * batch.shape.threads  # in a whole launch, blocks are consecutive
        self.barrier_time = np.zeros(batch.size, np.int64)
        self.fences.begin(batch.shape.threads)
        self.write_clock, self.read_clock = WarpClock(batch.size), WarpClock(batch.size)

    def barrier(self, lanes: Lanes, now: int) -> None:
        self.barrier_time[lanes] = now
        self.fences.barrier(self.first_thread + lanes)

    def warp_sync(self, lanes: Lanes, masks: np.ndarray, orders_writes: bool, now: int) -> None:
        self.read_clock.advance(lanes, self.batch.warp[lanes], masks, now)
        if orders_writes:
            self.write_clock.advance(lanes, self.batch.warp[lanes], masks, now)

    def fence(self, lanes: Lanes, whole_grid: bool, now: int) -> None:
        self.fences.fence(self.first_thread + lanes, self.barrier_time[lanes], whole_grid, now)

    def atomic(self, access: Access) -> None:
        self.fences.atomic(access, self.first_thread + access.lanes, self.barrier_time[access.lanes])

    def happens_before(self, threads: np.ndarray, times: np.ndarray, lanes: Lanes, reads: bool) -> np.ndarray:
        """Return whether each access by `threads` at `times` comes before what `lanes` do now.

        A shuffle or a vote cannot start until the lanes' earlier `reads` have, but does not order writes.
        """
        batch = self.batch
        theirs = threads - self.first_thread
        other = np.maximum(theirs, 0)
        same_block = (theirs >= 0) & (batch.block[other] == batch.block[lanes])
        done = (theirs == lanes) | (same_block & (self.barrier_time[lanes] > times))
        if not done.all():
            same_warp = same_block & (batch.warp[other] == batch.warp[lanes])
            clock = self.read_clock if reads else self.write_clock
            done |= same_warp & clock.since(lanes, batch.lane[other], times)
        if self.fences.learnt:
            for k in np.flatnonzero(~done & (times > 0)):
                done[k] = self.fences.has_learnt(self.first_thread + lanes[k], threads[k], times[k])
        return done
