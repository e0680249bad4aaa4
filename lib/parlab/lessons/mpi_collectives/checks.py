"""Checks and hints for lesson 10, MPI collectives."""

import re

import numpy as np

from parlab._types import Answer
from parlab.lessons.mpi_collectives.ranks import Work, doubling_broadcast
from parlab.mpi.events import Log
from parlab.teaching.cases import compare, mismatch, same
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.ranks import LONE_COLLECTIVE, on_ranks
from parlab.teaching.style import counted

_MANY_TOKENS = 20_000  # even at a byte each, far more bytes than the counts of a few words take


def _distinct_numbers(size: int) -> list[int]:
    return (1 + np.random.default_rng(size).choice(999, size, replace=False)).tolist()


@exercise(
    "total_at_root",
    hints=[
        "Every rank runs the same function, so begin with `if comm.rank == 0:` and give the others their own branch.",
        "Each other rank sends once. Rank 0 must receive once for each of them, and there are `comm.size - 1`.",
        "On rank 0, start from its own value and add `comm.recv(source=other)` for `other` in `range(1, comm.size)`.",
    ],
)
def _total_at_root(answer: Answer) -> str:
    cases: list[list] = [[1, 10, 100], *map(_distinct_numbers, (1, 2, 4)), [0.25, -7.5, 0, 2.125]]
    deadlock = (
        "the sends and receives don't pair up. Each other rank sends once. Rank 0 receives from each of them, not "
        "from itself, and returns only after the last."
    )
    with on_ranks(answer, 4, deadlock=deadlock) as attempt:
        for values in cases:
            outcome = attempt([{"value": value} for value in values])
            outcome.expect_only_messages()
            mistakes = {
                "rank 0 has left out its own value.": sum(values[1:]),
                "that is rank 0's own value. Add what it receives.": values[0],
                "each message replaces the one before. Keep a running total.": values[0] + values[-1],
            }
            case = {"the ranks' values": values}
            compare(outcome.values[0], sum(values), case, mistakes=mistakes, what="rank 0's result")
    return "1 to 4 ranks"


@exercise(
    "pass_right",
    hints=[
        "If every rank sends first, nobody is receiving. If every rank receives first, nobody is sending.",
        "Split the ranks in two with `comm.rank % 2`. One half sends first, and the other receives first.",
        "A rank that receives first must keep what it got in a new variable, and still send its own item.",
    ],
)
def _pass_right(answer: Answer) -> str:
    deadlock = (
        "a deadlock. Some ranks must send first and others receive first, and each must name the right neighbour. "
        "Here every send waits for its receive, as a long message would."
    )
    with on_ranks(answer, 5, deadlock=deadlock) as attempt:
        for items in [[10, 20, 30, 40], *map(_distinct_numbers, (2, 3, 5))]:
            outcome = attempt([{"item": item} for item in items])
            outcome.expect_only_messages()
            mistakes = {
                "that is the rank's own item. Return the one that it receives.": items,
                "the items went left. Send to rank + 1, and receive from rank - 1.": np.roll(items, -1).tolist(),
                "a rank passed on the item that it had just received, not its own.": np.roll(items, 2).tolist(),
            }
            outcome.expect(np.roll(items, 1).tolist(), mistakes=mistakes)
            for message in outcome.messages:
                if "sendrecv" in message.call.lower():
                    raise Wrong(
                        f"the result is right, but `comm.{message.call}` breaks the circle for you. "
                        "Do it yourself, with `send` and `recv`."
                    )
    return "2 to 5 ranks"


@exercise(
    "word_shares",
    hints=[
        "Counts can be added across ranks, and shares cannot. Count first, then combine, and divide last.",
        "`np.bincount(my_words, minlength=n_words)` has the same length on every rank. Which collective adds such "
        "arrays and gives the sum to all?",
        "`comm.allreduce(counts)` is the whole corpus's counts, and their sum is its number of tokens.",
    ],
)
def _word_shares(answer: Answer) -> str:
    rng = np.random.default_rng(10)
    cases = [(3, [np.array([0, 0, 0, 1, 2, 2]), np.array([1, 2])])]
    for n_words, lengths in (5, [9]), (7, [40, 3, 12]), (30, [5, 0, 17, 2]), (1, [2, 3]), (4, [_MANY_TOKENS] * 3):
        cases.append((n_words, [rng.integers(max(1, n_words - 1), size=length) for length in lengths]))
    with on_ranks(answer, 4, deadlock=LONE_COLLECTIVE) as attempt:
        for n_words, shards in cases:
            size = len(shards)
            outcome = attempt([{"my_words": shard, "n_words": n_words} for shard in shards])
            counts = np.array([np.bincount(shard, minlength=n_words) for shard in shards])
            total, lengths = counts.sum(axis=0), np.maximum(1, counts.sum(axis=1, keepdims=True))
            expected, own = total / total.sum(), counts / lengths
            mistakes = {
                "those are this rank's own shares. Combine the counts of all the ranks.": own,
                "those are counts. Divide by the number of tokens.": [total] * size,
                "it divides by this rank's tokens, not by everyone's.": total / lengths,
                "it averages the ranks' shares, as if all held equally many tokens.": [own.mean(axis=0)] * size,
                "it adds the ranks' shares. Add their counts, then divide.": [own.sum(axis=0)] * size,
                "the last words are missing. Give np.bincount a `minlength`.": [np.trim_zeros(expected, "b")] * size,
            }
            outcome.expect([expected] * size, mistakes=mistakes)
            for log in outcome.logs:
                _expect_tokens_to_stay(log)
    return f"{len(cases)} cases"


