"""An answer that never ends gets a verdict, and only the answer's own time counts against it."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numba import njit, prange
from numba.extending import overload

from parlab import check, machine
from parlab.teaching.checker import exercise
from parlab.teaching.checking import watchdog
from parlab.teaching.guard import as_written


@exercise("ends", hints=[], seconds=0.2)
def _ends(answer):
    answer(np.zeros(3))
    return "1 case"


def verdict_on(function, name="ends"):
    getattr(function, "py_func", function).__name__ = name
    return check(function)


def plain_loop(x):
    while x[0] < 1:
        pass


compiled_loop = njit(plain_loop)


@njit(parallel=True)
def parallel_loop(x):
    for i in prange(3):
        while x[i] < 1:
            pass


@njit
def short_loop(x):
    for _ in range(3):
        pass


def compiled_inside(x):
    njit(plain_loop)(x)


def swallows_errors(x):
    for _ in range(2):
        try:
            plain_loop(x)
        except BaseException:
            pass


def in_threads(x):
    with ThreadPoolExecutor(2) as pool:
        pool.submit(plain_loop, x)
        pool.submit(compiled_loop, x)


def in_a_process(x):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(exec, "while True: pass").result()


@pytest.mark.parametrize(
    "answer", [plain_loop, compiled_loop, parallel_loop, compiled_inside, swallows_errors, in_threads, in_a_process]
)
def test_an_endless_loop_is_stopped_and_leaves_nothing_running(answer, monkeypatch):
    monkeypatch.setattr(watchdog, "_CLEANUP", 0.25)
    threads = threading.active_count()
    verdict = verdict_on(answer)
    assert verdict.status == "wrong" and "not finished after 0.2 s, and was stopped at line" in verdict.message
    deadline = time.monotonic() + 60  # a pool's threads end a moment after its work
    while multiprocessing.active_children() or threading.active_count() > threads:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert verdict_on(short_loop)


def test_a_compiled_loop_is_quoted():
    assert "`while x[0] < 1:`" in verdict_on(compiled_loop).message


def test_a_deadlock_is_named():
    def locks_twice(x):
        lock = threading.Lock()
        with lock, lock:
            pass

    message = verdict_on(locks_twice).message
    assert "`with lock, lock:`" in message and "deadlock" in message


@pytest.mark.slow
def test_endless_printing_is_cut_short(capsys):
    def prints(x):
        while True:
            print(x)

    assert not verdict_on(prints)
    assert 10_000 < len(capsys.readouterr().out) < 11_000


def test_a_growing_list_is_stopped_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 60e6)
    exercise("grows", hints=[], seconds=60)(_ends)

    def grows(x):
        kept = []
        while True:
            kept.append(b"x" * 100_000)
            time.sleep(0.001)

    assert "GB of memory" in verdict_on(grows, "grows").message


@pytest.mark.slow
def test_compilation_and_the_checks_own_time_do_not_count():
    @exercise("patient", hints=[], seconds=0.2)
    def _patient(answer):
        time.sleep(1)
        assert as_written(answer) is patient
        return _ends(answer)

    def stand_in(x):
        pass

    @overload(stand_in)
    def _slowly(x):
        time.sleep(1)
        return lambda x: None

    slow_to_compile = njit(lambda x: stand_in(x))

    def patient(x):
        return slow_to_compile(x)

    assert check(patient)
