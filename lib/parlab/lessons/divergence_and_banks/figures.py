"""Figures and widgets for lesson 06, warp divergence and bank conflicts."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from parlab import gpu
from parlab._types import Answer, Kernel
from parlab.lessons.divergence_and_banks import experiments, kernels
from parlab.lessons.divergence_and_banks.experiments import DIVERGENCE_AND_BANKS
from parlab.recorded import Label
from parlab.simt import Trace
from parlab.teaching import pictures
from parlab.teaching.checker import yours_or
from parlab.teaching.shared.experiment import Results
from parlab.teaching.speeds import Bar, bar_chart, draw_bars, your_bars
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, Picture, new_figure
from parlab.teaching.widgets import Explorer, choice, slider

_KEY = {"idle": pictures.IDLE, "in the kernel": GREY, "in grow": BLUE, "in shrink": ORANGE}


def _activity(traced: Trace, warp: int) -> np.ndarray:
    """Return lanes x issued statements, each an index into `_KEY`."""
    steps = [step for step in traced.steps if step.kind == "statement" and step.mask(warp).any()]
    return np.array([step.mask(warp) * {"grow": 2, "shrink": 3}.get(step.place.function, 1) for step in steps]).T


def _draw_lanes(axes: Axes, activity: np.ndarray) -> None:
    x, y = np.arange(activity.shape[1] + 1), np.arange(33) - 0.5
    colours = ListedColormap(list(_KEY.values()))
    axes.pcolormesh(x, y, activity, cmap=colours, vmin=0, vmax=3, edgecolors="white", linewidth=0.2 * (len(x) < 80))
    axes.set(ylim=(31.5, -0.5), yticks=[0, 8, 16, 24, 31], xlabel="statements issued →")


def _add_key(figure: Picture, entries: int) -> None:
    handles = [Patch(color=colour, label=label) for label, colour in list(_KEY.items())[:entries]]
    figure.legend(handles=handles, loc="outside lower center", ncols=entries)


def branch_patterns(two_paths: Kernel) -> Explorer:
    """Show what three warps issue when their threads choose paths in a pattern."""

    def draw(pattern: str) -> Picture:
        x, path = np.ones(96, np.float32), experiments.paths(pattern, 96)
        traced = gpu.trace(two_paths, 1, 96, x, path, np.zeros_like(x), 6)
        warps = [_activity(traced, warp) for warp in range(3)]
        split = sum(2 in activity and 3 in activity for activity in warps)
        finding = f"{split} of 3 warps {'diverges' if split == 1 else 'diverge'}: {traced.issues} issues"
        title = f"{finding}, {traced.lane_efficiency:.0%} of lanes active\n{pictures.LABEL}"
        figure, panels = new_figure(title, 1, 3, size=(9, 4), sharey=True)
        for warp, (axes, activity) in enumerate(zip(panels, warps)):
            _draw_lanes(axes, activity)
            axes.set(title=f"warp {warp}: {activity.shape[1]} issues", xlim=(0, max(36, activity.shape[1])))
        panels[0].set_ylabel("lane")
        _add_key(figure, 4)
        return figure

    return Explorer(draw, pattern=choice("pattern", list(experiments.PATTERNS), "coin flips"))


def uneven_lanes(traced: Trace) -> Picture:
    """Draw the whole life of a launch's first warp."""
    activity = _activity(traced, 0)
    title = f"Waiting for the longest loop leaves {np.mean(activity == 0):.0%} of this warp's lanes idle"
    figure, axes = new_figure(f"{title}\n{pictures.LABEL}", size=(9, 4))
    _draw_lanes(axes, activity)
    axes.set_ylabel("lane (one document each)")
    _add_key(figure, 3)
    return figure


def strides(strided: Kernel) -> Explorer:
    """Show the banks that a warp reads at each stride."""

    def draw(stride: int) -> Picture:
        return pictures.banks(gpu.trace(strided, 1, 32, np.zeros(32, np.float32), stride), kind="load")

    return Explorer(draw, stride=slider("stride", experiments.STRIDES, 2))


