"""Read a notebook's cells, and cut a cell's code into its top-level statements without running it."""

import ast
import hashlib
import io
import json
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

Notebook = dict[str, Any]  # as in the file
Cell = dict[str, Any]

UNREADABLE = SyntaxError, ValueError, RecursionError, MemoryError  # what Python's parser can raise
BEGIN_SOLUTION = re.compile("(###|//) BEGIN SOLUTION")
_STARTS = re.compile(r"(?!(else|elif|except|finally)\b)[\w@%!]")  # a line that begins a top-level statement


def read_notebook(content: bytes) -> Notebook:
    """Return the notebook in a file's content, with each cell's source as one string."""
    try:
        notebook = json.loads(content)
        cells = [
            cell | {"cell_type": cell["cell_type"], "source": "".join(cell["source"])} for cell in notebook["cells"]
        ]
        return notebook | {"cells": cells, "metadata": dict(notebook.get("metadata", {}))}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError("not a Jupyter notebook, or a damaged one") from None


def filled_cells(notebook: Notebook) -> list[Cell]:
    """Return the cells that hold something. Running a notebook's last cell adds an empty one."""
    return [cell for cell in notebook["cells"] if cell["source"].strip()]


def code_of(notebook: Notebook) -> list[str]:
    return [cell["source"] for cell in filled_cells(notebook) if cell["cell_type"] == "code"]


def digest(text: str) -> str:
    """Return a short name for a text, which blank lines and the spaces and endings of lines do not change."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    return hashlib.sha256(json.dumps(lines).encode()).hexdigest()[:10]


def cell_digest(cell: Cell) -> str:
    return digest(f"{cell['cell_type']}\n{cell['source']}")


def functions_in(source: str) -> frozenset[str]:
    return frozenset(re.findall(r"^def (\w+)", source, re.MULTILINE))


@dataclass(frozen=True)
class Passage:
    """A top-level statement, with the comments and the blank lines above it."""

    text: str
    reads: frozenset[str] = frozenset()  # global names, also from inside its functions
    defines: frozenset[str] = frozenset()  # those that it gives a new meaning, as `f = njit(f)` does not


def passages(source: str) -> list[Passage]:
    """Cut a cell's code into passages. Code that Python cannot read, such as half an answer, is cut at its margin."""
    lines = io.StringIO(source, newline=None).readlines()
    with warnings.catch_warnings(action="ignore"):
        try:
            lasts = [statement.end_lineno or 0 for statement in ast.parse("".join(lines)).body]
        except UNREADABLE:
            code = [number for number, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")]
            lasts = [a + 1 for a, b in pairwise(code) if _STARTS.match(lines[b]) and not lines[a].startswith("@")]
        ends = sorted({_end(last, lines) for last in lasts} | {len(lines)})
        return [_passage("".join(lines[start:end])) for start, end in pairwise([0, *ends])]


def _end(last: int, lines: list[str]) -> int:
    """Return where a passage ends: after its `last` line of code, and any indented comments that close a function."""
    for number in range(last, len(lines)):
        if re.match(r"[ \t]+#", lines[number]):
            last = number + 1
        elif lines[number].strip():
            break
    return last


def _passage(text: str) -> Passage:
    try:
        top = symtable.symtable(text, "<cell>", "exec")
    except UNREADABLE:
        return Passage(text, defines=functions_in(text))
    defines = {
        symbol.get_name()
        for symbol in top.get_symbols()
        if (symbol.is_assigned() or symbol.is_imported()) and not symbol.is_referenced()
    }
    return Passage(text, frozenset(_global_reads(top)), frozenset(defines))


def _global_reads(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for inner in scope.get_children():
        yield from _global_reads(inner)
