"""Building blocks for checking a kernel: its result and hazards on the simulator, a budget, then the card."""

from collections.abc import Callable
from copy import deepcopy
from textwrap import shorten
from typing import Any

import numpy as np

from parlab import gpu
from parlab.simt import Trace
from parlab.simt.errors import SimulatorError
from parlab.teaching.cases import Case, describe
from parlab.teaching.checker import Wrong

_CAUSES = {
    "race": "a missing barrier, or several threads updating one address without an atomic.",
    "out-of-bounds": "a wrong index, or a thread beyond the end of the data with no `if` to stop it.",
    "uninitialized": "a slot of shared memory that no thread has filled.",
    "barrier": "a `syncthreads` or shuffle inside a branch, or after a `return`, that only some threads take.",
}


def run_kernel(kernel: Any, blocks: Any, threads: Any, case: Case, verify: Callable[[dict[str, Any]], None]) -> Trace:
    """Launch an answer on a copy of `case`, and return its trace for the checks of its budget.

    `verify` gets the arguments as the launch left them, and raises `Wrong` if they are. A real GPU
    gets the kernel only once the simulator has passed it, since a bad address can end the whole CUDA session.
    """
    if not hasattr(kernel, "py_func"):
        raise Wrong("this is a plain function. Keep `@cuda.jit` above it.")
    context = f"Case:     [{blocks}, {threads}] with {shorten(describe(case), 240, placeholder=' ...')}"
    arguments = deepcopy(dict(case))
    try:
        traced = gpu.trace(kernel, blocks, threads, *arguments.values())
    except SimulatorError as error:
        raise Wrong(f"{error}\n  {context}") from error
    if traced.hazards:
        hazard = traced.hazards[0]
        raise Wrong(f"{hazard}\n  {context}\n  Likely cause: {_CAUSES[hazard.kind]}")
    verify(arguments)
    if gpu.on_gpu:
        arrays = {name: gpu.cuda.to_device(value) for name, value in case.items() if isinstance(value, np.ndarray)}
        kernel[blocks, threads](*{**case, **arrays}.values())
        try:
            verify({**case, **{name: array.copy_to_host() for name, array in arrays.items()}})
        except Wrong as wrong:
            raise Wrong(f"it passes on the simulator, but on the GPU {wrong}") from None
    return traced


def within_budget(what: str, spent: float, allowed: float, cause: str) -> None:
    """Raise `Wrong` if a right result cost more than the exercise allows."""
    if spent > allowed:
        raise Wrong(
            f"the result is right, but {what}: {spent:,g}, and the budget is {allowed:,g}.\n  Likely cause: {cause}"
        )
