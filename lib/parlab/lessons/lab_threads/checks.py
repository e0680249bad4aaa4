"""The check of lab 04b: correctness and races in forced orders, and then a modelled time and a tier."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from parlab import machine
from parlab._types import Answer
from parlab.lessons.lab_threads.experiments import CORES, label_and_sum, timed_problem, yardstick
from parlab.teaching.cases import compare
from parlab.teaching.checker import Passed, Wrong, exercise
from parlab.teaching.checking.tiers import Tiers
from parlab.teaching.guard import as_written
from parlab.teaching.scaling import timeline
from parlab.teaching.shared import kmeans
from parlab.teaching.threads import CoreModel, on_cores
from parlab.teaching.threads.checking import Outcome, interleavings
from parlab.teaching.threads.model import timed_once
from parlab.timing import format_seconds, measure

TIERS = Tiers(good=1.0, excellent=0.31, quantity="cost on 8 cores (modelled), in yardsticks", format="{:.2f}".format)


@exercise(
    "kmeans_on_threads",
    hints=[
        "To get it working: cut the points into `workers` shards, let a pool find each shard's labels with the serial "
        "program's NumPy, and move the centres on the main thread.",
        "For good, shorten the span: let each worker also return its shard's sums and counts for every centre. The "
        "main thread then only adds up a few small tables.",
        "For good, cut the work: NumPy makes and reads a large temporary array for every centre. One "
        "`@njit(nogil=True)` loop can label a point and add it to the sums while it is still in the cache.",
        "For excellent: the loop over the features adds one number at a time, since the order of adding floats "
        "matters. `fastmath=True` lets it add several at once. Keep that sum in float32, and start the threads once.",
    ],
    library=[kmeans.reference, label_and_sum],
    seconds=40,
)
def _kmeans_on_threads(answer: Answer) -> Passed:
    problems = kmeans.problems()
    for problem, workers in zip(problems, [2, 3, 8, 1, 4, 3, 8], strict=True):
        for outcome in interleavings(answer, {**problem.case, "workers": workers}):
            outcome.require_no_race()
            _verify(answer, problem, outcome)
            for name in "points", "centres":
                cause = "working in place on an argument. Start from a copy."
                after, before = outcome.arguments[name], problem.case[name]
                compare(after, before, outcome.case, what=f"`{name}` after the call", otherwise=cause)
    _require_large_case(answer)
    yardstick(*problems[0].case.values())  # compiles
    run = partial(as_written(answer), *timed_problem(), CORES)
    model = on_cores(run, CORES, repeats=1)
    _require_parallel(model)
    model, unit = _against_yardstick(run, model)
    measured = ""
    if (cores := machine.cores()) > 1:
        seconds = measure(partial(as_written(answer), *timed_problem(), min(cores, CORES)), repeats=1, warmup=0).median
        measured = f"Measured here, in one run with {min(cores, CORES)} workers: {format_seconds(seconds)}."
    summary = f"{len(problems) + 1} cases, with no race in 2 forced orders"
    limit = _limit(model, unit)
    return TIERS.passed(summary, model.seconds / unit, limit, measured=measured, picture=timeline(model))


def _verify(answer: Answer, problem: kmeans.Problem, outcome: Outcome) -> None:
    """Check the result. If it is wrong, try one worker, to tell a fault in k-means from one between the threads."""
    try:
        problem.verify(outcome.result)
    except Wrong:
        problem.verify(next(interleavings(answer, {**problem.case, "workers": 1})).result)
        raise outcome.wrong(
            f"with {problem.about}, it is right on 1 worker but wrong on {outcome.case['workers']}.\n"
            "  Likely cause: a missing barrier, so that one worker reads what another is still changing; shards that "
            "are empty, overlap or miss points; results in finishing order; or a mean of the workers' means."
        ) from None


def _against_yardstick(run: Callable[[], object], first: CoreModel) -> tuple[CoreModel, float]:
    """Time the two in turn, since a shared machine's speed changes by the second. Return the median pair."""
    standard = partial(yardstick, *timed_problem())
    pairs = [(first, timed_once(standard, 1).work)]
    while len(pairs) < min(int(2 / first.work), 7):  # up to two seconds' worth
        if len(pairs) == 3 and len({TIERS.tier(model.seconds / unit) for model, unit in pairs}) == 1:
            break  # the tier is not in doubt
        model, unit = timed_once(run, CORES), timed_once(standard, 1).work
        pairs.append((replace(model, gil=model.work * first.gil / first.work), unit))
    return sorted(pairs, key=lambda pair: pair[0].seconds / pair[1])[len(pairs) // 2]


@cache
def _large_reference() -> tuple[kmeans.Points, kmeans.Labels]:
    return kmeans.reference(*timed_problem(1))


def _require_large_case(answer: Answer) -> None:
    """Try the timed problem with bounds checks. A near tie may go either way there, so a few labels may differ."""
    points, centres, iterations = timed_problem()
    expected_centres, expected_labels = _large_reference()
    moved, labels = answer(points.copy(), centres.copy(), iterations, CORES)
    wrong = np.shape(labels) != (len(points),) or (labels != np.resize(expected_labels, len(points))).mean() > 0.002
    if wrong or not np.allclose(moved, expected_centres, atol=0.01):
        cause = "a race that needs many points, a shard that is left out, or a count that overflows its type."
        raise Wrong(f"the result is wrong on the {len(points):,} points that are timed.\n  Likely cause: {cause}")


def _workers_time(model: CoreModel) -> tuple[float, float]:
    """Return the workers' seconds added up, and the seconds during which at least one of them is working."""
    busy = covered = reached = 0.0
    for thread, start, stop in sorted(model.pieces, key=lambda piece: piece.start):
        if thread:
            busy, covered = busy + stop - start, covered + max(0.0, stop - max(start, reached))
            reached = max(reached, stop)
    return busy, covered


def _require_parallel(model: CoreModel) -> None:
    busy, covered = _workers_time(model)
    if busy < 0.05 * model.work:
        raise Wrong("the result is right, but the main thread does all the work. Share it among `workers` threads.")
    if busy < 1.3 * covered:
        cause = "waiting for each before starting the next, a pool of one thread, or a lock around the slow part."
        raise Wrong(
            f"the result is right, but the threads take turns.\n  Likely cause: {cause}", picture=timeline(model)
        )
    if model.gil > 0.7 * busy:
        cause = "`@njit` without `nogil=True`, or a Python loop over the points."
        raise Wrong(f"the result is right, but the threads hold the GIL, so they take turns.\n  Likely cause: {cause}")


def _limit(model: CoreModel, unit: float) -> str:
    """Name the largest part of the modelled time that could be removed."""
    busy, covered = _workers_time(model)
    serial, waiting = model.span - covered, covered - busy / CORES
    parts = {
        f"the main thread works alone for {serial / model.span:.0%} of the time.": serial,
        f"the work itself, which is {model.work / unit:.1f} times the yardstick's.": (busy - unit) / CORES,
        f"some workers wait for {waiting / model.span:.0%} of the time: to start, or for each other.": waiting,
        "the GIL, which short NumPy calls and Python loops hold.": model.gil if model.limit == "GIL" else 0,
    }
    return max(parts, key=parts.__getitem__)
