"""The recordings of lessons/lab_gpu."""

from parlab.lessons.lab_gpu.experiments import ON_A_CARD, time_versions
from recordings.store import Runs

RUNS: Runs = {ON_A_CARD: time_versions}
