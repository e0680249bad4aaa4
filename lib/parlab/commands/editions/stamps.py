"""Tell the course's part of a notebook from the learner's.

Every lesson carries a stamp in its metadata: digests of what the course wrote in it. So an edition needs no archive,
and a notebook that was downloaded or handed in still says what it began as. unstamped.json holds the stamps of the
two editions that were published without any.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from parlab.commands.editions.cells import Notebook, cell_digest, code_of, digest, filled_cells, passages

_KEY = "parlab"


class Edition(NamedTuple):
    """One version of one notebook, as the course published it."""

    name: str  # its path within a learner's copy
    exercises: list[str]
    cells: list[str]  # a digest of each, in order
    passages: list[str]  # a digest of each passage in the exercises' cells
    extras: list[str]  # a digest of each cell's outputs, attachments and metadata, where it has any


def checked_in(source: str) -> list[str]:
    return re.findall(r"\bcheck\((\w+)", source)


def describe(name: str, notebook: Notebook) -> Edition:
    """Return what the stamp would say if the course published this very notebook."""
    code = [source for source in code_of(notebook) if checked_in(source)]
    exercises = list(dict.fromkeys(checked_in("\n".join(code))))
    cells = [cell_digest(cell) for cell in filled_cells(notebook)]
    parts = [digest(passage.text) for source in code for passage in passages(source)]
    extras = [[cell.get(key) or None for key in ("outputs", "attachments", "metadata")] for cell in notebook["cells"]]
    return Edition(
        name, exercises, cells, parts, [digest(json.dumps(each, sort_keys=True)) for each in extras if any(each)]
    )


def stamp(edition: Edition) -> dict[str, dict[str, str]]:
    """Return the entry for a notebook's metadata. Each list takes one line of the file."""
    lists = {field: " ".join(getattr(edition, field)) for field in Edition._fields[1:]}
    return {_KEY: {"name": edition.name, **lists}}


def _from_stamp(entry: dict[str, str]) -> Edition:
    return Edition(str(entry["name"]), *(entry[field].split() for field in Edition._fields[1:]))


@cache
def _unstamped() -> list[Edition]:
    return [_from_stamp(entry) for entry in json.loads(Path(__file__).with_name("unstamped.json").read_bytes())]


def edition_of(notebook: Notebook, current: Iterable[Edition]) -> Edition | None:
    """Return the edition that a notebook began as, if it is a version of one of the `current` ones.

    Without a stamp, that is the edition with which it has the most cells in common.
    """
    candidates = list(current)
    names = {edition.name for edition in candidates}
    with suppress(KeyError, TypeError, AttributeError):
        if (stamped := _from_stamp(notebook["metadata"][_KEY])).name in names:
            return stamped
    cells = {cell_digest(cell) for cell in notebook["cells"]}
    unstamped = [edition for edition in _unstamped() if edition.name in names]
    best = max([*unstamped, *candidates], key=lambda edition: len(cells.intersection(edition.cells)))
    return best if cells.intersection(best.cells) else None
