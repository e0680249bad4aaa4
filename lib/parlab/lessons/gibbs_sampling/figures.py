"""Figures and widgets for lesson 01. A `history` holds every token's topic: a row per sweep, the start first."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from scipy.optimize import linear_sum_assignment

from parlab import lda
from parlab.corpus import Corpus
from parlab.lda.sampler import count_table
from parlab.teaching.style import BLUE, GREY, INK, ORANGE, RED, SKY, YELLOW, new_figure
from parlab.teaching.widgets import Explorer, slider

_CLEAN = 0.75  # a topic counts as a bar when it gives that bar more than this share of its tokens
_FILLS = SKY, ORANGE, YELLOW


def chain_explorer(chain: Callable[[float, int], np.ndarray]) -> Explorer:
    """Explore `chain(correlation, sweeps)`, which returns the start and the point after every redraw."""

    def draw(correlation: float, sweeps: int) -> Figure:
        path = chain(correlation, sweeps)
        points = path[::2]
        # The target holds 95% of its probability within a squared Mahalanobis distance of 5.99.
        x, y = points[1:].T
        inside = (x**2 - 2 * correlation * x * y + y**2 < 5.99 * (1 - correlation**2)).sum()
        title = f"{inside:,} of {sweeps:,} sweeps ended in the oval that holds 95% of the target (measured)"
        figure, (plane, alone) = new_figure(title, 1, 2, size=(8.5, 4), width_ratios=[1, 1.2])
        width, height = 2 * np.sqrt(5.99 * (1 + correlation * np.array([1, -1])))
        plane.add_patch(Ellipse((0, 0), width, height, angle=45, facecolor=SKY, alpha=0.3))
        plane.plot(*path[:61].T, color=GREY, linewidth=0.9, label="moves (first 30 sweeps)")
        plane.plot(x, y, ".", color=BLUE, markersize=6 if sweeps <= 100 else 2, label="end of a sweep")
        plane.plot(*path[0], "*", color=RED, markersize=13, label="start")
        plane.set(xlim=(-5, 5), ylim=(-5, 5), xlabel="x", ylabel="y", aspect="equal")
        plane.legend(loc="upper left", fontsize=8)
        alone.axhspan(-1.96, 1.96, color=SKY, alpha=0.3, linewidth=0)
        alone.plot(points[:, 0], color=BLUE, linewidth=1)
        alone.set(ylim=(-5, 5), xlabel="sweep", ylabel="x", title="x alone; the band holds 95% of the target")
        alone.locator_params(axis="x", integer=True)
        return figure

    return Explorer(
        draw,
        correlation=slider("correlation", [0.0, 0.5, 0.8, 0.95, 0.99, 0.999], 0.8),
        sweeps=slider("sweeps", [1, 2, 3, 5, 10, 30, 100, 300, 1000], 30),
    )


def _tiles(axes: Axes, images: np.ndarray, columns: int, gap: int = 1) -> None:
    """Draw rows of 25 counts as 5 x 5 tiles, the first centred on (0, 0) and the next on (1, 0).

    They all go into one image, since an axes for each would be slow to draw. `gap` pixels part the rows.
    """
    rows, height = math.ceil(len(images) / columns), 5 + gap
    sheet = np.full((height * rows, 6 * columns), np.nan)
    for place, image in enumerate(images):
        top, left = height * (place // columns), 6 * (place % columns)
        sheet[top : top + 5, left : left + 5] = image.reshape(5, 5) / (image.max() or 1)
    extent = -2.5 / 6, columns - 2.5 / 6, rows - 2.5 / height, -2.5 / height
    axes.imshow(sheet, cmap="Greys", vmin=-0.12, vmax=1, extent=extent, aspect=height / 6)
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.tick_params(length=0)


def bars_and_documents(bars: np.ndarray, corpus: Corpus) -> Figure:
    title = "Each topic is a bar; each document is a noisy mix of a few (darker means more)"
    figure, axes = new_figure(title, size=(8.5, 2.1))
    _tiles(axes, np.vstack([bars, corpus.to_counts()[: len(bars)].toarray()]), len(bars))
    axes.set_yticks([0, 1], ["hidden\ntopics", "the first\ndocuments"])
    return figure


def _tables(corpus: Corpus, topics: np.ndarray, n_topics: int) -> tuple[np.ndarray, np.ndarray]:
    doc_topic = count_table(corpus.doc_ids, topics, corpus.n_docs, n_topics)
    return doc_topic, count_table(corpus.word_ids, topics, corpus.n_words, n_topics)


def state_and_tables(corpus: Corpus, topics: np.ndarray) -> Figure:
    """Draw a toy corpus with two topics, and the counts that follow from it."""
    doc_topic, word_topic = _tables(corpus, topics, 2)
    title = f"Each table counts the same {corpus.n_tokens} tokens in a different way"
    figure, (text, *panels) = new_figure(title, 1, 4, size=(9, 2.9), width_ratios=[3.4, 1, 1, 1])
    for i, (d, w, k) in enumerate(zip(corpus.doc_ids, corpus.word_ids, topics)):
        box = {"boxstyle": "round", "facecolor": _FILLS[k], "linewidth": 0}
        text.text(i - corpus.doc_starts[d], d, f"{corpus.vocab[w]}\ntopic {k}", ha="center", va="center", bbox=box)
    docs = [f"doc {d}" for d in range(corpus.n_docs)]
    text.set(xlim=(-0.6, corpus.doc_lengths.max() - 0.4), ylim=(len(docs) - 0.5, -0.5), title="topics: one per token")
    text.set(xticks=[], yticks=range(len(docs)), yticklabels=docs)
    tables = {"doc_topic": doc_topic, "word_topic": word_topic, "topic_total": word_topic.sum(axis=0)[None]}
    for panel, (name, table), rows in zip(panels, tables.items(), [docs, corpus.vocab, ["all"]]):
        for (row, k), count in np.ndenumerate(table):
            box = {"boxstyle": "square,pad=0.5", "facecolor": _FILLS[k], "alpha": 1 if count else 0.2, "linewidth": 0}
            panel.text(k, row, str(count), ha="center", va="center", bbox=box)
        panel.set(xlim=(-0.5, 1.5), ylim=(corpus.n_words - 0.5, -0.5), title=name, xlabel="topic")
        panel.set(xticks=[0, 1], yticks=range(len(rows)), yticklabels=rows)
    for panel in text, *panels:
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
    return figure


def ruler(weights: Sequence[float], u: float) -> Figure:
    """Draw up to three weights end to end, and the point that `u` picks."""
    ends = np.cumsum(weights)
    point = u * ends[-1]
    figure, axes = new_figure(f"u = {u:g} lands in the interval of topic {(ends <= point).sum()}", size=(7, 1.6))
    for k, (weight, end) in enumerate(zip(weights, ends)):
        axes.barh(0, weight, left=end - weight, height=1, color=_FILLS[k])
        axes.text(end - weight / 2, 0, f"topic {k}\nweight {weight:g}", ha="center", va="center")
    label = f"{u:g} × {ends[-1]:g} = {point:g}"
    axes.annotate(label, (point, 0), (point, 1), ha="center", arrowprops={"arrowstyle": "->", "color": INK})
    axes.set(xticks=[0, *ends], yticks=[], xlim=(0, ends[-1]), ylim=(-0.5, 1.4))
    axes.spines["left"].set_visible(False)
    return figure


def _match(word_topic: np.ndarray, bars: np.ndarray) -> tuple[list[int], int]:
    """Return the topics in the order of the bars they resemble, and how many bars have a topic of their own."""
    on_bar = (bars > 0) @ word_topic
    clean = on_bar > _CLEAN * word_topic.sum(axis=0)
    rows, matched = linear_sum_assignment(clean + on_bar / word_topic.sum(), maximize=True)  # larger wins a tie
    spare = [k for k in range(word_topic.shape[1]) if k not in matched]
    return [*matched, *spare], int(clean[rows, matched].sum())


def bars_emerging(corpus: Corpus, history: np.ndarray, bars: np.ndarray, who: str) -> Figure:
    last = len(history) - 1
    sweeps = sorted({sweep for sweep in (0, 2, 5, 10, 20) if sweep < last} | {last})
    order, found = _match(_tables(corpus, history[last], len(bars))[1], bars)
    title = f"From a random start, {who} found {found} of the {len(bars)} bars (measured)"
    figure, axes = new_figure(title, size=(8.5, 0.5 + 0.78 * len(sweeps)))
    _tiles(axes, np.vstack([_tables(corpus, history[sweep], len(bars))[1].T[order] for sweep in sweeps]), len(bars))
    axes.set_xticks(range(len(order)), [f"topic {k}" for k in order], fontsize=9)
    axes.set_yticks(range(len(sweeps)), [f"sweep {sweep}" for sweep in sweeps])
    return figure


def bars_explorer(corpus: Corpus, bars: np.ndarray, alpha: float, beta: float) -> Explorer:
    def draw(n_topics: int, seed: int) -> Figure:
        scores: dict[int, float] = {}
        model = lda.fit(
            corpus,
            n_topics,
            method="serial",
            sweeps=100,
            alpha=alpha,
            beta=beta,
            seed=seed,
            callback=lambda sweep, state: scores.update({sweep: state.log_likelihood()}),
            progress=False,
        )
        order, found = _match(model.word_topic, bars)
        title = f"With {n_topics} topics, {found} of the {len(bars)} bars have a topic of their own (measured)"
        climbs = "climbs" if scores[model.sweeps] > scores[1] else "does not climb"
        claim = f"The log-likelihood {climbs}, and {'most' if 2 * found > len(bars) else 'few'} bars are found"
        figure, (left, right) = new_figure(title, 1, 2, size=(8.5, 3.6), claim=claim, width_ratios=[1.3, 1])
        _tiles(left, model.word_topic.T[order], 5, gap=2)
        for place, total in enumerate(model.topic_total[order]):
            left.text(place % 5, place // 5 + 0.47, f"{total} tokens", ha="center", va="center", fontsize=8)
        right.plot(list(scores), list(scores.values()), color=INK)
        right.set(xlabel="sweep", ylabel="log-likelihood per token", title=f"ends at {scores[model.sweeps]:.2f}")
        return figure

    return Explorer(draw, n_topics=slider("topics", [5, 8, 10, 12, 15], 10), seed=slider("seed", range(1, 21), 1))


def topic_list(corpus: Corpus, topics: np.ndarray, n_topics: int, who: str) -> Figure:
    """List each topic's commonest words beside its share of the tokens, the largest topic first."""
    word_topic = _tables(corpus, topics, n_topics)[1]
    totals = word_topic.sum(axis=0)
    order = np.argsort(-totals, kind="stable")
    title = f"{who.capitalize()} sorted {corpus.n_tokens:,} tokens into these {n_topics} topics (measured)"
    figure, (sizes, words) = new_figure(title, 1, 2, size=(9, 1 + 0.27 * n_topics), sharey=True, width_ratios=[1, 5])
    sizes.barh(range(n_topics), 100 * totals[order] / corpus.n_tokens, color=BLUE)
    sizes.set(yticks=range(n_topics), yticklabels=order, ylim=(n_topics - 0.5, -0.5))
    sizes.set(xlabel="% of tokens", ylabel="topic")
    for row, k in enumerate(order):
        commonest = np.argsort(-word_topic[:, k], kind="stable")[:8]
        words.text(0, row, "  ".join(corpus.vocab[w] for w in commonest), va="center", parse_math=False)
    words.axis("off")
    return figure


