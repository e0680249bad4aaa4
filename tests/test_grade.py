"""`parlab grade`, on lesson 00's two exercises."""

import csv
import io
import re
import shutil
import sys
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from parlab.commands.cli import main
from parlab.commands.editions.cells import code_of
from parlab.commands.grade import notebooks, running, syllabus
from parlab.commands.grade.statements import needed, parse
from test_notebooks import exercises_of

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


def printed(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_a_real_lesson_solved_and_unsolved(capsys):
    shutil.copy(ROOT / "notebooks/00_start_here.ipynb", "a.ipynb")
    shutil.copy(ROOT / "solutions/00_start_here.ipynb", "b.ipynb")
    before = Path("b.ipynb").read_bytes()
    assert main(["grade", "--rows", "."]) == 0
    assert printed(capsys) == [
        "notebook exercise verdict note",
        "a.ipynb visits_per_second not attempted",
        "fair_shares not attempted",
        "b.ipynb visits_per_second correct has the markers of the course's worked solution",
        "fair_shares correct",
        "",
        "2 of 4 exercises are correct.",
    ]
    assert Path("b.ipynb").read_bytes() == before


@pytest.mark.slow
def test_the_summary_has_a_line_for_each_lesson_and_says_what_is_next(capsys):
    write("a.ipynb", IMPORT, WRONG_SPEED + CHECK_SPEED, SHARES + CHECK_SHARES)
    shutil.copy(ROOT / "notebooks/00_start_here.ipynb", "0.ipynb")
    assert main(["grade", "0.ipynb", "a.ipynb"]) == 0
    assert printed(capsys) == [
        "notebook correct left to do",
        "0.ipynb 0 of 2 not started",
        "a.ipynb 1 of 2 wrong: visits_per_second",
        "",
        "1 of 4 exercises are correct.",
        "Next: open a.ipynb, and mend visits_per_second.",
    ]


@pytest.mark.slow
def test_untouched_lessons_start_no_kernel_and_the_cores_can_be_graded_alone(grade, monkeypatch):
    monkeypatch.delattr(running, "new_kernel")
    lessons = [str(path) for path in sorted(ROOT.glob("notebooks/*.ipynb")) if "_lab_" not in path.name]
    whole, cores = grade(*lessons), grade("--core", *lessons)
    assert {verdict for row in whole.values() for verdict in row} == {"not attempted", ""}
    assert lessons[0] not in cores and 1 < len(cores[lessons[1]]) < len(whole[lessons[1]])


@pytest.mark.slow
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
        "'4.ipynb": ["correct", "correct", "the kernel died in code cell 2"],
        "'5.ipynb": ["wrong", "correct", "code cell 2 raised SyntaxError"],
    }


@pytest.mark.slow
def test_a_hang_costs_one_exercise_and_leaves_no_process(grade):
    hang = """
def visits_per_second(n_tokens, sweeps, seconds):
    import itertools, pathlib, subprocess
    pathlib.Path("pid").write_text(str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid))
    return sum(itertools.repeat(0))  # never lets go of the GIL, so `check` cannot stop it
"""
    write("a.ipynb", IMPORT, hang + CHECK_SPEED, "while True: print('a demonstration')", SHARES + CHECK_SHARES)
    assert grade(".", "--timeout", "30") == {
        "a.ipynb": ["not run", "correct", "the 30 s ran out in the check of visits_per_second"]
    }
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_only_what_an_answer_depends_on_is_needed():
    kept = [
        "import numpy as np",
        "sys.path.append('mine')",
        "size = 3",
        "table = np.zeros(size)",
        "table[0] = 1",
        "for i in range(2):\n    table.put(i, 1)",
        "def fill(x):\n    x[:] = 2",
        "fill(table)",
        "def set_up():\n    global scale\n    scale = 2",
        "set_up()",
        "%%mpi -o ranks\nrank",
        "%%time\ndef helper(corpus):\n    return table * scale * ranks * corpus",
        "def answer():\n    return helper(1)",
    ]
    skipped = ["corpus = load()", "np.sort(table)", "print(answer())", "x = answer()", "!sleep 9", "%%mpi\nrank"]
    statements = parse(kept + skipped)
    assert needed(statements, ["answer"]) == [True] * len(kept) + [False] * len(skipped)


@pytest.mark.slow
def test_all_cells_runs_what_the_search_for_dependencies_misses(grade):
    answer = SPEED.replace("sweeps /", "sweeps * one /") + CHECK_SPEED
    write("a.ipynb", IMPORT, "exec('one = 1')", answer)
    assert grade(".", "--all-cells") == {"a.ipynb": ["correct", "not run", ""]}


