"""Real threads that take turns. `primitives` routes their waits here, and a subclass decides who runs next."""

import sys
import threading
import traceback
from _thread import LockType, allocate_lock
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import TypeVar

from parlab.teaching.checking import watchdog
from parlab.teaching.checking.reach import in_learners_code

Result = TypeVar("Result")

# The real ones, since `primitives` replaces them during a run.
real_acquire, real_release, _real_join = LockType.acquire, LockType.release, threading.Thread.join


class Deadlock(RuntimeError):
    """Every thread is waiting for another."""


class CannotFollow(ValueError):
    """The program waits or works in a way that the scheduler cannot see."""


class RunOver(BaseException):
    """Unwinds a thread that is still there when its run is over."""


@dataclass(eq=False)
class ThreadState:
    scheduler: "Scheduler"
    number: int  # 0 is the caller's thread
    thread: threading.Thread
    turn: LockType = field(default_factory=allocate_lock)  # released to give the thread its turn
    ended: bool = False
    skipped: float = 0  # the time-outs that expired for it, with no real time passing


class _Local(threading.local):
    thread: ThreadState | None = None


local = _Local()


def current() -> ThreadState | None:
    """Return the calling thread's state, if a scheduler runs it."""
    return local.thread


@contextmanager
def running_as(thread: ThreadState | None) -> Iterator[None]:
    before, local.thread = local.thread, thread
    try:
        yield
    finally:
        local.thread = before


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


