"""Checks and hints for lesson 11, ring all-reduce."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from parlab._types import Answer
from parlab.lessons.ring_allreduce.ranks import (
    CLOCKS_APART,
    all_gather_phase,
    reduce_scatter_phase,
    with_scripted_clock,
)
from parlab.mpi.collectives import ring_allreduce
from parlab.teaching.cases import attempt, mismatch, same
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.checking.gathering import expect_no_gathering
from parlab.teaching.ranks import LONE_COLLECTIVE, RankResults, on_ranks

_DEADLOCK = (
    "a deadlock. Every rank must make P - 1 calls of `Sendrecv`, each with `dest=right` and `source=left`. "
    "A plain `Send` waits for its receive."
)
_LENGTHS = [5], [4, 3], [1, 1, 0, 0], [1001, 1001, 1001, 1000], [2, 7, 1]  # of chunks; the long ones are to judge bytes
_PACKING = 500  # bytes allowed for each message's wrapping, if it is pickled


def _arrays() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield a row for each rank, and where to cut it into chunks. The first case is the one in the lesson's picture."""
    yield np.outer([1, 10, 100, 1000], [1, 2, 3, 4]), np.arange(1, 4)
    rng = np.random.default_rng(11)
    for lengths in _LENGTHS:
        yield rng.normal(size=(len(lengths), sum(lengths))).round(3), np.cumsum(lengths)[:-1]


def _owned(array: np.ndarray, cuts: np.ndarray, offset: int = 1) -> list[np.ndarray]:
    """Return chunk rank + offset of `array`, for each rank."""
    chunks = np.split(array, cuts)
    return chunks[offset:] + chunks[:offset]


def _summed(arrays: np.ndarray, cuts: np.ndarray, *offsets: int) -> list[np.ndarray]:
    """Return the chunk that each rank finishes, summed over only the ranks at these offsets from it."""
    sums = np.sum([np.roll(arrays, -offset, axis=0) for offset in offsets], axis=0)
    return [_owned(row, cuts)[rank] for rank, row in enumerate(sums)]


def _expect_a_ring(outcome: RankResults, arrays: np.ndarray, cuts: np.ndarray) -> None:
    size = len(arrays)
    for message in outcome.messages:
        if message.dest != (message.source + 1) % size:
            raise Wrong(
                f"the result is right, but rank {message.source} sends to rank {message.dest}. "
                "In a ring, send only to the right-hand neighbour."
            )
    if outcome.steps > size - 1:
        raise Wrong(
            f"the result is right, but {size} ranks take {outcome.steps} steps, and the budget is {size - 1}.\n"
            "  Likely cause: an extra turn of the loop, or ranks that take turns. With `Sendrecv`, all send at once."
        )
    longest = max(chunk.nbytes for chunk in np.split(arrays[0], cuts))
    for message in outcome.messages:
        if arrays.shape[1] > _PACKING and message.nbytes > longest + _PACKING:
            raise Wrong(
                f"the result is right, but a message has {message.nbytes:,} bytes and the longest chunk {longest:,}.\n"
                "  Likely cause: it sends the whole array. Send one chunk in each step."
            )


@exercise(
    "sum_round_ring",
    hints=[
        "Follow rank 0 in the picture: it sends chunks 0, 3, 2 and receives chunks 3, 2, 1. What does rank 1 do?",
        "In step s, counted from 0, send chunk `(rank - s) % size`. The chunk that arrives is the one before it.",
        "Receive into `np.empty_like` of the chunk that is arriving, add that to your own copy of the chunk, and "
        "send the sum on in the next step.",
    ],
    library=[reduce_scatter_phase, ring_allreduce],
)
def _sum_round_ring(answer: Answer) -> str:
    with on_ranks(answer, 4, deadlock=_DEADLOCK) as run:
        for arrays, cuts in _arrays():
            total = arrays.sum(axis=0)
            outcome = run([{"chunks": np.split(row.copy(), cuts)} for row in arrays])
            outcome.expect_only_messages()
            mistakes = {
                "that chunk has had nothing added. Check the chunk numbers, and that the loop runs P - 1 times.": (
                    _summed(arrays, cuts, 0)
                ),
                "what arrives replaces the chunk. Add it instead.": _summed(arrays, cuts, 1),
                "only two ranks are in that sum. Always send on the chunk that you have just added to.": (
                    _summed(arrays, cuts, 0, -1)
                ),
                "that is chunk `rank` of the sum. Start by sending chunk `rank`, to finish with the next.": (
                    _owned(total, cuts, 0)
                ),
            }
            outcome.expect(
                _owned(total, cuts),
                mistakes=mistakes,
                otherwise="the wrong chunk is sent, added to or returned. Follow this rank through the picture.",
            )
            _expect_a_ring(outcome, arrays, cuts)
    return "1 to 4 ranks, with uneven and empty chunks"


