"""Lesson 10."""

import numpy as np
import pytest

from mpi_helpers import send_by_value
from parlab import recorded
from parlab.lessons.mpi_collectives import figures as views
from parlab.lessons.mpi_collectives.ranks import doubling_broadcast
from parlab.mpi.replay import replay
from recordings.mpi_collectives import serial_broadcast
from view_helpers import title_at

# Figures and experiments


def test_broadcasts_at_the_ends_of_the_controls():
    pytest.importorskip("mpi4py")

    def one_by_one(comm, item):
        return comm.recv() if comm.rank else [comm.send(item, other) for other in range(1, comm.size)]

    explorer = views.broadcasts(one_by_one)
    for plan, ranks, finding in [
        ("doubling", 2, "1 message in 1 step "),
        ("doubling", 5, "4 messages in 3 steps"),
        ("doubling", 8, "7 messages in 3 steps"),
        ("one by one", 2, "1 message in 1 step "),
        ("one by one", 8, "7 messages in 7 steps"),
    ]:
        assert finding in title_at(explorer, plan=plan, ranks=ranks)


def test_a_number_is_striped_with_the_ranks_in_its_digits():
    moved = [{"sum": (np.array([1]), 11)}, {"sum": (np.array([10]), None)}]
    axes = views.collectives(moved).axes[0]
    assert {"1", "10", "11", "None"} <= {text.get_text() for text in axes.texts}
    assert [patch.get_width() for patch in axes.patches if patch.get_fill()] == [1, 0.5, 0.5, 1]


def test_the_network_title_follows_the_data():
    assert "from 1x to 3x" in views.networks([1, 4], {"slow": [1, 0.5], "fast": [1, 3]}).get_suptitle()


def test_a_broadcasts_replay_is_within_20_percent_of_the_emulated_network():
    logs = views.trace_broadcasts({"one by one": serial_broadcast, "doubling": doubling_broadcast})
    for row in recorded.load("broadcast_network").rows:
        run = replay(logs[row["plan"]][row["ranks"]], 100e-6, row["megabits"] * 1e6 / 8, compute_scale=0)
        assert run.seconds == pytest.approx(row["seconds"], rel=0.2)
        assert run.seconds < row["seconds"]  # as the lesson says: the headers are left out
    replayed = views.broadcast_times(logs["one by one"], "mine").axes[1].lines[-1]
    assert replayed.get_label() == "mine, replayed" and replayed.get_ydata()[-1] == pytest.approx(0.56, rel=0.2)


# Answers for tests/test_exercises.py to try

send_by_value(__name__)


def without_own(comm, value):
    if comm.rank == 0:
        return sum(comm.recv() for _ in range(1, comm.size))
    comm.send(value, 0)


def along_a_chain(comm, value):
    if comm.rank < comm.size - 1:
        value += comm.recv(source=comm.rank + 1)
    if comm.rank:
        comm.send(value, comm.rank - 1)
    return value


def whole_numbers_only(comm, value):
    if comm.rank == 0:
        return value + sum(int(comm.recv()) for _ in range(1, comm.size))
    comm.send(value, 0)


def all_send_first(comm, item):
    comm.send(item, (comm.rank + 1) % comm.size)
    return comm.recv(source=(comm.rank - 1) % comm.size)


def leftwards(comm, item):
    return comm.sendrecv(item, (comm.rank - 1) % comm.size)


def without_waiting(comm, item):
    request = comm.isend(item, (comm.rank + 1) % comm.size)
    received = comm.recv()
    request.wait()
    return received


def in_one_call(comm, item):
    return comm.sendrecv(item, (comm.rank + 1) % comm.size)


def mean_of_shares(comm, my_words, n_words):
    return comm.allreduce(np.bincount(my_words, minlength=n_words) / len(my_words)) / comm.size


def gather_the_tokens(comm, my_words, n_words):
    words = np.concatenate(comm.allgather(my_words))
    return np.bincount(words, minlength=n_words) / len(words)


def adding_lists(comm, my_words, n_words):
    words = comm.allreduce(my_words.tolist())
    return np.bincount(words, minlength=n_words) / len(words)


def broadcast_the_tokens(comm, my_words, n_words):
    words = np.concatenate([comm.bcast(my_words, root) for root in range(comm.size)])
    return np.bincount(words, minlength=n_words) / len(words)


