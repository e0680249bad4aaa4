"""Figures and widgets for lesson 07."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlab import gpu
from parlab.lessons.reductions import experiments as timing
from parlab.lessons.reductions import kernels
from parlab.lessons.reductions.kernels import THREADS
from parlab.recorded import Row
from parlab.simt import Trace
from parlab.teaching.experiment import Results
from parlab.teaching.pictures import IDLE, LABEL
from parlab.teaching.speeds import Bar, bar_chart, compared
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, Picture, new_figure
from parlab.teaching.widgets import Explorer, choice, slider

_RUNGS = {
    "divergent_tree": "1  divergent tree",
    "packed_tree": "2  packed tree",
    "folded_tree": "3  folded tree",
    "shuffled": "4  shuffles",
    "grid_stride": "5  grid-stride loop",
    "in_flight": "6  loads in flight",
}


def _additions(title: str, values: Sequence[int], rounds: dict[int, list[tuple[int, int]]], unit: str) -> Picture:
    """Draw `values` through rounds of additions. Each gap has its pairs: (who adds, whose value)."""
    figure, axes = new_figure(title, size=(8, 1.3 + 0.7 * len(rounds)))
    row, changed = np.array(values), set(range(len(values)))
    for y, pairs in enumerate([[], *rounds.values()]):
        if y:
            before, changed = row.copy(), {to for to, _ in pairs}
            for to, source in pairs:
                row[to] += before[source]
                axes.plot([to, to, source], [y - 1, y, y - 1], color=BLUE, linewidth=1.2)
        for x, value in enumerate(row):
            box = {"boxstyle": "round", "facecolor": BLUE if y and x in changed else IDLE, "edgecolor": "none"}
            axes.text(
                x, y, f"{value:^3}", ha="center", va="center", color="white" if y and x in changed else INK, bbox=box
            )
    axes.set_yticks(range(len(rounds) + 1), ["start", *(f"gap {gap}" for gap in rounds)])
    axes.set(xticks=range(len(row)), xlabel=unit, xlim=(-0.5, len(row) - 0.5), ylim=(len(rounds) + 0.4, -0.4))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


def _gaps(values: Sequence[int]) -> list[int]:
    if len(values) not in (2, 4, 8, 16):
        raise ValueError(f"the picture takes 2, 4, 8 or 16 numbers, not {len(values)}")
    return [2**k for k in range(len(values).bit_length() - 1)]


def tree(values: Sequence[int]) -> Picture:
    """Draw a sum of neighbouring pairs."""
    rounds = {gap: [(t, t + gap) for t in range(0, len(values), 2 * gap)] for gap in _gaps(values)}
    return _additions(f"Adding in pairs sums {len(values)} numbers in {len(rounds)} rounds", values, rounds, "slot")


def fold(values: Sequence[int]) -> Picture:
    """Draw a sum that adds the upper half to the lower."""
    rounds = {gap: [(t, t + gap) for t in range(gap)] for gap in reversed(_gaps(values))}
    return _additions("Folding in half keeps the slots in use side by side", values, rounds, "slot")


def scan(values: Sequence[int]) -> Picture:
    """Draw a scan in which each lane adds the value from `gap` lanes below."""
    rounds = {gap: [(t, t - gap) for t in range(gap, len(values))] for gap in _gaps(values)}
    return _additions(f"{len(rounds)} rounds give all {len(values)} running sums", values, rounds, "lane")


@cache
def _traced(name: str) -> Trace:
    return gpu.trace(getattr(kernels, name), 1, THREADS, np.ones(THREADS, np.float32), np.zeros(1, np.float32))


def _round(tree: str, number: int) -> Picture:
    stores = [step for step in _traced(tree).steps if step.kind == "store" and step.space == "shared"]
    step = stores[number]  # the first store fills the array
    masks = np.array([step.mask(warp, 0) for warp in range(THREADS // 32)])
    addresses = step.lane_addresses(0, 0)
    depth = np.bincount(addresses[addresses >= 0] // 4 % 32, minlength=32)
    conflict = f"a bank conflict of {depth.max()} ways" if depth.max() > 1 else "no bank conflict"
    work = f"{masks.sum()} of {THREADS} threads add, in {masks.any(axis=1).sum()} of {len(masks)} warps"
    title = f"Round {number}: {work}, with {conflict}\n{LABEL}"
    figure, (left, right) = new_figure(title, 1, 2, size=(9, 3.2), width_ratios=[3, 2])
    lane, warp = np.meshgrid(range(32), range(len(masks)))
    left.scatter(lane[~masks], warp[~masks], s=12, color=IDLE, marker="s")
    left.scatter(lane[masks], warp[masks], s=70, color=BLUE, marker="s")
    left.set(title="Threads that add (large squares)", xlabel="lane", ylabel="warp", ylim=(len(masks) - 0.4, -0.6))
    left.set(xticks=[0, 8, 16, 24, 31], yticks=range(len(masks)))
    right.bar(range(32), depth, color=ORANGE if depth.max() > 1 else BLUE)
    right.set(title="Where warp 0 stores", xlabel="bank", ylabel="words", ylim=(0, 8.4), xticks=[0, 8, 16, 24, 31])
    return figure


def explore_trees() -> Explorer:
    """Step through the rounds of the three trees, as the simulator traced them."""
    trees = "divergent_tree", "packed_tree", "folded_tree"
    return Explorer(_round, tree=choice("tree", trees, trees[0]), number=slider("round", range(1, 9), 3))


@cache
def _timings() -> Results:
    return timing.REDUCTIONS.results(partial(timing.time_ladder, timing.FULL_SIZE, [timing.LOADS], timing.SWEEP_BLOCKS))


def _rows(name: str) -> list[Row]:
    return [row for row in _timings()[0] if row["name"] == name and row.get("loads", timing.LOADS) == timing.LOADS]


def _speed(name: str) -> float:
    (row,) = (row for row in _rows(name) if row.get("blocks_per_sm", timing.BLOCKS_PER_SM) == timing.BLOCKS_PER_SM)
    return row["gb_per_s"]


def _caption() -> str:
    rows, label = _timings()
    return f"({rows[0]['n'] / 1e6:.0f} million floats, {label})"


def ladder(rungs: int) -> Picture:
    """Draw the speed of the first `rungs` rungs beside the two yardsticks."""
    if rungs not in range(1, len(_RUNGS) + 1):
        raise ValueError(f"the ladder has rungs 1 to {len(_RUNGS)}, not {rungs!r}")
    rows, label = _timings()
    bars = [Bar(title, _speed(name), label) for name, title in list(_RUNGS.items())[:rungs]]
    cupy, copy = (
        Bar("cupy.sum", _speed("cupy.sum"), label, GREY),
        Bar("copy, read + written", _speed("copy"), label, GREY),
    )
    finding = f"Rung {rungs} runs at {bars[-1].value / cupy.value:.0%} of the speed of cupy.sum"
    if rungs == 1:
        claim = compared("rung 1", 1 / bars[0].value, "cupy.sum", 1 / cupy.value)
    else:
        claim = compared(f"rung {rungs}", 1 / bars[-1].value, "rung 1", 1 / bars[0].value)
    return bar_chart(finding, [*bars, cupy, copy], f"speed of summing {rows[0]['n']:,} floats", "GB/s", claim=claim)


def grid_sizes() -> Picture:
    """Draw the speed of the two rungs that loop against the size of their grid."""
    gain = _rows("in_flight")[0]["gb_per_s"] / _rows("grid_stride")[0]["gb_per_s"]
    title = f"On the smallest grid, {timing.LOADS} loads in flight run at {gain:.1f} times the plain loop's speed"
    speeds = [row["gb_per_s"] for row in _rows("grid_stride")]
    claim = compared("on the smallest grid, rung 5", 1 / speeds[0], "on the largest", 1 / speeds[-1])
    figure, axes = new_figure(f"{title}\n{_caption()}", claim=claim)
    for name, colour, marker in ("grid_stride", BLUE, "o"), ("in_flight", GREEN, "s"):
        points = [(row["blocks_per_sm"], row["gb_per_s"]) for row in _rows(name)]
        axes.plot(*zip(*points), color=colour, marker=marker, label=f"rung {_RUNGS[name]}")
    axes.axhline(_speed("cupy.sum"), color=GREY, linestyle="--", label="cupy.sum")
    axes.set_xscale("log", base=2)
    axes.set_xticks(timing.SWEEP_BLOCKS, timing.SWEEP_BLOCKS)
    axes.set(xlabel=f"blocks of {THREADS} threads for each multiprocessor", ylabel="GB/s", ylim=(0, None))
    axes.legend(loc="lower right")
    return figure


def explore_vote(weights: NDArray[Any]) -> Explorer:
    """Show which lanes vote yes as the random number moves."""
    running, lanes = np.cumsum(weights), np.arange(len(weights))

    def draw(u: float) -> Picture:
        yes = running <= u * running[-1]
        topic = yes.sum()
        figure, axes = new_figure(f"With u = {u}, the number of yes votes is {topic}: topic {topic} is drawn")
        axes.bar(lanes, running - weights, color=IDLE, label="weights of the lanes below")
        axes.bar(lanes, weights, bottom=running - weights, color=BLUE, label="the lane's own weight")
        axes.bar(topic, weights[topic], bottom=running[topic] - weights[topic], color=ORANGE, hatch="//", label="drawn")
        axes.axhline(u * running[-1], color=INK, linestyle="--", label="target: u × total")
        axes.set_xticks(lanes, [f"{lane}\n{int(vote)}" for lane, vote in zip(lanes, yes)], size=8)
        axes.set(xlabel="lane, and below it its vote (1: my running sum is at most the target)", ylabel="running sum")
        figure.legend(loc="outside lower center", ncols=4)
        return figure

    return Explorer(draw, u=slider("u", [k / 20 for k in range(20)] + [0.999], 0.5))


def frequencies(topics: NDArray[Any], weights: NDArray[Any]) -> Picture:
    """Compare how often each topic was drawn with its share of the weight."""
    seen, exact = np.bincount(topics, minlength=len(weights)) / len(topics), weights / weights.sum()
    title = f"{len(topics):,} warps draw each topic within {100 * abs(seen - exact).max():.1f} points of its share"
    figure, axes = new_figure(title, size=(8, 3))
    axes.bar(range(len(seen)), 100 * seen, color=BLUE, label="drawn (measured)")
    axes.plot(100 * exact, "o", color=ORANGE, markeredgecolor=INK, label="weight ÷ total (modelled)")
    axes.set(xlabel="topic", ylabel="share of the draws (%)")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
