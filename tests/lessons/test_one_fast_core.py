"""Lesson 02."""

import math
import statistics
import time

import nbformat
import numpy as np
import pytest
from numba import njit

from make_notebooks import ROOT
from parlab.lessons.one_fast_core import figures as views

# Figures and experiments


@pytest.fixture(scope="module")
def explorer():
    return views.amdahl_explorer()


def test_amdahl_explorer_redraws_at_the_ends_of_its_controls(explorer):
    for name, end in ("percent", 0), ("cores", 0), ("percent", -1), ("cores", -1), ("percent", 0):
        before = explorer.image.value
        explorer.controls[name].value = explorer.controls[name].options[end]
        assert explorer.image.value != before


@pytest.mark.parametrize(
    ("percent", "cores", "speedup"),
    [(0.1, 1, 1.0), (0.1, 1024, 506.2), (100, 1, 1.0), (100, 1024, 1.0), (5, 19, 10.0), (10, 32, 7.8)],
)
def test_amdahl_explorer_gives_the_right_speedup(explorer, percent, cores, speedup):
    assert f" is {speedup} (modelled)" in explorer.draw(percent, cores).get_suptitle()


def test_titles_follow_the_times_whichever_way_they_fall():
    slow, fast = np.array([4e-6, 4e-6, 9e-6]), np.array([1e-6, 2e-6, 2e-6])
    assert "takes 2.0×" in views.layout_times({"C": fast, "F": slow}, n_topics=8).get_suptitle()
    assert "takes 0.5×" in views.layout_times({"C": slow, "F": fast}, n_topics=8).get_suptitle()
    title = views.python_against_numpy({4: fast, 8: slow}, {4: slow, 8: fast}).get_suptitle()
    assert "0.5× Python's speed with 4 topics, and 2.0× with 8" in title


def test_no_claim_depends_on_which_time_is_longer():
    def claims(first, second):
        return [
            views.python_against_numpy({4: first, 8: second}, {4: second, 8: first}).claim,
            views.speed_ladder({"Python": first, "NumPy": first, "tuned": second}, n_topics=8).claim,
            views.layout_times({"C": first, "F": second}, n_topics=8).claim,
        ]

    slow, fast = np.array([1e-3]), np.array([1e-6])
    assert claims(slow, fast) == claims(fast, slow)


def test_layouts_counts_the_lines_of_a_table_that_ends_inside_one():
    assert "1 in order C, 3 in order F" in views.layouts(n_words=7, n_topics=5, word=4).get_suptitle()


def test_dependencies_draws_one_arc_for_each_link():
    figure = views.dependencies(["a b", "c a a"])
    assert [len(axes.patches) for axes in figure.axes] == [3, 2, 4]


