"""Edit a lesson as a text file, then run it and store it.

python tools/lesson.py edit solutions/03_adlda.ipynb drafts/     writes drafts/03_adlda.py
python tools/lesson.py build drafts/03_adlda.py                  runs it into solutions/ and notebooks/
python tools/lesson.py build solutions/03_adlda.ipynb            refreshes the stored outputs
python tools/lesson.py read solutions/03_adlda.ipynb drafts/     prints it with outputs, and saves its figures
"""

import argparse
import base64
import os
import subprocess
import sys
import time
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

from make_notebooks import KEPT_METADATA, ROOT, publish

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def _jupytext() -> Any:
    """Return jupytext. `make setup` leaves it out, so add it to .venv/ on first use, with the tests' other tools."""
    if find_spec("jupytext") is None:
        if Path(sys.prefix).resolve() != (ROOT / ".venv").resolve():
            raise SystemExit("This needs jupytext. Run `pip install jupytext`.")
        if subprocess.call([sys.executable, ROOT / "tools/install.py", "test"]):
            raise SystemExit(1)
        invalidate_caches()
    return import_module("jupytext")


def edit(path: Path, folder: Path) -> None:
    draft = folder / f"{path.stem}.py"
    if draft.exists():
        raise SystemExit(f"{draft} exists already; build it or delete it first")
    folder.mkdir(parents=True, exist_ok=True)
    notebook = _jupytext().read(path)
    notebook.metadata["jupytext"] = {"notebook_metadata_filter": ",".join(KEPT_METADATA)}
    _jupytext().write(notebook, draft, fmt="py:percent")


def build(path: Path) -> None:
    notebook = _jupytext().read(path)
    notebook.nbformat_minor = 5
    metadata = METADATA | {key: notebook.metadata[key] for key in KEPT_METADATA if key in notebook.metadata}
    notebook.metadata = nbformat.from_dict(metadata)
    os.environ.update(PARLAB_PROGRESS="0", PARLAB_DEVICE="sim")  # stored outputs are those of a machine with no GPU
    os.environ.pop("JPY_SESSION_NAME", None)  # or each picture would be stored twice, as HTML too
    start = time.perf_counter()
    NotebookClient(notebook, timeout=600, coalesce_streams=True, store_widget_state=False).execute(
        cwd=ROOT / "solutions"
    )
    notebook.metadata = nbformat.from_dict(metadata)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        if cell.cell_type == "markdown":  # JupyterLab ignores a bare #link, except in the first notebook opened
            cell.source = cell.source.replace("](#", f"]({path.stem}.ipynb#")
        cell.metadata = {key: value for key, value in cell.metadata.items() if key in ("tags", *KEPT_METADATA)}
        for output in cell.get("outputs", []):
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)  # keep the still picture
    target = ROOT / "solutions" / f"{path.stem}.ipynb"
    nbformat.write(notebook, target)
    publish(target)
    words = sum(len(cell.source.split()) for cell in notebook.cells if cell.cell_type == "markdown")
    print(f"{target.name}: ran in {time.perf_counter() - start:.0f} s; {words:,} words of prose")


def read(path: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, cell in enumerate(nbformat.read(path, as_version=4).cells):
        print(f"\n[{number}] {cell.source}")
        for index, output in enumerate(cell.get("outputs", [])):
            data = output.get("data", {})
            if "image/png" in data:
                picture = folder / f"{path.stem}-{number}-{index}.png"
                picture.write_bytes(base64.b64decode(data["image/png"]))
                print(f"--> {picture}")
            else:
                print("-->", (output.get("text") or data.get("text/plain", "")).rstrip())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["edit", "build", "read"])
    parser.add_argument("path", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("drafts"))
    arguments = parser.parse_args()
    if arguments.action == "build":
        build(arguments.path)
    else:
        {"edit": edit, "read": read}[arguments.action](arguments.path, arguments.folder)
