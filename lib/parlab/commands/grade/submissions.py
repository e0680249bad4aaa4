"""Find who handed in what, and make a private copy of it."""

import os
import re
import shutil
import sys
import time
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from parlab.commands.course import EARLIER

_NOTEBOOK = re.compile(r"\.ipynb(\.txt|\.json)?$", re.IGNORECASE)  # a browser may add the second part
_HANDED_IN = re.compile(r"\.(ipynb.*|zip|pdf|html?|docx?|rar|7z|tar.*|tgz)$", re.IGNORECASE)


@dataclass(frozen=True)
class Submission:
    """One notebook, or else something that was handed in and holds none."""

    student: str
    root: Path  # the student's folder or file, directly inside the class's folder
    file: Path  # the notebook, or the zip that holds it
    member: str = ""  # its name in that zip
    saved: float = 0
    problem: str = ""

    @property
    def path(self) -> Path:
        return self.file / self.member

    def read(self) -> bytes:
        return zipfile.Path(self.file, self.member).read_bytes() if self.member else self.file.read_bytes()


def find(paths: Sequence[Path], by_student: bool) -> list[Submission]:
    """Return what is in each path, once. `by_student` keeps the folders and files that hold no notebook."""
    found: dict[Path, Submission] = {}
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"there is no file or folder {path}")
        inside = []
        for root in _entries(path) if path.is_dir() else [path]:
            if root.is_dir() or root == path or _HANDED_IN.search(root.name):
                student = root.name if root.is_dir() else _HANDED_IN.sub("", root.name)
                inside += _notebooks(Submission(student, root, root), by_student or root == path)
            elif by_student:
                print(f"Taken for a file that the class shares, and given no row: {str(root)!r}", file=sys.stderr)
        if not inside:
            raise ValueError(f"there is no notebook (.ipynb) in {path}, outside hidden folders and solutions/")
        found |= {each.file.parent.resolve() / each.file.name / each.member: each for each in inside}
    classes = Counter(name for name, _ in {(each.student, each.root.parent.resolve()) for each in found.values()})
    return [
        replace(each, student=str(each.root.parent / each.student)) if classes[each.student] > 1 else each
        for each in found.values()
    ]


def _is_searched(name: str) -> bool:
    # `parlab lab` puts the worked answers and old copies in the first two, and Jupyter its own in a hidden folder.
    return name not in ("solutions", EARLIER, "__MACOSX", "__pycache__") and not name.startswith(".")


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if _is_searched(entry.name))


def _notebooks(whole: Submission, or_a_note: bool) -> list[Submission]:
    files = [] if whole.root.is_dir() else [whole.root]
    for folder, folders, names in os.walk(whole.root):
        folders[:] = sorted(filter(_is_searched, folders))
        files += [Path(folder, name) for name in sorted(filter(_is_searched, names))]
    found = [each for file in files for each in _in_file(replace(whole, file=file))]
    if or_a_note and not found:
        return [replace(whole, problem=f"no notebook, only {files[0].name}" if files else "nothing was handed in")]
    return found


def _in_file(handed: Submission) -> Iterator[Submission]:
    try:
        if _NOTEBOOK.search(handed.file.name):
            yield replace(handed, saved=handed.file.stat().st_mtime)
        elif handed.file.suffix.lower() == ".zip":
            with zipfile.ZipFile(handed.file) as archive:
                for entry in archive.infolist():
                    if _NOTEBOOK.search(name := entry.filename) and all(map(_is_searched, Path(name).parts)):
                        yield replace(handed, member=name, saved=time.mktime((*entry.date_time, 0, 0, -1)))
    except (OSError, zipfile.BadZipFile) as error:
        yield replace(handed, problem=f"cannot be read: {error}")


def private_copy(handed: Submission, words: Collection[str], target: Path) -> Path:
    """Copy a student's work into `target`, and return the notebook's folder there.

    Of the rest of the class's folder it takes the small loose files, and whatever the code's `words` name.
    """
    for entry in handed.root.parent.iterdir():
        is_loose = not _HANDED_IN.search(entry.name) and entry.is_file() and entry.stat().st_size < 10**6
        if is_loose or entry.name == handed.root.name or set(re.findall(r"\w+", entry.name) or [""]) <= set(words):
            copy(entry, target / entry.name)
    folder = target / handed.file.parent.relative_to(handed.root.parent)
    if handed.member:
        with zipfile.ZipFile(handed.file) as archive:
            archive.extractall(folder)
    return folder / Path(handed.member.lstrip("/")).parent


def copy(source: Path, target: Path) -> None:
    """Copy a file or a folder, following links so that nothing can be written through them."""
    if source.is_file():
        with suppress(PermissionError):
            shutil.copy(source, target)
            target.chmod(target.stat().st_mode | 0o200)
    elif source.is_dir() and not source.parent.resolve().is_relative_to(source.resolve()):  # or a link would loop
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            if entry.name not in (".git", "__pycache__") and not (entry / "pyvenv.cfg").exists():
                copy(entry, target / entry.name)
