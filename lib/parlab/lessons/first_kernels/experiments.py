"""Lesson 05's experiments on a card, shared by its figures and benchmarks/first_kernels.py.

Each takes a number of elements, a power of two, checks what its kernels computed, and returns rows of results.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from parlab import recorded
from parlab.gpu import cuda, description, on_gpu, to_host, xp
from parlab.gpu._runtime import free_memory, kernel_argument
from parlab.timing import measure

__all__: list[str] = []

Rows = list[dict[str, Any]]

_BENCHMARK = "first_kernels"
_THREADS = 256
_TOPICS = 32
_SAMPLE = 4096  # elements checked at each end of a large result


@cuda.jit
def _add_one(x, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] + np.float32(1)


@cuda.jit
def _nested_roots(x, steps, out):
    i = cuda.grid(1)
    if i < out.size:
        start = value = x[i]
        for _ in range(steps):
            value = math.sqrt(value + start)
        out[i] = value


@cuda.jit
def _read_strided(x, stride, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[(i * stride) & (x.size - 1)]  # wraps round, so that every stride makes as many reads


@cuda.jit
def _count_racing(topics, totals):
    i = cuda.grid(1)
    if i < topics.size:
        totals[topics[i]] += 1


@cuda.jit
def _count_atomic(topics, totals):
    i = cuda.grid(1)
    if i < topics.size:
        cuda.atomic.add(totals, topics[i], 1)


@cuda.jit
def _count_shared(topics, totals):
    ours = cuda.shared.array(_TOPICS, np.int32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    if t < _TOPICS:
        ours[t] = 0
    cuda.syncthreads()
    if i < topics.size:
        cuda.atomic.add(ours, topics[i], 1)
    cuda.syncthreads()
    if t < _TOPICS:
        cuda.atomic.add(totals, t, ours[t])


def _launcher(kernel: Any, n: int, *args: Any) -> Callable[[], None]:
    wrapped = [kernel_argument(arg) if isinstance(arg, xp.ndarray) else arg for arg in args]
    return partial(kernel[-(-n // _THREADS), _THREADS], *wrapped)


def _seconds(*calls: Callable[[], object], times: int = 1) -> float:
    """Time the calls, made `times` over with no wait between them, and return the time of one round."""
    return measure(lambda: [call() for call in calls * times], synchronize=cuda.synchronize).median / times


def _random(n: int) -> Any:
    piece = np.random.default_rng(0).random(min(n, 1_000_003), np.float32)  # repeated, to spare the host's memory
    return xp.tile(xp.asarray(piece), -(-n // len(piece)))[:n]


def _ends(n: int) -> np.ndarray:
    return np.r_[: min(n, _SAMPLE), max(n - _SAMPLE, 0) : n]


def _pick(array: Any, indices: np.ndarray) -> np.ndarray:
    return to_host(array[xp.asarray(indices)])


def _transfers(largest: int) -> Rows:
    rows = []
    for n in (largest >> shift for shift in range(18, -1, -2) if largest >> shift):
        x = np.random.default_rng(0).random(n, np.float32)
        expected, back = np.empty_like(x), np.empty_like(x)
        there, roots = xp.zeros(n, np.float32), xp.zeros(n, np.float32)
        steps: dict[str, Callable[[], object]] = {
            "copy_in": partial(cuda.as_cuda_array(there).copy_to_device, x),
            "compute": partial(xp.sqrt, there, out=roots),
            "copy_back": partial(cuda.as_cuda_array(roots).copy_to_host, back),
        }
        row = {"n": n} | {name: _seconds(step) for name, step in steps.items()}
        rows.append(row | {"numpy": measure(partial(np.sqrt, x, out=expected)).median})
        np.testing.assert_allclose(back[_ends(n)], expected[_ends(n)], rtol=1e-6)
    return rows


def _waiting(n: int) -> Rows:
    x, out, rows = _random(n), xp.zeros(n, np.float32), []
    for steps in 1, 3, 10, 30, 100, 300, 1000:
        launch = _launcher(_nested_roots, n, x, steps, out)
        rows.append({"n": n, "steps": steps, "waiting": _seconds(launch), "not_waiting": measure(launch).median})
        start = expected = _pick(x, _ends(n))
        for _ in range(steps):
            expected = np.sqrt(expected + start)
        np.testing.assert_allclose(_pick(out, _ends(n)), expected, rtol=1e-5)
    return rows


def _launches(n: int) -> Rows:
    x, rows = _random(n), []
    for pieces in (4**power for power in range(6) if 4**power <= n):
        out, size = xp.zeros(n, np.float32), n // pieces
        calls = [_launcher(_add_one, size, x[i : i + size], out[i : i + size]) for i in range(0, n, size)]
        rows.append({"n": n, "launches": pieces, "seconds": _seconds(*calls)})
        np.testing.assert_array_equal(_pick(out, _ends(n)), _pick(x, _ends(n)) + 1)
    return rows


def _strides(n: int) -> Rows:
    x, out, rows = _random(n), xp.zeros(n, np.float32), []
    for stride in 1, 2, 4, 8, 16, 32:
        seconds = _seconds(_launcher(_read_strided, n, x, stride, out), times=4)
        rows.append({"n": n, "stride": stride, "seconds": seconds})
        np.testing.assert_array_equal(_pick(out, _ends(n)), _pick(x, _ends(n) * stride % n))
    return rows


def _histograms(n: int) -> Rows:
    topics = np.random.default_rng(0).integers(_TOPICS, size=n, dtype=np.int32)
    there, expected, rows = xp.asarray(topics), np.bincount(topics, minlength=_TOPICS), []
    for name, kernel in ("racing", _count_racing), ("atomic", _count_atomic), ("shared", _count_shared):
        totals = xp.zeros(_TOPICS, np.int32)
        launch, counted = _launcher(kernel, n, there, totals), []
        for _ in range(3):
            totals.fill(0)
            launch()
            counted.append(int(to_host(totals).sum()))
            if name != "racing":
                np.testing.assert_array_equal(to_host(totals), expected)
        rows.append({"n": n, "kernel": name, "counted": counted, "seconds": _seconds(launch, times=4)})
    return rows


_EXPERIMENTS: dict[str, tuple[Callable[[int], Rows], int]] = {
    "transfers": (_transfers, 2**24),
    "waiting": (_waiting, 2**24),
    "launches": (_launches, 2**26),
    "strides": (_strides, 2**28),
    "histograms": (_histograms, 2**25),
}


def _run(name: str) -> Rows:
    """Run an experiment at its full size, or at the largest that leaves half of the card's free memory alone."""
    experiment, n = _EXPERIMENTS[name]
    room = (free_memory() or 0) // 24  # at most three float32 arrays are alive at once
    rows = experiment(min(n, 1 << max(room.bit_length() - 1, 10)))
    if on_gpu:
        xp.get_default_memory_pool().free_all_blocks()  # Numba cannot use what CuPy keeps in reserve
    return rows


def _results(name: str) -> tuple[Rows, str]:
    """Return an experiment's rows and their label: from this card, or else from the recording."""
    if on_gpu:
        return _run(name), f"measured on {description}"
    recording = recorded.load(_BENCHMARK)
    return recording.where(experiment=name), recording.gpu_label
