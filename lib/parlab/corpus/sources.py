"""Which files a path means, be it a file, a folder, a zip file or a pattern, and what format each one has."""

import lzma
import os
import re
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from fnmatch import fnmatchcase
from pathlib import Path

from parlab.corpus import files, tables, vocabulary
from parlab.corpus.core import listing
from parlab.corpus.files import CorpusError, Documents

COUNTS = "mm", "uci", "ldac"
_FORMATS = {  # the suffixes of each, and how it opens
    "table": ("csv|tsv|tab", r"sep=.\s"),
    "json": ("json|jsonl|ndjson", r'([\w.]+ = )?(\[\s*)?\{\s*"|\[\s*"[^"]*"\s*,'),
    "mm": ("mm|mtx", "%%MatrixMarket"),
    "uci": ("uci", r"(\d+\s*[\r\n]){3}\s*\d+[ \t]+\d"),
    "ldac": ("ldac|lda-c|blei", r"(0\s+)*\d+( +\d+:[-\d.]+)+ *([\r\n]|$)"),
    "other": (  # markup, code, office files, and the tagged records of citation indexes
        "html?|xml|ipynb|py|ya?ml|sql|bak|tmp|pdf|rtf|docx?|odt|xlsx?|ods|parquet|zip|tar|ris|bib|mbox",
        r"<\?xml|<!DOCTYPE|<html|%PDF-|\{\\rtf|TY  - |PMID- |FN .*\s+VR |@\w+\{",
    ),
}
_STRAY = re.compile(
    r"(?i)(^|/)(\.[^/]*|~\$[^/]*|[^/]*~|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|Icon\r)(/|$)"
    r"|(^|/)(read_?me[^/]*|(licen[cs]e|copying|citation|changelog)(\.\w+)?)$"
)


def recognise(path: Path) -> str:
    """Return one of the formats above, or "binary" or "lines"."""
    if not path.is_file():
        raise CorpusError(path, "a pipe or device cannot be read twice. Save its contents to a file")
    start, name = files.peek(path)[0].lstrip(), files.plain_name(path)
    kinds = [kind for kind, (suffix, _) in _FORMATS.items() if re.fullmatch(suffix, name.suffix[1:].lower())]
    kinds += [kind for kind, (_, opening) in _FORMATS.items() if re.match(opening, start, re.IGNORECASE)]
    if kinds or name.name.startswith("docword."):
        return kinds[0] if kinds else "uci"
    if "\0" in start and name.suffix.lower() != ".txt":
        return "binary"
    return "table" if tables.looks_like_table(start) else "lines"


@contextmanager
def located(name: str, found: Documents, plain_text: bool) -> Iterator[Path | dict[str, Path]]:
    """Give the one file to read, or the files that are a document each, by name. A zip file is unpacked meanwhile."""
    path = Path(name)
    root = next(each for each in [path, *path.parents] if os.path.exists(each))
    pattern, is_zip = path.relative_to(root).as_posix(), root.suffix.lower() == ".zip" and root.is_file()
    if not name or (root != path and not is_zip and "*" not in pattern):
        raise CorpusError(f"{name!r:.200}", 'no such file or folder. The bundled corpus is "sotu"')
    with tempfile.TemporaryDirectory() if is_zip else nullcontext() as temporary:
        folder = _unpack(root, Path(temporary)) if temporary else root
        try:
            if not folder.is_dir() or os.path.isfile(folder / pattern):
                yield folder / pattern
            else:
                chosen = _choose(root, _members(folder, pattern, found), found, plain_text)
                yield chosen.popitem()[1] if is_zip and isinstance(chosen, dict) and len(chosen) == 1 else chosen
        except CorpusError as error:
            raise CorpusError(str(error.source).replace(str(folder), str(root)), error.cause, error.line) from None


def _unpack(path: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > files.MAX_TEXT_BYTES:
                raise CorpusError(path, f"a zip file may hold up to {files.MAX_TEXT_BYTES / 2**30:g} GiB. Unpack it")
            # `extract` keeps every name inside the folder, and makes no links.
            written = {os.stat(archive.extract(member, folder)).st_ino for member in members}
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError) as error:
        raise CorpusError(path, f"the zip file cannot be unpacked ({error})") from None
    if len(written) < len(members):
        raise CorpusError(path, "the zip file holds two files of one name. Rename one of them")
    return folder


def _members(folder: Path, pattern: str, found: Documents) -> dict[str, Path]:
    """Return the files that match, in natural order: "letter 2" comes before "letter 10"."""

    def refuse(error: OSError) -> None:
        raise CorpusError(error.filename, error.strerror or str(error))

    members, stray = {}, []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        for path in [Path(parent, each) for each in sorted([*folders, *names])]:
            name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
            if _STRAY.search(name) or not (path.is_file() or (path.is_dir() and not path.is_symlink())):
                stray.append(name)
                folders[:] = [each for each in folders if each != path.name]
            elif not path.is_dir() and (pattern == "." or fnmatchcase(name, pattern) or name.startswith(f"{pattern}/")):
                members[unicodedata.normalize("NFC", name)] = path
    found.note("Hidden and system files, READMEs, licences and links to folders left out", sorted(stray))
    order = sorted(members, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(30), name.casefold()))
    return {name: members[name] for name in order}


def _choose(root: Path, members: dict[str, Path], found: Documents, plain_text: bool) -> Path | dict[str, Path]:
    """Return the only file of data, or else the text files, provided that they are plainly the bulk of it."""
    kinds = {name: recognise(path) for name, path in members.items()}
    word_lists = {vocabulary.beside(members[name]) for name in kinds if kinds[name] in COUNTS}
    kinds = {name: kind for name, kind in kinds.items() if members[name] not in word_lists}
    prose = {name: members[name] for name, kind in kinds.items() if kind == "lines" or plain_text and kind != "binary"}
    rivals = [name for name in kinds if name not in prose and kinds[name] != "binary"]
    data = [name for name in rivals if kinds[name] != "other"]
    if len(data) == 1 and not prose and len(rivals) < 4:
        found.note(f"The documents are from {data[0]}. Other files left out", [n for n in kinds if n != data[0]])
        return members[data[0]]
    # A table that names the text files is an index of them, however large it is.
    large = [members[n] for n in data if not prose or Path(min(prose)).name not in files.peek(members[n])[0]]
    outweighed = sum(path.stat().st_size for path in large) > sum(path.stat().st_size for path in prose.values())
    if not prose or outweighed or (rivals and len(prose) <= max(1, len(rivals) // 2)):
        names = [*data, *prose, *(name for name in kinds if name not in data and name not in prose)]
        if not data and not prose:
            raise CorpusError(root, f"no file here is plain text, CSV or JSON. Files found: {listing(names)}")
        advice = f"Name one, as in '{root / names[0]}', or a file for each document, as in '{root / '*.txt'}'"
        advice += " (with plain_text=True or --plain-text if they only look like tables)"
        raise CorpusError(root, f"cannot tell which of these files hold the text: {listing(names)}. {advice}")
    found.note("Files left out as not plain prose (name a table's own path, or pass plain_text=True)", rivals)
    found.note("Binary files left out", [name for name in kinds if kinds[name] == "binary"])
    return prose
