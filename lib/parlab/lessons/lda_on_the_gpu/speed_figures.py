"""Lesson 09's speed charts and its widget. `yours` holds the speeds of the learner's kernels, from `speeds_of`."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from parlab import recorded
from parlab.lda import Model
from parlab.lessons.lda_on_the_gpu.experiments import LDA_GPU, tokens_per_second
from parlab.lessons.lda_on_the_gpu.yours import TOPICS, Speed
from parlab.recorded import Label, Row
from parlab.teaching.speeds import YOURS, Bar, bar_chart, draw_bars, with_yours
from parlab.teaching.style import INK, METHODS, ORANGE, Picture, counted, new_figure
from parlab.teaching.widgets import Explorer, slider

EMPTY = "#EEEEEE"
_MULTIPROCESSORS, _WARPS_EACH = 132, 64  # an H100's
_SCORE = "log-likelihood per token (higher is better)"
_MARKS: dict = {"markevery": 0.12, "markersize": 5}
_YOUR_KERNELS = {"one_warp": "your single warp", "pcgs": "your PCGS", "warp": "your warp per document"}

_Speeds = Mapping[tuple[str, str], float]  # tokens a second, by method and hardware
_Yours = Mapping[str, Speed]


def race(published: _Speeds, runs: Sequence[Model], *, yours: _Yours | None = None) -> Picture:
    """Draw the published, recorded and measured speeds. Each of those groups starts with its serial run."""
    on_cores = recorded.load("threads")
    (on_card,), card_label = LDA_GPU.recorded(kind="race", n_topics=TOPICS, method="pcgs")
    on_record = {
        (method, counted(workers, "core")): row["tokens_per_second"]
        for method, workers in (("serial", 1), ("adlda", 4), ("adlda", 16))
        for row in on_cores.where(n_topics=TOPICS, method=method, workers=workers)
    }
    on_record["pcgs", "GPU"] = on_card["tokens_per_second"]
    here = {(run.method, _hardware(run.device, run.workers)): tokens_per_second(run) for run in runs}
    groups = {
        "published by bab2min (another corpus; topics not given)": _method_bars(published, Label("recorded")),
        f"{card_label} and its host ({TOPICS} topics)": _method_bars(on_record, card_label),
        f"measured here, in one short run ({TOPICS} topics)": _method_bars(here, Label("measured")),
    }
    if yours:
        groups[f"{next(iter(yours.values())).label} ({TOPICS} topics, kernel time only)"] = _your_bars(yours)
    heights = [len(bars) for bars in groups.values()]
    one_core, *_, card = on_record.values()
    title = f"In the recording, PCGS on the GPU is {card / one_core:.0f}x as fast as one core"
    claim = with_yours(title, _your_bars(yours or {}))
    size = 9, 1.1 + 0.35 * len(groups) + 0.3 * sum(heights)
    figure, panels = new_figure(title, len(groups), size=size, sharex=True, height_ratios=heights, claim=claim)
    for axes, (heading, bars) in zip(panels, groups.items()):
        draw_bars(axes, bars, "", "")
        axes.set_title(heading, loc="left", size=10)
    fastest = max(bar.value for bars in groups.values() for bar in bars)
    panels[-1].set(xlabel="million tokens a second (and times that group's one core)", xlim=(0, 1.4 * fastest))
    return figure


def kernel_speeds(yours: _Yours) -> Picture:
    """Draw each of the learner's kernels above the library's recorded one for the same method."""
    rows, label = LDA_GPU.recorded(kind="race", n_topics=TOPICS)
    library = {row["method"]: row["tokens_per_second"] / 1e6 for row in rows}
    own, bars = dict(zip(yours, _your_bars(yours))), []
    for method in _YOUR_KERNELS:
        if method in own:
            bars.append(own[method])
        if method in library:
            look = METHODS[method]
            bars.append(Bar(f"the library's {look['label']}", library[method], label, look["color"]))
    finding = f"In the library, a warp per document is {library['warp'] / library['pcgs']:.0f}x as fast as PCGS"
    return bar_chart(finding, bars, "tokens a second", "million")


def _method_bars(speeds: _Speeds, label: Label) -> list[Bar]:
    bars, one_core = [], next(iter(speeds.values()))
    for (method, hardware), speed in speeds.items():
        look = METHODS[method]
        bars.append(Bar(f"{look['label']}, {hardware}", speed / 1e6, label, look["color"], f"{speed / one_core:.1f}x"))
    return bars


def _your_bars(yours: _Yours) -> list[Bar]:
    return [
        Bar(_YOUR_KERNELS[name], speed.tokens_per_second / 1e6, speed.label, YOURS) for name, speed in yours.items()
    ]


def fill_the_card(
    at_work: Mapping[int, float], runs: Sequence[Model], *, yours: Mapping[int, _Yours] | None = None
) -> Explorer:
    """Show the occupancy of an H100 with each number of workers, and the speed that it gives."""
    rows, label = LDA_GPU.recorded(kind="partitions")
    speeds = {str(label): {row["workers"]: row["tokens_per_second"] / 1e6 for row in rows}}
    looks: list[dict] = [{}]
    if runs:
        speeds["measured on your GPU"] = {run.workers or 1: tokens_per_second(run) / 1e6 for run in runs}
        looks.append({"linestyle": "--", "markerfacecolor": "white"})
    if own := {workers: found["pcgs"] for workers, found in sorted((yours or {}).items()) if "pcgs" in found}:
        source = next(iter(own.values())).label.source
        speeds[f"your kernel, {source}"] = {workers: speed.tokens_per_second / 1e6 for workers, speed in own.items()}
        looks.append({"linestyle": ":", "color": YOURS})
    charts = {"warps at work": {"modelled": dict(at_work)}, "million tokens a second": speeds}

    def draw(workers: int) -> Picture:
        busy = round(at_work[workers])
        occupancy = busy / (_MULTIPROCESSORS * _WARPS_EACH)
        title = f"With {workers:,} workers, {busy} warps are at work on average: an occupancy of {occupancy:.1%}"
        figure, axes = new_figure(title, size=(9, 5.4))
        axes.remove()
        grid = figure.add_gridspec(len(charts), 2, width_ratios=[5, 4])
        _card(figure.add_subplot(grid[:, 0]), busy, workers)
        for row, (unit, curves) in enumerate(charts.items()):
            axes = figure.add_subplot(grid[row, 1])
            for (name, curve), look in zip(curves.items(), looks):
                style: dict = METHODS["pcgs"] | {"label": name} | look
                axes.plot(list(curve), list(curve.values()), **style)
            axes.axvline(workers, color=INK, linewidth=0.8)
            axes.set(xscale="log", xlabel="workers, P", ylabel=unit, ylim=(0, None))
            axes.set_xticks(list(at_work), [f"{count:,}" for count in at_work])
            axes.minorticks_off()
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=9)
        return figure

    start = min(at_work, key=lambda count: abs(count - _MULTIPROCESSORS))
    return Explorer(draw, workers=slider("workers, P", list(at_work), start))


def _card(axes: Axes, busy: int, workers: int) -> None:
    place = np.arange(_MULTIPROCESSORS * _WARPS_EACH).reshape(_WARPS_EACH, _MULTIPROCESSORS)
    colours = {"at work": INK, "finished early": ORANGE, "never used": EMPTY}
    states = np.digitize(place, [busy, workers])
    axes.pcolormesh(states, cmap=ListedColormap(list(colours.values())), vmin=0, vmax=2)
    axes.set(xlabel="multiprocessor (an average moment, modelled)", ylabel="room for warps")
    axes.set(xticks=[0, 66, _MULTIPROCESSORS], yticks=[0, 32, _WARPS_EACH])
    keys = [Patch(color=colour, label=label) for label, colour in colours.items()]
    axes.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=9)


def recorded_curves() -> dict[str, list[Row]]:
    """Return the recorded runs under their label."""
    rows, label = LDA_GPU.recorded(kind="curve")
    return {label: rows}


def quality(curves: Mapping[str, list[Row]], *, yours: _Yours | None = None) -> Picture:
    """Draw the log-likelihood against sweeps and against seconds, with a row of panels for each source of runs."""
    first = {run["method"]: run for run in next(iter(curves.values()))}
    serial, warp, last = first["serial"], first["warp"], len(first["serial"]["sweeps"]) - 1
    per_sweep = "trails" if warp["log_likelihood"][last] < serial["log_likelihood"][last] else "keeps up"
    gain = serial["seconds"][last] / warp["seconds"][last]
    title = f"A warp per document {per_sweep} sweep for sweep, at {gain:,.0f}x the speed of one core"
    size = 9, 0.6 + 3.8 * len(curves)
    figure, grid = new_figure(title, len(curves), 2, size=size, sharey=True, squeeze=False)
    for (left, right), (source, runs) in zip(grid, curves.items()):
        for run in runs:
            label = f"{METHODS[run['method']]['label']}, {_hardware(run['device'], run['workers'])}"
            style = METHODS[run["method"]] | _MARKS | {"label": label}
            if (run["method"], run["device"]) == ("pcgs", "cpu"):
                style |= {"linestyle": "--", "markerfacecolor": "white"}
            left.plot(run["sweeps"], run["log_likelihood"], **style)
            right.plot(run["seconds"], run["log_likelihood"], **style)
        best = max(max(run["log_likelihood"]) for run in runs)
        left.set(title=source, xlabel="sweeps", ylabel=_SCORE, ylim=(best - 0.4, best + 0.04))
        left.legend(loc="lower right", fontsize=9)
        right.set(title=source, xlabel="seconds of sampling (logarithmic)", xscale="log")
        right.xaxis.set_major_formatter("{x:g}")
        right.minorticks_off()
    _at_your_speed(grid[0][1], next(iter(curves.values())), yours or {})
    return figure


def _at_your_speed(axes: Axes, runs: Sequence[Row], yours: _Yours) -> None:
    """Draw each GPU run's scores again, at the time per sweep of the learner's kernel for that method."""
    for run in runs:
        if run["device"] == "gpu" and (speed := yours.get(run["method"])):
            style: dict = METHODS[run["method"]] | _MARKS | {"color": YOURS, "linestyle": ":"}
            style["label"] = f"{_YOUR_KERNELS[run['method']]}, {speed.label.source}"
            axes.plot(np.multiply(run["sweeps"], speed.sweep_seconds), run["log_likelihood"], **style)
    axes.figure.legend(
        handles=[line for line in axes.lines if line.get_color() == YOURS], loc="outside lower right", ncols=2
    )


def against_tomotopy() -> Picture:
    """Draw the recorded time that a whole `fit` takes to reach one log-likelihood, on the GPU and on the CPU."""
    recording = recorded.load(LDA_GPU.name)
    (row,) = recording.where(kind="time_to_quality", n_topics=TOPICS)
    label = Label("recorded", f"on {recording.machine['gpu']} and its host")
    programs = [
        ("tomotopy", f"at its best, {row['tomotopy_sweeps']} sweeps", row["tomotopy_seconds"]),
        ("pcgs", f"on every core, {row['pcgs_sweeps']} sweeps", row["pcgs_seconds"]),
        ("warp", f"on the GPU, {row['sweeps']} sweeps", row["seconds"]),
    ]
    bars = [Bar(f"{METHODS[key]['label']}, {how}", time, label, METHODS[key]["color"]) for key, how, time in programs]
    over_peer, over_pcgs = row["times_sooner"], row["pcgs_seconds"] / row["seconds"]
    finding = f"The GPU gets there {over_peer:.0f}x sooner than tomotopy, and {over_pcgs:.0f}x sooner than PCGS"
    return bar_chart(finding, bars, "time to the same log-likelihood", "s")


def _hardware(device: str, workers: int | None) -> str:
    return "GPU" if device == "gpu" else counted(workers or 1, "core")
