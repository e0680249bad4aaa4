"""The recordings of lessons/first_kernels."""

from parlab.lessons.first_kernels.experiments import FIRST_KERNELS, _measure_all
from recordings.store import Runs

RUNS: Runs = {FIRST_KERNELS: _measure_all}
