"""Checks and hints for lesson 04, PCGS."""

from collections.abc import Iterable
from itertools import pairwise, product

import numpy as np

from parlab._types import Answer
from parlab.teaching.cases import Case, attempt, expect, expect_each, mismatch, same
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.style import counted
from parlab.teaching.threads.checking import Outcome, Task, interleavings


@exercise(
    "plan_rounds",
    hints=[
        "Try three workers on paper. In round 0, give worker p word group p. Where can they all go next?",
        "If everyone moves on by one group after each round, nobody catches anyone up.",
        "After r moves, worker p is at p + r. The % operator brings it back to 0 when it runs off the end.",
    ],
    library=["parlab.teaching.shared.samplers.rotation"],
)
def _plan_rounds(answer: Answer) -> str:
    sizes = 3, 1, 2, 4, 5, 6, 8, 33
    for workers in sizes:
        case = {"workers": workers}
        plan = _groups(answer, case, (workers, workers), workers, "Wrap round with `% workers`.")
        for r, taken in enumerate(plan):
            if (group := _repeated(taken)) is not None:
                first, second = np.flatnonzero(taken == group)[:2]
                headline = f"in round {r}, workers {first} and {second} both have word group {group}."
                cause = "a rule that suits only some numbers of workers. These two would race on the same rows."
                if len(set(taken)) == 1:
                    cause = "the group must depend on the worker too, or they race on the same rows of word_topic."
                raise mismatch(headline, case, "no group twice in a row of the table", plan, cause)
        for p, visited in enumerate(plan.T):
            if _repeated(visited) is not None:
                missed = np.setdiff1d(np.arange(workers), visited)[0]
                headline = f"worker {p} never gets word group {missed}, so those tokens are never redrawn."
                cause = "a worker must move to a group that it has not had yet in every round."
                raise mismatch(headline, case, "every group once in each column", plan, cause)
    return f"{len(sizes)} numbers of workers"


@exercise(
    "run_rounds",
    hints=[
        "There are `len(plan[0])` workers. Write `work(p)`, which goes through the rounds, and give each p a thread.",
        "Make one `Barrier` for all the workers. Each calls `barrier.wait()` after its cell, in every round.",
        "`Barrier(workers, action=merge_totals)` calls the function once, when the last worker arrives.",
    ],
    library=["parlab.teaching.shared.samplers.in_rounds"],
)
def _run_rounds(answer: Answer) -> str:
    def redraw(p: object = None, group: object = None, *more: object) -> None:
        if more or not all(isinstance(number, int | np.integer) for number in (p, group)):
            raise Wrong("`redraw` takes a worker's number and then one word group: `redraw(p, plan[r][p])`.")

    plans = [[[0, 1], [1, 0]], [[0]], [[0, 1, 2], [2, 0, 1], [1, 2, 0]]]
    plans += [[[(3 * p + r) % 5 for p in range(5)] for r in range(5)]]  # a default pool has five threads on one core
    for plan in plans:
        case = {"redraw": Task(redraw, "a cell"), "merge_totals": Task(lambda: None, "the merge"), "plan": plan}
        for outcome in interleavings(answer, case):
            _require_rounds(outcome, plan)
    return f"{len(plans)} schedules, each in 3 forced orders"


def _require_rounds(outcome: Outcome, plan: list[list[int]]) -> None:
    outcome.require_calls([cell for groups in plan for cell in enumerate(groups)], "redraw")
    cells = {call.arguments: call for call in outcome.calls if call.task is outcome.case["redraw"]}
    rounds = [[cells[cell] for cell in enumerate(groups)] for groups in plan]
    merges = [call for call in outcome.calls if call.task is outcome.case["merge_totals"]]

    def fail(headline: str, cause: str) -> None:
        raise outcome.wrong(f"{headline}\n  Likely cause: {cause}")

    if any(late.precedes(early) for now, then in pairwise(rounds) for early, late in zip(now, then)):
        fail("the rounds are not in the plan's order.", "in round r, worker p has `plan[r][p]`.")
    for r, calls in enumerate(rounds):
        outcome.require_overlap(calls, len(calls))
        for early, late in product(calls, rounds[r + 1] if r + 1 < len(rounds) else []):
            if not early.precedes(late):
                first, second = late.arguments[0], early.arguments[0]
                headline = f"worker {first} can start round {r + 1} while worker {second} is still in round {r}."
                fail(headline, "no barrier between the rounds, or a barrier that not all the workers share.")
    if len(merges) != len(plan):
        cause = "it must run once after each round. Write `action=merge_totals`, with no brackets to call it."
        if len(merges) == len(plan) ** 2:
            cause = "every worker calls it. Only one may, once in each round."
        fail(f"`merge_totals` ran {counted(len(merges), 'time')} in {counted(len(plan), 'round')}.", cause)
    for r, merge in enumerate(merges):
        if not all(call.precedes(merge) for call in rounds[r]):
            fail(f"the totals can be merged before round {r} has ended.", "merging before the barrier, not at it.")
        if not all(merge.precedes(call) for calls in rounds[r + 1 :] for call in calls):
            cause = "one worker merges after the barrier while the others go on. Use `action=`, or wait a second time."
            fail(f"round {r + 1} can start while the totals are being merged.", cause)