@exercise(
    "share_round_ring",
    hints=[
        "The loop is that of the first phase, with two changes: where it starts, and what happens to what arrives.",
        "First send the chunk that you finished, `(rank + 1) % size`. After that, send what you have just received.",
        "In step s, from 0, send chunk `(rank + 1 - s) % size`, and receive straight into chunk `(rank - s) % size`. "
        "`np.concatenate` joins the chunks.",
    ],
    library=[all_gather_phase, ring_allreduce],
)
def _share_round_ring(answer: Answer) -> str:
    with on_ranks(answer, 4, deadlock=_DEADLOCK) as run:
        for arrays, cuts in _arrays():
            size, total = len(arrays), arrays.sum(axis=0)
            held = [np.split(row.copy(), cuts) for row in arrays]
            for rank, finished in enumerate(_owned(total, cuts)):
                held[rank][(rank + 1) % size] = finished
            outcome = run([{"chunks": chunks} for chunks in held])
            outcome.expect_only_messages()
            mistakes = {
                "those are the chunks, still apart. Join them with `np.concatenate`.": ([np.split(total, cuts)] * size),
                "the chunks are as they began. Store what arrives in `chunks`.": list(map(np.concatenate, held)),
            }
            cause = "a stale chunk was sent, kept or added to. Send the finished one first, and overwrite on arrival."
            outcome.expect([total] * size, mistakes=mistakes, otherwise=cause)
            _expect_a_ring(outcome, arrays, cuts)
    return "1 to 4 ranks, with uneven and empty chunks"


def _near(actual: ArrayLike, expected: ArrayLike) -> bool:
    """Whether the numbers are within 20%, with no absolute allowance: a latency can be a fraction of a microsecond."""
    return bool(np.allclose(actual, expected, rtol=0.2, atol=0))


@exercise(
    "latency_and_bandwidth",
    hints=[
        "For the shortest messages the time is nearly all latency. For the longest it is nearly all bytes.",
        "A plain straight-line fit cares about errors in seconds, so the long messages drown out the short ones.",
        "Either read each number from its own end of the data, or give `np.polyfit` the weights `w=1 / seconds`. "
        "The bandwidth is 1 / slope.",
    ],
)
def _latency_and_bandwidth(answer: Answer) -> str:
    rng = np.random.default_rng(11)
    links = [(1e-6, 1e9), (2e-6, 12.5e9), (5e-5, 1.25e8), (3e-7, 4e9), (2e-5, 1.25e9), (1e-3, 1e7), (2e-4, 1.25e9)]
    for number, (latency, bandwidth) in enumerate(links):
        nbytes = 4 ** np.arange(2, 14 - number % 2)
        noise = rng.uniform(0.95, 1.05, len(nbytes)) if number else 1
        case = {"nbytes": nbytes, "seconds": (latency + nbytes / bandwidth) * noise}
        result, _ = attempt(answer, case)
        if not same(result, result) or np.shape(result) != (2,):  # only numbers are `same`
            cause = "it must return two numbers, the latency and the bandwidth."
        elif _near(result, (latency, bandwidth)):
            continue
        elif _near(result[::-1], (latency, bandwidth)):
            cause = "the two are swapped. The latency comes first."
        elif _near(result[1], 1 / bandwidth):
            cause = "that is seconds per byte. The bandwidth is bytes per second."
        elif _near(result[1], bandwidth) and number == 0:  # this case has no noise to blame
            cause = "the latency is off. It is close to the time of the shortest message, in seconds."
        elif _near(result[1], bandwidth):
            cause = "the noise of the long messages drowns the latency. Let the short messages decide it."
        else:
            cause = "the bandwidth is off. Only for the longest messages is it close to bytes / seconds."
        raise mismatch("the result is not within 20% of the truth.", case, (latency, bandwidth), result, cause)
    return f"{len(links)} networks"


