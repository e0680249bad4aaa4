"""What a notebook's text tells: its exercises, which of its code to run, and whether it copies a worked answer."""

import ast
import re
import symtable
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from parlab.commands.course import course_folder
from parlab.commands.editions.cells import (
    BEGIN_SOLUTION,
    UNREADABLE,
    Notebook,
    cell_digest,
    code_of,
    digest,
    passages,
    read_notebook,
)
from parlab.commands.editions.imports import Renewer
from parlab.commands.editions.stamps import Edition, checked_in, describe, edition_of
from parlab.teaching.checker import catalogue

_FEWEST_LINES_TO_COMPARE = 4  # shorter answers often agree by chance
_IMPORT = re.compile(r"^(?:from [\w.]+ )?import (?:\([^)]*\)|.*)", re.MULTILINE)
_LONG_STRING = re.compile(r'""".*?"""', re.DOTALL)  # it may hold a script, whose imports are not the notebook's
_ARGUMENT = re.compile(r"[(,=] ?(\w+)(?=[,)])")
_CHANGES = re.compile(r"^\s*(\w+)(?:\.|\[.*\] \S*= )", re.MULTILINE)  # as `table.append(1)` and `table[0] += 1` do


class Code(NamedTuple):
    cell: int
    source: str
    is_courses: bool  # as the course published it


def split(notebook: Notebook) -> tuple[list[Code], list[str]]:
    """Return a notebook's code, with an earlier edition's imports renewed, and the exercises of its edition."""
    edition = edition_of(notebook, editions().values()) or Edition("", [], [], [], [])
    is_earlier = edition.name and edition.cells != editions()[edition.name].cells
    renew = Renewer(code_of(notebook), code_of(_lesson(edition.name))) if is_earlier else str
    code = []
    for number, cell in enumerate((cell for cell in notebook["cells"] if cell["cell_type"] == "code"), 1):
        own, courses = cell["source"], ""
        if cell_digest(cell) in edition.cells:
            own, courses = courses, own
        elif not own.lstrip().startswith("%%"):  # an answer's cell ends with the lesson's check and demonstration
            parts = [passage.text for passage in passages(own)]
            cut = len(parts) - len(list(takewhile(lambda part: digest(part) in edition.passages, reversed(parts))))
            own, courses = "".join(parts[:cut]), "".join(parts[cut:])
        code += [Code(number, renew(text), flag) for text, flag in ((own, False), (courses, True)) if text.strip()]
    return code, _known(edition.exercises)


def _known(names: Sequence[str]) -> list[str]:
    return [name for name in names if name in catalogue()]


def without_demonstrations(code: Sequence[Code], exercises: Collection[str]) -> list[Code]:
    """Cut the course's cells down to their imports, unless they set a name that the learner's code may come to use."""
    imported = set(words(" ".join(_IMPORT.findall("\n".join(each.source for each in code)))))
    wanted = set(exercises).union(*(_names(each.source, imported)[0] for each in code if not each.is_courses))
    definitions = Counter(re.findall(r"^def (\w+)", "\n".join(each.source for each in code), re.MULTILINE))
    rechecks = {f"check({name})" for name in exercises if definitions[name] > 1}  # the first may have the best tier
    kept = []
    for each in reversed(code):
        uses, sets = _names(each.source, imported)
        if not each.is_courses or sets & wanted or each.source.strip() in rechecks:
            wanted |= uses
            kept.append(each)
        elif not each.source.startswith("%%"):
            kept.append(each._replace(source="\n".join(_IMPORT.findall(_LONG_STRING.sub("", each.source)))))
    return kept[::-1]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _names(source: str, imported: set[str]) -> tuple[set[str], set[str]]:
    """Return the global names that code may use, and those that it may set or change. Too many cost only time."""
    try:
        symbols = symtable.symtable(source, "<cell>", "exec").get_symbols()
    except UNREADABLE:  # as with a magic, such as `%%mpi -o name`
        return set(words(source)), set(words(source.partition("\n")[0]))
    reads = set[str]().union(*(passage.reads for passage in passages(source)))
    sets = (set(_CHANGES.findall(source)) & reads - imported) | {
        each.get_name() for each in symbols if each.is_assigned()
    }
    uses = set(words(source)) if reads & {"eval", "exec", "globals", "vars"} else reads
    handed = _ARGUMENT.findall(source)  # a function such as `yours_or` asks whether an answer has been checked
    return uses | {f"check({name})" for name in handed}, sets | {f"check({name})" for name in checked_in(source)}


