"""The problem on which an answer is timed, and the worked versions' modelled and real times on it."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from parlab.lessons.lab_threads.versions import VERSIONS, yardstick
from parlab.recorded import Row
from parlab.teaching.shared import kmeans
from parlab.teaching.shared.experiment import Experiment
from parlab.teaching.threads.model import on_one_core
from parlab.timing import measure

CORES = 8


@cache
def timed_problem(copies: int = 30) -> tuple[kmeans.Points, kmeans.Points, int]:
    """Return (points, centres, iterations). The pictures are repeated, so that eight cores have enough to do."""
    points = np.tile(kmeans.features(), (copies, 1))
    return points, points[:16].copy(), 2


def tiers_on_cores(copies: int = 30) -> list[Row]:
    """Return each version's time as modelled from one core, and as measured, with those of the yardstick."""
    problem = timed_problem(copies)
    runs: dict[str, Callable[[], object]] = {"yardstick": partial(yardstick, *problem)}
    runs |= {tier: partial(version, *problem, CORES) for tier, version in VERSIONS.items()}
    return [
        {"version": name, "modelled": on_one_core(run, CORES).seconds, "measured": measure(run, repeats=5).median}
        for name, run in runs.items()
    ]


LAB = Experiment("lab_threads", cores=CORES)