def shares_against_exact(states: np.ndarray, shares: np.ndarray, exact: np.ndarray, who: str) -> Figure:
    title = f"In every state, {who} is within {np.abs(shares - exact).max():.3f} of the exact probability"
    figure, axes = new_figure(title, size=(9, 3.8))
    axes.bar(range(len(states)), exact, color=SKY, label="exact posterior (modelled)")
    axes.plot(shares, "o", color=INK, markersize=3.5, label="share of sweeps (measured)")
    axes.set_xticks(range(len(states)), ["".join(map(str, state)) for state in states], rotation=90, fontsize=7.5)
    axes.set(xlim=(-1, len(states)), xlabel="state: the topic of each token", ylabel="probability")
    axes.legend(loc="upper center")
    return figure


def distance_curves(lengths: Sequence[int], distances: Mapping[str, Sequence[float]]) -> Figure:
    """Plot two chains' distances from the posterior: first the right chain, then the wrong one."""
    right, wrong = (curve[-1] for curve in distances.values())
    title = f"After {lengths[-1]:,} sweeps the right chain is {right:.3f} away, the wrong one {wrong:.3f} (measured)"
    figure, axes = new_figure(title, size=(8.5, 3.4))
    for (label, curve), colour, line in zip(distances.items(), (INK, RED), ("o-", "s--")):
        axes.semilogx(lengths, curve, line, color=colour, label=label)
    axes.set(xlabel="sweeps", ylabel="total variation distance", ylim=(0, None))
    axes.set_xticks(lengths, [f"{length:,}" for length in lengths])
    axes.minorticks_off()
    axes.legend()
    return figure
