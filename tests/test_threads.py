"""The model of many cores, the scheduler under it, and the samplers that lessons 03 and 04 build."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import numpy as np
import pytest
from numba import njit

from parlab.corpus import Corpus
from parlab.lda.sampler import count_table
from parlab.teaching.shared import samplers
from parlab.teaching.threads import model, on_cores
from parlab.teaching.threads.scheduler import Deadlock


@pytest.fixture
def spend(monkeypatch):
    """Make the model's clock one that only `spend(seconds)` moves, so that its times are exact."""
    now = [0.0]
    monkeypatch.setattr(model, "_clock", lambda: now[0])
    monkeypatch.setattr(model._Timer, "wake_up_seconds", 0.0)
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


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


def count_up(n):
    total = 0.0
    for i in range(n):
        total += i**0.5
    return total


@pytest.mark.parametrize(
    ("function", "n", "held"),
    [(count_up, 20_000, True), (njit(count_up), 10**6, True), (njit(nogil=True)(count_up), 10**6, False)],
)
def test_code_that_holds_the_gil_gains_nothing(function, n, held):
    run = on_cores(lambda: in_threads(function, [n] * 4), 4)
    assert (run.gil > run.work / 2) == held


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
@pytest.mark.parametrize("method", ["adlda", "pcgs"])
def test_the_samplers_keep_true_counts_and_repeat_exactly(method, workers):
    corpus, scores = Corpus.from_counts(np.random.default_rng(0).poisson(0.5, (9, 40))), []
    first = samplers.train(
        corpus, 3, method, workers, 20, callback=lambda _, state: scores.append(state.log_likelihood())
    )
    assert np.array_equal(first.topics, samplers.train(corpus, 3, method, workers, 20).topics)
    assert np.array_equal(first.word_topic, count_table(corpus.word_ids, first.topics, corpus.n_words, 3))
    assert np.array_equal(first.doc_topic, count_table(corpus.doc_ids, first.topics, corpus.n_docs, 3))
    assert len(scores) == 20 and scores[-1] > scores[0]
