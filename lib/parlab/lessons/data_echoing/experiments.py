"""Lesson 14's recordings."""

from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment


def _torch_race() -> list[Row]:
    from parlab.lessons.data_echoing.torch_race import race  # only this experiment needs PyTorch

    return race()


GRID = Experiment("echo_grid")
TORCH = Experiment("echo_torch", gpu=True, cores=16)
