"""AD-LDA and HD-LDA on real ranks."""

import numpy as np
import psutil
import pytest
from scipy.special import gammaln

from lda_helpers import assert_tables_match_topics, ragged
from parlab import lda, mpi
from parlab.corpus import Corpus, load
from parlab.lda.cpu import hdlda
from parlab.lda.sampler import Settings

CORPUS = load("sotu").subset(slice(None, None, 100))


@pytest.mark.parametrize(("device", "corpus"), [("cpu", CORPUS), ("gpu", ragged(n_docs=40))], ids=["cpu", "gpu"])
def test_adlda_keeps_true_tables_between_merges_too(device, corpus):
    seen = []
    options = {"sweeps": 5, "merge_every": 2, "callback": lambda _, model: seen.append(model)}
    lda.fit(corpus, 5, "adlda", device, workers=3, cluster="mpi", **options)
    for model in seen:
        assert_tables_match_topics(corpus, model)
    assert seen[-1].log_likelihood() > seen[0].log_likelihood()
    assert len(seen[-1].details["merge_seconds"]) == 3


def test_hdlda_is_the_same_chain_on_ranks_and_in_this_process():
    here, there = (lda.fit(CORPUS, 4, "hdlda", workers=2, cluster=cluster, sweeps=5) for cluster in (None, "mpi"))
    np.testing.assert_array_equal(here.topics, there.topics)
    np.testing.assert_array_equal(here.word_topic, there.word_topic)
    assert here.details["alpha"] == there.details["alpha"]


@pytest.mark.slow
def test_an_interrupt_leaves_no_rank():
    def interrupt(*_):
        raise KeyboardInterrupt

    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(KeyboardInterrupt):
        lda.fit(Corpus([0, 1], [1, 0, 1], "ab"), 2, "adlda", workers=9, cluster="mpi", callback=interrupt)
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.slow
def test_under_the_callers_own_communicator():
    def program(comm, corpus):
        def fit(documents, method="adlda", **options):
            try:
                return lda.fit(documents, 4, method, cluster=comm, sweeps=3, **options)
            except ValueError as error:
                return str(error)

        mine = corpus.subset([slice(100), slice(0), slice(100, None)][comm.rank])
        other_words = Corpus([0], [1], "abc"[comm.rank])
        return fit(mine), fit(mine, "hdlda"), fit(corpus), fit(other_words), fit(mine, seed=comm.rank)

    run = mpi.run(program, 3, 300, variables={"corpus": CORPUS}, imports=["parlab.lda", "scipy.linalg"])
    adlda, hd, whole, vocab_error, seed_error = zip(*run.values)
    for models in adlda, hd:
        assert [len(model.doc_topic) for model in models] == [100, 0, CORPUS.n_docs - 100]
        expected = np.zeros((CORPUS.n_words, 4))
        np.add.at(expected, (CORPUS.word_ids, np.concatenate([model.topics for model in models])), 1)
        for model in models:
            np.testing.assert_array_equal(model.word_topic, expected)
    for model in whole:
        assert_tables_match_topics(CORPUS, model)
    assert set(vocab_error) == {"rank 1 has a different vocabulary from rank 0"}
    assert all("seed" in message for message in seed_error)


def test_table_counts_have_the_right_mean():
    tables = hdlda.count_tables(np.tile(np.int32([0, 1, 30]), (4000, 1)), np.float32([[2, 1e-20, 2]]), np.uint64(1))
    assert tables.mean(axis=0) == pytest.approx([0, 1, (2 / (2 + np.arange(30))).sum()], rel=0.02)


def test_a_workers_alpha_follows_its_posterior():
    """With a prior that pins every token to its word's topic, alpha's posterior is a one-dimensional integral."""
    counts = np.array([[5, 0], [1, 3], [0, 0], [0, 6], [4, 0]])
    worker = hdlda.Worker(Corpus.from_counts(counts), Settings(2, 0.1, 0.01, 0))
    prior, draws = np.float32([[1e18, 1e-20], [1e-20, 1e18]]), []
    for _ in range(3000):
        worker.sweep(prior)
        draws.append(worker.alpha)
    a = np.linspace(1e-3, 3, 3000)[:, None, None]
    log_density = (np.log(a) - 10 * a)[:, 0, 0] + (gammaln(counts + a) - gammaln(a)).sum(axis=(1, 2))
    log_density -= (gammaln(counts.sum(axis=1, keepdims=True) + 2 * a) - gammaln(2 * a)).sum(axis=(1, 2))
    assert np.mean(draws) == pytest.approx(np.average(a.ravel(), weights=np.exp(log_density)), rel=0.05)
