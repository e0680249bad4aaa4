"""A learner's folder in each stored format is brought up to date whole, and can still be graded as it is.

formats/work-N.zip holds part of a `work/` folder exactly as the `parlab lab` of format N wrote it. Never change one.
Format 1 has only notebooks. Format 2 adds help/ and .parlab/.
"""

import csv
import io
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from parlab.commands.cli import main
from parlab.commands.course import EARLIER, FIRST_LESSON, copy_course

ROOT = Path(__file__).parents[1]
WORK, RUN, SUMS = Path("work"), "04_pcgs.ipynb", "07_reductions.ipynb"
NOTE, EXPERIMENT = "Größe: my own note.", "print('mine:', fair_shares(7, 2))"
ANSWERS = {
    "fair_shares": "return [len(range(w, n_items, workers)) for w in range(workers)]",
    # It reaches the library's `warp_sum`, which format 1 imported from a module that no longer exists.
    "sum_in_strides": "for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):\n        total += x[i]",
}


def edit(name, change):
    notebook = nbformat.read(WORK / name, as_version=4)
    change(notebook.cells)
    nbformat.write(notebook, WORK / name)


def answer(cells):
    for cell in cells:
        for name, code in ANSWERS.items():
            if f"def {name}(" in cell.source:
                cell.source = cell.source.replace("raise NotImplementedError", code)


def answer_and_experiment(cells):
    answer(cells)
    (place,) = [place for place, cell in enumerate(cells) if "def fair_shares(" in cell.source]
    cells[place + 1 : place + 1] = [new_markdown_cell(NOTE), new_code_cell(EXPERIMENT)]
    for cell in cells:
        cell.source = cell.source.replace("corpus.doc_lengths, 8", "corpus.doc_lengths, 5")


def run(cells):
    next(cell for cell in cells if cell.cell_type == "code").outputs = [new_output("stream", text="ran")]


def files(folder=WORK):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sources(path):
    return [cell.source for cell in nbformat.read(path, as_version=4).cells]


@pytest.fixture(params=[1, 2], ids="format {}".format)
def before(request, tmp_path, monkeypatch):
    """Return the files of a folder in which a learner has answered two lessons, and only run a third."""
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(ROOT / f"tests/formats/work-{request.param}.zip")
    edit(FIRST_LESSON, answer_and_experiment)
    edit(SUMS, answer)
    edit(RUN, run)
    (WORK / "mine.ipynb").write_bytes((WORK / SUMS).read_bytes())
    return files()


def test_the_work_is_in_the_current_edition_and_the_earlier_files_are_kept(before, capsys):
    assert main(["lab", "--no-launch"]) == 0
    after, printed = files(), capsys.readouterr().out
    assert after[RUN] == (ROOT / "notebooks" / RUN).read_bytes() and after["mine.ipynb"] == before["mine.ipynb"]
    assert after[f"solutions/{FIRST_LESSON}"] == (ROOT / "solutions" / FIRST_LESSON).read_bytes()
    kept = files(WORK / EARLIER)
    assert kept == {name: before[name] for name in kept} and {FIRST_LESSON, RUN} <= kept.keys() <= {
        FIRST_LESSON,
        RUN,
        SUMS,
    }
    assert str(WORK / EARLIER) in printed and "Left alone" not in printed

    mine = sources(WORK / FIRST_LESSON)
    (missing,) = set(sources(ROOT / "notebooks" / FIRST_LESSON)) - set(mine)
    place = mine.index(missing.replace("raise NotImplementedError", ANSWERS["fair_shares"]))
    assert mine[place + 1 : place + 3] == [NOTE, EXPERIMENT]
    changed, courses = (next(at for at, cell in enumerate(mine) if f"doc_lengths, {n}" in cell) for n in (5, 8))
    assert changed - courses in (-1, 2)  # beside each other, with a label above the learner's
    assert copy_course(WORK).updated == [] and files() == after


def marks(capsys):
    capsys.readouterr()
    assert main(["grade", "--csv", "work"]) == 0
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    return {
        (row["notebook"], row["exercise"], row["verdict"], row["note"])
        for row in rows
        if row["verdict"] != "not attempted"
    }


@pytest.mark.slow
def test_it_is_graded_by_its_answers_before_and_after(before, capsys):
    (WORK / "mine.ipynb").unlink()
    expected = {
        (f"work/{FIRST_LESSON}", "fair_shares", "correct", ""),
        (f"work/{SUMS}", "sum_in_strides", "correct", ""),
    }
    assert marks(capsys) == expected
    copy_course(WORK)
    assert marks(capsys) == expected


def test_an_earlier_edition_is_not_marked_on_exercises_that_it_lacked(before, capsys, request):
    main(["grade", "--csv", str(WORK / RUN)])
    assert ("run_rounds" in capsys.readouterr().out) == (request.node.callspec.id == "format 2")


@pytest.mark.slow
def test_the_updated_lesson_runs_from_top_to_bottom(before):
    copy_course(WORK)
    notebook = NotebookClient(nbformat.read(WORK / FIRST_LESSON, as_version=4), timeout=600).execute()
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    assert "✓ fair_shares" in printed and "mine: [4, 3]" in printed


@pytest.mark.slow
@pytest.mark.parametrize("interrupted", [f"{EARLIER}/{FIRST_LESSON}", FIRST_LESSON, RUN, ".parlab/copied.json"])
def test_an_interrupted_update_loses_nothing_and_the_next_one_finishes(before, interrupted, monkeypatch):
    copy_course(shutil.copytree(WORK, Path("calm")))
    replace = Path.replace

    def interrupt(partial, path):
        if path == WORK / interrupted:
            raise KeyboardInterrupt
        return replace(partial, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt)
        assert main(["lab", "--no-launch"]) == 130
    assert all(before[name] in files().values() for name in (FIRST_LESSON, RUN, SUMS))
    copy_course(WORK)
    assert files() == files(Path("calm"))


@pytest.mark.slow
def test_runs_at_the_same_time_give_what_one_gives(before):
    copy_course(shutil.copytree(WORK, Path("calm")))
    runs = [subprocess.Popen([sys.executable, "-m", "parlab", "lab", "--no-launch"]) for _ in range(2)]
    assert [each.wait() for each in runs] == [0, 0]
    assert files() == files(Path("calm"))
