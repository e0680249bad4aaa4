"""Lesson 03."""

from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import numpy as np
import pytest

from parlab import machine, recorded
from parlab.corpus import Corpus
from parlab.lessons.adlda import figures as views
from parlab.recorded import Recording
from parlab.teaching.style import png

# Figures and experiments


@pytest.fixture
def explorer(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 1)
    corpus = Corpus.from_counts(np.random.default_rng(0).poisson(0.3, (90, 500)))
    return views.core_count_explorer(*corpus.split(10), n_topics=4, sweeps=10)


def test_the_core_count_widget_redraws_at_the_ends_of_its_controls(explorer):
    pictures = set()
    for workers, merge_every in (1, 1), (64, 1), (64, 100), (1, 100):
        explorer.controls["workers"].value = workers
        explorer.controls["merge_every"].value = merge_every
        assert explorer.status.value == ""
        pictures.add(explorer.image.value)
    assert len(pictures) == 4


def test_time_is_measured_only_on_real_cores(explorer):
    assert "(measured)" in explorer.draw(workers=1, merge_every=1).get_suptitle()
    figure = explorer.draw(workers=64, merge_every=1)
    assert "(modelled), 0.5 MB" in figure.get_suptitle()  # 64 x 500 words x 4 topics x 4 bytes
    lines = {line.get_label(): line for line in figure.axes[0].lines}
    assert list(lines["measured"].get_xdata()) == [1]
    assert np.all(np.greater(lines["modelled"].get_ydata(), lines["ideal"].get_ydata()))


@pytest.mark.parametrize(
    ("order", "title", "marks"),
    [
        ([0, 0, 0, 1, 1, 1], "2 additions the counter holds 2", 0),
        ([0, 1, 2] * 3, "3 additions the counter holds 1", 2),
        ([0, 0] + [1] * 6 + [0, 1, 1] + [0] * 6 + [1], "6 additions the counter holds 2", 2),  # the challenge
    ],
)
def test_a_race_is_replayed_with_its_lost_updates_marked(order, title, marks):
    figure = views.show_race(order)
    assert title in figure.get_suptitle()
    assert sum("!" in text.get_text() for text in figure.axes[0].texts) == marks


def test_a_lock_caps_the_speed_up():
    free, quarter, whole = (float(axes.get_title().split()[-1]) for axes in views.show_locks(8, [0, 0.25, 1]).axes)
    assert free == 8 and 3 < quarter < 4 and whole == 1


def test_drift_counts_the_topics_that_keep_their_label():
    table = 9 * np.eye(4)
    figure = views.show_drift({"same": [table, table], "swapped": [table, table[:, [1, 0, 2, 3]]]})
    assert "4 of 4, then 2 of 4" in figure.get_suptitle()


def test_words_are_drawn_as_plain_text():
    table = np.array([[1, -2]])
    assert png(views.show_corruption(table, abs(table), [r"$\nonsense$"])).startswith(b"\x89PNG")


def test_recorded_speed_up_is_over_the_serial_run_with_the_same_topics():
    runs = [(32, "serial", 1, 10), (32, "adlda", 1, 8), (32, "adlda", 4, 30), (32, "pcgs", 4, 35)]
    runs += [(128, "serial", 1, 4), (128, "adlda", 1, 3), (128, "adlda", 4, 8)]
    rows = [dict(zip(["n_topics", "method", "workers", "tokens_per_second"], run)) for run in runs]
    rows = [{**row, "log_likelihood": -8 - row["workers"] / 4} for row in rows]
    figure = views.show_real_cores(Recording("", "", {"cores": 4, "cpu": "a test CPU"}, rows))
    assert "4 workers give a speed-up of 3.0 with 32 topics and 2.0 with 128 topics" in figure.get_suptitle()
    assert "recorded on 4 cores, a test CPU" in figure.get_suptitle()
    assert list(figure.axes[1].lines[0].get_ydata()) == [0, -0.75]


