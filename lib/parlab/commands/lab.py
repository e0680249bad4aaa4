"""`parlab lab`: say what happened to the learner's copy of the course, and open JupyterLab on it."""

import os
import sys
import sysconfig
import textwrap
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from parlab.commands.course import EARLIER, FIRST_LESSON, STATE, Changes

JUPYTER_CONFIG = Path(__file__).with_name("jupyter_config")


def report(folder: Path, changes: Changes) -> str:
    """Return where the copy is, which of its lessons are new or were updated, and what was left as it was."""
    lines = [f"Your copy of the course is in {folder}."]
    added = _lessons(changes.added)
    if added and FIRST_LESSON not in added:
        lines.append(f"Added: {', '.join(added)}.")
    if untouched := [name for name in _lessons(changes.updated) if name not in changes.edited]:
        lines.append(f"Brought up to date: {', '.join(untouched)}.")
    if merged := [name for name in changes.updated if name in changes.edited]:
        lines.append(f"Brought up to date, with your answers and your own cells in place: {', '.join(merged)}.")
    if changes.kept:
        kept = ", ".join(name.removeprefix(f"{EARLIER}/") for name in changes.kept)
        lines.append(f"Your earlier files are kept, exactly as they were, in {folder / EARLIER}: {kept}.")
    lines += [f"Left alone: {name}, because {reason}." for name, reason in changes.left_alone.items()]
    wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, lines))


def _lessons(names: Iterable[str]) -> list[str]:
    return [name for name in names if "/" not in name]


def first_page(folder: Path, changes: Changes) -> str:
    """Return the tabs that were open last time, or else the lesson that was edited last, or else the first."""
    if any((folder / STATE).glob("*.jupyterlab-workspace")):
        return "/lab"
    return "/lab/tree/" + quote(max(_lessons(changes.edited), key=changes.edited.__getitem__, default=FIRST_LESSON))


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
