"""Four all-reduces beside MPI's own, from 16 bytes to 64 MB of float32, on 8 ranks or as many as there are cores.

Every method is called from Python and writes into an array that exists already. Two more rows for each size time one
message, for fitting latency and bandwidth: "ping-pong" between two ranks while the others sleep, and "shift", in
which every rank sends to its neighbour at once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import common
from parlab import machine
from parlab.mpi.collectives import ALLREDUCES
from parlab.mpi.job import Job
from parlab.mpi.traffic import Counted, timeline
from parlab.timing import Timing, measure

SIZES = [4**power for power in range(2, 14)]
ROUNDS = 7


def time_in_turn(
    methods: dict[str, Callable[[], object]], nbytes: int, wait: Callable[[], object]
) -> dict[str, Timing]:
    """Time one call of each method. They take turns, so that a slow spell of the machine hits them all."""
    calls = min(100, max(1, 2**21 // nbytes))  # enough to dwarf the closing barrier
    samples: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(1 + ROUNDS):
        for name, method in methods.items():
            timing = measure(partial(repeat, method, calls), repeats=1, warmup=0, synchronize=wait)
            samples[name].append(timing.median / calls)
    return {name: Timing(tuple(seconds[1:])) for name, seconds in samples.items()}


def repeat(method: Callable[[], object], calls: int) -> None:
    for _ in range(calls):
        method()


def all_ranks(comm: Any, nbytes: int) -> tuple[dict[str, Timing], dict[str, Any]]:
    # Whole numbers, so that every order of adding gives exactly the same sum.
    mine = np.random.default_rng(comm.rank).integers(1000, size=nbytes // 4, dtype=np.int16).astype(np.float32)
    expected, out = np.empty_like(mine), np.empty_like(mine)
    comm.Allreduce(mine, expected)
    logs = {}
    for name, allreduce in ALLREDUCES.items():
        out.fill(-1)
        allreduce(counted := Counted(comm), mine, out=out)
        if not np.array_equal(out, expected):
            raise AssertionError(f"{name} gave a wrong sum of {nbytes} bytes")
        logs[name] = counted.log
    methods = {name: partial(allreduce, comm, mine, out=out) for name, allreduce in ALLREDUCES.items()}
    methods["mpi"] = partial(comm.Allreduce, mine, out)
    methods["shift"] = partial(comm.Sendrecv, mine, (comm.rank + 1) % comm.size, 0, out, (comm.rank - 1) % comm.size)
    return time_in_turn(dict(methods), nbytes, comm.Barrier), logs


def ping_pong(comm: Any, nbytes: int) -> Timing:
    """Time one way of a round trip between ranks 0 and 1."""
    mine, theirs = np.ones(nbytes, np.uint8), np.empty(nbytes, np.uint8)
    other = 1 - comm.rank
    send, receive = partial(comm.Send, mine, other), partial(comm.Recv, theirs, other)
    first, second = (send, receive) if comm.rank == 0 else (receive, send)
    trips = time_in_turn({"trip": lambda: (first(), second())}, nbytes, lambda: None)["trip"]
    return Timing(tuple(seconds / 2 for seconds in trips.samples))


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--ranks", type=int, default=max(2, min(8, machine.cores())), help="at least 2")
    arguments = options.parse_args()
    if arguments.ranks < 2:
        options.error("--ranks must be at least 2")
    library = machine.mpi().description
    rows: list[common.Row] = []
    with Job(arguments.ranks) as job:
        for nbytes in SIZES:
            replies = job.call(all_ranks, nbytes, timeout=300)
            timings = replies[0][0] | {"ping-pong": job.call(ping_pong, each=[(nbytes,)] * 2, timeout=300)[0]}
            for method, timing in timings.items():
                row = {"method": method, "ranks": 2 if method == "ping-pong" else job.ranks, "bytes": nbytes}
                row |= {"seconds": timing.median, "low": timing.low, "high": timing.high}
                if method in ALLREDUCES:
                    logs = [logs[method] for _, logs in replies]
                    row |= {
                        "times_mpi": timing.median / timings["mpi"].median,
                        "steps": timeline(logs)[-1].step,
                        "most_messages_sent": max(len(log.sent) for log in logs),
                        "most_bytes_sent": max(log.bytes_sent for log in logs),
                    }
                rows.append(row | {"library": library})
    common.report(rows)
    ring = next(row for row in reversed(rows) if row["method"] == "ring")
    sent = ring["most_bytes_sent"] / ring["bytes"]
    print(
        f"At 64 MB the ring sent {sent:g} arrays per rank, and took {ring['times_mpi']:.2f}x Allreduce (target: 1.3x)."
    )


if __name__ == "__main__":
    main()
