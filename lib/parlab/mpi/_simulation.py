"""Play the ranks' logs on a modelled network, as a discrete-event simulation.

Every rank has one link to a switch, with the same bandwidth each way. Messages on one link share it equally.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from parlab.mpi._algorithms import Hop, Rounds, rounds_of
from parlab.mpi.events import Collective, Log, Message, Receive, Wait, Work

EAGER_BYTES = 65_536  # a message up to this long leaves at once, and a longer one waits for its receive


class Span(NamedTuple):
    start: float
    end: float


class Transfer(NamedTuple):
    source: int
    dest: int
    nbytes: float
    start: float
    end: float


class Signal:
    """Something that will happen, and what is to be done then."""

    def __init__(self) -> None:
        self.fired = False
        self._actions: list[Callable[[], None]] = []

    def then(self, action: Callable[[], None]) -> None:
        if self.fired:
            action()
        else:
            self._actions.append(action)

    def fire(self) -> None:
        self.fired = True
        for action in self._actions:
            action()


@dataclass(eq=False)
class Send:
    hop: Hop
    tag: int
    bytes_left: float
    start: float = 0
    arrived: Signal = field(default_factory=Signal)


class Simulation:
    """A rank is a generator that yields each signal that it must wait for."""

    def __init__(self, logs: Sequence[Log], latency: float, bandwidth: float, compute_scale: float) -> None:
        self.latency, self.bandwidth, self.compute_scale = latency, bandwidth, compute_scale
        self.now = 0.0
        self.computing: list[list[Span]] = [[] for _ in logs]
        self.transfers: list[Transfer] = []
        self.ends: dict[int, float] = {}  # of each rank's function
        self._timers: list[tuple[float, int, Signal]] = []
        self._order = count()
        self._flowing: list[Send] = []
        # Sends and receives without a partner yet, by destination. Each collective has a channel of its own.
        self._sends: dict[Hashable, list[Send]] = defaultdict(list)
        self._receives: dict[Hashable, list[tuple[Receive, Signal]]] = defaultdict(list)
        self._collectives = [rounds_of(calls) for calls in zip(*(log.collectives for log in logs))]
        for rank, log in enumerate(logs):
            self._spawn(self._rank(rank, log))
        while self._timers or self._flowing:
            self._advance()
        if stuck := [rank for rank in range(len(logs)) if rank not in self.ends]:
            raise ValueError(f"rank {stuck[0]} would wait for ever: a log is missing, or a long send has no receive")

    def _rank(self, rank: int, log: Log) -> Iterator[Signal]:
        started: dict[int, Signal] = {}
        collectives = enumerate(self._collectives)
        for position, event in enumerate(log.events):
            match event:
                case Work(seconds):
                    self.computing[rank].append(Span(self.now, self.now + seconds * self.compute_scale))
                    yield self._after(seconds * self.compute_scale)
                case Message():
                    started[position] = self._send(None, Hop(rank, event.dest, event.nbytes), event.tag)
                case Receive():
                    started[position] = self._receive(None, rank, event)
                case Collective():
                    started[position] = self._spawn(self._collective(rank, *next(collectives)))
                case Wait(positions):
                    yield from (started[position] for position in positions)
        self.ends[rank] = self.now

    def _collective(self, rank: int, channel: int, rounds: Rounds) -> Iterator[Signal]:
        for tag, hops in enumerate(rounds):
            sends = [self._send(channel, hop, tag) for hop in hops if hop.source == rank != hop.dest]
            sources = [hop.source for hop in hops if hop.dest == rank != hop.source]
            yield from sends + [self._receive(channel, rank, Receive(source, tag)) for source in sources]

    def _spawn(self, program: Iterator[Signal]) -> Signal:
        """Run `program` as far as it can go, now and whenever it is woken. Return the signal of its end."""
        ended = Signal()

        def resume() -> None:
            for signal in program:
                if not signal.fired:
                    return signal.then(resume)
            ended.fire()

        resume()
        return ended

    def _send(self, channel: int | None, hop: Hop, tag: int) -> Signal:
        send = Send(hop, tag, 0 if hop.source == hop.dest else hop.nbytes)
        if hop.nbytes <= EAGER_BYTES:
            self._start(send)
        receives = self._receives[channel, hop.dest]
        for index, (receive, _) in enumerate(receives):
            if receive.accepts(hop.source, tag):
                self._pair(send, receives.pop(index)[1])
                break
        else:
            self._sends[channel, hop.dest].append(send)
        return send.arrived

    def _receive(self, channel: int | None, rank: int, receive: Receive) -> Signal:
        received, sends = Signal(), self._sends[channel, rank]
        for index, send in enumerate(sends):
            if receive.accepts(send.hop.source, send.tag):
                self._pair(sends.pop(index), received)
                break
        else:
            self._receives[channel, rank].append((receive, received))
        return received

    def _pair(self, send: Send, received: Signal) -> None:
        if send.hop.nbytes > EAGER_BYTES:
            self._start(send)
        send.arrived.then(received.fire)

    def _start(self, send: Send) -> None:
        send.start = self.now
        self._flowing.append(send)

    def _after(self, seconds: float) -> Signal:
        signal = Signal()
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), signal))
        return signal

    def _advance(self) -> None:
        """Move on to the next moment at which a timer fires, or a message's last byte leaves."""
        outgoing = Counter(send.hop.source for send in self._flowing)
        incoming = Counter(send.hop.dest for send in self._flowing)
        needs = [
            send.bytes_left * max(outgoing[send.hop.source], incoming[send.hop.dest]) / self.bandwidth
            for send in self._flowing
        ]
        next_timer = self._timers[0][0] if self._timers else math.inf
        before, self.now = self.now, min(next_timer, self.now + min(needs, default=math.inf))
        flowing, self._flowing = self._flowing, []
        for send, seconds in zip(flowing, needs):
            if before + seconds <= self.now:
                self.transfers.append(Transfer(*send.hop, send.start, self.now + self.latency))
                self._after(self.latency).then(send.arrived.fire)
            else:
                send.bytes_left *= 1 - (self.now - before) / seconds
                self._flowing.append(send)
        while self._timers and self._timers[0][0] <= self.now:
            heapq.heappop(self._timers)[2].fire()
