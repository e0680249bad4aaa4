import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from mpi_helpers import alive, eventually
from parlab import mpi

pytestmark = pytest.mark.usefixtures("no_process_left")


def test_source_gives_output_and_values_rank_by_rank():
    source = """
import os, sys
from dataclasses import dataclass
from mpi4py import MPI

@dataclass
class Note:
    text: str

print("héllo", rank, "of", size, end="")
os.write(2, b"raw %d\\xff" % rank)
note = comm.bcast(Note(text) if rank == 0 else None)
total = MPI.COMM_WORLD.allreduce(rank)
MPI.Finalize()
note.text, total
"""
    result = mpi.run(source, ranks=3, variables={"text": "$(x) 'y'"})
    assert result.values == [("$(x) 'y'", 3)] * 3
    assert result.stdout == [f"héllo {rank} of 3" for rank in range(3)]
    assert result.stderr[2] == "raw 2\ufffd"
    assert str(result).splitlines()[1] == "[1] héllo 1 of 3"
    assert "mpi4py.MPI" not in sys.modules


def test_a_function_travels_with_what_it_uses_and_may_exit():
    offset = 5

    def total(comm, scale):
        value = comm.allreduce(scale * comm.rank) + offset
        return sys.exit(0) if comm.rank else value

    assert mpi.run(total, 2, None, variables={"scale": 10}).values == [15, None]


def test_an_exception_shows_that_ranks_traceback():
    source = "def f(x):\n    return 1 / x\nprint('before')\ncomm.Barrier()\nf(rank - 1)\ncomm.Barrier()"
    with pytest.raises(mpi.LaunchError) as caught:
        mpi.run(source, ranks=3)
    assert str(caught.value).splitlines()[:4] == [
        "Rank 1 failed.",
        "  line 5: f(rank - 1)",
        "  line 2 in f: return 1 / x",
        "ZeroDivisionError: division by zero",
    ]
    assert caught.value.stdout == ["before\n"] * 3
    assert not caught.value.timed_out


@pytest.mark.slow
def test_a_time_out_says_where_each_rank_was_and_ends_even_their_children():
    source = """import os, signal, subprocess, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), subprocess.Popen(["sleep", "100"], start_new_session=True).pid if rank == 0 else "")
if rank == 0:
    comm.recv(source=1)
if rank == 1:
    comm.recv(source=0)
if rank == 3:
    sum(range(10**14))  # never lets another thread run
"""
    with pytest.raises(mpi.LaunchError) as caught:
        mpi.run(source, ranks=4, timeout=2)
    assert caught.value.timed_out
    assert str(caught.value).splitlines()[1:5] == [
        "  Rank 0 stopped at line 5: comm.recv(source=1)",
        "  Rank 1 stopped at line 7: comm.recv(source=0)",
        "  Rank 2 had finished",
        "  Rank 3 was busy loading or running compiled code",
    ]
    pids = [int(pid) for pid in " ".join(caught.value.stdout).split()]
    assert len(pids) == 5 and not alive(pids)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("import ctypes\nrank and ctypes.string_at(0)\ncomm.Barrier()", "Rank 1 crashed.\n.*Segmentation fault"),
        ("rank and comm.Abort(2)\ncomm.Barrier()", "Rank 1 called Abort|ended without an answer"),
        (
            "import os\nrank and os.kill(os.getpid(), 9)\ncomm.Barrier()",
            "Rank 1 ended without an answer: it was killed",
        ),
        ("(x for x in [])", "of type generator, cannot be sent back"),
        ("comm", "MPI object COMM_WORLD"),
    ],
)
def test_other_failures_name_their_cause(source, cause):
    with pytest.raises(mpi.LaunchError, match=cause):
        mpi.run(source, ranks=2)
    assert "mpi4py.MPI" not in sys.modules


def test_an_abort_that_returns_still_fails_the_job():
    said = "Abort(2) on node 0 (rank 0 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 2) - process 0"
    with pytest.raises(mpi.LaunchError, match="Rank 0 called Abort"):  # as when the launcher is slow to act
        mpi.run(f"import sys; print({said!r}, file=sys.stderr)", ranks=1)


def test_a_module_that_cannot_be_imported_is_named():
    with pytest.raises(mpi.LaunchError, match="No module named 'no_such_module'"):
        mpi.run("import no_such_module", ranks=2, imports=["no_such_module"])


def test_what_cannot_travel_is_refused():
    with pytest.raises(mpi.LaunchError, match="cannot be copied.*lock"):
        mpi.run("pass", ranks=1, variables={"lock": threading.Lock()})


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"source": 3}, TypeError, "source"),
        ({"ranks": 0}, ValueError, "ranks"),
        ({"ranks": 2.5}, TypeError, "ranks"),
        ({"ranks": 10_000}, ValueError, "ranks"),
        ({"timeout": 0}, ValueError, "timeout"),
        ({"variables": [1]}, TypeError, "variables"),
        ({"imports": "numpy"}, TypeError, "imports"),
    ],
)
def test_bad_arguments(arguments, error, cause):
    with pytest.raises(error, match=cause):
        mpi.run(**{"source": "pass", **arguments})


@pytest.mark.parametrize(
    ("ending", "wait"),
    [(signal.SIGINT, "comm.recv()"), (signal.SIGKILL, "comm.recv()"), (signal.SIGKILL, "ctypes.PyDLL(None).sleep(99)")],
    ids=["interrupted", "killed", "killed while the ranks hold the GIL"],
)
@pytest.mark.slow
def test_ranks_end_with_their_caller(tmp_path, ending, wait):
    source = "import ctypes, os, pathlib; pathlib.Path(f'{os.getpid()}.pid').touch(); " + wait
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from parlab import mpi; mpi.run({source!r}, ranks=2)"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stderr=subprocess.DEVNULL) as caller:
        try:
            eventually(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
            family = psutil.Process(caller.pid).children(recursive=True)
            folder = family[0].cmdline()[-1]
            assert len(family) >= 3 and os.path.isdir(folder)
        finally:
            caller.send_signal(ending)
    eventually(lambda: not alive([process.pid for process in family]) and not os.path.exists(folder))
