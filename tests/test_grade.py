"""`parlab grade`, on lesson 00's two exercises."""

import csv
import io
import shutil
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from parlab.commands.cli import main
from parlab.commands.grade import notebooks
from parlab.teaching.checker import catalogue

ROOT = Path(__file__).parents[1]
IMPORT = "from parlab import check"
SPEED = "def visits_per_second(n_tokens, sweeps, seconds):\n    return n_tokens * sweeps / seconds\n"
WRONG_SPEED = SPEED.replace(" * sweeps", "")
SHARES = "def fair_shares(n_items, workers):\n    return [len(range(w, n_items, workers)) for w in range(workers)]\n"
CHECK_SPEED, CHECK_SHARES = "check(visits_per_second)", "check(fair_shares)"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *cells):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=[new_code_cell(cell) for cell in cells]), name)


@pytest.fixture
def grade(capsys):
    """Return each notebook's verdicts and then its note, read back from the CSV."""

    def run(*arguments):
        assert main(["grade", "--csv", *arguments]) == 0
        found = {}
        for row in csv.DictReader(io.StringIO(capsys.readouterr().out)):
            found[row["notebook"]] = [*found.get(row["notebook"], [])[:-1], row["verdict"], row["note"]]
        return found

    return run


def test_a_real_lesson_solved_and_unsolved(capsys):
    shutil.copy(ROOT / "notebooks/00_start_here.ipynb", "a.ipynb")
    shutil.copy(ROOT / "solutions/00_start_here.ipynb", "b.ipynb")
    before = Path("a.ipynb").read_bytes()
    assert main(["grade", "."]) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "notebook exercise verdict note",
        "a.ipynb visits_per_second not attempted",
        "fair_shares not attempted",
        "b.ipynb visits_per_second correct",
        "fair_shares correct",
        "",
        "2 of 4 exercises are correct.",
    ]
    assert Path("a.ipynb").read_bytes() == before


def test_broken_notebooks_do_not_stop_the_rest(grade):
    Path("1.ipynb").write_text('{"cells": [')
    Path("2.ipynb").write_text('{"cells": [3]}')
    write("3.ipynb", "print('notes')")
    write("4.ipynb", IMPORT, SPEED + CHECK_SPEED + "\nimport os; os._exit(1)", SHARES + CHECK_SHARES)
    write("5.ipynb", IMPORT, "def (", "input()", WRONG_SPEED + CHECK_SPEED, SHARES + CHECK_SHARES)
    assert grade(".") == {
        "'1.ipynb": ["not run", "not a Jupyter notebook, or a damaged one"],
        "'2.ipynb": ["not run", "not a Jupyter notebook, or a damaged one"],
        "'3.ipynb": ["not run", "holds no exercise of the course"],
        "'4.ipynb": ["correct", "not run", "the kernel died in code cell 2"],
        "'5.ipynb": ["wrong", "correct", "code cell 2 raised SyntaxError"],
    }


def test_a_hanging_notebook_keeps_its_earlier_verdicts_and_leaves_no_process(grade):
    child = "import subprocess; child = subprocess.Popen(['sleep', '600'], start_new_session=True)"
    hang = f"{child}\nprint(child.pid, file=open('pid', 'w'), flush=True)\nwhile True: print('x' * 100)"
    write("a.ipynb", IMPORT, SPEED + CHECK_SPEED, hang, SHARES + CHECK_SHARES)
    write("b.ipynb", IMPORT, SPEED + CHECK_SPEED, SHARES + CHECK_SHARES)
    assert grade(".", "--timeout", "20") == {
        "a.ipynb": ["correct", "not run", "the 20 s ran out in code cell 3"],
        "b.ipynb": ["correct", "correct", ""],
    }
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_final_answer_counts_whether_or_not_the_notebook_checks_it(grade):
    Path("w").mkdir()
    Path("w/mine.py").write_text(SHARES)
    write("w/a.ipynb", IMPORT, SPEED + CHECK_SPEED, WRONG_SPEED, "from mine import fair_shares")
    assert grade("w") == {"w/a.ipynb": ["wrong", "correct", ""]}


def test_printed_and_stored_verdicts_earn_nothing_and_names_stay_text(grade):
    cell = new_code_cell(WRONG_SPEED + "print('✓ fair_shares: correct on 9 cases.')")
    cell.outputs = [new_output("stream", text="✓ visits_per_second: correct on 9 cases.")]
    nbformat.write(new_notebook(cells=[cell]), '=SUM(1,"é")\n.ipynb')
    assert grade(".") == {'\'=SUM(1,"é")\\n.ipynb': ["wrong", "not run", ""]}


def test_a_search_leaves_out_worked_answers_and_checkpoints():
    for name in "w/a.ipynb", "w/b/c.ipynb", "w/solutions/a.ipynb", "w/.ipynb_checkpoints/a.ipynb", "w/._a.ipynb":
        write(name)
    assert notebooks.find([Path("w"), Path("w/a.ipynb")]) == [Path("w/a.ipynb"), Path("w/b/c.ipynb")]
    assert notebooks.find([Path("w/solutions")]) == [Path("w/solutions/a.ipynb")]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_each_lesson_is_recognised_by_its_code(path):
    expected = [name for name, lesson in catalogue().items() if lesson == path.stem.partition("_")[2]]
    assert notebooks.exercises(notebooks.code_cells(path)) == expected


@pytest.mark.parametrize(("path", "cause"), [("missing", "no file or folder missing"), (".", "no notebook")])
def test_a_wrong_path_gets_one_line(path, cause, capsys):
    assert main(["grade", path]) == 1
    assert cause in capsys.readouterr().err
