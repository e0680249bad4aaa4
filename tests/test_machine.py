"""Limits are read from mock cgroup folders, and MPI is found without being loaded."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from parlab import machine


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    """Return a function that lays out /proc/self/cgroup and /sys/fs/cgroup on a machine with 8 CPUs."""
    monkeypatch.setattr(machine, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "allowed_cpus", lambda: 8)

    def lay_out(membership, files):
        for name, text in {"proc/self/cgroup": membership, **{f"cgroup/{k}": v for k, v in files.items()}}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return lay_out


@pytest.mark.parametrize(
    ("files", "quota", "cores"),
    [
        ({}, None, 8),
        ({"a/b/cpu.max": "max 100000"}, None, 8),
        ({"a/b/cpu.max": "250000 100000"}, 2.5, 2),
        ({"a/b/cpu.max": "20000 100000"}, 0.2, 1),
        ({"a/b/cpu.max": "6400000 100000"}, 64, 8),
        ({"a/b/cpu.max": "400000 100000", "a/cpu.max": "150000 50000"}, 3, 3),
        ({"cpu.max": "100000 100000", "other/cpu.max": "50000 100000"}, 1, 1),
    ],
)
def test_cgroup_v2_quota(cgroup, files, quota, cores):
    cgroup("0::/a/b", files)
    assert (machine.cpu_quota(), machine.cores()) == (quota, cores)


@pytest.mark.parametrize("folder", ["cpu", "cpu/docker/abc"])  # a container sees its own group as the root
@pytest.mark.parametrize(("microseconds", "cores"), [(-1, 8), (300000, 3)])
def test_cgroup_v1_quota(cgroup, folder, microseconds, cores):
    files = {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": 100000}
    cgroup("5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/abc\n0::/", files)
    assert machine.cores() == cores


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a", {"a/memory.max": "max", "memory.max": 5_000_000}),
        ("3:memory:/a", {"memory/a/memory.limit_in_bytes": 5_000_000, "memory/memory.limit_in_bytes": 2**63 - 4096}),
    ],
)
def test_memory_takes_the_tightest_limit(cgroup, membership, files):
    cgroup(membership, files)
    assert machine.memory() == 5_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_cores_follow_affinity():
    pin = "import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})"
    ask = f"{pin}; from parlab import machine; print(machine.cores())"
    assert subprocess.check_output([sys.executable, "-c", ask], text=True) == "1\n"


@pytest.mark.skipif(find_spec("mpi4py") is None, reason="needs mpi4py")
@pytest.mark.slow
def test_mpi_is_found_without_loading_it_and_its_launcher_starts_one_job():
    ask = "import sys; from parlab import machine; print(machine.mpi().launcher); assert 'mpi4py' not in sys.modules"
    launcher = subprocess.check_output([sys.executable, "-c", ask], text=True).strip()
    rank = "from mpi4py import MPI; total = MPI.COMM_WORLD.allreduce(1); MPI.COMM_WORLD.rank or print(total)"
    assert subprocess.check_output([launcher, "-n", "2", sys.executable, "-c", rank], text=True, timeout=120) == "2\n"


@pytest.mark.parametrize(
    ("child", "cause"),
    [
        (None, "mpi4py is not installed"),
        ("raise RuntimeError('cannot load MPI library')", "(RuntimeError: cannot load MPI library)"),
        ("import os; os._exit(7)", "exit status 7"),
        ("print('Open MPI v5.0.7, package: Open MPI')", "Open MPI v5.0.7 is installed, but its mpiexec was not found"),
    ],
)
def test_missing_mpi_comes_with_cause_and_remedy(monkeypatch, child, cause):
    monkeypatch.setattr(machine, "find_spec", lambda name: child)
    monkeypatch.setattr(machine, "_ASK_MPI", child)
    monkeypatch.setattr(machine.shutil, "which", lambda name, path: None)
    found = machine.mpi()
    assert found.launcher is None
    assert cause in found.description and "make setup" in found.description
