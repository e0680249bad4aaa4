"""Compiling the names under `cuda`."""

import ast
import difflib
from collections.abc import Callable
from functools import partial

import numpy as np

from ..datatypes import FLOATS, NONE, Type
from ..errors import CompileError, not_simulated
from ..run import collectives
from ..run.values import Value
from .arithmetic import cast, integers, numbers, truth, widened
from .expr import Expr, NotLiteral, apply, compute, literal, pack, sources_of, static
from .functions import Compiler, real
from .scope import Scope
from .source import Intrinsic
from .spaces import ATOMICS, WORDS, atomic, constant_array, declared_array

REGISTERS = [f"{name}.{axis}" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim") for axis in "xyz"]


def _register(name: str, type: str = "int32") -> Expr:
    return Expr(type, lambda batch, lanes: batch.register(name).read(lanes), None, frozenset({("cuda", name)}))


def variable(name: Intrinsic) -> Expr:
    if name._path in (*REGISTERS, "laneid"):
        return _register(name._path)
    if not any(f"{path}.".startswith(f"{name._path}.") for path in PATHS) and name._path:
        near = difflib.get_close_matches(name._path, [*PATHS, *(path.split(".")[0] for path in PATHS)], 1, 0.8)
        raise not_simulated(str(name), f"did you mean cuda.{near[0]}?" if near else "")
    return apply("int32", lambda: np.int32(32)) if name._path == "warpsize" else static(name)


def _grid(name: str, scope: Scope, ndim: Expr) -> Expr:
    if ndim.constant not in (1, 2, 3) or ndim.type in (*FLOATS, "bool") or isinstance(ndim.constant, NotLiteral):
        raise CompileError(f"cuda.{name} needs the constant 1, 2 or 3")
    inputs = ("threadIdx", "blockIdx", "blockDim") if name == "grid" else ("gridDim", "blockDim")
    parts = [
        Expr("int64", _register(f"{name}.{axis}").run, None, frozenset(("cuda", f"{i}.{axis}") for i in inputs))
        for axis in "xyz"[: ndim.constant]
    ]
    return pack(parts) if len(parts) > 1 else parts[0]


def _collective(type: Type, function: Callable, scope: Scope, *args: Expr) -> Expr:
    """Compile a call of one of the `collectives`."""
    place, values = scope.place, pack(list(args)).run
    sources = sources_of(args) | {("result", place)}
    return Expr(type, lambda batch, lanes: function(batch, lanes, place, *values(batch, lanes)), None, sources)


def _mask(scope: Scope, mask: Expr) -> Expr:
    scope.program.narrow_masks |= mask.constant not in (-1, 0xFFFFFFFF)
    return cast(mask, "uint32")


def _shuffle(mode: str, scope: Scope, mask: Expr, value: Expr, lane: Expr) -> Expr:
    if value.type not in ("int32", "int64", *FLOATS):
        raise CompileError(f"Numba shuffles only int32, int64, float32 and float64, not {value.type}")
    for type in numbers(mask, lane):
        if type not in WORDS:
            raise CompileError(f"a shuffle's mask and lane need integers of 32 or 64 bits, not {type}: use int(...)")
    function = partial(collectives.shuffle, mode)
    return _collective(value.type, function, scope, _mask(scope, mask), value, cast(lane, "int64"))


def _vote(mode: str, scope: Scope, mask_type: Expr, predicate_type: Expr) -> Expr:  # Numba's keywords
    integers("a vote", mask_type, predicate_type)
    type = "int32" if mode == "ballot" else "bool"
    return _collective(type, partial(collectives.vote, mode), scope, _mask(scope, mask_type), truth(predicate_type))


def _counting_barrier(mode: str, scope: Scope, predicate: Expr) -> Expr:
    if "int" not in numbers(predicate)[0]:
        raise CompileError(f"Numba's syncthreads_{mode} needs an integer, not {predicate.type}: use int(...)")
    return _collective("int32", partial(collectives.counting_barrier, mode), scope, truth(predicate))


def _syncwarp(scope: Scope, mask: Expr | None = None) -> Expr:
    return _collective(NONE, collectives.syncwarp, scope, _mask(scope, mask or literal(-1)))


def _bits(name: str, scope: Scope, x: Expr) -> Expr:
    if "int" not in numbers(x)[0] or (name in ("ffs", "brev") and x.type not in WORDS):
        raise not_simulated(f"cuda.{name} of {x.type}", "give it an integer of 32 or 64 bits")
    type: Type = {"ffs": "uint32", "brev": "uint64" if x.type == "uint64" else "uint32"}.get(name, x.type)
    width = np.iinfo(type if name == "brev" else x.type).bits

    def count(value: Value) -> Value:
        if name == "brev":
            return sum(((value >> k) & 1) << (width - 1 - k) for k in range(width))
        if name == "ffs":
            return np.bitwise_count(value ^ (value - 1)) * (value != 0)
        if name == "clz":
            for shift in (1, 2, 4, 8, 16, 32):
                value = value | (value >> shift)
            value = ~value
        return np.bitwise_count(value)

    return compute(name, type, lambda value: count(value).astype(type), cast(x, f"uint{width}"))


def _fused(a: Value, b: Value, c: Value) -> Value:
    """Return a * b + c without rounding the product, by Dekker's splitting."""
    a_high, b_high = (x * 134217729.0 - (x * 134217729.0 - x) for x in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total = product + c
    error = error + ((product - (total - (total - product))) + (c - (total - product)))
    return np.where(np.isfinite(error), total + error, total)[()]


def _fma(scope: Scope, a: Expr, b: Expr, c: Expr) -> Expr:
    type = "float32" if widened(*numbers(a, b, c)) == "float32" else "float64"
    return compute("fma", type, lambda *values: _fused(*(x.astype(np.float64) for x in values)).astype(type), a, b, c)


def _selp(scope: Scope, test: Expr, a: Expr, b: Expr) -> Expr:
    if len(set(numbers(a, b))) > 1 or test.type != "bool":
        given = f"{test.type}, {a.type} and {b.type}"
        raise CompileError(f"cuda.selp needs a bool and two values of one type, not {given}")
    return compute("selp", a.type, lambda *values: np.where(*values)[()], test, a, b)


CALLS: dict[str, Compiler] = {
    **{name: partial(_grid, name) for name in ("grid", "gridsize")},
    **{name: partial(_bits, name) for name in ("popc", "ffs", "clz", "brev")},
    "shfl_sync": lambda scope, mask, value, src_lane: _shuffle("shfl_sync", scope, mask, value, src_lane),
    "shfl_up_sync": lambda scope, mask, value, delta: _shuffle("shfl_up_sync", scope, mask, value, delta),
    "shfl_down_sync": lambda scope, mask, value, delta: _shuffle("shfl_down_sync", scope, mask, value, delta),
    "shfl_xor_sync": lambda scope, mask, value, lane_mask: _shuffle("shfl_xor_sync", scope, mask, value, lane_mask),
    **{f"{mode}_sync": partial(_vote, mode) for mode in ("ballot", "any", "all", "eq")},
    **{f"syncthreads_{mode}": partial(_counting_barrier, mode) for mode in ("count", "and", "or")},
    "threadfence": lambda scope: _collective(NONE, collectives.fence, scope),
    "threadfence_system": lambda scope: _collective(NONE, collectives.fence, scope),
    "threadfence_block": lambda scope: _collective(NONE, collectives.block_fence, scope),
    "syncthreads": lambda scope: _collective(NONE, collectives.barrier, scope),
    "syncwarp": _syncwarp,
    "activemask": lambda scope: _collective("uint32", collectives.active_mask, scope),
    "lanemask_lt": lambda scope: apply("uint32", lambda n: ((1 << n) - 1).astype(np.uint32), _register("laneid")),
    "const.array_like": constant_array,
    "cbrt": partial(real, np.cbrt),
    "fma": _fma,
    "selp": _selp,
}
PATHS = [*CALLS, *REGISTERS, "laneid", "warpsize", "shared.array", "local.array", "random"]
PATHS += [f"atomic.{name}" for name in (*ATOMICS, "compare_and_swap")]


def find(name: Intrinsic, node: ast.Call) -> Compiler | None:
    """Return the compiler for a call of `name`, if the simulator has one."""
    family, _, member = name._path.partition(".")
    if family in ("shared", "local") and member == "array":
        return partial(declared_array, family, node)
    if family == "atomic" and member == "compare_and_swap":
        return lambda scope, array, old, val: atomic("cas", node, scope, array, literal(0), old, val)
    if family == "atomic" and member in ATOMICS:
        return partial(atomic, member, node)
    return CALLS.get(name._path)
