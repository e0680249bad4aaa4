"""Lesson 11's charts of time: the all-reduces, and the model of latency and bandwidth."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from parlab.lessons.ring_allreduce.experiments import Timings, emulated
from parlab.mpi.replay import replay
from parlab.mpi.traffic import Log
from parlab.teaching.style import BLUE, GREY, INK, ORANGE, PURPLE, RED, SKY, new_figure
from parlab.teaching.widgets import Explorer, choice, slider
from parlab.timing import format_seconds

Model = Callable[..., Mapping]  # (ranks, nbytes, latency, bandwidth) -> each plan's seconds, for numbers or arrays

PLANS: dict[str, dict] = {
    "root": {"color": RED, "marker": "v", "label": "root"},
    "tree": {"color": ORANGE, "marker": "^", "label": "tree"},
    "doubling": {"color": PURPLE, "marker": "s", "label": "doubling"},
    "ring": {"color": BLUE, "marker": "o", "label": "ring"},
    "mpi": {"color": INK, "marker": "x", "label": "MPI's own", "linestyle": "--"},
}
_bytes = EngFormatter("B")
_rough_bytes = EngFormatter("B", places=0)


def race(times: Timings) -> Figure:
    """Draw each all-reduce's time against the array's size, and the same as a multiple of MPI's."""
    nbytes, theirs = times.of("mpi")
    ring = times.of("ring")[1] / theirs
    title = (
        f"The ring takes {ring[0]:.1f}x the time of MPI's own at {_rough_bytes(nbytes[0])}, "
        f"and {ring[-1]:.2f}x at {_rough_bytes(nbytes[-1])}\n({times.label})"
    )
    claim = (
        f"The time of each all-reduce against the array's size: {', '.join(look['label'] for look in PLANS.values())}"
    )
    figure, (left, right) = new_figure(title, 1, 2, size=(9, 4), claim=claim)
    for name, style in PLANS.items():
        left.loglog(*times.of(name), markersize=4, **style)
        right.loglog(nbytes, times.of(name)[1] / theirs, markersize=4, **style)
    _label(left, "size of the array", "time of one all-reduce")
    right.set(xlabel="size of the array", ylabel="time ÷ time of MPI's own")
    right.xaxis.set_major_formatter(EngFormatter("B"))
    right.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    right.yaxis.set_major_formatter("{x:g}x")
    right.yaxis.set_minor_formatter(NullFormatter())
    for axes in left, right:
        axes.set_xticks([1e2, 1e4, 1e6, 1e8])
    left.legend()
    return figure


def one_message(times: Timings) -> Figure:
    """Draw the time of one `Sendrecv` against its size, with the fitted line and its two parts."""
    (nbytes, seconds), (latency, bandwidth) = times.of("shift"), times.link()
    title = f"Up to about {_rough_bytes(latency * bandwidth)}, a message's time is mostly latency\n({times.label})"
    claim = "The time of one message against its size, with the fitted latency and bandwidth"
    figure, axes = new_figure(title, size=(9, 4), claim=claim)
    sizes = np.geomspace(nbytes[0], nbytes[-1])
    axes.loglog(nbytes, seconds, "o", color=INK, label="one Sendrecv, on all ranks at once", zorder=3)
    axes.plot(sizes, latency + sizes / bandwidth, color=SKY, linewidth=2.5, label="latency + n / bandwidth (modelled)")
    axes.axhline(latency, color=GREY, linestyle="--", label=f"latency: {format_seconds(latency)}")
    axes.plot(sizes, sizes / bandwidth, ":", color=GREY, label=f"n / bandwidth, at {bandwidth / 1e9:.3g} GB/s")
    axes.set_ylim(min(latency, seconds.min()) / 4, None)
    _label(axes, "size of the message, n", "time")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def on_a_network(model: Model, logs: Mapping[int, Sequence[Log]], label: str) -> Figure:
    """Draw the times on an emulated network, with `model`'s lines and the replay of `logs[nbytes]`.

    Both use the latency and bandwidth that fit the network's single messages.
    """
    networks = {megabits: emulated(megabits) for megabits in (25, 100)}
    leads = " and ".join(f"{_rough_bytes(_crossover(times))} ({speed} Mbit/s)" for speed, times in networks.items())
    title = f"The ring first takes the lead at {leads}\n({networks[25].label})"
    figure, panels = new_figure(title, 1, 2, size=(9, 4.8), sharey=True)
    for axes, (megabits, times) in zip(panels, networks.items()):
        link, nbytes = times.link(), times.of("ring")[0]
        sizes = np.geomspace(nbytes[0], nbytes[-1])
        for name, seconds in model(times.rows[0]["ranks"], sizes, *link).items():
            axes.loglog(sizes, seconds, color=PLANS[name]["color"], linewidth=1)
            axes.loglog(*times.of(name), linestyle="", markersize=4, **PLANS[name])
        axes.plot([], [], color=GREY, linewidth=1, label="formulas")
        seconds = [replay(ranks, *link).seconds for ranks in logs.values()]
        axes.plot(list(logs), seconds, "+", color=INK, markersize=11, label=f"{label}, replayed")
        _label(axes, "size of the array", "time of one all-reduce" if axes is panels[0] else "")
        axes.set_title(f"Links of {megabits} Mbit/s")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, columnspacing=1)
    return figure


def _crossover(times: Timings) -> float:
    """Return the first size at which the ring beats our three other plans."""
    nbytes, ring = times.of("ring")
    return float(nbytes[ring < np.min([times.of(name)[1] for name in ("root", "tree", "doubling")], axis=0)][0])


def what_if(model: Model, networks: Mapping[str, tuple[float, float]]) -> Explorer:
    """Explore the `model` on each network, given as (latency, bandwidth)."""
    all_ranks, sizes = 2 ** np.arange(1, 11), 10.0 ** np.arange(1, 10)

    def draw(ranks: int, nbytes: float, network: str) -> Figure:
        latency, bandwidth = networks[network]
        here = model(ranks, nbytes, latency, bandwidth)
        first, second = sorted(here, key=here.__getitem__)[:2]
        title = (
            f"Fastest: {first}, in {format_seconds(here[first])}. Next: {second}, in {format_seconds(here[second])}\n"
            f"(modelled, with latency {format_seconds(latency)} and bandwidth {bandwidth / 1e9:.3g} GB/s)"
        )
        figure, (left, right) = new_figure(title, 1, 2, size=(9, 4.2), sharey=True)
        for name in here:
            left.loglog(all_ranks, model(all_ranks, nbytes, latency, bandwidth)[name], markersize=4, **PLANS[name])
            right.loglog(sizes, model(ranks, sizes, latency, bandwidth)[name], markersize=4, **PLANS[name])
        _label(right, "size of the array", "")
        left.set(title=f"An array of {_bytes(nbytes)}", xlabel="ranks", ylabel="time of one all-reduce")
        left.set_xticks(all_ranks[1::2], [f"{count:,}" for count in all_ranks[1::2]])
        left.minorticks_off()
        right.set(title=f"{ranks:,} ranks", xticks=sizes[::2])
        right.minorticks_off()
        left.axvline(ranks, color=GREY, linestyle=":")
        right.axvline(nbytes, color=GREY, linestyle=":")
        right.legend()
        return figure

    return Explorer(
        draw,
        ranks=slider("ranks", all_ranks.tolist(), 64),
        nbytes=slider("array", [(_bytes(size), size) for size in sizes.tolist()], 1e8),
        network=choice("network", list(networks), next(iter(networks))),
    )


def _label(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    axes.yaxis.set_major_formatter(EngFormatter("s"))
