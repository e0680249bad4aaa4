"""Model a threaded program on cores that this machine lacks: time each piece by itself, and keep every wait."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import NamedTuple, TypeVar

from numba.core.registry import CPUDispatcher
from threadpoolctl import threadpool_limits

from parlab._validate import whole_number
from parlab.teaching.threads.primitives import scheduled
from parlab.teaching.threads.scheduler import Scheduler, ThreadState, Tracer, current, is_plumbing
from parlab.timing import format_seconds

# A thread's own processor time leaves out whatever else the machine is doing. Windows counts it in steps of 16 ms.
_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
_NUMPY_SECONDS = 20e-6  # a step this long is taken to be inside NumPy, which releases the GIL for large arrays
_AnyTimer = TypeVar("_AnyTimer", bound="_Timer")


class Piece(NamedTuple):
    """A stretch in which a thread works without waiting. Thread 0 is the caller's."""

    thread: int
    start: float
    stop: float


@dataclass(frozen=True, repr=False)
class CoreModel:
    """The modelled run of a program on `cores` cores. All times are in seconds."""

    cores: int
    work: float  # all the threads' time, added up: the time on one core
    span: float  # the longest chain of pieces that wait for each other: the time with a core for every thread
    gil: float  # the part of the work that holds the GIL, which only one thread can do at a time
    pieces: list[Piece] = field(compare=False)

    @property
    def bounds(self) -> dict[str, float]:
        return {"span": self.span, "cores": self.work / self.cores, "GIL": self.gil}

    @property
    def seconds(self) -> float:
        return max(self.bounds.values())

    @property
    def limit(self) -> str:
        """What sets the time: "span", "cores" or "GIL"."""
        return max(self.bounds, key=self.bounds.__getitem__)

    @property
    def speed_up(self) -> float:
        """Over the same program on one core."""
        return self.work / self.seconds

    def __repr__(self) -> str:
        work, span, seconds = map(format_seconds, (self.work, self.span, self.seconds))
        held = ", held back by the GIL" if self.limit == "GIL" else ""
        outcome = f"on {self.cores} cores {seconds}, speed-up {self.speed_up:.1f}{held}"
        return f"work {work}, span {span}; {outcome} (modelled)"


def on_cores(function: Callable[[], object], cores: int, *, repeats: int = 3) -> CoreModel:
    """Model `function()`, which starts threads, on `cores` cores. It is called `repeats + 2` times.

    The first call compiles, the last finds what holds the GIL, and the quickest of the others is reported.
    """
    cores, repeats = whole_number("cores", cores, 1), whole_number("repeats", repeats, 1)
    if not callable(function):
        raise TypeError(f"on_cores takes a function of no arguments, as in `lambda: f(x)`, not {function!r}")
    _run(_Timer(), function)
    best = min((timed_once(function, cores) for _ in range(repeats)), key=lambda model: model.span)
    return with_interpreter(best, function)


def with_interpreter(model: CoreModel, function: Callable[[], object]) -> CoreModel:
    """Call `function` once more, line by line, and add the time in Python's interpreter to its model's `gil`."""
    short, long = _run(_LineTimer(), function).split()
    interpreted = max(0.0, min(short, model.work - long))  # tracing slows Python down, so the untraced run caps it
    return replace(model, gil=min(model.work, model.gil + interpreted))


def timed_once(function: Callable[[], object], cores: int) -> CoreModel:
    """Model one call of a function that has run before. Only compiled code counts towards `gil`."""
    timer = _run(_Timer(), function)
    work, span = sum(stop - start for _, start, stop in timer.pieces), max(piece.stop for piece in timer.pieces)
    return CoreModel(cores, work, span, timer.compiled_with_gil, timer.pieces)


def _run(timer: _AnyTimer, function: Callable[[], object]) -> _AnyTimer:
    with threadpool_limits(1, "blas"), scheduled(function):  # BLAS's own threads would work unseen
        timer.run(function)
    return timer


class _Timer(Scheduler):
    """Gives each thread a clock of its own, and always runs the one that is furthest behind."""

    wake_up_seconds = 50e-6  # for the operating system to wake a waiting thread, and for that to get the GIL

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[Piece] = []
        self.compiled_with_gil = 0.0
        self.since = 0.0

    def priority(self, thread: ThreadState) -> float:
        return thread.time

    def resumed(self, thread: ThreadState) -> None:
        self.since = _clock()

    def account(self, thread: ThreadState) -> None:
        start = thread.time
        thread.time += _clock() - self.since
        if self.pieces and self.pieces[-1].thread == thread.number and self.pieces[-1].stop == start:
            start = self.pieces.pop().start
        self.pieces.append(Piece(thread.number, start, thread.time))
        self.since = _clock()

    def before_lock(self, thread: ThreadState) -> None:
        self.wait(thread)  # a thread that is behind would have reached the lock first

    @contextmanager
    def compiled(self, function: CPUDispatcher) -> Iterator[None]:
        start = _clock()
        yield
        if not function.targetoptions.get("nogil"):
            self.compiled_with_gil += _clock() - start


class _LineTimer(_Timer):
    """Times every line, to tell the interpreter's many short steps from the long ones of NumPy and Numba."""

    tracing = True

    def __init__(self) -> None:
        super().__init__()
        self.seconds: defaultdict[object, float] = defaultdict(float)  # by line
        self.steps: Counter[object] = Counter()
        self.lines: dict[ThreadState | None, object] = {}  # where each thread is
        self.last_step = 0.0

    def split(self) -> tuple[float, float]:
        """Return the seconds in short steps, and those in long ones."""
        short = sum(seconds for line, seconds in self.seconds.items() if seconds < _NUMPY_SECONDS * self.steps[line])
        return short, sum(self.seconds.values()) - short

    def resumed(self, thread: ThreadState) -> None:
        super().resumed(thread)
        self.last_step = self.since

    def on_step(self, frame: FrameType, event: str, argument: object) -> Tracer | None:
        if is_plumbing(frame):
            return None
        line = self.lines.get(thread := current())
        self.seconds[line] += _clock() - self.last_step
        self.steps[line] += 1
        going_on = frame.f_back if event == "return" and frame.f_back else frame
        self.lines[thread] = going_on.f_code, going_on.f_lasti
        self.last_step = _clock()
        return self.on_step
