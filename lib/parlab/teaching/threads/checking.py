"""Check a threaded answer in forced orders, so that a fault shows every time and on one core."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from parlab._types import Answer
from parlab.teaching.cases import Case, describe
from parlab.teaching.checker import CannotTell, Wrong
from parlab.teaching.checking.explain import explain_error
from parlab.teaching.threads.orders import ORDERS, Call, Interleaver, Task
from parlab.teaching.threads.primitives import scheduled
from parlab.teaching.threads.scheduler import CannotFollow, Deadlock

__all__ = ["Call", "Outcome", "Task", "interleavings"]

_CAUSES = {
    "argument after * must be an iterable": "`args` must be a tuple, and a tuple of one needs its comma: `args=(x,)`.",
    "group argument must be None": "`Thread` needs the keywords: `Thread(target=work, args=(x,))`.",
    "cannot join thread before": "a missing `thread.start()`.",
    "context manager protocol": "`Lock` where `Lock()` is meant.",
    "cannot access local variable": "assigning to a variable of the outer function, which needs `nonlocal`.",
}


@dataclass(frozen=True)
class Outcome:
    """What an answer did in one order."""

    case: Case
    backwards: bool
    result: Any
    arguments: Case  # as the answer left them
    calls: list[Call]
    race: str
    most_threads: int  # alive at one time, apart from the caller's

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
    """Run an answer with its workers finishing first to last, then last to first, and then in lockstep.

    An error in any thread, a deadlock and a missing join are all reported here.
    """
    has_tasks = any(isinstance(value, Task) for value in case.values())
    for order in ORDERS:
        scheduler = Interleaver(order, has_tasks)
        arguments = deepcopy(dict(case))
        try:
            with scheduled(answer):
                result = scheduler.run(partial(answer, *arguments.values()))
        except Deadlock as deadlock:
            cause = "a lock that is not released, or a barrier that waits for more threads than are running."
            raise _wrong(f"it deadlocks, as {deadlock}.\n  Likely cause: {cause}", case) from None
        except CannotFollow as reason:
            raise CannotTell(f"{reason}.") from None
        except Wrong:
            raise
        except Exception as error:
            causes = [cause for words, cause in _CAUSES.items() if words in str(error)]
            raise _wrong(explain_error(error, answer, causes[0] if causes else scheduler.gave_up), case) from error
        if scheduler.returned_early():
            cause = scheduler.gave_up or "a thread that was never joined. Join every one; a `sleep` promises nothing."
            raise _wrong(f"it can return while a worker is still running.\n  Likely cause: {cause}", case)
        race = scheduler.detector.race
        yield Outcome(case, scheduler.backwards, result, arguments, scheduler.calls, race, scheduler.most_threads)


def _wrong(message: str, case: Case) -> Wrong:
    return Wrong(f"{message}\n  Case:     {describe(case)}")
