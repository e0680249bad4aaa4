"""Checks and hints for lesson 14, data echoing."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sized
from itertools import islice
from typing import Any

import numpy as np

from parlab._types import Answer
from parlab.teaching.cases import Case, expect, mismatch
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
    for items, depth in cases:
        actual = _collect(answer, items, depth)
        if len(actual) != len(items) or any(ours is not theirs for ours, theirs in zip(items, actual)):
            cause = "one thread must put every item in the queue, in order, and `END` must not be yielded."
            if len(actual) < len(items):
                cause = "stopping too soon. An empty queue, None and 0 don't mean the end: only `item is END` does."
            raise mismatch(
                "the items are not what they should be.", {"items": items, "depth": depth}, items, actual, cause
            )
    for depth in 1, 5:
        _check_lead(answer, depth)
    return f"{len(cases)} cases and an endless stream"


def _slowly(items: list[object]) -> Iterator[object]:
    """Keep the consumer waiting for the first items, as slow storage does."""
    for number, item in enumerate(items):
        if number < 3:
            time.sleep(0.02)
        yield item


def _comes(event: threading.Event, progress: Sized) -> bool:
    """Wait for `event`, and give up once `progress` has stopped growing.

    The patience is counted in naps, not in seconds: a busy machine that holds up the answer stretches the naps too.
    """
    naps, seen = 0, len(progress)
    while naps < 120 and not event.wait(0.01):
        naps, seen = (naps + 1 if len(progress) == seen else 0), len(progress)
    return event.is_set()


def _collect(answer: Answer, items: list[object], depth: int) -> list[object]:
    """Return what the answer yields, taken on a thread of our own so that a wait for ever can be explained."""
    taken: list[object] = []
    errors: list[Exception] = []
    done = threading.Event()

    def consume() -> None:
        try:
            for item in islice(_stream(answer(_slowly(items), depth)), len(items) + 5):
                taken.append(item)
        except Exception as error:
            errors.append(error)
        done.set()

    threading.Thread(target=consume, daemon=True).start()
    finished = _comes(done, taken)
    if errors:
        raise errors[0]
    if not finished:
        cause = "the producer never puts `END`, so `get` waits for an item that will not come."
        if len(taken) < len(items):
            cause = "the producer was not started, or was joined or called directly, and so waits at a full queue."
        raise Wrong(f"it gave {len(taken)} of {len(items)} items, and then went on waiting.\n  Likely cause: {cause}")
    return taken


def _check_lead(answer: Answer, depth: int) -> None:
    """Take one item and pause. Another thread must then fill the queue, and stop when it is full."""
    producers: list[threading.Thread] = []
    queue_full, too_far, over = threading.Event(), threading.Event(), threading.Event()

    def source() -> Iterator[int]:
        while not (over.is_set() or too_far.is_set()):
            producers.append(threading.current_thread())
            if len(producers) > depth:
                queue_full.set()
            if len(producers) > depth + 2:  # one taken, a full queue, and one in the producer's hand
                too_far.set()
            yield len(producers)

    stream = _stream(answer(source(), depth))
    try:
        next(stream)
        if producers[0] is threading.current_thread():
            raise Wrong(
                "the items are made on the consumer's own thread, so nothing overlaps.\n  Likely cause: no thread, "
                "or `target=produce()`, which calls the function at once, in place of `target=produce`."
            )
        if not _comes(queue_full, producers):
            raise Wrong(f"with depth={depth}, it made only {len(producers) - 1} ahead while the consumer paused.")
        if too_far.wait(0.15):
            raise Wrong(
                f"with depth={depth}, it runs further ahead than that, and an endless stream would fill the memory.\n"
                "  Likely cause: a queue with no bound. Use `Queue(maxsize=depth)`."
            )
        if not (producers[0].daemon or producers[0].name.startswith("ThreadPool")):
            raise Wrong("a thread that waits at a full queue would stop Python from exiting. Give it `daemon=True`.")
    finally:
        over.set()
        list(islice(stream, depth + 10))  # lets the producer finish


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
        actual = list(islice(_stream(answer(iter(items), factor)), 1000))
        if actual != expected:
            cause = "each item must come `factor` times in a row, one `yield` for each."
            if actual == items * factor:
                cause = "repeating the whole stream. An item's echoes come before the next item."
            elif actual == [item for item in items for _ in range(factor + 1)]:
                cause = "one too many: `factor` counts the first use as well as the echoes."
            raise mismatch("the items are not what they should be.", case, expected, actual, cause)
    for factor in 1, 3:
        _drain(answer, (factor,), lambda given, factor=factor: math.ceil(given / factor), f"with factor={factor}")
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
    def shuffled(items: list[int], size: int) -> tuple[list[int], Case]:
        stream = _stream(answer(iter(items), size, np.random.default_rng(14)))
        return list(islice(stream, 2 * len(items) + 10)), {"items": items, "size": size}

    cases = [(list(range(6)), 3), ([1, 1, 2, 2, 0, 0], 2), ([], 4), ([3, 1, 2], 1), (list(range(33)), 50)]
    for items, size in cases:
        actual, case = shuffled(items, size)
        if Counter(actual) != Counter(items):
            cause = "an item that is given out must leave the buffer, and every item must enter it."
            if len(actual) < len(items):
                cause = "items are left in the buffer when the input ends."
            raise mismatch("every item must come out exactly once.", case, "the same items", actual, cause)
    _drain(answer, (8, np.random.default_rng(14)), lambda given: given + 8, "with size=8")
    actual, case = shuffled(list(range(400)), 20)
    steps = np.diff(actual)
    if np.mean(abs(steps) == 1) > 0.3 or len(set(steps.tolist())) < 15:
        cause = "the item that leaves must be chosen at random from a full buffer."
        raise mismatch("the items are hardly mixed.", case, "neighbours parted", actual, cause)
    actual, case = shuffled(list(range(30)), 50)
    if np.mean(abs(np.diff(actual)) == 1) > 0.5:
        cause = "the items that are left at the end must leave in random order too."
        raise mismatch("a short stream is not mixed.", case, "a random order", actual, cause)
    return f"{len(cases) + 2} cases and an endless stream"


def _stream(result: object) -> Iterator[Any]:
    if not isinstance(result, Iterable):
        raise Wrong(f"it gave {result!r}, not a stream of items.\n  Likely cause: `return` or `print` for `yield`.")
    return iter(result)


def _drain(answer: Answer, arguments: tuple[object, ...], allowed: Callable[..., int], setting: str) -> None:
    """Take 40 items from a stage over an endless stream. By the nth, it may have read `allowed(n)`."""
    given = 0

    def endless() -> Iterator[int]:
        number = 0
        while (number := number + 1) <= allowed(given + 1):
            yield number
        raise Wrong(
            f"{setting}, it asked for input item {number} before it had given output item {given + 1}.\n"
            "  Likely cause: collecting the input in a list. The stream may be endless, so `yield` as you go."
        )

    for _ in islice(_stream(answer(endless(), *arguments)), 40):
        given += 1
    if given < 40:
        raise Wrong(f"{setting}, it stopped after {given} items of an endless stream.")
