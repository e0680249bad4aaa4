"""A learner's copy of the course: what `parlab lab` adds, brings up to date and leaves alone."""

import json
import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest

from parlab.commands import course, lab
from parlab.commands.cli import main
from parlab.commands.course import FIRST_LESSON, copy_course

SECOND = "01_second.ipynb"


def write(path, *sources):
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources]), path)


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


def test_untouched_files_are_updated_and_edited_ones_are_left_and_named(publish, capsys):
    main(["lab", "--no-launch"])
    run, edited = Path("work", FIRST_LESSON), Path("work", SECOND)
    notebook = nbformat.read(run, as_version=4)
    notebook.cells[0].outputs = [nbformat.v4.new_output("stream", text="ran")]
    notebook.cells.append(nbformat.v4.new_code_cell(""))
    nbformat.write(notebook, run)
    write(edited, "my answer")
    mine = edited.read_bytes()
    assert copy_course(Path("work")) == course.Changes(edited=[SECOND])
    assert "ran" in run.read_text()

    publish("new")
    for _ in range(2):
        capsys.readouterr()
        main(["lab", "--no-launch"])
        assert f"you have edited them: {SECOND}." in capsys.readouterr().out
    assert "new" in run.read_text() and "new" in Path("work/help/a.md").read_text() and edited.read_bytes() == mine


def test_a_copy_from_the_first_release_is_recognised_without_a_record(publish, monkeypatch):
    shutil.copytree("course/notebooks", "work")
    known = {path.name: course.fingerprint(path.name, path.read_bytes()) for path in Path("work").iterdir()}
    monkeypatch.setattr(course, "first_release", lambda: {"fingerprints": known})
    write(Path("work", SECOND), "my answer")
    publish("new")
    changes = copy_course(Path("work"))
    assert (changes.updated, changes.outdated) == ([FIRST_LESSON], [SECOND])


def test_damaged_files_are_kept_and_missing_ones_restored(publish):
    copy_course(Path("work"))
    Path("work", FIRST_LESSON).write_text("{")
    Path("work/.parlab/copied.json").write_text("[]")
    Path("work", SECOND).unlink()
    assert copy_course(Path("work")).added == [SECOND]
    assert Path("work", FIRST_LESSON).read_text() == "{"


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


def test_the_first_page_is_where_the_learner_was(publish):
    work = Path("work")
    assert lab.first_page(work, copy_course(work)) == f"/lab/tree/{FIRST_LESSON}"
    write(work / SECOND, "my answer")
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
