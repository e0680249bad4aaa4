"""Building blocks for checks: run an answer on one case, and report a difference in a way that helps."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from parlab.teaching.checker import Wrong
from parlab.teaching.checking.explain import explain_error

Case = Mapping[str, Any]  # the arguments by name, in order
Mistakes = Mapping[str, Any]  # each likely cause of a wrong result, with the value that this mistake gives


def attempt(function: Callable[..., Any], case: Case) -> tuple[Any, dict[str, Any]]:
    """Call an answer on a copy of `case`. Return its result, and the arguments as it left them."""
    arguments = deepcopy(dict(case))
    try:
        return function(*arguments.values()), arguments
    except Wrong:
        raise
    except (Exception, SystemExit) as error:
        raise Wrong(f"{explain_error(error, function)}\n  Case:     {describe(case)}") from error


def compare(
    actual: Any,
    expected: Any,
    case: Case,
    *,
    mistakes: Mapping[str, Any] | None = None,
    otherwise: str = "",
    what: str = "the result",
    rtol: float = 1e-6,
) -> None:
    """Raise `Wrong` unless the numbers agree.

    `mistakes` maps a likely cause to the value that this mistake gives; `otherwise` is said if none matches.
    """
    if same(actual, expected, rtol):
        return
    causes = [cause for cause, value in (mistakes or {}).items() if same(actual, value, rtol)]
    if actual is None:
        causes.append("the function returns nothing. Is a `return` missing?")
    elif (numbers := _numbers(actual)) is not None and numbers.shape != np.shape(expected):
        causes.append(f"its shape is {numbers.shape}, and should be {np.shape(expected)}.")
    raise mismatch(f"{what} is not what it should be.", case, expected, actual, causes[0] if causes else otherwise)


def expect(function: Callable[..., Any], case: Case, expected: Any, **options: Any) -> None:
    """Check an answer that returns `expected` and leaves its arguments alone. Options are `compare`'s."""
    actual, after = attempt(function, case)
    compare(actual, expected, case, **options)
    for name, value in case.items():
        if _numbers(value) is not None:
            cause = "an in-place operation such as `+=` or `/=` on an argument. Work on a copy."
            compare(after[name], value, case, what=f"`{name}` after the call", otherwise=cause, rtol=0)


def mismatch(headline: str, case: Case, expected: Any, actual: Any, cause: str = "") -> Wrong:
    """Return the standard report: the case, expected against actual, and the likely cause."""
    lines = [headline, f"Case:     {describe(case)}", f"Expected: {show(expected)}", f"Yours:    {show(actual)}"]
    return Wrong("\n  ".join(lines + [f"Likely cause: {cause}"] * bool(cause)))


def same(actual: Any, expected: Any, rtol: float = 1e-6) -> bool:
    """Whether two numbers, or arrays or lists of them, have one shape and agree to within `rtol`."""
    ours, theirs = _numbers(expected), _numbers(actual)
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return False
    if ours.dtype.kind in "biu" and theirs.dtype.kind in "biu":
        return bool(np.array_equal(theirs, ours))
    return bool(np.allclose(theirs, ours, rtol=rtol, atol=rtol * 1e-6))


def describe(case: Case) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in case.items())


def show(value: Any) -> str:
    """Return a value on one short line."""
    numbers = _numbers(value)
    if numbers is None:
        text = value if isinstance(value, str) else repr(value)
    else:
        digits: Any = {"float_kind": lambda x: f"{x:.6g}", "int_kind": str}
        text = np.array2string(numbers, separator=", ", threshold=24, formatter=digits)
    text = " ".join(text.split())
    return text if len(text) <= 300 else text[:297] + "..."


def _numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):  # ragged
        return None
    return array if array.dtype.kind in "biuf" else None
