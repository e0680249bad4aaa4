"""The model of many cores, the scheduler under it, and the samplers that lessons 03 and 04 build."""

import hashlib
import multiprocessing
import select
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, Queue, SimpleQueue

import numba
import numpy as np
import pytest
from numba import njit, prange

from lda_helpers import assert_tables_match_topics
from parlab.corpus import Corpus
from parlab.teaching.shared import samplers
from parlab.teaching.threads import cores, linux, meter, model, on_cores
from parlab.teaching.threads.cores import FREE, HELD, Stretch
from parlab.teaching.threads.scheduler import CannotFollow, Deadlock


@pytest.fixture
def spend(monkeypatch):
    """Make the model count only the seconds that a program says it spends, so that its times are exact."""
    spent = []
    monkeypatch.setattr(meter.Meter, "stop", lambda *_: [spent.pop(0) for _ in spent[:]])
    for name in "WAKE_UP", "START", "HAND_OVER":
        monkeypatch.setattr(cores, name, 0.0)
    return lambda seconds, kind=FREE: spent.append(Stretch(kind, seconds))


def in_threads(work, items):
    threads = [threading.Thread(target=work, args=(item,)) for item in items]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


# Schedules


@pytest.mark.parametrize("seed", range(5))
def test_with_barriers_the_span_is_the_sum_of_each_rounds_longest_task(spend, seed):
    rng = np.random.default_rng(seed)
    times = rng.integers(1, 20, rng.integers(1, 6, 2))  # by worker and round

    def program():
        barrier = threading.Barrier(len(times), action=lambda: spend(2))
        in_threads(lambda row: [(spend(seconds), barrier.wait()) for seconds in row], times)
        spend(3)

    run, serial = on_cores(program, 8, repeats=1), 2 * times.shape[1] + 3
    assert (run.work, run.span) == (times.sum() + serial, times.max(axis=0).sum() + serial)
    assert run.seconds == pytest.approx(run.span)


@pytest.mark.parametrize("seed", range(10))
def test_no_schedule_beats_amdahl_the_gil_or_the_cores_and_none_idles(spend, seed):
    rng = np.random.default_rng(seed)
    n_cores, serial, tasks = rng.integers(1, 6), rng.integers(20), rng.integers(1, 9, (rng.integers(1, 12), 2))
    tasks[:, 1] *= seed % 2

    def program():
        spend(serial)
        in_threads(lambda task: (spend(task[0]), spend(task[1], HELD)), tasks)

    run = model.timed_once(program, n_cores)
    floor = serial + max(tasks.sum() / n_cores, tasks[:, 1].sum(), tasks.sum(axis=1).max())
    assert floor - 1e-9 <= run.seconds <= serial + tasks.sum() / n_cores + tasks[:, 1].sum() + tasks.max() + 1e-9
    assert (run.work, run.gil) == (serial + tasks.sum(), tasks[:, 1].sum())


def test_a_pool_gives_each_task_to_the_thread_that_is_free_first(spend):
    def program():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(spend, [5, 1, 1, 1, 4]))

    run = on_cores(program, 2, repeats=1)
    assert (run.work, run.seconds, run.limit) == (12, 7, "span")


def test_an_older_pool_is_modelled_and_still_works_afterwards(spend):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(abs, [-1, -2])) == [1, 2]
        assert on_cores(lambda: list(pool.map(spend, [3] * 8)), 4, repeats=1).seconds == 6
        assert pool.submit(abs, -3).result(timeout=60) == 3


@pytest.mark.parametrize("lock", [threading.Lock(), threading.RLock(), threading.Semaphore(), multiprocessing.Lock()])
def test_a_lock_and_too_few_cores_each_cap_the_speed_up(spend, lock):
    def work(_):
        spend(3)
        with lock:
            spend(1)

    assert model.timed_once(lambda: in_threads(work, range(8)), 8).seconds == 11
    on_one = model.timed_once(lambda: in_threads(work, range(8)), 1)
    assert (on_one.seconds, on_one.limit) == (pytest.approx(32), "cores")


def test_the_steps_of_the_model_grow_linearly_with_the_threads_on_a_lock(spend, monkeypatch):
    steps, choose, lock = [], model._Timer.choose, threading.Lock()
    monkeypatch.setattr(model._Timer, "choose", lambda self: steps.append(1) or choose(self))

    def count(threads):
        steps.clear()
        model.timed_once(lambda: in_threads(lambda _: [lock.acquire(), spend(1), lock.release()], range(threads)), 8)
        return len(steps)

    assert count(100) < 11 * count(10)


def test_threads_that_need_the_gil_first_queue_for_it(spend):
    run = model.timed_once(lambda: in_threads(lambda _: (spend(1, HELD), spend(1)), range(4)), 4)
    assert (run.seconds, run.span, run.limit) == (5, 2, "GIL")


