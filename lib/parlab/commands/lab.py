"""`parlab lab`: say what happened to the learner's copy of the course, and open JupyterLab on it."""

import os
import sys
import sysconfig
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from parlab.commands.course import FIRST_LESSON, STATE, Changes

JUPYTER_CONFIG = Path(__file__).with_name("jupyter_config")


def report(folder: Path, changes: Changes) -> str:
    """Return where the copy is, and which of its lessons are new, were updated, or were left behind."""
    lines = [f"Your copy of the course is in {folder}."]
    added, updated = _lessons(changes.added), _lessons(changes.updated)
    if added and FIRST_LESSON not in added:
        lines.append(f"Added: {', '.join(added)}.")
    if updated:
        lines.append(f"Brought up to date, as you had not edited them: {', '.join(updated)}.")
    if changes.outdated:
        lines.append(f"Left as they were, as you have edited them: {', '.join(changes.outdated)}.")
        lines.append("These have newer versions. To get one, rename your copy and run this command again.")
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ", break_long_words=False) for line in lines)


def _lessons(names: list[str]) -> list[str]:
    return [name for name in names if "/" not in name]


def first_page(folder: Path, changes: Changes) -> str:
    """Return the tabs that were open last time, or else the lesson that was edited last, or else the first."""
    if any((folder / STATE).glob("*.jupyterlab-workspace")):
        return "/lab"
    edited = [name for name in _lessons(changes.edited) if (folder / name).is_file()]
    return "/lab/tree/" + quote(max(edited, key=lambda name: (folder / name).stat().st_mtime, default=FIRST_LESSON))


def launch(folder: Path, page: str) -> NoReturn:
    """Replace this process with JupyterLab, on loopback only, behind the token that Jupyter makes."""
    if find_spec("jupyterlab") is None:
        raise ValueError("JupyterLab is not installed. Run `pip install jupyterlab`, or add --no-launch.")
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", f"--LabApp.default_url={page}"]
    command.append(f"--ServerApp.root_dir={folder.resolve()}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a container
        command.append("--allow-root")
    config_path = [os.environ.get("JUPYTER_CONFIG_PATH"), str(JUPYTER_CONFIG)]
    environment = {
        **os.environ,
        "JUPYTER_CONFIG_PATH": os.pathsep.join(filter(None, config_path)),
        "JUPYTERLAB_WORKSPACES_DIR": str(folder.resolve() / STATE),  # each copy remembers its own tabs
        "JUPYTER_PREFER_ENV_PATH": "1",  # this Python's kernel, even if the user has another named python3
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),  # `parlab` in Lab's terminal
    }
    os.execve(sys.executable, command, environment)
