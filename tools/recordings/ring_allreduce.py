"""Time lesson 11's all-reduces at full size, through one machine's memory and over an emulated network."""

from functools import partial

from parlab import machine
from parlab.lessons.ring_allreduce.experiments import ALLREDUCE, measure
from parlab.recorded import Row
from recordings.on_hosts import OnHosts, at_each_speed
from recordings.store import Runs


def all_reduces(ranks: int) -> list[Row]:
    short, long = [4**power for power in range(2, 8)], [2**16, 2**18, 2**20, 2**21]
    return measure(ranks, short, rounds=5) + measure(ranks, long, rounds=2)


RUNS: Runs = {
    OnHosts("allreduce_network"): partial(at_each_speed, all_reduces, (4,)),
    ALLREDUCE: lambda: measure(min(8, machine.cores()), [4**power for power in range(2, 14)], rounds=7),
}
