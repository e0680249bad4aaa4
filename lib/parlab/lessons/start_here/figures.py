"""Figures for lesson 00, Start here."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from parlab.corpus import Corpus
from parlab.lda import Model
from parlab.teaching.style import BLUE, GREY, Look, new_figure

_MOST_PANELS = 12


def topics_over_time(model: Model, corpus: Corpus) -> Figure:
    """Draw the largest topics' shares of each decade's tokens, the earliest topic first."""
    decades, shares = _shares_by_decade(model, corpus)
    largest = [topic for topic in np.argsort(-model.topic_total)[:_MOST_PANELS] if model.topic_total[topic]]
    shown = sorted(largest, key=lambda topic: np.average(decades, weights=shares[:, topic]))
    peaked = sum(shares[:, topic].max() >= 4 * shares[:, topic].min() for topic in shown)
    title = f"{peaked} of these {len(shown)} topics rise or fall fourfold between decades (measured)"
    columns = min(3, len(shown))
    rows = math.ceil(len(shown) / columns)
    claim = "Most topics belong to an era" if 2 * peaked > len(shown) else "Most topics are spread over the years"
    shared: Look = {"sharex": True, "sharey": True, "squeeze": False}
    figure, panels = new_figure(title, rows, columns, size=(8.4, 1 + 1.3 * rows), claim=claim, **shared)
    words = model.top_words(3)
    for axes, topic in zip(panels.flat, shown):
        axes.bar(decades, shares[:, topic], width=9, align="edge", color=BLUE)
        axes.set_title(f"{topic}: {' '.join(words[topic])}", loc="left", fontsize=9)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in panels.flat[len(shown) :]:
        axes.set_visible(False)
    figure.supxlabel("decade", fontsize=10)
    figure.supylabel("share of the decade's tokens", fontsize=10)
    return figure


def _shares_by_decade(model: Model, corpus: Corpus) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    if corpus.years is None:
        raise ValueError("this corpus has no years to draw")
    decades, row = np.unique(corpus.years // 10 * 10, return_inverse=True)
    counts = np.zeros((len(decades), model.n_topics))
    np.add.at(counts, row, model.doc_topic)
    return decades, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def workloads(tokens: Sequence[int]) -> Figure:
    """Draw each worker's tokens, and the time for which it waits for the busiest."""
    busiest, workers = max(tokens), range(len(tokens))
    speedup = sum(tokens) / busiest
    figure, axes = new_figure(f"The busiest of {len(tokens)} workers sets the speed-up at {speedup:.1f} (modelled)")
    axes.barh(workers, tokens, color=BLUE, label="working")
    idle = [busiest - count for count in tokens]
    axes.barh(workers, idle, left=tokens, color="white", edgecolor=GREY, hatch="///", label="idle")
    axes.set(xlabel="time, counted in tokens visited", ylabel="worker", ylim=(len(tokens) - 0.5, -0.5))
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    figure.legend(loc="outside right center")
    return figure
