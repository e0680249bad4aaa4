"""The recordings of lessons/adlda."""

from parlab.lessons.adlda.experiments import THREADS, _on_every_core
from recordings.store import Runs

RUNS: Runs = {THREADS: _on_every_core}
