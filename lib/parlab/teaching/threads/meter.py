"""Measure what the one running thread does with its time: hold the GIL, work without it, or wait for the outside.

A probe thread naps again and again. Linux counts how often a thread has gone to sleep, so if a nap cost the probe
two sleeps, it also had to wait for the GIL: the running thread was holding it. The probe then keeps the GIL for a
moment, to see how soon that thread wants it back. Both tests work on one core, and on a busy machine.

Other systems lack those counts. There the clock is the wall's, and the GIL was held if the probe woke far too late.
"""

import math
import threading
import time
from _thread import allocate_lock
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from time import sleep
from typing import NamedTuple

from parlab.teaching.threads import linux
from parlab.teaching.threads.cores import FREE, HELD, WAIT, Stretch
from parlab.teaching.threads.scheduler import real_acquire, real_release

_NAP, _HOLD = 200e-6, 100e-6
_SLICE = 3e-3  # the longest that Linux lets one thread run while the probe waits for a core
_LATE = 2e-3  # without the counts: a nap this long must have ended in a wait for the GIL
_SWITCH = 5e-6  # the processor time that a thread spends in waking another, or in going to sleep
_SHORTEST_PERIOD = 2e-6  # of a loop whose calls release the GIL
_UNKNOWN = "not seen"
_IDLE = 5e-6  # a thread that used less processor time than this during a nap did not run


def thread_clock() -> float:
    """Return the calling thread's processor time, which leaves out whatever else the machine is doing."""
    return time.thread_time() if linux.counts_sleeps() else time.perf_counter()


class _Sample(NamedTuple):
    """What the probe found out about the time since the last sample."""

    kind: str
    end: float
    cost: float = 0  # the part of that time which the probe caused; for a wait, its length
    period: float = math.inf


@dataclass(slots=True)
class _Turn:
    """One thread's run from one primitive to the next. Times are on that thread's clock."""

    place: Hashable
    clock: int | None
    native_id: int
    start: float = 0.0
    stop: float | None = None
    seen: float = 0.0  # how far the probe has accounted for
    samples: list[_Sample] = field(default_factory=list)
    until_wanted: list[float] = field(default_factory=list)  # how long it lately went on without the GIL


class Meter:
    """Times one thread after another, between `start` and `stop`. The probe runs inside the `with` block."""

    def __init__(self, probing: bool) -> None:
        self.unseen = 0.0  # the processor time of all other threads, once the block has ended
        self._turn: _Turn | None = None
        self._shares: defaultdict[Hashable, dict[str, float]] = defaultdict(lambda: defaultdict(float))  # by place
        self._overhead = 5e-6  # of starting and stopping, which no turn can be shorter than
        self._precise, self._done, self._reply = linux.counts_sleeps(), not probing, allocate_lock()
        self._probe = threading.Thread(target=self._sample_until_done, daemon=True)

    def __enter__(self) -> "Meter":
        self.unseen -= time.process_time() - time.thread_time()
        self._probe.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done = True
        self._probe.join()
        self.unseen += time.process_time() - time.thread_time()

    def leave_out_this_thread(self) -> None:
        """Note that the calling thread, which is about to end, is no part of `unseen`."""
        seconds = time.thread_time()
        self.unseen -= seconds

    def start(self, place: Hashable) -> None:
        clock = time.pthread_getcpuclockid(threading.get_ident()) if self._precise else None
        turn = _Turn(place, clock, threading.get_native_id())
        turn.start = turn.seen = thread_clock()
        self._turn = turn

    def stop(self, stop: float) -> list[Stretch]:
        """Return what the calling thread did from `start` until this time on its clock."""
        if (turn := self._turn) is None:
            return []
        turn.stop = stop
        if stop - turn.seen > 3 * _NAP and not self._done:  # the probe is overdue, and may be waiting for the GIL
            real_acquire(self._reply, False)
            real_acquire(self._reply, True, 0.05)
        self._turn = None
        self._overhead = min(self._overhead, stop - turn.start)
        samples, shares, reached = [], self._shares[turn.place], turn.start + self._overhead
        for kind, end, cost, period in [*turn.samples, _Sample(_UNKNOWN, stop)]:
            if kind == WAIT:
                samples.append(Stretch(WAIT, cost))
            elif (end := min(end, stop)) > reached:
                samples.append(Stretch(kind, max(0.0, end - reached - cost), period))
                shares[kind] += samples[-1].seconds
                reached = end
        # What the probe missed is taken to be like what it has seen after this place. Python itself holds the GIL.
        free, stretches = shares[FREE] / (shares[FREE] + shares[HELD] + _NAP), []
        for sample in samples:
            parts = [Stretch(FREE, sample.seconds * free), Stretch(HELD, sample.seconds * (1 - free))]
            stretches += parts if sample.kind == _UNKNOWN else [sample]
        return [stretch for stretch in stretches if stretch.seconds]

    def _sample_until_done(self) -> None:
        me, woke = threading.get_native_id(), time.perf_counter()
        if self._precise:
            linux.ask_for_short_slices()
        while not self._done:
            earlier_turn, queued = self._turn, linux.seconds_queued(me) if self._precise else 0
            sleeps, before = linux.sleeps(), time.perf_counter()
            sleep(_NAP)
            waited = linux.sleeps() - sleeps > 1 if self._precise else time.perf_counter() - before > _LATE
            since, woke = woke, time.perf_counter()
            if turn := self._turn:
                # A wait that began in the scheduler's own code may have ended long before the probe got a core.
                late = linux.seconds_queued(me) - queued if self._precise and turn is not earlier_turn else 0
                with suppress(OSError):  # the thread has ended
                    self._sample(turn, waited, min(late, _SLICE), woke - since)
            with suppress(RuntimeError):  # nobody has asked
                real_release(self._reply)
        self.leave_out_this_thread()

    def _sample(self, turn: _Turn, waited: bool, late: float, wall_seconds: float) -> None:
        now = turn.stop or (time.perf_counter() if turn.clock is None else time.clock_gettime(turn.clock))
        ran = now - turn.seen
        watchable = turn.stop is None and turn.clock is not None
        if not waited and (turn.stop or ran < _IDLE):
            if watchable and linux.is_asleep(turn.native_id):
                turn.samples.append(_Sample(WAIT, now, wall_seconds))
            return
        turn.seen, period = now, math.inf
        if watchable and (waited or turn.until_wanted or len(turn.samples) % 4 == 0):  # it disturbs a long call
            period = _hold_the_gil(turn)
        if waited:
            period = period if ran < 3 * _NAP else math.inf  # or it was made to let go, and did not choose to
            turn.samples += [_Sample(HELD, now - late, 2 * _SWITCH, period), _Sample(_UNKNOWN, now)]
        turn.samples.append(_Sample(FREE, turn.seen, _SWITCH if watchable else 0, period))


def _hold_the_gil(turn: _Turn) -> float:
    """Keep the GIL for a moment. Return the time between the running thread's uses of it, if that is short."""
    assert turn.clock is not None
    linux.sleep_holding_the_gil(_HOLD)
    now, times = time.clock_gettime(turn.clock), turn.until_wanted
    times[:] = [*times[-5:], now - turn.seen] if linux.is_asleep(turn.native_id) else []
    turn.seen = now
    if len(times) < 2:
        return math.inf
    # From a chance moment to the next use is half a period, on average, and then the thread has to go to sleep.
    return max(2 * (sum(times) / len(times) - min(*times, _SWITCH)), _SHORTEST_PERIOD)
