"""The course's own files, and a learner's copy of them.

Two runs at once need no lock, and an interrupted one no repair: each file is replaced whole, only after its earlier
content is safe, and by content that depends on nothing but that file and the course.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from parlab.commands.editions.cells import read_notebook
from parlab.commands.editions.merging import carry_forward
from parlab.commands.editions.stamps import Edition, describe, edition_of
from parlab.commands.help_pages import help_pages

FIRST_LESSON = "00_start_here.ipynb"
STATE = ".parlab"  # the folder, in a copy, that remembers what was copied and which tabs were open
EARLIER = "earlier-editions"  # the folder, in a copy, that keeps each notebook as it was before an update


@dataclass
class Changes:
    """What `copy_course` did, as paths within the copy."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    edited: dict[str, float] = field(default_factory=dict)  # the notebooks with a learner's work, and when it was saved
    kept: list[str] = field(default_factory=list)  # the new files in EARLIER
    left_alone: dict[str, str] = field(default_factory=dict)  # what could not be brought up to date, and why


def course_folder() -> Path:
    """Return the folder that holds notebooks/, solutions/ and docs/: inside an installed wheel, or the checkout."""
    package = Path(__file__).resolve().parents[1]
    for folder in package / "course", package.parents[1]:
        if (folder / "notebooks" / FIRST_LESSON).is_file():
            return folder
    raise FileNotFoundError("the lessons are missing from this installation. Install the course again.")


def copy_course(target: Path, *, solutions: bool | None = None) -> Changes:
    """Add what `target` lacks, and bring the rest up to date. `solutions` defaults to the last choice."""
    course = course_folder()
    if target.resolve() in (course, course / "notebooks", course / "solutions"):
        raise ValueError(f"{target} holds the course's originals. Choose another folder for your copy, such as work.")
    for folder in target, target / "solutions", target / "help", target / EARLIER:
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file, and a folder is needed there. Choose another place.")
    record = _read_record(target)
    if solutions is False and (target / "solutions").exists():
        raise ValueError(f"{target} has the worked answers already. Delete its solutions/, or choose a new folder.")
    if solutions is not None:
        record["solutions"] = solutions
    changes = Changes()
    try:
        for name, content in _files(course, record["solutions"]).items():
            _refresh(target, name, content, record["copied"], changes)
        _write(target / STATE / "copied.json", json.dumps(record, indent=1).encode())
    except OSError as error:
        raise OSError(f"cannot copy the course to {target}: {error.strerror}.") from error
    return changes


def _read_record(target: Path) -> dict[str, Any]:
    try:
        record = json.loads((target / STATE / "copied.json").read_bytes())
        return {"solutions": bool(record["solutions"]), "copied": dict(record["copied"])}
    except (OSError, ValueError, KeyError, TypeError):
        # A handout is often passed on without its hidden folder: it has lessons, and no solutions/.
        is_handout = any((target / lesson.name).exists() for lesson in course_folder().glob("notebooks/*.ipynb"))
        return {"solutions": (target / "solutions").exists() or not is_handout, "copied": {}}


def _files(course: Path, solutions: bool) -> dict[str, bytes]:
    """Return the content of each file of a copy."""
    files: dict[str, bytes] = {}
    for prefix, folder in [("", "notebooks"), ("solutions/", "solutions")][: 2 if solutions else 1]:
        lessons = sorted((course / folder).glob("*.ipynb"))
        files |= {prefix + lesson.name: lesson.read_bytes() for lesson in lessons}
        files |= {f"{prefix}help/{name}": page for name, page in help_pages(lessons, course / "docs").items()}
    return files


def _refresh(target: Path, name: str, newest: bytes, copied: dict[str, str], changes: Changes) -> None:
    """Bring one file up to date. `copied` has a digest of each help page as the course last wrote it."""
    copy = target / name
    if not os.path.lexists(copy):
        _write(copy, newest)
        changes.added.append(name)
    elif not copy.is_file():
        changes.left_alone[name] = "it is not a file"
    elif name.endswith(".ipynb"):
        _refresh_notebook(target, name, newest, changes)
    elif (present := copy.read_bytes()) != newest:
        if _digest(present) != copied.get(name):
            if _digest(newest) != copied.get(name):
                changes.left_alone[name] = "you have edited it, so delete it if you want the newer one"
            return
        _write(copy, newest)
        changes.updated.append(name)
    if not name.endswith(".ipynb"):
        copied[name] = _digest(newest)


def _refresh_notebook(target: Path, name: str, newest: bytes, changes: Changes) -> None:
    copy = target / name
    if (present := copy.read_bytes()) == newest:
        return
    try:
        earlier = read_notebook(present)
    except ValueError as error:
        changes.left_alone[name] = f"it is {error}. For a fresh one, rename it"
        return
    current = read_notebook(newest)
    now, as_found = describe(name, current), describe(name, earlier)
    began_as = edition_of(earlier, [now]) or Edition(name, [], [], [], [])
    is_edited = as_found.cells != began_as.cells
    if is_edited:
        changes.edited[name] = copy.stat().st_mtime
    if now.cells in (began_as.cells, as_found.cells):
        return
    if copy.is_symlink():
        changes.left_alone[name] = "it is a link. Put the notebook itself there"
        return
    if is_edited:
        newest = json.dumps(carry_forward(earlier, began_as, current, now), indent=1, sort_keys=True).encode() + b"\n"
    if is_edited or not set(as_found.extras) <= set(began_as.extras):
        changes.kept.append(_keep(target, name, present))
    _write(copy, newest)
    changes.updated.append(name)


def _keep(target: Path, name: str, content: bytes) -> str:
    """Store a notebook in EARLIER, beside any that an earlier update put there, and return its path."""
    for number in count(1):
        kept = f"{EARLIER}/{name}" if number == 1 else f"{EARLIER}/{name.removesuffix('.ipynb')}-{number}.ipynb"
        if not os.path.lexists(target / kept):
            _write(target / kept, content)
        if (target / kept).is_file() and (target / kept).read_bytes() == content:
            break
    return kept


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _write(path: Path, content: bytes) -> None:
    """Write a whole file or none, since half a notebook would be kept as the learner's work ever after."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        partial = Path(scratch, path.name)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could lose both a notebook and the copy that was kept of it
        partial.replace(path)
