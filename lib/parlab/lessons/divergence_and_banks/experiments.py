"""Lesson 06's four experiments on a card. The notebook and benchmarks/divergence_and_banks.py both run them.

Each takes the lesson's own kernels, checks their results on random data, and returns a row for each timing.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlab.gpu import cuda, to_host, xp
from parlab.gpu._runtime import free_memory, kernel_argument
from parlab.timing import measure

Row = dict[str, Any]

RATE = 0.001  # of the lesson's `grow` and `shrink`
LAUNCHES = 4  # back to back, so that the card does not wait for Python
STRIDES = range(34)


def _in_runs(length: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
    return lambda i: i // length % 2


# Each gives the path, 0 or 1, of threads i.
PATTERNS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "all the same": np.zeros_like,
    "odd and even": _in_runs(1),
    "runs of 16": _in_runs(16),
    "runs of 32": _in_runs(32),
    "runs of 48": _in_runs(48),
    "one in 32": lambda i: i % 32 == 31,
    "coin flips": lambda i: np.random.default_rng(6).integers(2, size=len(i)),
}


def paths(pattern: str, n: int) -> NDArray[np.int32]:
    return PATTERNS[pattern](np.arange(n, dtype=np.int32)).astype(np.int32)


@cuda.jit
def many_reads(x, out, stride, rounds):
    table = cuda.shared.array(2048, np.float32)
    t = cuda.threadIdx.x
    table[t] = x[t]
    table[t + 1024] = x[t + 1024]
    cuda.syncthreads()
    total = np.float32(0)
    for shift in range(rounds):
        start = (t * stride + 32 * shift) & 1023  # a fixed address would be read once, before the loop
        for k in range(32):
            total += table[start + k]
    out[cuda.grid(1)] = total


@cache
def padded_products(padding: int) -> Any:
    """Return the lesson's dot-product kernel with `padding` unused columns in its tile."""
    width = 32 + padding

    @cuda.jit
    def products(rows, out):
        tile = cuda.shared.array((32, width), np.float32)
        lane, warp, block = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.x
        tile[warp, lane] = rows[block, warp, lane]
        cuda.syncthreads()
        total = np.float32(0)
        for k in range(rows.shape[2]):
            total += tile[warp, k] * tile[lane, k]
        out[block, warp, lane] = total

    return products


def _fitting(n: int) -> int:
    """Halve `n` until a few arrays of that many numbers fit on the card."""
    free = free_memory()
    while free is not None and n > 2048 and 32 * n > free:
        n //= 2
    return n


def _seconds(kernel: Any, blocks: int, threads: Any, arguments: Sequence[Any], out: Any, expected: Any) -> float:
    """Time one launch, and check that it left `expected` in `out`."""
    wrapped = [kernel_argument(value) if isinstance(value, xp.ndarray) else value for value in arguments]
    launch = kernel[blocks, threads]
    out.fill(0)
    timing = measure(lambda: [launch(*wrapped) for _ in range(LAUNCHES)], synchronize=cuda.synchronize)
    if not to_host(xp.allclose(out, xp.asarray(expected), rtol=1e-3)):
        raise RuntimeError(f"{kernel.py_func.__name__} gave a wrong result, so its time means nothing")
    return timing.median / LAUNCHES


def _random(*shape: int) -> NDArray[np.float32]:
    return 1 + np.random.default_rng(6).random(shape, np.float32)


def time_branches(
    two_paths: Any, *, n: int = 2**25, lengths: Sequence[int] = (1, 4, 16, 64, 256), regrouped: Any = None
) -> list[Row]:
    """Time every pattern with the longest paths, and two patterns with paths of every length."""
    n = _fitting(n)
    x, out = xp.asarray(_random(n)), xp.zeros(n, np.float32)
    rows = []
    for pattern in PATTERNS:
        path = xp.asarray(paths(pattern, n))
        for steps in lengths if pattern in ("odd and even", "runs of 32") else lengths[-1:]:
            expected = x * xp.asarray([(1 + RATE) ** steps, (1 - RATE) ** steps], np.float32)[path]
            seconds = _seconds(two_paths, n // 256, 256, (x, path, out, steps), out, expected)
            rows.append({"name": pattern, "steps": steps, "seconds": seconds})
            if regrouped and pattern == "odd and even" and steps == lengths[-1]:
                seconds = _seconds(regrouped, n // 256, 256, (x, out, steps), out, expected)
                rows.append({"name": "regrouped", "steps": steps, "seconds": seconds})
    return [{"experiment": "branches", "n": n, **row} for row in rows]


def time_strides(*, blocks: int = 2048, rounds: int = 32, strides: Sequence[int] = STRIDES) -> list[Row]:
    """Time 32 x `rounds` reads of shared memory by every thread, at each stride."""
    values = _random(2048)
    x, out = xp.asarray(values), xp.zeros(1024 * blocks, np.float32)
    windows = np.convolve(values, np.ones(32), "valid")
    rows = []
    for stride in strides:
        starts = (stride * np.arange(1024)[:, None] + 32 * np.arange(rounds)) % 1024
        expected = np.tile(windows[starts].sum(axis=1, dtype=np.float32), blocks)
        seconds = _seconds(many_reads, blocks, 1024, (x, out, stride, rounds), out, expected)
        rows.append({"experiment": "strides", "stride": stride, "reads": 32 * rounds * out.size, "seconds": seconds})
    return rows


def time_tiles(kernels: dict[str, Any], *, n: int = 2**25) -> list[Row]:
    """Time kernels that take the dot products of every pair of rows in each 32 x 32 tile."""
    blocks = _fitting(n) // 1024
    values = _random(blocks, 32, 32)
    rows, out, expected = xp.asarray(values), xp.zeros(values.shape, np.float32), values @ values.transpose(0, 2, 1)
    seconds = {name: _seconds(kernel, blocks, (32, 32), (rows, out), out, expected) for name, kernel in kernels.items()}
    return [{"experiment": "tiles", "name": name, "n": values.size, "seconds": t} for name, t in seconds.items()]


def time_loops(uneven: Any, lengths: NDArray[Any], *, n: int = 2**25) -> list[Row]:
    """Time a thread for each document, in the given order and sorted. The documents are repeated to make `n`."""
    n = _fitting(n)
    x, out = xp.asarray(_random(n)), xp.zeros(n, np.float32)
    rows = []
    for name, ordered in ("in date order", lengths), ("longest first", np.sort(lengths)[::-1]):
        steps = np.resize(ordered.astype(np.int32), n)
        expected = x * xp.asarray(np.float32(1 + RATE) ** steps.astype(np.float32))
        seconds = _seconds(uneven, n // 256, 256, (x, xp.asarray(steps), out), out, expected)
        rows.append({"experiment": "loops", "name": name, "n": n, "seconds": seconds})
    return rows
