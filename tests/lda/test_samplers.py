"""Every sampler keeps its tables true, draws from the right distribution and finds planted topics."""

import os
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lda_helpers import assert_tables_match_topics, ragged
from parlab import lda, machine
from parlab.corpus import Corpus, load
from parlab.lda import exact
from parlab.lda.gpu import warp
from parlab.lda.partition import partition

CPU = [("serial", "cpu", None), ("adlda", "cpu", 3), ("pcgs", "cpu", 3), ("hdlda", "cpu", 3)]
GPU = [("warp", "gpu", None), ("pcgs", "gpu", 3)]
TINY = Corpus([0, 0, 1, 0, 1, 1], [3, 3], "ab")


@pytest.mark.parametrize("n_topics", [1, 7, 33, 200, 1024])
@pytest.mark.parametrize("how", CPU + GPU, ids=str)
def test_tables_match_the_topics_after_every_sweep(how, n_topics):
    corpus, seen = ragged(), []
    lda.fit(corpus, n_topics, *how, sweeps=2, callback=lambda _, model: seen.append(model))
    for model in seen:
        assert_tables_match_topics(corpus, model)
    assert (seen[0].topics != seen[1].topics).any() == (n_topics > 1)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    documents=st.lists(st.lists(st.integers(0, 5), max_size=8), min_size=1, max_size=6).filter(any),
    n_topics=st.integers(1, 40),
    workers=st.integers(1, 12),
    method=st.sampled_from(["adlda", "pcgs", "hdlda"]),
    merge_every=st.integers(1, 4),
    prior=st.sampled_from([1e-9, 0.1, 1e9]),
)
def test_any_small_corpus_on_any_number_of_workers(documents, n_topics, workers, method, merge_every, prior):
    corpus = Corpus(sum(documents, []), [len(document) for document in documents], "abcdefg")
    options = {"merge_every": merge_every} if method == "adlda" else {}
    model = lda.fit(corpus, n_topics, method, workers=workers, sweeps=3, alpha=prior, beta=prior, **options)
    assert_tables_match_topics(corpus, model)
    assert np.isfinite(model.log_likelihood())


def test_pcgs_on_the_gpu_takes_more_workers_than_documents():
    assert_tables_match_topics(TINY, lda.fit(TINY, 3, "pcgs", "gpu", workers=50, sweeps=2))


def test_warp_with_wide_rows_and_split_documents(monkeypatch):
    monkeypatch.setattr(warp, "NARROW_LIMIT", 5)
    monkeypatch.setattr(warp, "PIECE_LIMITS", (9, 9))
    assert_tables_match_topics(ragged(), lda.fit(ragged(), 21, "warp", "gpu", sweeps=3))


@pytest.mark.gpu
@pytest.mark.parametrize("n_topics", [1, 2])
def test_warp_counts_pass_16_bits(n_topics):
    corpus = Corpus.from_counts(np.tile([[3000, 655, 1]], (100, 1)))
    model = lda.fit(corpus, n_topics, "warp", sweeps=5)
    assert model.word_topic.max() > 2**16
    assert_tables_match_topics(corpus, model)


@pytest.mark.parametrize("method", ["adlda", "pcgs"])
def test_one_worker_is_the_serial_sampler(method):
    serial = lda.fit(ragged(), 5, "serial", sweeps=10)
    np.testing.assert_array_equal(lda.fit(ragged(), 5, method, workers=1, sweeps=10).topics, serial.topics)


def test_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    script = """
import zlib
from parlab import lda, machine
from parlab.corpus import load
machine.cores = lambda: 3
corpus = load("sotu").subset(slice(300))
for method in "adlda", "pcgs":
    for seed in 0, 1:
        print(zlib.crc32(lda.fit(corpus, 8, method, workers=5, sweeps=4, seed=seed).topics))
"""
    three = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"NUMBA_NUM_THREADS": "3"})
    monkeypatch.setattr(machine, "cores", lambda: 1)
    corpus = load("sotu").subset(slice(300))
    models = [lda.fit(corpus, 8, method, workers=5, sweeps=4, seed=s) for method in ("adlda", "pcgs") for s in (0, 1)]
    one = [zlib.crc32(model.topics) for model in models]
    assert one == list(map(int, three.split())) and len(set(one)) == 4


@pytest.mark.parametrize("method", ["serial", "adlda", "pcgs"])
def test_chain_visits_states_as_often_as_its_exact_solution_says(method, monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 1)  # the same chain, without waking a pool for six tokens
    if method == "pcgs":
        order, starts = partition(TINY, 2).schedule(TINY)
        cells = np.split(order, starts[1:-1])
        schedule = [[list(cell) for cell in cells[r : r + 2]] for r in (0, 2)]
    else:
        schedule = {"serial": [[range(6)]], "adlda": [[range(3), range(3, 6)]]}[method]
    visits = np.zeros(64)

    def visit(_, model):
        visits[model.topics @ 2 ** np.arange(6)[::-1]] += 1

    priors = {"alpha": 0.5, "beta": 0.2}
    lda.fit(TINY, 2, method, workers=len(schedule[0]), sweeps=12_000, callback=visit, **priors)
    assert abs(visits / visits.sum() - exact.stationary(TINY, 2, schedule, **priors)).sum() / 2 < 0.04


def test_exact_distances_from_the_posterior():
    schedules = [[range(6)]], [[range(3), range(3, 6)]], [[[0, 1], [4, 5]], [[2], [3]]]
    distances = [abs(exact.stationary(TINY, 2, s) - exact.posterior(TINY, 2)).sum() / 2 for s in schedules]
    assert distances == pytest.approx([0, 0.111, 0.030], abs=5e-4)


@pytest.mark.parametrize("how", [*CPU[:2], *GPU], ids=str)
def test_seed_sets_the_start(how):
    first, again, other = (lda.fit(ragged(), 5, *how, sweeps=0, seed=seed).topics for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(
    "how", [*CPU, *(pytest.param((method, "gpu", None), marks=pytest.mark.gpu) for method in ("warp", "pcgs"))], ids=str
)
def test_planted_topics_are_found(how):
    rng = np.random.default_rng(0)
    counts = np.zeros((400, 40), int)
    for doc in range(400):
        counts[doc, doc % 4 * 10 :][:10] = rng.multinomial(30, np.ones(10) / 10)
    model = lda.fit(Corpus.from_counts(counts), 6, *how, sweeps=100)
    by_theme = model.word_topic.reshape(4, 10, -1).sum(axis=1)
    assert by_theme.max(axis=0).sum() > 0.97 * counts.sum()
