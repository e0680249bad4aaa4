"""The forms of output. Those with a line for each notebook print as results arrive, so an interrupt loses none."""

import csv
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from parlab._quoting import printable, spreadsheet_text
from parlab.commands.grade.running import Result
from parlab.teaching.checker import catalogue

_HEADER = "notebook", "exercise", "verdict", "note"
_BEST_FIRST = "correct", "wrong", "not run", "not attempted"


def _rows(result: Result) -> list[tuple[str, ...]]:
    verdicts = result.verdicts or {"": "not run"}
    return [(printable(str(result.notebook)), *pair, printable(result.note)) for pair in verdicts.items()]


def _show(row: Sequence[str], notebooks: Sequence[Path], *widths: int) -> None:
    first = max(len(printable(str(name))) for name in (_HEADER[0], *notebooks))
    print("  ".join(printable(cell).ljust(width) for cell, width in zip(row, (first, *widths, 0))).rstrip(), flush=True)


def _total(results: Sequence[Result]) -> str:
    counts = Counter(verdict for result in results for verdict in result.verdicts.values())
    return f"\n{counts['correct']} of {counts.total()} exercises are correct."


def _is_started(result: Result) -> bool:
    return any(verdict != "not attempted" for verdict in result.verdicts.values())


def print_summary(notebooks: Sequence[Path], results: Iterable[Result]) -> None:
    """Print a line for each notebook, and what to do next."""
    _show(["notebook", "correct", "left to do"], notebooks, 8)
    seen = []
    for result in results:
        seen.append(result)
        verdicts = list(result.verdicts.values())
        left = [
            f"{status}: {', '.join(name for name, verdict in result.verdicts.items() if verdict == status)}"
            for status in _BEST_FIRST[1:]
            if status in verdicts
        ]
        remarks = ["not started"] if verdicts and not _is_started(result) else left
        score = f"{verdicts.count('correct')} of {len(verdicts)}" if verdicts else ""
        _show([str(result.notebook), score, "; ".join(filter(None, [*remarks, result.note]))], notebooks, 8)
    print(_total(seen), printable(_next_step(seen)), sep="\n")


def _next_step(results: Sequence[Result]) -> str:
    """Point to the first thing left in the furthest lesson that was begun, or after it, or else to one skipped."""
    furthest = max((place for place, result in enumerate(results) if _is_started(result)), default=0)
    for result in *results[furthest:], *results[:furthest]:
        for name, verdict in result.verdicts.items():
            if verdict != "correct":
                task = {"wrong": "mend", "not run": "see what stops", "not attempted": "write"}.get(verdict, "see")
                return f"Next: open {result.notebook}, and {task} {name}."
    return "Nothing is left to do." if any(result.verdicts for result in results) else "There was nothing to grade."


def print_rows(notebooks: Sequence[Path], results: Iterable[Result]) -> None:
    widths = max(map(len, catalogue())), len("not attempted")
    _show(_HEADER, notebooks, *widths)
    seen = []
    for result in results:
        seen.append(result)
        first, *rest = _rows(result)
        _show(first, notebooks, *widths)
        for _, exercise, verdict, _ in rest:
            _show(["", exercise, verdict], notebooks, *widths)
    print(_total(seen))


def _write_csv(rows: Iterable[Sequence[str | int]]) -> None:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    sys.stdout.flush()


def print_csv(results: Iterable[Result]) -> None:
    print(",".join(_HEADER))
    for result in results:
        _write_csv(_rows(result))


def print_students(students: Mapping[Path, str], results: Iterable[Result]) -> None:
    """Print CSV with a row for each student. Of several notebooks with one exercise, the best verdict counts."""
    seen = list(results)
    names = list(dict.fromkeys(name for result in seen for name in result.verdicts))
    _write_csv([["student", "correct", "out of", *names, "notes"]])
    for student in dict.fromkeys(students.values()):
        own = [result for result in seen if students[result.notebook] == student]
        given = [[result.verdicts.get(name) for result in own] for name in names]
        best = [next((verdict for verdict in _BEST_FIRST if verdict in each), "not handed in") for each in given]
        notes = "; ".join(f"{result.notebook.name}: {result.note}" for result in own if result.note)
        _write_csv([[printable(student), best.count("correct"), len(names), *best, printable(notes)]])
