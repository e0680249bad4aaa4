"""Stop an answer that never ends, or that the user interrupts, with all its workers, and leave the kernel alive.

Checks start threads, OpenMP, MPI ranks and CUDA, so they cannot be forked, and a fresh process would be slow and
lack the notebook's names. Instead a thread looks at the stacks a few times a second. Python code is stopped by an
exception sent to its thread, and compiled code by a flag that guard.py makes each of its loops read.
"""

import ctypes
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from multiprocessing import active_children
from time import sleep
from traceback import walk_stack
from types import CodeType, FrameType
from typing import TypeVar

import psutil

from parlab import machine
from parlab._interrupts import Interrupted
from parlab.teaching.checking.explain import place
from parlab.teaching.checking.reach import in_learners_code

Result = TypeVar("Result")

# Shared with compiled code. Each time round, a loop writes its place in `loops` to `last_loop`, and reads `stop`.
loops: list[tuple[str, int]] = [("", 0)]
last_loop, stop = ctypes.c_int64(0), ctypes.c_int64(0)

_TICK = 0.25  # seconds between looks
_CLEANUP = 2  # seconds that stopped code gets for its `finally` blocks
_PREPARING = "_compile_for_args", "_find_and_load"  # Numba's compiler and Python's importer
_SIGNAL = getattr(signal, "SIGUSR2", None)  # only a signal ends a wait for a lock
_LOOPS = "Likely cause: a loop that never ends. Does each time round change what the loop's condition tests?"
_WAITS = "Likely cause: a deadlock. It waits for a lock, a barrier, a queue or a thread that never lets it go on."


class Stopped(SystemExit):
    """Raised in an answer's threads. A SystemExit passes `except Exception`, and ends a thread without a traceback."""


class OverLimit(Exception):
    """The answer took too much time or memory."""


def end_threads(remaining: Callable[[], Collection[int]]) -> None:
    """Stop threads until none remains, or until it is plain that the rest cannot be stopped."""
    before, start = stop.value, time.monotonic()
    try:
        while remaining() and (waited := time.monotonic() - start) < _CLEANUP:
            stop.value = 1
            sleep(min(0.05, 0.001 + waited))
            for thread in remaining() if waited > 0.05 else ():  # most were about to end by themselves
                _raise_in(thread)
    finally:
        stop.value = before


def _raise_in(thread: int) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stopped))
    frame = sys._current_frames().get(thread)
    if frame and frame.f_code is threading.Condition.wait.__code__:  # under every queue, barrier, event and future
        with suppress(KeyError, RuntimeError):
            frame.f_locals["waiter"].release()