class Scheduler:
    """Runs a function and the threads that it starts, one at a time. A `key` is the lock, queue or thread in hand."""

    def __init__(self) -> None:
        self.threads: list[ThreadState] = []
        self.states: dict[threading.Thread, ThreadState] = {}
        self.waiting: defaultdict[Hashable, OrderedDict[ThreadState, None]] = defaultdict(OrderedDict)
        self.held: set[LockType] = set()
        self.pools: set[object] = set()
        self.afterwards = ExitStack()  # unwound once every thread has gone
        self.errors: list[BaseException] = []
        self.returned = self.over = False

    # What a subclass decides.

    def choose(self) -> ThreadState | None:
        """Return the thread that runs next, if any can."""
        raise NotImplementedError

    def resume(self, thread: ThreadState) -> None:
        """The thread is new, or what it waited for has happened."""
        raise NotImplementedError

    def suspend(self, thread: ThreadState, timeout: float | None) -> None:
        """The thread cannot go on until it is resumed, or until `timeout` has passed."""
        raise NotImplementedError

    def publish(self, thread: ThreadState, key: Hashable) -> None:
        """Whoever follows `key` from now on comes after all that this thread has done."""
        raise NotImplementedError

    def follow(self, thread: ThreadState, key: Hashable) -> None:
        raise NotImplementedError

    def clock(self) -> float:
        """Return the calling thread's time, if this scheduler keeps it."""
        return 0.0

    def enter(self, thread: ThreadState, time: float) -> None:
        """The thread has left the program's code, to use a lock, a queue or another thread."""

    def leave(self, thread: ThreadState, place: Hashable) -> None:
        """The thread goes back to the program's code, at `place`."""

    def started(self, thread: ThreadState) -> None:
        """The thread has started another."""

    def joined_in_time(self, thread: ThreadState, other: ThreadState) -> None:
        """A join that had a time-out has found the other thread ended."""
        self.follow(thread, other)

    def sleep(self, thread: ThreadState, seconds: float) -> None:
        self.block(thread, None, seconds)

    def call(self, thread: ThreadState, function: Callable[[], Result]) -> Result:
        """Call the whole of one thread's program."""
        with running_as(thread):
            self.leave(thread, "a worker's start" if thread.number else "the start")
            return function()

    # Taking turns.

    def run(self, function: Callable[[], object]) -> object:
        """Return `function()`, or raise the first error of any of its threads. None of them is left behind."""
        main, result = self.add(threading.current_thread()), None
        try:
            self.switch(main)
            result = self.call(main, function)
            self.enter(main, self.clock())
            self.publish(main, main)
            self.returned = True
            self.block(main, None)  # see what threads that nobody joined go on to do
        except RunOver:
            pass
        except Exception as error:
            self.errors.append(error)
        finally:
            self.stop()
            self._clean_up()
        if self.errors:
            raise self.errors[0]
        return result

    def add(self, real: threading.Thread) -> ThreadState:
        thread = self.states[real] = ThreadState(self, len(self.threads), real)
        real_acquire(thread.turn)
        self.threads.append(thread)
        self.resume(thread)
        return thread

    def run_thread(self, thread: ThreadState, body: Callable[[], None]) -> None:
        """The whole life of a started thread."""
        try:
            self._await_turn(thread)
            try:
                self.follow(thread, thread)
                self.call(thread, body)
            except SystemExit:
                pass
            except Exception as error:
                self.errors.append(error)
            self.enter(thread, self.clock())
            self.publish(thread, thread)
            thread.ended = True
            while self.waiting[thread]:
                self.wake(thread)
            self.suspend(thread, None)
            self._hand_to(self.choose())
        except RunOver:
            pass
        except BaseException as error:
            self.stop(error)
        finally:
            thread.ended = True

    def block(self, thread: ThreadState, key: Hashable, timeout: float | None = None) -> bool:
        """Let others run until one of them wakes `key`, and return True, or until the time is up."""
        self.waiting[key][thread] = None
        self.suspend(thread, timeout)
        self.switch(thread)
        woken = thread not in self.waiting[key]
        if not woken:
            del self.waiting[key][thread]
            thread.skipped += timeout or 0
        return woken

    def wake(self, key: Hashable) -> None:
        """Resume the thread that has waited longest for `key`."""
        if waiting := self.waiting.get(key):
            self.resume(waiting.popitem(last=False)[0])

    def switch(self, thread: ThreadState) -> None:
        """Give up the turn, and return when the thread has it again."""
        if self.over:
            raise RunOver
        if (following := self.choose()) is not thread:
            self._hand_to(following)
            self._await_turn(thread)

    def stop(self, error: BaseException | None = None) -> None:
        """End the run. Every thread that waits for its turn is unwound."""
        if not self.over:
            self.over = True
            if error:
                self.errors.append(error)
            for thread in self.threads:
                with suppress(RuntimeError):  # it has the turn already
                    real_release(thread.turn)

    def _hand_to(self, thread: ThreadState | None) -> None:
        if thread is None:
            self.stop(None if self.returned else self._why_stuck())
        elif not self.over:
            real_release(thread.turn)

    def _await_turn(self, thread: ThreadState) -> None:
        try:
            while not real_acquire(thread.turn, True, -1 if thread.number else 0.1):  # the caller stays alert
                if watchdog.stop.value:
                    raise watchdog.Stopped
        except BaseException as error:  # kept, since the program's `with` blocks may replace it as they unwind
            self.stop(error)
            raise
        if self.over:
            raise RunOver

    def _clean_up(self) -> None:
        workers = self.threads[1:]
        watchdog.end_threads(lambda: [each.thread.ident for each in workers if each.thread.ident and not each.ended])
        for each in workers:
            if each.ended:
                _real_join(each.thread)
        for lock in self.held if self.errors else ():  # or a notebook's lock would stay taken for the next attempt
            with suppress(RuntimeError):
                real_release(lock)
        self.afterwards.close()

    def _why_stuck(self) -> Exception:
        lines = {ident: _learners_line(frame) for ident, frame in sys._current_frames().items()}
        ours = [line for each in self.threads if (line := lines.pop(each.thread.ident or 0, "")) and not each.ended]
        lines.pop(threading.main_thread().ident or 0, "")
        if outsider := next(filter(None, lines.values()), ""):
            return CannotFollow(f"it may be waiting for an older thread, at `{outsider}`. Start its threads inside it")
        places = ", ".join(f"{ours.count(line)} at `{line}`" for line in dict.fromkeys(ours))
        return Deadlock(f"every thread is waiting for another: {places}")


def _learners_line(top: FrameType) -> str:
    own = (place for place in traceback.walk_stack(top) if in_learners_code(place[0]))
    return next((summary.line or "" for summary in traceback.StackSummary.extract(own, limit=1)), "")