HOMEWORK = """
from parlab.teaching.cases import expect
from parlab.teaching.checker import exercise

for name, factor in ("double", 2), ("triple", 3):
    @exercise(name, hints=[])
    def _check(answer, factor=factor):
        expect(answer, {"x": 5}, 5 * factor)
        return "1 case"
"""


@pytest.mark.slow
def test_an_instructors_exercises_are_counted_with_a_row_for_each_student(grade, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("week_1.py").write_text(HOMEWORK)
    for student, factor in ("=ada", 2), ("bo", 7):
        write(f"class/{student}/a.ipynb", IMPORT, "import week_1", f"def double(x): return {factor} * x\ncheck(double)")
    Path("class/bo/week_1.py").write_text(HOMEWORK.replace("2)", "7)"))
    Path("class/cy.ipynb").write_text("")
    assert main(["grade", "class", "--students", "--exercises", "week_1.py"]) == 0
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [
        ["student", "correct", "out of", "double", "triple", "notes"],
        ["cy", "0", "2", "not handed in", "not handed in", "cy.ipynb: not a Jupyter notebook, or a damaged one"],
        ["'=ada", "1", "2", "correct", "not run", ""],
        ["bo", "0", "2", "wrong", "not run", ""],
    ]
    without_the_file = grade("class/=ada", "class/bo")
    assert "name their file with --exercises" in without_the_file["class/=ada/a.ipynb"][-1]
    assert without_the_file["class/bo/a.ipynb"] == ["correct", ""]


@pytest.mark.slow
def test_the_example_in_the_docs_works(grade, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    checks, stub = re.findall(r"```python\n(.*?)```", (ROOT / "docs/homework.md").read_text(encoding="utf-8"), re.S)
    Path("week2_checks.py").write_text(checks)
    write("class/a.ipynb", stub.replace("raise NotImplementedError", "return sum(loads) / max(loads)"))
    assert grade("class", "--exercises", "week2_checks.py") == {"class/a.ipynb": ["correct", ""]}


def test_a_worked_answer_is_noticed_without_its_markers_or_comments():
    solution = code_of(notebooks.read(ROOT / "solutions/01_gibbs_sampling.ipynb"))
    cells = [re.sub("#.*", "", cell) for cell in solution]
    assert "gibbs_sweep" in syllabus.copied(parse(cells), cells, ["gibbs_sweep"])
    assert syllabus.copied(parse([SPEED]), [SPEED], ["visits_per_second"]) == ""


@pytest.mark.slow
def test_the_final_answer_counts_whether_or_not_the_notebook_checks_it(grade):
    Path("w").mkdir()
    Path("w/mine.py").write_text(SHARES)
    write("w/a.ipynb", IMPORT, SPEED + CHECK_SPEED, WRONG_SPEED, "from mine import fair_shares")
    assert grade("w") == {"w/a.ipynb": ["wrong", "correct", ""]}


@pytest.mark.slow
def test_printed_and_stored_verdicts_earn_nothing_and_names_stay_text(grade):
    cell = new_code_cell(WRONG_SPEED + "print('✓ fair_shares: correct on 9 cases.')")
    cell.outputs = [new_output("stream", text="✓ visits_per_second: correct on 9 cases.")]
    nbformat.write(new_notebook(cells=[cell]), '=SUM(1,"é")\n.ipynb')
    assert grade(".") == {'\'=SUM(1,"é")\\n.ipynb': ["wrong", "not run", ""]}


def test_a_search_leaves_out_worked_answers_and_checkpoints():
    for name in (
        "w/a.ipynb",
        "w/b/c.ipynb",
        "w/solutions/a.ipynb",
        "w/earlier-editions/a.ipynb",
        "w/.ipynb_checkpoints/a.ipynb",
        "w/._a.ipynb",
    ):
        write(name)
    assert notebooks.find([Path("w"), Path("w/a.ipynb")]) == [Path("w/a.ipynb"), Path("w/b/c.ipynb")]
    assert notebooks.find([Path("w/solutions")]) == [Path("w/solutions/a.ipynb")]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_each_lesson_is_recognised_by_its_code(path):
    assert sorted(syllabus.exercises(parse(code_of(notebooks.read(path))), [])) == exercises_of(path)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("solutions/*.ipynb")), ids=lambda path: path.stem)
def test_every_solution_is_correct_without_its_demonstrations(path, grade):
    *verdicts, note = grade(str(path), "--timeout", "600")[str(path)]
    assert set(verdicts) == {"correct"} and note == "has the markers of the course's worked solution"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "no file or folder missing"),
        (["."], "no notebook"),
        ([__file__, "--exercises", "missing.py"], "cannot load missing.py"),
    ],
)
def test_a_wrong_path_gets_one_line(arguments, cause, capsys):
    assert main(["grade", *arguments]) == 1
    assert cause in capsys.readouterr().err
