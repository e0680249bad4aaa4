"""Figures and widgets for lesson 10, MPI collectives."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from numpy.typing import ArrayLike

from parlab import recorded
from parlab._types import Answer, Communicator
from parlab.lessons.mpi_collectives.ranks import doubling_broadcast
from parlab.mpi.job import Job
from parlab.mpi.replay import replay, trace
from parlab.mpi.traffic import Log, Message, timeline
from parlab.teaching.style import BLUE, GREY, INK, ORANGE, PALETTE, RED, counted, new_figure
from parlab.teaching.widgets import Explorer, choice, slider

_MOST_RANKS = 8
_LATENCY = 100e-6  # it hardly counts beside a megabyte


def messages(function: Answer, arguments: Sequence[object]) -> Figure:
    """Run `function(comm, arguments[rank])` on real ranks, and draw the messages that it sent."""
    logs = trace(function, len(arguments), setup=lambda comm: [arguments[comm.rank]], repeats=1, keep_data=True)
    return _message_chart(timeline(logs), len(arguments), labelled=True)


def broadcasts(one_by_one: Answer) -> Explorer:
    """Run the notebook's broadcast and a doubling one on 2 to 8 ranks, in one launch, and browse their messages."""
    logs = trace_broadcasts({"one by one": one_by_one, "doubling": doubling_broadcast}, nbytes=4)
    return Explorer(
        lambda plan, ranks: _message_chart(timeline(logs[plan][ranks]), ranks, width=_MOST_RANKS - 1),
        plan=choice("plan", list(logs), "doubling"),
        ranks=slider("ranks", list(logs["doubling"]), _MOST_RANKS),
    )


def _message_chart(sent: Sequence[Message], ranks: int, *, labelled: bool = False, width: int = 1) -> Figure:
    steps = max((message.step for message in sent), default=0)
    title = f"{counted(ranks, 'rank')}: {counted(len(sent), 'message')} in {counted(steps, 'step')} (measured)"
    figure, axes = new_figure(title, size=(8, 1.4 + 0.35 * max(ranks, width + 1)))
    width = max(steps, width)
    axes.hlines(range(ranks), 0.5, width + 0.5, color=GREY, linewidth=0.8)
    for step in range(1, steps + 1, 2):
        axes.axvspan(step - 0.5, step + 0.5, color=GREY, alpha=0.12, linewidth=0)
    for message in sent:
        start, end = (message.step - 0.35, message.source), (message.step + 0.35, message.dest)
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": BLUE, "linewidth": 1.6})
        axes.plot(*start, "o", color=BLUE, markersize=5)
        if labelled:
            label = str(message.data)[:12]
            axes.annotate(label, start, (0, -13), textcoords="offset points", ha="center", parse_math=False)
    axes.set(xlim=(0.5, width + 0.5), ylim=(ranks - 0.3, -0.5), xticks=range(1, width + 1), xlabel="step")
    axes.set_yticks(range(ranks), [f"rank {rank}" for rank in range(ranks)])
    axes.spines["left"].set_visible(False)
    axes.tick_params(length=0)
    return figure


def trace_broadcasts(plans: Mapping[str, Answer], nbytes: int = 10**6) -> dict[str, dict[int, list[Log]]]:
    """Trace each plan as it broadcasts `nbytes` on 2 to 8 ranks, in one launch. Return `logs[name][ranks]`."""

    def item(comm: Communicator) -> list[bytes | None]:
        return [None if comm.rank else bytes(nbytes)]

    with Job(_MOST_RANKS) as job:
        return {
            name: {ranks: trace(plan, ranks, setup=item, repeats=1, job=job) for ranks in range(2, job.ranks + 1)}
            for name, plan in plans.items()
        }


