"""The example assignment goes from source to release to graded, by the commands in docs/homework.md."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
NBGRADER = ROOT / ".venv-homework/bin/nbgrader"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not NBGRADER.exists(), reason="needs `make homework`")]

STUB = "raise NotImplementedError  # replace with your code"
RIGHT = """x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        out[y, x] = factors[y] * table[y, x]"""
ANSWERS = {  # and the points that the automatic tests give
    "right": (RIGHT, 5),
    "slow": (RIGHT.replace("x, y =", "y, x ="), 2),
    "square": (RIGHT.replace("shape[1]", "shape[0]"), 3),
    "blank": (STUB, 0),
}


def test_the_example_is_released_graded_and_given_feedback(tmp_path):
    course = shutil.copytree(ROOT / "examples/homework", tmp_path / "course")

    def run(*command):
        activated = os.environ | {"PATH": os.pathsep.join([str(NBGRADER.parent), *os.get_exec_path()])}
        done = subprocess.run(command, cwd=course, env=activated, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(NBGRADER, "generate_assignment", "week1")
    released = (course / "release/week1/week1.ipynb").read_text(encoding="utf-8")
    assert STUB in released and not any(secret in released for secret in ("cuda.grid(2)", "(33, 9)", "transaction"))

    for student, (answer, _) in ANSWERS.items():
        path = shutil.copytree(course / "release/week1", course / "submitted" / student / "week1") / "week1.ipynb"
        notebook = nbformat.read(path, as_version=4)
        for cell in notebook.cells:
            cell.source = cell.source.replace(STUB, answer)
        nbformat.write(notebook, path)
    (course / "submitted/slow/week1/week1_checks.py").write_text("")  # the instructor's copy is the one that counts

    run(NBGRADER, "autograde", "week1")
    run(NBGRADER, "generate_feedback", "week1")
    run(NBGRADER, "export")
    rows = csv.DictReader((course / "grades.csv").read_text().splitlines())
    scores = {row["student_id"]: (float(row["score"]), float(row["max_score"])) for row in rows}
    assert scores == {student: (points, 6) for student, (_, points) in ANSWERS.items()}
    assert "not coalesced" in (course / "feedback/slow/week1/week1.html").read_text(encoding="utf-8")

    for student in ANSWERS:
        feedback = (course / "feedback" / student / "week1/week1.html").read_text(encoding="utf-8")
        assert "has hidden cases" in feedback and "try_shape" not in feedback
        assert ("A hidden case failed" in feedback) == (student in ("square", "blank"))

    checks = "source/week1/week1_checks.py"
    table = run(sys.executable, "-m", "parlab", "grade", "submitted", "--students", "--exercises", checks)
    verdicts = {row["student"]: row["weigh_rows"] for row in csv.DictReader(table.splitlines())}
    assert verdicts == {"blank": "not attempted", "right": "correct", "slow": "wrong", "square": "correct"}
