"""Stop an answer that never ends, and leave the kernel alive.

Checks start threads, OpenMP, MPI ranks and CUDA, so they cannot be forked, and a fresh process would be slow and
lack the notebook's names. Instead a thread looks at the stacks a few times a second. Python code is stopped by an
exception sent to its thread, and compiled code by a flag that guard.py makes each of its loops read.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from multiprocessing import active_children
from traceback import walk_stack
from types import CodeType, FrameType
from typing import TypeVar

import psutil

from parlab import machine
from parlab.teaching.checking.explain import place

Result = TypeVar("Result")

# Shared with compiled code. Each time round, a loop writes its place in `loops` to `last_loop`, and reads `stop`.
loops: list[tuple[str, int]] = [("", 0)]
last_loop, stop = ctypes.c_int64(0), ctypes.c_int64(0)

_TICK = 0.25  # seconds between looks
_CLEANUP = 2  # seconds that a stopped check gets for its `finally` blocks, before it is stopped again
_PREPARING = "_compile_for_args", "_find_and_load"  # Numba's compiler and Python's importer
_SIGNAL = getattr(signal, "SIGUSR2", None)  # only a signal ends a wait for a lock
_LOOPS = "Likely cause: a loop that never ends. Does each time round change what the loop's condition tests?"
_WAITS = "Likely cause: a deadlock. It waits for a lock, a barrier, a queue or a thread that never lets it go on."


class Stopped(SystemExit):
    """Raised in an answer's threads. A SystemExit passes `except Exception`, and ends a thread without a traceback."""


class Watchdog:
    """Stops the code in `codes` once it has run for `seconds`. `reason` then says why."""

    def __init__(self, codes: Collection[CodeType], seconds: float) -> None:
        self.reason = ""
        self._codes, self._seconds = {id(code) for code in codes}, seconds
        self._checker, self._process = threading.get_ident(), psutil.Process()
        self._earlier_workers = set(active_children())
        self._done = threading.Event()
        self._signal = _SIGNAL if threading.current_thread() is threading.main_thread() else None
        self._stuck: set[int] = set()
        self._stuck = set(self._running()) - {self._checker}  # deadlocked since an earlier check

    def run(self, work: Callable[[], Result]) -> Result:
        """Return `work()`, which calls the answer."""
        last_loop.value = stop.value = 0
        old_handler = self._signal and signal.signal(self._signal, self._on_signal)
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        try:
            try:
                return work()
            finally:
                self._done.set()
        finally:
            self._done.set()  # again, since `Stopped` can arrive just before the first
            thread.join()
            if self._signal:
                signal.signal(self._signal, old_handler or signal.SIG_DFL)

    def _on_signal(self, *_: object) -> None:
        if not self._done.is_set():
            raise Stopped

    def _watch(self) -> None:
        self._wait_for_a_reason()
        while self.reason and not self._done.is_set():
            self._stop()
            self._done.wait(_CLEANUP)
            self._end_workers()

    def _wait_for_a_reason(self) -> None:
        spent, grown, before = 0.0, 0.0, None
        while not self._done.wait(_TICK):
            if not (where := self._where()):
                before = None
                continue
            now = time.monotonic(), self._processor_seconds(), self._process.memory_info().rss
            wall, processor, memory = (new - old for new, old in zip(now, before or now))
            before, waiting = now, processor < 0.02 * wall
            # Time lost to other programs counts only a fifth, which is enough to end a loop that mostly sleeps.
            spent += min(wall, 2 * _TICK) if waiting else min(wall, max(processor, wall / 5))
            grown += memory
            if grown > (machine.memory() or 6e9) / 3:
                self.reason = (
                    f"it had taken {grown / 1e9:.1f} GB of memory, and was stopped at {where}.\n"
                    "  Likely cause: a loop that never ends, and adds to a list each time round."
                )
            elif spent >= self._seconds:
                cause = _WAITS if waiting else _LOOPS
                self.reason = f"it had not finished after {self._seconds:g} s, and was stopped at {where}.\n  {cause}"
            if self.reason:
                return

    def _where(self) -> str:
        """Return a line of the answer that is running now, or nothing."""
        loop, last_loop.value = last_loop.value, 0
        if loop:
            return place(*loops[loop])
        return next((place(frame.f_code.co_filename, frame.f_lineno) for frame in self._running().values()), "")

    def _running(self) -> dict[int, FrameType]:
        """Return the answer's innermost frame in each thread that has one, or nothing during a compilation."""
        found = {}
        for thread, top in sys._current_frames().items():
            for frame, _ in walk_stack(top):
                if frame.f_code.co_name in _PREPARING:
                    return {}
                if id(frame.f_code) in self._codes and thread not in self._stuck:
                    found[thread] = frame
                    break
        return found

    def _processor_seconds(self) -> float:
        seconds = time.process_time() - time.thread_time() + sum(os.times()[2:4])  # the last two: ended children
        for child in self._process.children(recursive=True):
            with suppress(psutil.Error):
                seconds += sum(child.cpu_times()[:4])
        return seconds

    def _end_workers(self) -> None:
        """End the processes of a pool that the stopped check started, in case the endless loop is there."""
        for worker in set(active_children()) - self._earlier_workers:
            worker.kill()
            worker.join()

    def _stop(self) -> None:
        stop.value = 1
        threads = set(self._running()) | {self._checker}
        if self._signal:
            threads.remove(self._checker)
            signal.pthread_kill(self._checker, self._signal)
        for thread in threads:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stopped))
