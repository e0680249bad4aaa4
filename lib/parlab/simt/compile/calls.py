"""Compiling a kernel, and the calls of its device functions."""

import ast
import inspect
from dataclasses import replace

from ..datatypes import NONE, OPTIONAL, ArrayType, Constant, Inferred, Jitted, type_name
from ..errors import CompileError, not_simulated
from ..run.batch import Batch
from ..run.values import Lanes, Value
from .arithmetic import cast
from .expr import Assign, Expr, LiteralArgument, Run, literal, pack
from .scope import Edge, Program, Scope
from .signatures import match_signature, signatures
from .source import Source, names_in
from .statements import RESULT, block


def _as_literal(constant: Constant) -> Constant:
    """Return what a device function knows of a constant argument: only whole numbers, and tuples of them."""
    if isinstance(constant, tuple):
        parts = tuple(map(_as_literal, constant))
        return None if None in parts else parts
    return LiteralArgument(constant) if type(constant) in (int, LiteralArgument) else None


def _result(scope: Scope, launched: bool) -> Expr:
    """Join the function's returns, which must agree."""
    source = scope.source
    if scope.reachable or not scope.returns:
        scope.returns[source.tree] = Edge({RESULT: Inferred(NONE, None, frozenset())})
    types = {node: edge.names[RESULT].type for node, edge in scope.returns.items() if edge.names}
    with_value = [node for node, type in types.items() if type != NONE]
    if not with_value:
        return literal(None)
    scope.place = source.place(with_value[0])
    if launched:
        raise CompileError("a kernel cannot return a value: write it to an array")
    if len(with_value) < len(types):
        raise not_simulated(
            "a function in which only some paths return a value, so that the others return None,",
            "make every lane reach a `return` with a value. Is this one inside an `if` or a loop?",
        )
    arguments = {parameter.arg for parameter in source.tree.args.args} - names_in(source.tree, ast.Store)
    for node in with_value:
        if isinstance(types[node], ArrayType) and ast.unparse(node).removeprefix("return ") not in arguments:
            scope.place = source.place(node)
            raise CompileError("a device function can return no array but one of its arguments: make it in the caller")
    scope.join(list(scope.returns.values()))
    kinds = " and ".join(dict.fromkeys(map(type_name, types.values())))
    if scope.names[RESULT].type == OPTIONAL:
        raise not_simulated(f"a function that returns both {kinds}")
    if scope.names[RESULT].type is None:
        raise CompileError(f"every path must return the same kind of value, not {kinds}")
    return scope.read(RESULT)


def _function(
    program: Program, jitted: Jitted, source: Source, args: dict[str, Expr], launched: bool
) -> tuple[list[Assign], Run, Expr]:
    # Numba compiles a function once for each set of argument types, with the outside values of that moment.
    overload = tuple((arg.type, arg.constant) for arg in args.values())
    frozen = getattr(jitted, "frozen_values", {})
    scope = Scope(program, source, dict(frozen.get(overload, {})))
    try:
        parameters = [scope.bind(name, arg) for name, arg in args.items()]
        body = block(scope, source.tree.body)
        result = _result(scope, launched)
    except CompileError as error:
        raise (error if error.place else CompileError(str(error), scope.place)) from None
    frozen[overload] = scope.outside_values
    return parameters, body, result


def compile_call(
    program: Program, jitted: Jitted, args: list[Expr], keywords: dict[str, Expr], launched: bool = False
) -> Expr:
    """Compile a call of a device function, or the launch of a kernel."""
    function: Jitted = getattr(jitted, "py_func", jitted)
    if function not in program.sources:
        program.sources[function] = Source(function)
    source = program.sources[function]
    if function in program.calling:
        raise not_simulated("recursion", f"{source.name} calls itself, so write it as a loop")
    try:
        bound = inspect.signature(function).bind(*args, **keywords)
    except TypeError as error:
        raise CompileError(f"{source.name}: {error}") from None
    bound.apply_defaults()
    args = [arg if isinstance(arg, Expr) else literal(arg) for arg in bound.arguments.values()]
    declared = signatures(jitted)
    types, result_type = match_signature(source.name, declared, tuple(arg.type for arg in args), launched)
    args = [
        replace(cast(arg, type), constant=None if declared else _as_literal(arg.constant))
        for arg, type in zip(args, types)
    ]
    key = jitted, tuple(arg.inferred for arg in args)
    if key not in program.functions:
        program.calling.append(function)
        program.functions[key] = _function(program, jitted, source, dict(zip(bound.arguments, args)), launched)
        program.calling.pop()
    parameters, body, result = program.functions[key]
    values = pack(args).run

    def run(batch: Batch, lanes: Lanes) -> Value:
        for parameter, value in zip(parameters, values(batch, lanes)):
            parameter(batch, lanes, value)
        caller = batch.place, batch.parted
        body(batch, lanes)
        batch.place, batch.parted = caller
        return result.run(batch, lanes)

    call = Expr(result.type, run, None, result.sources)
    return call if result_type is None else cast(call, result_type)


def compile_function(jitted: Jitted, types: tuple, launched: bool) -> tuple[Program, Expr]:
    """Compile a function whose arguments come from the host."""

    def argument(k: int) -> Expr:
        return Expr(types[k], lambda batch, lanes: batch.arguments[k], None, frozenset({("argument", k)}))

    program = Program(compile_call)
    return program, compile_call(program, jitted, [argument(k) for k in range(len(types))], {}, launched)
