"""Figures and widgets for lesson 07."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from parlab import gpu
from parlab.lessons.reductions import kernels
from parlab.lessons.reductions.kernels import THREADS
from parlab.lessons.reductions.speed_figures import grid_sizes, ladder
from parlab.simt import Trace
from parlab.teaching.pictures import IDLE, LABEL
from parlab.teaching.style import BLUE, INK, ORANGE, Picture, new_figure
from parlab.teaching.widgets import Explorer, choice, slider

__all__ = ["explore_trees", "explore_vote", "fold", "frequencies", "grid_sizes", "ladder", "scan", "tree"]

_TREES = {"divergent tree": "divergent_tree", "packed tree": "packed_tree", "sequential addressing": "folded_tree"}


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
    return _additions("Sequential addressing keeps the slots in use side by side", values, rounds, "slot")


def scan(values: Sequence[int]) -> Picture:
    """Draw a scan in which each lane adds the value from `gap` lanes below."""
    rounds = {gap: [(t, t - gap) for t in range(gap, len(values))] for gap in _gaps(values)}
    return _additions(f"{len(rounds)} rounds give all {len(values)} running sums", values, rounds, "lane")


@cache
def _traced(name: str) -> Trace:
    return gpu.trace(getattr(kernels, name), 1, THREADS, np.ones(THREADS, np.float32), np.zeros(1, np.float32))


def _round(tree: str, number: int) -> Picture:
    stores = [step for step in _traced(_TREES[tree]).steps if step.kind == "store" and step.space == "shared"]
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
    tree = choice("tree", list(_TREES), "divergent tree")
    return Explorer(_round, tree=tree, number=slider("round", range(1, 9), 3))


def explore_vote(weights: np.ndarray) -> Explorer:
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


def frequencies(topics: np.ndarray, weights: np.ndarray) -> Picture:
    """Compare how often each topic was drawn with its share of the weight."""
    seen, exact = np.bincount(topics, minlength=len(weights)) / len(topics), weights / weights.sum()
    title = f"{len(topics):,} warps draw each topic within {100 * abs(seen - exact).max():.1f} points of its share"
    figure, axes = new_figure(title, size=(8, 3))
    axes.bar(range(len(seen)), 100 * seen, color=BLUE, label="drawn (measured)")
    axes.plot(100 * exact, "o", color=ORANGE, markeredgecolor=INK, label="weight ÷ total (modelled)")
    axes.set(xlabel="topic", ylabel="share of the draws (%)")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
