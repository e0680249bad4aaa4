"""A modelled network and its clock, as a discrete-event simulation.

Every rank has one link to a switch, with the same bandwidth each way. Messages from one rank to another go in order,
as on one connection, and the busy connections on a link share it equally.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple

from parlab.mpi._algorithms import Hop

Action = Callable[[], None]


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
        self._actions: list[Action] = []

    def then(self, action: Action) -> None:
        if self.fired:
            action()
        else:
            self._actions.append(action)

    def fire(self) -> None:
        self.fired = True
        for action in self._actions:
            action()


@dataclass
class _Connection:
    queue: deque[tuple[Hop, Signal]] = field(default_factory=deque)  # the first is leaving
    start: float = 0  # of the first
    bytes_left: float = 0  # of the first, as of `since`
    since: float = 0
    sharers: int = 0  # it gets 1 / sharers of the bandwidth, or nothing yet if this is 0
    timer: int = -1  # the only one of its timers that still holds


class Network:
    def __init__(self, latency: float, bandwidth: float) -> None:
        self.latency, self.bandwidth = latency, bandwidth
        self.now = 0.0
        self.transfers: list[Transfer] = []
        self._timers: list[tuple[float, int, Action]] = []
        self._order = count()
        self._outgoing: dict[int, dict[int, _Connection]] = defaultdict(dict)  # the busy ones, by source and then dest
        self._incoming: dict[int, dict[int, _Connection]] = defaultdict(dict)
        self._senders: set[int] = set()  # the ranks whose links must be shared out anew
        self._receivers: set[int] = set()

    def after(self, seconds: float, action: Action) -> None:
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), action))

    def transmit(self, hop: Hop, left: Signal) -> None:
        """Queue a message. `left` fires when its last byte has left, which is one latency before it has arrived."""
        if hop.source == hop.dest:
            return left.fire()
        connection = self._outgoing[hop.source].setdefault(hop.dest, _Connection())
        connection.queue.append((hop, left))
        if len(connection.queue) == 1:
            self._incoming[hop.dest][hop.source] = connection
            self._next_message(connection, hop)

    def run(self) -> None:
        while True:
            self._share_links()
            if not self._timers:
                return
            self.now = self._timers[0][0]
            while self._timers and self._timers[0][0] <= self.now:
                heapq.heappop(self._timers)[2]()

    def _next_message(self, connection: _Connection, last: Hop) -> None:
        if connection.queue:
            connection.start, connection.bytes_left, connection.sharers = self.now, connection.queue[0][0].nbytes, 0
        else:
            del self._outgoing[last.source][last.dest], self._incoming[last.dest][last.source]
        self._senders.add(last.source)
        self._receivers.add(last.dest)

    def _share_links(self) -> None:
        """Work out anew when each message will have left, on those links alone where something has changed."""
        pairs = {(source, dest) for source in self._senders for dest in self._outgoing[source]}
        pairs |= {(source, dest) for dest in self._receivers for source in self._incoming[dest]}
        self._senders, self._receivers = set(), set()
        for source, dest in sorted(pairs):
            connection = self._outgoing[source][dest]
            sharers = max(len(self._outgoing[source]), len(self._incoming[dest]))
            if sharers == connection.sharers:
                continue
            if connection.sharers and self.now > connection.since:
                connection.bytes_left -= (self.now - connection.since) * self.bandwidth / connection.sharers
            connection.since, connection.sharers, connection.timer = self.now, sharers, next(self._order)
            seconds = max(0, connection.bytes_left) * sharers / self.bandwidth
            self.after(seconds, partial(self._finish, connection, connection.timer))

    def _finish(self, connection: _Connection, timer: int) -> None:
        if timer == connection.timer:
            hop, left = connection.queue.popleft()
            self.transfers.append(Transfer(*hop, connection.start, self.now + self.latency))
            self._next_message(connection, hop)
            left.fire()
