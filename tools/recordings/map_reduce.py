"""The recordings of lessons/map_reduce."""

from parlab.lessons.map_reduce.experiments import MAP_REDUCE, _everything
from recordings.store import Runs

RUNS: Runs = {MAP_REDUCE: _everything}
