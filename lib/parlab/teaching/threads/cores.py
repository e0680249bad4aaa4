"""Play threads' measured work on a modelled machine, with some cores and one GIL."""

from collections import defaultdict, deque
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

HELD, FREE, WAIT, OVERHEAD = "holds the GIL", "works without it", "waits for the outside", "waits for its threads"

WAKE_UP = 35e-6  # for the operating system to wake a waiting thread
START = 100e-6  # for `Thread.start` to return
FORK_JOIN = 2e-6  # for Numba to set one thread going on a loop, and to see it finish
HAND_OVER = 7e-6  # for the GIL to pass to a thread that is waiting for it
MEETING = 4e-6  # two threads that want the GIL this close together get in each other's way
RELEASE = 11e-6  # lost to all threads when they do
SWITCH_INTERVAL = 5e-3  # after which Python passes the GIL on


class Stretch(NamedTuple):
    """Some of one thread's time."""

    kind: str
    seconds: float
    period: float = inf  # if it keeps letting go of the GIL and taking it back, the time from one release to the next
    chunks: tuple[float, ...] = ()  # of a parallel loop: the seconds of Numba's other threads


class Piece(NamedTuple):
    """A time in which a thread works without waiting. Thread 0 is the caller's, and those below 0 are Numba's."""

    thread: int
    start: float
    stop: float


class Cores:
    """Threads that can run share the cores equally. Those that need the GIL queue for it, as at a lock."""

    def __init__(self, cores: int) -> None:
        self.cores, self.now = cores, 0.0
        self.pieces: list[Piece] = []
        self.gil_queue_seconds = 0.0  # during which some thread was waiting for the GIL
        self.hand_over_seconds = 0.0  # spent in passing the GIL on after short releases
        self._to_do: defaultdict[int, deque[Stretch]] = defaultdict(deque)
        self._served = 0.0  # the processor time that a thread would have had, if it had always been running
        self._running: list[tuple[float, int, int, float]] = []  # `_served` at its end, thread, lane and start
        self._lanes_left: dict[int, int] = {}
        self._last_piece: dict[int, int] = {}
        self._alarms: list[tuple[float, int, int]] = []  # time, ticket and thread
        self._tickets, self._ticket_of = count(), dict[int, int]()
        self._holder: int | None = None
        self._held_since = 0.0
        self._gil_queue: deque[int] = deque()
        self._due: int | None = None

    def work(self, thread: int, stretches: list[Stretch]) -> None:
        """Give the thread that `next_thread` returned more to do."""
        self._to_do[thread].extend(stretches)
        self._go_on(thread)

    def wait(self, thread: int, seconds: float | None) -> None:
        """Leave a thread idle for some time, or until this is called for it again."""
        self._drop_gil(thread)
        self._ticket_of[thread] = ticket = next(self._tickets)
        if seconds is not None:
            heappush(self._alarms, (self.now + seconds, ticket, thread))

    def next_thread(self) -> int | None:
        """Move time on until some thread has done all that it was given and holds the GIL. Return that thread."""
        while self._due is None:
            while self._alarms and self._alarms[0][1] != self._ticket_of[self._alarms[0][2]]:
                heappop(self._alarms)
            if not self._running and not self._alarms:
                return None
            speed = min(1.0, self.cores / max(1, len(self._running)))
            until_done = (self._running[0][0] - self._served) / speed if self._running else inf
            until_alarm = self._alarms[0][0] - self.now if self._alarms else inf
            passed = max(0.0, min(until_done, until_alarm))
            self.now, self._served = self.now + passed, self._served + passed * speed
            if self._gil_queue:
                self.gil_queue_seconds += passed
            if until_done <= until_alarm:
                self._finish(*heappop(self._running)[1:])
            else:
                self._go_on(heappop(self._alarms)[2])
        thread, self._due = self._due, None
        return thread

    def _go_on(self, thread: int) -> None:
        to_do = self._to_do[thread]
        if to_do and to_do[0].period < inf:
            self._add_hand_overs(to_do)
        if to_do and to_do[0].kind != HELD:
            self._drop_gil(thread)
        elif not self._take_gil(thread):
            return
        if not to_do:
            self._due = thread
        elif (stretch := to_do.popleft()).kind in (WAIT, OVERHEAD):
            self.wait(thread, stretch.seconds)
        else:
            self._lanes_left[thread] = 1 + len(stretch.chunks)
            for lane, seconds in enumerate([stretch.seconds, *stretch.chunks]):
                heappush(self._running, (self._served + seconds, thread, -lane or thread, self.now))

    def _add_hand_overs(self, to_do: deque[Stretch]) -> None:
        """Short releases of the GIL cost nothing until threads begin to meet there, and then soon cost a lot."""
        stretch = to_do.popleft()
        crowding = ((len(self._running) + len(self._gil_queue)) * MEETING / stretch.period) ** 2
        seconds = stretch.seconds / stretch.period * RELEASE * crowding / (1 + crowding)
        self.hand_over_seconds += seconds
        to_do.extendleft([stretch._replace(period=inf), Stretch(HELD, seconds)])

    def _finish(self, thread: int, lane: int, start: float) -> None:
        last = self._last_piece.get(lane)
        if last is not None and self.pieces[last].stop == start:
            self.pieces[last] = self.pieces[last]._replace(stop=self.now)
        else:
            self._last_piece[lane] = len(self.pieces)
            self.pieces.append(Piece(lane, start, self.now))
        self._lanes_left[thread] -= 1
        if not self._lanes_left[thread]:
            self._go_on(thread)

    def _take_gil(self, thread: int) -> bool:
        if self._holder == thread and self._gil_queue and self.now - self._held_since > SWITCH_INTERVAL:
            self._drop_gil(thread)
        if self._holder is None:
            self._holder, self._held_since = thread, self.now
        elif self._holder != thread:
            self._gil_queue.append(thread)
        return self._holder == thread

    def _drop_gil(self, thread: int) -> None:
        if self._holder == thread:
            self._holder, self._held_since = self._gil_queue.popleft() if self._gil_queue else None, self.now
            if self._holder is not None:
                self._to_do[self._holder].appendleft(Stretch(HELD, HAND_OVER))
                self._go_on(self._holder)