class Watchdog:
    """Stops the code in `codes` once it has run for `seconds`. With None, only an interrupt stops it."""

    def __init__(self, codes: Collection[CodeType], seconds: float | None) -> None:
        self._codes, self._seconds = {id(code) for code in codes}, seconds
        self._reason, self._interrupted = "", False
        self._checker, self._process = threading.get_ident(), psutil.Process()
        self._earlier_threads = {self._checker}
        self._earlier_threads.update(self._workers())
        self._earlier_processes = set(active_children())
        self._done = threading.Event()
        self._on_main_thread = threading.current_thread() is threading.main_thread()

    def run(self, work: Callable[[], Result]) -> Result:
        """Return `work()`, which calls the answer. Raise `OverLimit` or `Interrupted` if that had to be stopped."""
        last_loop.value = stop.value = 0
        try:
            return self._run_watched(work)
        except KeyboardInterrupt as interrupt:
            self._interrupted = True
            if isinstance(interrupt, Interrupted):  # which has more to say
                self._reason = str(interrupt)
            raise
        finally:  # this replaces whatever the checks made of being stopped
            stop.value = 0
            end_threads(self._workers)
            left = " A thread could not be stopped, so restart the kernel." if self._workers() else ""
            if self._interrupted or self._reason:
                self._end_processes()
            if self._interrupted:
                raise Interrupted((self._reason or "stopped.") + left) from None
            if self._reason:
                raise OverLimit(self._reason + left)

    def _run_watched(self, work: Callable[[], Result]) -> Result:
        with ExitStack() as stack:
            # Python handles an interrupt only between its own instructions, but it writes to this socket at once.
            signals, writer = map(stack.enter_context, socket.socketpair())
            writer.setblocking(False)
            if self._on_main_thread:
                stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
                if _SIGNAL:
                    stack.callback(signal.signal, _SIGNAL, signal.signal(_SIGNAL, self._on_signal) or signal.SIG_DFL)
            thread = threading.Thread(target=self._watch, args=[signals], daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(writer.send, b"\0")
            stack.callback(self._done.set)  # again, since `Stopped` can arrive just before the first
            try:
                return work()
            finally:
                self._done.set()

    def _on_signal(self, *_: object) -> None:
        if not self._done.is_set():
            raise Stopped

    def _watch(self, signals: socket.socket) -> None:
        self._wait_for_a_reason(signals)
        stop_checker = not self._interrupted  # an interrupt has reached that thread already
        while not self._done.is_set():
            stop.value, give_up = 1, time.monotonic() + _CLEANUP
            if stop_checker and self._on_main_thread and _SIGNAL:
                signal.pthread_kill(self._checker, _SIGNAL)
            elif stop_checker:
                _raise_in(self._checker)
            while not self._done.wait(0.05) and time.monotonic() < give_up:
                for thread in self._workers():  # again and again, as a pool goes on to its next task
                    _raise_in(thread)
            self._end_processes()
            stop_checker = True

    def _wait_for_a_reason(self, signals: socket.socket) -> None:
        spent, grown, before = 0.0, 0.0, None
        signals.settimeout(_TICK)
        while not self._reason and not self._done.is_set():
            with suppress(TimeoutError):
                if signal.SIGINT in signals.recv(64):
                    where, self._interrupted = self._where(), True
                    self._reason = f"stopped at {where}." if where else "stopped."
                continue
            if self._seconds is None or not (where := self._where()):
                before = None
                continue
            now = time.monotonic(), self._processor_seconds(), self._process.memory_info().rss
            wall, processor, memory = (new - old for new, old in zip(now, before or now))
            before, waiting = now, processor < 0.02 * wall
            # Time lost to other programs counts only a fifth, which is enough to end a loop that mostly sleeps.
            spent += min(wall, 2 * _TICK) if waiting else min(wall, max(processor, wall / 5))
            grown += memory
            if grown > (machine.memory() or 6e9) / 3:
                self._reason = (
                    f"it had taken {grown / 1e9:.1f} GB of memory, and was stopped at {where}.\n"
                    "  Likely cause: a loop that never ends, and adds to a list each time round."
                )
            elif spent >= self._seconds:
                cause = _WAITS if waiting else _LOOPS
                self._reason = f"it had not finished after {self._seconds:g} s, and was stopped at {where}.\n  {cause}"

    def _where(self) -> str:
        """Return a line of the answer that is running now, or nothing, as during a compilation."""
        loop, last_loop.value = last_loop.value, 0
        if loop:
            return place(*loops[loop])
        tops, lines = sys._current_frames(), []
        for thread in *self._workers(), self._checker:  # the checker's thread is often just waiting for them
            for frame, line in walk_stack(tops[thread]) if thread in tops else ():
                if frame.f_code.co_name in _PREPARING:
                    return ""
                if id(frame.f_code) in self._codes or (thread != self._checker and in_learners_code(frame)):
                    lines.append((frame is not tops[thread], frame.f_code.co_filename, line))
                    break
        return place(*min(lines, key=lambda line: line[0])[1:]) if lines else ""

    def _workers(self) -> list[int]:
        """Return the threads that are in the learner's code, apart from those that already were."""
        tops = sys._current_frames()
        return [thread for thread, top in tops.items() if thread not in self._earlier_threads and _is_at_work(top)]

    def _processor_seconds(self) -> float:
        seconds = time.process_time() - time.thread_time() + sum(os.times()[2:4])  # the last two: ended children
        for child in self._process.children(recursive=True):
            with suppress(psutil.Error):
                seconds += sum(child.cpu_times()[:4])
        return seconds

    def _end_processes(self) -> None:
        """End the processes of a pool that the stopped check started, in case the endless loop is there."""
        for worker in set(active_children()) - self._earlier_processes:
            worker.kill()
            worker.join()


def _is_at_work(top: FrameType) -> bool:
    """A thread whose target is a compiled function has no frame of the learner's, but it has the guard's."""
    return any(
        in_learners_code(frame) or frame.f_code.co_qualname.startswith("guarded.") for frame, _ in walk_stack(top)
    )
