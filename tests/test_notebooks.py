"""The learner's notebooks match the solutions and run unsolved. nbval runs the solutions themselves."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from make_notebooks import ROOT, learner_copy, stamped_solution
from parlab.teaching.checker import catalogue

SOLUTIONS = sorted((ROOT / "solutions").glob("*.ipynb"))
each_lesson = pytest.mark.parametrize("solution", SOLUTIONS, ids=lambda path: path.stem)


def exercises_of(solution):
    lesson = solution.stem.partition("_")[2]
    return sorted(name for name, module in catalogue().items() if module == lesson)


def verdicts(cells):
    printed = "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", []))
    return re.findall(r"^([○✗✓]) (\w+):", printed, re.MULTILINE)


def test_every_notebook_and_exercise_has_a_solution():
    assert sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb")) == [path.name for path in SOLUTIONS]
    assert set(catalogue().values()) == {solution.stem.partition("_")[2] for solution in SOLUTIONS}


@each_lesson
def test_notebook_is_generated_from_its_solution(solution):
    stored = (ROOT / "notebooks" / solution.name).read_text(encoding="utf-8")
    assert stored == learner_copy(solution), "run `make notebooks`"
    assert solution.read_text(encoding="utf-8") == stamped_solution(solution), "run `make notebooks`"


@each_lesson
def test_every_verdict_is_correct_in_a_cell_that_nbval_compares(solution):
    cells = nbformat.read(solution, as_version=4).cells
    compared = [c for c in cells if "nbval" not in f"{c.metadata.get('tags')} {c.source}".lower()]
    assert sorted(set(verdicts(compared))) == [("✓", name) for name in exercises_of(solution)]
    assert verdicts(cells) == verdicts(compared)


@each_lesson
def test_stored_outputs_hold_no_warning_or_local_path(solution):
    for cell in nbformat.read(solution, as_version=4).cells:
        for output in cell.get("outputs", []):
            assert output.get("name") != "stderr", output.text
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            assert not re.search(r"/(tmp|home|root|work|Users)/|site-packages", text), text


IMPORT_PATHS = "", ".corpus", ".echo", ".gpu", ".lda", ".mpi", ".teaching", ".teaching.threads", ".timing"
DOCS = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("docs/*.md"))


@each_lesson
def test_a_lesson_imports_only_documented_names_and_its_own_folder(solution):
    code = "\n".join(cell.source for cell in nbformat.read(solution, as_version=4).cells if cell.cell_type == "code")
    assert not re.search(r"^\s*import parlab", code, re.MULTILINE)
    for path, names in re.findall(r"from parlab(\S*) import ([\w, ]*)", code):
        if not f"{path}.".startswith(f".lessons.{solution.stem.partition('_')[2]}."):
            assert path in IMPORT_PATHS
            for name in names.split(","):
                assert re.search(rf"[`.]{name.split()[0]}\b|import .*\b{name.split()[0]}\b", DOCS), name


@each_lesson
def test_code_fits_a_laptops_window(solution):
    code = [cell.source for cell in nbformat.read(solution, as_version=4).cells if cell.cell_type == "code"]
    assert [line for source in code for line in source.splitlines() if len(line) > 96] == []


@each_lesson
def test_links_lead_somewhere(solution):
    for cell in nbformat.read(solution, as_version=4).cells:
        if cell.cell_type == "markdown":
            prose = re.sub(r"```.*?```", "", cell.source, flags=re.S)
            for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose):
                assert (solution.parent / target).exists(), target


@pytest.mark.slow
@pytest.mark.xdist_group("lessons")
@each_lesson
def test_unsolved_notebook_runs_without_error(solution, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / solution.name, as_version=4)
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    assert sorted(set(verdicts(notebook.cells))) == [("○", name) for name in exercises_of(solution)]


@each_lesson
def test_most_outputs_are_compared_or_asserted(solution):
    cells = [cell for cell in nbformat.read(solution, as_version=4).cells if cell.get("outputs")]
    ignored = [cell for cell in cells if "nbval" in f"{cell.metadata.get('tags')} {cell.source}".lower()]
    unchecked = [cell.source for cell in ignored if not re.search(r"^\s*assert ", cell.source, re.MULTILINE)]
    assert len(unchecked) <= 0.15 * len(cells), unchecked


@each_lesson
def test_every_figure_gives_its_finding_as_text(solution):
    for cell in nbformat.read(solution, as_version=4).cells:
        for output in cell.get("outputs", []):
            if "image/png" in output.get("data", {}):
                assert re.fullmatch(r"<figure: .{15,}>", output.data["text/plain"]), cell.source
                assert output.metadata["image/png"]["alt"]
