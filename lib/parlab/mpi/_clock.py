"""The time that a rank would spend outside MPI if it had a core to itself. Only ranks use this."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from parlab.mpi.events import Work


class Stopwatch:
    """Counts processor time, and time asleep or waiting for a file or another process, but not waiting for a core."""

    def __init__(self) -> None:
        self._inside: dict[str, float] = defaultdict(float)  # the seconds of `timed` calls
        self._stopped = time.process_time(), time.thread_time()
        self.start()

    def start(self) -> None:
        self._scheduled = _scheduling()
        thread, self._wall, self._processor = time.thread_time(), time.perf_counter(), time.process_time()
        other_threads = self._processor - self._stopped[0] - (thread - self._stopped[1])  # they never stopped
        self._inside["after"] += max(0.0, other_threads)

    def stop(self) -> Work:
        self._stopped = time.process_time(), time.thread_time()
        busy, wall = self._stopped[0] - self._processor, time.perf_counter() - self._wall
        naps, queued = (now - before for now, before in zip(_scheduling(), self._scheduled))
        asleep = max(0.0, wall - queued - busy) if naps else 0.0
        return Work(busy + asleep + self.take("after"), asleep)

    def timed(self, function: Callable[..., Any], when: str) -> Callable[..., Any]:
        """Wrap a part of an MPI call that is the rank's own work. It counts "before" the messages, or "after"."""

        def call(*arguments: object) -> object:
            start = time.thread_time()
            result = function(*arguments)
            self._inside[when] += time.thread_time() - start
            return result

        return call

    def take(self, when: str) -> float:
        return self._inside.pop(when, 0.0)


def _scheduling() -> tuple[int, float]:
    """Return how often this thread has given up its core, and for how long it has queued for one, if Linux says."""
    import resource

    naps = resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
    with suppress(OSError), open("/proc/thread-self/schedstat", "rb", buffering=0) as statistics:
        return naps, int(statistics.read(100).split()[1]) / 1e9
    return naps, 0.0
