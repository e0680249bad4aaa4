"""What a `for` loop can run over."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from ..datatypes import INTEGERS, SCALARS, ArrayType, Static
from ..errors import CompileError, LaunchError, Place, not_simulated
from ..run.values import Value, ceil_div
from . import arrays, functions
from .arithmetic import cast, numbers
from .expr import Expr, apply, literal, pack
from .expressions import collection, expression
from .scope import Scope, evaluate_once
from .signatures import best_matches


def iterable(scope: Scope, node: ast.expr) -> tuple[Expr, Callable[[Expr], Expr]]:
    """Return the trip count, to be evaluated once, and a compiler of the item of a given iteration."""
    if isinstance(node, ast.Call) and not node.keywords and node.args:
        callee = None if isinstance(node.func, ast.Attribute) else expression(scope, node.func).type
        if callee == Static(range) and len(node.args) <= 3:
            return _range(scope.place, [expression(scope, arg) for arg in node.args])
        if callee in (Static(enumerate), Static(zip)):
            for arg in node.args:
                if isinstance(arg, ast.List):
                    expression(scope, arg)  # which refuses it: here Python does not turn it into a tuple
        if callee == Static(enumerate) and len(node.args) <= 2:
            count, at = iterable(scope, node.args[0])
            if len(node.args) == 1:  # leaves the count a constant, which says whether the loop is unrolled
                return count, lambda k: pack([k, at(k)])
            start = expression(scope, node.args[1])
            if start.type not in INTEGERS:
                raise CompileError(f"enumerate's start needs an integer, not {start.type}")
            start, first = evaluate_once(cast(start, "int64"))
            count = apply("int64", lambda trips, _: trips, count, start)
            return count, lambda k: pack([apply("int64", np.add, k, first), at(k)])
        if callee == Static(zip):
            counts, ats = zip(*(iterable(scope, arg) for arg in node.args))
            shortest = apply("int64", lambda *values: reduce(np.minimum, values), *counts)
            return shortest, lambda k: pack([each(k) for each in ats])
    whole, again = evaluate_once(collection(scope, node))
    if isinstance(whole.type, tuple):
        size = np.int64(len(whole.type))
        return apply("int64", lambda _: size, whole), lambda k: functions.member(scope, again, k)
    if isinstance(whole.type, ArrayType):
        name = ast.unparse(node)
        return functions.length(scope, whole), lambda k: arrays.subscript(scope, name, again, [k])
    if whole.type not in SCALARS:
        raise not_simulated(f"a loop over {whole.type}")
    advice = f": write range({ast.unparse(node)})" if whole.type in INTEGERS else ""
    raise CompileError(f"cannot loop over {whole.type}{advice}")


def _range(place: Place, args: list[Expr]) -> tuple[Expr, Callable[[Expr], Expr]]:
    cases = [(type,) * len(args) for type in ("int32", "int64", "uint64")]
    type = best_matches(numbers(*args), cases)[0][0]  # so a float is cut to a whole number, as on a card
    if len(args) == 1:
        args = [literal(0), *args]
    if len(args) == 2:
        args = [*args, literal(1)]
    bounds, again = evaluate_once(pack([cast(cast(arg, type), "int64") for arg in args]))

    def trip_count(value: Value) -> Value:
        start, stop, step = value
        if not step.all():
            raise LaunchError(f"{place}: the step of range is zero")
        return ceil_div(stop - start, step)

    count = apply("int64", trip_count, bounds)
    if all(isinstance(arg.constant, int) for arg in args) and args[2].constant:
        count = replace(count, constant=len(range(*(arg.constant for arg in args))))

    def counter(value: Value, k: Value) -> Value:
        start, _, step = value
        return (start + k * step).astype(type)

    return count, lambda k: apply(type, counter, again, k)
