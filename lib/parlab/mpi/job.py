"""`Job`: local ranks that stay alive between calls. `parlab.mpi.run` is a job with a single call."""

import io
import marshal
import pickle
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from types import CodeType
from typing import Any, Self

import cloudpickle

from parlab._interrupts import Interrupted
from parlab._validate import whole_number
from parlab.mpi import _reports
from parlab.mpi._processes import Processes
from parlab.mpi._reports import Failure, Frame, LaunchError

MAX_RANKS = 256
_state: dict[str, Any] = {}


def rank_state() -> dict[str, Any]:
    """On a rank, return a dict that lasts from one call to the next."""
    return _state


@dataclass
class _Heard:
    """The ranks' replies to one call."""

    waiting: set[int]
    values: dict[int, bytes] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)
    stacks: dict[int, list[Frame]] = field(default_factory=dict)
    gone: list[int] = field(default_factory=list)


class Job:
    """Starts `ranks` processes, which sleep between calls. Close it, or use `with`. A failed call closes it too.

    `imports` names modules that are slow to load. Where ranks are forked, they are loaded once for all of them.
    """

    def __init__(self, ranks: int, *, imports: Sequence[str] = ()) -> None:
        if isinstance(imports, str) or not all(isinstance(name, str) for name in imports):
            raise TypeError(f"imports must be a list of the names of modules, not {imports!r}")
        self.ranks = whole_number("ranks", ranks, 1, MAX_RANKS)
        self._processes = Processes()
        self._kill = weakref.finalize(self, self._processes.stop)
        try:
            self._processes.start(self.ranks, imports)
        except KeyboardInterrupt:
            self._kill()
            raise Interrupted("the ranks were still starting.") from None
        except BaseException:
            self._kill()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._kill.detach():
            self._processes.stop(politely=True)

    def call(
        self,
        function: Callable[..., object],
        *arguments: object,
        each: Sequence[Sequence[object]] | None = None,
        timeout: float | None = None,
    ) -> list[Any]:
        """Return `function(comm, *arguments, *each[rank])` from every rank.

        A rank is sent only its own part of `each`. If that is shorter than the job, the remaining ranks sit out.
        """
        if not self._kill.alive:
            raise LaunchError("these ranks have been stopped")
        each = [()] * self.ranks if each is None else each
        whole_number("the length of each", len(each), 1, self.ranks)
        try:
            shared = _pack((function, arguments))
            for rank, own in enumerate(each):
                self._tell(rank, "call", (shared, _pack(own)))
            return [_unpack(rank, value) for rank, value in enumerate(self._collect(len(each), timeout))]
        except BaseException:
            self._kill()
            raise

    def output(self, stream: str = "stdout") -> list[str]:
        """Return all that each rank has written so far to "stdout" or "stderr"."""
        return [self._processes.read(f"{stream}.{rank}") for rank in range(self.ranks)]

    def _collect(self, ranks: int, timeout: float | None) -> list[bytes]:
        heard = _Heard(waiting=set(range(ranks)))
        try:
            self._listen(heard, timeout, until_trouble=True)
        except KeyboardInterrupt:
            report = self._where(heard, ranks, "the ranks were stopped.")
            raise Interrupted(report + self._last_lines()) from None
        timed_out = False
        if heard.failures or heard.gone:
            first_gone = list(heard.gone)
            self._listen(heard, 0.5)  # ranks with the same fault can report it too
            message = _reports.failed(heard.failures) if heard.failures else self._why_gone(first_gone)
        elif heard.waiting:
            headline = f"timed out after {timeout:g} s: a deadlock, or work that needs longer."
            message, timed_out = self._where(heard, ranks, headline), True
        elif not (message := _reports.aborted(self.output("stderr"))):
            return [heard.values[rank] for rank in range(ranks)]
        raise LaunchError(message + self._last_lines(), timed_out=timed_out, stdout=self.output())

    def _where(self, heard: _Heard, ranks: int, headline: str) -> str:
        for rank in heard.waiting:
            self._tell(rank, "where", None)
        self._listen(heard, 2)
        if heard.failures:
            return _reports.failed(heard.failures)
        return _reports.stuck(headline, ranks, list(heard.values), heard.stacks)

    def _why_gone(self, first_gone: list[int]) -> str:
        dismissed = self.output("dismissed")
        culprits = [rank for rank in first_gone if not dismissed[rank]]
        said = self._processes.read("launcher")
        return _reports.aborted(self.output("stderr")) or _reports.died(self.output("crash"), culprits, said)

    def _last_lines(self) -> str:
        printed = {stream: _reports.by_rank(self.output(stream), last=10) for stream in ("stdout", "stderr")}
        return "".join(f"\nLast lines of {stream}:\n{text[-10_000:]}" for stream, text in printed.items() if text)

    def _listen(self, heard: _Heard, seconds: float | None, until_trouble: bool = False) -> None:
        """Take one reply from each rank that `heard` is waiting for, until the time is up."""
        connections = self._processes.connections
        deadline = None if seconds is None else time.monotonic() + seconds
        while heard.waiting and not (until_trouble and (heard.failures or heard.gone)):
            left = 60 if deadline is None else min(60, deadline - time.monotonic())
            ready = wait([connections[rank] for rank in heard.waiting], max(0, left))
            if left <= 0 and not ready:
                return
            for rank in [rank for rank in sorted(heard.waiting) if connections[rank] in ready]:
                heard.waiting.remove(rank)
                try:
                    kind, payload = connections[rank].recv()
                except (EOFError, OSError):
                    heard.gone.append(rank)
                else:
                    replies: dict[str, dict] = {"value": heard.values, "failure": heard.failures, "stack": heard.stacks}
                    replies[kind][rank] = payload

    def _tell(self, rank: int, kind: str, payload: object) -> None:
        with suppress(OSError):  # a dead rank is reported when its reply is due
            self._processes.connections[rank].send((kind, payload))


class _WithFileNames(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> object:
        if isinstance(value, CodeType):  # cloudpickle would drop the file name, which a traceback needs
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _pack(value: object) -> bytes:
    try:
        _WithFileNames(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()
    except (TypeError, pickle.PicklingError) as error:
        raise LaunchError(f"the code uses something that cannot be copied to another process: {error}") from None


class _WithoutMpi(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if module.startswith("mpi4py"):  # importing it would make this process a rank
            raise pickle.UnpicklingError(f"it holds the MPI object {name}, which has no meaning outside the ranks")
        return super().find_class(module, name)


def _unpack(rank: int, data: bytes) -> object:
    try:
        return _WithoutMpi(io.BytesIO(data)).load()
    except Exception as error:
        raise LaunchError(_reports.failed({rank: Failure([], f"Its value cannot be sent back: {error}")})) from None
