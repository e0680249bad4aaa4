"""A learner's copy of the course: what `parlab lab` adds, brings up to date and leaves alone."""

import json
import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest

from make_notebooks import stamped
from parlab.commands import course, lab
from parlab.commands.cli import main
from parlab.commands.course import FIRST_LESSON, copy_course

WORK, SECOND = Path("work"), "01_second.ipynb"


def write(path, *sources):
    path.parent.mkdir(parents=True, exist_ok=True)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    path.write_text(stamped(f"solutions/{path.name}" if path.parent.name == "solutions" else path.name, notebook))


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Return a function that publishes a version of a small course, and work in a folder beside it."""
    monkeypatch.setattr(course, "course_folder", lambda: tmp_path / "course")
    monkeypatch.chdir(tmp_path)

    def version(text):
        for name in FIRST_LESSON, SECOND:
            write(tmp_path / "course/notebooks" / name, text, "[help](help/a.md#two-words)")
            write(tmp_path / "course/solutions" / name, text, "the answer")
        (tmp_path / "course/docs").mkdir(exist_ok=True)
        first = f"## Two words\n{text} [b](b.md), [notes](teaching.md#x)"
        for page, content in {"a": first, "b": "```\n## code\n```", "c": "", "teaching": "the answer"}.items():
            (tmp_path / f"course/docs/{page}.md").write_text(content)

    version("old")
    return version


def edit(path, change):
    notebook = nbformat.read(path, as_version=4)
    change(notebook.cells)
    nbformat.write(notebook, path)
    return path.read_bytes()


def add_a_cell(cells):
    cells.append(nbformat.v4.new_code_cell("my cell"))


def run(cells):
    cells[0].outputs = [nbformat.v4.new_output("stream", text="ran")]
    cells.append(nbformat.v4.new_code_cell(""))


def sources(path):
    return [cell.source for cell in nbformat.read(path, as_version=4).cells]


def test_nothing_changes_until_there_is_a_new_edition(publish):
    copy_course(WORK)
    ran, mine = edit(WORK / FIRST_LESSON, run), edit(WORK / SECOND, add_a_cell)
    changes = copy_course(WORK)
    assert (changes.updated, changes.kept, list(changes.edited)) == ([], [], [SECOND])
    assert [(WORK / name).read_bytes() for name in (FIRST_LESSON, SECOND)] == [ran, mine]


def test_each_new_edition_keeps_what_it_replaces_if_that_holds_anything_of_the_learners(publish, capsys):
    copy_course(WORK)
    kept = {FIRST_LESSON: edit(WORK / FIRST_LESSON, run), SECOND: edit(WORK / SECOND, add_a_cell)}
    kept[f"solutions/{SECOND}"] = edit(WORK / "solutions" / SECOND, add_a_cell)
    publish("new")
    main(["lab", "--no-launch"])
    assert f"in place: {SECOND}, solutions/{SECOND}." in " ".join(capsys.readouterr().out.split())
    kept["01_second-2.ipynb"], kept["solutions/01_second-2.ipynb"] = (
        (folder / SECOND).read_bytes() for folder in (WORK, WORK / "solutions")
    )
    publish("newest")
    copy_course(WORK)
    assert sources(WORK / SECOND) == [*sources(WORK / FIRST_LESSON), "my cell"]
    assert sources(WORK / SECOND)[0] == "newest" and "newest" in (WORK / "help/a.md").read_text()
    earlier = WORK / course.EARLIER
    assert {str(path.relative_to(earlier)): path.read_bytes() for path in earlier.rglob("*.ipynb")} == kept


def test_a_notebook_that_is_dragged_back_into_a_newer_copy_is_brought_up_to_date(publish):
    copy_course(WORK)
    downloaded = edit(WORK / SECOND, add_a_cell)
    publish("new")
    copy_course(Path("fresh"))
    Path("fresh", SECOND).write_bytes(downloaded)
    copy_course(Path("fresh"))
    assert sources(Path("fresh", SECOND)) == [*sources(Path("fresh", FIRST_LESSON)), "my cell"]


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"cells": [3]}', '{"cells": [{"source": "x"}]}', "<<<<<<< HEAD"])
def test_a_damaged_notebook_is_left_alone_and_named_and_a_missing_one_restored(publish, capsys, damage):
    copy_course(WORK)
    (WORK / FIRST_LESSON).write_text(damage)
    (WORK / ".parlab/copied.json").write_text(damage)
    (WORK / SECOND).unlink()
    assert main(["lab", "--no-launch"]) == 0
    assert f"Left alone: {FIRST_LESSON}, because it is not a Jupyter notebook" in capsys.readouterr().out
    assert (WORK / FIRST_LESSON).read_text() == damage and (WORK / SECOND).exists()


def test_a_link_and_an_edited_help_page_are_left_alone_and_named(publish):
    copy_course(WORK)
    (WORK / SECOND).rename("elsewhere.ipynb")
    (WORK / SECOND).symlink_to("../elsewhere.ipynb")
    (WORK / "help/a.md").write_text("my notes")
    assert copy_course(WORK).left_alone == {}
    publish("new")
    assert list(copy_course(WORK).left_alone) == [SECOND, "help/a.md"]
    assert sources(WORK / SECOND)[0] == "old" and (WORK / "help/a.md").read_text() == "my notes"


def test_help_holds_the_linked_pages_with_anchors(publish):
    copy_course(Path("work"))
    assert sorted(os.listdir("work/help")) == ["a.md", "b.md"]
    assert Path("work/help/a.md").read_text().startswith('<a id="two-words"></a>\n\n## Two words')
    assert "[b](b.md), notes (`docs/teaching.md` in the course's repository)" in Path("work/help/a.md").read_text()
    assert Path("work/help/b.md").read_text() == "```\n## code\n```"


def test_a_copy_without_solutions_stays_so_until_they_are_asked_for(publish, capsys):
    for options in ["--no-solutions"], []:
        assert main(["lab", "--no-launch", *options]) == 0
        assert not any(path.is_file() and "the answer" in path.read_text() for path in Path("work").rglob("*"))
    assert main(["lab", "--no-launch", "--solutions"]) == 0
    assert main(["lab", "--no-launch", "--no-solutions"]) == 1
    assert "worked answers already" in capsys.readouterr().err and Path("work/solutions", SECOND).exists()


def test_a_handout_without_its_hidden_folder_gains_no_solutions(publish):
    copy_course(WORK, solutions=False)
    shutil.rmtree(WORK / course.STATE)
    publish("new")
    assert SECOND in copy_course(WORK).updated and not (WORK / "solutions").exists()


def test_the_first_page_is_where_the_learner_was(publish):
    work = Path("work")
    assert lab.first_page(work, copy_course(work)) == f"/lab/tree/{FIRST_LESSON}"
    edit(work / SECOND, add_a_cell)
    assert lab.first_page(work, copy_course(work)) == f"/lab/tree/{SECOND}"
    (work / ".parlab/default-37a8.jupyterlab-workspace").touch()
    assert lab.first_page(work, copy_course(work)) == "/lab"


def test_every_link_in_a_real_copy_leads_to_a_file_and_a_heading(tmp_path):
    def prose(path):
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".ipynb":
            cells = json.loads(text)["cells"]
            text = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
        return re.sub(r"```.*?```", "", text, flags=re.S)

    def anchors(path):
        headings = re.findall(r"^#+ (.+)", prose(path), re.M)
        return [heading.replace(" ", "-") for heading in headings] + re.findall(r'<a id="(.*?)"', prose(path))

    copy_course(tmp_path)
    broken = []
    for page in [*tmp_path.rglob("*.ipynb"), *tmp_path.glob("help/*.md")]:
        for file, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", prose(page))):
            target = page.parent / file if file else page
            ignored_by_jupyter = not file and page.suffix == ".ipynb"
            if ignored_by_jupyter or not target.is_file() or (heading and heading not in anchors(target)):
                broken.append(f"{page.relative_to(tmp_path)}: {file}#{heading}")
    assert not broken, "\n".join(broken)
