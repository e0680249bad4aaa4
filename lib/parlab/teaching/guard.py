"""Recompile a learner's Numba code, so that a bad index cannot crash Python and an endless loop can be stopped."""

import ctypes
from types import CellType, CodeType, FunctionType
from typing import Any

from numba import njit, types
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
from parlab.teaching.checking.reach import nested


def with_bounds_checks(function: Any) -> Any:
    """Return a twin of `function` in which it and the learner's functions that it calls check every index."""
    twin = _twin(function, {})
    if twin is not function:
        twin.as_written = function
    return twin


def as_written(answer: Answer) -> Answer:
    """Return the function that the learner wrote, with its own options and speed. Try the twin on a case first."""
    return getattr(answer, "as_written", answer)


def _twin(value: Any, twins: dict[int, Any]) -> Any:
    compiled = isinstance(value, CPUDispatcher)
    plain = value.py_func if compiled else value
    if value is njit:  # the answer compiles a function of its own
        return _guarded_njit
    if id(value) in twins:
        return twins[id(value)]
    if not isinstance(plain, FunctionType) or not (compiled or _calls_compiled_code(plain, set())):
        return value
    scope = dict(plain.__globals__)
    cells = tuple(CellType() for _ in plain.__closure__ or ())
    twin: Any = FunctionType(plain.__code__, scope, plain.__name__, plain.__defaults__, cells)
    twin.__kwdefaults__ = plain.__kwdefaults__
    if compiled:
        twin = _guarded_njit(twin, **value.targetoptions)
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
        or value is njit
        or (
            isinstance(value, FunctionType)
            and value.__globals__ is function.__globals__
            and id(value) not in seen
            and _calls_compiled_code(value, seen)
        )
        for value in used
    )


def _names(code: CodeType) -> list[str]:
    return [name for part in nested(code) for name in part.co_names]


def _guarded_njit(*function_or_signature: Any, **options: Any) -> Answer:
    """Stands in for `njit`. It leaves out parallel=True, because an error inside a prange loop can be lost."""
    kept = {key: option for key, option in options.items() if key in ("nogil", "fastmath")}
    kept.update(boundscheck=True, pipeline_class=_StoppableCompiler)
    return njit(*function_or_signature, **kept)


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
