"""A replay as a Gantt chart: when each rank computes, sends and waits."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from parlab.mpi.replay import Replay
from parlab.teaching.drawing.subjects import by_name
from parlab.teaching.style import BLUE, INK, ORANGE, WAITING, Picture, new_figure
from parlab.timing import format_seconds

_WAITING: dict = WAITING | {"linewidth": 0}
_MOST_LINES = 100  # more would hide the bars


def gantt(runs: Replay | Mapping[str, Replay], *, title: str = "", claim: str = "") -> Picture:
    """Draw one replay, or several by name on one time axis. By default the `claim` names the fastest, or the limit."""
    named = by_name(Replay, runs)
    first = next(iter(named.values()))
    if not title:
        title = ", ".join(f"{name} takes {format_seconds(run.seconds)}" for name, run in named.items() if name)
        title = title or f"It takes {format_seconds(first.seconds)}, and the largest part is {first.limit}"
    if not claim:
        fastest = min(named, key=lambda name: named[name].seconds)
        claim = f"Fastest: {fastest}" if fastest else f"The largest part of the time is {first.limit}"
    network = f"{8e-6 * first.simulation.bandwidth:,g} Mbit/s and {format_seconds(first.simulation.latency)} of latency"
    heights = [len(run.logs) + 0.5 for run in named.values()]
    figure, panels = new_figure(
        f"{title[0].upper()}{title[1:]}\n(modelled, with {network})",
        len(named),
        size=(8.5, min(6.4, 1.3 + 0.3 * len(named) + 0.34 * sum(heights))),
        claim=claim,
        sharex=True,
        squeeze=False,
        height_ratios=heights,
    )
    for axes, (name, run) in zip(panels.flat, named.items()):
        _draw(axes, run)
        axes.set_title(name, loc="left")
        axes.set_title("\n".join(run.caveats), loc="right", fontsize=8)
    axes.set(xlim=(0, 1.01 * max(run.seconds for run in named.values()) or None), xlabel="time")
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    key = [Patch(color=BLUE, label="computing"), Patch(label="waiting in an MPI call", **_WAITING)]
    figure.legend(handles=[*key, Patch(color=ORANGE, label="its link is sending")], loc="outside lower center", ncols=3)
    return figure


def _draw(axes: Axes, run: Replay) -> None:
    ranks, transfers = range(len(run.logs)), run.simulation.transfers
    for rank in ranks:
        computing = [(span.start, span.end - span.start) for span in run.simulation.computing[rank]]
        sending = [(sent.start, sent.end - sent.start) for sent in transfers if sent.source == rank]
        axes.broken_barh([(0, run.simulation.ends[rank])], (rank - 0.4, 0.5), **_WAITING)
        axes.broken_barh(computing, (rank - 0.4, 0.5), facecolor=BLUE)
        gaps = 0.6 if len(transfers) <= _MOST_LINES else 0
        axes.broken_barh(sending, (rank + 0.12, 0.24), facecolor=ORANGE, edgecolor="white", linewidth=gaps)
    if len(transfers) <= _MOST_LINES:  # from where a message starts to where it has arrived
        lines = [[(sent.start, sent.source + 0.24), (sent.end, sent.dest - 0.15)] for sent in transfers]
        axes.add_collection(LineCollection(lines, color=INK, linewidth=0.6, alpha=0.6))
    axes.set_yticks(ranks, [f"rank {rank}" for rank in ranks])
    axes.set_ylim(len(ranks) - 0.5, -0.55)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
