import time
from functools import partial
from importlib import import_module

import numpy as np
import pytest

from parlab.mpi.collectives import ALLREDUCES
from parlab.mpi.events import Collective, Log, Message, Receive, Wait, Work
from parlab.mpi.job import Job
from parlab.mpi.replay import replay, trace
from parlab.teaching.gantt import gantt

LATENCY, BANDWIDTH, NBYTES = 1e-3, 1e6, 1_200_000
WHOLE = NBYTES / BANDWIDTH
UNEVEN = [0, 100_000, 0, 20_000]
mpi = partial(import_module, "mpi4py.MPI")  # for the ranks alone to call


@pytest.fixture(scope="module")
def job():
    with Job(4) as job:
        yield job


def messages_alone(job, function, ranks=4, latency=LATENCY):
    def arrays(comm):
        return np.ones(NBYTES // 8), np.empty(NBYTES // 8), np.empty(NBYTES // 8 // comm.size)

    return replay(trace(function, ranks, setup=arrays, repeats=1, job=job), latency, BANDWIDTH, compute_scale=0)


@pytest.mark.parametrize(
    ("name", "steps", "share"), [("root", 6, 1), ("tree", 4, 1), ("doubling", 2, 1), ("ring", 6, 0.25)]
)
def test_the_allreduces_take_the_times_of_their_formulas(job, name, steps, share):
    run = messages_alone(job, lambda comm, whole, *_: ALLREDUCES[name](comm, whole))
    assert run.seconds == pytest.approx(steps * (LATENCY + share * WHOLE))
    expected = {"compute": 0, "imbalance": 0, "latency": steps * LATENCY, "bandwidth": steps * share * WHOLE}
    assert run.parts == pytest.approx(expected) and run.limit == "bandwidth"


@pytest.mark.parametrize(
    ("function", "ranks", "arrays"),
    [
        (lambda comm, whole, out, piece: comm.Bcast(whole, root=2), 4, 2),
        (lambda comm, whole, out, piece: comm.bcast(whole if comm.rank == 0 else None), 3, 2),
        (lambda comm, whole, out, piece: comm.Scatter(whole, piece), 4, 3 / 4),
        (lambda comm, whole, out, piece: comm.scatter(np.split(whole, 3)), 3, 2 / 3),
        (lambda comm, whole, out, piece: comm.Scatterv([whole, UNEVEN], out[: UNEVEN[comm.rank]], root=1), 4, 2 / 15),
        (lambda comm, whole, out, piece: comm.Gatherv(piece, out), 3, 2 / 3),
        (lambda comm, whole, out, piece: comm.gather(whole), 4, 3),
        (lambda comm, whole, out, piece: comm.Allgather(piece, out), 3, 2 / 3),
        (lambda comm, whole, out, piece: comm.Alltoall(whole, out), 4, 3 / 4),
        (lambda comm, whole, out, piece: comm.Reduce_scatter_block(whole, piece), 4, 3 / 4),
        (lambda comm, whole, out, piece: comm.Reduce(whole, out), 4, 3 / 2),
        (lambda comm, whole, out, piece: comm.reduce(whole), 4, 2),
        (lambda comm, whole, out, piece: comm.Iallreduce(whole, recvbuf=out).Wait(), 4, 3 / 2),
        (lambda comm, whole, out, piece: mpi().COMM_WORLD.Allreduce(mpi().IN_PLACE, whole), 3, 3),
        (lambda comm, whole, out, piece: comm.allreduce(whole), 4, 4),
        (lambda comm, whole, out, piece: comm.allreduce(whole), 1, 0),
    ],
)
def test_a_collective_costs_the_arrays_that_it_moves_in_a_row(job, function, ranks, arrays):
    assert messages_alone(job, function, ranks, latency=0).seconds == pytest.approx(arrays * WHOLE, rel=1e-3)


def test_short_collectives_cost_their_latencies(job):
    run = messages_alone(job, lambda comm, *_: (comm.Barrier(), comm.Allreduce(np.ones(1), np.ones(1))))
    assert run.parts["latency"] == pytest.approx(4 * LATENCY) and run.limit == "latency"


def test_only_a_ranks_own_shortest_processor_time_counts(job):
    def spin(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            pass

    calls = []

    def function(comm):
        from mpi4py import MPI

        calls.append(1)
        spin(0.1 * (len(calls) == 2))  # as if compiling
        if comm.rank == 0:
            time.sleep(0.15)  # as if another process had the core
            spin(0.03)
            comm.Send(np.ones(1), 1)
        else:
            MPI.Request.Waitall([comm.Irecv(np.ones(1))])  # MPI spins meanwhile

    logs = trace(function, 2, repeats=2, job=job)
    assert [log.compute_seconds for log in logs] == pytest.approx([0.03, 0], abs=0.01)
    assert replay(logs, 0, 1e9).parts["imbalance"] == pytest.approx(0.015, abs=0.005)


def swap(rank, nbytes, *later):
    return Log([Message(rank, 1 - rank, 0, nbytes), Receive(1 - rank, 0), *later])


def test_work_between_a_start_and_its_wait_hides_the_message():
    after = replay([swap(rank, 10**6, Wait((0, 1)), Work(3)) for rank in (0, 1)], 0, 1e6)
    during = replay([swap(rank, 10**6, Work(3), Wait((0, 1))) for rank in (0, 1)], 0, 1e6)
    assert (after.seconds, during.seconds, during.limit) == (4, 3, "compute")
    title = gantt({"blocking": after, "overlapped": during}).get_suptitle()
    assert "Blocking takes 4 s, overlapped takes 3 s" in title and "8 Mbit/s" in title


@pytest.mark.parametrize(("nbytes", "ends"), [(1000, {0: 0.001, 1: 5}), (10**6, {0: 6, 1: 6})])
def test_only_a_long_send_waits_for_its_receive(nbytes, ends):
    logs = [Log([Message(0, 1, 0, nbytes), Wait((0,))]), Log([Work(5), Receive(-1, -1), Wait((1,))])]
    assert replay(logs, 0, 1e6).simulation.ends == pytest.approx(ends)


@pytest.mark.parametrize("seed", range(10))
def test_messages_started_together_take_at_least_their_busiest_links_time(seed):
    sizes = np.random.default_rng(seed).integers(200_000, size=(5, 5)) * (1 - np.eye(5, dtype=int))
    logs = [
        Log([Message(r, d, 0, sizes[r, d]) for d in range(5)] + [Receive(s, 0) for s in range(5)] + [Wait(range(10))])
        for r in range(5)
    ]
    run = replay(logs, 0, 1e6)
    assert max(*sizes.sum(axis=0), *sizes.sum(axis=1)) / 1e6 <= run.seconds + 1e-9 <= sizes.sum() / 1e6
    assert sum(transfer.nbytes for transfer in run.simulation.transfers) == sizes.sum()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([Log()], -1, 1e6), "latency"),
        (([Log()], 0, 0), "bandwidth"),
        ((Log(), 0, 1e6), "every rank's log"),
        (([Log(uncounted=["Split"])], 0, 1e6), "`comm.Split` cannot be replayed"),
        (([Log([Collective("bcast")]), Log()], 0, 1e6), "the same collectives"),
        (([Log([Receive(1, 0), Wait((0,))]), Log()], 0, 1e6), "rank 0 would wait for ever"),
    ],
)
def test_what_cannot_be_replayed_is_refused(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        replay(*arguments)
