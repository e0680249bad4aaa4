"""Checks and hints for lesson 12, LDA on a cluster."""

from functools import partial

import numpy as np

from parlab._types import Answer
from parlab.lessons.lda_on_a_cluster.ranks import Work, held_back, merge_changes, overlapped_shift
from parlab.mpi.events import Message, Receive, Wait
from parlab.teaching.cases import expect
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.checking.gathering import expect_no_gathering
from parlab.teaching.ranks import LONE_COLLECTIVE, RankResults, on_ranks

_HEAD_START = 0.25  # seconds


def _tables(size: int, n_words: int, n_topics: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a merged table, and each rank's copy after some of that rank's tokens have changed topic."""
    rng = np.random.default_rng(size)
    owned = rng.integers(9, size=(size, n_words, n_topics), dtype=np.int32)
    before = owned.sum(axis=0, dtype=np.int32)
    return before, [np.ascontiguousarray(before - own + rng.permuted(own, axis=1)) for own in owned]


@exercise(
    "merge_across_ranks",
    hints=[
        "Lesson 03 added every worker's change to `before`. Which one change can this rank work out by itself?",
        "`mine - before` is this rank's change. All-reduce that, and every rank has the sum of all the changes.",
        "Make an array with `np.empty_like(before)`, let `comm.Allreduce` fill it, and add `before` to it once.",
    ],
    library=[merge_changes],
)
def _merge_across_ranks(answer: Answer) -> str:
    small = np.array([[[4, 2], [1, 5]], [[3, 3], [1, 5]], [[3, 3], [1, 5]], [[4, 2], [3, 3]]], np.int32)
    cases = [(small[0], list(small[1:])), _tables(1, 3, 2), _tables(2, 1, 5), _tables(4, 137, 7)]
    with on_ranks(answer, 4, deadlock=LONE_COLLECTIVE) as attempt:
        for before, copies in cases:
            size, total = len(copies), np.sum(copies, axis=0)
            outcome = attempt([{"before": before, "mine": copy} for copy in copies])
            change = total - size * before
            mistakes = {
                "that is this rank's own copy. It lacks the other ranks' changes.": copies,
                "it adds the copies, so every token is counted once for each rank.": [total] * size,
                "it adds the copies to `before`, not their changes.": [before + total] * size,
                "it averages the copies, which keeps only a part of each move.": [total / size] * size,
                "that is the sum of the changes. Add it to `before`.": [change] * size,
                "the changes are backwards. Subtract `before` from `mine`.": [before - change] * size,
                "this rank's change is counted twice. Add the sum to `before`.": [copy + change for copy in copies],
            }
            outcome.expect([before + change] * size, mistakes=mistakes)
            outcome.expect_arguments_unchanged()
    expect_no_gathering(outcome.logs, before, "table")
    return "1 to 4 ranks"


@exercise(
    "sweep_cost",
    hints=[
        "A rank samples `n_tokens / ranks` tokens, and weighs every topic for each of them.",
        "The table is `4 * n_words * n_topics` bytes, and the ring cuts it into `ranks` chunks.",
        "One step of the ring takes `latency + chunk_bytes / bandwidth`, and there are `2 * (ranks - 1)` steps.",
    ],
    library=["parlab.lessons.lda_on_a_cluster.figures.modelled_sweep"],
)
def _sweep_cost(answer: Answer) -> str:
    names = "n_tokens", "n_words", "n_topics", "ranks", "latency", "bandwidth"
    uneven = (11, 7, 3, 5, 3, 8)  # so small that any rounding shows
    cases = [
        (10**9, 1000, 10, 5, 3, 8000),  # each of the mistakes below gives a different answer here
        (5000, 70, 3, 1, 1e-5, 1e9),
        uneven,
        (848_139, 11_002, 32, 3, 5e-5, 1.25e8),
        (10**8 + 1, 99_991, 128, 1000, 2e-6, 1.25e10),
    ]
    for case in cases:
        n_tokens, n_words, n_topics, ranks, latency, bandwidth = case
        sample, steps = 1e-9 * n_tokens * n_topics / ranks, 2 * (ranks - 1)
        chunk = 4 * n_words * n_topics / ranks / bandwidth
        merge = steps * (latency + chunk)
        mistakes = {
            "the two are the wrong way round.": (merge, sample),
            "a rank samples only its own share of the tokens.": (sample * ranks, merge),
            "a token takes a nanosecond for each topic.": (sample / n_topics, merge),
            "a count takes 4 bytes.": (sample, steps * (latency + chunk / 4)),
            "the ring has two phases, each of `ranks - 1` steps.": (sample, merge / 2),
            "each phase has `ranks - 1` steps, not `ranks`.": (sample, 2 * ranks * (latency + chunk)),
            "a step carries one chunk, not the whole table.": (sample, steps * (latency + chunk * ranks)),
            "every step pays the latency.": (sample, latency + steps * chunk),
            "the latency is missing.": (sample, steps * chunk),
        }
        otherwise = "a share or a chunk is rounded. Divide with `/`, not `//`." if case == uneven else ""
        expect(answer, dict(zip(names, case)), (sample, merge), mistakes=mistakes, otherwise=otherwise)
    return f"{len(cases)} cases"


@exercise(
    "local_topics",
    hints=[
        "Column k gets `strength[k]` imaginary tokens, shared among the words as `global_topics[:, k]` says.",
        "`strength * global_topics` is the whole table of imaginary tokens: each column is scaled by its own number.",
        "Add the real counts, then divide each column by its sum, `axis=0`.",
    ],
)
def _local_topics(answer: Answer) -> str:
    rng = np.random.default_rng(12)
    cases = [(np.array([[9, 0], [1, 4]]), np.array([[0.5, 0.25], [0.5, 0.75]]), np.array([30.0, 4.0]))]
    for n_words, n_topics in (5, 3), (4, 1), (40, 7):
        counts = rng.integers(20, size=(n_words, n_topics))
        counts[:, 1:2] = 0  # a topic that this worker never uses
        cases.append((counts, rng.dirichlet(np.ones(n_words), n_topics).T, rng.uniform(1, 200, n_topics)))
    for counts, global_topics, strength in cases:
        both, tokens = counts + strength * global_topics, np.maximum(1, counts.sum(axis=0))
        even = counts + strength
        mistakes = {
            "those are counts. Divide each column by its sum.": both,
            "it makes each row sum to 1. A topic is a column.": both / both.sum(axis=1, keepdims=True),
            "it divides by the sum of the whole table, not of each column.": both / both.sum(),
            "the divisor leaves out the imaginary tokens.": both / tokens,
            "every word gets the whole strength. Share it out as `global_topics` says.": even / even.sum(axis=0),
            "the strength is missing.": (counts + global_topics) / (counts.sum(axis=0) + 1),
        }
        case = {"counts": counts, "global_topics": global_topics, "strength": strength}
        expect(answer, case, both / both.sum(axis=0), mistakes=mistakes)
    return f"{len(cases)} cases"


@exercise(
    "expected_votes",
    hints=[
        "The expected number of votes is the sum of the tokens' chances of voting. No random numbers are needed.",
        "The tokens have 0, 1, ..., `count - 1` others before them: that is `range(count)`.",
    ],
)
def _expected_votes(answer: Answer) -> str:
    cases = [(3, 2.0), (1, 0.3), (0, 5.0), (100, 1.0), (17, 0.01), (250, 1234.5)]
    for count, imaginary in cases:
        chances = imaginary / (imaginary + np.arange(count + 1))
        mistakes = {
            "the first token has 0 tokens before it, not 1.": chances[1:].sum(),
            "it counts one token too many.": chances.sum(),
            "that is the last token's chance. Add up all of them.": chances[count - 1],
            "each token has a chance of its own, smaller than the one before.": count * chances[count],
        }
        expect(answer, {"count": count, "imaginary": imaginary}, chances[:count].sum(), mistakes=mistakes)
    return f"{len(cases)} cases"


@exercise(
    "pass_while_working",
    hints=[
        "The order is: start the receive, start the send, work, and only then wait.",
        "`comm.Irecv(incoming, source=left)` needs an array to fill, such as `np.empty_like(outgoing)`.",
        "Keep both requests in variables, and call `Wait()` on each after `work()`. Return `incoming`.",
    ],
    library=[overlapped_shift],
)
def _pass_while_working(answer: Answer) -> str:
    rng = np.random.default_rng(12)
    cases = [
        np.array([[1, 2], [3, 4], [5, 6]]),
        rng.random((2, 20_000)),
        rng.integers(99, size=(4, 5, 3), dtype=np.int32),
    ]
    deadlock = "a `Wait`, or a blocking `Send`, comes before the receive has started, or a neighbour is the wrong one."
    with on_ranks(partial(held_back, answer), 4, deadlock=deadlock) as attempt:
        for arrays in cases:
            outcome = attempt([{"outgoing": array, "work": Work()} for array in arrays])
            outcome.expect_only_messages()
            mistakes = {
                "that is the rank's own array. Return the one that `Irecv` fills.": arrays,
                "`Wait` returns True, not the data. Return the array that `Irecv` fills.": [True] * len(arrays),
                "the arrays went left. Send to `right`, and receive from `left`.": np.roll(arrays, -1, axis=0),
            }
            cause = "return the array that `Irecv` fills, and don't read or copy it before the `Wait`."
            outcome.expect(list(np.roll(arrays, 1, axis=0)), mistakes=mistakes, otherwise=cause)
            outcome.expect_arguments_unchanged()
            for rank in range(len(arrays)):
                _expect_work_after_the_start(outcome, rank)
                if not _ends_before_work(outcome, rank):
                    continue
                # A `Test` may have found a message finished by luck. With the others late, only waiting can end one.
                works = [Work(0 if other == rank else _HEAD_START) for other in range(len(arrays))]
                if _ends_before_work(attempt([{"outgoing": a, "work": work} for a, work in zip(arrays, works)]), rank):
                    raise Wrong(
                        "the result is right, but it waits for a message before `work()`, so they don't overlap.\n"
                        "  Likely cause: a `Wait` that comes too early, or a blocking call in place of `Isend` or "
                        "`Irecv`."
                    )
    return "2 to 4 ranks"


def _expect_work_after_the_start(outcome: RankResults, rank: int) -> None:
    work_at = outcome.arguments[rank]["work"].positions
    if len(work_at) != 1:
        raise Wrong(f"the result is right, but it calls `work()` {len(work_at)} times. Call it once.")
    for event in outcome.logs[rank].events[work_at[0] :]:
        if isinstance(event, Message | Receive):
            raise Wrong(f"the result is right, but its `{event.call}` starts after `work()`, so they don't overlap.")


def _ends_before_work(outcome: RankResults, rank: int) -> bool:
    events = outcome.logs[rank].events[: outcome.arguments[rank]["work"].positions[0]]
    ended = [events[position] for event in events if isinstance(event, Wait) for position in event.positions]
    return any(isinstance(event, Message | Receive) for event in ended)


@exercise(
    "sum_with_neighbours",
    hints=[
        "Make an array two longer than `mine`, with `mine` in the middle and a zero at each end: the halo.",
        "Let `left` be `MPI.PROC_NULL` on rank 0, and `right` on the last rank. A receive from it changes nothing.",
        "Send `mine[-1:]` right while receiving `padded[:1]` from the left, then the reverse. The answer is "
        "`padded[:-2] + padded[1:-1] + padded[2:]`.",
    ],
)
def _sum_with_neighbours(answer: Answer) -> str:
    def sums(numbers: np.ndarray) -> np.ndarray:
        return np.convolve(numbers, np.ones(3))[1:-1]

    deadlock = "the ranks at the ends wait for a neighbour that they lack, or everyone sends first."
    with on_ranks(answer, 4, deadlock=deadlock) as attempt:
        for number, lengths in enumerate([[2, 2], [5], [1, 1, 1], [300, 1, 70, 200]]):
            whole = np.random.default_rng(number).random(sum(lengths)).round(3) if number else np.arange(1.0, 5)
            cuts = np.cumsum(lengths)[:-1]
            outcome = attempt([{"mine": piece} for piece in np.split(whole, cuts)])
            outcome.expect_only_messages()
            mistakes = {
                "the neighbouring ranks' numbers are left out.": list(map(sums, np.split(whole, cuts))),
                "the two ends are joined in a ring. Beyond them there are only zeros.": (
                    np.split(whole + np.roll(whole, 1) + np.roll(whole, -1), cuts)
                ),
            }
            cause = "send your last number right and your first left, and start the halo as zeros, not `np.empty`."
            outcome.expect(np.split(sums(whole), cuts), mistakes=mistakes, otherwise=cause)
            outcome.expect_arguments_unchanged()
            if (most := max(log.bytes_sent for log in outcome.logs)) > 800:  # enough for two pickles' wrapping
                raise Wrong(f"the result is right, but a rank sends {most:,} bytes. A neighbour needs one number.")
    return "1 to 4 ranks"