def paddings() -> Explorer:
    """Show the banks of one column of a tile with unused columns added."""

    def draw(padding: int) -> Picture:
        rows = np.ones((1, 32, 32), np.float32)
        traced = gpu.trace(kernels.padded_products(padding), 1, (32, 32), rows, np.zeros_like(rows))
        loads = [step for step in traced.steps if step.space == "shared" and step.kind == "load"]
        traced.steps = [step for step in loads if len(set(step.lane_addresses())) > 1][:1]  # not the broadcast
        figure = pictures.banks(traced)
        figure.axes[0].set_title(f"tile[lane, 0] in a tile of 32 × {32 + padding}", family="monospace", size=9)
        return figure

    return Explorer(draw, padding=slider("padding", [0, 1, 2, 3, 4, 8, 16, 32], 4))


@cache
def _branches(two_paths: Kernel) -> Results:
    return DIVERGENCE_AND_BANKS.results(partial(experiments.time_branches, two_paths), experiment="branches")


def branch_times(two_paths: Kernel) -> Picture:
    """Draw the time of each branch pattern, and the cost of divergence against the length of the paths."""
    rows, label = _branches(two_paths)
    seconds = {(row["name"], row["steps"]): row["seconds"] for row in rows}
    lengths = sorted({row["steps"] for row in rows})
    costs = [seconds["odd and even", steps] / seconds["runs of 32", steps] for steps in lengths]
    title = f"Diverging takes {costs[-1]:.1f} times as long with long paths, and {costs[0]:.1f} times with short ones"
    split = {name: np.ptp(experiments.paths(name, 960).reshape(-1, 32), axis=1).mean() for name in experiments.PATTERNS}
    bars = [
        Bar(f"{name} ({split[name]:.0%})", 1e3 * seconds[name, lengths[-1]], label, ORANGE if split[name] else BLUE)
        for name in sorted(split, key=split.__getitem__)
    ]
    claim = "the time of each pattern, and of diverging on paths of each length"
    figure, (left, right) = new_figure(f"{title}\n({label})", 1, 2, size=(9, 3.8), width_ratios=[2, 1], claim=claim)
    draw_bars(left, bars, "time for one launch", "ms")
    left.set(title=f"{rows[0]['n']:,} elements, {lengths[-1]} steps", ylabel="pattern (warps that diverge)")
    right.plot(lengths, costs, color=ORANGE, marker="o")
    right.axhline(1, color=GREY, linestyle=":")
    right.set(title="odd and even ÷ runs of 32", xscale="log", ylim=(0, 1.15 * max(2, *costs)))
    right.set(xlabel="steps in each path", ylabel="times as long")
    right.set_xticks(lengths, lengths)
    right.minorticks_off()
    return figure


