"""The recordings of lessons/lab_mpi."""

from functools import partial

from parlab.lessons.lab_mpi.experiments import RANKS, THROUGH_MEMORY, time_tiers
from recordings.on_hosts import OnHosts, at_each_speed
from recordings.store import Runs

RUNS: Runs = {
    OnHosts("lab_mpi_network"): partial(at_each_speed, partial(time_tiers, repeats=3), (RANKS,)),
    THROUGH_MEMORY: partial(time_tiers, RANKS, repeats=15),
}
