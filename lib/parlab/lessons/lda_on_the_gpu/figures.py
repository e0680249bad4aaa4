"""Figures of lesson 09, LDA on the GPU. Those that show speeds are in `speed_figures`."""

from collections.abc import Mapping, Sequence

import numpy as np

from parlab import gpu
from parlab.lessons.lda_on_the_gpu.speed_figures import (
    EMPTY,
    against_tomotopy,
    fill_the_card,
    kernel_speeds,
    quality,
    race,
    recorded_curves,
)
from parlab.teaching.style import BLUE, METHODS, RED, SKY, Picture, new_figure

__all__ = ["against_tomotopy", "fill_the_card", "kernel_speeds", "quality", "race", "recorded_curves"]


def one_draw(weights: np.ndarray, u: float, topic: int) -> Picture:
    """Draw each lane's weight and running sum, and the vote that picked `topic`."""
    running, lanes = np.cumsum(weights), np.arange(len(weights))
    target = u * running[-1]
    short = running <= target
    figure, axes = new_figure(f"{short.sum()} lanes fall short of the target, so the new topic is {topic}")
    axes.bar(lanes, running - weights, color=EMPTY, label="the lanes before it, added by the scan")
    for chosen, colour, hatch, label in (short, SKY, "", "falls short"), (~short, BLUE, "////", "passes the target"):
        style = {"color": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
        axes.bar(
            lanes[chosen], weights[chosen], bottom=(running - weights)[chosen], label=f"own weight: {label}", **style
        )
    axes.axhline(target, color=RED, linestyle="--")
    axes.annotate(f"target: {u:.1f} × the total", (31.4, target), (0, -13), textcoords="offset points", ha="right")
    arrow, top = {"arrowstyle": "->"}, (topic, running[topic])
    axes.annotate(f"topic {topic}", top, (0, 22), textcoords="offset points", ha="center", arrowprops=arrow)
    axes.set(xlabel="lane, which is also the topic", ylabel="running sum of the weights", xlim=(-0.6, 31.6))
    axes.legend(loc="upper left")
    return figure


def your_samplers(serial: np.ndarray, scores: Mapping[str, Sequence[float]], n_tokens: int) -> Picture:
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
