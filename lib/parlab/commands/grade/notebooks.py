"""Find the notebooks to grade, and read them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from parlab.commands.course import EARLIER
from parlab.commands.editions.cells import Notebook, read_notebook


def find(paths: Sequence[Path]) -> list[Path]:
    """Return the named files and the notebooks below the named folders, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"there is no file or folder {path}")
        notebooks = list(_below(path)) if path.is_dir() else [path]
        if not notebooks:
            raise ValueError(f"there is no notebook (.ipynb) in {path}, outside hidden folders and solutions/")
        for notebook in notebooks:
            found.setdefault(notebook.resolve(), notebook)
    return list(found.values())


def _below(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        # `parlab lab` puts the worked answers and old copies in these two, and Jupyter its own in a hidden folder.
        folders[:] = sorted(name for name in folders if name not in ("solutions", EARLIER) and not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(files) if name.endswith(".ipynb") and name[0] != ".")


def read(notebook: Path) -> Notebook:
    try:
        return read_notebook(notebook.read_bytes())
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None


def students(paths: Sequence[Path], notebooks: Sequence[Path]) -> dict[Path, str]:
    """Name each notebook's student after the folder or file, directly below the class's folder, that it is in."""
    folders = [os.path.abspath(path if path.is_dir() else path.parent) for path in paths]
    top = os.path.commonpath(folders)
    return {path: Path(os.path.relpath(path, top)).parts[0].removesuffix(".ipynb") for path in notebooks}