@exercise(
    "busy_share",
    hints=[
        "A round lasts as long as its largest entry. How long does the whole sweep last?",
        "Every worker is there for the whole sweep, so the time available is workers x that length.",
        "`work.max(axis=1)` is the length of each round. Divide the total work by the time available.",
    ],
)
def _busy_share(answer: Answer) -> str:
    rng = np.random.default_rng(4)
    shapes = [(1, 1), (1, 4), (5, 1), (3, 7), (7, 3), (4, 4), (33, 33)]
    tables = [np.array([[6, 2], [1, 4], [5, 3]]), np.array([[4, 0, 2], [1, 5, 0], [9, 3, 3]])]
    tables += [rng.integers(1, 100, shape) for shape in shapes]
    for work in tables:
        total, workers, lengths = work.sum(), work.shape[1], work.max(axis=1)
        expected = total / workers / lengths.sum()
        mistakes = {
            "that is the speed-up. Divide it by the number of workers.": expected * workers,
            "that is a percentage. Return a share from 0 to 1.": expected * 100,
            "that is the share spent waiting.": 1 - expected,
            "the maximum is along the wrong axis: a round is a row.": total / workers / work.max(axis=0).sum(),
            "workers wait after every round, not only at the end.": total / workers / work.sum(axis=0).max(),
            "each round has its own length, not that of the largest cell of all.": work.mean() / work.max(),
            "averaging the rounds' shares, though long rounds count for more.": (work.mean(axis=1) / lengths).mean(),
            "`len(work)` is the number of rounds. The workers are the columns.": total / len(work) / lengths.sum(),
        }
        expect(answer, {"work": work}, expected, mistakes=mistakes)
    return f"{len(tables)} cases"


