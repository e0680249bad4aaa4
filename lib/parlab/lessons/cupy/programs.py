"""Running an answer that is a host function: for its result, and for the calls that it makes of the device."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from parlab._types import Answer
from parlab.gpu import estimate_program, to_host, xp
from parlab.gpu.model.summary import ProgramEstimate
from parlab.gpu.watching import UNSEEN
from parlab.simt.calls import unannounced
from parlab.teaching.cases import Case, call_with
from parlab.teaching.checker import CannotTell, Wrong
from parlab.teaching.time_pictures import program_timeline


def run(answer: Answer, case: Case, *, on_host: Collection[str] = ()) -> np.ndarray:
    """Return the result, as a NumPy array. The case's arrays go to the device first, except those named `on_host`.

    If any is `on_host`, the result must be there too. Otherwise it must be on the device.
    """
    arguments = _arguments(case, on_host)
    result = _fetch(_call(answer, arguments, case), bool(on_host))
    _refuse_changes(case, arguments)
    return result


def model(answer: Answer, case: Case, *, on_host: Collection[str] = ()) -> tuple[np.ndarray, ProgramEstimate]:
    """Return the result, as `run` does, and the estimate. An answer whose kernels were only sampled is run again."""
    results = []

    def program(*arguments: object) -> None:
        result = _call(answer, arguments, case)
        with unannounced():
            results.append(_fetch(result, bool(on_host)))

    estimate = estimate_program(program, *_arguments(case, on_host))
    if UNSEEN in estimate.untimed:  # it may have been a copy, which the checks count
        raise CannotTell(f"it makes {UNSEEN}. Write `cp.asarray(...)` and so on in full.")
    return run(answer, case, on_host=on_host) if estimate.guessed else results[0], estimate


def _arguments(case: Case, on_host: Collection[str]) -> list:
    return [
        (np if name in on_host else xp).array(value) if isinstance(value, np.ndarray) else value
        for name, value in case.items()
    ]


def _call(answer: Answer, arguments: Collection[object], case: Case) -> object:
    if hasattr(answer, "py_func"):
        raise Wrong("this function runs on the host, so it takes no `@cuda.jit`.")
    return call_with(answer, dict(zip(case, arguments)), case)


def _fetch(result: Any, on_host: bool) -> np.ndarray:
    if result is None:
        raise Wrong("the function returns nothing. Is a `return` missing?")
    if on_host and not isinstance(result, np.ndarray):
        raise Wrong("the result should be a NumPy array. `.get()` turns a CuPy array into one.")
    if not on_host and not isinstance(result, xp.ndarray):
        raise Wrong("the result should be a CuPy array. Compute it on the device, and leave it there.")
    return to_host(result)


def _refuse_changes(case: Case, arguments: list) -> None:
    for (name, before), after in zip(case.items(), arguments):
        if isinstance(before, np.ndarray) and not np.array_equal(to_host(after), before):
            raise Wrong(f"it changes `{name}`. An operation such as `+=` or `/=` writes into the caller's array.")


def refuse_untimed(program: ProgramEstimate) -> None:
    if program.untimed:
        raise CannotTell(f"the time model knows nothing of {', '.join(program.untimed)}. Try another way.")


@contextmanager
def showing(program: ProgramEstimate) -> Iterator[None]:
    """Give a verdict of "wrong" the answer's timeline."""
    try:
        yield
    except Wrong as wrong:
        if program.seconds:
            wrong.picture = program_timeline({"yours": program}, title="Where the time of your answer goes")
        raise
