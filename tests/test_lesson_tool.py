"""tools/lesson.py takes a notebook to a text file and back."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import lesson
import make_notebooks


@pytest.mark.slow
def test_slide_and_nbgrader_metadata_survive_and_bare_links_name_their_notebook(tmp_path, monkeypatch):
    for folder in "solutions", "notebooks":
        (tmp_path / folder).mkdir()
    monkeypatch.setattr(lesson, "ROOT", tmp_path)
    monkeypatch.setattr(make_notebooks, "ROOT", tmp_path)
    monkeypatch.setenv("PARLAB_DEVICE", "sim")  # `build` sets it, and this undoes that
    slide, points = {"slideshow": {"slide_type": "slide"}}, {"nbgrader": {"grade": True, "points": 2}}
    cells = [new_markdown_cell("[end](#End)", metadata=slide), new_code_cell("1 + 1", metadata=points)]
    nbformat.write(new_notebook(cells=cells, metadata=lesson.METADATA | {"rise": {"a": 1}}), tmp_path / "a.ipynb")
    lesson.edit(tmp_path / "a.ipynb", tmp_path)
    lesson.build(tmp_path / "a.py")
    for folder in "solutions", "notebooks":
        built = nbformat.read(tmp_path / folder / "a.ipynb", as_version=4)
        assert [built.cells[0].metadata, built.cells[-1].metadata, built.metadata.rise] == [slide, points, {"a": 1}]
        assert built.cells[0].source == "[end](a.ipynb#End)"
