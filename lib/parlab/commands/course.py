"""The course's own files, and a learner's copy of them."""

import hashlib
import json
import os
import posixpath
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

FIRST_LESSON = "00_start_here.ipynb"
STATE = ".parlab"  # the folder, in a copy, that remembers what was copied and which tabs were open
_FOR_INSTRUCTORS = "teaching.md", "writing-lessons.md", "homework.md", "publishing.md"  # some give answers away
_MARKDOWN = re.compile(
    r"""(?s:```.*?```) | `.*?`  # code, which is left alone
    | ^\#\#+\ (?P<heading>.+)
    | !?\[(?P<label>[^]]*)\]\((?P<file>[\w./-]+)(\#.*?)?\)""",
    re.MULTILINE | re.VERBOSE,
)


@dataclass
class Changes:
    """What `copy_course` did, as paths within the copy."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # and so left as they were
    outdated: list[str] = field(default_factory=list)  # those edited ones of which there is a newer version


def course_folder() -> Path:
    """Return the folder that holds notebooks/, solutions/ and docs/: inside an installed wheel, or the checkout."""
    package = Path(__file__).resolve().parents[1]
    for folder in package / "course", package.parents[1]:
        if (folder / "notebooks" / FIRST_LESSON).is_file():
            return folder
    raise FileNotFoundError("the lessons are missing from this installation. Install the course again.")


@cache
def first_release() -> dict[str, Any]:
    """Return the "fingerprints" and "exercises" of the first release, whose copies kept no record of their own."""
    return json.loads(Path(__file__).with_name("first_release.json").read_bytes())


def fingerprint(name: str, content: bytes) -> str:
    """Return a digest of what a person can type in a file. Running and saving a notebook leaves it the same."""
    if name.endswith(".ipynb"):
        try:
            cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(content)["cells"]]
            content = json.dumps([cell for cell in cells if cell[1].strip()]).encode()
        except (ValueError, KeyError, TypeError):
            pass  # a damaged notebook counts as edited
    return hashlib.sha256(content).hexdigest()[:16]


def copy_course(target: Path, *, solutions: bool | None = None) -> Changes:
    """Add what `target` lacks, and bring its untouched files up to date. `solutions` defaults to the last choice."""
    course = course_folder()
    if target.resolve() in (course, course / "notebooks", course / "solutions"):
        raise ValueError(f"{target} holds the course's originals. Choose another folder for your copy, such as work.")
    for folder in target, target / "solutions", target / "help":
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
            _refresh(content, target / name, name, record["copied"], changes)
        _write(target / STATE / "copied.json", json.dumps(record, indent=1).encode())
    except OSError as error:
        raise OSError(f"cannot copy the course to {target}: {error.strerror}.") from error
    return changes


def _read_record(target: Path) -> dict[str, Any]:
    try:
        record = json.loads((target / STATE / "copied.json").read_bytes())
        return {"solutions": bool(record["solutions"]), "copied": dict(record["copied"])}
    except (OSError, ValueError, KeyError, TypeError):
        return {"solutions": True, "copied": {}}


def _files(course: Path, solutions: bool) -> dict[str, bytes]:
    """Return the content of each file of a copy."""
    files: dict[str, bytes] = {}
    for prefix, folder in [("", "notebooks"), ("solutions/", "solutions")][: 2 if solutions else 1]:
        lessons = sorted((course / folder).glob("*.ipynb"))
        files |= {prefix + lesson.name: lesson.read_bytes() for lesson in lessons}
        pages = _help_pages(lessons, course / "docs")
        files |= {f"{prefix}help/{page.name}": _for_jupyter(page, pages) for page in pages}
    return files


def _help_pages(lessons: list[Path], docs: Path) -> list[Path]:
    """Return the pages and pictures that the lessons link to, directly or through each other."""
    text = "".join(lesson.read_text(encoding="utf-8") for lesson in lessons)
    waiting, found = re.findall(r"\]\(help/([\w.-]+)", text), set()
    while waiting:
        if (page := docs / waiting.pop()) not in found and page.is_file() and page.name not in _FOR_INSTRUCTORS:
            found.add(page)
            if page.suffix == ".md":
                waiting += re.findall(r"\]\(([\w.-]+)[#)]", page.read_text(encoding="utf-8"))
    return sorted(found)


def _for_jupyter(page: Path, pages: list[Path]) -> bytes:
    """Add the lower-case anchors that links use and JupyterLab lacks, and turn links out of `pages` into text."""
    if page.suffix != ".md":
        return page.read_bytes()

    def rewrite(match: re.Match[str]) -> str:
        if match["heading"]:
            anchor = re.sub(r"[^\w -]", "", match["heading"].lower()).replace(" ", "-")
            return f'<a id="{anchor}"></a>\n\n{match[0]}'
        if match["file"] and page.parent / match["file"] not in pages:
            return f"{match['label']} (`{posixpath.normpath('docs/' + match['file'])}` in the course's repository)"
        return match[0]

    return _MARKDOWN.sub(rewrite, page.read_text(encoding="utf-8")).encode()


def _refresh(content: bytes, copy: Path, name: str, copied: dict[str, str], changes: Changes) -> None:
    newest, released = fingerprint(name, content), first_release()["fingerprints"].get(name)
    if not os.path.lexists(copy):
        changes.added.append(name)
        _write(copy, content)
    elif (present := copy.is_file() and fingerprint(name, copy.read_bytes())) != newest:
        if copy.is_symlink() or present not in (copied.get(name), released):
            changes.edited.append(name)
            if copied.get(name, released) != newest:
                changes.outdated.append(name)
            return
        changes.updated.append(name)
        _write(copy, content)
    copied[name] = newest


def _write(path: Path, content: bytes) -> None:
    """Write a whole file or none, since half a notebook would be kept as the learner's work ever after."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
