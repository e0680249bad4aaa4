"""Our programs across four hosts, which tools/hosts.py makes as network namespaces."""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import chain

import numpy as np
import pytest

import hosts
import record
from mpi_helpers import alive, eventually, send_by_value
from parlab import lda, mpi, recorded
from parlab.corpus import load
from parlab.mpi._algorithms import rounds_of
from parlab.mpi.collectives import ALLREDUCES
from parlab.mpi.job import Job
from parlab.mpi.traffic import Counted
from recordings import lda_on_a_cluster, mpi_collectives, on_hosts

slow = pytest.mark.slow
MPI = partial(import_module, "mpi4py.MPI")  # for the ranks alone to call
send_by_value(__name__)


@pytest.fixture
def possible():
    if lacking := hosts.lacks():
        pytest.skip(f"needs {lacking}")


@pytest.fixture
def four(possible):
    with hosts.hosts(4, 400) as made:
        yield made
    assert not exist(made.names) and not os.path.exists(made.mpiexec)
    assert os.environ.get("PARLAB_MPIEXEC") != made.mpiexec


def exist(names):
    listed = subprocess.run(["ip", "netns", "list"], capture_output=True, text=True, check=True).stdout
    return [name for name in names if name in listed.split()]


@slow
def test_the_allreduces_are_right_and_the_links_carry_what_we_count(four):
    def add(comm, name):
        counted = Counted(comm)
        total = ALLREDUCES[name](counted, np.random.default_rng(comm.rank).integers(1000, size=250_001))
        return total, counted.log.bytes_sent

    expected = sum(np.random.default_rng(rank).integers(1000, size=250_001) for rank in range(4))
    with Job(4) as job:
        assert len(set(job.call(lambda comm: os.readlink("/proc/self/ns/net")))) == 4
        for name in ALLREDUCES:
            before = four.bytes_sent()
            totals, counted = zip(*job.call(add, name, timeout=120))
            assert all(np.array_equal(total, expected) for total in totals)
            # A link also carries headers, and acknowledgements of what its host receives.
            overhead = np.subtract(four.bytes_sent(), before) / counted - 1
            assert np.all((0 < overhead) & (overhead < 0.12)), (name, overhead)


def bytes_to_each_host(comm):
    """Return what this rank's TCP connections have sent, as the kernel counts it."""
    sent = np.zeros(comm.size)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if not os.path.realpath(f"/proc/self/fd/{descriptor}").count("socket:"):
            continue
        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
            info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
            handed_over, repeated = struct.unpack_from("QQ", info, 200)
            sent[int(connection.getpeername()[0].split(".")[-1]) - 1] += handed_over - repeated
    return sent


def every_collective(comm, count):
    """Return (name, modelled call, bytes really sent to each host) for each, with `count` numbers for each rank."""
    piece, whole, out = np.ones(count), np.ones(count * comm.size), np.ones(count * comm.size)
    arguments = dict.fromkeys(["Scatter", "Scatterv"], (whole, piece, 2)) | {"Bcast": (whole, 2)}
    arguments |= dict.fromkeys(["Gather", "Gatherv"], (piece, out, 2)) | {"Reduce_scatter_block": (whole, piece)}
    arguments |= dict.fromkeys(["Allgather", "Allgatherv"], (piece, out)) | {"Reduce": (whole, out, MPI().SUM, 1)}
    arguments |= dict.fromkeys(["Allreduce", "Iallreduce", "Alltoall", "Alltoallv", "Scan", "Exscan"], (whole, out))
    arguments |= dict.fromkeys(["bcast", "gather", "allgather", "allreduce", "scan"], (piece,))
    arguments |= dict.fromkeys(["scatter", "alltoall"], ([piece] * comm.size,)) | {"reduce": (piece, MPI().SUM, 2)}
    results, counted = [], Counted(comm)
    for name, given in arguments.items():
        comm.Barrier()
        before = bytes_to_each_host(comm)
        request = getattr(counted, name)(*given)
        name.startswith("I") and request.Wait()
        comm.Barrier()
        results.append((name, counted.log.collectives[-1], bytes_to_each_host(comm) - before))
    return results


