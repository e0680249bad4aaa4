"""Hold the replay against a real run on hosts. Latency and bandwidth are fitted to single messages alone.

python tools/hosts.py --hosts 8 --megabits 25 python benchmarks/replay.py
"""

import os
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import common
from parlab._types import Communicator
from parlab.lessons.lda_on_a_cluster.ranks import overlapped_shift
from parlab.lessons.mpi_collectives.ranks import doubling_broadcast
from parlab.lessons.ring_allreduce.experiments import Timings
from parlab.mpi.collectives import ALLREDUCES
from parlab.mpi.job import Job
from parlab.mpi.replay import replay, trace
from parlab.timing import measure
from recordings.mpi_collectives import serial_broadcast

NBYTES = 672_000  # which 2 to 8 ranks can share evenly
Program = Callable[[Communicator, np.ndarray, np.ndarray], object]


def work(seconds: float = 0.2) -> None:
    time.sleep(seconds)  # which takes as long however many hosts share a core


def shift(comm: Communicator, array: np.ndarray, out: np.ndarray) -> None:
    comm.Sendrecv(array, (comm.rank + 1) % comm.size, 0, out, (comm.rank - 1) % comm.size)


def polled_shift(comm: Communicator, array: np.ndarray, out: np.ndarray) -> None:
    requests = [comm.Irecv(out, 1 - comm.rank), comm.Isend(array, 1 - comm.rank)]
    for _ in range(100):
        work(0.002)
        requests[0].Testall(requests)
    requests[0].Waitall(requests)


def late_receiver(comm: Communicator, array: np.ndarray, out: np.ndarray) -> None:
    if comm.rank == 0:
        comm.Ssend(array[:1], 1)
    work()
    if comm.rank == 1:
        comm.Recv(out[:1], 0)


def piece(comm: Communicator, array: np.ndarray) -> np.ndarray:
    return np.array_split(array, comm.size)[comm.rank]


MESSAGES: dict[str, Program] = {
    **{name: lambda comm, array, out, plan=plan: plan(comm, array) for name, plan in ALLREDUCES.items()},  # type: ignore[misc]
    "one by one": lambda comm, array, out: serial_broadcast(comm, array),
    "doubling broadcast": lambda comm, array, out: doubling_broadcast(comm, array),
    "Allreduce": lambda comm, array, out: comm.Allreduce(array, out),
    "allreduce": lambda comm, array, out: comm.allreduce(array),
    "Bcast": lambda comm, array, out: comm.Bcast(array),
    "Reduce": lambda comm, array, out: comm.Reduce(array, out),
    "Scatterv": lambda comm, array, out: comm.Scatterv(array, piece(comm, out)),
    "Gatherv": lambda comm, array, out: comm.Gatherv(piece(comm, array), out),
    "Allgatherv": lambda comm, array, out: comm.Allgatherv(piece(comm, array), out),
    "Scatter": lambda comm, array, out: comm.Scatter(array, piece(comm, out)),
    "Gather": lambda comm, array, out: comm.Gather(piece(comm, array), out),
    "Alltoall": lambda comm, array, out: comm.Alltoall(array, out),
    "Reduce_scatter_block": lambda comm, array, out: comm.Reduce_scatter_block(array, piece(comm, out)),
    "Scan": lambda comm, array, out: comm.Scan(array, out),
    "allgather": lambda comm, array, out: comm.allgather(piece(comm, array)),
}
WITH_WORK: dict[str, Program] = {  # on two ranks
    "work, then Sendrecv": lambda comm, array, out: (work(), shift(comm, array, out)),  # type: ignore[func-returns-value]
    "Ssend to a late rank": late_receiver,
    "Isend, work with Test": polled_shift,
    "Isend, work without Test": lambda comm, array, out: overlapped_shift(comm, array, work),
}


def arrays(comm: Communicator, nbytes: int = NBYTES) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(nbytes // 8), np.empty(nbytes // 8)


def seconds(comm: Communicator, program: Program, nbytes: int = NBYTES, repeats: int = 3) -> float:
    run = partial(program, comm, *arrays(comm, nbytes))
    return measure(run, repeats=repeats, warmup=0, synchronize=comm.Barrier).median


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[3, 4, 8], help="at most the number of hosts")
    counts = parser.parse_args().ranks
    if "PARLAB_MPIEXEC" not in os.environ:
        parser.error("set PARLAB_MPIEXEC to an mpiexec that uses several hosts, or run this under tools/hosts.py")
    with Job(4) as job:
        shifts = {nbytes: job.call(seconds, shift, nbytes, 5)[0] for nbytes in (8, 64, 2**17, 2**18, 2**20)}
    latency, bandwidth = Timings([{"method": "shift", "bytes": n, "seconds": t} for n, t in shifts.items()], "").link()
    rows = []
    for ranks, programs in [(2, WITH_WORK), *((ranks, MESSAGES) for ranks in counts)]:
        with Job(ranks) as job:
            for name, program in programs.items():
                measured = job.call(seconds, program)[0]
                run = replay(trace(program, ranks, setup=arrays, repeats=2, job=job), latency, bandwidth)
                rows.append({"program": name, "ranks": ranks, "measured": measured, "modelled": run.seconds})
                rows[-1] |= {"error": run.seconds / measured - 1, "caveats": "; ".join(run.caveats)}
    common.report(rows)
    errors = np.abs([row["error"] for row in rows])
    print(f"Fitted: {latency * 1e6:.0f} µs and {8e-6 * bandwidth:.1f} Mbit/s.")
    print(f"{np.sum(errors <= 0.2)} of {len(rows)} are within 20%. Median error {np.median(errors):.1%}.")


if __name__ == "__main__":
    main()
