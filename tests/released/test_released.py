"""Whatever a release offered keeps working. tools/freeze_release.py wrote the JSON files here: never edit one."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from freeze_release import parameters, resolve
from parlab.teaching.checker import catalogue

RELEASES = {path.stem: json.loads(path.read_bytes()) for path in Path(__file__).parent.glob("*.json")}
each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)


def breaks(old, new):
    """Say how a call that the old parameters allowed could fail, or mean something else, with the new ones."""
    if new is None:
        return ["it has no signature"]
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    found = []
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            found.append(f"{name} is gone")
        elif kind != "KEYWORD_ONLY" and kind != "VAR_KEYWORD" and now[name][:2] != (place, kind):
            found.append(f"{name} has moved")
        elif default is not None and now[name][2] != default:
            found.append(f"{name} has another default")
    known = {name for name, _, _ in old}
    added = [name for name, kind, default in new if name not in known and default is None and "VAR" not in kind]
    return found + [f"{name} is new and required" for name in added]


def test_breaks_are_noticed():
    a, b = ["a", "POSITIONAL_OR_KEYWORD", None], ["b", "POSITIONAL_OR_KEYWORD", "1"]
    assert breaks([a], [a, b]) == []
    assert breaks([a, b], [a]) == ["b is gone"]
    assert breaks([a], [b, a]) == ["a has moved"]
    assert breaks([b], [b, ["c", "KEYWORD_ONLY", None]]) == ["c is new and required"]
    assert breaks([b], [["b", "POSITIONAL_OR_KEYWORD", "2"]]) == ["b has another default"]


@each_release
def test_every_name_is_there_with_its_signature(release):
    broken = {}
    for name, old in release["names"].items():
        try:
            value = resolve(name)
        except (ImportError, AttributeError) as error:
            broken[name] = error
            continue
        if old is not None and (found := breaks(old, parameters(value))):
            broken[name] = found
    assert not broken


@each_release
def test_every_exercise_keeps_its_check(release):
    assert set(release["exercises"]) <= set(catalogue())


@pytest.mark.slow
@pytest.mark.parametrize(
    "cells",
    [
        pytest.param(cells, id=f"{commit}-{name}")
        for commit, release in RELEASES.items()
        for name, cells in release["notebooks"].items()
    ],
)
def test_solved_notebook_runs_and_its_answers_pass(cells, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in cells])
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.outputs)
    assert set(re.findall(r"^([○✗✓]) \w+:", printed, re.MULTILINE)) == {"✓"}, printed
