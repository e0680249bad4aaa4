"""Real threads that take turns. A thread keeps the turn until it waits; a subclass decides who has it next."""

import sys
import threading
import time
import traceback
from _thread import LockType, allocate_lock
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

from numba.core.registry import CPUDispatcher

Tracer = Callable[[FrameType, str, object], Any]  # as `sys.settrace` takes

_sleep = time.sleep  # the real one: `primitives` replaces time.sleep during a run
_GRACE_SECONDS = 0.2  # for a thread that is not ours, such as Jupyter's for output, to end a wait
_local = threading.local()


class Deadlock(RuntimeError):
    """Every thread is waiting for another."""


class RunOver(BaseException):
    """Unwinds a thread that is still waiting when its run is over."""


class Stamp(NamedTuple):
    """A point in one thread's life. Releasing a lock leaves a stamp for whoever takes that lock next."""

    thread: int
    time: float
    seen: dict[int, int]  # a vector clock: how many stamps of each thread are sure to have come first

    def precedes(self, later: "Stamp") -> bool:
        """Whether a start, a join or a lock forces this point to come before `later`, in every order."""
        return self.seen[self.thread] <= later.seen.get(self.thread, 0)


@dataclass(eq=False)
class ThreadState:
    scheduler: "Scheduler"
    number: int  # 0 is the caller's thread
    time: float  # on a core of its own
    seen: dict[int, int]
    ident: int = 0
    turn: LockType = field(default_factory=allocate_lock)  # released to give the thread its turn
    ready: Callable[[], bool] = lambda: True
    timeout: float | None = None
    end: Stamp | None = None


def current() -> ThreadState | None:
    """Return the calling thread's state, if a scheduler runs it."""
    return getattr(_local, "thread", None)


@contextmanager
def running_as(thread: ThreadState | None) -> Iterator[None]:
    before, _local.thread = current(), thread
    try:
        yield
    finally:
        _local.thread = before


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


def is_plumbing(frame: FrameType) -> bool:
    """Whether a frame belongs to the standard library or to this package, and not to the program being run."""
    module = module_of(frame)
    return module.partition(".")[0] in sys.stdlib_module_names or module.startswith((__package__, "namedtuple_"))


class Scheduler:
    """Runs a function and the threads that it starts. `primitives` routes their locks, starts and joins here."""

    wake_up_seconds = 0.0
    tracing = False

    def __init__(self) -> None:
        self.threads: list[ThreadState] = []
        self.live: list[ThreadState] = []
        self.errors: list[BaseException] = []
        self.over = False  # threads that are left then run freely

    def priority(self, thread: ThreadState) -> Any:
        """Of the threads that are ready, the one with the lowest value runs next."""
        raise NotImplementedError

    def account(self, thread: ThreadState) -> None:
        """Take note of what the running thread has done since the last such call, or since it was resumed."""

    def resumed(self, thread: ThreadState) -> None:
        """The thread has the turn again."""

    def before_lock(self, thread: ThreadState) -> None:
        """The thread is about to ask for a lock."""

    def sleep(self, thread: ThreadState, seconds: float) -> None:
        thread.time += seconds
        self.wait(thread)

    @contextmanager
    def compiled(self, function: CPUDispatcher) -> Iterator[None]:
        """Surrounds each call of a Numba function."""
        yield

    def on_step(self, frame: FrameType, event: str, argument: object) -> Tracer | None:
        """The trace function of every thread, if `tracing` is true."""

    def run(self, function: Callable[[], object]) -> object:
        """Return `function()`, or raise the first error of any of its threads."""
        main, result = self.add(None), None
        try:
            with self._attached(main):
                result = function()
                main.end = self.stamp(main)
                self.live.remove(main)
                if any(thread.ready() for thread in self.live):  # see what threads that nobody joined go on to do
                    self.wait(main)
        except RunOver:
            pass
        except Exception as error:
            self.errors.append(error)
        finally:
            self.stop()
        if self.errors:
            raise self.errors[0]
        return result

    def add(self, parent: ThreadState | None) -> ThreadState:
        start = self.stamp(parent) if parent else Stamp(0, 0.0, {})
        if parent:  # `Thread.start` waits for the new thread to wake, and then has to wake itself
            start = start._replace(time=start.time + self.wake_up_seconds)
            parent.time = start.time + self.wake_up_seconds
        number = len(self.threads)
        thread = ThreadState(self, number, start.time, {**start.seen, number: 1})
        thread.turn.acquire()
        self.threads.append(thread)
        self.live.append(thread)
        return thread

    def run_thread(self, thread: ThreadState, body: Callable[[], None]) -> None:
        """The whole life of a started thread."""
        thread.turn.acquire()
        try:
            with self._attached(thread):
                body()
        except (RunOver, SystemExit):
            pass
        except BaseException as error:
            self.errors.append(error)
        thread.end = self.stamp(thread)
        if not self.over:
            self.live.remove(thread)
            self._pass_turn()

    def stamp(self, thread: ThreadState) -> Stamp:
        if not self.over:
            self.account(thread)
        stamp = Stamp(thread.number, thread.time, dict(thread.seen))
        thread.seen[thread.number] += 1
        return stamp

    def follow(self, thread: ThreadState, stamp: Stamp) -> None:
        """Record that `thread` goes on from here only after `stamp`."""
        self.account(thread)
        if stamp.time > thread.time:
            thread.time = stamp.time + self.wake_up_seconds
        for number, count in stamp.seen.items():
            thread.seen[number] = max(count, thread.seen.get(number, 0))
        self.resumed(thread)

    def wait(self, thread: ThreadState, ready: Callable[[], bool] = lambda: True, timeout: float | None = None) -> None:
        """Let others run, and return once `ready()` holds, the timeout has passed or the run is over."""
        if self.over:
            return
        self.account(thread)
        thread.ready, thread.timeout = ready, timeout
        try:
            self._pass_turn()
            while not thread.turn.acquire(timeout=-1 if thread.number else 0.1):  # the caller stays interruptible
                pass
        except BaseException:
            self.stop()
            raise
        self.resumed(thread)

    def stop(self) -> None:
        if not self.over:
            self.over = True
            for thread in self.threads:
                if thread.turn.locked():
                    thread.turn.release()

    @contextmanager
    def _attached(self, thread: ThreadState) -> Iterator[None]:
        thread.ident, before = threading.get_ident(), sys.gettrace()
        with running_as(thread):
            self.resumed(thread)
            if self.tracing:
                sys.settrace(self.on_step)
            try:
                yield
            finally:
                sys.settrace(before)

    def _pass_turn(self) -> None:
        give_up = time.monotonic() + _GRACE_SECONDS
        while not (ready := [thread for thread in self.live if thread.ready()]):
            if self.threads[0].end:
                return self.threads[0].turn.release()
            if time.monotonic() > give_up:
                break
            _sleep(0.001)
        if ready := ready or [thread for thread in self.live if thread.timeout is not None]:
            return min(ready, key=self.priority).turn.release()
        self.errors.append(Deadlock(f"every thread is waiting for another: {self._whereabouts()}"))
        self.stop()

    def _whereabouts(self) -> str:
        frames, lines = sys._current_frames(), []
        for thread in self.live:
            own = [place for place in traceback.walk_stack(frames[thread.ident]) if not is_plumbing(place[0])]
            lines += [summary.line for summary in traceback.StackSummary.extract(iter(own[:1]))]
        return ", ".join(f"{lines.count(line)} at `{line}`" for line in dict.fromkeys(lines))
