"""The GPU kernels, launched on tables built by hand so that thousands of tokens face one known conditional."""

import numpy as np
import pytest
from scipy.stats import chisquare

from parlab import lda
from parlab.corpus import Corpus, load
from parlab.gpu import _runtime, on_gpu, to_host, trace, xp
from parlab.lda.gpu import warp
from parlab.lda.gpu.pcgs import PcgsGpu, round_kernel
from parlab.lda.gpu.warp_kernel import sweep_kernel
from parlab.lda.sampler import Settings, count_table
from parlab.simt import ceil_div

ALPHA, BETA, SMOOTHING = np.float32([0.3, 0.2, 1.5])
DRAWS = 65536 if on_gpu else 2048


def test_kernels_close_over_numbers_only_so_that_numba_finds_them_in_its_cache():
    for kernel in sweep_kernel(*warp.geometry(32)), round_kernel(1):
        assert {type(cell.cell_contents) for cell in kernel.py_func.__closure__} == {int}


def conditional(n_topics, scale=1):
    """Return a token's topic, the three rows of counts that include it, and its exact conditional."""
    rng = np.random.default_rng(n_topics)
    old = n_topics // 2
    in_doc, in_word = rng.integers(4, size=(2, n_topics))
    in_doc[old], in_word[old] = 2, 1
    in_word *= scale
    total = in_doc + in_word + rng.integers(3, size=n_topics)
    weights = (in_doc + float(ALPHA)) * (in_word + float(BETA)) / (total + float(SMOOTHING))
    own = np.arange(n_topics) == old
    return old, *(np.int32(row + own) for row in (in_doc, in_word, total)), weights / weights.sum()


def assert_frequencies(topics, probabilities):
    observed, expected = np.bincount(to_host(topics), minlength=len(probabilities)), DRAWS * probabilities
    bins = np.unique((np.cumsum(expected) - expected) // 20, return_inverse=True)[1]  # pool the rare topics
    assert chisquare(np.bincount(bins, observed), np.bincount(bins, expected)).pvalue > 1e-3


@pytest.mark.parametrize(("n_topics", "wide"), [(5, False), (5, True), (37, False), (130, True), (300, False)])
def test_warp_draws_from_the_exact_conditional(n_topics, wide):
    old, in_doc, in_word, total, probabilities = conditional(n_topics, 70_000 if wide else 1)
    lanes, slots, threads = warp.geometry(n_topics)
    row = np.pad(in_word, (0, lanes * slots - n_topics)).astype(np.uint32 if wide else np.uint16).view(np.uint64)
    index = np.arange(DRAWS, dtype=np.int32)
    pieces = xp.asarray(np.column_stack([index, index, np.ones_like(index)]))
    topics, cells = xp.full(DRAWS, old, np.int32), xp.asarray(np.tile(row, DRAWS))
    tables = xp.asarray(index * len(row)), topics, xp.asarray(np.tile(in_doc, (DRAWS, 1))), cells
    # A block passes its totals on to later ones. The simulator runs this many in step, so that none of them is later.
    blocks = 1 if on_gpu else 64
    kernel, per_launch = sweep_kernel(lanes, slots, threads), blocks * threads // lanes
    for first in range(0, DRAWS, per_launch):
        rest = np.int32(len(cells) * wide), xp.asarray(total.copy()), ALPHA, BETA, SMOOTHING, np.uint64(7)
        kernel[blocks, threads](pieces[first : first + per_launch], *tables, *rest)
    assert_frequencies(topics, probabilities)


@pytest.mark.parametrize("n_topics", [5, 37, 130])
def test_pcgs_draws_from_the_exact_conditional(n_topics):
    old, in_doc, in_word, total, probabilities = conditional(n_topics)
    ids, topics = xp.arange(DRAWS, dtype=np.int32), xp.full(DRAWS, old, np.int32)
    tables = (xp.asarray(np.tile(row, (DRAWS, 1))) for row in (in_doc, in_word))
    rest = xp.asarray(np.stack([total, 0 * total])), xp.zeros(1, np.int64), ALPHA, BETA, SMOOTHING, np.uint64(7)
    round_kernel(ceil_div(n_topics, 32))[DRAWS, 32](0, xp.arange(DRAWS + 1), ids, ids, topics, *tables, *rest)
    assert_frequencies(topics, probabilities)


SMALL = Corpus(np.random.default_rng(0).integers(9, size=160), [50, 3, 0, 40, 67], "abcdefghi")


@pytest.mark.parametrize(("hot_counts", "hot_words"), [(0, 0), (100, 2)])
def test_warp_has_no_hazard_and_keeps_its_counts(hot_counts, hot_words, monkeypatch):
    monkeypatch.setattr(warp, "HOT_COUNTS", hot_counts)
    monkeypatch.setattr(warp, "PIECE_LIMITS", (4, 4))
    monkeypatch.setattr(warp, "NARROW_LIMIT", 18)
    sampler = warp.Warp(SMALL, Settings(37, 0.1, 0.01, 0))
    lanes, slots, threads = warp.geometry(37)
    blocks = len(sampler.arguments[0]) * lanes // threads
    assert sampler.hot_words == hot_words
    kernel = sweep_kernel(lanes, slots, threads, hot_words)
    assert trace(kernel, blocks, threads, *sampler.arguments, np.uint64(1)).hazards == []
    sampler.run(2)
    topics, _, word_topic = sampler.state()
    np.testing.assert_array_equal(to_host(sampler.topic_total), np.bincount(topics, minlength=37))
    np.testing.assert_array_equal(word_topic, count_table(SMALL.word_ids, topics, SMALL.n_words, 37))


def test_pcgs_has_no_hazard_and_keeps_its_totals():
    sampler = PcgsGpu(SMALL, Settings(37, 0.1, 0.01, 0, workers=2))
    sampler.run(2)
    totals = to_host(sampler.counters[0])
    np.testing.assert_array_equal(totals[-1], np.bincount(sampler.state()[0], minlength=37))
    assert trace(round_kernel(2), 2, 32, 0, sampler.starts, *sampler.arguments).hazards == []


def test_pcgs_on_the_gpu_repeats_itself():
    first, second = (lda.fit(SMALL, 6, "pcgs", "gpu", 3, sweeps=3).topics for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("method", ["warp", "pcgs"])
def test_job_too_large_for_the_card_is_refused(method, monkeypatch):
    monkeypatch.setattr(_runtime, "free_memory", lambda: 20_000_000)
    wide = Corpus([0, 1], [2], map(str, range(10_000)))
    with pytest.raises(MemoryError, match=r"needs 0\.0[46] GB on the GPU and 0\.02 GB is free"):
        lda.fit(wide, 1024, method, "gpu")


@pytest.mark.parametrize("method", ["warp", "pcgs"])
def test_large_corpus_is_refused_on_the_simulator(method, monkeypatch):
    monkeypatch.setattr("parlab.gpu.on_gpu", False)
    with pytest.raises(RuntimeError, match="simulator.*848,139"):
        lda.fit(load("sotu"), 8, method, "gpu")
