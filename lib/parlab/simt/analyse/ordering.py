"""Which earlier accesses are certain to have finished: the order that barriers and fences give.

Time counts the steps of the launch. Threads are numbered across the launch, and lanes within the batch.
"""

import numpy as np

from ..run.batch import Batch
from ..run.collectives import FULL_MASK
from ..run.values import Lanes


class WarpClock:
    """When each thread last synchronised with its whole warp, and with each of its lanes under a narrower mask."""

    def __init__(self, size: int) -> None:
        self.whole, self.by_lane = np.zeros(size, np.int32), np.zeros((size, 32), np.int32)

    def advance(self, lanes: Lanes, masks: np.ndarray, now: int) -> None:
        full = masks == FULL_MASK
        self.whole[lanes[full]] = now
        rows, named = np.nonzero((masks[~full, None] >> np.arange(32)) & 1)
        self.by_lane[lanes[~full][rows], named] = now

    def since(self, lanes: Lanes, others: np.ndarray, times: np.ndarray) -> np.ndarray:
        return (self.whole[lanes] > times) | (self.by_lane[lanes, others] > times)


class Ordering:
    def __init__(self) -> None:
        # A fence and then an atomic operation publish what the thread did before the fence, and what its
        # block did before its last barrier. Rows: by thread, by block. Made at the first fence.
        self.published: list[np.ndarray] = []

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.first_thread = int(batch.blocks[0]) * batch.shape.threads  # in a whole launch, blocks are consecutive
        self.barrier_time, self.acquired = np.zeros((2, batch.size), np.int64)
        self.fenced, self.block_fenced = np.zeros((2, batch.size), np.int64)
        self.write_clock, self.read_clock = WarpClock(batch.size), WarpClock(batch.size)

    def barrier(self, lanes: Lanes, now: int) -> None:
        self.barrier_time[lanes] = now
        if self.published:
            blocks, threads = self.batch.block[lanes], self.batch.shape.threads
            self.acquired[lanes] = self.acquired.reshape(-1, threads).max(axis=1)[blocks]
            self.block_fenced[lanes] = self.fenced.reshape(-1, threads).max(axis=1)[blocks]

    def warp_sync(self, lanes: Lanes, masks: np.ndarray, orders_writes: bool, now: int) -> None:
        self.read_clock.advance(lanes, masks, now)
        if orders_writes:
            self.write_clock.advance(lanes, masks, now)

    def fence(self, lanes: Lanes, now: int) -> None:
        shape = self.batch.shape
        if not self.published:
            self.published = [np.zeros(size, np.int32) for size in (shape.blocks * shape.threads, shape.blocks)]
        self.fenced[lanes] = now
        self.block_fenced[lanes] = self.barrier_time[lanes]

    def atomic(self, lanes: Lanes, now: int) -> None:
        self.acquired[lanes] = now
        if self.published:
            by_thread, by_block = self.published
            by_thread[self.first_thread + lanes] = self.fenced[lanes]
            np.maximum.at(by_block, self.batch.blocks[self.batch.block[lanes]], self.block_fenced[lanes])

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
        if self.published:
            by_thread, by_block = self.published
            published = np.maximum(by_thread[threads], by_block[threads // batch.shape.threads])
            done |= (published > times) & (self.acquired[lanes] > times)
        return done