def test_sleeping_is_span_but_not_work(spend):
    run = model.timed_once(lambda: in_threads(lambda _: (spend(1), time.sleep(100)), range(4)), 4)
    assert (run.work, run.span, run.seconds) == (4, 101, 101)
    assert "the speed-up is 4.0" in str(run)


@pytest.mark.parametrize("make", [Queue, SimpleQueue])
@pytest.mark.parametrize(("timeout", "seconds"), [(2, 6), (9, 8)])
def test_a_time_out_expires_on_the_modelled_clock(spend, make, timeout, seconds):
    def program(box):
        threading.Thread(target=lambda: (spend(4), box.put(1))).start()
        try:
            box.get(timeout=timeout)
        except Empty:
            pass
        spend(4)

    assert model.timed_once(lambda: program(make()), 2).seconds == pytest.approx(seconds, abs=0.9)


@pytest.mark.slow
def test_prange_is_cut_into_the_chunks_of_the_larger_machine(spend, monkeypatch):
    now = np.zeros(1)
    monkeypatch.setattr("parlab.teaching.threads.parallel_loops.thread_clock", now.item)
    monkeypatch.setattr(cores, "FORK_JOIN", 0.0)

    @njit(parallel=True)
    def triangle(now):
        total = 0
        for i in prange(48):
            now[0] += i
            total += i
        return total, numba.get_num_threads()

    results, threads = [], numba.get_num_threads()
    run = model.timed_once(lambda: results.append(triangle(now)), 24)
    assert results == [(sum(range(48)), 24)] and (run.work, run.seconds) == (sum(range(48)), 46 + 47)
    assert numba.get_num_threads() == threads


# What the probe measures. These shares are near 0 or 1, however busy the machine is.

NUMBERS = np.random.default_rng(0).random(300_000)
LIST = NUMBERS[:40_000].tolist()
needs_linux = pytest.mark.skipif(not linux.counts_sleeps(), reason="needs Linux's count of context switches")


@needs_linux
@pytest.mark.parametrize(
    ("task", "holds"),
    [
        (lambda: sorted(LIST), True),
        (lambda: sum(x * x for x in LIST * 4), True),
        (lambda: [np.sort(NUMBERS) for _ in range(5)], False),
        (lambda: hashlib.pbkdf2_hmac("sha256", b"a", b"b", 50_000), False),
    ],
)
def test_the_holder_of_the_gil_is_measured(task, holds):
    runs = [model.timed_once(lambda: in_threads(lambda _: task(), range(2)), 2) for _ in range(3)]
    assert (np.median([run.gil / run.work for run in runs]) > 0.5) == holds


@needs_linux
def test_a_wait_for_the_outside_takes_time():
    assert model.timed_once(lambda: select.select([], [], [], 0.2), 2).seconds > 0.05


# Faults


def test_errors_and_deadlocks_reach_the_caller_and_leave_no_thread_behind():
    before, methods = set(threading.enumerate()), dict(vars(type(threading.Lock())))
    with pytest.raises(ZeroDivisionError):
        on_cores(lambda: in_threads(lambda n: 1 / n, [1, 0]), 2)
    with pytest.raises(Deadlock, match="2 at `.*Queue"):
        on_cores(lambda: in_threads(lambda _: Queue().get(), [1, 2]), 2)
    assert set(threading.enumerate()) <= before
    assert vars(type(threading.Lock())) == methods


def test_what_cannot_be_followed_is_named():
    with pytest.raises(ValueError, match="processes"):
        on_cores(lambda: subprocess.run([sys.executable, "-c", ""]), 2)
    with pytest.raises(CannotFollow, match="queue.Queue"):
        on_cores(lambda: multiprocessing.Queue().get(), 2)
    go, done = threading.Event(), threading.Event()
    (older := threading.Thread(target=lambda: (go.wait(), done.set()))).start()
    with pytest.raises(CannotFollow, match="older thread"):
        on_cores(done.wait, 2)
    go.set()
    older.join()


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="lambda"):
        on_cores(3, 2)
    with pytest.raises(ValueError, match="cores"):
        on_cores(int, 0)


@pytest.mark.parametrize("workers", [1, 3, 12])
@pytest.mark.parametrize("make_step", [samplers.adlda_step, samplers.pcgs_step])
def test_the_samplers_keep_true_counts_and_repeat_exactly_under_the_model_too(make_step, workers):
    corpus = Corpus.from_counts(np.random.default_rng(0).poisson(0.5, (9, 40)))
    first, again = samplers.Chain(corpus, 3), samplers.Chain(corpus, 3)
    start = first.model().log_likelihood()
    step, twin = make_step(first, workers), make_step(again, workers)
    for sweep in range(20):
        step()
        twin() if sweep < 18 else model.timed_once(twin, workers)
    assert np.array_equal(first.topics, again.topics)
    assert_tables_match_topics(corpus, first.model())
    assert first.model().log_likelihood() > start
