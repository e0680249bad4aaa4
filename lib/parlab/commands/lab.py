"""`parlab lab`: give the learner a copy of the course, and open JupyterLab on it."""

import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

FIRST_LESSON = "00_start_here.ipynb"


def course_folder() -> Path:
    """Return the folder that holds notebooks/ and solutions/: inside an installed wheel, or else the checkout."""
    package = Path(__file__).resolve().parents[1]
    for folder in package / "course", package.parents[1]:
        if (folder / "notebooks" / FIRST_LESSON).is_file():
            return folder
    raise FileNotFoundError("the lessons are missing from this installation. Install the course again.")


def copy_course(target: Path) -> tuple[int, int]:
    """Copy the lessons to `target` and their answers to `target`/solutions. Return the files (added, kept)."""
    course = course_folder()
    if target.resolve() in (course, course / "notebooks", course / "solutions"):
        raise ValueError(f"{target} holds the course's originals. Choose another folder for your copy, such as work.")
    folders = {course / "notebooks": target, course / "solutions": target / "solutions"}
    for folder in folders.values():
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file, and a folder is needed there. Choose another place.")
    added = []
    try:
        for source, folder in folders.items():
            folder.mkdir(parents=True, exist_ok=True)
            added += [_copy_if_absent(path, folder / path.name) for path in sorted(source.glob("*.ipynb"))]
            shutil.copytree(source / "help", folder / "help", dirs_exist_ok=True)
    except OSError as error:
        raise OSError(f"cannot copy the course to {target}: {error.strerror}.") from error
    return added.count(True), added.count(False)


def _copy_if_absent(source: Path, target: Path) -> bool:
    content = source.read_bytes()
    try:
        file = target.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except BaseException:  # half a notebook would be kept as the learner's work ever after
        target.unlink()
        raise
    return True


def launch(folder: Path) -> NoReturn:
    """Replace this process with JupyterLab, on loopback only, behind the token that Jupyter makes."""
    if find_spec("jupyterlab") is None:
        raise ValueError("JupyterLab is not installed. Run `pip install jupyterlab`, or add --no-launch.")
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}"]
    command.append(f"--ServerApp.root_dir={folder.resolve()}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a container
        command.append("--allow-root")
    environment = {
        **os.environ,
        "JUPYTER_PREFER_ENV_PATH": "1",  # this Python's kernel, even if the user has another named python3
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),  # `parlab` in Lab's terminal
    }
    os.execve(sys.executable, command, environment)
