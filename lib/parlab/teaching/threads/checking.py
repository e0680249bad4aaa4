"""Check a threaded answer in forced orders, so that a fault shows every time and on one core."""

import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import count
from types import FrameType
from typing import Any, NamedTuple

from parlab._types import Answer
from parlab.teaching.cases import Case, describe
from parlab.teaching.checker import Wrong
from parlab.teaching.checking.explain import explain_error
from parlab.teaching.threads.primitives import scheduled
from parlab.teaching.threads.races import RaceDetector
from parlab.teaching.threads.scheduler import Deadlock, Scheduler, Stamp, ThreadState, current, module_of

_THREADING = "threading", "queue", "concurrent", "multiprocessing", f"{__package__}.primitives"
_CALLER, _WORKER, _BUSY, _ASLEEP = range(4)  # the caller hurries on, so that it overtakes whatever it did not join

_CAUSES = {
    "argument after * must be an iterable": "`args` must be a tuple, and a tuple of one needs its comma: `args=(x,)`.",
    "group argument must be None": "`Thread` needs the keywords: `Thread(target=work, args=(x,))`.",
    "cannot join thread before": "a missing `thread.start()`.",
    "context manager protocol": "`Lock` where `Lock()` is meant.",
    "cannot access local variable": "assigning to a variable of the outer function, which needs `nonlocal`.",
}


class Call(NamedTuple):
    """One call of a `Task`."""

    task: "Task"
    arguments: tuple[Any, ...]
    start: Stamp
    end: Stamp

    def precedes(self, later: "Call") -> bool:
        return self.end.precedes(later.start)


@dataclass(eq=False, repr=False)
class Task:
    """A function that a check hands to an answer. It is slow: every other thread moves on while it runs."""

    function: Callable[..., object]
    description: str

    def __call__(self, *arguments: object, **options: object) -> object:
        thread = current()
        if thread is None or not isinstance(scheduler := thread.scheduler, _Interleaver):
            return self.function(*arguments, **options)
        start = scheduler.stamp(thread)
        scheduler.pause(thread, _BUSY)
        scheduler.in_step = True
        result = self.function(*arguments, **options)
        scheduler.calls.append(Call(self, (*arguments, *options.values()), start, scheduler.stamp(thread)))
        return result

    def __repr__(self) -> str:
        return f"({self.description})"

    def __deepcopy__(self, _memo: object) -> "Task":
        return self


@dataclass(frozen=True)
class Outcome:
    """What an answer did in one order."""

    case: Case
    backwards: bool
    result: Any
    arguments: Case  # as the answer left them
    calls: list[Call]
    race: str

    def wrong(self, message: str) -> Wrong:
        return _wrong(message, self.case)

    def require_no_race(self) -> None:
        if self.race:
            raise self.wrong(self.race)

    def require_calls(self, wanted: Sequence[tuple[object, ...]], name: str) -> None:
        """Raise unless the task called `name` was called once with each of these leading arguments."""
        made = Counter(call.arguments[: len(wanted[0])] for call in self.calls if call.task is self.case[name])
        if not made:
            raise self.wrong(f"`{name}` was never called.\n  Likely cause: threads that are made but never started.")
        if missed := Counter(wanted) - made:
            cause = "a thread that is never started, or a loop that stops too soon."
            if made - Counter(wanted):
                cause = "a worker reads a loop's variable after the loop has moved on. Hand it over with `args=`."
            arguments = ", ".join(map(str, next(iter(missed))))
            raise self.wrong(f"`{name}` was never called with {arguments}.\n  Likely cause: {cause}")
        if extra := made - Counter(wanted):
            raise self.wrong(f"`{name}` was called too often with {', '.join(map(str, next(iter(extra))))}.")

    def require_overlap(self, calls: Sequence[Call], workers: int) -> None:
        """Raise unless `workers` of these calls were under way at once."""
        if self.backwards:  # in that order, one thread may empty a queue of tasks alone
            return
        most = max(sum(not (a.precedes(b) or b.precedes(a)) for b in calls[: i + 1]) for i, a in enumerate(calls))
        if most >= min(workers, len(calls)):
            return
        threads = {call.start.thread for call in calls}
        if threads == {0}:
            cause = "calling the function yourself, as `target=work(x)` and `thread.run()` do. Use `args=` and `start`."
        elif len(threads) < min(workers, len(calls)):
            cause = "a pool with too few threads, or waiting for each result before submitting the next task."
        else:
            cause = "joining each thread before starting the next, or holding a lock during the slow part."
        headline = f"the workers did not all run at once: at most {most} of {workers} did."
        raise self.wrong(f"{headline}\n  Likely cause: {cause}")


