"""Checks and hints for lesson 14, data echoing."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from parlab._types import Answer
from parlab.lessons.data_echoing.prefetch_rules import (
    as_stream,
    check_ending,
    check_items,
    check_lead,
    check_patience,
)
from parlab.teaching.cases import expect, mismatch
from parlab.teaching.checker import Wrong, exercise


@exercise(
    "prefetch_stage",
    hints=[
        "Write an inner function `produce` that puts every item into a `Queue(maxsize=depth)`, and then puts `END`.",
        "Start it with `Thread(target=produce, daemon=True).start()`. Don't join it: it must run while you yield.",
        "The generator itself then loops: `item = ready.get()`, stop if `item is END`, and otherwise `yield item`.",
    ],
    library=["parlab.echo.prefetch", "parlab.lessons.data_echoing.stages.prefetched"],
    seconds=15,
)
def _prefetch_stage(answer: Answer) -> str:
    cases: list[tuple[list[object], int]] = [(["a", "b", "c"], 2), ([], 1), ([1, 0, None, "", 2], 1), ([*range(33)], 4)]
    cases.append(([np.zeros(2), np.ones(2)], 2))
    check_patience(answer)
    check_ending(answer)
    for items, depth in cases:
        check_items(answer, items, depth)
    for depth in 1, 5:
        check_lead(answer, depth)
    return f"{len(cases)} cases and an endless stream"


@exercise(
    "starvation_ratio",
    hints=[
        "Each row is (start, end), so `made[:, 1] - made[:, 0]` is how long each batch took to make.",
        "Take the mean duration of each array, not the total: they need not have equally many rows.",
    ],
)
def _starvation_ratio(answer: Answer) -> str:
    rng = np.random.default_rng(14)
    pairs = [(np.array([[0.0, 5], [5, 12], [12, 24]]), np.array([[5.0, 6], [12, 15]]))]
    for rows in (1, 1), (4, 4), (3, 12), (33, 7):
        made, used = (rng.exponential(1, 2 * n).cumsum().reshape(n, 2) for n in rows)
        pairs.append((made, used))
    for made, used in pairs:
        up, down = np.diff(made), np.diff(used)
        ratio, with_gaps = up.mean() / down.mean(), (np.ptp(made) / len(made)) / (np.ptp(used) / len(used))
        mistakes = {
            "the ratio is upside down: R is the time to make a batch over the time to use one.": 1 / ratio,
            "dividing the totals, though the two arrays have different numbers of rows.": up.sum() / down.sum(),
            "averaging the timestamps, not the durations (end - start).": made.mean() / used.mean(),
            "using medians. The slow batches cost time too, so use means.": np.median(up) / np.median(down),
            "counting the gaps between rows, which are spent waiting.": with_gaps,
        }
        expect(answer, {"made": made, "used": used}, ratio, mistakes=mistakes)
    return f"{len(pairs)} cases"


@exercise(
    "repeat_stage",
    hints=[
        "A function that contains `yield` is a generator: it runs only as far as its next `yield` each time.",
        "Use two loops: the outer one over the items, and the inner one over `range(factor)`.",
    ],
    library=["parlab.echo.echo"],
)
def _repeat_stage(answer: Answer) -> str:
    cases: list[tuple[list[object], int]] = [
        (["a", "b", "c"], 2),
        (["a", "b"], 1),
        ([], 3),
        ([7, 7, 0, None, (1, 2)], 5),
    ]
    for items, factor in cases:
        case = {"items": items, "factor": factor}
        expected = [item for item in items for _ in range(factor)]
        actual = list(islice(as_stream(answer(iter(items), factor)), 1000))
        if actual != expected:
            cause = "each item must come `factor` times in a row, one `yield` for each."
            if actual == items * factor:
                cause = "repeating the whole stream. An item's echoes come before the next item."
            elif actual == [item for item in items for _ in range(factor + 1)]:
                cause = "one too many: `factor` counts the first use as well as the echoes."
            elif len(actual) < len(expected) and actual == expected[: len(actual)] and actual:
                cause = "stopping too soon. Any value can be an item, even None or 0."
            raise mismatch("the items are not what they should be.", case, expected, actual, cause)
    for factor in 1, 3:
        _drain(answer, (factor,), lambda given, factor=factor: math.ceil(given / factor), f"with factor={factor}")
    try:
        letters = list(islice(answer("echo", 2), 9))
    except TypeError:
        letters = []
    if letters != list("eecchhoo"):
        cause = "`items` may be a list or a string. `for item in items` takes those, and so does `iter(items)`."
        raise mismatch("it works only on an iterator.", {"items": "'echo'", "factor": 2}, [*"eecchhoo"], letters, cause)
    return f"{len(cases)} cases and an endless stream"


@exercise(
    "echo_speedup",
    hints=[
        "Count time in steps, so that t_down is 1 and t_up is R. What does one fresh batch cost?",
        "The plain pipeline is the case factor = 1. Mind that R can be below 1.",
        "A run's time is its fresh examples times max(R, factor). Divide the plain run's by the echoed run's.",
    ],
)
def _echo_speedup(answer: Answer) -> str:
    rng = np.random.default_rng(14)
    cases: list[tuple[float, ...]] = [(6, 4, 9000, 3000), (2, 8, 9000, 3000), (0.5, 2, 8000, 5000), (3, 1, 700, 700)]
    cases += [(rng.uniform(0.2, 9), int(rng.integers(1, 12)), *rng.integers(100, 9000, 2).tolist()) for _ in range(10)]
    for ratio, factor, plain, echoed in cases:
        saving, cost = plain / echoed, max(ratio, factor)
        expected = saving * max(ratio, 1) / cost
        mistakes = {
            "it is upside down: divide the plain run's time by the echoed run's.": 1 / expected,
            "echoes are free only up to factor = R. Beyond that, a fresh batch costs `factor` steps.": saving,
            "when R is below 1, the plain run waits for the trainer: a batch costs 1, not R.": saving * ratio / cost,
            "adding the two times. The stages overlap, so take the larger.": saving * (ratio + 1) / (ratio + factor),
            "that is the gain in steps per second. Use the numbers of fresh examples.": factor * max(ratio, 1) / cost,
        }
        case = {"R": ratio, "factor": factor, "fresh_plain": plain, "fresh_echoed": echoed}
        expect(answer, case, expected, mistakes=mistakes)
    return f"{len(cases)} cases"


@exercise(
    "shuffle_stage",
    hints=[
        "Append each item to a list. Whenever the list holds `size` items, let one go.",
        "`buffer.pop(rng.integers(len(buffer)))` removes a random item and returns it.",
        "When the loop ends, the list is not empty. Keep popping random items until it is.",
    ],
    library=["parlab.echo.echo", "parlab.lessons.data_echoing.stages.shuffled"],
)
def _shuffle_stage(answer: Answer) -> str:
    def shuffled(items: Sequence[object], size: int, seed: int = 14) -> list[Any]:
        return list(islice(as_stream(answer(iter(items), size, np.random.default_rng(seed))), 2 * len(items) + 10))

    cases = [(list(range(6)), 3), ([1, 1, 2, 2, 0, 0], 2), ([], 4), ([3, 1, 2], 1), (list(range(33)), 50)]
    for items, size in cases:
        if Counter(actual := shuffled(items, size)) != Counter(items):
            cause = "an item that is given out must leave the buffer, and every item must enter it."
            if len(actual) < len(items):
                cause = "items are left in the buffer when the input ends, or are dropped on the way."
            case = {"items": items, "size": size}
            raise mismatch("every item must come out exactly once.", case, "the same items", actual, cause)
    _drain(answer, (8, np.random.default_rng(14)), lambda given: given + 8, "with size=8")
    _require_mixing(shuffled)
    batches = [(np.zeros((2, 3)), np.arange(2)) for _ in range(6)]
    try:
        intact = Counter(map(id, shuffled(batches, 3))) == Counter(map(id, batches))
    except ValueError:
        intact = False
    if not intact:
        raise Wrong(
            "it shuffles numbers, but not batches such as `(pixels, labels)`.\n  Likely cause: `rng.choice` and "
            "`rng.permutation` make an array of the items, and `remove` compares them. Draw a position instead."
        )
    return f"{len(cases) + 2} cases and an endless stream"


def _require_mixing(shuffled: Callable[..., list[int]]) -> None:
    items = [*range(400)]
    actual, case = shuffled(items, 20), {"items": items, "size": 20}
    if actual != shuffled(items, 20):
        raise Wrong(
            "the same `rng` gave two different orders.\n  Likely cause: random numbers that are not from `rng`."
        )
    steps = np.diff(actual)
    if np.mean(abs(steps) == 1) > 0.3 or len(set(steps.tolist())) < 15:
        cause = "the item that leaves must be chosen at random from a full buffer."
        raise mismatch("the items are hardly mixed.", case, "neighbours parted", actual, cause)
    seeds = range(200)  # a fair draw misses one of six outcomes in all of them about once in 10^15
    for size in 2, 5:
        firsts = sorted({int(shuffled(items[:9], size, seed)[0]) for seed in seeds})
        if firsts != items[:size]:
            cause = "each of the `size` items in a full buffer needs a chance, and the choice must come from `rng`."
            if firsts[-1] >= size:
                cause = "the buffer holds more than `size` items. Let one go as soon as it holds `size`."
            headline = f"over {len(seeds)} seeds, the items that can come out first are not the first {size}."
            raise mismatch(headline, {"items": items[:9], "size": size}, items[:size], firsts, cause)
    if len(orders := {tuple(shuffled(items[:3], 5, seed)) for seed in seeds}) < 6:
        cause = "the items that are left at the end must leave in random order too."
        headline = f"over {len(seeds)} seeds, a short stream comes out in too few different orders."
        raise mismatch(headline, {"items": items[:3], "size": 5}, 6, len(orders), cause)


def _drain(answer: Answer, arguments: tuple[object, ...], allowed: Callable[..., int], setting: str) -> None:
    """Take 40 items from a stage over an endless stream. By the nth, it may have read `allowed(n)`."""
    given = 0

    def endless() -> Iterator[int]:
        number = 0
        while (number := number + 1) <= allowed(given + 1):
            yield number
        raise Wrong(
            f"{setting}, it asked for input item {number} before it had given output item {given + 1}.\n"
            "  Likely cause: reading ahead, as a list does. The stream may be endless, so `yield` as you go."
        )

    for _ in islice(as_stream(answer(endless(), *arguments)), 40):
        given += 1
    if given < 40:
        raise Wrong(f"{setting}, it stopped after {given} items of an endless stream.")
