"""Time lesson 10's two broadcasts on an emulated network."""

from functools import partial

from parlab import mpi
from parlab._types import Communicator
from parlab.lessons.mpi_collectives.ranks import doubling_broadcast
from parlab.recorded import Row
from parlab.timing import measure
from recordings.on_hosts import OnHosts, at_each_speed
from recordings.store import Runs


def serial_broadcast(comm: Communicator, item: object) -> object:
    if comm.rank:
        return comm.recv(source=0)
    for other in range(1, comm.size):
        comm.send(item, dest=other)
    return item


def broadcasts(ranks: int, nbytes: int = 10**6) -> list[Row]:
    def time_plans(comm: Communicator) -> list[Row]:
        rows = []
        for plan, broadcast in {"one by one": serial_broadcast, "doubling": doubling_broadcast}.items():
            timing = measure(partial(broadcast, comm, bytes(nbytes)), repeats=3, warmup=0, synchronize=comm.Barrier)
            rows.append({"plan": plan, "ranks": ranks, "bytes": nbytes, "seconds": timing.median})
        return rows

    return mpi.run(time_plans, ranks, timeout=120).values[0]


RUNS: Runs = {
    OnHosts("broadcast_network"): partial(at_each_speed, broadcasts, (2, 3, 4, 5, 8)),
}
