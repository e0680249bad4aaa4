"""NumPy's functions of numbers. numba-cuda has only some: `np.sin` and `np.log`, but not `np.sqrt` or `np.exp`."""

import math

import numpy as np

from ..datatypes import FLOATS, ArrayType
from ..errors import CompileError, not_simulated
from ..run.values import Value
from .arithmetic import cast, numbers
from .expr import Expr, compute
from .scope import Scope

COMPILED = """sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh deg2rad radians
rad2deg degrees log log2 log10 isnan greater greater_equal less less_equal not_equal equal logical_and logical_or
logical_xor logical_not maximum minimum fmax fmin bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
conjugate divide""".split()


def _loop(ufunc: np.ufunc, types: list[str]) -> list[str]:
    """Return the types in which Numba calls `ufunc`, and that of the result. Beside a float, any integer will do."""
    mixed = any(type in FLOATS for type in types)
    for loop in ufunc.types:
        letters = loop.replace("->", "")
        if set(letters) <= set("?bBhHiIlLqQfd"):
            wanted = [np.dtype(letter).name for letter in letters]
            if all(np.can_cast(a, b) or (mixed and "int" in a and b in FLOATS) for a, b in zip(types, wanted)):
                return wanted
    raise CompileError(f"np.{ufunc.__name__} cannot take {' and '.join(types)}")


def call(ufunc: np.ufunc, scope: Scope, *args: Expr) -> Expr:
    name = ufunc.__name__
    if name not in COMPILED:
        instead = f"math.{name}" if hasattr(math, name) else "an operator, a built-in function or the math module"
        raise CompileError(f"numba-cuda cannot compile np.{name}: use {instead}, on one number at a time")
    if len(args) > ufunc.nin and isinstance(args[-1].type, ArrayType):
        raise not_simulated(f"np.{name} with an array for its result", "call it on one element at a time")
    if len(args) != ufunc.nin:
        raise CompileError(f"np.{name} takes {ufunc.nin} arguments, not {len(args)}")
    *types, result = _loop(ufunc, numbers(*args))
    if name == "divide" and types[0] not in FLOATS:
        raise not_simulated("np.divide of integers", "use /")

    def evaluate(*values: Value) -> Value:
        """Work in double precision and round once, as `math` does."""
        return ufunc(*(value.astype(np.float64) if result in FLOATS else value for value in values)).astype(result)

    return compute(name, result, evaluate, *map(cast, args, types), dtype=types[0])
