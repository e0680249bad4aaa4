"""A launcher that loads Python, NumPy and the MPI library once, and forks a job's ranks from that. Linux only.

Loading takes five times as long as the rest of a rank's start. All that MPICH's gforker gives a rank is a socket and
a few variables, so it starts stand-ins, which hand those over. This process serves one job, and runs none of its code.
"""

import ctypes
import gc
import marshal
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from parlab.mpi import _rank

_PR_SET_TIMERSLACK, _PR_SET_CHILD_SUBREAPER = 29, 36
_NAP_NANOSECONDS = 100_000  # of a waiting rank. Shorter naps cost more of a core, and longer ones slow long messages.

_STAND_IN = """
import _socket, marshal, posix, sys
forker, launcher = _socket.socket(fileno=int(sys.argv[1])), int(posix.environ[b"PMI_FD"])
given = {name: value for name, value in posix.environ.items() if name.startswith((b"PMI_", b"MPI_"))}
forker.sendmsg([marshal.dumps(given)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, launcher.to_bytes(4, sys.byteorder))])
posix.close(launcher)
forker.recv(1)
"""


def main(gforker: str, count: int, imports: list[str], folder: Path) -> None:
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))  # so that killed stand-ins are reaped here
    if os.environ.get("MPIR_CVAR_ENABLE_HEAVY_YIELD") == "1":  # the ranks outnumber the cores
        prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(_NAP_NANOSECONDS))
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        stand_in = [sys.executable, "-I", "-S", "-c", _STAND_IN, str(theirs.fileno())]
        launcher = subprocess.Popen([gforker, "-n", str(count), *stand_in], pass_fds=[theirs.fileno()])
    _rank.load_mpi()
    for name in "parlab.mpi.replay", *imports:
        with suppress(Exception):  # a rank that needs it will fail again, and report that
            import_module(name)
    gc.freeze()  # or each rank's collector would walk, and so copy, all that they share
    ranks = set()
    for _ in range(count):
        given, sockets, _, _ = socket.recv_fds(ours, 2**16, 1)
        if not sockets:
            sys.exit(launcher.wait())
        if not (pid := os.fork()):
            ours.close()
            os.environb.update(marshal.loads(given) | {b"PMI_FD": b"%d" % sockets[0]})
            if "numpy.random" in sys.modules:
                sys.modules["numpy.random"].seed()  # unlike Python's own, its stream is copied by a fork
            return _rank.main(folder)
        os.close(sockets[0])
        ranks.add(pid)
    _supervise(ranks, launcher.pid)
    launcher.kill()
    ours.close()  # which ends the stand-ins
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)  # it has nothing to save


def _supervise(ranks: set[int], launcher: int) -> None:
    """Wait for the ranks to end. As a launcher does, end the others if one dies, or has asked gforker to abort."""
    while ranks:
        pid, status = os.wait()
        failed = pid == launcher or (pid in ranks and status != 0)
        ranks.discard(pid)
        if failed:
            for rank in ranks:
                os.kill(rank, signal.SIGINT)


if __name__ == "__main__":
    _, gforker, count, *imports, folder = sys.argv
    del sys.argv[1:]
    main(gforker, int(count), imports, Path(folder))
