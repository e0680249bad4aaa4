"""Cut a notebook's code into statements, and pick those that its answers need, so that no demonstration runs."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType

from IPython.core.inputtransformer2 import TransformerManager

from parlab.teaching.checking.explain import is_stub
from parlab.teaching.checking.reach import instructions

# These can change what a later import finds, so they always run.
_SET_UP = re.compile(r"(sys|os)\.|get_ipython\(\)\.run_\w+_magic\('(writefile|file|run|cd|env|load_ext)'")
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda


@dataclass
class Statement:
    cell: int
    source: str  # in a standard layout, without comments
    always_runs: bool = False
    reads: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    checks: list[str] = field(default_factory=list)  # the names that it passes to `check`
    function: str = ""  # the name, if it is a `def`
    is_stub: bool = False


def parse(cells: Sequence[str]) -> list[Statement]:
    """Return the statements of the cells. A cell that Python cannot read is one statement, which will raise."""
    statements: list[Statement] = []
    for number, cell in enumerate(cells, 1):
        try:
            with warnings.catch_warnings(action="ignore"):
                python = TransformerManager().transform_cell(re.sub(r"\A\s*%%(time|capture)\b.*\n", "", cell))
                for node in ast.parse(python).body:
                    statements.append(_describe(number, node, statements))
        except (SyntaxError, ValueError, RecursionError):
            statements.append(Statement(number, cell, always_runs=True, checks=re.findall(r"\bcheck\((\w+)\)", cell)))
    return statements


def needed(statements: Sequence[Statement], names: Collection[str]) -> list[bool]:
    """Say of each statement whether it can affect `names`, or anything that those in turn depend on."""
    wanted, size = set(names), 0
    while size < len(wanted):
        size = len(wanted)
        wanted.update(*(each.reads for each in statements if each.always_runs or each.changes & wanted))
    return [each.always_runs or bool(each.changes & wanted) for each in statements]


def last_definition(statements: Sequence[Statement], name: str) -> Statement | None:
    return next((each for each in reversed(statements) if name in each.changes), None)


def _describe(cell: int, node: ast.stmt, earlier: Sequence[Statement]) -> Statement:
    source = ast.unparse(node)
    code: CodeType = compile(source, "<cell>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    is_import = isinstance(node, ast.Import | ast.ImportFrom)
    statement = Statement(cell, source, always_runs=is_import or bool(_SET_UP.match(source)))
    for step in instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            statement.reads.add(step.argval)
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            statement.changes.add(step.argval)
    if isinstance(node, ast.FunctionDef):
        statement.function, statement.is_stub = node.name, is_stub(code)
    for part in _executed(node):
        match part:
            case ast.Call(ast.Name("check") | ast.Attribute(attr="check"), [ast.Name(name)]):
                statement.checks.append(name)
        statement.changes.update(_changed_in_place(part, earlier))
    return statement


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts of a statement that run with it, which leaves out the bodies of functions."""
    yield node
    if not isinstance(node, _DEFINITIONS):
        for child in ast.iter_child_nodes(node):
            yield from _executed(child)


def _changed_in_place(node: ast.AST, earlier: Sequence[Statement]) -> set[str]:
    """Return the variables that `table[0] = 1`, `table.append(1)`, `fill(table)` or `%%mpi -o table` may change."""
    match node:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            return _variables([node], earlier)
        case ast.Call(ast.Attribute(attr="run_cell_magic"), [_, ast.Constant(str(options)), *_]):
            return set(re.findall(r"(?:-o|--output)[ =]+(\w+)", options))
        case ast.Expr(ast.Call(ast.Attribute() as method)):
            return _variables([method], earlier)
        case ast.Expr(ast.Call(ast.Name(name), arguments)) if called := last_definition(earlier, name):
            if called.function:  # the notebook's own function, called for its effect
                outside = [ast.Name(read) for read in called.reads]
                return _variables([*arguments, *outside], earlier) | (called.changes - {name})
    return set()


def _variables(expressions: Sequence[ast.expr], earlier: Sequence[Statement]) -> set[str]:
    """Return the names that the expressions start with, but for modules and functions, which hold no data."""
    found = set()
    for expression in expressions:
        while isinstance(expression, ast.Subscript | ast.Attribute):
            expression = expression.value
        if isinstance(expression, ast.Name) and (definition := last_definition(earlier, expression.id)):
            if not (definition.function or definition.always_runs):
                found.add(expression.id)
    return found
