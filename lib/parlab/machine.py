"""What this process may really use: cores, memory, an NVIDIA driver and MPI.

Only the standard library is imported, so that set-up can ask before anything is installed.
"""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_PROC = Path("/proc")
_STARTING_CPUS = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
_OPENMP_BINDING = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"
_ASK_MPI = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.Get_library_version())"


@dataclass(frozen=True)
class Mpi:
    """What `mpi` found."""

    launcher: str | None  # the path of an mpiexec, or None if MPI is not usable
    description: str  # the library and its version, or why there is none and how to get one


def cores() -> int:
    """Return how many threads can run at once, honouring CPU affinity and a container's quota."""
    quota = cpu_quota()
    return allowed_cpus() if quota is None else max(1, min(allowed_cpus(), int(quota)))


def allowed_cpus() -> int:
    """Return how many CPUs the process may be scheduled on.

    With OMP_PROC_BIND or the like set, OpenMP pins the thread that loads it to one CPU, and every thread or process
    that it starts inherits the pin. So this first gives the calling thread back the CPUs that the process began with.
    """
    if not _STARTING_CPUS:
        return os.cpu_count() or 1
    if os.sched_getaffinity(0) < _STARTING_CPUS and any(os.environ.get(name) for name in _OPENMP_BINDING):
        os.sched_setaffinity(0, _STARTING_CPUS)
    return len(os.sched_getaffinity(0))


def cpu_quota() -> float | None:
    """Return the tightest cgroup limit on CPU time, in cores, or None if there is none."""
    quotas = []
    for folder in _cgroups("cpu"):
        fields = _read(folder / "cpu.max") or _read(folder / "cpu.cfs_quota_us") + _read(folder / "cpu.cfs_period_us")
        if len(fields) == 2 and fields[0].isdigit():  # "max" and -1 mean no limit
            quotas.append(int(fields[0]) / int(fields[1]))
    return min(quotas, default=None)


def memory() -> int | None:
    """Return the bytes of memory the process could have at most, or None if that is unknown."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for folder in _cgroups("memory"):
        fields = _read(folder / "memory.max") + _read(folder / "memory.limit_in_bytes")
        limits += [int(field) for field in fields if field.isdigit()]
    return min(limits, default=None)


def cpu_name() -> str:
    """Return the processor's model name."""
    with suppress(OSError):
        for line in (_PROC / "cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def cuda_driver() -> tuple[int, int] | None:
    """Return the newest CUDA version that the NVIDIA driver supports, or None without a driver."""
    version = ctypes.c_int(0)
    with suppress(OSError, AttributeError):
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None


def mpi() -> Mpi:
    """Look for mpi4py, a library that it can load, and a launcher of the same MPI (or the one in PARLAB_MPIEXEC).

    A child process loads the library: a process that has initialised MPI cannot safely launch ranks.
    """
    advice = 'Run `make setup`, or `pip install ".[mpi]"` in the course\'s folder.'
    if sys.platform == "win32":
        advice = "On Windows, run the course under WSL."
    if find_spec("mpi4py") is None:
        return Mpi(None, f"mpi4py is not installed. {advice}")
    try:
        child = subprocess.run(
            [sys.executable, "-c", _ASK_MPI], capture_output=True, text=True, errors="replace", timeout=30
        )
    except subprocess.TimeoutExpired:
        return Mpi(None, f"mpi4py took over 30 s to load its MPI library. {advice}")
    if child.returncode or not child.stdout.strip():
        errors = [line for line in child.stderr.splitlines() if "Error: " in line]
        cause = errors[-1] if errors else f"exit status {child.returncode}"
        return Mpi(None, f"mpi4py could not load an MPI library ({cause}). {advice}")
    library = " ".join(child.stdout.strip().splitlines()[0].partition(",")[0].replace("Version:", "").split())
    if chosen := os.environ.get("PARLAB_MPIEXEC"):
        if not (path := shutil.which(chosen)):
            return Mpi(None, f"PARLAB_MPIEXEC is {chosen!r}, which is not a program.")
        launchers = [os.path.abspath(path)]
    else:
        launchers = _mpi_launchers(library)
    if not launchers:
        return Mpi(None, f"{library} is installed, but its mpiexec was not found. {advice}")
    launcher = next((path for path in launchers if _is_open_mpi(path) == library.startswith("Open MPI")), None)
    mismatch = f"mpi4py uses {library}, but {launchers[0]} belongs to another MPI. Set PARLAB_MPIEXEC to the right one."
    return Mpi(launcher, library if launcher else mismatch)


def _mpi_launchers(library: str) -> list[str]:
    """Prefer this environment's launcher to the system's, and MPICH's gforker, which opens no network port."""
    names = ["mpiexec.gforker", "mpiexec", "mpiexec.mpich"] if library.startswith("MPICH") else ["mpiexec"]
    if library.startswith("Open MPI"):
        names.append("mpiexec.openmpi")
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    return list(dict.fromkeys(filter(None, (shutil.which(name, path=path) for path in folders for name in names))))


def _is_open_mpi(launcher: str) -> bool:
    with suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run([launcher, "--version"], capture_output=True, timeout=30).stdout
        return b"Open MPI" in said or b"OpenRTE" in said
    return False


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup folder and its ancestors, any of which may set a limit (v1 and v2)."""
    for line in _read(_PROC / "self/cgroup") or ["0::/"]:
        _, _, rest = line.partition(":")
        controllers, _, path = rest.partition(":")
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for level in group, *group.parents:
                yield _CGROUP / (controller if controllers else "") / level


def _read(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
