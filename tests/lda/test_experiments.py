"""The experiments on threads and on the card give the rows that the lessons' figures read."""

import pytest

from lda_helpers import ragged
from parlab import lda, recorded
from parlab.corpus import load
from recordings import lda_on_the_gpu as on_card
from recordings.adlda import scaling


def test_the_control_adds_up_one_run_for_each_worker():
    rows = scaling(ragged(), [2, 3], sweeps=2)
    controls = [row for row in rows if row["method"] == "independent"]
    assert [len(row["each"]) for row in controls] == [2, 3]
    assert all(row["tokens_per_second"] == sum(row["each"]) for row in controls)
    assert rows[0]["log_likelihood"] == lda.fit(ragged(), 32, "serial", sweeps=2).log_likelihood()


@pytest.mark.slow
def test_rows_from_the_card_have_the_recorded_columns():
    corpus = ragged()
    rows = on_card.speed(corpus, 3, "warp", 1), on_card.curve(corpus, 3, "serial", "cpu", 20)
    for row in *rows, on_card.by_workers(corpus, 2, 1):
        assert row.keys() == recorded.load("lda_gpu").where(kind=row["kind"])[0].keys()
    assert rows[1]["sweeps"] == [10, 20]


@pytest.mark.slow
def test_both_sides_of_the_race_stop_at_the_goal():
    from recordings import peer

    corpus = load("sotu").subset(slice(None, None, 50))
    easy, hard = lda.fit(corpus, 8, "serial", sweeps=10).log_likelihood(), 0.0
    assert peer.run_tomotopy(corpus, 8, easy, 1, "partition", 0).sweeps == peer.FIRST_LOOK
    assert peer.run_ours(corpus, 8, easy, "serial", "cpu", 0).sweeps == peer.FIRST_LOOK
    assert peer.run_tomotopy(corpus, 8, hard, 1, "partition", 0, give_up=0.1).seconds == float("inf")
    assert peer.run_ours(corpus, 8, hard, "serial", "cpu", 0).seconds == float("inf")