def interleavings(answer: Answer, case: Case) -> Iterator[Outcome]:
    """Run an answer with its workers finishing first to last, then last to first.

    An error in any thread, a deadlock and a missing join are all reported here.
    """
    module, has_tasks = answer.__module__, any(isinstance(value, Task) for value in case.values())
    for backwards in False, True:
        scheduler = _Interleaver(module, backwards, has_tasks)
        arguments = deepcopy(dict(case))
        try:
            with scheduled(answer):
                result = scheduler.run(partial(answer, *arguments.values()))
        except Deadlock as deadlock:
            cause = "a lock that is not released, or a barrier that waits for more threads than are running."
            raise _wrong(f"it deadlocks, as {deadlock}.\n  Likely cause: {cause}", case) from None
        except Wrong:
            raise
        except Exception as error:
            causes = [f"\n  Likely cause: {cause}" for words, cause in _CAUSES.items() if words in str(error)]
            message = explain_error(error, answer)
            raise _wrong(message.partition("\n")[0] + causes[0] if causes else message, case) from error
        detector = scheduler.detector
        outcome = Outcome(case, backwards, result, arguments, scheduler.calls, detector.race)
        returned = scheduler.threads[0].end
        deeds = [*detector.last_writes.values(), *(call.end for call in scheduler.calls)]
        if returned and not all(deed.thread == 0 or deed.precedes(returned) for deed in deeds):
            cause = "a thread that was never joined. Join every one; a `sleep` promises nothing."
            raise outcome.wrong(f"it can return while a worker is still running.\n  Likely cause: {cause}")
        yield outcome


def _wrong(message: str, case: Case) -> Wrong:
    return Wrong(f"{message}\n  Case:     {describe(case)}")


class _Interleaver(Scheduler):
    """Changes thread wherever the answer's code meets the threading library, and in the middle of every `Task`."""

    tracing = True

    def __init__(self, module: str, backwards: bool, has_tasks: bool) -> None:
        super().__init__()
        self.module, self.backwards = module, backwards
        # Until all have reached a Task, workers hurry there. Then they keep in step, or the locks that one of them
        # takes on its way would happen to put all its changes before the next one's, and hide a race.
        self.in_step = not has_tasks
        self.answer_ran = False
        self.detector = RaceDetector()
        self.calls: list[Call] = []
        self.places: dict[ThreadState, tuple[int, int]] = {}
        self.tickets = count()

    def priority(self, thread: ThreadState) -> tuple[int, int]:
        return self.places.get(thread, (_WORKER if thread.number else _CALLER, 0))

    def pause(self, thread: ThreadState, level: int) -> None:
        ticket = next(self.tickets)
        self.places[thread] = level, -ticket if self.backwards and level == _BUSY else ticket
        self.wait(thread)
        del self.places[thread]

    def sleep(self, thread: ThreadState, seconds: float) -> None:
        self.pause(thread, _ASLEEP)

    def account(self, thread: ThreadState) -> None:
        self.detector.blame(Stamp(thread.number, 0.0, dict(thread.seen)))
        if not self.answer_ran:  # the threading library alone makes nothing new to watch
            return
        self.answer_ran = False
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_code is Scheduler.run.__code__:
                break
            if module_of(frame) == self.module:
                self.detector.watch_frame(frame)

    def on_step(self, frame: FrameType, event: str, argument: object) -> None:
        thread, caller = current(), frame.f_back
        if thread is None or caller is None or self.over:
            return
        inner, outer = module_of(frame), module_of(caller)
        self.answer_ran |= outer == self.module
        if thread.number and inner == self.module and outer.startswith(_THREADING):
            self.pause(thread, _BUSY)
        elif thread.number and outer == self.module and inner.startswith(_THREADING):
            self.pause(thread, _BUSY if self.in_step and not self.backwards else _WORKER)
        if inner == self.module:  # after the pause: before 3.13, Python writes back the variables that this reads
            self.detector.watch_frame(frame)