@slow
@pytest.mark.parametrize("ranks", [6, 8])
def test_the_replays_collectives_send_what_mpich_sends_between_each_pair_of_hosts(possible, ranks):
    with hosts.hosts(ranks, 10_000), Job(ranks) as job:
        job.call(every_collective, 1, timeout=120)  # makes the connections
        for count in 24, 12_000:
            for results in zip(*job.call(every_collective, count, timeout=120)):
                (name, *_), calls, sent = zip(*results)
                modelled = np.zeros((ranks, ranks))
                for source, dest, nbytes in chain(*rounds_of(calls)):
                    modelled[source, dest] += nbytes * (source != dest)
                headers = np.array(sent) - modelled
                assert np.all((-16 <= headers) & (headers <= 200 + 0.02 * modelled)), (name, count, headers.round())


@slow
@pytest.mark.parametrize("method", ["adlda", "hdlda"])
def test_lda_across_hosts_is_the_chain_of_one_machine(possible, method):
    corpus = load("sotu").subset(slice(400))

    def fit():
        return lda.fit(corpus, 8, method, workers=4, cluster="mpi", sweeps=5, seed=1, progress=False)

    with hosts.hosts(4, 400) as made:
        across = fit()
        assert min(made.bytes_sent()) > 5 * across.word_topic.size * 4
    here = fit()
    assert np.array_equal(across.topics, here.topics) and np.array_equal(across.word_topic, here.word_topic)
    assert np.array_equal(across.word_topic.sum(axis=1), np.bincount(corpus.word_ids, minlength=corpus.n_words))


@slow
def test_a_rank_that_has_finished_still_delivers_what_it_sent(possible):
    def gather(comm):
        comm.Split(0).Gather(np.ones(9375), whole := np.zeros(8 * 9375))
        return whole.sum()

    with hosts.hosts(8, 25), Job(8) as job:
        assert job.call(gather, timeout=20)[0] == 8 * 9375


@slow
def test_a_host_that_dies_ends_the_job_with_a_message(four):
    def pull_the_plug():
        for pid in four.processes(2):
            os.kill(pid, signal.SIGKILL)

    with Job(4) as job:
        pids = [pid for host in range(4) for pid in four.processes(host)]
        threading.Timer(0.5, pull_the_plug).start()
        with pytest.raises(mpi.LaunchError, match="ended without an answer: it was killed"):
            job.call(lambda comm: comm.recv(), timeout=120)
    assert len(pids) >= 8
    eventually(lambda: not alive(pids))


@slow
def test_the_hosts_go_even_if_their_maker_is_killed(possible):
    program = (
        "import hosts, subprocess, time\nwith hosts.hosts(2, 10) as made:\n"
        "    sleeper = subprocess.Popen(['ip', 'netns', 'exec', made.names[1], 'sh', '-c', 'echo; exec sleep 99'],\n"
        "                               stdout=subprocess.PIPE)\n"
        "    sleeper.stdout.readline()\n"
        "    print(sleeper.pid, *made.names, flush=True)\n    time.sleep(99)"
    )
    folder = os.path.dirname(hosts.__file__)
    with subprocess.Popen([sys.executable, "-c", program], cwd=folder, stdout=subprocess.PIPE, text=True) as maker:
        try:
            sleeper, *names = maker.stdout.readline().split()
            assert exist(names) == names
        finally:
            maker.kill()
    eventually(lambda: not exist(names) and not alive([int(sleeper)]))


@slow
def test_the_experiments_give_rows_like_their_recordings(possible, monkeypatch):
    monkeypatch.setattr(on_hosts, "MEGABITS", [400])
    for name, measure in {
        "broadcast_network": lambda ranks: mpi_collectives.broadcasts(ranks, nbytes=200_000),
        "lda_network": lambda ranks: lda_on_a_cluster.sweeps(ranks, copies=1),
    }.items():
        assert on_hosts.at_each_speed(measure, [2])[0].keys() == recorded.load(name).rows[0].keys()


def test_without_root_nothing_is_recorded(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    for name in "lab_mpi_network", "broadcast_network", "allreduce_network", "lda_network":
        monkeypatch.setattr("sys.argv", ["record.py", name, "--into", str(tmp_path)])
        with pytest.raises(SystemExit, match="needs root"):
            record.main()


@pytest.mark.parametrize(("count", "megabits", "cause"), [(0, 100, "hosts"), (17, 100, "hosts"), (2, 0, "megabits")])
def test_impossible_networks_are_refused(count, megabits, cause):
    with pytest.raises(ValueError, match=cause), hosts.hosts(count, megabits):
        pass
