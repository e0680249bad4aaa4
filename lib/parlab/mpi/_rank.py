"""The program that every rank runs: do what the parent asks over a private socket, and never outlive it."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
import traceback
from importlib import import_module
from multiprocessing.connection import Client, Connection
from pathlib import Path
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import Any

import cloudpickle

from parlab._types import Communicator
from parlab.mpi import _leftovers
from parlab.mpi._reports import Failure, Frame

_sending = threading.Lock()


def load_mpi() -> ModuleType:
    """Load the library without joining a job, which must come after any fork."""
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    return import_module("mpi4py.MPI")


def main(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # how gforker ends the ranks after an Abort
    parent = Client(str(folder / "socket"))
    requests: SimpleQueue[tuple[str, Any]] = SimpleQueue()
    threading.Thread(target=_listen, args=(parent, requests, folder), daemon=True).start()

    MPI = load_mpi()
    MPI.Init_thread(MPI.THREAD_SERIALIZED)
    comm = MPI.COMM_WORLD
    _leftovers.note_segments(folder, comm.rank)
    for descriptor, stream in (1, "stdout"), (2, "stderr"):  # files keep even the last words of a crash
        with open(folder / f"{stream}.{comm.rank}", "ab") as file:
            os.dup2(file.fileno(), descriptor)
    faulthandler.enable(open(folder / f"crash.{comm.rank}", "w"), all_threads=False)
    dismissal = open(folder / f"dismissed.{comm.rank}", "w")
    for ending in signal.SIGINT, signal.SIGTERM:  # what a launcher sends to the others, once one rank has died
        faulthandler.register(ending, dismissal, all_threads=False, chain=True)
    _send(parent, "ready", (comm.rank, comm.size))
    while True:
        try:
            kind, payload = requests.get(timeout=0.05)
        except Empty:
            if not MPI.Is_finalized():
                comm.Iprobe()  # MPI finishes a buffered send only in a later call, and one on COMM_SELF won't do
            continue
        if kind == "stop":
            return
        _send(parent, *_answer(comm, *payload))


def _answer(comm: Communicator, shared: bytes, own: bytes) -> tuple[str, bytes | Failure]:
    try:
        function, arguments = pickle.loads(shared)
        value = function(comm, *arguments, *pickle.loads(own))
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            text = "".join(traceback.format_exception_only(error)).rstrip()
            return "failure", Failure(Frame.all_of(traceback.extract_tb(error.__traceback__)), text)
        value = None
    try:
        return "value", cloudpickle.dumps(value)
    except Exception as error:
        return "failure", Failure([], f"Its value, of type {type(value).__name__}, cannot be sent back: {error}")


def _listen(parent: Connection, requests: SimpleQueue, folder: Path) -> None:
    """Runs in a thread, so that it can answer while the main one waits inside MPI."""
    try:
        while True:
            kind, payload = parent.recv()
            if kind == "where":
                frame = sys._current_frames()[threading.main_thread().ident or 0]
                _send(parent, "stack", Frame.all_of(traceback.extract_stack(frame)))
            else:
                requests.put((kind, payload))
    finally:  # the parent has died
        _leftovers.remove(folder)
        os._exit(1)


def _send(parent: Connection, kind: str, payload: object) -> None:
    with _sending:
        parent.send((kind, payload))


if __name__ == "__main__":
    main(Path(sys.argv.pop()))
