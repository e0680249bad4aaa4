"""Lesson 15's views of a fitted model. The words and names are the learner's, so they may hold anything."""

import html
import math
import textwrap
import unicodedata

import ipywidgets
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator

from parlab._types import Answer
from parlab.corpus import Corpus
from parlab.lda import Model
from parlab.lessons.capstone import answers
from parlab.teaching.style import BLUE, Picture, new_figure
from parlab.teaching.widgets import Explorer, choice, slider

_PARTS = 20  # stretches of the corpus that stand in for years


def print_topics(model: Model) -> None:
    """Print each topic's share of the tokens and its commonest words."""
    print("topic  share  top words")
    for topic, share in enumerate(model.topic_total / model.topic_total.sum()):
        print(f"{topic:5} {share:6.1%} ", _top_words(model, topic, 8))


def print_typical(corpus: Corpus, model: Model, topic: int, *, typical: Answer = answers.typical) -> None:
    """Print a topic's top words, and the opening words of its most typical documents."""
    print(_description(corpus, model, topic, typical))


def trends(corpus: Corpus, model: Model, *, by_year: Answer = answers.yearly_shares) -> Picture:
    """Draw the six topics whose shares vary most."""
    when, shares, unit = _shares_over_time(corpus, model, by_year)
    topics = np.argsort(-shares.std(axis=0), kind="stable")[:6]
    title = f"Topic {topics[0]} varies most over the {unit}s (measured)"
    if len(when) == 1:
        title = "One document cannot show a change (measured)"
    rows, columns = math.ceil(len(topics) / 3), min(len(topics), 3)
    claim = _swing(shares[:, topics[0]])
    figure, grid = new_figure(title, rows, columns, size=(9, 0.6 + 2.3 * rows), claim=claim, sharey=True, squeeze=False)
    for axes, topic in zip(grid.flat, topics):
        _plot(axes, when, shares[:, topic], unit)
        words = _top_words(model, topic, 3)[:36]
        axes.set_title(
            f"topic {topic}\n{words}" if _drawable(words) else f"topic {topic}", fontsize=9, parse_math=False
        )
    for axes in grid.flat[len(topics) :]:
        axes.set_axis_off()
    for axes in grid[:, 0]:
        axes.set_ylabel("share of the tokens")
    grid[0, 0].set_ylim(bottom=0)
    return figure


def explore(
    corpus: Corpus, model: Model, *, by_year: Answer = answers.yearly_shares, typical: Answer = answers.typical
) -> Explorer:
    """Show one topic at a time: its share over the years, its words and its typical documents."""
    when, shares, unit = _shares_over_time(corpus, model, by_year)
    text = ipywidgets.HTML()  # a browser can set any script, which Matplotlib cannot

    def draw(topic: int, span: int) -> Picture:
        description = html.escape(_description(corpus, model, topic, typical))
        text.value = f'<pre style="white-space: pre-wrap; line-height: 1.4">{description}</pre>'
        near = abs(when[:, None] - when) <= span // 2
        smooth = near @ shares[:, topic] / near.sum(axis=1)
        title = f"Topic {topic} peaks at {smooth.max():.0%} of the tokens, in {unit} {when[smooth.argmax()]} (measured)"
        title = title if smooth.any() else f"Topic {topic} has no tokens"
        figure, axes = new_figure(title, size=(8, 2.8), claim=_swing(smooth))
        _plot(axes, when, smooth, unit)
        axes.set(ylabel="share of the tokens", ylim=(0, None))
        return figure

    options = [(f"{topic}: {_top_words(model, topic, 3)}", topic) for topic in range(model.n_topics)]
    explorer = Explorer(
        draw,
        topic=choice("topic", options, int(model.topic_total.argmax())),
        span=slider(f"{unit}s averaged", [1, 3, 5, 11, 21], 1),
    )
    explorer.widget.children += (text,)
    return explorer


def _swing(shares: np.ndarray) -> str:
    amount = "more" if shares.max() > 2 * shares.min() else "no more"
    return f"The topic's highest share is {amount} than twice its lowest"


def _top_words(model: Model, topic: int, n: int) -> str:
    counts = model.word_topic[:, topic]
    words = [model.vocab[word] for word in np.argsort(-counts, kind="stable")[:n] if counts[word] > 0]
    return " ".join(words) or "(no tokens)"


def _description(corpus: Corpus, model: Model, topic: int, typical: Answer) -> str:
    counts = model.doc_topic[:, topic]
    present = np.flatnonzero(counts)
    lines = [f"Topic {topic}: {_top_words(model, topic, 12)}"]
    for row in typical(model.doc_topic[present], topic, model.alpha, 3) if len(present) else []:
        doc = present[row]
        name = corpus.doc_names[doc] if corpus.doc_names else f"document {doc}"
        opening = " ".join(corpus.words(doc)[:24]) + (" ..." if corpus.doc_lengths[doc] > 24 else "")
        lines += ["", f"{name} ({counts[doc]:,.0f} of its {corpus.doc_lengths[doc]:,} tokens)"]
        lines += textwrap.wrap(opening, 96, initial_indent="  ", subsequent_indent="  ")
    return "\n".join(lines)


def _shares_over_time(corpus: Corpus, model: Model, by_year: Answer) -> tuple[np.ndarray, np.ndarray, str]:
    """Return the years that have tokens, each topic's share of each, and "year"; or the same for parts."""
    docs = np.flatnonzero(corpus.doc_lengths)
    years = np.full(len(docs), np.nan) if corpus.years is None else corpus.years[docs]
    dated = ~np.isnan(years)
    if len(np.unique(years[dated])) > 1:
        docs, keys, unit = docs[dated], years[dated].astype(int), "year"
    else:
        keys, unit = 1 + np.arange(len(docs)) * min(_PARTS, len(docs)) // len(docs), "part"
    return np.unique(keys), np.asarray(by_year(model.doc_topic[docs], keys)), unit


def _plot(axes: Axes, when: np.ndarray, shares: np.ndarray, unit: str) -> None:
    marker = "o" if len(when) <= 40 else ""
    axes.plot(when, shares, color=BLUE, linewidth=1.2, marker=marker, markersize=3, clip_on=False)
    axes.set_xlabel("year" if unit == "year" else "part of the corpus, in order")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def _drawable(text: str) -> bool:
    """Whether the figure's font has every letter, and none runs from right to left."""
    letters = get_font(findfont(FontProperties())).get_charmap()
    return all(ord(letter) in letters and unicodedata.bidirectional(letter) not in ("R", "AL") for letter in text)
