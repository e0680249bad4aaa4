"""Checks and hints for lesson 02, One fast core."""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from parlab._types import Answer
from parlab.lessons.one_fast_core import answers
from parlab.teaching.cases import Case, attempt, compare, expect_each, likely_mistake, mismatch, same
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
def _typical_seconds(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    jobs = [[50.0, 2.0, 9.0, 1.0]] + [[50.0, *rng.uniform(1, 9, n).round(2).tolist()] for n in (1, 2, 4, 5, 7, 10)]
    cases = [{"repeats": len(job) - 1, "seconds that each call takes": np.array(job)} for job in jobs]

    def timed(repeats: int, durations: np.ndarray) -> object:
        job = _PretendJob(durations.tolist())
        seconds = answer(job.run, repeats, job.clock)
        if job.calls != len(durations):
            cause = "write `run()`, with brackets, once to warm up and then `repeats` more times."
            raise mismatch("`run` was called the wrong number of times.", case, len(durations), job.calls, cause)
        return seconds

    for case, job in zip(cases, jobs):
        actual, expected = timed(len(job) - 1, np.array(job)), np.median(job[1:])
        if not same(actual, expected):
            rule = "a duration is `clock()` just after a call minus `clock()` just before it. Return their median."
            if isinstance(actual, float) and 0 <= actual < 0.5:
                rule = f"reading the real clock, or not calling `run()` between the readings. {rule.capitalize()}"
            compare(actual, expected, case, otherwise=likely_mistake(timed, cases, _TIMER_MISTAKES) or rule)
    return f"{len(cases)} cases"


_TIMER_MISTAKES: dict[str, Answer] = {  # of n repeats, where t[0] is the warm-up
    "taking the mean, which one slow run drags up. Take the median.": lambda n, t: t[1:].mean(),
    "counting the warm-up call.": lambda n, t: np.median(t),
    "taking the fastest run, not the median.": lambda n, t: t[1:].min(),
    "reading the start time only once. Read it before every call.": lambda n, t: np.median(t[1:].cumsum()),
    "subtracting the wrong way round. A duration is the end minus the start.": lambda n, t: -np.median(t[1:]),
    "taking the middle of a list that is not sorted. `np.median` sorts it.": lambda n, t: t[1:][n // 2],
    "taking one middle value. The median of an even number is the mean of two.": lambda n, t: np.sort(t[1:])[n // 2],
}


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


def _draw(*case: Any, summed: bool = True, scaled: bool = True) -> Any:
    """Return the topic that should be drawn, or None if there is none. The options make two common mistakes."""
    doc_row, word_row, totals, alpha, beta, n_words, u, _ = case
    weights = (doc_row + alpha) * (word_row + beta) / (totals + n_words * beta)
    passed = (weights.cumsum() if summed else weights) > u * (weights.sum() if scaled else 1)
    return int(passed.argmax()) if passed.any() else None


def _or_last(*case: Any, **options: bool) -> int:
    topic = _draw(*case, **options)
    return len(case[0]) - 1 if topic is None else topic


_UNSCALED = "comparing the running sums with `u` alone. Multiply it by the total"
_UNSUMMED = "comparing single weights with `u` times the total. Compare their running sums"
_DRAW_MISTAKES: dict[str, Answer] = {
    "stopping one topic too late.": lambda *case: _draw(*case) + 1,
    "stopping one topic too early.": lambda *case: _draw(*case) - 1,
    "leaving `n_words` out of the denominator.": lambda *case: _draw(*case[:5], 1, *case[6:]),
    "using the number of topics for V, which is `n_words`.": lambda *case: _draw(*case[:5], len(case[0]), *case[6:]),
    "swapping `alpha` and `beta`.": lambda *case: _draw(*case[:3], case[4], case[3], *case[5:]),
    "picking before the total is known. Finish the first loop, and then start a second.": lambda *case: 0,
    f"{_UNSCALED}.": partial(_or_last, scaled=False),
    f"{_UNSCALED} first.": partial(_draw, scaled=False),
    f"{_UNSUMMED}.": partial(_or_last, summed=False),
    f"{_UNSUMMED} instead.": partial(_draw, summed=False),
}


@exercise(
    "draw_with_loops",
    hints=[
        "You need the total before you can pick, so use two loops over the topics, one after the other.",
        "In the first loop, add topic k's weight to a total that starts at 0.0, and save that total in `scratch[k]`.",
        "In the second, return the first k for which `scratch[k] > u * total`. The last topic is K - 1.",
    ],
)
def _draw_with_loops(answer: Answer) -> str:
    if not isinstance(answer, Dispatcher):
        raise Wrong("it is not compiled. Keep the `@njit` line above the function.")
    cases = list(_draw_cases())
    for case in cases:
        (topic, after), expected = attempt(answer, case), _draw(*case.values())
        for name in "doc_row", "word_row", "topic_total":
            cause = "writing to the counts. Only `scratch` is yours to overwrite."
            compare(after[name], case[name], case, what=f"`{name}` after the call", otherwise=cause)
        if not isinstance(topic, int) or topic != expected:
            cause = likely_mistake(answer, cases, _DRAW_MISTAKES) or (
                "the running sums must start from zero (`scratch` holds old values), and use the whole weight."
                if isinstance(topic, int)
                else "returning a weight or nothing, where the topic's index is wanted."
            )
            raise mismatch("it drew the wrong topic.", case, expected, topic, cause)
    for u in 0.125, 0.5:  # exactly on the first case's running sums, 1 and 4 out of 8
        case = {**cases[0], "u": u}
        cause = 'a running sum that only equals `u` times the total is not enough. Use `>`, or `side="right"`.'
        compare(attempt(answer, case)[0], _draw(*case.values()), case, what="the topic", otherwise=cause)
    # Every array or list that compiled code makes comes from one of these functions of Numba's runtime.
    if any(re.search(r"call .*@NRT_MemInfo_(alloc|new)", code) for code in answer.inspect_llvm().values()):
        raise Wrong(
            "the topics are right, but it makes a new array or list, and the budget is none.\n"
            "  Likely cause: arithmetic on a whole array, `np.cumsum` or `np.zeros`. Work on one number at a time."
        )
    return f"{len(cases)} cases, with no new array"


def _lines(start: int, stride: int, count: int) -> set[int]:
    return {(start + i * stride) // 64 for i in range(count)}


@exercise(
    "lines_touched",
    hints=[
        "Value i is at byte `start + i * stride`. Which line holds that byte?",
        "Byte b is in line `b // 64`. Put the line of every value in a set, and count what is in it.",
    ],
)
def _lines_touched(answer: Answer) -> str:
    reads = [(0, 4, 20), (60, 4, 2), (0, 400, 3), (60, 0, 40), (128, 4, 16), (0, 64, 1), (32, 48, 7)]
    reads += (np.random.default_rng(0).integers(1, 40, (20, 3)) * [4, 4, 1]).tolist()
    partly = "A line counts even if only part of it is read, and a long stride jumps over some."
    mistakes: dict[str, Answer] = {
        "counting the lines that a long stride jumps over.": lambda a, s, n: (a + s * (n - 1)) // 64 - a // 64 + 1,
        "ignoring `start`: a read can begin in the middle of a line.": lambda a, s, n: len(_lines(0, s, n)),
        "counting a line again for each value in it.": lambda a, s, n: n,
        "dividing with `/`. The line of byte b is `b // 64`.": lambda a, s, n: n if s else 1,
        "`% 64` is the place within a line. The line is `b // 64`.": lambda a, s, n: len(
            {i * s % 64 for i in range(n)}
        ),
        "returning the lines, not their number.": _lines,
        "reading one value too many: i runs from 0 to `count - 1`.": lambda a, s, n: len(_lines(a, s, n + 1)),
        f"dividing the bytes by 64. {partly}": lambda a, s, n: s * n // 64,
        f"dividing the bytes by 64 and rounding up. {partly}": lambda a, s, n: math.ceil(s * n / 64),
    }
    cases = [dict(zip(("start", "stride", "count"), read)) for read in reads]
    otherwise = "byte b is in line `b // 64`, and each line counts once."
    return expect_each(answer, cases, lambda *read: len(_lines(*read)), mistakes, otherwise)


@exercise(
    "perplexity_from",
    hints=[
        "The logarithm of a product is the sum of the logarithms, and a sum stays a comfortable size.",
        "The logarithm of the perplexity is minus the mean of `np.log(probabilities)`. Undo it with `np.exp`.",
    ],
    library=[answers.perplexity],
)
def _perplexity_from(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    cases = [np.array([0.5, 0.125]), np.array([1.0]), *(10 ** rng.uniform(-5, -1, n) for n in (1, 3, 33, 5000))]
    right, underflow = answers.perplexity, "the product of thousands of probabilities becomes 0. Add logarithms"
    mistakes = {
        "averaging the probabilities themselves. Average their logarithms.": lambda p: 1 / p.mean(),
        "a missing minus sign.": lambda p: 1 / right(p),
        "stopping at the logarithm of the perplexity.": lambda p: np.log(right(p)),
        "mixing logarithms of two bases. `np.exp` undoes `np.log`, not `np.log2`.": lambda p: (
            right(p) ** (1 / np.log(2))
        ),
        "mixing logarithms of two bases. `np.exp` undoes `np.log`, not `np.log10`.": lambda p: (
            right(p) ** np.log10(np.e)
        ),
        "the power needs brackets: `** (-1 / n)`.": lambda p: 1 / p.prod() / len(p),
        "adding the logarithms without dividing by their number.": lambda p: 1 / p.prod(),
        f"{underflow}.": lambda p: p.prod() ** (-1 / len(p)),
        f"{underflow} instead.": lambda p: float(p.prod()) ** (-1 / len(p)),
    }
    otherwise = "the perplexity's logarithm is minus the mean of the probabilities' logarithms."
    return expect_each(answer, [{"probabilities": p} for p in cases], right, mistakes, otherwise)


@exercise(
    "whole_job_speedup",
    hints=[
        "Work in seconds, not in speed-ups. How long does each stage take afterwards?",
        "The new times are `seconds / factors`. Divide the old total by the new total.",
    ],
    library=[answers.speedup],
)
def _whole_job_speedup(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    jobs = [(np.array([10.0, 90.0]), np.array([1.0, 9.0]))]
    jobs += [(rng.uniform(1, 50, n).round(), rng.uniform(0.5, 20, n).round(1)) for n in (1, 2, 2, 3, 5, 9)]
    jobs[2] = np.array([10, 90]), np.array([3, 16])  # whole numbers, as in the text, that do not divide
    mistakes = {
        "dividing the new time by the old. A speed-up is old over new.": lambda s, f: (s / f).sum() / s.sum(),
        "rounding the new times down. Divide with `/`.": lambda s, f: s.sum() / (s // f).sum(),
        "storing the new times in an array of whole numbers, which rounds them down.": lambda s, f: (
            s.sum() / (s / f).astype(s.dtype).sum()
        ),
        "returning the new time, not the speed-up.": lambda s, f: (s / f).sum(),
        "multiplying each time by its factor. A faster stage takes less time.": lambda s, f: s.sum() / (s * f).sum(),
        "averaging the factors. Times add up; speed-ups do not.": lambda s, f: np.average(f, weights=s),
        "averaging the factors, whatever each stage's time.": lambda s, f: f.mean(),
        "adding up the factors. Divide each stage's time by its own.": lambda s, f: f.sum(),
        "giving each stage's speed-up. Add up the times before you divide.": lambda s, f: f,
    }
    otherwise = "any stage may have any factor. Divide the old total time by the new total time."
    return expect_each(answer, [{"seconds": s, "factors": f} for s, f in jobs], answers.speedup, mistakes, otherwise)
