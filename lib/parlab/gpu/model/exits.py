"""What a kernel's source says about where its loops end."""

import ast
from collections.abc import Iterator

from parlab.simt.compile.scope import Program
from parlab.simt.errors import Place

AnyLoop = ast.For | ast.While


def sources_of(program: Program, expression: ast.expr) -> set[tuple]:
    """Return the inputs that an expression depends on, as `Inferred` lists them."""
    inferred = program.expressions
    return {source for part in ast.walk(expression) if part in inferred for source in inferred[part].sources}


def is_loaded(program: Program, expression: ast.expr) -> bool:
    """Whether an expression depends on a value from memory."""
    return any(kind == "memory" for kind, _ in sources_of(program, expression))


def loops(program: Program) -> dict[Place, AnyLoop]:
    return {place: node for place, node in program.statements() if isinstance(node, AnyLoop)}


def header(loop: AnyLoop) -> ast.expr:
    return loop.iter if isinstance(loop, ast.For) else loop.test


def early_exits(loop: AnyLoop) -> list[ast.expr]:
    """Return the tests that can end a loop before its count is reached."""
    joined = isinstance(loop, ast.While) and isinstance(loop.test, ast.BoolOp)
    return [*([header(loop)] if joined else []), *_guards(loop, (ast.Break, ast.Return))]


def _guards(statement: ast.AST, exits: tuple[type, ...]) -> Iterator[ast.expr]:
    """Yield the tests within a statement that lead to one of the `exits`. An inner loop's `break` is its own."""
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, exits) and isinstance(statement, ast.If):
            yield statement.test
        elif tests := list(_guards(child, (ast.Return,) if isinstance(child, AnyLoop) else exits)):
            yield from [statement.test, *tests] if isinstance(statement, ast.If) else tests


def may_end_by_data(program: Program, loop: AnyLoop) -> bool:
    return any(is_loaded(program, test) for test in [header(loop), *early_exits(loop)])


def differs_between_threads(program: Program, loop: AnyLoop) -> bool:
    tests = [header(loop), *early_exits(loop)]
    return any(kind in ("cuda", "result") for test in tests for kind, _ in sources_of(program, test))


def is_bisection(loop: AnyLoop) -> bool:
    """Whether it finds the middle of two bounds in each iteration, and so is never long, whatever the data."""
    bounds = {node.id for node in ast.walk(header(loop)) if isinstance(node, ast.Name)}
    for node in ast.walk(loop):
        match node:
            case ast.BinOp(left, ast.FloorDiv(), ast.Constant(2)) | ast.BinOp(left, ast.RShift(), ast.Constant(1)):
                if len(bounds & {part.id for part in ast.walk(left) if isinstance(part, ast.Name)}) == 2:
                    return isinstance(loop, ast.While)
    return False
