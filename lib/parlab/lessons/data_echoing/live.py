"""Race one of the recorded settings against the plain pipeline, here and now."""

from types import ModuleType
from typing import NamedTuple

from parlab import recorded
from parlab.lessons.data_echoing.stages import Stages
from parlab.lessons.data_echoing.training import (
    TARGET,
    Variant,
    count_to_target,
    time_downstream,
    time_steps,
    time_upstream,
)
from parlab.recorded import Row
from parlab.timing import format_seconds


class Report(NamedTuple):
    """What happened in a race."""

    lines: list[str]
    finished: bool  # whether every run reached the target


def series(place: str, buffer: int) -> list[Row]:
    """Return the plain pipeline's row of the grid, and then a row for each factor."""
    grid = recorded.load("echo_grid")
    return grid.where(factor=1) + [
        row for row in grid.where(tuned=True, place=place, buffer=buffer) if row["factor"] > 1
    ]


def race(stages: Stages, factor: int, place: str, buffer: int, ratio: float, seed: int, xp: ModuleType) -> Report:
    """Train the plain pipeline and the chosen one against the clock."""
    t_down = time_downstream(Variant(), xp=xp)
    delay = max(0, ratio * t_down - time_upstream(Variant(), 0))
    rows = [row for row in series(place, buffer) if row["factor"] in (1, factor)]
    whose = stages.whose("prefetch", "repeat", *(["shuffle"] if buffer else []))
    lines = [f"Measured with {whose}; seed {seed}, R = {time_upstream(Variant(), delay, 15) / t_down:.1f}"]
    seconds = []
    for row in rows:
        variant = Variant(row["factor"], row["place"], row["buffer"])
        name = f"e = {factor} {place}, buffer {buffer:,}" if variant.factor > 1 else "No echoing"
        run = count_to_target(variant, row["rate"], seed, "test", xp=xp, stages=stages)
        if run.reached:
            seconds.append(time_steps(variant, row["rate"], seed, run.steps, delay, xp=xp, stages=stages)[0])
        outcome = f"{TARGET:.0%} in {format_seconds(seconds[-1])}" if run.reached else "missed the target"
        lines.append(f"{name}: {outcome}, after {run.fresh:,} fresh examples and {run.steps:,} steps")
    if len(seconds) == 2:
        lines.append(f"Speed-up: {seconds[0] / seconds[1]:.2f}")
    return Report(lines, finished=len(seconds) == len(rows))
