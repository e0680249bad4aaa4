"""Figures and the widget for lesson 02, One fast core. `_Times` are repeated seconds per token."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Patch
from numpy.typing import NDArray

from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, counted, new_figure
from parlab.teaching.widgets import Explorer, slider
from parlab.timing import format_seconds

_Times = NDArray[np.float64]
_COUNTS_PER_LINE = 16  # 64 bytes, 4 to a count


def _spread(samples: Sequence[_Times]) -> tuple[_Times, _Times]:
    """Return the medians, and how far below and above them the samples reach."""
    low, median, high = np.array([np.percentile(values, [0, 50, 100]) for values in samples]).T
    return median, np.array([median - low, high - median])


def _ratio(value: float) -> str:
    return f"{value:,.0f}×" if value >= 10 else f"{value:.1f}×"


def python_against_numpy(python: Mapping[int, _Times], numpy: Mapping[int, _Times]) -> Figure:
    """Plot the time per token of the two draws against the number of topics."""
    few, many = min(python), max(python)
    gains = [_ratio(float(np.median(python[k]) / np.median(numpy[k]))) for k in (few, many)]
    title = f"NumPy runs at {gains[0]} Python's speed with {few} topics, and {gains[1]} with {many} (measured)"
    figure, axes = new_figure(title, claim=f"Python's and NumPy's time per token, from {few} to {many} topics")
    for label, times, colour, marker in ("Python", python, RED, "o"), ("NumPy", numpy, PURPLE, "s"):
        median, reach = _spread([1e6 * values for values in times.values()])
        axes.errorbar(list(times), median, reach, color=colour, marker=marker, capsize=3, label=label)
    axes.set(xlabel="topics", ylabel="µs per token (lower is better)", ylim=(0, None), xticks=list(python))
    axes.legend(title="median; whiskers: fastest to slowest run", alignment="left", loc="upper left")
    return figure


def _bars(axes: Axes, times: Mapping[str, _Times], colours: Sequence[str], notes: Sequence[str]) -> None:
    median, reach = _spread([1e-6 / values for values in times.values()])
    axes.barh(list(times), median, xerr=reach, color=colours, error_kw={"ecolor": GREY, "capsize": 3})
    for row, (end, note) in enumerate(zip(median + reach[1], notes)):
        axes.annotate(note, (end, row), xytext=(6, 0), textcoords="offset points", va="center")
    axes.set_xlim(0, 1.35 * (median + reach[1]).max())
    axes.set_xlabel("million tokens a second (median; whiskers: slowest to fastest run)")
    axes.invert_yaxis()


def speed_ladder(times: Mapping[str, _Times], *, n_topics: int) -> Figure:
    """Compare versions of the sweep: Python first, NumPy second, and the library's last."""
    medians = [float(np.median(values)) for values in times.values()]
    gains = [medians[0] / median for median in medians]
    title = f"One core, {n_topics} topics: the tuned loop runs at {_ratio(gains[-1])} Python's speed (measured)"
    figure, axes = new_figure(title, size=(8, 3.2), claim=f"The speed of each version: {'; '.join(times)}")
    notes = [f"{_ratio(gain)}, {format_seconds(median)} a token" for gain, median in zip(gains, medians)]
    _bars(axes, times, [RED, PURPLE, *[SKY] * (len(times) - 3), INK], notes)
    return figure


