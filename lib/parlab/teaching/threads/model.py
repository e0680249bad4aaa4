"""Model a threaded program on cores that this machine lacks: time each piece by itself, and keep every wait."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from weakref import WeakKeyDictionary

from threadpoolctl import ThreadpoolController

from parlab._validate import whole_number
from parlab.teaching.checking.reach import own_code
from parlab.teaching.checking.twins import Twins
from parlab.teaching.checking.watchdog import Watchdog
from parlab.teaching.guard import guarded
from parlab.teaching.threads import cores as machine
from parlab.teaching.threads import linux
from parlab.teaching.threads.cores import FREE, HELD, OVERHEAD, WAIT, Cores, Piece, Stretch
from parlab.teaching.threads.meter import Meter, thread_clock
from parlab.teaching.threads.parallel_loops import chunk_by_chunk
from parlab.teaching.threads.primitives import scheduled
from parlab.teaching.threads.scheduler import Scheduler, ThreadState
from parlab.timing import format_seconds

_WATCHING_SECONDS = 2e-6  # roughly the error in timing one stretch between two primitives
_stoppable: Twins = WeakKeyDictionary()


@dataclass(frozen=True, repr=False)
class CoreModel:
    """The modelled run of a program on `cores` cores. All times are in seconds."""

    cores: int
    work: float  # all the threads' processor time, added up
    span: float  # the longest chain of pieces that wait for each other: the time with a core for every thread
    gil: float  # the part of the work that holds the GIL, which only one thread can do at a time
    seconds: float
    limit: str  # what sets the time: "span", "cores" or "GIL"
    pieces: list[Piece] = field(compare=False)
    warnings: tuple[str, ...] = ()  # reasons to doubt these figures
    complete: bool = True  # false if threads that the model cannot see did some of the work

    @property
    def speed_up(self) -> float:
        """Over the same work on one core."""
        return self.work / self.seconds

    def __repr__(self) -> str:
        work, span, seconds = map(format_seconds, (self.work, self.span, self.seconds))
        held = ", held back by the GIL" if self.limit == "GIL" else ""
        outcome = f"on {self.cores} cores {seconds}, speed-up {self.speed_up:.1f}{held}"
        return "\n  Warning: ".join([f"work {work}, span {span}; {outcome} (modelled)", *self.warnings])


def on_cores(function: Callable[[], object], cores: int, *, repeats: int = 3) -> CoreModel:
    """Model `function()`, which starts threads or runs a `prange`, on `cores` cores. It is called `repeats + 2` times.

    In the first call, compiled loops can be interrupted. The second compiles, and the quickest of the rest is reported.
    """
    cores, repeats = whole_number("cores", cores, 1), whole_number("repeats", repeats, 1)
    if not callable(function):
        raise TypeError(f"on_cores takes a function of no arguments, as in `lambda: f(x)`, not {function!r}")

    def model() -> CoreModel:
        with guarded(_stoppable):
            _Timer(cores, probing=False).model(function)
        timed_once(function, cores, probing=False)
        return min((timed_once(function, cores) for _ in range(repeats)), key=lambda model: model.seconds)

    return Watchdog(own_code(function), None).run(model)


def timed_once(function: Callable[[], object], cores: int, *, probing: bool = True) -> CoreModel:
    """Model one call. In one that only compiles, leave out the probing of the GIL, which slows the compiler down."""
    with chunk_by_chunk(cores, (timer := _Timer(cores, probing)).parallel_loop):
        return timer.model(function)


class _Timer(Scheduler):
    """Runs a thread as far as its next primitive, and lets it use that when it gets there on the modelled cores."""

    def __init__(self, cores: int, probing: bool) -> None:
        super().__init__()
        self.cores, self.meter = Cores(cores), Meter(probing)
        self.done: list[Stretch] = []  # by the running thread, since it last had the turn
        self.totals: defaultdict[str, float] = defaultdict(float)  # by kind
        self.paths: defaultdict[Hashable, float] = defaultdict(float)  # the span so far, by thread number or by key
        self.timed_waits: set[ThreadState] = set()
        self.primitives, self.in_loop = 0, False

    def model(self, function: Callable[[], object]) -> CoreModel:
        # BLAS's and OpenMP's own threads would work unseen.
        with _libraries(len(sys.modules)).limit(limits=1), self.meter, scheduled(function):
            self.run(function)
        work, span = self.totals[HELD] + self.totals[FREE], max(self.paths.values())
        seconds = self.cores.now
        limit = "span" if span >= work / self.cores.cores else "cores"
        if self.cores.gil_queue_seconds > seconds / 2:
            limit = "GIL"
        model = CoreModel(self.cores.cores, work, span, self.totals[HELD], seconds, limit, self.cores.pieces)
        complete = self.meter.unseen < max(work / 4, 0.02) + len(self.threads) * machine.START  # for ending them
        return replace(model, complete=complete, warnings=tuple(self._doubts(work, seconds, complete)))

    def _doubts(self, work: float, seconds: float, complete: bool) -> Iterator[str]:
        if not complete:
            yield (
                f"threads that are not this program's worked for {format_seconds(self.meter.unseen)}, which is left "
                "out. If a library starts them for it, tell that library to use one thread."
            )
        if not linux.counts_sleeps() and len(self.threads) > 2 and self.totals[FREE] > work / 4:
            yield "on this system, a hold of the GIL for under 2 ms cannot be seen. Short NumPy calls gain less."
        if (waits := self.totals[WAIT]) > work / 4:
            yield (
                f"its threads sleep, or wait for files or networks, for {format_seconds(waits)} in all. That is not "
                f"work. If one thread would have to wait as long, the speed-up is {(work + waits) / seconds:.1f}."
            )
        if self.cores.hand_over_seconds > seconds / 4:
            yield "many short calls pass the GIL to and fro, at a cost that can be off by a factor of 2 or more."
        if self.primitives > 500 and self.primitives * _WATCHING_SECONDS > work / 4:
            yield f"it uses locks and queues {self.primitives:,} times, with too little work between to time well."

    def clock(self) -> float:
        return thread_clock()

    def enter(self, thread: ThreadState, time: float) -> None:
        if self.over:
            return
        stretches, self.done = self.done + self.meter.stop(time), []
        for kind, seconds, _, chunks in stretches:
            self.totals[kind] += seconds + sum(chunks)
            self.paths[thread.number] += seconds
        self.primitives += 1
        self.cores.work(thread.number, stretches)
        self.switch(thread)

    def leave(self, thread: ThreadState, place: Hashable) -> None:
        if not self.over:
            self.meter.start(place)

    def choose(self) -> ThreadState | None:
        while self.returned and self.timed_waits:  # a thread that nobody joined may poll for ever
            self.cores.wait(self.timed_waits.pop().number, None)
        number = self.cores.next_thread()
        return None if number is None else self.threads[number]

    def resume(self, thread: ThreadState) -> None:
        self.timed_waits.discard(thread)
        self.cores.wait(thread.number, machine.WAKE_UP if self.cores.pieces else 0)

    def suspend(self, thread: ThreadState, timeout: float | None) -> None:
        if timeout is not None:
            self.timed_waits.add(thread)
        self.cores.wait(thread.number, timeout)

    def block(self, thread: ThreadState, key: Hashable, timeout: float | None = None) -> bool:
        woken = super().block(thread, key, timeout)
        self.timed_waits.discard(thread)
        if not woken and timeout:
            self.paths[thread.number] += timeout
        return woken

    def sleep(self, thread: ThreadState, seconds: float) -> None:
        super().sleep(thread, seconds + machine.WAKE_UP)
        self.totals[WAIT] += seconds

    def run_thread(self, thread: ThreadState, body: Callable[[], None]) -> None:
        super().run_thread(thread, body)
        self.meter.leave_out_this_thread()

    def started(self, thread: ThreadState) -> None:
        self.block(thread, None, machine.START)  # `start` returns only once the new thread is running

    def publish(self, thread: ThreadState, key: Hashable) -> None:
        self.paths[key] = max(self.paths[key], self.paths[thread.number])

    def follow(self, thread: ThreadState, key: Hashable) -> None:
        if self.paths[key] > self.paths[thread.number]:
            self.paths[thread.number] = self.paths[key] + machine.WAKE_UP

    def parallel_loop(self, loop: Callable[[], list[float]]) -> None:
        if self.in_loop:  # Numba runs an inner loop on the thread that meets it
            loop()
            return
        self.done += self.meter.stop(thread_clock())
        self.in_loop = True
        longest, *others = sorted(loop(), reverse=True)
        self.in_loop = False
        self.done.append(Stretch(FREE, longest, chunks=tuple(filter(None, others))))
        self.done.append(Stretch(OVERHEAD, machine.FORK_JOIN * (len(others) + 2)))
        self.meter.start(loop.__code__)


@lru_cache(1)
def _libraries(_modules: int) -> ThreadpoolController:
    """Finding the libraries is slow, and a new one comes only with a new module."""
    return ThreadpoolController()
