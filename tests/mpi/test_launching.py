import os
import random
import sys
import time
from ipaddress import ip_address

import numpy as np
import psutil
import pytest

from parlab import machine, mpi
from parlab.mpi import _launcher, _processes
from parlab.mpi.job import Job, rank_state


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def test_a_job_keeps_state_and_takes_arguments_for_each_rank(job):
    job.call(lambda comm, share: rank_state().update(share=share), each=[(3,), (4,), (5,)])
    assert job.call(lambda comm, weight: comm.allreduce(weight * rank_state()["share"]), 10) == [120] * 3
    assert job.call(lambda comm, a, b: (comm.rank, a, b), "all", each=[("x",), ("y",)]) == [
        (0, "all", "x"),
        (1, "all", "y"),
    ]
    with pytest.raises(ValueError, match="each"):
        job.call(print, each=[()] * 4)
    assert job.call(lambda comm, data: data, bytes(5_000_000)) == [bytes(5_000_000)] * 3


def test_ranks_share_no_state_with_each_other_or_with_an_earlier_run():
    def draw_and_mark(comm):
        marked, np.mark = hasattr(np, "mark"), True
        return marked, (os.getpid(), random.random(), np.random.random())

    runs = [mpi.run(draw_and_mark, 2, imports=["numpy.random"]) for _ in range(2)]
    marks, draws = zip(*(value for run in runs for value in run.values))
    assert not any(marks) and len(set(np.ravel(draws))) == 12


def test_ranks_also_start_straight_from_the_launcher(monkeypatch, tmp_path, no_process_left):
    launcher, library = _launcher.installed()
    wrapper = script(tmp_path / "mpiexec", f'exec {launcher} "$@"')
    monkeypatch.setattr(_launcher, "installed", lambda: (wrapper, library))
    assert mpi.run("comm.allreduce(rank)", 2, imports=["json"]).values == [1, 1]


def test_a_waiting_rank_sleeps_when_the_cores_are_too_few(monkeypatch):
    def wait_for_rank_0(comm):
        start = time.process_time()
        if comm.rank == 0:
            time.sleep(0.5)
        comm.Barrier()
        return time.process_time() - start

    monkeypatch.setattr(machine, "cores", lambda: 1)
    spun = mpi.run(wait_for_rank_0, 2).values[1]
    assert spun < 0.25 or not _launcher.installed()[0].endswith("gforker")  # Open MPI only yields its turn


def test_ranks_have_one_thread_each(job):
    assert job.call(lambda comm: os.environ["OPENBLAS_NUM_THREADS"] + os.environ["NUMBA_NUM_THREADS"]) == ["11"] * 3


def test_ranks_open_no_port_beyond_loopback(job):
    def listening(pid):
        return {c.laddr for c in psutil.Process(pid).net_connections() if c.status == psutil.CONN_LISTEN}

    launcher = psutil.Process(job._processes.launcher.pid)
    launchers = listening(launcher.pid)
    ranks = set().union(*map(listening, job.call(lambda comm: os.getpid())))
    family = launchers.union(*(listening(process.pid) for process in launcher.children(recursive=True)))
    ours = family if _launcher.installed()[0].endswith("gforker") else ranks - launchers
    assert [address for address in ours if not ip_address(address.ip).is_loopback] == []
    assert job._processes.folder.stat().st_mode & 0o077 == 0


def test_a_failed_or_forgotten_job_is_stopped(no_process_left):
    job = Job(1)
    with pytest.raises(mpi.LaunchError, match="ZeroDivisionError"):
        job.call(lambda comm: 1 / 0)
    with pytest.raises(mpi.LaunchError, match="have been stopped"):
        job.call(print)
    job.close()
    folder = Job(1)._processes.folder
    assert not folder.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm")
def test_killed_ranks_leave_no_shared_memory():
    job = Job(2)
    mapped = job.call(lambda comm: [region.path for region in psutil.Process().memory_maps()])
    segments = {path for paths in mapped for path in paths if path.startswith("/dev/shm/")}
    with pytest.raises(mpi.LaunchError, match="timed out"):
        job.call(lambda comm: comm.recv(), timeout=0.1)
    assert segments and not any(map(os.path.exists, segments))


