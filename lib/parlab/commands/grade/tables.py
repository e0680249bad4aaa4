"""Print results as they arrive, so that an interrupt loses none."""

import csv
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from parlab._quoting import printable, spreadsheet_text
from parlab.commands.grade.running import Result
from parlab.teaching.checker import catalogue

_HEADER = "notebook", "exercise", "verdict", "note"


def _rows(result: Result) -> list[tuple[str, ...]]:
    verdicts = result.verdicts or {"": "not run"}
    return [(printable(str(result.notebook)), *pair, printable(result.note)) for pair in verdicts.items()]


def print_table(notebooks: Sequence[Path], results: Iterable[Result]) -> None:
    names = [_HEADER[0], *(printable(str(notebook)) for notebook in notebooks)]
    widths = max(map(len, names)), max(map(len, catalogue())), len("not attempted"), 0

    def show(*row: str) -> None:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip(), flush=True)

    show(*_HEADER)
    counts: Counter[str] = Counter()
    for result in results:
        first, *rest = _rows(result)
        show(*first)
        for _, exercise, verdict, _ in rest:
            show("", exercise, verdict)
        counts.update(result.verdicts.values())
    print(f"\n{counts['correct']} of {counts.total()} exercises are correct.")


def print_csv(results: Iterable[Result]) -> None:
    print(",".join(_HEADER))
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for result in results:
        writer.writerows(map(spreadsheet_text, row) for row in _rows(result))
        sys.stdout.flush()
