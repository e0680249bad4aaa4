"""The recordings of lessons/data_echoing."""

from parlab.lessons.data_echoing import grid
from parlab.lessons.data_echoing.experiments import GRID, TORCH, _torch_race
from recordings.store import Runs

RUNS: Runs = {GRID: grid.run, TORCH: _torch_race}
