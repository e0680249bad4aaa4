"""From a kernel's branches, loops and calls to instructions, which run as often as the sample says."""

import ast
import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from parlab.gpu.model import card
from parlab.gpu.model.expressions import FUNCTIONS, Array, Expressions
from parlab.gpu.model.instructions import BasicBlock, Graph, Instruction, LoopFacts
from parlab.gpu.model.sampling import Sample
from parlab.simt.datatypes import ArrayType


def instructions(sample: Sample, fastmath: bool) -> list[Instruction]:
    """Return the instructions of the sampled kernel."""
    return _Statements(sample, fastmath).graph.finish()


def _names(node: ast.AST, context: type = ast.expr_context) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context)}


class _Statements:
    def __init__(self, sample: Sample, fastmath: bool) -> None:
        self.sample, self.program = sample, sample.launch.program
        self.source = next(iter(self.program.sources.values()))
        self.graph = Graph(self.source.place(self.source.tree), BasicBlock(np.ones_like(sample.warp_weights)))
        self.values = Expressions(self.program, self.graph, fastmath, self.call)
        self.values.last_write[Array("global")] = self.graph.literal()
        self.per_line = Counter(
            source.place(node)
            for source in self.program.sources.values()
            for node in ast.walk(source.tree)
            if isinstance(node, ast.stmt) and node is not source.tree
        )
        self.share: Any = 1.0  # of a device function's runs, those that the present call makes
        self.results: list[Instruction] = []
        for parameter in self.source.tree.args.args:
            self.values.names[parameter.arg] = self.graph.fixed("free")
        self.body(self.source.tree.body)

    def runs(self, node: ast.stmt) -> np.ndarray:
        place = self.source.place(node)
        if isinstance(node, ast.For | ast.While):
            return self.sample.loop_entries[place] * self.share
        return self.sample.issues[place] * self.share / self.per_line[place]

    def issued(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        """Leave out docstrings, and what no sampled thread reached."""
        return [node for node in nodes if self.runs(node).any()]

    def body(self, nodes: list[ast.stmt], overlap: float = 1, new_block: bool = True) -> None:
        for node in self.issued(nodes):
            if new_block:
                self.graph.block = BasicBlock(self.runs(node), overlap)
            self.graph.place = self.source.place(node)
            self.statement(node)
            new_block = isinstance(node, ast.If | ast.For | ast.While)

    def statement(self, node: ast.stmt) -> None:
        values = self.values
        match node:
            case ast.Expr(value):
                values.of(value)
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self.assign(target, values.of(value), values.type(value))
            case ast.AugAssign(ast.Subscript(owner, index) as target, op, value):
                dtype = values.type(owner).dtype
                new = values.binary(op, values.load(owner, index), dtype, value)
                self.assign(target, new, "float64" if new.name.startswith("float64") else dtype)
            case ast.AugAssign(target, op, value):
                self.assign(target, values.binary(op, values.of(target), values.type(target), value), None)
            case ast.Return(ast.expr() as value):
                self.results.append(values.of(value))
            case ast.If():
                self.branch(node)
            case ast.For() | ast.While():
                self.loop(node)

    def assign(self, target: ast.expr, value: Instruction, type: Any) -> None:
        match target:
            case ast.Name(name):
                self.values.names[name] = value
                if array := self.values.array(value):
                    self.values.last_write.setdefault(array, self.graph.literal())
            case ast.Tuple(parts) | ast.List(parts):
                for k, part in enumerate(parts):
                    self.assign(part, self.values.member(value, self.graph.literal(k)), type and type[k])
            case ast.Subscript(owner, index):
                self.values.write(
                    "store", owner, index, self.values.convert(value, type, self.values.type(owner).dtype)
                )

    def call(self, function: Any, args: list[Instruction], keywords: dict[str, Instruction]) -> Instruction:
        """Inline a device function."""
        outer = self.source, self.share, self.results, self.values.names, self.graph.place
        bound = inspect.signature(function).bind(*args, **keywords).arguments
        self.source, self.share, self.results, self.values.names = self.program.sources[function], 1.0, [], {**bound}
        body, block = self.issued(self.source.tree.body), self.graph.block
        if body:
            self.share = block.runs / np.maximum(self.runs(body[0]), 1e-9)
        self.body(body, block.overlap, new_block=False)
        results = self.results
        if self.graph.block is not block:
            self.graph.block = BasicBlock(block.runs, block.overlap)
        self.source, self.share, self.results, self.values.names, self.graph.place = outer
        return results[0] if len(results) == 1 else self.graph.fixed("free", *results)

    def branch(self, node: ast.If) -> None:
        graph, values, place, block = self.graph, self.values, self.graph.place, self.graph.block
        test = values.of(node.test)
        if not test.constant:
            graph.effect("branch", test)
        names, known, ends = values.names, graph.known, []
        for side in node.body, node.orelse:
            values.names, graph.known = dict(names), dict(known)
            if side is node.body:
                values.assume(node.test)
            self.body(side, block.overlap)
            ends.append(values.names)
        graph.place, graph.block, graph.known = place, BasicBlock(self.runs(node), block.overlap), known
        for name in dict.fromkeys([*ends[0], *ends[1]]):
            options = list(dict.fromkeys(end[name] for end in ends if name in end))
            merged = len(options) > 1
            names[name] = (
                graph.value("select", test, *options, detail=values.array(options[0])) if merged else options[0]
            )
        values.names = names

    def loop(self, node: ast.For | ast.While) -> None:
        graph, values, place, body = self.graph, self.values, self.graph.place, self.issued(node.body)
        bounds = self.bounds(node.iter) if isinstance(node, ast.For) else []
        counting = self.counting(node)
        if isinstance(node, ast.For):
            known_length = all(bound.constant for bound in bounds)
        else:
            known_length = self.is_constant(node.test, _names(node, ast.Store), counting)
        entries = self.runs(node)
        iterations = self.runs(body[0]) if body else 0 * entries
        length = self.length(node)
        unrolled = known_length and length * self.size(node) < card.UNROLL_SIZE * self.eagerness(node)
        if not known_length and (bounds or not self.is_serial(node)):
            variable_step = len(bounds) == 3 and not bounds[2].constant
            graph.effects.append(graph.value("start a loop" + " with a variable step" * variable_step, *bounds))
        facts, known = LoopFacts(entries, iterations, unrolled, graph.block), dict(graph.known)
        overlap = 1 if self.is_serial(node) else max(1, min(length, 16 if unrolled else card.UNROLL_FACTOR))
        graph.loops.append(facts)
        graph.block = BasicBlock(iterations, overlap)
        carried = {}
        for name in sorted(_names(node, ast.Store) & values.names.keys()):
            old = values.names[name]
            if unrolled and name in counting:
                carried[name] = graph.fixed("free", constant=True, varies_in=frozenset({facts}))
            else:
                carried[name] = graph.fixed("free", old, carried=True, detail=values.array(old))
        values.names |= carried
        for array in self.written(node):
            values.last_write[array] = graph.fixed("free")
        if isinstance(node, ast.For):
            self.next_item(node, facts, bounds)
        elif not unrolled:
            graph.effect("branch", values.of(node.test))
        self.body(body, overlap, new_block=False)
        graph.loops.pop()
        graph.place, graph.block, graph.known = place, BasicBlock(entries), known
        for name in sorted(_names(node, ast.Store) & values.names.keys()):
            ends = [values.names[name]]
            if name in carried:
                carried[name].operands += ends
                ends.append(carried[name])
            values.names[name] = graph.fixed("free", *ends, detail=values.array(ends[0]))

    def length(self, loop: ast.For | ast.While) -> float:
        body = self.issued(loop.body)
        return self.runs(body[0]).sum() / self.runs(loop).sum() if body else 0

    def bounds(self, over: ast.expr) -> list[Instruction]:
        if isinstance(over, ast.Call) and self.values.type(over) is None:  # range, enumerate or zip
            if ast.unparse(over.func) == "range":
                return [self.values.of(arg) for arg in over.args]
            return self.bounds(over.args[0])
        return [self.graph.literal() if isinstance(self.values.type(over), tuple) else self.values.of(over)]

    def next_item(self, node: ast.For, facts: LoopFacts, bounds: list[Instruction]) -> None:
        varies_in = frozenset({facts}).union(*(bound.varies_in for bound in bounds))
        if facts.unrolled:
            counter = self.graph.fixed("free", constant=True, varies_in=varies_in)
        else:
            self.graph.effect("iterate", carried=True)
            counter = self.graph.fixed("loop counter", *bounds, varies_in=varies_in)

        def item(over: ast.expr) -> Instruction:
            if isinstance(self.values.type(over), ArrayType):
                return self.values.load(over, counter) if self.values.type(over).ndim == 1 else counter
            if isinstance(self.values.type(over), tuple):
                return self.values.member(self.values.of(over), counter)
            if isinstance(over, ast.Call) and ast.unparse(over.func) == "zip":
                return self.values.pack([item(arg) for arg in over.args])
            if isinstance(over, ast.Call) and ast.unparse(over.func) == "enumerate":
                return self.values.pack([counter, item(over.args[0])])
            return counter

        self.assign(node.target, item(node.iter), None)

    def is_constant(self, node: ast.expr, assigned: set[str], counting: set[str]) -> bool:
        """Whether the compiler can work out an expression in each iteration of a loop that assigns these names."""
        if any(isinstance(part, ast.Subscript | ast.Call | ast.Attribute) for part in ast.walk(node)):
            return False
        names = _names(node) - counting
        return not names & assigned and all(self.values.names[n].constant for n in names & self.values.names.keys())

    def counting(self, loop: ast.For | ast.While) -> set[str]:
        """Return the variables that start as constants and change only by constants, as in `gap //= 2`."""
        assigned, found = _names(loop, ast.Store), set()
        for node in loop.body:
            match node:
                case ast.AugAssign(ast.Name(name), _, value) | ast.Assign([ast.Name(name)], value):
                    once = sum(name in _names(other, ast.Store) for other in loop.body) == 1
                    starts_constant = name in self.values.names and self.values.names[name].constant
                    if once and starts_constant and self.is_constant(value, assigned, {name}):
                        found.add(name)
        return found

    def inside(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes within `node`, and within the device functions that it calls."""
        for part in ast.walk(node):
            yield part
            if isinstance(part, ast.Call) and part.func in self.program.expressions:
                if function := getattr(self.program.expressions[part.func].thing, "py_func", None):
                    yield from self.inside(self.program.sources[function].tree)

    def written(self, loop: ast.AST) -> set[Array]:
        """Return the arrays that may change during a loop."""
        found = set()
        for node in self.inside(loop):
            called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
            if "sync" in called and not called.endswith("_sync"):
                found |= {array for array in self.values.last_write if array.space != "local"}
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                found.add(self.array_named(node.value))
            elif isinstance(node, ast.Call) and "atomic" in called and node.args:
                found.add(self.array_named(node.args[0]))
        return found

    def array_named(self, node: ast.expr) -> Array:
        value = self.values.names.get(ast.unparse(node).partition("[")[0])
        return (value and self.values.array(value)) or Array("global")

    def is_serial(self, loop: ast.For | ast.While) -> bool:
        """Whether an iteration's loads must wait for the iteration before."""
        inner = [node for statement in loop.body for node in self.inside(statement)]
        guarded = [part for node in inner if isinstance(node, ast.If) for side in node.body for part in ast.walk(side)]
        return (
            Array("global") in self.written(loop)
            or any(isinstance(node, ast.Break | ast.While) for node in inner)
            or any(isinstance(node, ast.Subscript) for node in guarded)
        )

    def size(self, loop: ast.For | ast.While) -> float:
        """Return the operations in one iteration, roughly as the compiler counts them when it decides to unroll."""

        def size_of(node: ast.AST) -> float:
            if isinstance(node, ast.For | ast.While):
                bounds = getattr(getattr(node, "iter", None), "args", [node])
                written_out = self.length(node) * self.size(node)
                known = all(self.is_constant(bound, _names(loop, ast.Store), set()) for bound in bounds)
                return written_out if known and written_out < card.UNROLL_SIZE else self.size(node) + 5
            own: float = isinstance(node, ast.BinOp | ast.AugAssign | ast.Compare | ast.If)
            if isinstance(node, ast.Subscript):
                axes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
                own = 1.5 + 1.5 * sum(not isinstance(axis, ast.Constant) for axis in axes)
            elif isinstance(node, ast.Call):
                name = ast.unparse(node.func).rpartition(".")[2]
                own = 9 if name in FUNCTIONS and name != "sqrt" else 0
                own += len(list(self.inside(node))) / 4 - len(list(ast.walk(node))) / 4
            return own + sum(map(size_of, ast.iter_child_nodes(node)))

        return 1 + sum(map(size_of, loop.body))

    def eagerness(self, loop: ast.For | ast.While) -> int:
        """The compiler unrolls much more if that lets it keep a local array in registers."""
        for node in ast.walk(loop):
            if isinstance(node, ast.Subscript) and self.array_named(node.value).space == "local":
                if isinstance(loop, ast.For) and _names(node.slice) & _names(loop.target):
                    return 5
        return 1
