"""Checks and hints for lesson 02, One fast core."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba.extending import is_jitted

from parlab.lessons.one_fast_core import answers
from parlab.teaching.cases import Case, attempt, compare, expect, mismatch
from parlab.teaching.checker import Wrong, exercise


class _PretendJob:
    """A job whose calls take the given times on a clock of its own."""

    def __init__(self, durations: list[float]) -> None:
        self.durations, self.calls, self.now = durations, 0, 1000.0

    def run(self) -> None:
        self.now += self.durations[min(self.calls, len(self.durations) - 1)]
        self.calls += 1

    def clock(self) -> float:
        return self.now


@exercise(
    "typical_seconds",
    hints=[
        "The duration of one call is `clock()` after it minus `clock()` before it.",
        "Call `run()` once before your loop. In the loop, add each duration to a list; `np.median` does the rest.",
    ],
)
def _typical_seconds(answer: Callable[..., Any]) -> str:
    rng = np.random.default_rng(0)
    jobs = [[50.0, 2.0, 9.0, 1.0]] + [[50.0, *rng.uniform(1, 9, n).round(2).tolist()] for n in (1, 2, 4, 5, 7, 10)]
    for durations in jobs:
        _check_timer(answer, durations)
    return f"{len(jobs)} cases"


def _check_timer(answer: Callable[..., Any], durations: list[float]) -> None:
    job, timed = _PretendJob(durations), np.array(durations[1:])
    case = {"repeats": len(timed), "seconds that each call takes": durations}
    actual = answer(job.run, len(timed), job.clock)
    if job.calls != len(durations):
        cause = "write `run()`, with brackets, once to warm up and then `repeats` more times."
        raise mismatch("`run` was called the wrong number of times.", case, len(durations), job.calls, cause)
    mistakes = {
        "taking the mean, which one slow run drags up. Take the median.": timed.mean(),
        "counting the warm-up call.": np.median(durations),
        "taking the fastest run, not the median.": timed.min(),
        "reading the start time only once. Read it before every call.": np.median(timed.cumsum()),
        "taking one middle value. The median of an even number is the mean of two.": np.sort(timed)[len(timed) // 2],
    }
    otherwise = "each duration should be `clock()` just after a call minus `clock()` just before it."
    compare(actual, np.median(timed), case, mistakes=mistakes, otherwise=otherwise)


def _draw_cases() -> Iterator[Case]:
    names = "doc_row", "word_row", "topic_total", "alpha", "beta", "n_words", "u", "scratch"
    by_hand = np.array([0, 2, 3]), np.array([1, 1, 1]), np.array([1, 1, 1]), 1.0, 1.0, 1  # weights 1, 3 and 4
    for u in 0.3, 0.0, 0.9:
        yield dict(zip(names, (*by_hand, u, np.full(3, 7.0))))
    rng = np.random.default_rng(0)
    for n_topics in 1, 2, 5, 33, 100:
        for u in 0.0, 0.999999, *rng.random(18).round(4).tolist():
            doc_row, word_row = rng.integers(4, size=(2, n_topics))
            totals = doc_row + word_row + rng.integers(40, size=n_topics)
            priors = float(rng.choice([0.1, 0.7])), float(rng.choice([0.01, 0.3])), int(rng.integers(2, 200))
            yield dict(zip(names, (doc_row, word_row, totals, *priors, u, np.full(n_topics, 7.0))))


def _topic(case: Case, **changes: Any) -> int:
    """Return the topic that should be drawn, or the one drawn with some arguments misread."""
    doc_row, word_row, totals, alpha, beta, n_words, u, _ = {**case, **changes}.values()
    running = np.cumsum((doc_row + alpha) * (word_row + beta) / (totals + n_words * beta))
    return int(np.searchsorted(running, u * running[-1], side="right"))


@exercise(
    "draw_with_loops",
    hints=[
        "You need the total before you can pick, so use two loops over the topics, one after the other.",
        "In the first loop, add topic k's weight to a total that starts at 0.0, and save that total in `scratch[k]`.",
        "In the second, return the first k for which `scratch[k] > u * total`. The last topic is K - 1.",
    ],
)
def _draw_with_loops(answer: Any) -> str:
    if not is_jitted(answer):
        raise Wrong("it is not compiled. Keep the `@njit` line above the function.")
    cases = list(_draw_cases())
    drawn = []
    for case in cases:
        topic, after = attempt(answer, case)
        if not isinstance(topic, int):
            cause = "returning a weight or nothing, where the topic's index is wanted."
            raise mismatch("the result is not a whole number.", case, _topic(case), topic, cause)
        for name in "doc_row", "word_row", "topic_total":
            cause = "writing to the counts. Only `scratch` is yours to overwrite."
            compare(after[name], case[name], case, what=f"`{name}` after the call", otherwise=cause)
        drawn.append(topic)
    for case, topic in zip(cases, drawn):
        if topic != _topic(case):
            raise mismatch("it drew the wrong topic.", case, _topic(case), topic, _why_wrong_topic(cases, drawn))
    # Every array or list that compiled code makes comes from one of these functions of Numba's runtime.
    if any(re.search(r"call .*@NRT_MemInfo_(alloc|new)", code) for code in answer.inspect_llvm().values()):
        raise Wrong(
            "the topics are right, but it makes a new array or list, and the budget is none.\n"
            "  Likely cause: arithmetic on a whole array, `np.cumsum` or `np.zeros`. Work on one number at a time."
        )
    return f"{len(cases)} cases, with no new array"


def _why_wrong_topic(cases: list[Case], drawn: list[int]) -> str:
    """Name a mistake only if it explains every draw: with a few topics, one draw matches by chance."""
    mistakes: dict[str, Callable[[Case], int]] = {
        "stopping one topic too late.": lambda case: _topic(case) + 1,
        "stopping one topic too early.": lambda case: _topic(case) - 1,
        "leaving `n_words` out of the denominator.": lambda case: _topic(case, n_words=1),
        "using the number of topics for V, which is `n_words`.": lambda case: _topic(
            case, n_words=len(case["scratch"])
        ),
        "swapping `alpha` and `beta`.": lambda case: _topic(case, alpha=case["beta"], beta=case["alpha"]),
    }
    for cause, mistaken in mistakes.items():
        if drawn == [mistaken(case) for case in cases]:
            return cause
    return (
        "the running sums must start from zero (`scratch` holds old values), use the whole weight, "
        "and be compared with `u` times the total."
    )


@exercise(
    "lines_touched",
    hints=[
        "Value i is at byte `start + i * stride`. Which line holds that byte?",
        "Byte b is in line `b // 64`. Put the line of every value in a set, and count what is in it.",
    ],
)
def _lines_touched(answer: Callable[..., Any]) -> str:
    reads = [(0, 4, 20), (60, 4, 2), (0, 400, 3), (8, 0, 5), (128, 4, 16), (0, 64, 1), (32, 48, 7)]
    reads += (np.random.default_rng(0).integers(1, 40, (20, 3)) * [4, 4, 1]).tolist()
    for start, stride, count in reads:
        addresses = start + stride * np.arange(count)
        mistakes = {
            "counting the lines that a long stride jumps over.": addresses[-1] // 64 - start // 64 + 1,
            "ignoring `start`: a read can begin in the middle of a line.": len(set((addresses - start) // 64)),
            "counting a line again for each value in it.": count,
            "dividing the bytes by 64. A line counts even if only part of it is read.": stride * count // 64,
        }
        case = {"start": start, "stride": stride, "count": count}
        otherwise = "byte b is in line `b // 64`, and each line counts once."
        expect(answer, case, len(set(addresses // 64)), mistakes=mistakes, otherwise=otherwise)
    return f"{len(reads)} cases"


@exercise(
    "perplexity_from",
    hints=[
        "The logarithm of a product is the sum of the logarithms, and a sum stays a comfortable size.",
        "The logarithm of the perplexity is minus the mean of `np.log(probabilities)`. Undo it with `np.exp`.",
    ],
    library=[answers.perplexity],
)
def _perplexity_from(answer: Callable[..., Any]) -> str:
    rng = np.random.default_rng(0)
    cases = [np.array([0.5, 0.125]), np.array([1.0]), *(10 ** rng.uniform(-5, -1, n) for n in (1, 3, 33, 5000))]
    for probabilities in cases:
        surprise = -np.log(probabilities).mean()
        mistakes = {
            "averaging the probabilities themselves. Average their logarithms.": 1 / probabilities.mean(),
            "a missing minus sign.": np.exp(-surprise),
            "stopping at the logarithm of the perplexity.": surprise,
            "mixing logarithms of two bases. `np.exp` undoes `np.log`.": np.exp(surprise / np.log(2)),
            "the product became 0, or its inverse too large for a float. Add logarithms instead.": np.inf,
        }
        otherwise = "a missing power of -1/N, where N is the number of tokens."
        with np.errstate(all="ignore"):  # the verdict explains an underflow better than NumPy's warning does
            expect(answer, {"probabilities": probabilities}, np.exp(surprise), mistakes=mistakes, otherwise=otherwise)
    return f"{len(cases)} cases"


@exercise(
    "whole_job_speedup",
    hints=[
        "Work in seconds, not in speed-ups. How long does each stage take afterwards?",
        "The new times are `seconds / factors`. Divide the old total by the new total.",
    ],
    library=[answers.speedup],
)
def _whole_job_speedup(answer: Callable[..., Any]) -> str:
    rng = np.random.default_rng(0)
    jobs = [(np.array([10.0, 90.0]), np.array([1.0, 9.0]))]
    jobs += [(rng.uniform(1, 50, n).round(), rng.uniform(0.5, 20, n).round(1)) for n in (1, 2, 2, 3, 5, 9)]
    for seconds, factors in jobs:
        before, after = seconds.sum(), (seconds / factors).sum()
        mistakes = {
            "dividing the new time by the old. A speed-up is old over new.": after / before,
            "returning the new time, not the speed-up.": after,
            "averaging the factors. Times add up; speed-ups do not.": np.average(factors, weights=seconds),
            "averaging the factors, whatever each stage's time.": factors.mean(),
        }
        otherwise = "any stage may have any factor. Divide the old total time by the new total time."
        case = {"seconds": seconds, "factors": factors}
        expect(answer, case, before / after, mistakes=mistakes, otherwise=otherwise)
    return f"{len(jobs)} cases"