@exercise(
    "deal_evenly",
    hints=[
        "Keep an array of the groups' loads so far. `loads.argmin()` is the lightest group.",
        "`np.argsort(-sizes)` lists the items' positions, largest item first.",
        "Loop over those positions: store the lightest group at that position, and add the size to its load.",
    ],
    library=["parlab.lda.partition._balanced_groups"],
)
def _deal_evenly(answer: Answer) -> str:
    rng = np.random.default_rng(4)
    cases = [(np.array([3, 7, 2, 2, 9]), 2), (np.array([5]), 1), (np.array([4, 0, 9]), 5)]
    cases += [(rng.integers(1, 1000, n), groups) for n, groups in [(7, 3), (20, 4), (33, 5), (101, 7), (300, 32)]]
    cases += [(rng.permutation(5000 // np.arange(1, 501)), groups) for groups in (3, 6)]  # skewed, as words are
    for sizes, n_groups in cases:
        case = {"sizes": sizes, "n_groups": n_groups}
        groups = _groups(answer, case, sizes.shape, n_groups, "Give each item the number of its group, not a load.")
        largest_first = np.argsort(-sizes, kind="stable")
        loads = np.bincount(groups, sizes, n_groups).astype(int)
        target = _greedy_loads(sizes[largest_first], n_groups)
        if loads.max() <= target.max():
            continue
        causes = {
            "the groups are listed in sorted order. Entry i must be the group of `sizes[i]`.": (
                np.bincount(groups, sizes[largest_first], n_groups).max() <= target.max()
            ),
            "dealing in the given order. Take the largest first.": same(np.sort(loads), _greedy_loads(sizes, n_groups)),
            "dealing the smallest first (`np.argsort` sorts upwards), or to each group in turn.": (
                same(np.sort(loads), _greedy_loads(np.sort(sizes), n_groups))
            ),
            "one group got everything. Do you update its load?": loads.max() == sizes.sum(),
            "evening out the number of items, not their sizes.": np.ptp(np.bincount(groups, minlength=n_groups)) <= 1,
        }
        cause = next((text for text, applies in causes.items() if applies), "an item missed the lightest group.")
        headline = f"your heaviest group holds {loads.max():,}, and {target.max():,} is possible. The loads:"
        raise mismatch(headline, case, target, np.sort(loads), cause)
    return f"{len(cases)} cases"


@exercise(
    "worst_staleness",
    hints=[
        "First find the true totals: `before` plus every worker's changes, as in the merge.",
        "`copies - true` has a row for each worker. An error may have either sign.",
        "Divide the absolute errors by the true totals, and only then take the largest.",
    ],
)
def _worst_staleness(answer: Answer) -> str:
    rng = np.random.default_rng(4)
    cases = [(np.array([100, 50]), np.array([[101, 49], [103, 47], [106, 44]]))]
    for workers, n_topics in [(1, 3), (2, 2), (3, 5), (4, 4), (7, 2), (5, 33), (33, 8), (2, 9), (3, 3)]:
        before = rng.integers(1000, 5000, n_topics)
        moves = rng.integers(0, 30, (workers, n_topics))
        cases.append((before, before + moves - np.roll(moves, 1, axis=1)))
    mistakes: dict[str, Answer] = {  # each takes the totals before, the workers' copies and the true totals
        "that is the worker's own change, which it knows. Compare with the merged totals.": (
            lambda before, copies, true: abs(copies - before) / before
        ),
        "comparing with `before`, not with the merged totals.": lambda before, copies, true: (
            abs(copies - before) / true
        ),
        "dividing by `before`, not by the true totals.": lambda before, copies, true: abs(copies - true) / before,
        "that is in tokens. Divide each error by the true total.": lambda before, copies, true: abs(copies - true),
        "that is the mean error, not the largest.": lambda before, copies, true: (abs(copies - true) / true).mean(),
        "a copy can be too high as well as too low. Use `abs`.": lambda before, copies, true: 1 - copies / true,
        "a copy can be too low as well as too high. Use `abs`.": lambda before, copies, true: copies / true - 1,
    }

    def largest(errors: Answer) -> Answer:
        return lambda before, copies: errors(before, copies, before + (copies - before).sum(axis=0)).max()

    return expect_each(
        answer,
        [{"before": before, "copies": copies} for before, copies in cases],
        largest(lambda before, copies, true: abs(copies - true) / true),
        {cause: largest(errors) for cause, errors in mistakes.items()},
        "every error must be divided by its own topic's true total before you take the largest.",
    )


def _groups(answer: Answer, case: Case, shape: tuple[int, ...], n_groups: int, advice: str) -> np.ndarray:
    """Return what the answer gives, if that is an array of this shape that holds group numbers."""
    result, _ = attempt(answer, case)
    wanted = f"shape {shape}, whole numbers from 0 to {n_groups - 1}"
    try:
        groups = np.asarray(result, float)
    except (TypeError, ValueError):
        groups = None
    if groups is None or groups.shape != shape:
        cause = "a `return` is missing." if result is None else "an entry too many or too few, or not an array or list."
        raise mismatch("the result has the wrong shape.", case, wanted, result, cause)
    if not np.isin(groups, np.arange(n_groups)).all():
        raise mismatch(
            "it names a group that does not exist.", case, wanted, result, f"a number out of range. {advice}"
        )
    return groups.astype(int)


def _repeated(groups: np.ndarray) -> int | None:
    counts = np.bincount(groups)
    return int(counts.argmax()) if counts.max() > 1 else None


def _greedy_loads(sizes: Iterable[int], n_groups: int) -> np.ndarray:
    """Return the loads, lightest first, after giving each size in turn to the lightest group."""
    loads = np.zeros(n_groups, int)
    for size in sizes:
        loads[loads.argmin()] += size
    return np.sort(loads)
