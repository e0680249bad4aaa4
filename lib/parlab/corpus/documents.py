"""Documents as raw text, and the readers for a folder and for one document to a line."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parlab.corpus.core import listing
from parlab.corpus.files import CorpusError, NotText, lines, plain_name, read_text

_NOT_PROSE = {".csv", ".tsv", ".json", ".jsonl", ".ipynb", ".html", ".htm", ".xml", ".py", ".log", ".bak", ".tmp"}
_STRAY = re.compile(r"\..*|~\$.*|.*~|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|Icon\r", re.IGNORECASE)


@dataclass
class Documents:
    """What a reader found. `notes` say what it left out or had to guess."""

    texts: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)  # of a table, other than the text
    years: list[float] | None = None
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, text: str) -> None:
        self.names.append(name)
        self.texts.append(text)

    def read(self, path: Path) -> str:
        text, guessed = read_text(path)
        if guessed:
            self.notes.append("The file is not UTF-8, and was read as Windows-1252.")
        return text

    def note(self, what: str, items: Sequence[object]) -> None:
        if items:
            self.notes.append(f"{what}: {listing(items)}.")


def is_stray(name: str) -> bool:
    """Whether a file or folder of this name is hidden, a backup or the operating system's."""
    return bool(_STRAY.fullmatch(name))


def read_lines(path: Path) -> Documents:
    found, blank = Documents(), []
    for number, line in enumerate(lines(found.read(path)), 1):
        if line.strip():
            found.add(f"line {number}", line)
        else:
            blank.append(number)
    found.note("Blank lines left out", blank)
    return found


def read_folder(folder: Path) -> Documents:
    """Read each text file in the folder and below it as one document, in order of name."""

    def refuse(error: OSError) -> None:
        raise CorpusError(error.filename, error.strerror or str(error))

    def name(path: Path) -> str:
        relative = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
        return unicodedata.normalize("NFC", relative)

    found, paths, stray, binary, guessed = Documents(), [], [], [], []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        for path in (Path(parent, each) for each in [*folders, *files]):
            if is_stray(path.name) or (path.is_symlink() and path.is_dir()):
                stray.append(name(path))
                folders[:] = [each for each in folders if each != path.name]
            elif not path.is_dir():
                paths.append(path)
    other = []
    for path in sorted(paths, key=name):
        if not path.is_file() or plain_name(path).suffix.lower() in _NOT_PROSE:
            other.append(name(path))
            continue
        try:
            text, was_guessed = read_text(path)
        except NotText:
            binary.append(name(path))
        else:
            found.add(name(path), text)
            if was_guessed:
                guessed.append(name(path))
    found.note("Hidden files, system files and links to folders left out", sorted(stray))
    found.note("Files left out as not plain prose (load a table by its own path)", other)
    found.note("Binary files left out", binary)
    found.note("Files that are not UTF-8, read as Windows-1252", guessed)
    return found