@pytest.mark.parametrize("line", [0, 1])
def test_the_recording_shows_what_the_lesson_says(line):
    figure = views.show_real_cores(recorded.load("threads"))
    speed_up, gap = (dict(axes.lines[line].get_xydata()) for axes in figure.axes)
    assert round(speed_up[8]) == 6 and speed_up[8] < speed_up[16] < 8
    assert max(gap.values()) < 0
    assert png(figure).startswith(b"\x89PNG")


# Answers for tests/test_exercises.py to try


def merge_in_place(before, copies):
    before += sum(copy - before for copy in copies)
    return before


def merge_against_a_moving_table(before, copies):
    for copy in copies:
        before = before + (copy - before)
    return before


def threaded(make_copies=lambda table, n: [table.copy() for _ in range(n)], joined=slice(None), order=1):
    def run(work, shards, table):
        copies = make_copies(table, len(shards))
        threads = [Thread(target=work, args=pair[::order]) for pair in zip(shards, copies)]
        for thread in threads:
            thread.start()
        for thread in threads[joined]:
            thread.join()
        return copies

    return run


def join_too_soon(work, shards, table):
    copies = [table.copy() for _ in shards]
    for pair in zip(shards, copies):
        thread = Thread(target=work, args=pair)
        thread.start()
        thread.join()
    return copies


def with_a_pool(work, shards, table):
    copies = np.stack([table] * len(shards))
    with ThreadPoolExecutor() as pool:
        pool.map(work, shards, copies)
    return copies


def unit(table):
    return table / np.sqrt((table**2).sum(axis=0))


def closest_by_distance(ours, theirs):
    return [min(range(theirs.shape[1]), key=lambda k: np.linalg.norm(a - unit(theirs)[:, k])) for a in unit(ours).T]


WRONG = {
    "unlucky_order": [
        (lambda n: sorted(list(range(n)) * 3), "after another worker's write"),
        (lambda n: [0, 0, 0], "three times"),
        (lambda n: list(range(1, n + 1)) * 3, "counting from 1"),
        (lambda n: [0, 1] * 3, "three times"),
        (lambda n: 1, "not the counter"),
    ],
    "merge": [
        (lambda before, copies: sum(copies), "holds 36 tokens but the corpus has 12"),
        (lambda before, copies: np.mean(copies, axis=0), "averaging"),
        (lambda before, copies: sum(copy - before for copy in copies), "changes alone"),
        (lambda before, copies: sum(copies) - before, "off once"),
        (merge_in_place, "in-place"),
        (merge_against_a_moving_table, "last worker"),
    ],
    "run_on_copies": [
        (join_too_soon, "did not all run at once"),
        (threaded(joined=slice(0)), "never joined"),
        (threaded(joined=slice(-1, None)), "never joined"),
        (threaded(lambda table, n: [table.copy()] * n), "share one copy"),
        (threaded(lambda table, n: [table[:] for _ in range(n)]), "a view"),
        (threaded(order=-1), "one shard and then one copy"),
        (lambda work, shards, table: [table + shard for shard in shards], "never started"),
    ],
    "closest_topics": [
        (lambda ours, theirs: (ours.T @ theirs).argmax(axis=1), "big topics win"),
        (lambda ours, theirs: (unit(ours).T @ unit(theirs)).argmax(axis=0), "right axis"),
        (lambda ours, theirs: (ours.T @ (theirs / theirs.sum(axis=0))).argmax(axis=1), "by their lengths"),
    ],
}

RIGHT = {
    "unlucky_order": [
        lambda n: [0, *np.repeat(np.arange(1, n), 3), 0, 0],
        lambda n: np.tile(np.arange(n)[::-1], 3),
    ],
    "merge": [lambda before, copies: np.sum(copies, axis=0) - (len(copies) - 1) * before],
    "run_on_copies": [threaded(), with_a_pool],
    "closest_topics": [closest_by_distance],
}
