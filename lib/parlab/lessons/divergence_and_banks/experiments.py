"""Lesson 06's experiment on a card. Each part checks its kernels on random data, and returns a row for each time."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parlab._types import DeviceArray, Extent, Kernel
from parlab.gpu import to_host, xp
from parlab.gpu.timing import fitting, launcher, seconds_on_card
from parlab.lessons.divergence_and_banks import kernels
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment

_RATE = float(kernels.RATE)
_BYTES_EACH = 32  # a few arrays are alive at once, and checking a result makes more
STRIDES = range(34)


def _in_runs(length: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda i: i // length % 2


# Each gives the path, 0 or 1, of threads i.
PATTERNS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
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


def _seconds(
    kernel: Kernel, blocks: int, threads: Extent, arguments: Sequence[object], out: DeviceArray, expected: ArrayLike
) -> float:
    """Time one launch, and check that it left `expected` in `out`."""
    out.fill(0)
    seconds = seconds_on_card(launcher(kernel, blocks, threads, *arguments), burst=4)
    if not to_host(xp.allclose(out, xp.asarray(expected), rtol=1e-3)):
        raise RuntimeError(f"{kernel.py_func.__name__} gave a wrong result, so its time means nothing")
    return seconds


def _random(*shape: int) -> NDArray[np.float32]:
    return 1 + np.random.default_rng(6).random(shape, np.float32)


def time_branches(two_paths: Kernel, *, n: int = 2**25, lengths: Sequence[int] = (1, 4, 16, 64, 256)) -> list[Row]:
    """Time every pattern with the longest paths, and two patterns with paths of every length."""
    n = fitting(n, _BYTES_EACH)
    x, out = xp.asarray(_random(n)), xp.zeros(n, np.float32)
    rows = []
    for pattern in PATTERNS:
        path = xp.asarray(paths(pattern, n))
        for steps in lengths if pattern in ("odd and even", "runs of 32") else lengths[-1:]:
            expected = x * xp.asarray([(1 + _RATE) ** steps, (1 - _RATE) ** steps], np.float32)[path]
            seconds = _seconds(two_paths, n // 256, 256, (x, path, out, steps), out, expected)
            rows.append({"name": pattern, "steps": steps, "seconds": seconds})
            if pattern == "odd and even" and steps == lengths[-1]:
                seconds = _seconds(kernels.one_path_per_warp, n // 256, 256, (x, out, steps), out, expected)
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
        seconds = _seconds(kernels.many_reads, blocks, 1024, (x, out, stride, rounds), out, expected)
        rows.append({"experiment": "strides", "stride": stride, "reads": 32 * rounds * out.size, "seconds": seconds})
    return rows


def time_tiles(direct: Kernel, tiled: Kernel, *, n: int = 2**25) -> list[Row]:
    """Time kernels that take the dot products of every pair of rows in each 32 x 32 tile."""
    blocks = fitting(n, _BYTES_EACH) // 1024
    values = _random(blocks, 32, 32)
    rows, out, expected = xp.asarray(values), xp.zeros(values.shape, np.float32), values @ values.transpose(0, 2, 1)
    layouts = {
        "no tile": direct,
        "tile": tiled,
        "padded tile": kernels.padded_products(1),
        "skewed tile": kernels.products_swizzled,
    }
    seconds = {name: _seconds(kernel, blocks, (32, 32), (rows, out), out, expected) for name, kernel in layouts.items()}
    return [{"experiment": "tiles", "name": name, "n": values.size, "seconds": t} for name, t in seconds.items()]


def time_loops(uneven: Kernel, lengths: np.ndarray, *, n: int = 2**25) -> list[Row]:
    """Time a thread for each document, in the given order and sorted. The documents are repeated to make `n`."""
    n = fitting(n, _BYTES_EACH)
    x, out = xp.asarray(_random(n)), xp.zeros(n, np.float32)
    rows = []
    for name, ordered in ("in date order", lengths), ("longest first", np.sort(lengths)[::-1]):
        steps = np.resize(ordered.astype(np.int32), n)
        expected = x * xp.asarray(np.float32(1 + _RATE) ** steps.astype(np.float32))
        seconds = _seconds(uneven, n // 256, 256, (x, xp.asarray(steps), out), out, expected)
        rows.append({"experiment": "loops", "name": name, "n": n, "seconds": seconds})
    return rows


DIVERGENCE_AND_BANKS = Experiment("divergence_and_banks", gpu=True)
