"""The recordings of lessons/divergence_and_banks."""

from parlab.lessons.divergence_and_banks.experiments import DIVERGENCE_AND_BANKS, _measure_all
from recordings.store import Runs

RUNS: Runs = {DIVERGENCE_AND_BANKS: _measure_all}
