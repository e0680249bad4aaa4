"""Lesson 07's experiment on a card: the ladder of sums, each down to one number, against cupy.sum and a copy."""

from collections.abc import Callable, Sequence

import numpy as np

from parlab._types import DeviceArray, Kernel
from parlab.gpu import _runtime, to_host, xp
from parlab.gpu.timing import fitting, launcher, seconds_on_card
from parlab.lessons.reductions import kernels
from parlab.lessons.reductions.kernels import THREADS
from parlab.recorded import Row
from parlab.simt import ceil_div
from parlab.teaching.shared.experiment import Experiment

FULL_SIZE = 2**28
LOADS, BLOCKS_PER_SM = 8, 32  # the top rung's loads in flight, and the grid of the rungs that loop
SWEEP_BLOCKS = 1, 2, 4, 8, 16, 32, 64, 128


def _complete_sum(kernel: Kernel, x: DeviceArray, blocks: int | None) -> Callable[[], DeviceArray]:
    """Return a function that launches `kernel` until one number is left, and returns that array of one.

    A kernel that loops runs on `blocks` blocks and then on one. With None it gets a thread for each element.
    """
    sizes = [blocks, 1] if blocks else [ceil_div(len(x), THREADS)]
    while sizes[-1] > 1:
        sizes.append(ceil_div(sizes[-1], THREADS))
    arrays = [x, *(xp.zeros(size, np.float32) for size in sizes)]
    launches = [launcher(kernel, size, THREADS, arrays[k], arrays[k + 1]) for k, size in enumerate(sizes)]

    def run() -> DeviceArray:
        for launch in launches:
            launch()
        return arrays[-1]

    return run


def _speed(run: Callable[[], DeviceArray], n_bytes: int, calls: int) -> float:
    return n_bytes / seconds_on_card(run, burst=calls) / 1e9


def time_ladder(n: int, loads: Sequence[int], blocks_per_sm: Sequence[int], calls: int = 20) -> list[Row]:
    """Check and time the yardsticks and each rung on `n` floats. The rungs that loop run on each grid."""
    n = fitting(n, 8)  # the numbers and their copy
    # Small whole numbers add up exactly in any order, so the check needs no tolerance that could hide a lost element.
    numbers = np.random.default_rng(0).integers(-8, 9, n, dtype=np.int8)
    x, expected = xp.asarray(numbers).astype(np.float32), int(numbers.sum(dtype=np.int64))
    copy = xp.empty_like(x)
    # A copy's speed counts the bytes read and the bytes written.
    rows: list[Row] = [{"name": "copy", "n": n, "gb_per_s": _speed(lambda: xp.copyto(copy, x), 2 * x.nbytes, calls)}]

    def add(name: str, run: Callable[[], DeviceArray], **shape: int) -> None:
        total = to_host(run()).item()
        if total != expected:
            raise RuntimeError(f"{name} gave {total} for a sum that is {expected}")
        rows.append({"name": name, "n": n, **shape, "gb_per_s": _speed(run, x.nbytes, calls)})

    add("cupy.sum", lambda: xp.sum(x))
    for name in "divergent_tree", "packed_tree", "folded_tree", "shuffled":
        add(name, _complete_sum(getattr(kernels, name), x, None))
    for per_sm in blocks_per_sm:
        blocks = per_sm * (_runtime.multiprocessors() or 1)
        add("grid_stride", _complete_sum(kernels.grid_stride, x, blocks), blocks_per_sm=per_sm)
        for count in loads:
            add("in_flight", _complete_sum(kernels.with_loads(count), x, blocks), blocks_per_sm=per_sm, loads=count)
    return [row | {"share_of_cupy": row["gb_per_s"] / rows[1]["gb_per_s"]} for row in rows]


REDUCTIONS = Experiment("reductions", gpu=True)
