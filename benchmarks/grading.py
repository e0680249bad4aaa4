"""Time `parlab grade` on two solved lessons, and on classes of 6 and 60 small notebooks."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import Row, parser, report

SOLUTIONS = Path(__file__).resolve().parents[1] / "solutions"
ANSWER = "def fair_shares(n_items, workers):\n    return [len(range(w, n_items, workers)) for w in range(workers)]"


def timed(work: str, folder: Path) -> Row:
    command = [sys.executable, "-m", "parlab", "grade", str(folder), "--students", "--jobs", "1"]
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, capture_output=True)
    seconds, processor = time.perf_counter() - start, sum(os.times()[2:4]) - before
    return {"work": work, "seconds": round(seconds, 1), "processor seconds": round(processor, 1)}


def main() -> None:
    parser(__doc__).parse_args()
    rows = []
    for pair in ("01", "03"), ("05", "07"), ("10", "11"):
        with TemporaryDirectory() as folder:
            for number in pair:
                shutil.copy(next(SOLUTIONS.glob(f"{number}_*.ipynb")), folder)
            rows.append(timed(f"lessons {' and '.join(pair)}, solved", Path(folder)))
    for students in 6, 60:
        with TemporaryDirectory() as folder:
            for student in range(students):
                notebook = {"cells": [{"cell_type": "code", "source": ANSWER}]}
                Path(folder, f"{student}.ipynb").write_text(json.dumps(notebook))
            rows.append(timed(f"{students} students with one answer each", Path(folder)))
    report(rows)


if __name__ == "__main__":
    main()