def without_blocking(comm, my_words, n_words):
    mine, counts = np.bincount(my_words, minlength=n_words), np.zeros(n_words, int)
    comm.Iallreduce(mine, counts).Wait()
    return counts / counts.sum()


def with_capitals(comm, my_words, n_words):
    counts = np.zeros(n_words)
    comm.Reduce(np.bincount(my_words, minlength=n_words).astype(float), counts)
    comm.Bcast(counts)
    return list(counts / comm.allreduce(len(my_words)))


def one_by_one(comm, item):
    if comm.rank:
        return comm.recv()
    for other in range(1, comm.size):
        comm.send(item, other)
    return item


def powers_of_two_only(comm, item):
    for have in (2**level for level in range((comm.size - 1).bit_length())):
        if comm.rank < have:
            comm.send(item, comm.rank + have)
        elif comm.rank < 2 * have:
            item = comm.recv()
    return item


def three_steps(has_it):
    def answer(comm, item):
        for have in 1, 2, 4:
            if has_it(item) and comm.rank + have < comm.size:
                comm.send(item, comm.rank + have)
            elif have <= comm.rank < 2 * have:
                item = comm.recv()
        return item

    return answer


def by_halving(comm, item):
    for gap in (2**level for level in reversed(range(comm.size.bit_length()))):
        if comm.rank % (2 * gap) == 0 and comm.rank + gap < comm.size:
            comm.send(item, comm.rank + gap)
        elif comm.rank % (2 * gap) == gap:
            item = comm.recv()
    return item


def never_waiting(comm, item):
    comm.isend(item, dest=(comm.rank + 1) % comm.size)
    return comm.recv(source=(comm.rank - 1) % comm.size)


def all_at_the_root(comm, numbers, counts, work):
    return None if comm.rank else work(numbers)


def gathering_the_shares(comm, numbers, counts, work):
    mine, results = np.empty(counts[comm.rank]), np.empty(sum(counts))
    comm.Scatterv([numbers, counts], mine)
    work(mine)
    comm.Gatherv(mine, [results, counts])
    return results


def in_single_precision(comm, numbers, counts, work):
    mine, results = np.empty(counts[comm.rank], np.float32), np.empty(sum(counts), np.float32)
    comm.Scatterv(None if comm.rank else [numbers.astype(np.float32), counts], mine)
    comm.Gatherv(work(mine), [results, counts])
    return results


def with_displacements(comm, numbers, counts, work):
    layout, mine, results = (counts, np.cumsum(counts) - counts), np.empty(counts[comm.rank]), np.empty(sum(counts))
    comm.Scatterv(None if comm.rank else [numbers, layout], mine, root=0)
    comm.Gatherv(sendbuf=work(mine), recvbuf=[results, layout])
    return results


WRONG = {
    "work_in_shares": [
        (all_at_the_root, "does not give its share"),
        (gathering_the_shares, "what `work` returns"),
        (in_single_precision, "`float64`"),
    ],
    "total_at_root": [
        (without_own, "left out its own"),
        (lambda comm, value: comm.reduce(value), "`comm.reduce`"),
        (whole_numbers_only, "-7.5"),
    ],
    "pass_right": [
        (all_send_first, "in all_send_first: comm.send(item"),
        (leftwards, "went left"),
        (never_waiting, "request.wait()"),
        (in_one_call, "breaks the circle for you"),
    ],
    "word_shares": [
        (mean_of_shares, "averages"),
        (gather_the_tokens, "`comm.allgather`"),
        (adding_lists, "tokens themselves travel"),
        (broadcast_the_tokens, "tokens themselves travel"),
    ],
    "spread_by_doubling": [
        (one_by_one, "take 3 steps, and the budget is 2"),
        (powers_of_two_only, "does not exist"),
        (three_steps(bool), "truth value"),
        (three_steps(lambda item: item is not None), "rank 8 returns None"),
    ],
}
RIGHT = {
    "work_in_shares": [with_displacements],
    "total_at_root": [along_a_chain],
    "pass_right": [without_waiting],
    "word_shares": [with_capitals, without_blocking],
    "spread_by_doubling": [by_halving],
}