def layouts(*, n_words: int, n_topics: int, word: int) -> Figure:
    """Draw a small table as it lies in memory in each order, one cache line to a row."""
    table = np.arange(n_words * n_topics).reshape(n_words, n_topics)
    n_lines = math.ceil(table.size / _COUNTS_PER_LINE)
    padding = 0, n_lines * _COUNTS_PER_LINE - table.size
    memories = [
        np.pad(flat, padding, constant_values=-1).reshape(n_lines, -1) for flat in (table.ravel(), table.T.ravel())
    ]
    wanted = [memory // n_topics == word for memory in memories]
    lines = [int(cells.any(axis=1).sum()) for cells in wanted]
    title = f"Cache lines fetched for one word's {n_topics} counts: {lines[0]} in order C, {lines[1]} in order F"
    figure, panels = new_figure(f"{title} (modelled)", 1, 2, size=(9, 3), sharey=True)
    shades = {"not fetched": "#EEEEEE", "fetched, not wanted": SKY, f"wanted: the counts of word {word}": INK}
    for axes, memory, cells, name in zip(panels, memories, wanted, ["C: word after word", "F: topic after topic"]):
        kinds = cells.astype(int) + cells.any(axis=1, keepdims=True)
        axes.pcolormesh(kinds, cmap=ListedColormap(list(shades.values())), vmin=0, vmax=2, edgecolors="white")
        for line, place in np.argwhere(memory >= 0):
            colour = "white" if cells[line, place] else INK
            label = memory[line, place] // n_topics
            axes.text(place + 0.5, line + 0.5, label, ha="center", va="center", color=colour, fontsize=8)
        axes.set(title=f"order {name}", xticks=[], xlabel="each box is a count, labelled with its word")
        axes.set_yticks(np.arange(n_lines) + 0.5, [f"line {line}" for line in range(n_lines)])
        axes.set_ylim(n_lines, 0)
        axes.spines[:].set_visible(False)
    keys = [Patch(color=colour, label=label) for label, colour in shades.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure


def layout_times(times: Mapping[str, _Times], *, n_topics: int) -> Figure:
    """Compare the same sweep with `word_topic` in orders "C" and "F"."""
    by_word, by_topic = float(np.median(times["C"])), float(np.median(times["F"]))
    title = f"With {n_topics} topics, order F takes {_ratio(by_topic / by_word)} the time of order C (measured)"
    figure, axes = new_figure(title, size=(8, 2.2), claim="The speed of the same sweep in orders C and F")
    named = {"C: word after word": times["C"], "F: topic after topic": times["F"]}
    _bars(axes, named, [SKY, ORANGE], [f"{format_seconds(median)} a token" for median in (by_word, by_topic)])
    return figure


def learning_curve(scores: Mapping[int, float], one_topic: float, seconds: float) -> Figure:
    """Plot held-out perplexity by sweep. `seconds` is how long all the sweeps took."""
    last = max(scores)
    title = f"Perplexity falls to {scores[last]:,.0f} in {last} sweeps and {format_seconds(seconds)} (measured)"
    claim = f"The topic model ends {'below' if scores[last] < one_topic else 'above'} word frequencies alone"
    figure, axes = new_figure(title, claim=claim)
    axes.plot(list(scores), list(scores.values()), color=INK, marker="o", label="the topic model")
    axes.axhline(one_topic, color=GREY, linestyle="--", label=f"word frequencies alone: {one_topic:,.0f}")
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(scores), [str(sweep) for sweep in scores])
    axes.set(xlabel="sweeps", ylabel="held-out perplexity (lower is better)")
    axes.legend(loc="lower left")
    return figure


def dependencies(documents: Sequence[str]) -> Figure:
    """Link each token to the next that reads what it writes, through each of the three tables."""
    docs, words = zip(*[(doc, word) for doc, text in enumerate(documents) for word in text.split()])
    title = "topic_total chains every token to the next\n(an arc joins a token to the next one that reads its counts)"
    figure, panels = new_figure(title, 3, size=(8, 4), sharex=True, height_ratios=[1, 2, 1])
    tables: list[tuple[str, Sequence[object], str]] = [
        ("doc_topic\n(same document)", docs, BLUE),
        ("word_topic\n(same word)", words, GREEN),
        ("topic_total\n(any two tokens)", [0] * len(words), RED),
    ]
    for axes, (name, rows, colour) in zip(panels, tables):
        links = [
            link for row in dict.fromkeys(rows) for link in pairwise(i for i, its in enumerate(rows) if its == row)
        ]
        for first, second in links:
            span = second - first
            axes.add_patch(Arc(((first + second) / 2, 0), span, 2 * span, theta2=180, color=colour, linewidth=2))
        height = max((second - first for first, second in links), default=1)
        axes.plot(range(len(words)), np.zeros(len(words)), "o", color=INK, clip_on=False)
        axes.set(ylim=(0, height + 0.6), yticks=[])
        axes.set_ylabel(name, rotation=0, ha="right", va="center")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0, pad=8)
    panels[-1].set_xticks(range(len(words)), [f"{word}\ndoc {doc}" for doc, word in zip(docs, words)])
    panels[-1].set_xlabel("tokens, in the order of the sweep")
    return figure


def _amdahl(percent: float, cores: int) -> Figure:
    serial, on_cores = percent / 100, counted(cores, "core")
    speedup = 1 / (serial + (1 - serial) / cores)
    title = f"With {percent:g}% serial, the speed-up on {on_cores} is {speedup:.1f} (modelled)"
    figure, (curve, bars) = new_figure(title, 1, 2, size=(8.8, 3.6), width_ratios=[3, 2])
    p = np.geomspace(1, 1024, 200)
    curve.plot(p, p, color=GREY, linestyle=":", label="nothing serial")
    curve.axhline(1 / serial, color=RED, linestyle="--", label=f"limit: {1 / serial:,.0f}")
    curve.plot(p, 1 / (serial + (1 - serial) / p), color=BLUE, label="Amdahl's law")
    curve.plot(cores, speedup, "o", color=INK, clip_on=False)
    curve.set_xscale("log", base=2)
    ticks = [4**power for power in range(6)]
    curve.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    curve.set(xlabel="cores", ylabel="speed-up", xlim=(1, 1024), ylim=(0, 1.1 / serial))
    curve.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    shared = [100 - percent, (100 - percent) / cores]
    bars.bar([0, 1], percent, color=RED, hatch="//", edgecolor="white", label="serial")
    bars.bar([0, 1], shared, bottom=percent, color=SKY, label="shared among cores")
    bars.set_xticks([0, 1], ["1 core", on_cores])
    bars.set_ylabel("time (% of the one-core time)")
    bars.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure


def amdahl_explorer() -> Explorer:
    """Return Amdahl's law with sliders for the serial fraction and the number of cores."""
    return Explorer(
        _amdahl,
        percent=slider("serial %", [0.1, 0.5, 1, 2, 5, 10, 25, 50, 100], 5),
        cores=slider("cores", [*range(1, 33), 64, 128, 256, 512, 1024], 16),
    )
