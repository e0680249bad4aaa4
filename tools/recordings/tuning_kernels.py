"""The recordings of lessons/tuning_kernels."""

from parlab.lessons.tuning_kernels.experiments import NSIGHT, TUNING, profile_product, time_launches
from recordings.store import Runs

RUNS: Runs = {TUNING: time_launches, NSIGHT: profile_product}
