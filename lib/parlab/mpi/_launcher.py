"""The command line and environment that start ranks on this machine, under MPICH or Open MPI."""

import os
import sys
from collections.abc import Sequence
from functools import cache

from parlab import machine
from parlab._types import Communicator
from parlab.mpi._reports import LaunchError

_RANK_BYTES = 20e6  # Python and MPI alone, before the rank's own imports

# The ranks are the parallelism, so each gets one thread. NUMBA_NUM_THREADS sizes the pool behind `prange`.
_THREADS = ["OMP", "OPENBLAS", "MKL", "NUMBA"]

# Left by a launcher or a batch system around this process. They would tie the new ranks to that job and its hosts.
_OUTER_JOB = ("PMI_", "PMIX_RANK", "PMIX_NAMESPACE", "PMIX_SERVER", "OMPI_COMM_WORLD", "SLURM_", "PBS_", "LSB_")

# Where a launcher tells each process how many it started. One may run inside another, so the innermost comes first.
_STARTED = {
    "OMPI_COMM_WORLD_SIZE": "Open MPI's `mpiexec`",
    "PMI_SIZE": "`mpiexec` or `srun`",
    "SLURM_STEP_NUM_TASKS": "Slurm's `srun`",  # unlike SLURM_NTASKS, a batch script's own process does not have it
}

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
_MPICH = {"FI_TCP_IFACE": _LOOPBACK, "FI_SOCKETS_IFACE": _LOOPBACK, "UCX_TLS": "self,sm"}
_MPICH_CROWDED = {
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "1",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",  # nap, since a rank that only yields still fills an idle core
}
_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",  # shared memory only; version 5 still accepts this name for it
    "OMPI_MCA_oob_tcp_if_include": "127.0.0.0/8",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_hwloc_base_binding_policy": "none",  # or every job would crowd onto the same first cores
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
_OPEN_MPI_CROWDED = {"OMPI_MCA_mpi_yield_when_idle": "1"}


def installed() -> tuple[str, str]:
    """Return the launcher's path and the library's name."""
    return _installed(os.environ.get("PARLAB_MPIEXEC"))


@cache
def _installed(_chosen_launcher: str | None) -> tuple[str, str]:
    """A failure is not cached, so installing MPI mends it."""
    found = machine.mpi()
    if found.launcher is None:
        raise LaunchError(f"MPI is not usable: {found.description}")
    return found.launcher, found.description


def command(ranks: int, imports: Sequence[str], folder: str) -> list[str]:
    if (memory := machine.memory()) is not None and ranks * _RANK_BYTES > memory:
        raise LaunchError(f"{ranks} ranks would not fit in this machine's {memory / 1e9:.1f} GB of memory")
    launcher, library = installed()
    python = [sys.executable, "-P", "-u", "-m"]
    if sys.platform == "linux" and launcher.endswith(".gforker"):
        return [*python, "parlab.mpi._forker", launcher, str(ranks), *imports, folder]
    options = ["--oversubscribe"] if library.startswith("Open MPI") else []
    return [launcher, *options, "-n", str(ranks), *python, "parlab.mpi._rank", folder]


def environment(ranks: int) -> dict[str, str]:
    """Return the ranks' environment. An MPI setting that the user has made wins over ours."""
    usual, crowded = (
        (_OPEN_MPI, _OPEN_MPI_CROWDED) if installed()[1].startswith("Open MPI") else (_MPICH, _MPICH_CROWDED)
    )
    return {
        **usual,
        **(crowded if ranks > machine.cores() else {}),  # a waiting rank gives up its core instead of spinning
        **{name: value for name, value in os.environ.items() if not name.startswith(_OUTER_JOB)},
        **{f"{library}_NUM_THREADS": "1" for library in _THREADS},
        "VECLIB_MAXIMUM_THREADS": "1",
        "MPLBACKEND": "agg",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),  # import what this process can
    }


def refuse_a_lone_rank(comm: Communicator) -> None:
    """Raise if a launcher started several processes, but this one's MPI could not talk to it and so runs alone."""
    from mpi4py import MPI

    name = next((name for name in _STARTED if os.environ.get(name, "").isdigit()), None)
    if name and int(os.environ[name]) > 1 and comm.size == 1 and comm == MPI.COMM_WORLD:
        raise RuntimeError(
            f"{_STARTED[name]} started {os.environ[name]} processes ({name}), but this one is alone in MPI.COMM_WORLD: "
            f"mpi4py's MPI, {MPI.get_vendor()[0]}, cannot talk to that launcher. Use that MPI's own `mpiexec`, or "
            "under Slurm choose from `srun --mpi=list`, or install mpi4py for the cluster's MPI. If each process is "
            "meant to work alone, pass MPI.COMM_SELF."
        )
