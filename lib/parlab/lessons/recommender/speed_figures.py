"""Lesson 08's speed charts: measured if there is a card, and otherwise recorded."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parlab import gpu, recorded
from parlab.lessons.recommender import experiments as speed
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, Picture, new_figure
from parlab.timing import format_seconds

_Rows = list[dict[str, Any]]
_SHAPES = [(1, 256), (4, 256)]  # loads at a time, threads


def _rows(test: str, data: str, measure: Callable[[], _Rows]) -> tuple[_Rows, str]:
    if gpu.on_gpu:
        rows = measure()
        gpu.xp.get_default_memory_pool().free_all_blocks()  # gigabytes that Numba's own allocations could not use
        return rows, f"measured on {gpu.description}"
    recording = recorded.load("recommender")
    return recording.where(test=test, data=data), recording.gpu_label


def _synthetic(density: float = 1.0) -> Any:
    return speed.synthetic_ratings(speed.users_that_fit(), speed.FILMS, density)


def _size(row: dict[str, Any]) -> str:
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
    rows, label = _rows("query", "real", lambda: speed.time_queries(gpu.xp.asarray(ratings)))
    found = {row["name"]: row["seconds"] for row in rows}
    seconds = {name: found[name] for name in ("one core", *speed.MIDDLE_STEPS)}
    seconds["sending the ratings, once"] = found["upload"]
    first, third = (found[name] / found["one core"] for name in ("program 1", "program 3"))
    title = f"Program 1 takes {first:,.0f}x the time of one core, and program 3 takes {third:.2g}x"
    figure, axes = new_figure(title, size=(8, 3))
    axes.set_title(f"real ratings: {_size(rows[0])} ({label})", fontsize=9)
    _time_bars(axes, seconds, [INK, BLUE, BLUE, BLUE, GREY])
    return figure


def bandwidth() -> Picture:
    """Draw the fused kernel's speed against a copy's, and whole queries, on a large synthetic matrix."""
    rows, label = _rows("bandwidth", "synthetic", lambda: speed.time_fused(_synthetic(), _SHAPES))
    queries, _ = _rows("query", "synthetic", lambda: speed.time_queries(_synthetic(), on_host=False))
    rows = [row for row in rows if (row["loads"], row["threads"]) in _SHAPES]
    title = f"The fused kernel reads at {rows[-1]['of_copy']:.0%} of the card's copy bandwidth"
    figure, (left, right) = new_figure(f"{title}\nsynthetic ratings: {_size(rows[0])}", 1, 2, size=(9, 3.3))
    speeds = {"fused, plain loop": rows[0]["gb_per_s"], "fused, 4 at a time": rows[1]["gb_per_s"]}
    speeds["copy (read + write)"] = rows[0]["copy_gb_per_s"]
    left.bar_label(left.barh(list(speeds), speeds.values(), color=[GREEN, GREEN, GREY]), fmt="{:,.0f}", padding=4)
    left.set(xlabel="GB/s, the kernel alone", xlim=(0, 1.2 * max(speeds.values())))
    left.invert_yaxis()
    times = {row["name"]: row["seconds"] for row in queries}
    bars = right.barh(list(times), [1e3 * time for time in times.values()], color=[BLUE, BLUE, GREEN])
    right.bar_label(bars, map(format_seconds, times.values()), padding=4)
    right.set(xlabel="ms for one query", xlim=(0, 1250 * max(times.values())))
    right.invert_yaxis()
    figure.supxlabel(label, fontsize=9)
    return figure


def sparse_times(ratings: np.ndarray) -> Picture:
    """Draw dense against sparse queries: as a large synthetic matrix fills up, and on the real ratings."""
    rows, label = _rows(
        "sparse", "synthetic", lambda: [row for full in speed.DENSITIES for row in speed.time_sparse(_synthetic(full))]
    )
    real, _ = _rows("sparse", "real", lambda: speed.time_sparse(gpu.xp.asarray(ratings), on_host=True))
    curves = {name: [row for row in rows if row["name"] == name] for name in dict.fromkeys(r["name"] for r in rows)}
    like_ours = min(range(len(curves["fused"])), key=lambda i: abs(curves["fused"][i]["density"] - real[0]["density"]))
    dense, sparse = curves["fused"][like_ours], curves["warp per user"][like_ours]
    title = (
        f"On a large matrix {dense['density']:.1%} full, a sparse query runs at "
        f"{dense['seconds'] / sparse['seconds']:.1f} times the speed of a dense one"
    )
    figure, (left, right) = new_figure(title, 1, 2, size=(9.5, 3.8), width_ratios=(3, 2))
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
