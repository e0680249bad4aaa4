"""Opening files as people save them: gzipped or not, in UTF-8, UTF-16 or Windows-1252."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

MAX_TEXT_BYTES = 2 * 2**30  # of one text file, unpacked; a file of counts is streamed and has no such limit

_MARKS = {  # UTF-32's marks start with UTF-16's, so they come first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_SIGNATURES = b"%PDF-", b"PK\x03\x04", b"{\\rtf", b"\x89PNG", b"\xff\xd8\xff", b"\xd0\xcf\x11\xe0"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_PLAINLY_UTF_8 = re.compile(rb"[a-z]\xc3[\x80-\xbf]|\xe2\x80[\x90-\xa6]")  # an accent in a word, a dash or a quote
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class CorpusError(ValueError):
    """A source that cannot be read, with the file, the line where there is one, and the cause."""

    def __init__(self, source: object, cause: str, line: int | None = None) -> None:
        super().__init__(source, cause, line)
        self.source, self.cause, self.line = source, cause, line

    def __str__(self) -> str:
        return f"{self.source}{f', line {self.line}' if self.line else ''}: {self.cause}"


class NotText(CorpusError):
    """A binary file."""


def plain_name(path: Path) -> Path:
    """Return the path without a final .gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Open a file, unpacking it if it is gzipped, whatever its name. A failure to read becomes a CorpusError."""
    try:
        with open(path, "rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CorpusError(path, f"the gzip data is truncated or damaged ({error})") from None
    except OSError as error:
        raise CorpusError(path, error.strerror or str(error)) from None


def peek(path: Path) -> tuple[str, str | None]:
    """Return the start of a text file, and its encoding if that shows there. Raise NotText for a binary file."""
    with open_bytes(path) as file:
        data = file.read(2**16)
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if encoding is None and len(data) > 3:  # UTF-16 without a mark: every other byte of Latin text is zero
        even, odd = (data[start::2].count(0) / (len(data) / 2) for start in (0, 1))
        encoding = "utf-16-le" if odd > 0.5 > 10 * even else "utf-16-be" if even > 0.5 > 10 * odd else None
    start = data.decode(encoding or "utf-8", "replace")
    if data.startswith(_SIGNATURES) or "\0" in start or len(_CONTROL.findall(start)) > len(start) / 50:
        raise NotText(path, "this is not a text file. Export it as plain text or CSV first")
    return start, encoding


def read_text(path: Path) -> tuple[str, bool]:
    """Return a file's text, and whether it was taken to be Windows-1252 because it is not UTF-8."""
    _, encoding = peek(path)
    data = bytearray()
    with open_bytes(path) as file:
        while path.stat().st_size <= MAX_TEXT_BYTES >= len(data) and (chunk := file.read(2**24)):
            data += chunk
    if max(path.stat().st_size, len(data)) > MAX_TEXT_BYTES:
        raise CorpusError(path, f"a text file may hold up to {MAX_TEXT_BYTES / 2**30:g} GiB. Split it, or use counts")
    try:
        text, guessed = data.decode(encoding or "utf-8"), False
    except UnicodeDecodeError as error:
        text, guessed = _as_windows_1252(path, data, encoding, error), True
    if "\0" in text:
        raise NotText(path, "there is binary data here", text.count("\n", 0, text.index("\0")) + 1)
    return text, guessed


def _as_windows_1252(path: Path, data: bytearray, encoding: str | None, error: UnicodeDecodeError) -> str:
    line = data[: error.start].decode(encoding or "utf-8", "replace").count("\n") + 1
    lenient = data.decode("utf-8", "replace")
    invalid = lenient.count("\ufffd")
    valid = len(lenient) - len(lenient.encode("ascii", "ignore")) - invalid
    # Windows-1252 is hardly ever valid UTF-8 by chance, so such a file is damaged or mixed: don't guess.
    if encoding or valid > invalid / 10 or _PLAINLY_UTF_8.search(data):
        name = (encoding or "utf-8").removesuffix("-sig").upper()
        raise CorpusError(path, f"the file is {name}, but not here: it is truncated or mixes encodings", line)
    text = data.decode("cp1252", "replace")
    # Western words have a few accents each. Whole words of them are another alphabet, in its own code page.
    if "\ufffd" in text or sum(map(len, re.findall(r"[\xc0-\xff]{4,}", text))) > invalid / 4:
        raise CorpusError(path, "the encoding is not UTF-8, UTF-16 or Windows-1252. Save the file as UTF-8", line)
    return text


def lines(text: str) -> Iterator[str]:
    """Yield lines with their endings. Unlike `str.splitlines`, only CR and LF end one."""
    return (match[0] for match in _LINE.finditer(text))
