"""The instructions that Numba's compiler would make of a kernel, and how often each would run.

`Graph` holds them, and does what the compiler does with each: folds constants, reuses a value that it already has,
hoists out of loops, fuses a multiplication with an addition, and drops what nothing needs.
"""

import ast
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from parlab.gpu.model import card
from parlab.simt.errors import Place

ACCESSES = "load", "store", "atomic"
_LOGIC = ast.BitAnd, ast.BitOr, ast.BitXor


@dataclass(eq=False)
class BasicBlock:
    """Code without a branch. The waits of `overlap` iterations of its loop pass at the same time."""

    runs: np.ndarray  # for each sampled warp
    overlap: float = 1


@dataclass(eq=False)
class LoopFacts:
    entries: np.ndarray
    iterations: np.ndarray
    unrolled: bool
    before: BasicBlock
    depth: int  # the loops around it


@dataclass(eq=False)
class Instruction:
    """An operation, or the value that it gives."""

    name: str  # one of ACCESSES, or a key of `card.COSTS`
    operands: list["Instruction"]
    place: Place
    runs: np.ndarray
    block: BasicBlock
    varies_in: frozenset[LoopFacts] = frozenset()
    constant: bool = False  # once loops are unrolled
    carried: bool = False  # it lies on a chain from one iteration of a loop to the next
    detail: Any = None  # the array of an access, the value of a literal, or what else tells it apart

    @property
    def cost(self) -> card.Cost:
        return card.COSTS["access" if self.name in ACCESSES else self.name]


@dataclass
class Graph:
    place: Place
    block: BasicBlock
    loops: list[LoopFacts] = field(default_factory=list)
    known: dict[tuple, Instruction] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)
    effects: list[Instruction] = field(default_factory=list)

    def literal(self, value: object = None) -> Instruction:
        return self.value("free", detail=value, constant=True)

    def value(self, name: str, *operands: Instruction, detail: object = None, constant: bool = False) -> Instruction:
        """Add an operation that has no effect but its result."""
        # To Python, 1, 1.0 and True are one key, and so are 0.0 and -0.0.
        key = name, repr(detail) if constant else detail, *operands
        if key not in self.known:
            constant = constant or (bool(operands) and all(operand.constant for operand in operands))
            varies_in = frozenset().union(*(operand.varies_in for operand in operands))
            runs, block = self._hoisted(varies_in)
            name = "free" if constant else name
            self.known[key] = Instruction(
                name, [*operands], self.place, runs, block, varies_in, constant, detail=detail
            )
            self.instructions.append(self.known[key])
        return self.known[key]

    def fixed(self, name: str, *operands: Instruction, **facts: Any) -> Instruction:
        """Add an operation that stays where it is, and may give another result each time."""
        facts = {"varies_in": frozenset(self.loops)} | facts
        self.instructions.append(Instruction(name, list(operands), self.place, self.block.runs, self.block, **facts))
        return self.instructions[-1]

    def effect(self, name: str, *operands: Instruction, **facts: Any) -> Instruction:
        """Add an operation that is kept even if its result is not used."""
        self.effects.append(self.fixed(name, *operands, **facts))
        return self.effects[-1]

    def _hoisted(self, varies_in: frozenset[LoopFacts]) -> tuple[np.ndarray, BasicBlock]:
        runs, block = self.block.runs, self.block
        for loop in reversed(self.loops):
            if loop not in varies_in:
                runs, block = runs * loop.entries / np.maximum(loop.iterations, loop.entries + 1e-9), loop.before
            elif not loop.unrolled:
                break
        return runs, block

    def finish(self) -> list[Instruction]:
        """Return the instructions that are needed, in order."""
        uses = _uses(self.effects)
        needed = [each for each in self.instructions if each in uses]
        for variable in [each for each in needed if each.carried]:
            feeding, fed = _uses([variable]), {variable}
            for each in needed:
                if each in feeding and not fed.isdisjoint(each.operands):
                    fed.add(each)
                    each.carried = True
        for each in needed:
            if each.name in ("float32 add", "float64 add"):
                product = each.name.replace("add", "multiply")
                fusible = [x for x in each.operands if x.name == product and uses[x] == 1 and x.block is each.block]
                if fusible:
                    fusible[0].name = "fused"
            elif each.name == "integer bits" and each.detail in _LOGIC:
                _fuse_bits(each, uses)
        return needed


def _fuse_bits(logic: Instruction, uses: Counter[Instruction]) -> None:
    """One instruction rotates a number, as in `x << 55 | x >> 9`, and one does any logic on three."""
    parts = [each for each in logic.operands if each.name == "integer bits" and uses[each] == 1]
    if {each.detail for each in parts} == {ast.LShift, ast.RShift} and parts[0].operands[0] is parts[1].operands[0]:
        parts[0].name = parts[1].name = "bits within another"
    else:
        simple = [each for each in parts if each.detail in _LOGIC]
        for each in [part for part in simple if not any(x.name == "bits within another" for x in part.operands)][:1]:
            each.name = "bits within another"


def _uses(roots: list[Instruction]) -> Counter[Instruction]:
    """Return everything that the roots depend on, and how many instructions use each."""
    uses, waiting = Counter(roots), list(roots)
    while waiting:
        for operand in waiting.pop().operands:
            if operand not in uses:
                waiting.append(operand)
            uses[operand] += 1
    return uses
