"""Experiments on an emulated network, with a host for each rank. Lessons only read their recordings."""

from collections.abc import Callable, Sequence

import hosts
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment

MEGABITS = 25, 100  # slow enough that the links are the limit, and not the cores that the hosts share


class OnHosts(Experiment):
    def lacks(self) -> str:
        return hosts.lacks()


def at_each_speed(measure: Callable[[int], list[Row]], counts: Sequence[int]) -> list[Row]:
    """Return the rows of `measure(ranks)` for each of the `counts` of ranks, with a host for each rank."""
    rows = []
    for megabits in MEGABITS:
        with hosts.hosts(max(counts), megabits):
            rows += [{"megabits": megabits} | row for ranks in counts for row in measure(ranks)]
    return rows
