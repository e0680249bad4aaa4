"""Figures for lesson 04a, threads in practice."""

import cProfile
import pstats
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from parlab import recorded
from parlab.lessons.threads_in_practice.experiments import CORE_MODEL, HAZARDS
from parlab.teaching.style import BLUE, GREEN, GREY, INK, METHODS, ORANGE, PALETTE, Picture, new_figure
from parlab.teaching.threads import CoreModel


def _bars(axes: Any, values: Mapping[str, float], label: str, colour: str = BLUE) -> None:
    axes.bar_label(axes.barh(list(values), list(values.values()), color=colour), fmt=label, padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.15)


def profile(profiler: cProfile.Profile, functions: Sequence[Callable[..., Any]]) -> Picture:
    """Show each function's share of the time that a profile found in them and in what they call."""
    found = {name: times[3] for (_, _, name), times in pstats.Stats(profiler).stats.items()}  # type: ignore[attr-defined]
    seconds = {function.__name__: found[function.__name__] for function in functions}
    shares = {name: part / sum(seconds.values()) for name, part in seconds.items()}
    top = max(shares, key=shares.__getitem__)
    title = f"{top} takes {shares[top]:.0%} of the time (measured)"
    figure, axes = new_figure(title, size=(8, 2.2), claim=f"{top} takes the most time")
    _bars(axes, shares, "{:.0%}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="share of the job's processor time", xlim=(0, 1.05))
    return figure


def gil(models: Mapping[str, CoreModel]) -> Picture:
    """Show the modelled speed-up of each kind of code on threads, beside the recorded ones."""
    rows, label = HAZARDS.recorded(test="pools")
    free = [code for code, model in models.items() if model.gil < model.work / 2]
    title = f"Threads speed up only the code that releases the GIL: {' and '.join(free)}"
    figure, (left, right) = new_figure(title, 1, 2, size=(9, 3.2), sharex=True)
    _bars(left, {code: model.speed_up for code, model in models.items()}, "{:.1f}")
    _bars(right, {f"{row['code']}, {row['pool']}": row["speed_up"] for row in rows}, "{:.1f}", ORANGE)
    left.set(title="Modelled here", xlabel=f"speed-up of {next(iter(models.values())).cores} threads")
    right.set(title=label.partition(",")[0].capitalize(), xlabel=f"speed-up of {rows[0]['workers']} workers")
    right.set_xlim(0, rows[0]["workers"] * 1.1)
    return figure


def duplicates() -> Picture:
    """Show the recorded share of repeated random numbers, for each way to hand out generators."""
    rows, label = HAZARDS.recorded(test="duplicates")
    clean = " and ".join(row["way"] for row in rows if not row["repeats"])
    title = f"Only {clean} gives {rows[0]['workers']} threads {rows[0]['draws']:,} numbers with no repeat\n({label})"
    figure, axes = new_figure(title, size=(8, 2.5))
    _bars(axes, {row["way"]: row["repeats"] / row["draws"] for row in rows}, "{:.0%}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="share of the numbers that repeat an earlier one", xlim=(0, 1))
    return figure


def false_sharing() -> Picture:
    """Show the recorded time of counting into private rows, beside where those rows lie in the cache lines."""
    rows, label = HAZARDS.recorded(test="false sharing")
    ratio = rows[0]["seconds"] / min(row["seconds"] for row in rows)
    title = f"Private counts take {ratio:.1f} times as long when they share a cache line\n({label})"
    figure, (layout, times) = new_figure(title, 1, 2, size=(9, 3.6), sharey=True)
    for place, row in enumerate(rows):
        for worker in range(row["workers"]):
            layout.barh(place, 8, 0.6, worker * row["stride"], color=PALETTE[worker % 8], edgecolor=INK, linewidth=0.5)
    layout.set(xlim=(0, 256), xticks=range(0, 257, 64), xlabel="bytes; each grid line starts a cache line")
    layout.set(title="Each box is one worker's two counts", ylabel="bytes from row to row")
    layout.grid(axis="x", color=INK)
    _bars(times, {str(row["stride"]): 1000 * row["seconds"] for row in rows}, "{:.1f}")
    times.set(title=f"{rows[0]['workers']} threads", xlabel="ms")
    return figure


def scaling(strong: Mapping[int, float], weak: Mapping[int, float]) -> Picture:
    """Plot the efficiency that follows from modelled times by workers, for a fixed job and for a growing one."""
    workers = np.array(list(strong))
    fixed, growing = strong[1] / workers / list(strong.values()), weak[1] / np.array(list(weak.values()))
    title = f"Efficiency on {workers[-1]} cores: {fixed[-1]:.0%} for a fixed job, {growing[-1]:.0%} for a growing one"
    claim = f"The {'growing' if growing[-1] > fixed[-1] else 'fixed'} job keeps the higher efficiency"
    figure, axes = new_figure(title, claim=claim)
    axes.plot(workers, fixed, color=ORANGE, marker="o", label="strong scaling: the same job in all")
    axes.plot(workers, growing, color=GREEN, marker="s", label="weak scaling: the same job for each worker")
    axes.axhline(1, color=GREY, linestyle=":")
    axes.set_xscale("log", base=2)
    axes.set_xticks(workers, workers)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="workers, each on its own core", ylabel="efficiency (modelled)", ylim=(0, None))
    axes.legend(loc="lower left")
    return figure


def model_error() -> Picture:
    """Plot how far the model's times are from the measured ones, for each recorded program."""
    rows, label = CORE_MODEL.recorded()
    errors = {(row["program"], row["workers"]): row["modelled"] / row["measured"] - 1 for row in rows}
    few = [abs(error) for (_, workers), error in errors.items() if workers <= 8]
    title = f"Up to 8 workers the model is typically {np.median(few):.0%} out, and at worst {max(few):.0%}\n({label})"
    figure, axes = new_figure(title, size=(9, 3.8))
    axes.axhspan(-0.2, 0.2, color="#EEEEEE", label="within 20%")
    axes.axhline(0, color=GREY, linestyle=":")
    for program, marker in zip(dict.fromkeys(row["program"] for row in rows), "osD^v"):
        line = {workers: error for (name, workers), error in errors.items() if name == program}
        axes.plot(list(line), list(line.values()), marker=marker, label=program)
        axes.set_xticks(list(line))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="workers", ylabel="modelled time against measured\n(below 0 is too hopeful)")
    figure.legend(loc="outside right center")
    return figure


