"""Figures for lab 04b, k-means on threads."""

import numpy as np

from parlab.lessons.lab_threads.checks import TIERS
from parlab.lessons.lab_threads.experiments import CORES, LAB
from parlab.teaching.style import BLUE, SKY, Picture, new_figure


def attempts() -> Picture:
    """Chart the learner's correct attempts against the tiers."""
    return TIERS.attempts("kmeans_on_threads")


def on_real_cores() -> Picture:
    """Show the worked versions' modelled costs beside those measured with real cores."""
    (yardstick, *rows), label = LAB.recorded()
    orders = [sorted(rows, key=lambda row: row[kind]) for kind in ("modelled", "measured")]
    finding = f"the tiers come in {'the modelled' if orders[0] == orders[1] else 'another'} order"
    figure, axes = new_figure(f"With {CORES} real cores {finding}\n({label})", size=(8, 3.3))
    for shift, kind, look in (-0.2, "modelled", {"color": SKY, "hatch": "//"}), (0.2, "measured", {"color": BLUE}):
        costs = [row[kind] / yardstick[kind] for row in rows]
        axes.bar_label(axes.barh(np.arange(len(rows)) + shift, costs, 0.4, label=kind, **look), fmt="%.2f", padding=3)
    axes.set_yticks(range(len(rows)), [row["version"] for row in rows])
    axes.set(xlabel="cost, in yardsticks (lower is better)", ylim=(len(rows) - 0.5, -0.5))
    axes.legend(loc="lower right")
    return figure
