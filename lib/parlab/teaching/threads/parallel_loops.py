"""Time Numba's parallel loops chunk by chunk, on one thread.

A function with `parallel=True` cuts each loop into chunks, and hands them to one C function that runs them on threads.
Its twin here is linked to `_run_chunks` instead, so the chunks are the very ones that a larger machine would get.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from heapq import heapreplace
from weakref import WeakKeyDictionary

import llvmlite.binding as llvm
import numba
from numba.core.registry import CPUDispatcher
from numba.np.ufunc import parallel

from parlab._types import Answer
from parlab.teaching.checking import twins
from parlab.teaching.threads.meter import thread_clock

Region = Callable[[Callable[[], list[float]]], None]  # calls a loop, which returns the seconds of each thread

_Sizes = ctypes.POINTER(ctypes.c_size_t)
_Body = ctypes.CFUNCTYPE(None, _Sizes, _Sizes, _Sizes, ctypes.c_void_p)
_twins: twins.Twins = WeakKeyDictionary()
_regions: list[Region] = []
_errors: list[BaseException] = []


@ctypes.CFUNCTYPE(None, _Body, _Sizes, _Sizes, _Sizes, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
def _run_chunks(body, arrays, sizes, steps, data, n_inner_sizes, n_arrays, n_threads):
    def loop() -> list[float]:
        one = (ctypes.c_size_t * (n_inner_sizes + 1))(1, *sizes[1 : n_inner_sizes + 1])
        threads = [0.0] * n_threads
        for chunk in range(sizes[0]):
            own = (ctypes.c_size_t * n_arrays)(*(arrays[i] + chunk * steps[i] for i in range(n_arrays)))
            start = thread_clock()
            body(own, one, steps, data)
            heapreplace(threads, threads[0] + thread_clock() - start)  # the thread that is free first takes it
        return threads

    try:
        _regions[-1](loop)
    except BaseException as error:  # it cannot pass through compiled code
        _errors.append(error)


def _call_twin(function: CPUDispatcher, cores: int, call: Callable[[CPUDispatcher], object]) -> object:
    threads = numba.get_num_threads()
    set_threads = vars(parallel)["_set_num_threads"]  # the public one refuses more than this machine has
    limited = threads < vars(parallel)["NUM_THREADS"]  # by the program's own `set_num_threads`
    real_runner = llvm.address_of_symbol("numba_parallel_for")
    try:
        llvm.add_symbol("numba_parallel_for", ctypes.cast(_run_chunks, ctypes.c_void_p).value)
        set_threads(min(threads, cores) if limited else cores)
        result = call(twins.twin(function, _twins))
    finally:
        set_threads(threads)
        llvm.add_symbol("numba_parallel_for", real_runner)
    if _errors:
        raise _errors.pop()
    return result


@contextmanager
def chunk_by_chunk(cores: int, region: Region) -> Iterator[None]:
    """Pass every parallel loop to `region`, cut as on a machine with this many cores."""
    is_parallel = cache(lambda function: any(f.targetoptions.get("parallel") for f in twins.with_callees(function)))

    def wrap(real: Answer) -> Answer:
        def call(function: CPUDispatcher, /, *arguments: object, **options: object) -> object:
            if not is_parallel(function):
                return real(function, *arguments, **options)
            return _call_twin(function, cores, lambda twin: real(twin, *arguments, **options))

        return call

    _regions.append(region)
    try:
        with twins.intercepted(wrap):
            yield
    finally:
        _regions.pop()
        _errors.clear()
