"""Lesson 14's recordings."""

from parlab.lessons.data_echoing import grid
from parlab.recorded import Row
from parlab.teaching.experiment import Experiment


def _torch_race() -> list[Row]:
    from parlab.lessons.data_echoing.torch_race import race  # only this experiment needs PyTorch

    return race()


GRID = Experiment("echo_grid", grid.run)
TORCH = Experiment("echo_torch", _torch_race, gpu=True, cores=16)
