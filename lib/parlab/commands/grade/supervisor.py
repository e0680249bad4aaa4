"""A process for each notebook, which gives it a private folder and a time limit, and leaves nothing of it behind.

It runs none of the student's code itself, so it always notices when the grader ends, even by `kill -9`.
"""

import ctypes
import os
import pickle
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil

from parlab.commands.grade import kernel
from parlab.commands.grade.kernel import Mark, Step
from parlab.commands.grade.submissions import Submission, copy, private_copy

_START_UP_SECONDS = 300
_ADOPT_ORPHANS = 36  # Linux's PR_SET_CHILD_SUBREAPER


class Job(NamedTuple):
    handed: Submission
    cells: list[tuple[int, str]]
    exercises: list[str]
    files: list[Path]  # of an instructor's checks
    seconds: float  # for each statement and each check


def _grade(job: Job) -> tuple[dict[str, Mark], list[str]]:
    """Return the marks and the notes. After a hang or a crash, start again without the step that caused it."""
    marks: dict[str, Mark] = {}
    lost: dict[Step, str] = {}
    while True:
        step, errors, ending = None, [], ""
        for kind, content in _attempt(job, {*lost, *((name, 0) for name in marks)}):
            if kind == "step":
                step = content
            elif kind == "mark":
                marks[content[0]] = content[1]
            elif kind == "error":
                errors.append(content)
            else:
                ending = content
        if not ending:
            break
        if step is None or step in lost:
            raise RuntimeError(f"{ending} outside the notebook's code")
        if step[1]:
            lost[step] = f"{ending} in {step[0]}"
        else:
            marks[step[0]] = Mark("not run", f"{ending} in its check")
    for name, mark in marks.items():
        if lost and "NameError" in mark.note:  # a statement that was left out may have set that name
            marks[name] = mark._replace(verdict="not run")
    return marks, [*errors[:3], *lost.values()]


def _attempt(job: Job, left_out: set[Step]) -> Iterator[tuple[str, Any]]:
    """Yield what a new kernel tells, and last why it ended, which is "" if it had finished."""
    with TemporaryDirectory(prefix="parlab-", ignore_cleanup_errors=True) as scratch:
        folder = _prepare(job, Path(scratch, "class"))
        reader, writer = Pipe(duplex=False)
        if not (pid := os.fork()):
            try:
                os.setsid()
                os.chdir(folder)
                os.environ.update(PARLAB_PROGRESS="0", MPLBACKEND="agg", IPYTHONDIR=scratch)
                for stream in 0, 1, 2:  # so `input()` raises, and endless printing costs nothing
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
                kernel.run(job.cells, job.exercises, job.files, left_out, writer.send)
                writer.send(("end", ""))
            finally:
                os._exit(0)
        process, deadline, kind = psutil.Process(pid), time.monotonic() + _START_UP_SECONDS, ""
        try:
            while kind != "end":
                if sys.stdin in wait([reader, sys.stdin], 0.2):  # type: ignore[list-item]
                    sys.exit("the grader has closed its end of the pipe")
                is_dead = process.status() == psutil.STATUS_ZOMBIE
                if reader.poll():
                    (kind, content), deadline = reader.recv(), time.monotonic() + job.seconds
                    yield kind, content
                elif is_dead or time.monotonic() > deadline:
                    yield (kind := "end"), "the kernel died" if is_dead else f"the {job.seconds:g} s ran out"
        finally:
            _end_all(process)


def _prepare(job: Job, target: Path) -> Path:
    target.mkdir()
    folder = private_copy(job.handed, set(re.findall(r"\w+", " ".join(text for _, text in job.cells))), target)
    for file in job.files:  # checks may open a file beside them by its bare name, and the instructor's is the right one
        quoted = set(re.findall(r"""["']([\w. -]+)(?=["'/])""", file.read_text(encoding="utf-8")))
        for entry in file.parent.iterdir():
            if entry.name in quoted:
                copy(entry, folder / entry.name)
    return folder


def _end_all(process: psutil.Process) -> None:
    """End the kernel and all that it started. MPI's ranks are first given a moment to remove their shared memory."""
    started = process.children(recursive=True)
    process.kill()
    process.wait()
    started = psutil.wait_procs({*started, *psutil.Process().children(recursive=True)}, timeout=1)[1]
    while started:
        for each in started:
            with suppress(psutil.Error):
                each.kill()
        psutil.wait_procs(started, timeout=1)
        started = psutil.Process().children(recursive=True)


if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    pickle.dump(_grade(Job(*pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
