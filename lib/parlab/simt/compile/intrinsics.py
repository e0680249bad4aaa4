"""Compiling the names under `cuda`."""

import ast
from collections.abc import Callable
from functools import partial

import numpy as np

from ..datatypes import FLOATS, NONE, SCALARS, ArrayType, Type
from ..errors import CompileError
from ..run import collectives, memory
from ..run.batch import Batch
from ..run.values import Lanes, Value
from . import arrays
from .arithmetic import cast, integers, numbers, truth, widened
from .expr import Expr, apply, compute, literal, pack, sources_of, static
from .functions import Compiler, as_dtype, real
from .scope import Allocation, Scope
from .source import Intrinsic

REGISTERS = [f"{name}.{axis}" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim") for axis in "xyz"]
WORDS = ("int32", "uint32", "int64", "uint64")
ATOMICS: dict[str, tuple[Callable, tuple[str, ...]]] = {
    "add": (np.add, WORDS + FLOATS),
    "sub": (np.subtract, WORDS + FLOATS),
    "max": (np.maximum, WORDS + FLOATS),
    "min": (np.minimum, WORDS + FLOATS),
    "nanmax": (np.fmax, WORDS + FLOATS),
    "nanmin": (np.fmin, WORDS + FLOATS),
    "and_": (np.bitwise_and, WORDS),
    "or_": (np.bitwise_or, WORDS),
    "xor": (np.bitwise_xor, WORDS),
    "exch": (lambda old, new: new, WORDS),
    "inc": (lambda old, top: np.where(old >= top, 0, old + 1), ("uint32", "uint64")),
    "dec": (lambda old, top: np.where((old == 0) | (old > top), top, old - 1), ("uint32", "uint64")),
    "cas": (lambda old, expected, new: np.where(old == expected, new, old), WORDS),
}


def _register(name: str, type: str = "int32") -> Expr:
    return Expr(type, lambda batch, lanes: batch.register(name).read(lanes), None, frozenset({("cuda", name)}))


def variable(name: Intrinsic) -> Expr:
    if name._path in (*REGISTERS, "laneid"):
        return _register(name._path)
    return apply("int32", lambda: np.int32(32)) if name._path == "warpsize" else static(name)


def _grid(name: str, scope: Scope, ndim: Expr) -> Expr:
    if ndim.constant not in (1, 2, 3) or ndim.type in FLOATS:
        raise CompileError(f"cuda.{name} needs the constant 1, 2 or 3")
    inputs = ("threadIdx", "blockIdx", "blockDim") if name == "grid" else ("gridDim", "blockDim")
    parts = [
        Expr("int64", _register(f"{name}.{axis}").run, None, frozenset(("cuda", f"{i}.{axis}") for i in inputs))
        for axis in "xyz"[: ndim.constant]
    ]
    return pack(parts) if len(parts) > 1 else parts[0]


def _array(space: str, node: ast.Call, scope: Scope, shape: Expr, dtype: Expr, alignment: object = None) -> Expr:
    sizes = shape.constant if isinstance(shape.constant, tuple) else (shape.constant,)
    if not sizes or not all(isinstance(size, int) and not isinstance(size, bool) and size >= 0 for size in sizes):
        raise CompileError(
            f"the shape of a {space} array must be a constant whole number or a tuple of them; "
            "do any arithmetic on it outside the kernel"
        )
    name, kind = scope.target or space, np.dtype(as_dtype(dtype))
    dynamic = space == "shared" and sizes == (0,)
    return arrays.declare(scope, (node, kind.name, sizes), Allocation(name, space, kind, None if dynamic else sizes))


def _constant_array(scope: Scope, ndarray: Expr) -> Expr:
    if not isinstance(ndarray.type, ArrayType) or ndarray.sources:
        raise CompileError("cuda.const.array_like needs a NumPy array defined outside the kernel")
    return ndarray


def _atomic(name: str, node: ast.Call, scope: Scope, array: Expr, index: Expr, *values: Expr) -> Expr:
    update, types = ATOMICS[name]
    if array.type in SCALARS and node.args and isinstance(element := node.args[0], ast.Subscript):
        parts = ", ".join(ast.unparse(part) for part in (element.value, element.slice, *node.args[1:]))
        raise CompileError(
            f"cuda.atomic.{name} takes the array and the index separately, not an element's value: "
            f"write {ast.unparse(node.func)}({parts})"
        )
    if not isinstance(array.type, ArrayType) or array.type.dtype not in types:
        raise CompileError(f"cuda.atomic.{name} needs an array of {', '.join(types)}, not {array.type}")
    # Only here does Numba take a float as an index.
    indices = [cast(part, "int64") if part.type in FLOATS else part for part in arrays.unpack(index)]
    if len(indices) != array.type.ndim or len(values) != 1 + (name == "cas"):
        raise CompileError(
            f"cuda.atomic.{name} takes an array, an index with one number for each axis, and "
            + ("two values" if name == "cas" else "a value")
        )
    site, address = arrays.element(scope, ast.unparse(node.args[0]), array, indices)
    used = not any(isinstance(each, ast.Expr) and each.value is node for each in ast.walk(scope.source.tree))
    converted = [cast(value, array.type.dtype) for value in values]
    if name in ("max", "min") and array.type.dtype in FLOATS:  # a NaN in memory stays, and a new one is ignored
        without_nan = partial(np.fmax, -np.inf) if name == "max" else partial(np.fmin, np.inf)
        converted = [apply(array.type.dtype, without_nan, *converted)]
    operands = pack(converted).run

    def run(batch: Batch, lanes: Lanes) -> Value:
        return memory.atomic(batch, lanes, site, address(batch, lanes), update, operands(batch, lanes), used)

    return Expr(array.type.dtype, run, None, frozenset({("result", node)}))


def _collective(type: Type, function: Callable, scope: Scope, *args: Expr) -> Expr:
    """Compile a call of one of the `collectives`."""
    place, values = scope.place, pack(list(args)).run
    sources = sources_of(args) | {("result", place)}
    return Expr(type, lambda batch, lanes: function(batch, lanes, place, *values(batch, lanes)), None, sources)


def _mask(mask: Expr) -> Expr:
    integers("a mask of lanes", mask)
    return cast(mask, "uint32")


def _shuffle(mode: str, scope: Scope, mask: Expr, value: Expr, lane: Expr) -> Expr:
    if value.type not in ("int32", "int64", *FLOATS):
        raise CompileError(f"Numba shuffles only int32, int64, float32 and float64, not {value.type}")
    integers("a shuffle's lane", lane)
    function = partial(collectives.shuffle, mode)
    return _collective(value.type, function, scope, _mask(mask), value, cast(lane, "int64"))


def _vote(mode: str, scope: Scope, mask_type: Expr, predicate_type: Expr) -> Expr:  # Numba's keywords
    integers("a vote", predicate_type)
    type = "int32" if mode == "ballot" else "bool"
    return _collective(type, partial(collectives.vote, mode), scope, _mask(mask_type), truth(predicate_type))


def _counting_barrier(mode: str, scope: Scope, predicate: Expr) -> Expr:
    if "int" not in numbers(predicate)[0]:
        raise CompileError(f"Numba's syncthreads_{mode} needs an integer, not {predicate.type}: use int(...)")
    return _collective("int32", partial(collectives.counting_barrier, mode), scope, truth(predicate))


def _syncwarp(scope: Scope, mask: Expr | None = None) -> Expr:
    return _collective(NONE, collectives.syncwarp, scope, _mask(mask or literal(-1)))


def _bits(name: str, scope: Scope, x: Expr) -> Expr:
    integers(f"cuda.{name}", x)
    if x.type == "bool" or (name in ("ffs", "brev") and x.type not in WORDS):
        raise CompileError(f"cuda.{name} cannot take {x.type}")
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
    **{
        f"threadfence{reach}": lambda scope: _collective(NONE, collectives.fence, scope)
        for reach in ("", "_block", "_system")
    },
    "syncthreads": lambda scope: _collective(NONE, collectives.barrier, scope),
    "syncwarp": _syncwarp,
    "activemask": lambda scope: _collective("uint32", collectives.active_mask, scope),
    "lanemask_lt": lambda scope: apply("uint32", lambda n: ((1 << n) - 1).astype(np.uint32), _register("laneid")),
    "const.array_like": _constant_array,
    "cbrt": partial(real, np.cbrt),
    "fma": _fma,
    "selp": _selp,
}


def find(name: Intrinsic, node: ast.Call) -> Compiler | None:
    """Return the compiler for a call of `name`, if the simulator has one."""
    family, _, member = name._path.partition(".")
    if family in ("shared", "local") and member == "array":
        return partial(_array, family, node)
    if family == "atomic" and member == "compare_and_swap":
        return lambda scope, array, old, val: _atomic("cas", node, scope, array, literal(0), old, val)
    if family == "atomic" and member in ATOMICS:
        return partial(_atomic, member, node)
    return CALLS.get(name._path)
