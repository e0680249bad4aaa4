"""Figures and widgets for lesson 05, First kernels."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullLocator

from parlab import recorded
from parlab.gpu import trace
from parlab.lessons.first_kernels.experiments import _BENCHMARK, _add_one, _results
from parlab.teaching.pictures import IDLE, LABEL, sectors
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, RED, Picture, new_figure
from parlab.teaching.widgets import Explorer, slider
from parlab.timing import format_seconds

_SECONDS = FuncFormatter(lambda seconds, _: format_seconds(seconds))
_HISTOGRAMS = {"atomic": "atomics in global memory", "shared": "a copy in each block"}


def _column(rows: list[dict[str, Any]], key: str) -> np.ndarray:
    return np.array([row[key] for row in rows])


def _log_axes(axes: Any, ticks: np.ndarray, label: str) -> None:
    axes.set(xscale="log", yscale="log", xlabel=label, ylabel="time")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.yaxis.set_major_formatter(_SECONDS)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_minor_locator(NullLocator())


def transfers() -> Picture:
    """Compare a square root's time on the device with the time of its copies, and with NumPy's."""
    rows, label = _results("transfers")
    n, compute = _column(rows, "n"), _column(rows, "compute")
    copies = _column(rows, "copy_in") + _column(rows, "copy_back")
    finding = f"For {n[-1]:,} numbers, the copies take {copies[-1] / compute[-1]:,.0f} times as long as the work"
    figure, axes = new_figure(f"{finding}\n({label})", size=(8, 3.9))
    axes.plot(n, copies + compute, "s-", color=ORANGE, label="GPU, with the copies in and out")
    axes.plot(n, _column(rows, "numpy"), "o-", color=INK, label="NumPy, on one CPU core")
    axes.plot(n, compute, "D-", color=BLUE, label="GPU, data already there")
    _log_axes(axes, n[::-2], "square roots taken (float32)")
    axes.legend()
    return figure


def _grid(elements: int, threads: int) -> Picture:
    blocks, warps = -(-elements // threads), -(-threads // 32)
    traced = trace(_add_one, blocks, threads, np.zeros(elements, np.float32), np.zeros(elements, np.float32))
    store = next(step for step in traced.steps if step.kind == "store")
    rows = [(block, warp) for block in range(blocks) for warp in range(warps)]
    finding = f"[{blocks}, {threads}] starts {blocks * threads} threads, and {elements} of its {32 * len(rows)} lanes"
    figure, axes = new_figure(f"{finding} get an element\n{LABEL}", size=(9.5, 1.7 + 0.36 * len(rows)))
    heights, lanes = [row + 0.4 * block for row, (block, _) in enumerate(rows)], np.arange(32)
    for y, (block, warp) in zip(heights, rows):
        working, exists = store.mask(warp, block), 32 * warp + lanes < threads
        colours = np.where(working, BLUE, np.where(exists, ORANGE, IDLE))
        axes.bar(lanes, 0.9, 0.94, y - 0.45, color=colours)
        for lane in lanes[exists]:
            look = {"color": "white"} if working[lane] else {"color": INK, "style": "italic"}
            axes.text(lane, y, block * threads + 32 * warp + lane, ha="center", va="center", size=7, **look)
    axes.set_yticks(heights, [f"block {block}, warp {warp}" for block, warp in rows])
    axes.set(xlabel="lane (each box shows its thread's i)", xlim=(-0.6, 31.6), ylim=(heights[-1] + 0.6, -0.6))
    axes.set_xticks([0, 8, 16, 24, 31])
    key = {BLUE: "thread with an element", ORANGE: "spare thread", IDLE: "lane with no thread"}
    handles = [Patch(color=colour, label=text) for colour, text in key.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure


def explore_grid() -> Explorer:
    """Show how a launch with just enough blocks lays its threads over an array."""
    elements = slider("elements", [20, 64, 65, 100, 128, 150, 192], 150)
    return Explorer(_grid, elements=elements, threads=slider("threads per block", [16, 32, 48, 64, 128], 64))


def _strided(kernel: Any, stride: int, start: int) -> Picture:
    x, out = np.zeros(32 * stride + start + 1, np.float32), np.zeros(32, np.float32)
    return sectors(trace(kernel, 1, 32, x, start, stride, out), kind="load")


def explore_strides(kernel: Any) -> Explorer:
    """Show the sectors that one warp of `kernel(x, start, stride, out)` reads."""
    stride, start = slider("stride", [0, 1, 2, 3, 4, 8, 16, 32], 2), slider("start", range(9), 0)
    return Explorer(partial(_strided, kernel), stride=stride, start=start)


def stride_times() -> Picture:
    """Draw the time of the same number of reads at each stride."""
    rows, label = _results("strides")
    seconds = _column(rows, "seconds")
    finding = f"The same {rows[0]['n']:,} reads take {seconds[-1] / seconds[0]:.1f} times as long"
    figure, axes = new_figure(f"{finding} at stride {rows[-1]['stride']} as at 1\n({label})")
    bars = axes.bar([str(row["stride"]) for row in rows], 1e3 * seconds, color=BLUE)
    axes.bar_label(bars, [format_seconds(value) for value in seconds], padding=2)
    axes.set(xlabel="stride (float32 elements)", ylabel="time (ms)", ymargin=0.12)
    return figure


def lost_counts() -> Picture:
    """Draw how many tokens the racing kernel counted in each of its runs."""
    rows, label = _results("histograms")
    n, counted = rows[0]["n"], rows[0]["counted"]
    finding = f"The racing kernel counts at most {100 * max(counted) / n:.2g}% of the tokens"
    figure, axes = new_figure(f"{finding}\n({label})", size=(8, 2.7))
    names, values = ["the right answer", *(f"run {run + 1}" for run in range(len(counted)))], [n, *counted]
    bars = axes.barh(names, np.array(values) / 1e6, color=[GREY] + [RED] * len(counted))
    axes.bar_label(bars, [f"{value:,}" for value in values], padding=3)
    axes.set(xlabel="sum of the 32 totals (millions of tokens)", xmargin=0.15)
    axes.invert_yaxis()
    return figure


def waiting() -> Picture:
    """Draw what a timer reports for ever longer kernels, with and without waiting for them."""
    rows, label = _results("waiting")
    steps, honest, hasty = (_column(rows, key) for key in ("steps", "waiting", "not_waiting"))
    finding = f"A timer that does not wait makes the longest kernel look {honest[-1] / hasty[-1]:,.0f} times too fast"
    figure, axes = new_figure(f"{finding}\n({label})")
    axes.plot(steps, honest, "o-", color=BLUE, label="launch, wait, read the clock")
    axes.plot(steps, hasty, "x--", color=RED, label="launch, read the clock")
    _log_axes(axes, steps, f"square roots taken by each of {rows[0]['n']:,} threads")
    axes.legend()
    return figure


def launch_times() -> Picture:
    """Draw the time of one job cut into more and more launches."""
    rows, label = _results("launches")
    launches, seconds = _column(rows, "launches"), _column(rows, "seconds")
    finding = f"In {launches[-1]:,} launches, the same work takes {seconds[-1] / seconds[0]:,.0f} times as long as in 1"
    figure, axes = new_figure(f"{finding}\n({label})")
    each = seconds[-1] / launches[-1]
    axes.plot(launches, seconds, "o-", color=BLUE, label="the whole job")
    axes.plot(launches, each * launches, "--", color=GREY, label=f"{format_seconds(each)} per launch (modelled)")
    _log_axes(axes, launches, f"launches that share the {rows[0]['n']:,} additions")
    axes.legend()
    return figure


def histogram_times() -> Picture:
    """Draw the times of the two correct histograms."""
    rows, label = _results("histograms")
    seconds = {row["kernel"]: row["seconds"] for row in rows if row["kernel"] != "racing"}
    finding = f"A copy in each block counts {seconds['atomic'] / seconds['shared']:.1f} times as fast"
    figure, axes = new_figure(f"{finding}\n({label})", size=(8, 2.3))
    names = [_HISTOGRAMS[name] for name in seconds]
    bars = axes.barh(names, [1e3 * value for value in seconds.values()], color=[ORANGE, GREEN])
    axes.bar_label(bars, [format_seconds(value) for value in seconds.values()], padding=3)
    axes.set(xlabel=f"time to count {rows[0]['n']:,} tokens into 32 topics (ms)", xmargin=0.12)
    axes.invert_yaxis()
    return figure


def recorded_c_output(source: str) -> str:
    """Return what the lesson's CUDA C kernel gave on a card, unless `source` is no longer that kernel."""
    recording = recorded.load(_BENCHMARK)
    (row,) = recording.where(experiment="cuda_c")
    if source.split() != " ".join(row["source"]).split():
        return "You have changed the kernel, and the simulator cannot run CUDA C. Running it needs a GPU."
    return f"{np.array(row['totals'])} ({recording.gpu_label})"
