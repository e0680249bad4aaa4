"""Our programs across four hosts, which tools/hosts.py makes as network namespaces."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import hosts
import record
from mpi_helpers import alive, eventually
from parlab import lda, mpi, recorded
from parlab.corpus import load
from parlab.mpi.collectives import ALLREDUCES
from parlab.mpi.job import Job
from parlab.mpi.traffic import Counted
from recordings import lda_on_a_cluster, mpi_collectives, on_hosts

slow = pytest.mark.slow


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
