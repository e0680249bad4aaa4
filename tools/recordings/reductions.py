"""Lesson 07's recording: the ladder of sums, with the top rung at several numbers of loads in flight."""

from functools import partial

from parlab.lessons.reductions.experiments import FULL_SIZE, REDUCTIONS, SWEEP_BLOCKS, time_ladder
from recordings.store import Runs

SWEEP_LOADS = 1, 2, 4, 8, 16

RUNS: Runs = {REDUCTIONS: partial(time_ladder, FULL_SIZE, SWEEP_LOADS, SWEEP_BLOCKS)}
