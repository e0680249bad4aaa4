"""Recompile a learner's Numba code, so that a bad index cannot crash Python and an endless loop can be stopped."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import CompilerBase, DefaultPassBuilder, StateDict
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.registry import CPUDispatcher
from numba.core.untyped_passes import ReconstructSSA
from numba.extending import intrinsic

from parlab._types import Answer
from parlab.teaching.checking import watchdog
from parlab.teaching.checking.reach import is_learners
from parlab.teaching.checking.twins import Twins, intercepted, twin

_in_force: list[Twins | None] = []  # the last one counts


@contextmanager
def guarded(twins: Twins | None) -> Iterator[None]:
    """Swap each compiled function that the learner wrote or calls for its twin, however it is reached.

    `twins` keeps those that have been compiled. With None, nothing is swapped until the block ends.
    """

    def wrap(real: Answer) -> Answer:
        def call(function: CPUDispatcher, /, *arguments: object, **options: object) -> object:
            if is_learners(function.py_func.__code__) or is_learners(sys._getframe(1).f_code):
                function = with_bounds_checks(function)
            return real(function, *arguments, **options)

        return call

    _in_force.append(twins)
    try:
        with nullcontext() if twins is None else intercepted(wrap):
            yield
    finally:
        _in_force.pop()


def with_bounds_checks(function: Any) -> Any:
    """Inside `guarded`, return a compiled function's twin. It is not parallel, since a `prange` can lose an error."""
    twins = _in_force[-1] if _in_force else None
    if twins is None or not isinstance(function, CPUDispatcher) or hasattr(function, "as_written"):
        return function
    new = twin(function, twins, boundscheck=True, parallel=False, pipeline_class=_StoppableCompiler)
    new.as_written = function
    return new


def as_written(answer: Answer) -> Answer:
    """Return the function that the learner wrote, with its own options and speed. Try the twin on a case first."""
    answer = getattr(answer, "as_written", answer)

    @wraps(answer)
    def unguarded(*arguments: object, **options: object) -> object:
        with guarded(None):
            return answer(*arguments, **options)

    return unguarded


class _StoppableCompiler(CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        self.state.flags.release_gil = True  # or the watchdog's thread could not run
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_PollInLoops, ReconstructSSA)
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=False, analysis_only=False)
class _PollInLoops(FunctionPass):
    """Adds a call of `_poll` to the first block of every loop."""

    _name = "parlab_poll_in_loops"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: StateDict) -> bool:
        blocks = state.func_ir.blocks
        for header in compute_cfg_from_blocks(blocks).loops():
            block = blocks[header]
            where = block.terminator.loc
            watchdog.loops.append((where.filename, where.line))
            poll, loop, result = (block.scope.make_temp(where) for _ in range(3))
            block.insert_before_terminator(ir.Assign(ir.Global("poll", _poll, where), poll, where))
            block.insert_before_terminator(ir.Assign(ir.Const(len(watchdog.loops) - 1, where), loop, where))
            block.insert_before_terminator(ir.Assign(ir.Expr.call(poll, [loop], (), where), result, where))
        state.func_ir._definitions = build_definitions(blocks)
        return True


@intrinsic
def _poll(typing_context, loop):
    """Tell the watchdog which loop is running, and raise if it says to stop. Atomics stay inside the loop."""

    def generate(context, builder, signature, arguments):
        def pointer(value):
            address = context.get_constant(types.uintp, ctypes.addressof(value))
            return builder.inttoptr(address, arguments[0].type.as_pointer())

        builder.store_atomic(arguments[0], pointer(watchdog.last_loop), "monotonic", 8)
        stop = builder.load_atomic(pointer(watchdog.stop), "monotonic", 8)
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, stop)):
            context.call_conv.return_user_exc(builder, watchdog.Stopped, ())
        return context.get_dummy_value()

    return types.none(types.int64), generate
