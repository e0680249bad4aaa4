"""An experiment needs hardware that a learner may lack: measure it here if we can, or else read its recording."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from parlab import machine, recorded
from parlab.recorded import Label, Row


class Results(NamedTuple):
    rows: list[Row]
    label: Label


@dataclass(frozen=True)
class Experiment:
    """A lesson's measurements. They need a GPU if `gpu` is true, and at least `cores` cores."""

    name: str  # also that of its recording
    gpu: bool = False
    cores: int = 1

    def lacks(self) -> str:
        """Say what this machine lacks for the experiment, or return "" if it lacks nothing."""
        if self.gpu and card_name() is None:
            return "a GPU"
        return f"{self.cores} cores" if machine.cores() < self.cores else ""

    def results(self, measure: Callable[[], list[Row]], /, **wanted: object) -> Results:
        """Return the rows of `measure()`, or the recorded rows with the `wanted` values if it cannot run here.

        `measure` may itself find that it cannot, and then returns no rows.
        """
        if self.lacks() or not (rows := measure()):
            return self.recorded(**wanted)
        if not self.gpu:
            return Results(rows, Label("measured", f"on {machine.cores()} cores"))
        from parlab.gpu._runtime import release_memory

        release_memory()
        return Results(rows, Label("measured", f"on {card_name()}"))

    def recorded(self, **wanted: object) -> Results:
        """Return the recorded rows that have the `wanted` values."""
        recording = recorded.load(self.name)
        return Results(recording.where(**wanted), recording.gpu_label if self.gpu else recording.cpu_label)


def card_name() -> str | None:
    from parlab import gpu  # not at the top: a lesson on threads need not start CUDA

    return gpu.description if gpu.on_gpu else None
