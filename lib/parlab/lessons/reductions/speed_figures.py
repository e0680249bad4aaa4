"""Lesson 07's charts of speed. `yours` maps the number of a rung to the learner's kernel for it."""

from collections.abc import Mapping
from functools import cache, partial

from parlab._types import Kernel
from parlab.gpu import _runtime, placeholder
from parlab.gpu.model import card
from parlab.gpu.timing import time_launch
from parlab.lessons.reductions.experiments import BLOCKS_PER_SM, FULL_SIZE, LOADS, REDUCTIONS, SWEEP_BLOCKS, time_ladder
from parlab.lessons.reductions.kernels import THREADS
from parlab.simt import ceil_div
from parlab.teaching.shared.experiment import Results
from parlab.teaching.speeds import YOURS, Bar, bar_chart, with_yours
from parlab.teaching.style import BLUE, GREEN, GREY, Picture, new_figure

# Each rung's name in the experiment's rows, and on a chart.
_RUNGS = {
    1: ("divergent_tree", "1  divergent tree"),
    2: ("packed_tree", "2  packed tree"),
    3: ("folded_tree", "3  sequential addressing"),
    4: ("shuffled", "4  shuffles"),
    5: ("grid_stride", "5  grid-stride loop"),
    6: ("in_flight", "6  reads in flight"),
}
_LOOPING = 5, 6  # the other rungs take a thread for each element
_YOUR_GRIDS = 1, 4, BLOCKS_PER_SM  # few, because each takes a moment to model


@cache
def _results() -> Results:
    return REDUCTIONS.results(partial(time_ladder, FULL_SIZE, [LOADS], SWEEP_BLOCKS))


def _speeds(name: str) -> dict[int, float]:
    """Return a rung's or a yardstick's GB/s for each number of blocks per multiprocessor."""
    rows = [row for row in _results().rows if row["name"] == name and row.get("loads", LOADS) == LOADS]
    return {row.get("blocks_per_sm", BLOCKS_PER_SM): row["gb_per_s"] for row in rows}


def _bar(name: str, title: str, colour: str = BLUE) -> Bar:
    return Bar(title, _speeds(name)[BLOCKS_PER_SM], _results().label, colour)


@cache
def _your_bar(kernel: Kernel, rung: int, blocks_per_sm: int) -> Bar:
    """Time the first launch of a sum. The later ones have at most a 256th of its work."""
    n = _results().rows[0]["n"]
    multiprocessors = _runtime.multiprocessors() or card.MULTIPROCESSORS
    blocks = blocks_per_sm * multiprocessors if rung in _LOOPING else ceil_div(n, THREADS)
    time = time_launch(kernel, blocks, THREADS, placeholder(n), placeholder(blocks))
    return Bar(f"your {kernel.py_func.__name__}", 4 * n / time.seconds / 1e9, time.label, YOURS)


def ladder(rungs: int, *, yours: Mapping[int, Kernel] | None = None) -> Picture:
    """Draw the speed of the first `rungs` rungs, each with the learner's under it, beside the two yardsticks."""
    if rungs not in _RUNGS:
        raise ValueError(f"the ladder has rungs 1 to {len(_RUNGS)}, not {rungs!r}")
    bars = []
    for rung in range(1, rungs + 1):
        bars.append(_bar(*_RUNGS[rung]))
        if yours and rung in yours:
            bars.append(_your_bar(yours[rung], rung, BLOCKS_PER_SM))
    top, cupy = _bar(*_RUNGS[rungs]), _bar("cupy.sum", "cupy.sum", GREY)
    claim = f"the ladder up to rung {rungs}, beside cupy.sum and a copy"
    finding = f"Rung {rungs} runs at {top.value / cupy.value:.0%} of the speed of cupy.sum"
    bars += [cupy, _bar("copy", "copy (read + written)", GREY)]
    return bar_chart(finding, bars, f"speed of summing {_results().rows[0]['n']:,} floats", "GB/s", claim=claim)


def grid_sizes(*, yours: Mapping[int, Kernel] | None = None) -> Picture:
    """Draw the speed of the two rungs that loop, and of the learner's rung 5, against the size of the grid."""
    plain, unrolled = _speeds("grid_stride"), _speeds("in_flight")
    fewest = min(plain)
    bars = [_your_bar(yours[5], 5, blocks) for blocks in _YOUR_GRIDS] if yours and 5 in yours else []
    finding = f"On the smallest grid, rung 6 is {unrolled[fewest] / plain[fewest]:.1f} times as fast as rung 5"
    claim = "rungs 5 and 6 on grids of each size"
    figure, axes = new_figure(f"{finding}\n({_results().label})", claim=with_yours(claim, bars[:1]))
    for rung, speeds, colour, marker in (5, plain, BLUE, "o"), (6, unrolled, GREEN, "s"):
        axes.plot(list(speeds), list(speeds.values()), color=colour, marker=marker, label=f"rung {_RUNGS[rung][1]}")
    if bars:
        label = f"{bars[0].name} ({bars[0].label})"
        axes.plot(_YOUR_GRIDS, [bar.value for bar in bars], "*", color=YOURS, markersize=14, label=label)
    axes.axhline(_speeds("cupy.sum")[BLOCKS_PER_SM], color=GREY, linestyle="--", label="cupy.sum")
    axes.set_xscale("log", base=2)
    axes.set_xticks(SWEEP_BLOCKS, SWEEP_BLOCKS)
    axes.set(xlabel=f"blocks of {THREADS} threads for each multiprocessor", ylabel="GB/s", ylim=(0, None))
    axes.legend(loc="lower right")
    return figure
