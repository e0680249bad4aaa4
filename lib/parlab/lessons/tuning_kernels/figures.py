"""Figures for lesson 07a."""

from functools import cache
from itertools import product

import numpy as np
from matplotlib.patches import Rectangle

from parlab._types import Kernel
from parlab.gpu.model.estimate import Estimate
from parlab.gpu.timing import MODELLED
from parlab.lessons.tuning_kernels import kernels
from parlab.lessons.tuning_kernels.experiments import BLOCKS, NSIGHT, TABLES, THREADS, TUNING
from parlab.teaching.drawing.boxes import Box, draw_boxes
from parlab.teaching.pictures import IDLE
from parlab.teaching.speeds import Bar, bar_chart, your_bars
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, Picture, new_figure
from parlab.teaching.time_pictures import draw_limits
from parlab.teaching.widgets import Explorer, slider
from parlab.timing import format_seconds


@cache
def _axpy(blocks: int, threads: int) -> Estimate:
    return kernels.axpy_launch(blocks, threads).estimate(kernels.axpy)


def launch_chart(blocks: int, threads: int) -> Picture:
    chosen, (rows, label) = _axpy(blocks, threads), TUNING.recorded(kernel="axpy", threads=threads)
    title = f"axpy[{blocks}, {threads}]: occupancy {chosen.occupancy:.0%}, limited by {chosen.limit}"
    figure, (sweep, bars) = new_figure(title, 1, 2, size=(8.8, 3.6), width_ratios=(3, 2))
    sweep.loglog(BLOCKS, [_axpy(count, threads).seconds * 1e6 for count in BLOCKS], "--", color=BLUE, label=MODELLED)
    sweep.plot([row["blocks"] for row in rows], [row["seconds"] * 1e6 for row in rows], "o", color=INK, label=label)
    sweep.plot(
        blocks, chosen.seconds * 1e6, "o", color=ORANGE, markersize=15, markerfacecolor="none", markeredgewidth=2
    )
    sweep.set(xlabel=f"blocks of {threads} threads", ylabel="time (µs)", xticks=(100, 10**4, 10**6), ylim=(80, 10**5))
    sweep.minorticks_off()
    for axis in sweep.xaxis, sweep.yaxis:
        axis.set_major_formatter("{x:,.0f}")
    sweep.legend(loc="upper center")
    draw_limits(bars, chosen, chosen.seconds * 1.35)
    return figure


def explore_launches() -> Explorer:
    for blocks, threads in product(BLOCKS, THREADS):
        _axpy(blocks, threads)  # a whole curve is too slow to model while a slider waits
    return Explorer(launch_chart, blocks=slider("blocks", BLOCKS, 132), threads=slider("threads", THREADS, 256))


def _versions(job: str, names: dict[str, str], answer: Kernel, launch: kernels.FullSize) -> Picture:
    """Chart the recorded versions of a job, slowest first, and the learner's kernel if it is correct."""
    bars = []
    for name, kernel in names.items():
        (row,), label = TUNING.recorded(kernel=kernel)
        bars.append(Bar(name, row["seconds"] * 1e3, label))
    finding = f"{job}: {bars[1].name} is {bars[0].value / bars[1].value:.1f} times as fast as {bars[0].name}"
    yours = your_bars([answer], launch.blocks, launch.threads, *launch.arguments)
    return bar_chart(finding, [*bars[:2], *yours, *bars[2:]], "time", "ms")


def density_times(answer: Kernel) -> Picture:
    names = {"slow_density": "slow_density", "the float32 version": "single_density"}
    return _versions("Densities", names, answer, kernels.DENSITY_LAUNCH)


def product_times(answer: Kernel) -> Picture:
    names = {"plain_product": "plain_product", "the tiled version": "product_in_tiles", "cuBLAS (a @ b)": "cuBLAS"}
    return _versions("Matrix products", names, answer, kernels.PRODUCT_LAUNCH)


