"""The model of many cores, the scheduler under it, and the samplers that lessons 03 and 04 build."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import numpy as np
import pytest
from numba import njit

from lda_helpers import assert_tables_match_topics
from parlab.corpus import Corpus
from parlab.teaching.shared import samplers
from parlab.teaching.threads import model, on_cores
from parlab.teaching.threads.scheduler import Deadlock


@pytest.fixture
def now(monkeypatch):
    """Make the model's clock one that moves only when `now[0]` does, so that its times are exact."""
    now = np.zeros(1)
    monkeypatch.setattr(model, "_clock", now.item)
    monkeypatch.setattr(model._Timer, "wake_up_seconds", 0.0)
    return now


@pytest.fixture
def spend(now):
    return lambda seconds: np.add(now, seconds, out=now)


def in_threads(work, items):
    threads = [threading.Thread(target=work, args=(item,)) for item in items]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@pytest.mark.parametrize("seed", range(5))
def test_with_barriers_the_span_is_the_sum_of_each_rounds_longest_task(spend, seed):
    rng = np.random.default_rng(seed)
    times = rng.integers(1, 20, rng.integers(1, 6, 2))  # by worker and round

    def program():
        barrier = threading.Barrier(len(times), action=lambda: spend(2))
        in_threads(lambda row: [(spend(seconds), barrier.wait()) for seconds in row], times)
        spend(3)

    run, serial = on_cores(program, 8), 2 * times.shape[1] + 3
    assert (run.work, run.span) == (times.sum() + serial, times.max(axis=0).sum() + serial)


def test_a_pool_gives_each_task_to_the_thread_that_is_free_first(spend):
    def program():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(spend, [5, 1, 1, 1, 4]))

    run = on_cores(program, 2)
    assert (run.work, run.span, run.limit) == (12, 7, "span")


def test_a_lock_and_too_few_cores_each_cap_the_speed_up(spend):
    def program():
        lock = threading.Lock()

        def work(_):
            spend(3)
            with lock:
                spend(1)

        in_threads(work, range(8))

    assert on_cores(program, 8).seconds == 11
    assert (on_cores(program, 2).speed_up, on_cores(program, 2).limit) == (2, "cores")


def test_sleeping_is_span_but_not_work(spend):
    run = on_cores(lambda: in_threads(lambda _: (spend(1), time.sleep(100)), range(4)), 4)
    assert (run.work, run.span) == (4, 101)


def tick(now):
    for _ in range(1000):
        now[0] += 1e-6


@pytest.mark.parametrize(("function", "held"), [(tick, 1), (njit(tick), 1), (njit(nogil=True)(tick), 0)])
def test_code_that_holds_the_gil_gains_nothing(now, function, held):
    run = on_cores(lambda: in_threads(lambda _: function(now), range(4)), 4)
    assert (run.work, run.gil) == pytest.approx((4e-3, held * 4e-3), abs=1e-9)


def test_errors_and_deadlocks_reach_the_caller_and_leave_no_thread_behind():
    before, lock_type = set(threading.enumerate()), type(threading.Lock())
    with pytest.raises(ZeroDivisionError):
        on_cores(lambda: in_threads(lambda n: 1 / n, [1, 0]), 2)
    with pytest.raises(Deadlock, match="2 at `.*Queue"):
        on_cores(lambda: in_threads(lambda _: Queue().get(), [1, 2]), 2)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    assert type(threading.Lock()) is lock_type


POOL = ThreadPoolExecutor()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="`POOL` is a ThreadPoolExecutor from outside"):
        on_cores(lambda: POOL.submit(int).result(), 2)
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