def broadcast_times(logs: Mapping[int, Sequence[Log]], label: str) -> Figure:
    """Draw both plans' formulas, their times on an emulated network, and the replay of `logs[ranks]`."""
    recording = recorded.load("broadcast_network")
    speeds, ranks = sorted({row["megabits"] for row in recording.rows}), np.array(list(logs))
    plans = {"one by one": (ranks - 1, ORANGE, "s"), "doubling": (np.ceil(np.log2(ranks)), BLUE, "o")}
    slow, fast = (recording.where(plan=plan, ranks=_MOST_RANKS, megabits=speeds[-1])[0]["seconds"] for plan in plans)
    title = f"On {_MOST_RANKS} hosts, doubling sends 1 MB {slow / fast:.1f}x as fast as one by one"
    figure, panels = new_figure(f"{title}\n(emulated network, {recording.cpu_label})", 1, len(speeds), size=(8.8, 4.2))
    for axes, megabits in zip(panels, speeds):
        bandwidth = megabits * 1e6 / 8
        for plan, (steps, colour, marker) in plans.items():
            rows = recording.where(plan=plan, megabits=megabits)
            points = [row["ranks"] for row in rows], [row["seconds"] for row in rows]
            axes.plot(ranks, steps * rows[0]["bytes"] / bandwidth, color=colour, label=f"{plan}, formula")
            axes.plot(*points, marker, color=colour, label=f"{plan}, recorded")
        seconds = [replay(logs[count], _LATENCY, bandwidth).seconds for count in ranks]
        axes.plot(ranks, seconds, "+", color=INK, markersize=11, label=f"{label}, replayed")
        axes.set(title=f"Links of {megabits} Mbit/s", xlabel="ranks", ylabel="seconds", ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def waiting(waits_for: Sequence[int]) -> Figure:
    """Draw an arrow from each rank to the one that it waits for."""
    figure, axes = new_figure("Each rank waits for one that is itself waiting", size=(6, 3.2))
    angles = 0.75 * np.pi - 2 * np.pi * np.arange(len(waits_for)) / len(waits_for)
    places = np.column_stack([2 * np.cos(angles), np.sin(angles)])
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": INK}
    boxes = [
        axes.text(*place, f"rank {rank}\nsend(dest={other})", ha="center", va="center", bbox=box)
        for rank, (place, other) in enumerate(zip(places, waits_for))
    ]
    for rank, other in enumerate(waits_for):
        ends = {"patchA": boxes[rank].get_bbox_patch(), "patchB": boxes[other].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": RED, "linewidth": 2, "mutation_scale": 18, **ends}
        axes.annotate("", places[other], places[rank], arrowprops=arrow)
    axes.text(0, 0, "nobody reaches recv", ha="center", va="center", color=RED)
    axes.set(xlim=(-2.4, 2.4), ylim=(-1.15, 1.15))
    axes.set_axis_off()
    return figure


def collectives(moved: Sequence[Mapping[str, tuple[ArrayLike | None, ArrayLike | None]]]) -> Figure:
    """Draw what each rank put into each collective and got back. Rank r's numbers are multiples of 10 ** r."""
    names, ranks = list(moved[0]), len(moved)
    rows = len(names) // 2 + 1  # with room for the key
    title = "Each collective copies, cuts, joins or adds the ranks' data (measured)"
    figure, grid = new_figure(title, rows, 2, size=(9.5, 0.4 + 1.8 * rows), squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, name in zip(grid.flat, names):
        for rank, results in enumerate(moved):
            axes.text(-0.15, rank, f"rank {rank}", ha="right", va="center", fontsize=9)
            for left, data in zip((0, 5), results[name]):
                _row_of_numbers(axes, left, rank, data, ranks)
        for x, heading in (0, "puts in"), (5, "gets back"):
            axes.text(x, -0.8, heading, ha="left", va="center", fontsize=9, style="italic")
        middle = (ranks - 1) / 2
        axes.annotate("", (4.9, middle), (4.1, middle), arrowprops={"arrowstyle": "-|>", "color": INK})
        axes.set(xlim=(-1.3, 9.2), ylim=(ranks - 0.3, -1.1))
        axes.set_title(name, fontweight="bold")
    key = [Patch(facecolor=_tint(rank), label=f"rank {rank} ({10**rank:,}s digit)") for rank in range(ranks)]
    grid.flat[-1].legend(handles=key, loc="center", title="The number came from")
    return figure


def _row_of_numbers(axes: Axes, left: int, row: int, data: ArrayLike | None, ranks: int) -> None:
    if data is None:
        axes.text(left + 0.5, row, "None", ha="center", va="center", fontsize=9, color="dimgrey")
        return
    for x, number in enumerate(np.ravel(data), left):
        sources = [rank for rank in reversed(range(ranks)) if number // 10**rank % 10]
        for index, rank in enumerate(sources):
            corner = x + index / len(sources), row - 0.42
            axes.add_artist(Rectangle(corner, 1 / len(sources), 0.84, facecolor=_tint(rank)))
        axes.add_artist(Rectangle((x, row - 0.42), 1, 0.84, fill=False, edgecolor=INK, linewidth=0.6))
        axes.text(x + 0.5, row, str(number), ha="center", va="center", fontsize=9)


def _tint(rank: int) -> tuple[float, float, float]:
    red, green, blue = (0.55 + 0.45 * part for part in to_rgb(PALETTE[(0, 1, 2, 4)[rank % 4]]))
    return red, green, blue


def networks(machines: Sequence[int], speedups: Mapping[str, Sequence[float]]) -> Figure:
    """Draw the modelled speed-up on each network against the number of machines."""
    best = [max(curve) for curve in speedups.values()]
    title = f"The network decides: the best speed-up runs from {min(best):.0f}x to {max(best):.0f}x (modelled)"
    figure, axes = new_figure(title)
    axes.plot(machines, machines, ":", color=GREY, label="free messages")
    for (name, curve), marker in zip(speedups.items(), "os^Dvx"):
        axes.plot(machines, curve, marker=marker, label=name)
    axes.set_xscale("log", base=2)
    axes.set(yscale="log", xlabel="machines", ylabel="speed-up over one machine")
    axes.set_xticks(machines, [str(count) for count in machines])
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.legend()
    return figure
