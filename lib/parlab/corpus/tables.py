"""The reader for CSV and TSV: finding the separator, the header and the rows of data."""

import csv
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from parlab.corpus import columns
from parlab.corpus.files import CorpusError, Documents

_SEPARATORS = "\t;|,"  # the rarest in prose first, which settles a tie
_SAMPLE = 200  # rows that settle the separator and the header
_NUMBER = re.compile(r"\W*\d[\d\WTZ]*(?:[AP]M)?")  # or a date
_TOTAL = re.compile(r"(?i)(grand )?totals?:?")
_SURVEY_HEADER = re.compile(r'\{"ImportId"|Open-Ended Response$')


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    line: int
    cells: list[str]


def looks_like_table(start: str) -> bool:
    """Whether most lines have the same number of fields. In prose, a space follows a comma or a semicolon."""
    top = [line for line in re.sub(r'"[^"]*"', "x", start[:20_000]).splitlines()[:30] if line.strip()]
    for separator in r"\t", r";(?! |$)|^\d+;", r"\|", r"(?:(?<!\d),|,(?!\d{3}\b))(?=[\w,])":
        counts = Counter(len(re.findall(separator, line)) for line in top if re.search(separator, line.strip()))
        if max(counts.values(), default=0) > max(1, len(top) / 2):
            return True
    header = re.split(r"[,;|] *", top[0]) if top else []
    return len(header) > 1 and all(map(str.isidentifier, header)) and any(map(columns.names_text, header))


def read_table(path: Path, text: str, found: Documents, wanted: str | None) -> None:
    csv.field_size_limit(2**31 - 1)  # a cell may be a whole book
    _, separator, start = max((_layout(path, text, each, wanted) for each in _SEPARATORS), key=lambda fit: fit[0])
    # Many TSV writers never quote, so that a quotation mark is only a quotation mark, and each line a row.
    plain = _rows(path, text, separator, quoting=csv.QUOTE_NONE) if separator == "\t" and '"' in text else []
    is_even = len({len(row.cells) for row in plain[start - 1 :] if _filled(row)}) == 1
    is_unquoted = is_even and any(cell[:1] == '"' != cell[-1] for row in plain for cell in row.cells)
    every = plain if is_unquoted else _rows(path, text, separator, strict=True)
    found.note("Blank rows left out", [row.number for row in every if not _filled(row)])
    found.note("Rows above the header left out", [row.number for row in every[: start - 1] if _filled(row)])
    if not (rows := [row for row in every[start - 1 :] if _filled(row)]):
        return
    header = _take_header(path, rows, found, wanted)
    extra = {row.number for row in rows if row.cells == header or (row is rows[-1] and _TOTAL.fullmatch(row.cells[0]))}
    found.note("Repeats of the header and rows of totals left out", sorted(extra))
    rows = [row for row in rows if row.number not in extra]
    while len(header) > 1 and not header[-1].strip() and not any(_filled(row, len(header) - 1) for row in rows):
        header = header[:-1]
    if len(header) == 1:  # nothing to separate, so a comma is only a comma
        rows = [row._replace(cells=[separator.join(row.cells)]) for row in rows]
    for row in rows:
        if len(row.cells) < len(header) or _filled(row, len(header)):
            cause = f"this row has {len(row.cells)} fields and the header has {len(header)}. Mend or delete the row"
            raise CorpusError(path, f"{cause}; if the file is no table, pass plain_text=True or --plain-text", row.line)
    names = [name if header.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(header)]
    table = {name: [row.cells[i] for row in rows] for i, name in enumerate(names)}
    if rows:
        columns.fill(found, table, columns.choose_text(path, table, wanted), [f"row {row.number}" for row in rows])


