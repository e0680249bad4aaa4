"""Name the mistake in a wrong answer by comparing it with known mistakes on every case: one case matches by chance."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from parlab.teaching.cases import Case, expect, mismatch, same
from parlab.teaching.checker import Wrong

Function = Callable[..., Any]


def expect_each(
    answer: Function, cases: Sequence[Case], right: Function, mistakes: Mapping[str, Function], otherwise: str
) -> str:
    """Check that `answer` agrees with `right` on every case. `mistakes` maps a cause to a function that makes it."""
    with np.errstate(all="ignore"):  # the verdict explains an underflow better than NumPy's warning does
        for case in cases:
            expected = right(*case.values())
            try:
                expect(answer, case, expected, otherwise=otherwise)
            except Wrong as wrong:
                actual, cause = _outcome(answer, case), likely_mistake(answer, cases, mistakes)
                if not cause or same(actual, expected):
                    raise
                if isinstance(actual, Exception):
                    headline = str(wrong).partition("\n")[0]
                    raise Wrong(f"{headline}\n  Likely cause: {cause}") from actual
                raise mismatch("the result is not what it should be.", case, expected, actual, cause) from None
    return f"{len(cases)} cases"


def likely_mistake(answer: Function, cases: Sequence[Case], mistakes: Mapping[str, Function]) -> str:
    """Return the cause of the first mistake that behaves as `answer` does on all the cases, or ""."""
    outcomes = [_outcome(answer, case) for case in cases]
    for cause, mistaken in mistakes.items():
        if all(_alike(outcome, _outcome(mistaken, case)) for outcome, case in zip(outcomes, cases)):
            return cause
    return ""


def _outcome(function: Function, case: Case) -> Any:
    try:
        return function(*deepcopy(dict(case)).values())
    except (Exception, SystemExit) as error:
        return error


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, Exception | None):
        return type(first) is type(second)
    return same(first, second) or (isinstance(first, str | set) and type(first) is type(second) and first == second)
