"""Every kernel of the course with a small launch, gathered from the `CASES` in tests/kernels/ and tests/lessons/.

The tests compile them to PTX, and tests/compare_counters.py compares them with Nsight Compute.
"""

import ast
import linecache
from functools import cache
from importlib import import_module
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[1]


def _is_definition(node):
    if isinstance(node, ast.Assign):
        names = [name.id for name in ast.walk(node.targets[0]) if isinstance(name, ast.Name)]
        return all(name.isupper() for name in names)
    return isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)


@cache
def from_lesson(number):
    """Return a solution's imports, UPPER_CASE constants and functions by name, without running its cells."""
    (path,) = (ROOT / "solutions").glob(f"{number}_*.ipynb")
    scope = {"__name__": __name__}
    for index, cell in enumerate(nbformat.read(path, as_version=4).cells):
        if cell.cell_type == "code" and not cell.source.startswith("%"):
            name = f"{path.stem}-cell-{index}"
            linecache.cache[name] = len(cell.source), None, cell.source.splitlines(keepends=True), name
            definitions = [node for node in ast.parse(cell.source).body if _is_definition(node)]
            exec(compile(ast.Module(definitions, []), name, "exec"), scope)
    return scope


def case_files():
    files = [*ROOT.glob("tests/kernels/*.py"), *ROOT.glob("tests/lessons/*.py")]
    return sorted(path for path in files if "\nCASES" in path.read_text(encoding="utf-8"))


def case_module(path):
    return import_module(f"{path.parent.name}.{path.stem}")