def _rows(path: Path, text: str, separator: str, most: int | None = None, **dialect: Any) -> list[Row]:
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)
    rows, line = [], 1
    try:
        for number, cells in enumerate(islice(reader, most), 1):
            rows.append(Row(number, line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise CorpusError(path, f"a quotation mark in this row is unclosed or misplaced ({error})", line) from None
    return rows


def _filled(row: Row, start: int = 0) -> int:
    return sum(bool(cell.strip().strip("-")) for cell in row.cells[start:])  # dashes are a ruled line


def _layout(path: Path, text: str, separator: str, wanted: str | None) -> tuple[tuple[bool, bool, int], str, int]:
    """Return how well the separator fits, the separator, and the number of the table's first row."""
    if not (rows := [row for row in _rows(path, text, separator, _SAMPLE) if _filled(row)]):
        return (False, False, 0), separator, 1
    width = Counter(map(_filled, reversed(rows))).most_common(1)[0][0]
    wide = next(row for row in rows if _filled(row) > width // 2 or (row.cells[1:] and not row.cells[0]))
    named = [row for row in rows[:30] if _is_header(row, rows, wanted, row is wide)]
    labelled = [row for i, row in enumerate(rows[:30]) if not _has_number(row) and _labels(row, rows[i + 1 :])]
    first = max([*named, wide, *labelled], key=_filled)  # a title has fewer cells than the header
    below = [row for row in rows if row.number >= first.number]
    fitting = sum(len(row.cells) >= len(first.cells) and not _filled(row, len(first.cells)) for row in below)
    # In a single column of sentences, a space follows each comma, and the first row is as long as any.
    is_prose = f"{separator} " in text[:1000] and not _has_number(first) and columns.mean_words(first.cells) > 2
    is_tight = first.number == 1 and re.match(rf"[^\r\n]*{re.escape(separator)}\S", text) is not None
    is_table = len(first.cells) > 1 and (bool(named) or is_tight or (fitting > 0.8 * len(below) and not is_prose))
    return (bool(named), is_table, fitting), separator, first.number


def _has_number(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row.cells))


def _is_header(row: Row, rows: list[Row], wanted: str | None, is_first: bool) -> bool:
    """Whether a row names the text or the ids. A title or a cell of data can say "comment" too."""
    if wanted and not wanted.isdecimal() and columns.matching([cell[:500] for cell in row.cells], wanted):
        return True
    for i, cell in enumerate(row.cells):
        if (is_id := cell.strip().lower() == "id") or columns.names_text(cell):
            below = [r.cells[i] for r in rows if r.number > row.number and r.cells[i:] and r.cells != row.cells]
            is_word = len(cell.split()) == 1
            could_be = (
                not _has_number(row) and (is_word or _filled(row) > 1) and (is_id or columns.mean_words(below) > 1)
            )
            if cell not in below and (could_be or (is_first and (is_word or not _has_number(row)))):
                return True
    return False


def _labels(row: Row, rest: list[Row]) -> set[str]:
    """Return the row's cells that are words, in columns that hold only numbers or dates further down."""
    below = [[r.cells[i] for r in rest if r.cells[i:] and r.cells[i]] for i in range(len(row.cells))]
    numeric = [cell for cell, cells in zip(row.cells, below) if cells and all(map(_NUMBER.fullmatch, cells))]
    return {cell for cell in numeric if cell.strip() and not re.search(r"^\W*\d|(?i:^(n/?a|nan|null|none)$)", cell)}


def _take_header(path: Path, rows: list[Row], found: Documents, wanted: str | None) -> list[str]:
    """Remove the header's rows, of which a survey tool writes up to three, and return the columns' names."""
    first, rest = rows[0], rows[1:_SAMPLE]
    if not _is_header(first, rest, wanted, True) and not _labels(first, rest[2:] or rest):
        shapes = [[re.sub(r"\d+", "0", cell.strip()) for cell in row.cells] for row in [first, *rest]]
        recurs = any(a and a == b for shape in shapes[1:] if shape != shapes[0] for a, b in zip(shapes[0], shape))
        if recurs or (_has_number(first) and first.cells[0]) or (wanted or "").isdecimal():
            found.notes.append("There is no header, so the columns are numbered.")
            return [str(i + 1) for i in range(len(first.cells))]
        if wanted is None and any(len(cell.split()) > 3 for cell in first.cells):
            cause = "cannot tell if this row is a header or a document. Give text_column= or --text-column"
            raise CorpusError(path, f"{cause} the column's name if it is a header, or else its number", first.line)
        found.notes.append(f"Row {first.number} was taken as the header.")
    extra = [len(_labels(row, rest[2:])) > 1 or any(map(_SURVEY_HEADER.match, row.cells)) for row in rest[:2]]
    depth = max((i + 1 for i, is_header in enumerate(extra) if is_header), default=0)
    found.note("Further rows of the header left out", [row.number for row in rest[:depth]])
    del rows[: depth + 1]
    return first.cells
