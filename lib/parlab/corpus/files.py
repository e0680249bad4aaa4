"""Reading a file's text, gzipped or not, and what the readers return or raise."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from parlab import machine
from parlab.corpus.core import listing

MAX_TEXT_BYTES = 2 * 2**30  # unpacked; a file of counts is streamed and has no such limit
_MEMORY_PER_BYTE = 8  # at the peak of loading text
# With more to choose from, French is taken for a Baltic code page, and a short file with no zero byte for UTF-16.
_NARROW, _WIDE = ["utf_8", "utf_16", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class CorpusError(ValueError):
    """A source that cannot be read, with the file, the line where there is one, and the cause."""

    def __init__(self, source: object, cause: str, line: int | None = None) -> None:
        super().__init__(source, cause, line)
        self.source, self.cause, self.line = source, cause, line

    def __str__(self) -> str:
        return f"{self.source}{f', line {self.line}' if self.line else ''}: {self.cause}"


@dataclass
class Documents:
    """What a reader found. `notes` say what it left out or assumed."""

    texts: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)  # of a table, other than the text
    years: list[float] | None = None
    notes: list[str] = field(default_factory=list)

    def note(self, what: str, items: Sequence[object]) -> None:
        if items:
            self.notes.append(f"{what}: {listing(items)}.")


def plain_name(path: Path) -> Path:
    """Return the path without a final .gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open a file, unpacking it if it is gzipped, whatever its name. A failure to read becomes a CorpusError."""
    try:
        with open(path, "rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CorpusError(path, f"the gzip data is truncated or damaged ({error})") from None
    except OSError as error:
        raise CorpusError(path, error.strerror or str(error)) from None


def _decode(data: bytes) -> tuple[str, str | None]:
    match = from_bytes(
        data, cp_isolation=_WIDE if b"\0" in data else _NARROW, threshold=0.5, preemptive_behaviour=False
    ).best()
    return ("", None) if match is None else (str(match), match.encoding)


def peek(path: Path) -> tuple[str, str]:
    """Return the start of a file and its encoding there: enough to tell the format, and to read numbers."""
    with open_bytes(path) as file:
        data = file.read(2**16)
    encoding = (b"\0" in data and _decode(data)[1]) or "utf_8"  # the narrow encodings agree on all that is needed
    return data.decode(encoding, "replace").lstrip("\ufeff"), encoding


def text_limit() -> int:
    """Return the most bytes of text that can be loaded on this machine."""
    return min(MAX_TEXT_BYTES, (machine.memory() or 2**62) // _MEMORY_PER_BYTE)


def read_text(path: Path, room: int | None = None) -> tuple[str, str]:
    """Return a file's text and its encoding. It may unpack to `room` bytes."""
    room = text_limit() if room is None else room
    with open_bytes(path) as file:
        data = b"".join(islice(iter(lambda: file.read(2**16), b""), room // 2**16 + 1))
    if len(data) > room:
        raise CorpusError(path, f"this machine's memory may hold up to {text_limit():,} bytes of text. Load a part")
    text, encoding = _decode(data)
    if encoding is None or "\0" in text:
        cause = "this is not a text file in UTF-8, UTF-16 or Windows-1252"
        raise CorpusError(path, f"{cause}. Save the file as UTF-8 text or CSV")
    return text, encoding