@exercise(
    "whole_batch_gradient",
    hints=[
        "A class of 30 averages 6 marks and a class of 10 averages 2. The mean of all 40 is not 4. What is it?",
        "A mean times its count is a sum, and sums can be added across ranks.",
        "All-reduce `my_gradient * my_count`, all-reduce `my_count`, and divide the one by the other.",
    ],
)
def _whole_batch_gradient(answer: Answer) -> str:
    rng = np.random.default_rng(11)
    cases = [([3, 1], np.array([[2.0, 4.0], [6.0, 0.0]]))]
    for counts, length in ([5], 7), ([8, 8, 8], 7), ([4, 0, 9], 7), ([100, 20, 7, 1], 1001):
        cases.append((counts, rng.normal(size=(len(counts), length)).round(3)))
    with on_ranks(answer, 4, deadlock=LONE_COLLECTIVE) as run:
        for counts, gradients in cases:
            size, weighted = len(counts), np.array(counts) @ gradients
            outcome = run([{"my_gradient": row, "my_count": count} for row, count in zip(gradients, counts)])
            mistakes = {
                "that is this rank's own gradient. Combine them all.": gradients,
                "a plain average treats every shard as equally large.": [gradients.mean(axis=0)] * size,
                "it adds the ranks' means. Turn each into a sum first.": [gradients.sum(axis=0)] * size,
                "that is the sum over all images. Divide by their number.": [weighted] * size,
                "it divides by the number of ranks, not of images.": [weighted / size] * size,
                "it divides by this rank's images, not by everyone's.": [weighted / max(1, n) for n in counts],
            }
            outcome.expect([weighted / sum(counts)] * size, mistakes=mistakes)
            outcome.expect_arguments_unchanged()
    expect_no_gathering(outcome.logs, gradients[0], "gradient")
    return f"{len(cases)} cases"


@exercise(
    "time_on_ranks",
    hints=[
        "Read `MPI.Wtime()` before and after `work()`. What must be true of the other ranks when the clock starts?",
        "Call `comm.Barrier()` before the first reading, or an early rank also counts its wait for a late one.",
        "The job is done when its slowest rank is: `comm.allreduce(seconds, op=MPI.MAX)`.",
    ],
)
def _time_on_ranks(answer: Answer) -> str:
    rng = np.random.default_rng(11)
    cases = [([0.0, 50.0, 20.0], [2.0, 1.0, 6.0])]  # each mistake below gives a different answer here
    cases += [rng.uniform(1, 9, (2, size)).round(2).tolist() for size in (1, 2, 4)]
    with on_ranks(partial(with_scripted_clock, answer), 4, deadlock=LONE_COLLECTIVE) as run:
        for arrive, take in cases:
            outcome = run([{"the ranks arrive at": arrive, "their work takes": take}] * len(take))
            values, apart = map(list, zip(*outcome.values))
            for rank, calls in enumerate(map(len, apart)):
                if calls != 1:
                    raise Wrong(f"rank {rank} calls `work()` {calls} times. Call it once on each rank.")
            same_on_all = {
                "that is the sum of the ranks' times, but they work at once. Reduce with `op=MPI.MAX`.": sum(take),
                "that is the ranks' mean time. The job takes as long as its slowest rank.": np.mean(take),
            }
            mistakes: dict[str, list] = {cause: [seconds] * len(take) for cause, seconds in same_on_all.items()}
            mistakes["that is this rank's own time. The job takes as long as its slowest rank."] = take
            cause = _timing_cause(values[0], slowest=max(take))
            if any(log.sent for log in outcome.logs):
                cause = "the check's made-up clock cannot follow sends. Use collectives, such as `comm.Barrier()`."
            replace(outcome, values=values).expect([max(take)] * len(take), mistakes=mistakes, otherwise=cause)
            if apart[0][0]:
                raise Wrong("the result is right, but the ranks don't start together. Call `comm.Barrier()` first.")
    return "1 to 4 ranks that arrive at different times"


def _timing_cause(seconds: object, slowest: float) -> str:
    if not isinstance(seconds, float):
        return "it must return one number."
    if abs(seconds) < 0.5:
        return "`work()` is not between the two readings, or the clock is not `MPI.Wtime`, which the check feeds."
    if slowest < seconds < CLOCKS_APART / 2:
        return "the clock starts before all ranks have arrived. Call `comm.Barrier()` first."
    return "subtract a rank's first reading from its own second one, and take the largest of those differences."
