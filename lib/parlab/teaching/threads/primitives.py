"""Route Python's threads and locks through a scheduler.

Barriers, events, semaphores, queues and pools are all built from `threading`'s locks, so they follow.
Threads that no scheduler runs behave as usual.
"""

import queue
import sys
import threading
import time
import traceback
from _thread import LockType, RLock, allocate_lock
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.process import BaseProcess
from types import FunctionType
from typing import Any

from numba.core.registry import CPUDispatcher

from parlab._types import Answer
from parlab.teaching.threads.scheduler import RunOver, Stamp, current, is_plumbing, running_as

_Thread = threading.Thread
MarkedThread = Any  # a Thread, on which `_start_thread` may have put its ThreadState as `_scheduled`
_start, _join, _is_alive = _Thread.start, _Thread.join, _Thread.is_alive
_sleep, _set_exception, _call = time.sleep, Future.set_exception, CPUDispatcher.__call__
_process_start = BaseProcess.start
_python_rlock, _python_queue = threading._PyRLock, queue._PySimpleQueue  # type: ignore[attr-defined]
_SYNCHRONISERS = Executor, queue.Queue, threading.Barrier, threading.Condition, threading.Event, threading.Semaphore
_one_run = RLock()


class Lock:
    """A lock that gives up the turn instead of blocking."""

    def __init__(self) -> None:
        self._real = allocate_lock()
        self._released: tuple[object, Stamp] | None = None  # under which scheduler, and when

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if (thread := current()) is None:
            return self._real.acquire(blocking, timeout)
        scheduler = thread.scheduler
        if blocking and self._released:
            scheduler.before_lock(thread)
        if blocking and self._real.locked():
            scheduler.wait(thread, lambda: not self._real.locked(), None if timeout < 0 else timeout)
        if scheduler.over and blocking:
            return _wait_unless_stranded(lambda seconds: self._real.acquire(timeout=seconds))
        if not self._real.acquire(blocking and timeout < 0):
            return False
        if self._released and self._released[0] is scheduler:
            scheduler.follow(thread, self._released[1])
        return True

    def release(self) -> None:
        if thread := current():
            self._released = thread.scheduler, thread.scheduler.stamp(thread)
        self._real.release()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def locked(self) -> bool:
        return self._real.locked()

    def _at_fork_reinit(self) -> None:
        self._real = allocate_lock()


def _wait_unless_stranded(wait: Callable[[float], bool]) -> bool:
    """After a run, a pool's idle threads may wait for ever, but the program's own are unwound."""
    idle = all(is_plumbing(frame) for frame, _ in traceback.walk_stack(sys._getframe()))
    while not wait(3600 if idle else 0.05):
        if not idle:
            raise RunOver
    return True


def _start_thread(thread: MarkedThread) -> None:
    parent = current()
    # multiprocessing's ThreadPool has a housekeeper that waits on a pipe, where it would keep the turn for ever.
    if parent is None or parent.scheduler.over or thread.ident or "_handle_workers" in thread.name:
        with running_as(None):
            return _start(thread)
    thread._scheduled = parent.scheduler.add(parent)
    thread.run = partial(parent.scheduler.run_thread, thread._scheduled, thread.run)
    thread.daemon = True
    with running_as(None):
        _start(thread)


def _has_ended(thread: MarkedThread) -> bool:
    return thread._scheduled.end is not None if hasattr(thread, "_scheduled") else not _is_alive(thread)


def _join_thread(thread: MarkedThread, timeout: float | None = None) -> None:
    if (me := current()) is None or thread.ident is None:
        return _join(thread, timeout)
    me.scheduler.wait(me, partial(_has_ended, thread), timeout)
    if me.scheduler.over:
        _wait_unless_stranded(lambda seconds: _join(thread, seconds) or not _is_alive(thread))
    else:
        _thread_is_alive(thread)


def _thread_is_alive(thread: MarkedThread) -> bool:
    if (me := current()) is None or not hasattr(thread, "_scheduled"):
        return _is_alive(thread)
    if thread._scheduled.end is None:
        me.scheduler.sleep(me, 0)  # a loop that polls must let the thread go on
        return True
    me.scheduler.follow(me, thread._scheduled.end)
    return False


def _sleep_thread(seconds: float) -> None:
    if (thread := current()) is None:
        return _sleep(seconds)
    if thread.scheduler.over:
        raise RunOver
    thread.scheduler.sleep(thread, seconds)


def _start_process(process: BaseProcess) -> None:
    if current():
        raise ValueError("processes cannot be watched. Use threads here")
    _process_start(process)


def _fail_future(future: Future[object], error: BaseException) -> None:
    """A pool keeps a task's error until someone asks for the result, and a beginner seldom does."""
    if (thread := current()) and not isinstance(error, RunOver):
        thread.scheduler.errors.append(error)
    _set_exception(future, error)


def _call_compiled(function: CPUDispatcher, /, *arguments: object, **options: object) -> object:
    if (thread := current()) is None:
        return _call(function, *arguments, **options)
    if function.targetoptions.get("parallel"):
        raise ValueError(f"`{function.py_func.__name__}` has parallel=True, and Numba's own threads cannot be watched")
    with running_as(None), thread.scheduler.compiled(function):  # the compiler has locks, so it must keep the turn
        return _call(function, *arguments, **options)


@contextmanager
def scheduled(function: Answer) -> Iterator[None]:
    """Replace the primitives, both in their modules and wherever `function`'s notebook has imported or made one."""
    factories = [(threading.Lock, Lock), (_sleep, _sleep_thread), (queue.SimpleQueue, _python_queue)]
    with _one_run, ExitStack() as stack:
        for namespace in _namespaces(function):
            for name, value in list(namespace.items()):
                ours = next((new for old, new in factories if value is old), None)
                if type(value) in (LockType, RLock):
                    ours = Lock() if type(value) is LockType else _python_rlock()
                if ours is not None:
                    namespace[name] = ours
                    stack.callback(namespace.__setitem__, name, value)
        for owner, name, ours in [
            (threading, "Lock", Lock),
            (threading, "_allocate_lock", Lock),
            (threading, "_CRLock", None),
            (queue, "SimpleQueue", _python_queue),
            (time, "sleep", _sleep_thread),
            (_Thread, "start", _start_thread),
            (_Thread, "join", _join_thread),
            (_Thread, "is_alive", _thread_is_alive),
            (BaseProcess, "start", _start_process),
            (Future, "set_exception", _fail_future),
            (CPUDispatcher, "__call__", _call_compiled),
        ]:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, ours)
        yield


def _namespaces(function: Answer) -> list[dict[str, object]]:
    while isinstance(function, partial):
        function = function.func
    home = getattr(function, "__globals__", {})
    for name in getattr(getattr(function, "__code__", None), "co_names", ()):
        if isinstance(home.get(name), _SYNCHRONISERS) and name not in function.__code__.co_varnames:
            kind = type(home[name]).__name__
            raise ValueError(f"`{name}` is a {kind} from outside the function. Make it inside, where it can be watched")
    helpers = [value.__globals__ for value in home.values() if isinstance(value, FunctionType)]
    beside = [namespace for namespace in helpers if namespace.get("__name__") == home.get("__name__")]
    return list({id(namespace): namespace for namespace in [home, vars(sys.modules["__main__"]), *beside]}.values())
