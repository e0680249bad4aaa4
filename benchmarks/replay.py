"""Hold the replay against a real run on hosts. Latency and bandwidth are fitted to single messages alone.

python tools/hosts.py --hosts 8 --megabits 100 python benchmarks/replay.py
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

NBYTES = 1_200_000
Program = Callable[[Communicator, np.ndarray, np.ndarray], object]


def work(seconds: float = 0.1, meanwhile: Callable[[], object] = lambda: None) -> None:
    end = time.process_time() + seconds
    while time.process_time() < end:
        meanwhile()


def shift(comm: Communicator, array: np.ndarray, out: np.ndarray) -> None:
    comm.Sendrecv(array, (comm.rank + 1) % comm.size, 0, out, (comm.rank - 1) % comm.size)


def polled_shift(comm: Communicator, array: np.ndarray, out: np.ndarray) -> None:
    requests = [comm.Irecv(out, 1 - comm.rank), comm.Isend(array, 1 - comm.rank)]
    for _ in range(100):
        work(0.001)
        requests[0].Testall(requests)
    requests[0].Waitall(requests)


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
}
WITH_WORK: dict[str, Program] = {  # on two ranks, so that each can have a core
    "work, then Sendrecv": lambda comm, array, out: (work(), shift(comm, array, out)),  # type: ignore[func-returns-value]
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
        shifts = {nbytes: job.call(seconds, shift, nbytes, 5)[0] for nbytes in (8, 64, 2**18, 2**19, 2**20)}
    latency, bandwidth = Timings([{"method": "shift", "bytes": n, "seconds": t} for n, t in shifts.items()], "").link()
    rows = []
    for ranks, programs in [(2, WITH_WORK), *((ranks, MESSAGES) for ranks in counts)]:
        with Job(ranks) as job:
            for name, program in programs.items():
                measured = job.call(seconds, program)[0]
                modelled = replay(trace(program, ranks, setup=arrays, repeats=1, job=job), latency, bandwidth).seconds
                rows.append({"program": name, "ranks": ranks, "measured": measured, "modelled": modelled})
                rows[-1]["error"] = modelled / measured - 1
    common.report(rows)
    errors = np.abs([row["error"] for row in rows])
    print(f"Fitted: {latency * 1e6:.0f} µs and {8e-6 * bandwidth:.1f} Mbit/s.")
    print(f"{np.sum(errors <= 0.2)} of {len(rows)} are within 20%. Median error {np.median(errors):.1%}.")


if __name__ == "__main__":
    main()
