"""Put a learner's answers, and the cells that they added or changed, into the current edition of their lesson."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from parlab.commands.editions.alignment import align, likeness
from parlab.commands.editions.cells import (
    BEGIN_SOLUTION,
    Cell,
    Notebook,
    Passage,
    cell_digest,
    code_of,
    digest,
    filled_cells,
    passages,
)
from parlab.commands.editions.imports import Renewer
from parlab.commands.editions.stamps import Edition, stamp
from parlab.teaching.checking.explain import STUB

_CHANGED = "*Your version of the cell above, from an earlier edition:*"
_SUPERSEDED = (
    "*Your version of the next cell, from an earlier edition. The course's new definitions then replace yours:*"
)
_NEEDED = "# Your code below uses these lines of an earlier edition.\n"
_GONE = "## Your answers to exercises that have left this lesson"
_TOP = -1  # the place that a cell follows if it comes first
_TO_BE_WRITTEN = re.compile(f"{STUB.pattern}|{BEGIN_SOLUTION.pattern}")


class _Placed(NamedTuple):
    """A cell of the merged notebook."""

    cell: Cell
    yours: Sequence[Passage] = ()  # the learner's code in it
    origin: int = 0  # the place of that code in their earlier notebook


def carry_forward(earlier: Notebook, began_as: Edition, current: Notebook, now: Edition) -> Notebook:
    """Return the `current` lesson, with all that the learner wrote in the `earlier` one."""
    cells = _Merger(earlier, began_as, current).cells()
    numbered = [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells)]
    return current | {"cells": numbered, "metadata": current["metadata"] | earlier["metadata"] | stamp(now)}


class _Merger:
    """Cells are known by their places: `old` in the learner's notebook, and `new` in the current edition."""

    def __init__(self, earlier: Notebook, began_as: Edition, current: Notebook) -> None:
        self.earlier, self.current = filled_cells(earlier), current["cells"]
        self.old_code = [_passages_of(cell) for cell in self.earlier]
        self.new_code = [_passages_of(cell) for cell in self.current]
        self.renew = Renewer(code_of(earlier), code_of(current))
        self.changed = set(_changed_cells(self.earlier, began_as))
        self.published, self.published_cells = set(began_as.passages), set(began_as.cells)
        self.stubs = {
            name: new
            for new, code in enumerate(self.new_code)
            for passage in code
            if _TO_BE_WRITTEN.search(passage.text)
            for name in passage.defines
        }
        self.gone = set(began_as.exercises) - self.stubs.keys()
        self.answered_in = {name: old for name in self.stubs if (old := self._exercise_cell(name)) is not None}

    def cells(self) -> list[Cell]:
        homes = {old: self.stubs[name] for name, old in reversed(self.answered_in.items())}
        places = align(self.earlier, self.current, self.changed, homes)
        preceding: dict[int, list[_Placed]] = defaultdict(list)
        following: dict[int, list[_Placed]] = defaultdict(list)
        left_over, new = [], _TOP
        for old, cell in enumerate(self.earlier):
            new = places.get(old, new)  # a cell with no place of its own stays with the one that it followed
            if old not in self.changed:
                continue
            if old in homes:
                rest = self._parts(old)[2]
                if any("check" in passage.reads for passage in rest):
                    following[new].append(_Placed(_text_cell(_CHANGED)))
                following[new] += self._as_cell(rest, old)
            elif _defined(self.old_code[old]) & self.gone:
                left_over += self._as_cell(self._own(self.old_code[old]), old)
            elif old in places and self._is_superseded(old, new):
                preceding[new] += [_Placed(_text_cell(_SUPERSEDED)), self._carried(old)]
            else:
                if old in places and cell_digest(cell) != cell_digest(self.current[new]):
                    following[new].append(_Placed(_text_cell(_CHANGED)))
                following[self._keeping_its_turn(old, new)].append(self._carried(old))
        placed = following[_TOP]
        for new in range(len(self.current)):
            placed += [*preceding[new], self._with_answers(new), *following[new]]
        if left_over:
            placed += [_Placed(_text_cell(_GONE)), *left_over]
        return list(self._with_what_they_need(placed))

    def _exercise_cell(self, name: str) -> int | None:
        """Of the cells that define `name`, return the one that the course provided. Others are further attempts."""

        def resemblance(old: int) -> tuple[bool, float]:
            has_the_courses_lines = len(self._own(self.old_code[old])) < len(self.old_code[old])
            return has_the_courses_lines, likeness(self.earlier[old], self.current[self.stubs[name]])

        return max(
            (old for old, code in enumerate(self.old_code) if name in _defined(code)), key=resemblance, default=None
        )

    def _own(self, code: Sequence[Passage]) -> list[Passage]:
        return [passage for passage in code if digest(passage.text) not in self.published]

    def _parts(self, old: int) -> tuple[list[Passage], list[Passage], list[Passage]]:
        """Split the learner's code in an exercise's cell: what opens it, the answer with its helpers, and the rest.

        The rest begins at the check, and gets a cell of its own, so that an error in it cannot stop the new check.
        """
        code = self.old_code[old]
        answers = [place for place, passage in enumerate(code) if self._answers(old, passage)]
        start = next(place for place, passage in enumerate(code) if place in answers or not self._own([passage]))
        checks = [place for place in range(answers[-1] + 1, len(code)) if "check" in code[place].reads]
        stop = min(checks, default=len(code))
        return self._own(code[:start]), self._own(code[start:stop]), self._own(code[stop:])

    def _answers(self, old: int, passage: Passage) -> set[str]:
        return {name for name in passage.defines if self.answered_in.get(name) == old}

    def _with_answers(self, new: int) -> _Placed:
        """Return a cell of the current edition, with the learner's answers in place of its stubs."""
        names = {name for name in self.answered_in if self.stubs[name] == new}
        origins = sorted({self.answered_in[name] for name in names} & self.changed)
        if not origins:
            return _Placed(self.current[new])
        opening, answers = [], []
        for old in origins:
            first, middle, _ = self._parts(old)
            opening += first
            answers += [each for each in middle if self._answers(old, each) & names or not self._answers(old, each)]
        written = _defined(answers) & names
        code = self.new_code[new]
        last = max(place for place, passage in enumerate(code) if passage.defines & names)
        before, after = (
            "".join(passage.text for passage in part if not passage.defines & written)
            for part in (code[: last + 1], code[last + 1 :])
        )
        texts = self._text(opening), before, self._text(answers), after
        source = "\n\n\n".join(text.strip("\n") for text in texts if text.strip())
        return _Placed(self.current[new] | _code_cell(source), opening + answers, origins[-1])

    def _is_superseded(self, old: int, new: int) -> bool:
        """Whether a changed cell would undo definitions that the course has also changed, and its later cells need."""
        is_rewritten = cell_digest(self.current[new]) not in self.published_cells
        both_define = _defined(self.old_code[old]) & _defined(self.new_code[new])
        return is_rewritten and bool(both_define) and not _defined(self.old_code[old]) & self.stubs.keys()

    def _keeping_its_turn(self, old: int, new: int) -> int:
        """The last definition counts, so another attempt stays on its own side of the exercise's cell."""
        for name in _defined(self.old_code[old]) & self.answered_in.keys():
            new = max(new, self.stubs[name]) if old > self.answered_in[name] else min(new, self.stubs[name] - 1)
        return new

    def _carried(self, old: int) -> _Placed:
        cell = self.earlier[old]
        source = self.renew(cell["source"]) if cell["cell_type"] == "code" else cell["source"]
        return _Placed(cell | {"source": source}, self.old_code[old], old)

    def _as_cell(self, code: Sequence[Passage], old: int) -> list[_Placed]:
        return [_Placed(_code_cell(self._text(code)), code, old)] if code else []

    def _text(self, code: Sequence[Passage]) -> str:
        return self.renew("".join(passage.text.removesuffix("\n") + "\n" for passage in code)).strip("\n")

    def _with_what_they_need(self, placed: Sequence[_Placed]) -> Iterator[Cell]:
        """Yield the cells. Before one that uses a name which is no longer defined by then, supply its definition."""
        definitions = defaultdict(list)
        for old, code in enumerate(self.old_code):
            for number, passage in enumerate(code):
                for name in passage.defines:
                    definitions[name].append((old, number))
        defined: set[str] = set()
        for cell, yours, origin in placed:
            defined |= _defined(_passages_of(cell))
            below = (
                _defined(self._own(self.old_code[origin])) if yours else set()
            )  # as after the check, in a cell of its own
            needed, waiting = set(), [(passage, origin) for passage in yours]
            while waiting:
                passage, user = waiting.pop()
                for name in sorted(passage.reads - defined - below):
                    if found := next((each for each in reversed(definitions[name]) if each[0] <= user), None):
                        needed.add(found)
                        defined.add(name)
                        waiting.append((self.old_code[found[0]][found[1]], found[0]))
            if needed:
                yield _code_cell(_NEEDED + self._text([self.old_code[old][number] for old, number in sorted(needed)]))
            yield cell


def _changed_cells(cells: Collection[Cell], began_as: Edition) -> Iterator[int]:
    """Yield the places of the cells that the course did not write. A second copy of one is the learner's."""
    published = Counter(began_as.cells)
    for place, name in enumerate(map(cell_digest, cells)):
        published[name] -= 1
        if published[name] < 0:
            yield place


def _defined(code: Sequence[Passage]) -> set[str]:
    return {name for passage in code for name in passage.defines}


def _passages_of(cell: Cell) -> list[Passage]:
    return passages(cell["source"]) if cell["cell_type"] == "code" else []


def _code_cell(source: str) -> Cell:
    return {"cell_type": "code", "source": source, "metadata": {}, "outputs": [], "execution_count": None}


def _text_cell(source: str) -> Cell:
    return {"cell_type": "markdown", "source": source, "metadata": {}}