def regrouped_times(two_paths: Kernel, *, yours: Kernel | None = None) -> Picture:
    """Draw the time of alternating paths with split warps and with regrouped ones, the learner's included."""
    rows, label = _branches(two_paths)
    n, steps = rows[0]["n"], max(row["steps"] for row in rows)
    ms = {row["name"]: 1e3 * row["seconds"] for row in rows if row["steps"] == steps}
    split, regrouped = ms["odd and even"], ms["regrouped"]
    bars = [
        Bar("all on one path", ms["all the same"], label, GREY),
        Bar("odd and even", split, label, ORANGE),
        Bar("regrouped", regrouped, label),
        *your_bars([yours], n // 256, 256, gpu.placeholder(n), gpu.placeholder(n), steps),
    ]
    finding = f"Regrouping makes the kernel {split / regrouped:.1f} times as fast"
    claim = "one path, alternating paths and the regrouped kernel"
    return bar_chart(finding, bars, f"time for {n:,} elements and {steps} steps", "ms", claim=claim)


def stride_times() -> Picture:
    """Draw the time of shared-memory reads at each stride against the number of wavefronts."""
    rows, label = DIVERGENCE_AND_BANKS.results(experiments.time_strides, experiment="strides")
    seconds = {row["stride"]: row["seconds"] for row in rows}
    cost = {stride: value / seconds[1] for stride, value in seconds.items()}
    title = f"Stride 32 takes {cost[32] / cost[33]:.0f} times as long as stride 33"
    claim = "the time and the wavefronts at each stride"
    figure, axes = new_figure(f"{title}\n({label})", size=(9, 3.6), claim=claim)
    axes.bar(list(cost), list(cost.values()), color=BLUE, label="time on the card")
    wavefronts = [np.gcd(stride, 32) if stride else 1 for stride in cost]
    axes.plot(list(cost), wavefronts, "D", color=ORANGE, markeredgecolor=INK, label="wavefronts (modelled)")
    axes.set(xlabel="stride (words)", ylabel="relative to stride 1", xticks=list(cost), xlim=(-0.7, 33.7))
    axes.tick_params(axis="x", labelsize=8)
    axes.legend(loc="upper left")
    return figure


@cache
def _tiles(direct: Kernel, tiled: Kernel) -> Results:
    return DIVERGENCE_AND_BANKS.results(partial(experiments.time_tiles, direct, tiled), experiment="tiles")


def _tile_bars(direct: Kernel, tiled: Kernel, yours: Sequence[Kernel | None]) -> tuple[list[Bar], str]:
    """Return the bars for no tile, a plain, a padded and a swizzled one and the learner's, and what they show."""
    rows, label = _tiles(direct, tiled)
    looks = {"no tile": GREY, "plain tile": ORANGE, "padded tile": BLUE, "swizzled tile": GREEN}
    bars = [Bar(name, 1e3 * row["seconds"], label, colour) for row, (name, colour) in zip(rows, looks.items())]
    blocks = rows[0]["n"] // 1024
    tiles, out = gpu.placeholder((blocks, 32, 32)), gpu.placeholder((blocks, 32, 32))
    return bars + your_bars(yours, blocks, (32, 32), tiles, out), f"time for {blocks:,} tiles"


def tile_times(direct: Kernel, tiled: Kernel, *, yours: Kernel | None = None) -> Picture:
    """Draw the time of the dot products with no tile, a tile and a padded tile, and with the learner's kernel."""
    (no_tile, plain, padded, _, *answers), quantity = _tile_bars(direct, tiled, [yours])
    finding = f"Padding makes the tiled kernel {plain.value / padded.value:.1f} times as fast"
    claim = "the products with no tile, a plain tile and a padded one"
    return bar_chart(finding, [no_tile, plain, padded, *answers], quantity, "ms", claim=claim)


def skewed_times(direct: Kernel, tiled: Kernel, *, yours: Sequence[Kernel | None] = ()) -> Picture:
    """Draw the time of the swizzled tile beside the plain and the padded one, and the learner's kernels."""
    (_, *bars), quantity = _tile_bars(direct, tiled, yours)
    padded, swizzled = bars[1].value, bars[2].value
    finding = f"The swizzled tile takes {swizzled / padded:.1f} times as long as the padded one"
    claim = "the products with a plain, a padded and a swizzled tile"
    return bar_chart(finding, bars, quantity, "ms", claim=claim)


def lane_efficiency(lengths: np.ndarray) -> float:
    """Return the lane efficiency of a loop that thread i runs `lengths[i]` times."""
    return lengths.sum() / (32 * np.maximum.reduceat(lengths, np.arange(0, len(lengths), 32)).sum())


def loop_efficiencies(lengths: np.ndarray, *, yours: Answer | None = None) -> Picture:
    """Draw the lane efficiency of a thread per document, unsorted and sorted, by the learner's function if correct."""
    efficiency = yours_or(yours, lane_efficiency) if yours else lane_efficiency
    label = Label("modelled", "from the documents' lengths")
    unsorted = Bar("in date order", 100 * efficiency(lengths), label, ORANGE)
    ordered = Bar("longest first", 100 * efficiency(np.sort(lengths)[::-1]), label)
    finding = f"Sorting takes the lane efficiency from {unsorted.value:.0f}% to {ordered.value:.0f}%"
    return bar_chart(finding, [unsorted, ordered], "lane efficiency", "%")


def loop_times(uneven: Kernel, lengths: np.ndarray) -> Picture:
    """Draw the time of a thread per document, unsorted and sorted."""
    rows, label = DIVERGENCE_AND_BANKS.results(partial(experiments.time_loops, uneven, lengths), experiment="loops")
    unsorted, ordered = (Bar(row["name"], 1e3 * row["seconds"], label, c) for row, c in zip(rows, [ORANGE, BLUE]))
    finding = f"Sorting the documents makes the kernel {unsorted.value / ordered.value:.1f} times as fast"
    claim = "the documents in date order, and longest first"
    quantity = f"time for the corpus repeated to {rows[0]['n']:,} documents"
    return bar_chart(finding, [unsorted, ordered], quantity, "ms", claim=claim)
