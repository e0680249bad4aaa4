"""Figures and the widget of lesson 09, LDA on the GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import NDArray

from parlab import gpu, recorded
from parlab.lda import Model
from parlab.teaching.style import BLUE, INK, METHODS, ORANGE, RED, SKY, Picture, new_figure
from parlab.teaching.widgets import Explorer, slider

_TOPICS = 32
_MULTIPROCESSORS, _WARPS_EACH = 132, 64  # an H100's
_EMPTY = "#EEEEEE"
_ARROW: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "arrowprops": {"arrowstyle": "->"}}
_SCORE = "log-likelihood per token (higher is better)"

_Speeds = Mapping[tuple[str, str], float]  # tokens a second, by method and hardware
_Rows = list[dict[str, Any]]


def one_draw(weights: NDArray[Any], u: float, topic: int) -> Picture:
    """Draw each lane's weight and running sum, and the vote that picked `topic`."""
    running, lanes = np.cumsum(weights), np.arange(len(weights))
    target = u * running[-1]
    short = running <= target
    figure, axes = new_figure(f"{short.sum()} lanes fall short of the target, so the new topic is {topic}")
    axes.bar(lanes, running - weights, color=_EMPTY, label="the lanes before it, added by the scan")
    for chosen, colour, hatch, label in (short, SKY, "", "falls short"), (~short, BLUE, "////", "passes the target"):
        style = {"color": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
        axes.bar(
            lanes[chosen], weights[chosen], bottom=(running - weights)[chosen], label=f"own weight: {label}", **style
        )
    axes.axhline(target, color=RED, linestyle="--")
    axes.annotate(f"target: {u:.1f} × the total", (31.4, target), (0, -13), textcoords="offset points", ha="right")
    axes.annotate(f"topic {topic}", (topic, running[topic]), (0, 22), **_ARROW)
    axes.set(xlabel="lane, which is also the topic", ylabel="running sum of the weights", xlim=(-0.6, 31.6))
    axes.legend(loc="upper left")
    return figure


def your_samplers(serial: NDArray[Any], scores: Mapping[str, Sequence[float]], n_tokens: int) -> Picture:
    """Draw the log-likelihood after each sweep: a row of `serial` for each seed, and the learner's kernels."""
    finding = "The serial sampler's curves: yours joins them when your kernel passes"
    claim = ""
    if scores:
        start, end = serial[:, 0].mean(), serial[:, -1].mean()
        climbs = [(curve[-1] - start) / (end - start) for curve in scores.values()]
        subject = "Your kernels climb" if len(scores) > 1 else "Your kernel climbs"
        finding = f"{subject} {' and '.join(f'{climb:.0%}' for climb in climbs)} as far as the serial average"
        claim = f"{subject} {'more' if min(climbs) > 0.5 else 'less'} than half as far as the serial sampler"
    figure, axes = new_figure(f"{finding}\n(measured on {n_tokens:,} tokens)", claim=claim)
    sweeps = np.arange(1, serial.shape[1] + 1)
    lines = axes.plot(sweeps, serial.T, color=METHODS["serial"]["color"], linewidth=0.7, alpha=0.4)
    lines[0].set_label(f"serial, on the CPU, with {len(serial)} seeds")
    for method, curve in scores.items():
        label = f"{METHODS[method]['label']}, on the {'GPU' if gpu.on_gpu else 'simulator'}"
        axes.plot(sweeps, curve, markevery=max(1, len(curve) // 10), **METHODS[method] | {"label": label})
    axes.set(xlabel="sweeps", ylabel="log-likelihood per token")
    axes.legend(loc="lower right")
    return figure


def race(published: _Speeds, runs: Sequence[Model]) -> Picture:
    """Draw the published, recorded and measured speeds. Each group starts with its serial run."""
    groups = {"published by bab2min (another corpus; topics not given)": published}
    on_cores, on_card = recorded.load("threads"), recorded.load("lda_gpu")
    on_record = {
        (method, _cores(workers)): row["tokens_per_second"]
        for method, workers in (("serial", 1), ("adlda", 4), ("adlda", 16))
        for row in on_cores.where(n_topics=_TOPICS, method=method, workers=workers)
    }
    (row,) = on_card.where(kind="race", n_topics=_TOPICS, method="pcgs")
    on_record["pcgs", "GPU"] = row["tokens_per_second"]
    groups[f"{on_card.gpu_label} and\n{on_cores.machine['cpu']} ({_TOPICS} topics)"] = on_record
    one_core, *_, card = on_record.values()
    groups[f"measured here, in one short run ({_TOPICS} topics)"] = {
        (run.method, "GPU" if run.device == "gpu" else _cores(run.workers)): _speed(run) for run in runs
    }
    heights = [len(group) for group in groups.values()]
    title = f"In the recording, PCGS on the GPU is {card / one_core:.0f}x as fast as one core"
    figure, panels = new_figure(
        title, len(groups), size=(8, 1.8 + 0.4 * sum(heights)), sharex=True, height_ratios=heights
    )
    for axes, (label, speeds) in zip(panels, groups.items()):
        names = [f"{METHODS[method]['label']}, {hardware}" for method, hardware in speeds]
        millions = np.array(list(speeds.values())) / 1e6
        bars = axes.barh(names, millions, color=[METHODS[method]["color"] for method, _ in speeds])
        axes.bar_label(bars, [f"{speed:,.0f}  ({speed / millions[0]:.1f}x)" for speed in millions], padding=4)
        axes.set_title(label, loc="left", size=10)
        axes.invert_yaxis()
    fastest = max(speed for speeds in groups.values() for speed in speeds.values()) / 1e6
    panels[-1].set(xlabel="million tokens a second (and times that group's one core)", xlim=(0, 1.25 * fastest))
    return figure


def fill_the_card(at_work: Mapping[int, float], runs: Sequence[Model]) -> Explorer:
    """Show how much of an H100 each number of workers uses, and its speed where that is recorded or measured."""
    speeds = {
        label: {row["workers"]: row["tokens_per_second"] / 1e6 for row in rows}
        for label, rows in _on_record("partitions").items()
    }
    if runs:
        speeds["measured on your GPU"] = {run.workers or 1: _speed(run) / 1e6 for run in runs}
    charts: dict[str, Mapping[str, Mapping[int, float]]] = {"warps at work": {"modelled": at_work}}
    if speeds:
        charts["million tokens a second"] = speeds

    def draw(workers: int) -> Picture:
        busy, places = round(at_work[workers]), _MULTIPROCESSORS * _WARPS_EACH
        title = (
            f"With {workers:,} workers, {busy} warps are at work: {busy / places:.1%} of an H100's {places:,} places"
        )
        figure, axes = new_figure(title, size=(9, 3 + 1.2 * len(charts)))
        axes.remove()
        grid = figure.add_gridspec(len(charts), 2, width_ratios=[5, 4])
        _card(figure.add_subplot(grid[:, 0]), busy, workers)
        for row, (unit, curves) in enumerate(charts.items()):
            axes = figure.add_subplot(grid[row, 1])
            for (label, curve), line in zip(curves.items(), ["-", ":"]):
                style: dict[str, Any] = METHODS["pcgs"] | {"label": label, "linestyle": line}
                axes.plot(list(curve), list(curve.values()), **style)
            axes.axvline(workers, color=INK, linewidth=0.8)
            axes.set(xscale="log", xlabel="workers, P", ylabel=unit, ylim=(0, None))
            axes.set_xticks(list(at_work), [f"{count:,}" for count in at_work])
            axes.minorticks_off()
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=9)
        return figure

    start = min(at_work, key=lambda count: abs(count - _MULTIPROCESSORS))
    return Explorer(draw, workers=slider("workers, P", list(at_work), start))


def _card(axes: Any, busy: int, workers: int) -> None:
    place = np.arange(_MULTIPROCESSORS * _WARPS_EACH).reshape(_WARPS_EACH, _MULTIPROCESSORS)
    colours = {"at work": INK, "waiting at the barrier": ORANGE, "empty": _EMPTY}
    states = np.digitize(place, [busy, workers])
    axes.pcolormesh(states, cmap=ListedColormap(list(colours.values())), vmin=0, vmax=2)
    axes.set(xlabel="multiprocessor (an average moment, modelled)", ylabel="place for a warp")
    axes.set(xticks=[0, 66, _MULTIPROCESSORS], yticks=[0, 32, _WARPS_EACH])
    keys = [Patch(color=colour, label=label) for label, colour in colours.items()]
    axes.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=9)


def recorded_curves() -> dict[str, _Rows]:
    """Return the recorded runs under their label, or nothing if there is no recording."""
    return _on_record("curve")


def quality(curves: Mapping[str, _Rows]) -> Picture:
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
            label = f"{METHODS[run['method']]['label']}, {'GPU' if run['device'] == 'gpu' else _cores(run['workers'])}"
            style = METHODS[run["method"]] | {"label": label, "markevery": 0.12, "markersize": 5}
            if (run["method"], run["device"]) == ("pcgs", "cpu"):
                style |= {"linestyle": "--", "markerfacecolor": "white"}
            left.plot(run["sweeps"], run["log_likelihood"], **style)
            right.plot(run["seconds"], run["log_likelihood"], **style)
        best = max(max(run["log_likelihood"]) for run in runs)
        left.set(title=source, xlabel="sweeps", ylabel=_SCORE, ylim=(best - 0.4, best + 0.04))
        left.legend(loc="lower right", fontsize=9)
        right.set(title=source, xlabel="seconds of sampling (logarithmic)", xscale="log")
        right.xaxis.set_major_formatter("{x:g}")
    return figure


def against_tomotopy() -> Picture:
    """Draw the recorded time that a whole `fit` takes to reach tomotopy's quality."""
    recording = recorded.load("lda_gpu")
    rows = recording.where(kind="time_to_quality")
    gains = " and ".join(f"{row['times_sooner']:.0f}x" for row in rows)
    title = f"The GPU reaches tomotopy's quality {gains} sooner\n({recording.gpu_label} and its host)"
    figure, axes = new_figure(title, size=(8, 3))
    for row in rows:
        names = [
            f"{row['n_topics']} topics: {name}" for name in (f"tomotopy, {_cores(recording.machine['cores'])}", "GPU")
        ]
        seconds = row["tomotopy_seconds"], row["seconds"]
        bars = axes.barh(names, seconds, color=[METHODS[method]["color"] for method in ("tomotopy", "warp")])
        labels = [f"{time:.2g} s, {sweeps} sweeps" for time, sweeps in zip(seconds, (200, row["sweeps"]))]
        axes.bar_label(bars, labels, padding=4)
    axes.invert_yaxis()
    axes.set(xlabel="seconds to the same log-likelihood", xlim=(0, 1.35 * max(row["tomotopy_seconds"] for row in rows)))
    return figure


def _on_record(kind: str) -> dict[str, _Rows]:
    recording = recorded.load("lda_gpu")
    return {recording.gpu_label: recording.where(kind=kind)}


def _speed(model: Model) -> float:
    return model.sweeps * float(model.topic_total.sum()) / model.seconds


def _cores(count: int | None) -> str:
    return "1 core" if count == 1 else f"{count} cores"