@pytest.mark.parametrize(
    ("library", "polite"),
    [("MPICH 5", "MPIR_CVAR_CH4_PROGRESS_THROTTLE"), ("Open MPI v4", "OMPI_MCA_mpi_yield_when_idle")],
)
def test_environment(monkeypatch, library, polite):
    monkeypatch.setattr(_launcher, "installed", lambda: ("mpiexec", library))
    monkeypatch.setattr(machine, "cores", lambda: 2)
    monkeypatch.setenv("PMI_RANK", "7")
    monkeypatch.delenv(polite, raising=False)
    assert not {polite, "PMI_RANK"} & set(_launcher.environment(2))
    assert _launcher.environment(3)[polite] == "1"
    monkeypatch.setenv(polite, "0")
    assert _launcher.environment(3)[polite] == "0"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("echo no slots >&2; exit 1", "did not start 2 ranks. It said:\nno slots"),
        # As a foreign launcher does, this starts a process that finds no job to join.
        ('while [ "$1" != -n ]; do shift; done; shift 2; exec "$@"', "does not match mpi4py"),
    ],
)
def test_a_launcher_that_does_not_work_is_named(monkeypatch, tmp_path, no_process_left, body, cause):
    found = script(tmp_path / "mpiexec", body), _launcher.installed()[1]
    monkeypatch.setattr(_launcher, "installed", lambda: found)
    with pytest.raises(mpi.LaunchError, match=cause):
        mpi.run("pass", ranks=2)


def test_the_launcher_of_another_mpi_is_passed_over(monkeypatch, tmp_path):
    for name, version in ("other", "HYDRA build details"), ("own", "mpiexec (OpenRTE) 4.1.6"):
        (tmp_path / name).mkdir()
        script(tmp_path / name / "mpiexec", f"echo '{version}'")
    monkeypatch.setattr(machine, "_ASK_MPI", "print('Open MPI v4.1.6, package: Open MPI')")
    monkeypatch.setattr(machine.sysconfig, "get_path", lambda name: str(tmp_path / "other"))
    monkeypatch.delenv("PARLAB_MPIEXEC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "own"))
    assert machine.mpi().launcher == str(tmp_path / "own/mpiexec")
    for chosen, cause in ("other/mpiexec", "belongs to another MPI"), ("missing", "not a program"):
        monkeypatch.setenv("PARLAB_MPIEXEC", str(tmp_path / chosen))
        found = machine.mpi()
        assert found.launcher is None and cause in found.description


def test_ranks_that_cannot_fit_in_memory_are_not_started(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 10**9)
    with pytest.raises(mpi.LaunchError, match="200 ranks would not fit"):
        mpi.run("pass", ranks=200)


def test_runaway_output_keeps_both_ends(monkeypatch, job):
    monkeypatch.setattr(_processes, "_OUTPUT_BYTES", 8)
    job.call(lambda comm: sys.stdout.write("head" + "x" * 1000 + "tail"))
    assert job.output()[0] == "head\n... 1,000 bytes left out ...\ntail"


def test_a_lone_rank_of_a_larger_launch_is_refused():
    def refusals(comm):
        import os

        from mpi4py import MPI

        from parlab.mpi._launcher import refuse_a_lone_rank

        def refusal(comm, **environment):
            os.environ = environment  # noqa: B003
            try:
                return refuse_a_lone_rank(comm)
            except RuntimeError as error:
                return str(error).partition(" started")[0]

        step = {"SLURM_NTASKS": "4", "SLURM_STEP_NUM_TASKS": "4"}
        as_launched = refusal(comm, **os.environ)
        wrong = [refusal(comm, **step), refusal(comm, OMPI_COMM_WORLD_SIZE="2"), refusal(comm, PMI_SIZE="2")]
        alone = [refusal(MPI.COMM_SELF, **step), refusal(comm.Split(0), **step)]
        return wrong, [as_launched, *alone, refusal(comm, SLURM_NTASKS="4"), refusal(comm, PMI_SIZE="1", **step)]

    ((wrong, fine),) = mpi.run(refusals, 1).values
    assert wrong == ["Slurm's `srun`", "Open MPI's `mpiexec`", "`mpiexec` or `srun`"] and fine == [None] * 5
