"""Recompile a learner's Numba code with bounds checks, so that a bad index raises instead of crashing Python."""

from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from numba import njit
from numba.core.registry import CPUDispatcher


def with_bounds_checks(function: Any) -> Any:
    """Return a twin of `function` in which it and the learner's functions that it calls check every index."""
    twin = _twin(function, {})
    if twin is not function:
        twin.as_written = function
    return twin


def as_written(answer: Any) -> Any:
    """Return the function that the learner wrote, with its own options and speed. Try the twin on a case first."""
    return getattr(answer, "as_written", answer)


def _twin(value: Any, twins: dict[int, Any]) -> Any:
    compiled = isinstance(value, CPUDispatcher)
    plain = value.py_func if compiled else value
    if id(value) in twins:
        return twins[id(value)]
    if not isinstance(plain, FunctionType) or not (compiled or _calls_compiled_code(plain, set())):
        return value
    scope = dict(plain.__globals__)
    cells = tuple(CellType() for _ in plain.__closure__ or ())
    twin: Any = FunctionType(plain.__code__, scope, plain.__name__, plain.__defaults__, cells)
    twin.__kwdefaults__ = plain.__kwdefaults__
    if compiled:  # not parallel=True: an error inside a prange loop can be lost
        kept = {key: option for key, option in value.targetoptions.items() if key in ("nogil", "fastmath")}
        twin = njit(twin, boundscheck=True, **kept)
    twins[id(value)] = twin
    scope.update({name: _twin(scope[name], twins) for name in _names(plain.__code__) if name in scope})
    for cell, original in zip(cells, plain.__closure__ or ()):
        cell.cell_contents = _twin(original.cell_contents, twins)
    return twin


def _calls_compiled_code(function: FunctionType, seen: set[int]) -> bool:
    seen.add(id(function))
    used = [function.__globals__.get(name) for name in _names(function.__code__)]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    return any(
        isinstance(value, CPUDispatcher)
        or (
            isinstance(value, FunctionType)
            and value.__globals__ is function.__globals__
            and id(value) not in seen
            and _calls_compiled_code(value, seen)
        )
        for value in used
    )


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
