"""Readers for CSV, TSV and JSON."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from parlab.corpus import columns
from parlab.corpus.documents import Documents
from parlab.corpus.files import CorpusError, lines, plain_name

_SAMPLE = 200  # rows that settle the separator and the header


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    line: int
    cells: list[str]


def read_table(path: Path, text_column: str | None) -> Documents:
    found = Documents()
    text = found.read(path)
    limit = csv.field_size_limit(2**31 - 1)
    try:
        separator, start = _layout(path, text, text_column)
        try:
            every = list(_rows(path, text, separator, strict=True))
        except CorpusError:
            if separator != "\t" or re.search(r'(^|\t)"[^"\t]*$', text):
                raise
            every = list(_rows(path, text, separator, quoting=csv.QUOTE_NONE))  # many TSV writers never quote
    finally:
        csv.field_size_limit(limit)
    found.note("Blank rows left out", [row.number for row in every if not _filled(row)])
    found.note("Rows above the header left out", [row.number for row in every if _filled(row) and row.number < start])
    rows = [row for row in every if _filled(row) and row.number >= start]
    if not rows:
        return found
    header = _take_header(path, rows, found, text_column)
    found.note("Repeats of the header left out", [row.number for row in rows if row.cells == header])
    rows = [row for row in rows if row.cells != header]
    while len(header) > 1 and not header[-1].strip() and not any(_filled(row, len(header) - 1) for row in rows):
        header = header[:-1]
    if len(header) == 1:  # nothing to separate, so a comma is only a comma
        rows = [row._replace(cells=[separator.join(row.cells)]) for row in rows]
    for row in rows:
        if len(row.cells) < len(header) or _filled(row, len(header)):
            cause = f"this row has {len(row.cells)} fields and the header has {len(header)}"
            raise CorpusError(
                path, f"{cause}. Is it cut short, or is a {separator!r} or line break unquoted?", row.line
            )
    if separator == "\t":
        merged = [row.number for row in rows if any("\t" in cell.partition("\n")[2] for cell in row.cells)]
        found.note("Rows whose quoted text holds what look like further rows (is a quotation mark stray?)", merged)
    if rows:
        cells = [[row.cells[i] for row in rows] for i in range(len(header))]
        columns.fill(found, path, header, cells, [f"row {row.number}" for row in rows], text_column)
    return found


def _rows(path: Path, text: str, separator: str, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(lines(text), delimiter=separator, skipinitialspace=True, **dialect)
    line = 1
    try:
        for number, cells in enumerate(reader, 1):
            yield Row(number, line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise CorpusError(path, f"a quotation mark in this row is unclosed or misplaced ({error})", line) from None


def _filled(row: Row, start: int = 0) -> int:
    return sum(bool(cell.strip()) for cell in row.cells[start:])


def _layout(path: Path, text: str, text_column: str | None) -> tuple[str, int]:
    """Return the separator and the number of the header's row."""
    names = columns.TEXT_NAMES if text_column is None else {columns.simplify(text_column)}
    best: tuple[tuple[bool, bool, float, int], str, int] = (False, False, 0, 0), ",", 1
    for separator in "\t,;|" if plain_name(path).suffix.lower() != ".csv" else ",;\t|":
        rows = [row for row in islice(_rows(path, text, separator), _SAMPLE) if _filled(row)]
        if not rows:
            continue
        width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
        full = [row for row in rows if len(row.cells) >= width and _filled(row) > width // 2] or rows
        named = next((row for row in rows[:30] if _names_text(row, rows, names, row is full[0])), None)
        header = named or next(filter(_names_ids, full[:3]), full[0])
        steady = [len(row.cells) == len(header.cells) for row in rows if row.number >= header.number]
        share = sum(steady) / len(steady)
        convincing = named is not None or _names_ids(header) or share > 0.8
        score = named is not None, len(header.cells) > 1 and convincing, share, sum(steady)
        best = max(best, (score, separator, header.number), key=lambda option: option[0])
    return best[1:]


def _names_text(row: Row, rows: list[Row], names: set[str], is_first: bool) -> bool:
    """Whether a row is a header that names the text. A cell of data can say "comment" too."""
    for i, cell in enumerate(row.cells):
        if len(cell) < 500 and columns.simplify(cell) in names:
            below = [r.cells[i] for r in rows if r.number > row.number and i < len(r.cells) and r.cells != row.cells]
            if is_first or (_only_names(row) and cell not in below and columns.mean_words(below) >= 1.5):
                return True
    return False


def _names_ids(row: Row) -> bool:
    return _only_names(row) and any(columns.simplify(cell) == "id" for cell in row.cells)


def _only_names(row: Row) -> bool:
    """Whether no cell holds a number or a date, as some cell of a row of data usually does."""
    return not any(re.fullmatch(r"[\W\d]*\d\W*", cell[:100]) for cell in row.cells)


def _take_header(path: Path, rows: list[Row], found: Documents, text_column: str | None) -> list[str]:
    first = rows[0]
    keys = set(map(columns.simplify, first.cells))
    if not keys & {*columns.TEXT_NAMES, columns.simplify(text_column or "text")}:
        if any(key.isdecimal() for key in keys) or _like_the_rest(first, rows[1:_SAMPLE]):
            found.notes.append("There is no header, so the columns are numbered.")
            return [str(i + 1) for i in range(len(first.cells))]
        if text_column is None and any(len(key.split()) > 4 for key in keys):
            cause = "cannot tell if this row is a header or a document. Add a header row, or name the text's column"
            raise CorpusError(path, cause, first.line)
        found.notes.append(f"Row {first.number} was taken as the header.")
    return rows.pop(0).cells


def _like_the_rest(first: Row, rest: list[Row]) -> bool:
    """Whether, digits aside, one of its cells recurs in its column, as labels, dates and numbered names do."""
    shapes = [[re.sub(r"\d+", "0", cell.strip()) for cell in row.cells] for row in rest if row.cells != first.cells]
    own = [re.sub(r"\d+", "0", cell.strip()) for cell in first.cells]
    return any(mine and mine == theirs for shape in shapes for mine, theirs in zip(own, shape))


def read_json(path: Path, text_column: str | None) -> Documents:
    """Read JSON Lines, or one JSON list, of objects or strings."""
    found = Documents()
    text = found.read(path)
    if text.lstrip().startswith("["):
        unit, items = "item", dict(enumerate(_parse(path, text, None)))
    else:
        numbered = list(enumerate(lines(text), 1))
        unit, items = "line", {number: _parse(path, line, number) for number, line in numbered if line.strip()}
        found.note("Blank lines left out", [number for number, line in numbered if not line.strip()])

    def refusal(number: int, cause: str) -> CorpusError:
        return CorpusError(path, cause, number) if unit == "line" else CorpusError(path, f"in item {number}, {cause}")

    records: dict[int, dict[str, object]] = {}
    for number, item in items.items():
        if not isinstance(item, dict | str):
            raise refusal(number, "the document must be a JSON object or string")
        record = {"text": item} if isinstance(item, str) else item
        records[number] = {key: _joined(value) if _is_text_name(key) else value for key, value in record.items()}
    if records:
        header = list(islice(dict.fromkeys(key for record in records.values() for key in record), 1000))
        cells = [[_as_cell(key, record.get(key)) for record in records.values()] for key in header]
        key = header[columns.fill(found, path, header, cells, [f"{unit} {n}" for n in records], text_column)]
        for number, record in records.items():
            if key not in record or not isinstance(record[key], str | None):
                raise refusal(number, f"{key!r} is {'not a string' if key in record else 'missing'}")
    return found


def _parse(path: Path, text: str, line: int | None) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        rule = "each line must be one whole JSON object" if line else "the file must be one whole JSON list"
        cause = f"{rule} ({getattr(error, 'msg', error)})"
        raise CorpusError(path, cause, line or getattr(error, "lineno", None)) from None


@lru_cache(1024)
def _is_text_name(key: str) -> bool:
    return columns.simplify(key) in columns.TEXT_NAMES


def _joined(value: object) -> object:
    """Return a list of paragraphs as one text, and anything else unchanged."""
    return "\n".join(value) if isinstance(value, list) and all(isinstance(part, str) for part in value) else value


def _as_cell(key: str, value: object) -> str:
    if isinstance(value, list | dict) and _is_text_name(key):  # nested text is refused, not passed over for a name
        return str(value)
    # JSON can spell half of a surrogate pair, which no file or terminal could take later.
    return str(value).encode(errors="replace").decode() if isinstance(value, str | int | float) else ""
