"""Run one notebook in a kernel of its own, under a time limit."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from parlab.commands.grade import notebooks

_RECORDER = "__import__('importlib').import_module('parlab.commands.grade.recorder')"  # adds no name to the notebook


@dataclass(frozen=True)
class Result:
    notebook: Path
    verdicts: dict[str, str]  # by exercise: one of `check`'s three, or "not run"
    note: str


class _Stopped(Exception):
    """The kernel can run no more cells."""


def grade(notebook: Path, seconds: float) -> Result:
    """Run every cell, carrying on after one that raises, and return the last verdict on each exercise."""
    try:
        cells = notebooks.code_cells(notebook)
    except ValueError as error:
        return Result(notebook, {}, str(error))
    names = notebooks.exercises(cells)
    if not names:
        return Result(notebook, {}, "holds no exercise of the course")
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "verdicts")
        log.touch()
        steps = {"start-up": f"{_RECORDER}.start({str(log)!r})"}
        steps |= {f"code cell {number}": source for number, source in enumerate(cells, 1)}
        steps["the closing checks"] = f"{_RECORDER}.finish({names!r}, globals())"
        with _kernel(notebook.parent, Path(scratch)) as manager:
            notes = _run(manager, steps, seconds)
        given = dict(line.partition(" ")[::2] for line in log.read_text(encoding="utf-8").splitlines())
    return Result(notebook, {name: given.get(name, "not run") for name in names}, "; ".join(notes))


@contextmanager
def _kernel(folder: Path, scratch: Path) -> Iterator[KernelManager]:
    # With no folder of kernels to search, "python3" is this Python, whichever kernel the notebook names.
    manager = KernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.connection_file = str(scratch / "kernel.json")
    if sys.platform != "win32":  # no ports to open
        manager.transport, manager.ip = "ipc", str(scratch / "k")
    manager.start_kernel(
        cwd=folder,
        env=os.environ | {"PARLAB_PROGRESS": "0"},
        extra_arguments=["--HistoryManager.enabled=False"],
        stdout=DEVNULL,
        stderr=DEVNULL,
    )
    process: Any = manager.provisioner
    try:
        yield manager
    finally:
        try:
            with suppress(psutil.Error):
                _end_children(manager, psutil.Process(process.pid))
        finally:
            manager.shutdown_kernel(now=True)


def _end_children(manager: KernelManager, kernel: psutil.Process) -> None:
    """End what the notebook started, such as MPI ranks and Spark, which are outside the kernel's process group."""
    if children := kernel.children(recursive=True):
        manager.interrupt_kernel()  # lets `mpi.run` remove its ranks' shared memory
        for child in psutil.wait_procs(children, timeout=5)[1]:
            with suppress(psutil.Error):
                child.kill()


def _run(manager: KernelManager, steps: dict[str, str], seconds: float) -> list[str]:
    """Return what went wrong: the first error, and whatever stopped the run."""
    client, notes = manager.blocking_client(), list[str]()
    client.start_channels(iopub=False, stdin=False, hb=False, control=False)  # so endless printing costs nothing
    deadline = time.monotonic() + seconds

    def reply() -> dict[str, Any]:
        while time.monotonic() < deadline:
            with suppress(Empty):
                return client.get_shell_msg(timeout=0.2)["content"]
            if not manager.is_alive():
                raise _Stopped("the kernel died")
        raise _Stopped(f"the {seconds:g} s ran out")

    try:
        for step, source in steps.items():
            client.execute(source, allow_stdin=False, stop_on_error=False)
            if (content := reply())["status"] == "error" and not notes:
                notes.append(f"{step} raised {content.get('ename', 'an error')[:60]}")
    except _Stopped as reason:
        notes.append(f"{reason} in {step}")
    finally:
        client.stop_channels()
    return notes
