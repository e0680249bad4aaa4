"""Compiling statements. A compiled statement returns the lanes that go on to the next one."""

import ast

from ..datatypes import Inferred
from ..errors import CompileError, SimulatorError, not_simulated
from ..run.batch import Batch
from ..run.observer import Loop
from ..run.values import NO_LANES, Lanes, reconverge, split
from .assignments import assigner, assignment, update
from .expr import Expr, Run, literal
from .expressions import common_loads, condition, expression
from .iterables import iterable
from .loops import CompiledLoop, CountedHeader, counting_while, may_wait
from .scope import Edge, LoopEdges, Scope, Slot
from .source import names_in

RESULT = "the result"
MAX_UNROLLED = 32  # a compiler writes out a loop of constant length up to about this
UNKNOWN = Expr("bool", literal(False).run)


def block(scope: Scope, nodes: list[ast.stmt]) -> Run:
    steps = []
    for node in nodes:
        if scope.reachable and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            place = scope.place = scope.source.place(node)
            step = scope.attempt(_statement, node, _pass)
            steps.append((None if isinstance(node, ast.For | ast.While) else place, step))

    def run(batch: Batch, lanes: Lanes) -> Lanes:
        for place, step in steps:
            if not len(lanes):
                break
            if place:
                batch.issue(place, lanes)
            lanes = step(batch, lanes)
        return lanes

    return run


def _pass(batch: Batch, lanes: Lanes, /) -> Lanes:
    return lanes


def _statement(scope: Scope, node: ast.stmt) -> Run:
    match node:
        case ast.Pass() | ast.AnnAssign(value=None):
            return _pass
        case ast.Expr(value_node):
            value = expression(scope, value_node)
            if callable(value.thing):
                raise not_simulated("naming a function, which does not call it,", f"write {ast.unparse(value_node)}()")
            return assignment(value, [])
        case ast.Assign(value=value_node) | ast.AnnAssign(value=ast.expr() as value_node):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            scope.target = getattr(targets[0], "id", "")
            value = expression(scope, value_node)
            return assignment(value, [assigner(scope, target, value) for target in targets])
        case ast.AugAssign():
            return update(scope, node)
        case ast.If():
            return _branch(scope, node)
        case ast.For(orelse=[]) | ast.While(orelse=[]):
            return _loop(scope, node)
        case ast.For() | ast.While():
            raise not_simulated("`else` after a loop", "set a flag before the `break`")
        case ast.Break() | ast.Continue():
            return _jump(scope, isinstance(node, ast.Break))
        case ast.Return(returned):
            return _return(scope, node, expression(scope, returned) if returned else literal(None))
        case ast.Assert(test_node, message):
            if message and expression(scope, message).sources:
                raise CompileError("the message of an assert must be a constant")
            test, place = condition(scope, test_node), scope.place
            scope.reachable = test.constant is not False

            def check(batch: Batch, lanes: Lanes) -> Lanes:
                failed = split(lanes, test.run(batch, lanes))[1]
                if len(failed):
                    silently = "" if batch.debug else ". Without debug=True, a GPU would end that thread silently"
                    raise SimulatorError(f"{place}: the assertion failed in {batch.who(failed)}{silently}")
                return lanes

            return check
    raise not_simulated(f"the statement {type(node).__name__}")


def _jump(scope: Scope, breaks: bool) -> Run:
    """Compile `break` or `continue`."""
    edge, edges = scope.edge(), scope.loops[-1]
    (edges.breaks if breaks else edges.continues).append(edge)
    scope.reachable = False

    def run(batch: Batch, lanes: Lanes) -> Lanes:
        exits = batch.open_loops[-1]
        (exits.broke if breaks else exits.continued).append(edge.cross(batch, lanes))
        return NO_LANES

    return run


def _branch(scope: Scope, node: ast.If) -> Run:
    test = scope.attempt(condition, node.test, UNKNOWN)
    if test.constant is not None:  # Numba drops the dead side before typing it
        return block(scope, node.body if test.constant else node.orelse)
    if node.orelse:
        test = scope.attempt(lambda scope, _: common_loads(scope, test, node.body[0], node.orelse[0]), node, test)
    before = dict(scope.names)
    first, first_end = block(scope, node.body), scope.edge()
    scope.names, scope.reachable = before, True
    second, second_end = block(scope, node.orelse), scope.edge()
    scope.join([first_end, second_end], test.sources)

    def run(batch: Batch, lanes: Lanes) -> Lanes:
        these, those = split(lanes, test.run(batch, lanes))
        these = first_end.cross(batch, first(batch, these))
        return reconverge(lanes, [these, second_end.cross(batch, second(batch, those))])

    return run


def _surely_true(scope: Scope, test: ast.expr) -> bool:
    try:
        return bool(condition(scope, test).constant)
    except CompileError:  # which the loop reports, if it is still one when the types have settled
        return False


def _loop(scope: Scope, node: ast.For | ast.While) -> Run:
    place, counter = scope.place, Slot("int64")
    count, at = iterable(scope, node.iter) if isinstance(node, ast.For) else (None, None)
    trip_count = count.constant if count else None
    loop = Loop(place, trip_count, unrolled=trip_count is not None and trip_count <= MAX_UNROLLED)
    varying = frozenset({("unrolled" if loop.unrolled else "loop", loop)})
    assigned = names_in(node, ast.Store)
    entry, counting = scope.edge(), None
    first_line: CountedHeader | Expr
    surely_entered = isinstance(node, ast.While) and _surely_true(scope, node.test)
    # Starting from the types found last time keeps nested loops from being compiled exponentially often.
    scope.join([entry, Edge(scope.headers.get(node))])
    while True:
        for name in assigned & scope.names.keys():
            scope.names[name] = Inferred(scope.names[name].type, None, scope.names[name].sources | varying)
        header, scope.place = dict(scope.names), place
        scope.loops.append(LoopEdges())
        if isinstance(node, ast.For) and count and at:
            done, value = scope.edge(), at(Expr("int64", counter.read, None, varying))
            first_line = CountedHeader(count, counter, assignment(value, [assigner(scope, node.target, value)]))
        elif isinstance(node, ast.While):
            first_line = test = scope.attempt(condition, node.test, UNKNOWN)
            done = Edge(None) if test.constant else scope.edge()
            counting = scope.attempt(counting_while, node, None)
        body, end = block(scope, node.body), scope.edge()
        edges = scope.loops.pop()
        scope.join([Edge(header), entry, end, *edges.continues])
        if scope.names == header:
            break
        if not scope.loops:
            scope.postponed.clear()
    if scope.postponed and not scope.loops:
        raise scope.postponed[0]
    scope.headers[node] = header
    if surely_entered and done.names and end.names and not edges.continues:
        # Python repeats the test at the end of the body, so the types from before the loop don't come out of it.
        after = {name: known._replace(type=end.names[name].type) for name, known in done.names.items()}
        scope.join([Edge(after), *edges.breaks])
        scope.lead_here(done)
    else:
        scope.join([done, *edges.breaks])
    may_leave_early = bool(edges.breaks or scope.returns)
    return CompiledLoop(loop, first_line, counting, body, entry, end, done, may_leave_early, may_wait(scope, node)).run


def _return(scope: Scope, node: ast.stmt, value: Expr) -> Run:
    keep = assignment(value, [scope.bind(RESULT, value)])
    edge = scope.returns[node] = Edge({RESULT: scope.names[RESULT]})
    scope.reachable = False

    def run(batch: Batch, lanes: Lanes) -> Lanes:
        edge.cross(batch, keep(batch, lanes))
        return NO_LANES

    return run