def test_the_timed_sweep_takes_a_draw_that_returns_only_inside_its_loop():
    """Such a draw passes the check, but Numba types its result as "an integer or None", which cannot be an index."""

    @njit
    def draw(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
        for k in range(len(scratch)):
            if k > u:
                return k

    cells = nbformat.read(ROOT / "solutions/02_one_fast_core.ipynb", as_version=4).cells
    names = {"np": np, "ALPHA": 0.1, "BETA": 0.01}
    exec(next(cell.source for cell in cells if cell.source.startswith("def sweep(")), names)
    ids, topics, totals = np.array([0]), np.array([0]), np.array([1, 0])
    njit(names["sweep"])(draw, ids, ids, topics, np.array([[1, 0]]), np.array([[1, 0]]), totals, np.array([0.5]))
    assert topics.tolist() == [1] and totals.tolist() == [0, 1]


# Answers for tests/test_exercises.py to try


def timer(summary, warm_ups=1, extra=0):
    def answer(run, repeats, clock):
        for _ in range(warm_ups):
            run()
        readings = [clock()]
        for _ in range(repeats + extra):
            run()
            readings.append(clock())
        return summary(np.diff(readings))

    return answer


def timer_on_the_real_clock(run, repeats, clock):
    return timer(np.median)(run, repeats, time.perf_counter)


@njit
def draw_writes_past_the_end(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    scratch[0] = 0.0
    for k in range(len(doc_row)):
        scratch[k + 1] = scratch[k] + (doc_row[k] + alpha) * (word_row[k] + beta) / (topic_total[k] + n_words * beta)
    return np.searchsorted(scratch, u * scratch[-1]) - 1


@njit
def draw_runs_far_out_of_range(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    scratch[len(doc_row) * 10**12] = u
    return 0


@njit
def draw_adds_old_scratch(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    for k in range(len(doc_row)):
        scratch[k] = scratch[k - 1] + (doc_row[k] + alpha) * (word_row[k] + beta) / (topic_total[k] + n_words * beta)
    return np.searchsorted(scratch, u * scratch[-1])


@njit
def draw_forgets_n_words(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    total = 0.0
    for k in range(len(doc_row)):
        total += (doc_row[k] + alpha) * (word_row[k] + beta) / (topic_total[k] + beta)
        scratch[k] = total
    return np.searchsorted(scratch, u * total)


def draw_with_arrays(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    running = np.cumsum((doc_row + alpha) * (word_row + beta) / (topic_total + n_words * beta))
    return np.searchsorted(running, u * running[-1], side="right")


@njit
def draw_with_a_list(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    running = [0.0]
    for n_dk, n_wk, n_k in zip(doc_row, word_row, topic_total):
        running.append(running[-1] + (n_dk + alpha) * (n_wk + beta) / (n_k + n_words * beta))
    for k in range(len(doc_row)):
        if running[k + 1] > u * running[-1]:
            return k


@njit
def draw_stops_on_the_boundary(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    total = 0.0
    for k in range(len(doc_row)):
        total += (doc_row[k] + alpha) * (word_row[k] + beta) / (topic_total[k] + n_words * beta)
        scratch[k] = total
    return np.searchsorted(scratch, u * total)


@njit(fastmath=True)
def draw_by_subtracting(doc_row, word_row, topic_total, alpha, beta, n_words, u, scratch):
    for k, n_k in enumerate(topic_total):
        scratch[k] = (doc_row[k] + alpha) * (word_row[k] + beta) / (n_k + n_words * beta)
    left = u * scratch.sum()
    for k, weight in enumerate(scratch):
        left -= weight
        if left < 0:
            return k


WRONG = {
    "typical_seconds": [
        (timer(np.mean), "taking the mean"),
        (timer(statistics.median_high), "one middle value"),
        (timer(min), "fastest run"),
        (timer(np.median, warm_ups=0), "wrong number of times"),
        (timer(np.median, warm_ups=0, extra=1), "counting the warm-up"),
        (timer_on_the_real_clock, "`clock()` just after"),
    ],
    "draw_with_loops": [
        (draw_writes_past_the_end, "IndexError"),
        (draw_runs_far_out_of_range, "IndexError"),
        (draw_adds_old_scratch, "`scratch` holds old values"),
        (draw_forgets_n_words, "leaving `n_words` out"),
        (draw_stops_on_the_boundary, "only equals"),
        (draw_with_arrays, "not compiled"),
        (njit(draw_with_arrays), "new array or list"),
        (draw_with_a_list, "new array or list"),
    ],
    "lines_touched": [
        (lambda start, stride, count: (start + stride * (count - 1)) // 64 - start // 64 + 1, "jumps over"),
        (lambda start, stride, count: len({i * stride // 64 for i in range(count)}), "ignoring `start`"),
        (lambda start, stride, count: stride * count // 64, "only part of it"),
        (lambda start, stride, count: len({(start + i * stride) / 64 for i in range(count)}), "dividing with `/`"),
        (lambda start, stride, count: len({(start + i * (stride or 4)) // 64 for i in range(count)}), "stride=0"),
    ],
    "perplexity_from": [
        (lambda p: np.prod(p) ** (-1 / len(p)), "Add logarithms"),
        (lambda p: 1 / p.mean(), "averaging the probabilities"),
        (lambda p: np.exp(np.log(p).mean()), "minus sign"),
        (lambda p: np.exp(-np.log2(p).mean()), "two bases"),
        (lambda p: math.prod(p.tolist()) ** (-1 / len(p)), "Add logarithms"),
    ],
    "whole_job_speedup": [
        (lambda seconds, factors: seconds @ factors / seconds.sum(), "Times add up"),
        (lambda seconds, factors: (seconds / factors).sum() / seconds.sum(), "old over new"),
        (lambda seconds, factors: factors.mean(), "averaging the factors"),
        (lambda seconds, factors: seconds.sum() / (seconds[0] + seconds[-1] / factors[-1]), "any stage"),
        (lambda seconds, factors: seconds.sum() / (seconds / factors).astype(seconds.dtype).sum(), "whole numbers"),
    ],
}

RIGHT = {
    "typical_seconds": [timer(statistics.median)],
    "draw_with_loops": [draw_by_subtracting],
    "lines_touched": [lambda start, stride, count: min(count, (start % 64 + stride * (count - 1)) // 64 + 1)],
    "perplexity_from": [
        lambda p: 2 ** (-sum(map(math.log2, p)) / len(p)),
        lambda p: np.prod(p ** (-1 / len(p))),
    ],
    "whole_job_speedup": [lambda seconds, factors: statistics.harmonic_mean(factors.tolist(), seconds.tolist())],
}
