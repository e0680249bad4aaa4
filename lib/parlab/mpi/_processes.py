"""The launcher and its ranks as processes: start them, hear from them, and leave none behind."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

import psutil

from parlab.mpi import _launcher, _leftovers
from parlab.mpi._reports import LaunchError

_START_SECONDS = 120
_OUTPUT_BYTES = 2**24


class Processes:
    """They talk to this process through a Unix socket in a folder that only this user can open."""

    def __init__(self) -> None:
        short = len(tempfile.gettempdir()) < 70  # a socket's path holds about 100 bytes
        self.folder = Path(tempfile.mkdtemp(prefix="parlab-mpi-", dir=None if short else "/tmp"))
        self.launcher: subprocess.Popen | None = None
        self.connections: list[Connection] = []  # in rank order, once started
        self._family: set[psutil.Process] = set()
        self._owner = os.getpid()
        self._guard: subprocess.Popen | None = None

    def start(self, ranks: int, imports: Sequence[str]) -> None:
        command, environment = _launcher.command(ranks, imports, str(self.folder)), _launcher.environment(ranks)
        with socket.socket(socket.AF_UNIX) as server, open(self.folder / "launcher", "wb") as log:
            server.bind(str(self.folder / "socket"))
            server.listen(ranks)
            try:  # in a session of its own, so that Ctrl-C reaches this process alone, which then cleans up
                self.launcher = subprocess.Popen(
                    command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
            except OSError as error:
                raise LaunchError(f"{command[0]} could not be run: {error}") from None
            self._guard = _leftovers.guard(self.launcher.pid, self.folder)
            ready = self._greet(server, ranks, self.launcher)
        self.connections.sort(key=ready.__getitem__)
        self._note_family()

    def _greet(self, server: socket.socket, ranks: int, launcher: subprocess.Popen) -> dict[Connection, int]:
        """Wait until every rank has connected and initialised MPI. Return each connection's rank."""
        path, library = _launcher.installed()
        advice = f"mpi4py uses {library}. Set PARLAB_MPIEXEC to the mpiexec that came with it."
        ready: dict[Connection, int] = {}
        deadline = time.monotonic() + _START_SECONDS
        while len(ready) < ranks:
            ended = launcher.poll() is not None
            for source in wait([server, *self.connections], 0.1):
                if not isinstance(source, Connection):
                    self.connections.append(Connection(server.accept()[0].detach()))
                    self._note_family()
                    continue
                try:
                    _, (ready[source], size) = source.recv()
                except (EOFError, OSError):
                    ended = True
                    break
                if size != ranks:
                    raise LaunchError(
                        f"{path} does not match mpi4py: its {ranks} ranks cannot see each other. {advice}"
                    )
            if ended or time.monotonic() > deadline:
                with suppress(subprocess.TimeoutExpired):
                    launcher.wait(1)  # let it say why
                said = self.read("launcher").strip()[-2000:] or "nothing."
                raise LaunchError(
                    f"{path} did not start {ranks} ranks. It said:\n{said}\nIf it is another MPI's: {advice}"
                )
        return ready

    def read(self, name: str) -> str:
        """Return an output file, without its middle if a runaway loop has made it huge."""
        with suppress(FileNotFoundError), open(self.folder / name, "rb") as file:
            data = file.read(_OUTPUT_BYTES // 2)
            if (extra := os.fstat(file.fileno()).st_size - _OUTPUT_BYTES) > 0:
                data += f"\n... {extra:,} bytes left out ...\n".encode()
                file.seek(extra, os.SEEK_CUR)
            return (data + file.read(_OUTPUT_BYTES // 2)).decode(errors="replace")
        return ""

    def stop(self, politely: bool = False) -> None:
        """End every process. Ranks go before the launcher, so that it can reap them and free their shared memory."""
        if os.getpid() != self._owner:  # a forked child has only a copy of this object
            return
        try:
            if self.launcher is not None:
                self._note_family()
                if politely:
                    for connection in self.connections:
                        with suppress(OSError):
                            connection.send(("stop", None))
                    self._wait(self.launcher, 3)
                self._kill_family()
                self._wait(self.launcher, 2)
        finally:  # also after a second interrupt
            if self.launcher is not None:
                self._note_family()
                self._kill_family()
                self.launcher.kill()
                self.launcher.wait()
            for connection in self.connections:
                connection.close()
            _leftovers.remove(self.folder)
            if self._guard is not None:
                with self._guard:
                    self._guard.kill()

    def _note_family(self) -> None:
        """Remember the launcher's descendants while they can be found: an orphan no longer shows whose it was."""
        if self.launcher is not None and self.launcher.poll() is None:
            with suppress(psutil.Error):
                self._family.update(psutil.Process(self.launcher.pid).children(recursive=True))

    def _kill_family(self) -> None:
        for process in self._family:
            with suppress(psutil.Error):  # psutil also refuses an id that has since been reused
                process.kill()

    def _wait(self, launcher: subprocess.Popen, seconds: float) -> None:
        # gforker has nothing to tidy away, and can spin for two seconds after it has reaped its last rank.
        lingers = _launcher.installed()[0].endswith(".gforker")
        deadline = time.monotonic() + seconds
        while launcher.poll() is None and time.monotonic() < deadline:
            if lingers and not any(process.is_running() for process in self._family):
                return
            time.sleep(0.01)
