"""Finding each document's year, in whichever column of a table holds its date."""

import datetime
import math
import re
from collections.abc import Sequence

from parlab.corpus.columns import simplify
from parlab.corpus.documents import Documents
from parlab.corpus.files import CorpusError

_DATE_NAMES = {"year", "yr", "date", "datetime", "timestamp", "jahr", "datum", "année", "año", "fecha"}
_TIME_NAMES = {"time", "created", "published", "posted", "updated", "sent", "when", "day", "month"}
_MONTH = r"(?:\d\d?|[^\W\d]{3,9}\.?)"
_WHOLE_DATE = re.compile(rf"\b(?:\d{{4}}[-/.]\d\d?[-/.]\d|{_MONTH}[-/. ]+{_MONTH}[-/., ]+\d{{4}}\b)")
_YEAR = re.compile(r"(?<![\d.,+])[12]\d{3}(?!\d)|(?<=\d\.)[12]\d{3}(?![\d.])")
_PACKED = re.compile(r"([12]\d{3})(?:0[1-9]|1[0-2])(?:[0-3]\d(?:T.*|\d{6})?)?")  # 20190314
_SHORT = re.compile(rf"(?:{_MONTH}[-/. ]{_MONTH},?|[^\W\d]{{3}})[-/. ](\d\d)(?: .*)?")  # 3/14/19 and Mar-19
_UNIX = re.compile(r"(\d{9,10})(?:\d{3})?(?:\.\d+)?")  # in seconds or milliseconds
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d+)?")  # a spreadsheet's count of days
_GUESSES = {
    _SHORT: "Two-digit years were taken from the end of each date, and as not in the future.",
    _UNIX: "The dates were read as Unix times.",
    _SERIAL: "The dates were read as a spreadsheet's day numbers.",
}


def find_years(source: object, found: Documents, wanted: str | None) -> None:
    """Set `found.years` from the `wanted` column, or else from the likeliest. A row without a date gets NaN."""
    if wanted is None:
        names = _likely_columns(found.columns)
    elif not (names := [name for name in found.columns if simplify(name) == simplify(wanted)]):
        others = ", ".join(repr(name[:60]) for name in found.columns) or "none"
        raise CorpusError(source, f"there is no date column {wanted!r}. The columns beside the text are: {others}")
    for name in names:
        read = {cell: _year(cell) for cell in set(found.columns[name])}
        years = [read[cell][0] for cell in found.columns[name]]
        undated = [document for document, year in zip(found.names, years) if math.isnan(year)]
        if 2 * (len(years) - len(undated)) > sum(map(bool, found.columns[name])):
            found.years = years
            choice = " Pass date_column= for another." if len(names) > 1 else ""
            found.notes.append(f"The years are from column {name!r}.{choice}")
            found.notes += sorted({_GUESSES[form] for _, form in read.values() if form in _GUESSES})
            found.note("Documents kept with no year", undated)
            return
    if wanted is not None:
        raise CorpusError(source, f"most of column {wanted!r} is not dates. Write them as 2019 or 2019-03-14")
    found.note("No years were kept, as most rows have none in these columns", [repr(name) for name in names])


def _likely_columns(columns: dict[str, list[str]]) -> list[str]:
    """Return the columns that may hold dates, the likeliest first. A bare number is a date only if its name says so."""
    ranks = {}
    for name, cells in columns.items():
        words = set(re.findall(r"[^\W\d]+", simplify(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))
        sample = [cell for cell in cells[:: len(cells) // 100 + 1] if cell]
        if words & _DATE_NAMES:
            ranks[name] = 0 if simplify(name) == "year" else 1 if len(words) == 1 else 2
        elif words & _TIME_NAMES and _mostly(sample, _WHOLE_DATE, _SHORT, _UNIX):
            ranks[name] = 3
        elif _mostly(sample, _WHOLE_DATE):
            ranks[name] = 4
    return sorted(ranks, key=ranks.__getitem__)


def _mostly(cells: Sequence[str], *forms: re.Pattern[str]) -> bool:
    return 2 * sum(len(cell) < 50 and any(form.match(cell) for form in forms) for cell in cells) > len(cells)


def _year(cell: str) -> tuple[float, re.Pattern[str] | None]:
    """Return the year in a cell, or NaN, and the form that the date had."""
    if match := _PACKED.fullmatch(cell):
        return int(match[1]), _PACKED
    if match := _UNIX.fullmatch(cell):
        return (datetime.date(1970, 1, 1) + datetime.timedelta(seconds=int(match[1]))).year, _UNIX
    if match := _SERIAL.fullmatch(cell):
        return (datetime.date(1899, 12, 30) + datetime.timedelta(days=int(match[1]))).year, _SERIAL
    if match := _YEAR.search(cell):
        return int(match[0]), _YEAR
    if match := _SHORT.fullmatch(cell):
        this_year = datetime.date.today().year
        return this_year - (this_year - int(match[1])) % 100, _SHORT
    return math.nan, None
