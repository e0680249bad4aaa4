"""Lesson 08's speed charts: measured if there is a card, and otherwise recorded."""

from typing import Any

import numpy as np

from parlab import gpu
from parlab.lessons.recommender import experiments as speed
from parlab.lessons.recommender.experiments import RECOMMENDER
from parlab.recorded import Row
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, Picture, new_figure
from parlab.timing import format_seconds

_SHAPES = [(1, 256), (4, 256)]  # loads at a time, threads


def _size(row: Row) -> str:
    size = 4 * row["users"] * row["films"]
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
    return f"{row['users']:,} users × {row['films']:,} films, {amount}"


def _time_bars(axes: Any, seconds: dict[str, float], colours: list[str]) -> None:
    times = 1e3 * np.array(list(seconds.values()))
    axes.bar_label(axes.barh(list(seconds), times, color=colours), map(format_seconds, seconds.values()), padding=4)
    axes.set(xscale="log", xlim=(times.min() / 3, times.max() * 4), xlabel="ms for one query (log scale)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.invert_yaxis()


def query_times(ratings: np.ndarray) -> Picture:
    """Draw one query's time on the real ratings: on one core, and by the three programs."""
    rows, label = RECOMMENDER.results(lambda: speed.time_queries(gpu.xp.asarray(ratings)), test="query", data="real")
    found = {row["name"]: row["seconds"] for row in rows}
    seconds = {name: found[name] for name in ("one core", *speed.MIDDLE_STEPS)}
    seconds["sending the ratings, once"] = found["upload"]
    first, third = (found[name] / found["one core"] for name in ("program 1", "program 3"))
    title = f"Program 1 takes {first:,.0f}x the time of one core, and program 3 takes {third:.2g}x"
    figure, axes = new_figure(
        title, size=(8, 3), claim=f"The slowest is {max(speed.MIDDLE_STEPS, key=found.__getitem__)}"
    )
    axes.set_title(f"real ratings: {_size(rows[0])} ({label})", fontsize=9)
    _time_bars(axes, seconds, [INK, BLUE, BLUE, BLUE, GREY])
    return figure


def bandwidth() -> Picture:
    """Draw the fused kernel's speed against a copy's, and whole queries, on a large synthetic matrix."""
    rows, label = RECOMMENDER.results(
        lambda: speed.time_fused(speed.large_ratings(), _SHAPES), test="bandwidth", data="synthetic"
    )
    queries, _ = RECOMMENDER.results(
        lambda: speed.time_queries(speed.large_ratings(), on_host=False), test="query", data="synthetic"
    )
    rows = [row for row in rows if (row["loads"], row["threads"]) in _SHAPES]
    title = f"The fused kernel reads at {rows[-1]['of_copy']:.0%} of the card's copy bandwidth"
    times = {row["name"]: row["seconds"] for row in queries}
    claim = f"The fastest query is the {min(times, key=times.__getitem__)} one"
    figure, (left, right) = new_figure(
        f"{title}\nsynthetic ratings: {_size(rows[0])}", 1, 2, size=(9, 3.3), claim=claim
    )
    speeds = {"fused, plain loop": rows[0]["gb_per_s"], "fused, 4 at a time": rows[1]["gb_per_s"]}
    speeds["copy (read + write)"] = rows[0]["copy_gb_per_s"]
    left.bar_label(left.barh(list(speeds), speeds.values(), color=[GREEN, GREEN, GREY]), fmt="{:,.0f}", padding=4)
    left.set(xlabel="GB/s, the kernel alone", xlim=(0, 1.2 * max(speeds.values())))
    left.invert_yaxis()
    bars = right.barh(list(times), [1e3 * time for time in times.values()], color=[BLUE, BLUE, GREEN])
    right.bar_label(bars, map(format_seconds, times.values()), padding=4)
    right.set(xlabel="ms for one query", xlim=(0, 1250 * max(times.values())))
    right.invert_yaxis()
    figure.supxlabel(label, fontsize=9)
    return figure


def sparse_times(ratings: np.ndarray) -> Picture:
    """Draw dense against sparse queries: as a large synthetic matrix fills up, and on the real ratings."""
    rows, label = RECOMMENDER.results(
        lambda: [row for full in speed.DENSITIES for row in speed.time_sparse(speed.large_ratings(full))],
        test="sparse",
        data="synthetic",
    )
    real, _ = RECOMMENDER.results(
        lambda: speed.time_sparse(gpu.xp.asarray(ratings), on_host=True), test="sparse", data="real"
    )
    curves = {name: [row for row in rows if row["name"] == name] for name in dict.fromkeys(r["name"] for r in rows)}
    like_ours = min(range(len(curves["fused"])), key=lambda i: abs(curves["fused"][i]["density"] - real[0]["density"]))
    dense, sparse = curves["fused"][like_ours], curves["warp per user"][like_ours]
    title = (
        f"On a large matrix {dense['density']:.1%} full, a sparse query runs at "
        f"{dense['seconds'] / sparse['seconds']:.1f} times the speed of a dense one"
    )
    winner = "sparse" if sparse["seconds"] < dense["seconds"] else "dense"
    claim = f"On a large matrix as empty as ours, the {winner} query wins"
    figure, (left, right) = new_figure(title, 1, 2, size=(9, 3.8), width_ratios=(3, 2), claim=claim)
    for (name, curve), colour, marker in zip(curves.items(), (GREEN, ORANGE, BLUE), "Dso"):
        full, times = [100 * row["density"] for row in curve], [1e3 * row["seconds"] for row in curve]
        left.loglog(full, times, color=colour, marker=marker, label=name.replace("fused", "fused, dense"))
    left.set(xlabel="cells that hold a rating (%)", ylabel="ms for one query")
    left.xaxis.set_major_formatter("{x:g}")
    left.yaxis.set_major_formatter("{x:g}")
    left.set_title(f"synthetic: {_size(rows[0])}", fontsize=9)
    left.legend()
    times_by_name = {row["name"].replace("fused", "fused, dense"): row["seconds"] for row in real}
    _time_bars(right, times_by_name, [GREEN, ORANGE, BLUE, INK])
    right.set_title("the real ratings", fontsize=9)
    figure.supxlabel(label, fontsize=9)
    return figure
