"""What a killed job leaves behind. A container's /dev/shm is small enough for a dozen deadlocks to fill it."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

_SEGMENT = re.compile(r" (/dev/shm/(?:mpich_shm_|vader_segment\.|sm_segment\.)[\w.-]+)$", re.MULTILINE)


def note_segments(folder: Path, rank: int) -> None:
    """On a rank, write down the shared memory that MPI has mapped, which only a normal ending would remove."""
    with suppress(OSError):  # only Linux has the list
        mapped = Path("/proc/self/maps").read_text(errors="replace")
        (folder / f"segments.{rank}").write_text("\n".join(_SEGMENT.findall(mapped)))


def remove(folder: Path) -> None:
    """Remove a job's shared memory and its folder. Several processes may try at once."""
    with suppress(OSError):
        for segment in {line for note in folder.glob("segments.*") for line in note.read_text().splitlines()}:
            Path(segment).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def guard(launcher: int, folder: Path) -> subprocess.Popen:
    """Start a shell that ends the job if this process is killed, which a rank that holds the GIL cannot notice.

    It waits for this process's end of a pipe to close. Kill it before closing that yourself.
    """
    afterwards = [sys.executable, "-c", f"from {__name__} import end_job; end_job()", str(launcher), str(folder)]
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line; exec "$@"', "sh", *afterwards],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def end_job() -> None:
    pid, folder = sys.argv[1:]
    with suppress(psutil.Error):
        launcher = psutil.Process(int(pid))
        if folder in launcher.cmdline():  # and not a later process with the same id
            for process in [*launcher.children(recursive=True), launcher]:
                with suppress(psutil.Error):
                    process.kill()
    remove(Path(folder))
