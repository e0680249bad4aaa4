"""Figures for lesson 17."""

from collections.abc import Callable, Sequence
from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from parlab import recorded
from parlab.lessons.problems_cores_and_ranks import buckets, scan
from parlab.lessons.problems_cores_and_ranks.given import LAYER_SECONDS, advance
from parlab.recorded import Label
from parlab.teaching.drawing.boxes import Box, draw_boxes
from parlab.teaching.scaling import tiers_on_real_cores
from parlab.teaching.shared.experiment import Experiment
from parlab.teaching.speeds import Bar, draw_bars
from parlab.teaching.style import BLUE, INK, ORANGE, SKY, YELLOW, Picture, new_figure

PREFIX_SUM = Experiment("prefix_sum_tiers", cores=scan.CORES)
_COLOURS = SKY, ORANGE, YELLOW


def backward_pass() -> Picture:
    """Show when each layer's gradient is ready in the timed job."""
    kilobytes = 4e-3 * np.array(buckets.SIZES[::-1])
    ready = 1e3 * LAYER_SECONDS * np.arange(1, len(kilobytes) + 1)
    title = "Gradients appear all through the backward pass, and most are small (modelled)"
    figure, axes = new_figure(title, size=(8.5, 3))
    axes.bar(ready, kilobytes, width=2, color=BLUE)
    for position in 0, len(ready) - 1:
        where, name = (ready[position], kilobytes[position]), f"layer {len(ready) - 1 - position}"
        axes.annotate(name, where, (where[0], 92), ha="center", arrowprops={"arrowstyle": "->", "color": INK})
    axes.set(xlabel="time at which it is ready (ms)", ylabel="size of a gradient (kB)", ylim=(0, 105))
    return figure


def strips(ranks: int = 4, rows: int = 4, steps: int = 12) -> Picture:
    """Show a small plate before and after some steps, cut into strips, with rank 1's halo."""
    before = np.zeros((ranks * rows, 24))
    before[rows : 2 * rows, 5:10] = before[3 * rows - 2 : 3 * rows, 15:20] = 1
    after = before
    for _ in range(steps):
        after = advance(np.pad(after, [(1, 1), (0, 0)]))
    title = "Heat crosses the cuts, so at each step a rank needs one row from each neighbour"
    figure, panels = new_figure(title, 1, 2, size=(8.5, 3.2), sharey=True)
    for axes, plate, name in zip(panels, (before, after), ("at the start", f"after {steps} steps")):
        image = axes.imshow(plate, cmap="Oranges", vmin=0, vmax=1)
        for rank in range(1, ranks):
            axes.axhline(rank * rows - 0.5, color=INK, linewidth=1)
        axes.set(title=name, xticks=[])
        axes.set_yticks(rows * np.arange(ranks) + (rows - 1) / 2, [f"rank {rank}" for rank in range(ranks)])
    for row in rows - 1, 2 * rows:
        panels[0].add_patch(Rectangle((-0.5, row - 0.5), 24, 1, facecolor=SKY, alpha=0.5))
        panels[0].text(23, row, "rank 1's halo", ha="right", va="center", fontsize=8)
    figure.colorbar(image, ax=panels, label="temperature", shrink=0.85)
    return figure


def splitters(ranks: int = 3, each: int = 6) -> Picture:
    """Show a sample sort of a few keys. A key's colour is that of the rank at which it ends."""
    keys = np.random.default_rng(4).choice(100, (ranks, each), replace=False)
    ordered = np.sort(keys)
    sample = np.sort(ordered[:, 1::2], axis=None)
    cuts = sample[len(sample) * np.arange(1, ranks) // ranks]
    ends = np.split(np.sort(keys, axis=None), np.searchsorted(np.sort(keys, axis=None), cuts))
    figure, axes = new_figure(f"The splitters {cuts[0]} and {cuts[1]} tell every key its rank", size=(8.5, 2.3))
    stages = {"at the start": list(keys), "sorted on each rank": list(ordered), "exchanged and merged": ends}
    _draw_stages(axes, stages, "rank", lambda _, key: int(np.searchsorted(cuts, key, "right")))
    return figure


def two_passes(values: Sequence[int], workers: int = 3) -> Picture:
    """Show a prefix sum as each shard's own sums, plus an offset for each shard."""
    shards = np.array_split(np.array(values), workers)
    offsets = np.cumsum([0, *(shard.sum() for shard in shards[:-1])])
    stages = {
        "the values": shards,
        "each shard's own sums": [np.cumsum(shard) for shard in shards],
        "its offset": list(offsets[:, None]),
        "the two added": [np.cumsum(shard) + offset for shard, offset in zip(shards, offsets)],
    }
    figure, axes = new_figure("A shard needs only one number from all the shards before it", size=(8.5, 2.3))
    _draw_stages(axes, stages, "shard", lambda shard, _: shard)
    return figure


def _draw_stages(axes: Axes, stages: dict[str, list[np.ndarray]], owner: str, group: Callable[[int, int], int]) -> None:
    """Draw each stage's numbers, with a row for each owner. `group(row, number)` chooses a number's colour."""
    left = 0.5
    for name, rows in stages.items():
        width = max(4, *map(len, rows))
        boxes = [
            Box(left + x, y, _COLOURS[group(y, n)], str(n)) for y, row in enumerate(rows) for x, n in enumerate(row)
        ]
        draw_boxes(axes, boxes, 0.9, 0.85, points=10)
        axes.text(left - 0.45, -0.9, name, va="center")
        left += width + 1
    axes.set_yticks(range(len(rows)), [f"{owner} {number}" for number in range(len(rows))])
    axes.set(xlim=(-0.2, left - 1.3), ylim=(len(rows) - 0.4, -1.3), xticks=[])
    axes.tick_params(length=0)
    axes.set_frame_on(False)


def on_emulated_hosts() -> Picture:
    """Show the worked answers' modelled times beside those recorded with a host for each rank."""
    recording = recorded.load("problems_network")
    problems = {row["problem"]: recording.where(problem=row["problem"]) for row in recording.rows}
    first, second = (
        [sorted(rows, key=itemgetter(kind)) for rows in problems.values()] for kind in ("modelled", "measured")
    )
    title = f"On an emulated network the tiers come in {'the modelled' if first == second else 'another'} order"
    title += f"\n({recording.cpu_label}, with 100 Mbit/s links)"
    figure, panels = new_figure(title, len(problems), size=(8.5, 6.6))
    kinds = ("modelled", Label("modelled"), SKY), ("measured", recording.cpu_label, BLUE)
    for axes, (name, rows) in zip(panels, problems.items()):
        bars = [Bar(row["tier"], 1e3 * row[kind], label, colour) for row in rows for kind, label, colour in kinds]
        draw_bars(axes, bars, "time", "ms")
        axes.set_title(name, loc="left")
        axes.set_xlabel(axes.get_xlabel() if axes is panels[-1] else "")
    return figure


def on_real_cores() -> Picture:
    return tiers_on_real_cores(PREFIX_SUM)
