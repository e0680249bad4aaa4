"""Lesson 00."""

import re

import numpy as np
import pytest

from make_notebooks import ROOT
from parlab import lda
from parlab.corpus import Corpus, load
from parlab.lessons.start_here.figures import topics_over_time, workloads
from parlab.teaching.style import png


def test_the_map_lists_every_lesson_in_order():
    lessons = sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))
    text = (ROOT / "notebooks" / lessons[0]).read_text(encoding="utf-8")
    assert re.findall(r"\| \[[^]]+\]\((\w+\.ipynb)\)", text) == lessons[1:]


@pytest.mark.parametrize("n_topics", [1, 5, 200])
def test_topics_over_time_takes_any_number_of_topics(n_topics):
    corpus = load("sotu").subset(slice(None, None, 200))
    figure = topics_over_time(lda.fit(corpus, n_topics, method="serial", sweeps=1), corpus)
    panels = [axes for axes in figure.axes if axes.get_visible()]
    assert len(panels) == min(n_topics, 12)
    if n_topics <= 12:
        assert np.allclose(np.sum([[bar.get_height() for bar in axes.patches] for axes in panels], axis=0), 1)


def test_topics_over_time_needs_years():
    corpus = Corpus.from_counts([[1, 2], [3, 0]])
    with pytest.raises(ValueError, match="no years"):
        topics_over_time(lda.fit(corpus, 2, method="serial", sweeps=1), corpus)


def test_workloads_states_the_speedup_and_every_bar_ends_with_the_busiest():
    figure = workloads([40, 10, 10])
    assert "speed-up at 1.5" in figure.get_suptitle()
    assert [bar.get_x() + bar.get_width() for bar in figure.axes[0].patches[3:]] == [40, 40, 40]
    assert png(figure).startswith(b"\x89PNG")


def test_the_answer_to_the_challenge_holds():
    lengths = load("sotu").doc_lengths

    def speedup(lengths, workers):
        return lengths.sum() / max(lengths[worker::workers].sum() for worker in range(workers))

    assert speedup(lengths, 8) > 7.9
    assert speedup(lengths, 1000) < min(750, speedup(np.sort(lengths), 1000))


# Answers for tests/test_exercises.py to try

WRONG = {
    "visits_per_second": [
        (lambda n_tokens, sweeps, seconds: n_tokens / seconds, "one sweep only"),
        (lambda n_tokens, sweeps, seconds: seconds / (n_tokens * sweeps), "wrong way round"),
        (lambda n_tokens, sweeps, seconds: n_tokens * sweeps // seconds, "rounding"),
    ],
    "fair_shares": [
        (lambda n, workers: [n // workers] * workers, "left over"),
        (lambda n, workers: [-(-n // workers)] * workers, "Only some workers"),
        (lambda n, workers: [n / workers] * workers, "cannot be split"),
        (lambda n, workers: [n // workers] * (workers - 1) + [n // workers + n % workers], "one each"),
        (lambda n, workers: np.bincount(np.arange(n) % workers), "even if it is 0"),
        (lambda n, workers: np.array_split(np.arange(n), workers), "list of counts"),
        (lambda n, workers: n // workers, "list of counts"),
    ],
}

RIGHT = {
    "visits_per_second": [lambda n_tokens, sweeps, seconds: n_tokens / (seconds / sweeps)],
    "fair_shares": [
        lambda n, workers: [(n + worker) // workers for worker in range(workers)],
        lambda n, workers: np.diff(np.arange(workers + 1) * n // workers),
    ],
}