def _expect_tokens_to_stay(log: Log) -> None:
    for call in log.uncounted + [message.call for message in log.sent]:
        if not re.search("(?i)reduce|bcast", call):
            raise Wrong(
                f"the result is right, but it uses `comm.{call}`. Use only collectives that add or broadcast, so "
                "that no rank has to hold every rank's data."
            )
    for collective in log.collectives:
        if collective.sent and collective.sent.nbytes >= _MANY_TOKENS:
            raise Wrong(
                f"the result is right, but a rank gives `comm.{collective.call}` {collective.sent.nbytes:,} bytes.\n"
                "  Likely cause: the tokens themselves travel. Count them where they are, and add up the counts."
            )


@exercise(
    "spread_by_doubling",
    hints=[
        "Keep a number `have`: ranks 0 to have - 1 hold the item. It starts at 1, and doubles in each step.",
        "In each step a rank below `have` sends to `rank + have`, if there is such a rank.",
        "A rank from `have` to `2 * have - 1` receives from `rank - have`. Higher ranks do nothing in that step.",
    ],
    library=[doubling_broadcast],
)
def _spread_by_doubling(answer: Answer) -> str:
    deadlock = "a send and a receive that don't pair up. Write down who sends to whom in each step, for four ranks."
    with on_ranks(answer, 9, deadlock=deadlock) as attempt:
        for size in 4, 1, 2, 3, 5, 6, 7, 8, 9:  # the ninth rank needs a fourth step, which the picture never shows
            item = np.zeros(3) if size == 5 else _distinct_numbers(size)[0]  # an item need not count as true
            outcome = attempt([{"item": None if rank else item} for rank in range(size)])
            outcome.expect_only_messages()
            if missed := [rank for rank, value in enumerate(outcome.values) if value is None]:
                raise Wrong(
                    f"with {counted(size, 'rank')}, rank {missed[0]} returns None.\n  Likely cause: it does not "
                    "keep and return what `comm.recv` gives, or the loop stops a step early."
                )
            outcome.expect([item] * size)
            if outcome.steps > (allowed := (size - 1).bit_length()):
                raise Wrong(
                    f"the result is right, but {size} ranks take {outcome.steps} steps, and the budget is {allowed}.\n"
                    "  Likely cause: some rank has the item and is idle. In every step, all that have it should send."
                )
    return "1 to 9 ranks"


@exercise(
    "work_in_shares",
    hints=[
        "There are three parts: `Scatterv` into an array of this rank's own, `work` on it, and `Gatherv`.",
        "Every rank first makes `mine = np.empty(counts[comm.rank])`. Only the root needs room for the results.",
        "`comm.Scatterv([numbers, counts], mine)`, then `comm.Gatherv(work(mine), [results, counts])`. MPI ignores "
        "the pair on the other ranks, so `results` may be None there.",
    ],
)
def _work_in_shares(answer: Answer) -> str:
    cases = [[1, 3, 2], [4], [5, 0], [0, 33, 1, 7], [3, 3], [2000, 1, 5000]]
    with on_ranks(answer, 4, deadlock=LONE_COLLECTIVE) as attempt:
        for number, counts in enumerate(cases):
            numbers = np.random.default_rng(number).random(sum(counts)).round(3) if number else np.arange(1.0, 7)
            given = [numbers] + [None] * (len(counts) - 1)
            outcome = attempt([{"numbers": array, "counts": counts, "work": Work()} for array in given])
            for rank, share in enumerate(np.split(numbers, np.cumsum(counts)[:-1])):
                worked_on = np.concatenate([[], *map(np.ravel, outcome.arguments[rank]["work"].given)])
                if not same(worked_on, share):
                    cause = "every rank, the root too, calls `work` once, on the array that `Scatterv` has filled."
                    if len(worked_on) == len(np.array_split(numbers, len(counts))[rank]) != len(share):
                        cause = "those are even shares. Cut the numbers as `counts` says."
                    case = {"numbers": numbers, "counts": counts}
                    raise mismatch(f"rank {rank} does not give its share to `work`.", case, share, worked_on, cause)
            mistakes = {
                "it gathers the shares themselves. Gather what `work` returns.": numbers,
                "that is the root's own share. Gather everyone's.": np.square(numbers[: counts[0]]),
            }
            cause = "`Gatherv` needs the same `counts` as `Scatterv`, and an array with room for all the numbers."
            case = {"numbers": numbers, "counts": counts}
            compare(outcome.values[0], np.square(numbers), case, mistakes=mistakes, otherwise=cause)
            if not same(outcome.values[0], np.square(numbers), rtol=1e-12):
                raise Wrong("the results are right to only about 7 digits. Keep every array as `float64`.")
            if missing := {"Scatterv", "Gatherv"} - set(outcome.logs[0].uncounted):
                raise Wrong(f"the result is right, but it does not use `comm.{max(missing)}`, with its capital letter.")
    return "1 to 4 ranks, with uneven and empty shares"
