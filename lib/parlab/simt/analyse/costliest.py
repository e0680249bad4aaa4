"""Finding the warps that are worth a picture: the costliest in each access, and the one with most idle lanes."""

import numpy as np

from ..run.values import ceil_div, run_starts
from . import costs
from .report import Step, Trace

KEPT_STATEMENTS = 500  # of a warp in a truncated trace


def warps_of(step: Step) -> np.ndarray:
    """Return the warp of each of its threads, numbered across the launch."""
    block, thread = np.divmod(step.threads, step.block_size)
    return block * ceil_div(step.block_size, 32) + (thread >> 5)


class CostliestAccesses:
    """Keeps one warp's access for each line, space and kind. Of equals it keeps the lowest warp's first."""

    def __init__(self) -> None:
        self.kept: dict[tuple, tuple[tuple, Step]] = {}
        self.seen = 0

    def add(self, step: Step) -> None:
        if step.addresses is None:
            return
        self.seen += 1
        warps = warps_of(step)
        if step.space == "global":
            cost = costs.warp_sectors(warps - warps[0], step.addresses)
        else:  # a conflict comes before the two wavefronts that 8-byte elements always take
            passes, ways = costs.warp_wavefronts(step.kind, warps - warps[0], step.addresses, step.itemsize)
            cost = 64 * ways + passes
        warp, key = warps[0] + cost.argmax(), (step.place, step.space, step.kind)
        rank = -cost.max(), warp, self.seen
        if key not in self.kept or rank < self.kept[key][0]:
            self.kept[key] = rank, step.only(warps == warp)

    def steps(self) -> list[Step]:
        """Return them, the costliest first."""
        return [step for _, step in sorted(self.kept.values(), key=lambda kept: kept[0])]


class IdlestWarp:
    """Keeps the first `limit` statements of the warp whose lanes miss the most. Of equals it keeps the lowest."""

    def __init__(self, limit: int) -> None:
        self.limit, self.most_idle, self.last_thread = limit, -1, -1
        self.best: list[Step] = []
        self.threads: np.ndarray | None = None
        self.batch: list[Step] = []  # the statements that are among the first `limit` of some warp

    def add(self, step: Step) -> None:
        if step.kind != "statement":
            return
        if step.threads is not self.threads:
            self.threads, warps = step.threads, warps_of(step)
            if step.threads[0] > self.last_thread:  # all the threads of a new batch run its first statement
                self._finish_batch()
                self.last_thread, self.first_warp = step.threads[-1], warps[0]
                self.issues, self.idle = np.zeros((2, warps[-1] - warps[0] + 1), np.int64)
            starts = np.flatnonzero(run_starts(warps))
            self.warps, self.idle_now = warps[starts] - self.first_warp, 32 - np.diff(starts, append=len(warps))
        self.issues[self.warps] += 1
        self.idle[self.warps] += self.idle_now
        if self.issues[self.warps].min() <= self.limit:
            self.batch.append(step)

    def _finish_batch(self) -> None:
        if self.batch and self.idle.max() > self.most_idle:
            self.most_idle, warp = self.idle.max(), self.first_warp + self.idle.argmax()
            block, within = divmod(warp, ceil_div(self.batch[0].block_size, 32))
            issued = [step for step in self.batch if step.mask(within, block).any()][: self.limit]
            self.best = [step.only(warps_of(step) == warp) for step in issued]
        self.batch = []

    def steps(self) -> list[Step]:
        self._finish_batch()
        return self.best


def candidates(trace: Trace, warp: int | None, block: int | None) -> list[Step]:
    """Return the steps among which the costliest lie, cut down to the warp and the block that are named, if any."""
    if warp is None and block is None:
        return trace.costliest if trace.truncated else trace.steps
    steps = []
    for step in trace.steps:
        blocks, threads = np.divmod(step.threads, step.block_size)
        chosen = (True if block is None else blocks == block) & (True if warp is None else threads >> 5 == warp)
        if np.any(chosen):
            steps.append(step.only(np.asarray(chosen)))
    return steps
