"""Find which cell of the current edition each cell of an earlier one has become."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

from parlab.commands.editions.cells import Cell, functions_in

# The share of their words that two cells must have in common, unless they define the same function.
# The course rewrites its cells more freely than a learner does, and a learner's cell may resemble one by chance.
_LEAST_ALIKE, _LEAST_ALIKE_IF_CHANGED = 0.3, 0.5


def align(
    earlier: Sequence[Cell], current: Sequence[Cell], changed: Collection[int], known: Mapping[int, int]
) -> dict[int, int]:
    """Return the place in `current` of those `earlier` cells that have one. No place is given twice.

    `changed` holds the places of the cells that the learner wrote or changed, and `known` the pairs that are certain.
    The most alike are paired first, and the course's own cells before the learner's, which may be copies of them.
    """
    theirs = [_Words.of(cell) for cell in current]
    pairs = []
    for old, cell in enumerate(earlier):
        words, least = _Words.of(cell), _LEAST_ALIKE_IF_CHANGED if old in changed else _LEAST_ALIKE
        for new, other in enumerate(theirs):
            alike = words.in_common(other)
            if cell["cell_type"] == current[new]["cell_type"] and (alike >= least or words.functions & other.functions):
                distance = abs(old / len(earlier) - new / len(current))
                pairs.append((old in changed and alike < 1, -alike, distance, old, new))
    places, taken = dict(known), set(known.values())
    for *_, old, new in sorted(pairs):
        if old not in places and new not in taken:
            places[old] = new
            taken.add(new)
    return places


def likeness(first: Cell, second: Cell) -> float:
    return _Words.of(first).in_common(_Words.of(second))


class _Words(NamedTuple):
    all: set[str]
    functions: frozenset[str]

    @classmethod
    def of(cls, cell: Cell) -> Self:
        return cls(set(re.findall(r"\w+", cell["source"])), functions_in(cell["source"]))

    def in_common(self, other: Self) -> float:
        return len(self.all & other.all) / max(1, len(self.all | other.all))
