"""A kernel of its own for one notebook, which leaves no process behind."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from threading import Event
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


class KernelLost(Exception):
    """The kernel can run no more code."""


@contextmanager
def new_kernel(folder: Path, cancelled: Event) -> Iterator[Callable[[str, float], str]]:
    """Yield a function that runs code for at most so many seconds, and returns the name of its error, if any."""

    def execute(source: str, seconds: float) -> str:
        client.execute(source, allow_stdin=False, stop_on_error=False)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not cancelled.is_set():
            with suppress(Empty):
                reply = client.get_shell_msg(timeout=0.2)["content"]
                return reply.get("ename", "an error")[:60] if reply["status"] == "error" else ""
            if not manager.is_alive():
                raise KernelLost("the kernel died")
        raise KernelLost(f"the {seconds:g} s ran out")

    with tempfile.TemporaryDirectory() as scratch, _started(folder, Path(scratch)) as manager:
        client = manager.blocking_client()
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)  # so endless printing costs nothing
        try:
            yield execute
        finally:
            client.stop_channels()


@contextmanager
def _started(folder: Path, scratch: Path) -> Iterator[KernelManager]:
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
