"""The recordings of lessons/lab_threads."""

from parlab.lessons.lab_threads.experiments import LAB, tiers_on_cores
from recordings.store import Runs

RUNS: Runs = {LAB: tiers_on_cores}