def tiles(step: int, corner: bool) -> Picture:
    """Draw what one block loads in one step of a tiled product, with tiles of 4 x 4."""
    rows, inner, columns, tile = 10, 11, 9, 4
    top = left = 2 * tile if corner else tile
    first = (step - 1) * tile
    parts = {
        "a": ((rows, inner), top, first, BLUE),
        "b": ((inner, columns), first, left, ORANGE),
        "out": ((rows, columns), top, left, GREEN),
    }
    inside = {name: min(tile, r - y) * min(tile, c - x) for name, ((r, c), y, x, _) in parts.items()}
    loaded = inside["a"] + inside["b"]
    title = f"Step {step} of 3: the block loads {loaded} elements, and fills {2 * tile * tile - loaded} slots with 0"
    figure, panels = new_figure(title, 1, 3, size=(8.6, 3.4))
    for axes, (name, ((height, width), y, x, colour)) in zip(panels, parts.items()):
        boxes = {(row, column): Box(column + 0.5, row + 0.5, IDLE) for row, column in np.ndindex(height, width)}
        for row, column in product(range(y, y + tile), range(x, x + tile)):
            fill, mark = (colour, "") if (row, column) in boxes else ("white", "–" if name == "out" else "0")
            boxes[row, column] = Box(column + 0.5, row + 0.5, fill, mark)
        draw_boxes(axes, list(boxes.values()), 0.94, 0.94, points=9)
        axes.add_patch(Rectangle((x, y), tile, tile, fill=False, edgecolor=INK, linewidth=2, clip_on=False))
        axes.set(xlim=(0, 12), ylim=(12, 0), aspect="equal", title=f"{name}, {height} × {width}")
        axes.set_axis_off()
    return figure


def explore_tiles() -> Explorer:
    blocks = [("in the middle", False), ("in the corner", True)]
    return Explorer(tiles, step=slider("step", (1, 2, 3), 3), corner=slider("block", blocks, False))


def print_nsight_report() -> None:
    """Print the main lines of the recorded report on the tiled product, each beside the model's figure."""
    e = kernels.PRODUCT_LAUNCH.estimate(kernels.product_in_tiles)
    busy = {name: f"{seconds / e.seconds:.0%} {name}" for name, seconds in e.limits.items()}
    ours = {
        "Duration": format_seconds(e.seconds),
        "DRAM Throughput": busy["memory"],
        "L2 Cache Throughput": busy["cache"],
        "L1/TEX Cache Throughput": busy["load/store"],
        "Compute (SM) Throughput": busy["instructions"],
        "Registers Per Thread": "32, assumed",
        "Theoretical Occupancy": f"{e.occupancy:.0%}",
        "Achieved Occupancy": "",
    }
    rows, label = NSIGHT.recorded()
    print(f"{'Nsight Compute, ' + label:54}{MODELLED}")
    for metric, modelled in ours.items():
        row = next(row for row in rows if row["metric"] == metric)
        value, unit = row["value"], row["unit"]
        if unit == "ns":
            value, unit = format_seconds(float(value.replace(",", "")) / 1e9).split()
        print(f"  {metric:26}{value:>8} {unit:17}{modelled}".rstrip())


def search_times() -> Picture:
    bars, ratios = [], []
    for entries in TABLES:
        (row,), label = TUNING.recorded(kernel="binary_search", entries=entries)
        modelled = kernels.search_launch(entries).estimate(kernels.binary_search).seconds
        name = f"table of {entries * 4 / 2**20:g} MB" if entries >= 2**18 else f"table of {entries * 4 // 1024} kB"
        bars += [Bar(name, row["seconds"] * 1e6, label, GREY), Bar("", modelled * 1e6, MODELLED)]
        ratios.append(modelled / row["seconds"])
    finding = f"Binary search: for the largest table, the model gives {ratios[-1]:.1f} times the real time"
    return bar_chart(
        finding, bars, "time", "µs", claim=f"the model is furthest off for table {np.argmax(ratios) + 1} of 3"
    )