def exercises(text: str, of_edition: Sequence[str], instructors: Collection[Sequence[str]]) -> list[str]:
    """Return the exercises that the text checks or answers, and the rest of their lesson or file of checks."""
    defined = set(re.findall(r"(?:\bdef +|^(?=\w+ *=))(\w+)", text, re.MULTILINE))
    checked = re.findall(r"^[^#\n]*?(?<![\w.])(?:parlab\.)?check\((\w+)\)", text, re.MULTILINE)
    checked = [name for name in checked if name in defined or name in catalogue()]
    present = {*defined, *checked, *words(" ".join(_IMPORT.findall(text)))}
    own = [name for names in instructors if present.intersection(names) for name in names]
    if not present.intersection(of_edition):
        clues = catalogue().keys() & checked or defined
        lesson = max((each.exercises for each in editions().values()), key=lambda names: len(clues & set(names)))
        enough = 2 if clues is defined and (own or checked) else 1  # a homework's helper may have an exercise's name
        of_edition = _known(lesson) if len(clues & set(lesson)) >= enough else []
    return list(dict.fromkeys([*of_edition, *own, *checked]))


def named(name: str, instructors: Collection[str]) -> list[str]:
    """Return the exercises that `--only` means by the name of an exercise, or the name or number of a lesson."""
    if name in catalogue() or name in instructors:
        return [name]
    for file, edition in editions().items():
        if name in (file, file.removesuffix(".ipynb"), file.partition("_")[0]):
            return _known(edition.exercises)
    raise ValueError(f"there is no exercise or lesson named {name!r}. For one of your own, add --exercises FILE")


def core() -> Iterator[str]:
    """Yield the exercises that are in a section whose heading begins with "Core"."""
    for name in editions():
        heading = ""
        for cell in _lesson(name)["cells"]:
            if cell["cell_type"] == "markdown":
                heading = [heading, *re.findall(r"^## (.*)", cell["source"], re.MULTILINE)][-1]
            elif heading.startswith("Core"):
                yield from checked_in(cell["source"])


def copied(cells: Sequence[str], names: Sequence[str]) -> str:
    """Return a note if the notebook seems to come from solutions/, or nothing."""
    ours = [name for name in names if name in catalogue()]
    if ours and any(BEGIN_SOLUTION.search(cell) for cell in cells):
        return "has the markers of the course's worked solution"
    answers = dict(_functions(cells))
    same = [name for name in ours if answers.get(name) in _long_answers(name)]
    return f"the same code as the course's worked solution: {', '.join(same)}" if same else ""


def _functions(cells: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each function and C++ kernel, without comments and in one layout."""
    for cell in cells:
        with suppress(*UNREADABLE):
            for node in ast.parse(cell).body:
                match node:
                    case ast.FunctionDef(name):
                        yield name, ast.unparse(node)
                    case ast.Assign(
                        [ast.Name(name)], ast.Call(ast.Attribute(_, "RawKernel"), [ast.Constant(code), *_])
                    ):
                        yield name, re.sub(r"(?s)//[^\n]*|/\*.*?\*/|\s", "", str(code)).replace(";", ";\n")


@cache
def _long_answers(name: str) -> list[str]:
    """Return an exercise's worked answers, of which a lab has several, where they add enough lines to the stub."""
    file = next((file for file, edition in editions().items() if name in edition.exercises), None)
    stub = dict(_functions(code_of(_lesson(file)))).get(name, "").splitlines() if file else []
    worked = [text for each, text in _functions(code_of(_lesson(file, "solutions"))) if each == name] if file else []
    return [text for text in worked if sum(line not in stub for line in text.splitlines()) >= _FEWEST_LINES_TO_COMPARE]


@cache
def _lesson(name: str, folder: str = "notebooks") -> Notebook:
    return read_notebook((course_folder() / folder / name).read_bytes())


@cache
def editions() -> dict[str, Edition]:
    names = sorted(path.name for path in course_folder().glob("notebooks/*.ipynb"))
    return {name: describe(name, _lesson(name)) for name in names}
