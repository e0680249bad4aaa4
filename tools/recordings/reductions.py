"""The recordings of lessons/reductions."""

from functools import partial

from parlab.lessons.reductions.experiments import FULL_SIZE, REDUCTIONS, SWEEP_BLOCKS, SWEEP_LOADS, time_ladder
from recordings.store import Runs

RUNS: Runs = {REDUCTIONS: partial(time_ladder, FULL_SIZE, SWEEP_LOADS, SWEEP_BLOCKS)}
