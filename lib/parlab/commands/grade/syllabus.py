"""Which exercises a notebook should answer, and whether its answers are copies of the worked ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from parlab.commands.course import course_folder
from parlab.commands.editions.cells import Notebook, code_of
from parlab.commands.editions.imports import Renewer
from parlab.commands.editions.stamps import Edition, checked_in, describe, edition_of
from parlab.commands.grade.notebooks import read
from parlab.commands.grade.statements import Statement, parse
from parlab.teaching.checker import catalogue

_FEWEST_LINES_TO_COMPARE = 4  # shorter answers often agree by chance


def code_to_run(notebook: Notebook) -> tuple[list[str], list[str]]:
    """Return a notebook's code cells, and its edition's exercises. Stored outputs are not read, so they earn nothing.

    An earlier edition's imports are renewed, as `parlab lab` would renew them. The notebook's name is no guide to its
    lesson, since course websites rename what learners hand in.
    """
    cells, editions = code_of(notebook), _editions()
    if not (edition := edition_of(notebook, editions.values())):
        return cells, []
    if edition.cells != editions[edition.name].cells:
        cells = list(map(Renewer(cells, code_of(_originals()[edition.name])), cells))
    return cells, [name for name in catalogue() if name in edition.exercises]


def exercises(statements: Sequence[Statement], sets: Iterable[Sequence[str]]) -> list[str]:
    """Return the exercises that the code checks, and the rest of its lesson's, so that a deleted one gets a row.

    `sets` are further lists of exercises that it may answer, such as an instructor's. They win a tie with a lesson.
    """
    defined = {name for each in statements if each.function or each.always_runs for name in each.changes}
    # Prefer the checked names: a learner's own helper may share its name with another lesson's exercise.
    checked = [name for each in statements for name in each.checks if name in defined or name in catalogue()]
    lessons = [*sets, *([name for name in catalogue() if name in each.exercises] for each in _editions().values())]
    for present in checked, [each.function for each in statements]:
        lesson = max(lessons, key=lambda names: len(set(names) & set(present)))
        if set(lesson) & set(present):
            return list(dict.fromkeys([*lesson, *checked]))
    return list(dict.fromkeys(checked))


@cache
def core() -> set[str]:
    """Return the exercises that are in a section whose heading begins with "Core"."""
    return {name for lesson in _originals().values() for name in _core_of(lesson)}


def copied(statements: Sequence[Statement], cells: Sequence[str], names: Sequence[str]) -> str:
    """Return a note if the notebook seems to come from solutions/, or nothing."""
    ours = [name for name in names if name in catalogue()]
    if ours and any("### BEGIN SOLUTION" in cell for cell in cells):
        return "has the markers of the course's worked solution"
    answers = {each.function: each.source for each in statements}
    same = [name for name in ours if answers.get(name) in _long_answers(catalogue()[name]).get(name, ())]
    return f"the same code as the course's worked solution: {', '.join(same)}" if same else ""


@cache
def _originals() -> dict[str, Notebook]:
    return {path.name: read(path) for path in sorted((course_folder() / "notebooks").glob("*.ipynb"))}


@cache
def _editions() -> dict[str, Edition]:
    return {name: describe(name, lesson) for name, lesson in _originals().items()}


def _core_of(lesson: Notebook) -> Iterator[str]:
    heading = ""
    for cell in lesson["cells"]:
        if cell["cell_type"] == "markdown":
            heading = [heading, *re.findall(r"^## (.*)", cell["source"], re.MULTILINE)][-1]
        elif heading.startswith("Core"):
            yield from checked_in(cell["source"])


@cache
def _long_answers(lesson: str) -> dict[str, list[str]]:
    """Return a lesson's worked answers, of which a lab has several, where they add enough lines to the stub."""
    found: dict[str, list[str]] = {}
    for name, original in _originals().items():
        if name.partition("_")[2] == f"{lesson}.ipynb":
            stubs = {each.function: each.source.splitlines() for each in parse(code_of(original))}
            for answer in parse(code_of(read(course_folder() / "solutions" / name))):
                added = [line for line in answer.source.splitlines() if line not in stubs.get(answer.function, ())]
                if len(added) >= _FEWEST_LINES_TO_COMPARE:
                    found.setdefault(answer.function, []).append(answer.source)
    return found
