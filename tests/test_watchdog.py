"""An answer that never ends gets a verdict, and only the answer's own time counts against it."""

import multiprocessing
import queue
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numba import njit, prange
from numba.extending import overload

from parlab import check, machine
from parlab.teaching.checker import exercise
from parlab.teaching.checking import watchdog
from parlab.teaching.guard import as_written
from parlab.teaching.threads import on_cores
from parlab.teaching.threads.checking import interleavings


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


def through_the_module(x):
    numba.jit(plain_loop)(x)


def leaves_a_thread_waiting(x):
    threading.Thread(target=lambda: queue.Queue().get()).start()
    plain_loop(x)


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
    "answer",
    [plain_loop, compiled_loop, parallel_loop, compiled_inside, swallows_errors, in_threads, in_a_process]
    + [pytest.param(answer, marks=pytest.mark.slow) for answer in (through_the_module, leaves_a_thread_waiting)],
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


@exercise("patient_threads", hints=[], seconds=600)
def _patient_threads(answer):
    answer(BEGUN) if answer.plainly else list(interleavings(lambda: answer(BEGUN), {}))


BEGUN = np.zeros(1)


def mark_and_spin(begun):
    while True:
        begun[0] = 1


def on_a_pool(loop):
    def answer(begun):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(loop, [begun] * 50))

    return answer


@pytest.mark.slow
@pytest.mark.parametrize("how", ["check", "forced orders", "on_cores"])
@pytest.mark.parametrize(
    "answer", [on_a_pool(mark_and_spin), on_a_pool(njit(mark_and_spin)), lambda begun: njit(mark_and_spin)(begun)]
)
def test_one_interrupt_stops_every_worker_with_one_line(how, answer):
    def press_stop():
        while not BEGUN[0]:
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    BEGUN[0], answer.plainly = 0, how == "check"
    (finger := threading.Thread(target=press_stop)).start()
    with pytest.raises(KeyboardInterrupt) as stopped:
        on_cores(lambda: answer(BEGUN), 2) if how == "on_cores" else verdict_on(answer, "patient_threads")
    finger.join()
    (line,) = stopped.value._render_traceback_()
    assert "stopped" in line and "restart" not in line
    BEGUN[0] = 0
    time.sleep(0.1)
    assert not BEGUN[0]


@pytest.mark.slow
def test_an_answer_keeps_its_options_and_its_globals():
    @exercise("own_ways", hints=[])
    def _own_ways(answer):
        assert answer(1.0) == as_written(answer)(1.0) == np.inf
        return "1 case"

    divide = njit("float64(float64)", error_model="numpy")(lambda x: x / 0)

    def own_ways(x):
        global KEPT
        KEPT = divide(x)
        return KEPT

    assert check(own_ways) and globals()["KEPT"] == np.inf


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
    assert 20 < len(capsys.readouterr().out.splitlines()) < 30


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
