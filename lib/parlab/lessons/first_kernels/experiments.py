"""Lesson 05's experiment on a card. Each part takes a power of two of elements, and checks what it computed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from parlab._types import DeviceArray, Kernel
from parlab.gpu import cuda, to_host, xp
from parlab.gpu.timing import fitting, launcher, seconds_on_card
from parlab.lessons.first_kernels import kernels
from parlab.recorded import Row
from parlab.simt import ceil_div
from parlab.teaching.shared.experiment import Experiment, Results
from parlab.timing import measure

THREADS = 256
_SAMPLE = 4096  # elements checked at each end of a large result


def _launcher(kernel: Kernel, n: int, *args: object) -> Callable[[], None]:
    return launcher(kernel, ceil_div(n, THREADS), THREADS, *args)


def _call_each(calls: list[Callable[[], None]]) -> None:
    for call in calls:
        call()


def random_topics(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(kernels.TOPICS, size=n, dtype=np.int32)


def _random(n: int) -> DeviceArray:
    piece = np.random.default_rng(0).random(min(n, 1_000_003), np.float32)  # repeated, to spare the host's memory
    return xp.tile(xp.asarray(piece), ceil_div(n, len(piece)))[:n]


def _ends(n: int) -> np.ndarray:
    return np.r_[: min(n, _SAMPLE), max(n - _SAMPLE, 0) : n]


def _pick(array: DeviceArray, indices: np.ndarray) -> np.ndarray:
    return to_host(array[xp.asarray(indices)])


def _transfers(largest: int) -> list[Row]:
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
        row = {"n": n} | {name: seconds_on_card(step) for name, step in steps.items()}
        rows.append(row | {"numpy": measure(partial(np.sqrt, x, out=expected)).median})
        np.testing.assert_allclose(back[_ends(n)], expected[_ends(n)], rtol=1e-6)
    return rows


def _waiting(n: int) -> list[Row]:
    x, out, rows = _random(n), xp.zeros(n, np.float32), []
    for steps in 1, 3, 10, 30, 100, 300, 1000:
        launch = _launcher(kernels.nested_roots, n, x, steps, out)
        rows.append({"n": n, "steps": steps, "waiting": seconds_on_card(launch), "not_waiting": measure(launch).median})
        start = expected = _pick(x, _ends(n))
        for _ in range(steps):
            expected = np.sqrt(expected + start)
        np.testing.assert_allclose(_pick(out, _ends(n)), expected, rtol=1e-5)
    return rows


def _launches(n: int) -> list[Row]:
    x, rows = _random(n), []
    for pieces in (4**power for power in range(6) if 4**power <= n):
        out, size = xp.zeros(n, np.float32), n // pieces
        calls = [_launcher(kernels.add_one, size, x[i : i + size], out[i : i + size]) for i in range(0, n, size)]
        rows.append({"n": n, "launches": pieces, "seconds": seconds_on_card(partial(_call_each, calls))})
        np.testing.assert_array_equal(_pick(out, _ends(n)), _pick(x, _ends(n)) + 1)
    return rows


def _strides(n: int) -> list[Row]:
    x, out, rows = _random(n), xp.zeros(n, np.float32), []
    for stride in 1, 2, 4, 8, 16, 32:
        seconds = seconds_on_card(_launcher(kernels.read_strided, n, x, stride, out), burst=4)
        rows.append({"n": n, "stride": stride, "seconds": seconds})
        np.testing.assert_array_equal(_pick(out, _ends(n)), _pick(x, _ends(n) * stride % n))
    return rows


def _histograms(n: int) -> list[Row]:
    topics = random_topics(n)
    there, expected, rows = xp.asarray(topics), np.bincount(topics, minlength=kernels.TOPICS), []
    counters = {"racing": kernels.count_racing, "atomic": kernels.count_atomic, "shared": kernels.count_shared}
    for name, kernel in counters.items():
        totals = xp.zeros(kernels.TOPICS, np.int32)
        launch, counted = _launcher(kernel, n, there, totals), []
        for _ in range(3):
            totals.fill(0)
            launch()
            counted.append(int(to_host(totals).sum()))
            if name != "racing":
                np.testing.assert_array_equal(to_host(totals), expected)
        rows.append({"n": n, "kernel": name, "counted": counted, "seconds": seconds_on_card(launch, burst=4)})
    return rows


# Each part, and its full size.
PARTS: dict[str, tuple[Callable[[int], list[Row]], int]] = {
    "transfers": (_transfers, 2**24),
    "waiting": (_waiting, 2**24),
    "launches": (_launches, 2**26),
    "strides": (_strides, 2**28),
    "histograms": (_histograms, 2**25),
}


def measure_part(part: str) -> list[Row]:
    run, n = PARTS[part]
    return [{"experiment": part} | row for row in run(fitting(n, 12))]  # at most three float32 arrays at once


FIRST_KERNELS = Experiment("first_kernels", gpu=True)


def results(part: str) -> Results:
    return FIRST_KERNELS.results(partial(measure_part, part), experiment=part)
