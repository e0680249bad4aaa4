"""The end of a function, which Python 3.12 and later copy into both sides of the branch before it.

A barrier that is called from there becomes two barriers, at which the threads of a block wait for each other in vain.
"""

import ast
from collections.abc import Iterator

import numpy as np

from ..run.batch import Batch
from ..run.values import Lanes, Value, broadcast

MOST_COPIED = 4  # bytecode instructions


def _backwards(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node for each instruction of `node`, from the last. A branch stands for all of its own."""
    if isinstance(node, ast.expr | ast.stmt) and not isinstance(node, ast.Assign):
        yield node
    if isinstance(node, ast.Call) and node.keywords:
        yield node.keywords[0]  # one instruction names them all
    parts = [node.value, *node.targets] if isinstance(node, ast.Assign) else list(ast.iter_child_nodes(node))
    if not isinstance(node, ast.Return) or not isinstance(node.value, ast.Constant):
        for part in reversed(parts):
            yield from _backwards(part)


def last_test(function: ast.FunctionDef) -> ast.expr | None:
    """Return the test of the branch into which the rest of the function is copied, if there is one."""
    body = function.body if isinstance(function.body[-1], ast.Return) else [*function.body, ast.Return()]
    instructions = (node for statement in reversed(body) for node in _backwards(statement))
    for _, node in zip(range(MOST_COPIED + 1), instructions):
        if isinstance(node, ast.IfExp | ast.If) and node.orelse:
            return node.test
        if isinstance(node, ast.If | ast.For | ast.While | ast.BoolOp):
            break
    return None


def note_parting(batch: Batch, lanes: Lanes, passed: Value) -> Value:
    """Note the threads that fail that test while others of their block pass it."""
    passing, blocks = broadcast(passed, lanes), batch.block[lanes]
    parted = lanes[~passing & (np.bincount(blocks, passing)[blocks] > 0)]
    if len(parted):
        batch.parted = batch.place, parted
    return passed
