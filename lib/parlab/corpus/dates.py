"""Finding each document's year, in whichever column of a table holds its date."""

import math
import re
from datetime import date, datetime, timedelta

from dateutil import parser

from parlab.corpus.columns import matching, simplify
from parlab.corpus.files import CorpusError, Documents

_DATE_NAMES = {"year", "yr", "py", "date", "jahr", "datum", "année", "año", "fecha"}
_TIME_NAMES = {"time", "datetime", "timestamp", "ts", "created", "published", "posted", "updated", "sent", "when"}
_WHOLE_DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d|(\w+,? )?\w+[-/. ]+\w+[-/., ]+(\d\d:[\d:]+ \S+ )?[12]\d{3}\b")
_SHORT_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d\d?)\b")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?")


def find_years(source: object, found: Documents, wanted: str | None) -> None:
    """Set `found.years` from the `wanted` column, or from the only one with dates. A row without one gets NaN."""
    names = list(found.columns) if wanted is None else matching(list(found.columns), wanted)
    if wanted is not None and len(names) != 1:
        others = ", ".join(repr(name[:60]) for name in found.columns) or "none"
        raise CorpusError(source, f"there is no single date column {wanted!r}. Beside the text there are: {others}")
    dated, doubts = {}, []
    for name in names:
        cells, words = found.columns[name], set(re.findall(r"[^\W\d]+", simplify(name)))
        sample = [cell for cell in cells[:: len(cells) // 100 + 1] if cell]
        is_named = wanted is not None or bool(words & _DATE_NAMES)
        is_whole = 2 * sum(map(bool, map(_WHOLE_DATE.match, sample))) > len(sample)
        if not (is_named or is_whole or words & _TIME_NAMES) or (wanted is None and words & {"birth", "born", "dob"}):
            continue
        years, is_open = _years(cells, is_named)
        known = [year for year in years if not math.isnan(year)]
        if 2 * len(known) <= sum(map(bool, cells)):
            if wanted is not None:
                raise CorpusError(source, f"most of column {wanted!r} is not dates. Write them as 2019 or 2019-03-14")
            doubts += [f"most of {name!r} is not dates such as 2019 or 2019-03-14"] if is_named else []
        elif wanted is None and is_open:
            doubts.append(f"the year in {name!r} may come first or last (naming it takes the last)")
        elif wanted is None and "year" not in words and min(known) < 1900 and all(year % 100 < 60 for year in known):
            doubts.append(f"{min(known)} in {name!r} may be a time of day")
        else:
            dated[name] = years
    if dated and not any(len({year for year in row if not math.isnan(year)}) > 1 for row in zip(*dated.values())):
        name = min(dated, key=lambda name: sum(map(math.isnan, dated[name])))
        found.years = dated[name]
        cell, year = next(pair for pair in zip(found.columns[name], found.years) if not math.isnan(pair[1]))
        found.notes.append(f"The years are from column {name!r}, where {cell!r} gives {year}.")
        found.note("Documents kept with no year", [n for n, year in zip(found.names, found.years) if math.isnan(year)])
    elif dated or doubts:
        cause = f"columns {', '.join(map(repr, dated))} disagree" if dated else ", and ".join(doubts)
        found.notes.append(f"No years were kept, as {cause}. Name a column with date_column= or --date-column.")


def _years(cells: list[str], is_named: bool) -> tuple[list[float], bool]:
    """Return the years, and whether every date such as 19/03/14 could as well begin with its year."""
    days = [_CLOCK.sub("01:00", cell) if len(cell) < 60 else "" for cell in cells]  # so that few are left to parse
    short = [(int(m[1]), int(m[3]), int(m[4])) for day in set(days) if (m := _SHORT_DATE.match(day))]
    is_open = bool(short) and all(a <= date.today().year % 100 and b <= 12 and 0 < c <= 31 for a, b, c in short)
    year_first = any(a > 31 for a, _, _ in short)
    read = {day: _year(day, is_named, year_first) for day in set(days)}
    return [read[day] for day in days], is_open


def _year(cell: str, is_named: bool, year_first: bool) -> float:
    """Return the year, or NaN. A number as small as 1530 is a date only where the column's name says so."""
    if number := re.fullmatch(r"(\d+)(?:[.,]\d+)?", cell):
        cell = number[1]
        if len(cell) in (9, 10, 12, 13, 16, 19) and not re.fullmatch(r"20[0-3]\d[01]\d[0-3]\d(\d\d){1,2}", cell):
            seconds = int(cell[: 9 if len(cell) in (9, 12) else 10])  # a Unix time, in seconds or finer
            return (date(1970, 1, 1) + timedelta(seconds=seconds)).year if seconds < 2**31 else math.nan
        if is_named and len(cell) == 5 and 25_000 < int(cell) < 55_000:  # a spreadsheet's count of days
            return (date(1899, 12, 30) + timedelta(days=int(cell))).year
        if len(cell) < (4 if is_named else 8) or len(cell) in (5, 6) or cell[0] not in "12":
            return math.nan
    try:
        year = parser.parse(cell, default=datetime(4, 1, 1), ignoretz=True, yearfirst=year_first).year
    except (ValueError, ArithmeticError):
        return math.nan
    if year < 1000:  # the cell has none, as in "15:30" and "Mar-19"
        return math.nan
    return year - 100 if year > date.today().year and str(year) not in cell else year