def control() -> Picture:
    """Plot PCGS's recorded speed-up beside that of serial runs that share nothing, and each of those runs' speed."""
    recording = recorded.load("threads")
    (serial,) = recording.where(method="serial", n_topics=32)
    figure, (total, each) = new_figure("", 1, 2, size=(9, 4), sharex=True)
    looks = {"independent": {**METHODS["serial"], "label": "control: separate serial runs"}, "pcgs": METHODS["pcgs"]}
    last = {}
    for method, look in looks.items():
        rows = [serial, *recording.where(method=method, n_topics=32)]
        workers = [row["workers"] for row in rows]
        speed_ups = [row["tokens_per_second"] / serial["tokens_per_second"] for row in rows]
        total.plot(workers, speed_ups, **look)
        last[method] = speed_ups[-1]
    for row in recording.where(method="independent", n_topics=32):
        speeds = np.divide(row["each"], serial["tokens_per_second"])
        each.plot(row["workers"] + np.linspace(-0.5, 0.5, len(speeds)), speeds, "o", color=INK, alpha=0.5, markersize=4)
    total.plot(workers, workers, ":", color=GREY, label="ideal")
    total.set(title="All the workers together", xlabel="workers", ylabel="speed-up over serial", xticks=workers)
    total.legend()
    each.set(
        title="Each of the control's runs", xlabel="runs at once", ylabel="speed, against a run alone", ylim=(0, 1.15)
    )
    each.yaxis.set_major_formatter(PercentFormatter(1))
    figure.suptitle(
        f"{workers[-1]} runs that share nothing reach only {last['independent']:.1f}, and PCGS gets "
        f"{last['pcgs'] / last['independent']:.0%} of that\n({recording.cpu_label})"
    )
    return figure
