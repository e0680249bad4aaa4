import cProfile
import pstats
import time
from functools import partial
from importlib import import_module

import numpy as np
import pytest

from parlab.mpi.collectives import ALLREDUCES
from parlab.mpi.events import Buffer, Collective, Log, Message, Receive, Wait, Work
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


def test_only_a_ranks_own_shortest_time_counts(job):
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
            time.sleep(0.02)
            spin(0.01)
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


@pytest.mark.parametrize("call", ["Ssend", "ssend", "Issend", "issend"])
def test_a_synchronous_send_waits_for_its_receive_and_for_word_of_it(job, call):
    def function(comm):
        if comm.rank == 0:
            request = getattr(comm, call)(np.zeros(1), 1)
            return request and request.Wait()
        return comm.recv(source=0) if call.islower() else comm.Recv(np.zeros(1), 0)

    sender, receiver = trace(function, 2, repeats=1, job=job)
    receiver.events[0] = Work(5)
    assert replay([sender, receiver], 1, 1e9).simulation.ends == pytest.approx({0: 6, 1: 5}, abs=0.1)


def test_replay_takes_a_fixed_number_of_steps_for_each_pending_message():
    def steps(n):
        tags = np.random.default_rng(0).permutation(n).tolist()
        senders = [Log([*(Message(r, 0, tag, 10 + tag) for tag in tags), Wait(range(n))]) for r in (1, 2)]
        receiver = Log([*(Receive(source, tag) for tag in range(n) for source in (1, -1)), Wait(range(2 * n))])
        with cProfile.Profile() as profile:
            replay([receiver, *senders], 1e-4, 1e7)
        return pstats.Stats(profile).total_calls

    assert steps(400) < 4.5 * steps(100)


def test_receives_take_the_oldest_message_that_fits():
    sender = Log([Message(0, 1, 7, 100_000), Message(0, 1, 8, 200_000), Message(0, 1, 7, 300_000), Wait((0, 1, 2))])
    wanted = [Receive(0, 8), Wait((1,)), Receive(-1, -1), Wait((3,)), Receive(-1, 7), Wait((5,))]
    transfers = replay([sender, Log([Work(1), *wanted])], 0, 1e6).simulation.transfers
    assert [transfer.nbytes for transfer in transfers] == [200_000, 100_000, 300_000]


@pytest.mark.parametrize(
    ("call", "count", "steps"),
    [("Gather", 8, 3), ("Scatter", 8, 3), ("Gatherv", 8, 1), ("gather", 8, 4), ("Iallreduce", 64, 3)]
    + [("Allreduce", 1, 3), ("Allreduce", 7, 3), ("Allreduce", 8, 6), ("Allgather", 8, 3), ("Allgather", 8192, 7)],
)
def test_collectives_on_eight_ranks_take_mpichs_steps(call, count, steps):
    logs = [Log([Collective(call, 0, Buffer("float64", count, 8)), Wait((0,))])] * 8
    assert replay(logs, 1, 1e15).seconds == pytest.approx(steps)


def test_a_time_that_rests_on_how_mpi_behaves_says_so():
    def overlapped(polls):
        return replay([swap(rank, 10**6, Work(1, polls=polls), Wait((0, 1))) for rank in (0, 1)], 0, 1e6)

    assert "2 s if long messages move as they do over TCP" in repr(overlapped(polls=0))
    assert overlapped(polls=1).caveats and not overlapped(polls=100).caveats
    root = Log([event for rank in (1, 2, 3) for event in (Message(0, rank, 0, 0), Wait((2 * rank - 2,)))])
    one_by_one = replay([root, *[Log([Receive(0, 0), Wait((0,))])] * 3], 1, 1e6)
    assert (one_by_one.seconds, one_by_one.caveats) == (3, ["1 s if short sends return before they have arrived"])


def test_over_tcp_a_long_message_that_comes_early_shares_the_link(job):
    run = messages_alone(job, lambda comm, whole, *_: ALLREDUCES["doubling"](comm, whole), ranks=3)
    assert run.seconds == pytest.approx(3 * WHOLE, rel=0.01) and run.caveats[0].startswith("4.8 s if long")
    assert not messages_alone(job, lambda comm, whole, *_: ALLREDUCES["doubling"](comm, whole), ranks=4).caveats


def test_pickling_and_adding_objects_count_as_work_and_sums_may_grow(job):
    def function(comm):
        def spin(result):
            end = time.thread_time() + 0.01
            while time.thread_time() < end:
                pass
            return result

        class Slow:
            def __reduce__(self):
                return spin((int, ()))

        comm.bcast(Slow())
        comm.reduce(bytes(10_000), op=lambda ours, theirs: spin(ours + theirs))

    logs = trace(function, 4, repeats=1, job=job)
    assert logs[0].compute_seconds >= 0.03
    assert replay(logs, 0, 1e4, compute_scale=0).seconds == pytest.approx(1 + 2, rel=0.02)
