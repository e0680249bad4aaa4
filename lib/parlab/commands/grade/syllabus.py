"""Which exercises a notebook should answer, and whether its answers are copies of the worked ones."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from parlab.commands.course import course_folder, first_release
from parlab.commands.grade.notebooks import code_cells
from parlab.commands.grade.statements import Statement, parse
from parlab.teaching.checker import catalogue

_FEWEST_LINES_TO_COMPARE = 4  # shorter answers often agree by chance


def exercises(statements: Sequence[Statement], extra: Mapping[Path, Sequence[str]]) -> list[str]:
    """Return the exercises that the code checks, and the rest of its lesson's, so that a deleted one gets a row.

    `extra` holds the exercises of an instructor's files. The notebook's name is no guide, since course websites
    rename what learners hand in.
    """
    is_first_release = any("parlab.views" in each.source for each in statements)
    course = first_release()["exercises"] if is_first_release else _lessons()
    defined = {name for each in statements if each.function or each.always_runs for name in each.changes}
    # Prefer the checked names: a learner's own helper may share its name with another lesson's exercise.
    checked = [name for each in statements for name in each.checks if name in defined or name in catalogue()]
    lessons = [*extra.values(), *course.values()]
    for present in checked, [each.function for each in statements]:
        lesson = max(lessons, key=lambda names: len(set(names) & set(present)))
        if set(lesson) & set(present):
            return list(dict.fromkeys([*lesson, *checked]))
    return list(dict.fromkeys(checked))


@cache
def core() -> set[str]:
    """Return the exercises that are in a section whose heading begins with "Core"."""
    return {name for path in _originals() for name, section in _sections(path).items() if section.startswith("Core")}


def copied(statements: Sequence[Statement], cells: Sequence[str], names: Sequence[str]) -> str:
    """Return a note if the notebook seems to come from solutions/, or nothing."""
    ours = [name for name in names if name in catalogue()]
    if ours and any("### BEGIN SOLUTION" in cell for cell in cells):
        return "has the markers of the course's worked solution"
    answers = {each.function: each.source for each in statements}
    same = [name for name in ours if answers.get(name) in _long_answers(catalogue()[name]).get(name, ())]
    return f"the same code as the course's worked solution: {', '.join(same)}" if same else ""


def _originals() -> list[Path]:
    return sorted((course_folder() / "notebooks").glob("*.ipynb"))


@cache
def _lessons() -> dict[Path, list[str]]:
    return {path: [name for name in catalogue() if name in _sections(path)] for path in _originals()}


@cache
def _sections(lesson: Path) -> dict[str, str]:
    """Return the heading under which a lesson first checks each of its exercises."""
    found, section = dict[str, str](), ""
    for cell in json.loads(lesson.read_bytes())["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            section = [section, *re.findall(r"^## (.*)", source, re.MULTILINE)][-1]
        else:
            found = dict.fromkeys(re.findall(r"\bcheck\((\w+)", source), section) | found
    return found


@cache
def _long_answers(lesson: str) -> dict[str, list[str]]:
    """Return a lesson's worked answers, of which a lab has several, where they add enough lines to the stub."""
    found: dict[str, list[str]] = {}
    for path in _originals():
        if path.stem.partition("_")[2] == lesson:
            stubs = {each.function: each.source.splitlines() for each in parse(code_cells(path))}
            for answer in parse(code_cells(course_folder() / "solutions" / path.name)):
                added = [line for line in answer.source.splitlines() if line not in stubs.get(answer.function, ())]
                if len(added) >= _FEWEST_LINES_TO_COMPARE:
                    found.setdefault(answer.function, []).append(answer.source)
    return found
