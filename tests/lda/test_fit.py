"""The choice of method, the messages for bad arguments, and the evaluators."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from parlab import lda, machine
from parlab.corpus import Corpus
from parlab.lda.methods import choose

CORPUS = Corpus([0, 0, 1, 0, 1, 2, 2], [3, 4], ["a", "b", "c", "unused"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_topics", value) for value in (0, 1025, 2.5, "3", True)),
        *(("alpha", value) for value in (0, -1, float("nan"), float("inf"), "0.1")),
        *(("workers", value) for value in (0, 1.5, 10**6)),
        ("beta", 0),
        ("sweeps", -1),
        ("seed", -1),
        ("method", "gibbs"),
        ("device", "tpu"),
        ("cluster", "slurm"),
        ("callback", 3),
        ("callback_every", 0),
        ("merge_every", 2),
        ("corpus", [[1, 2]]),
        ("corpus", Corpus([], [0], "a")),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name} "):
        lda.fit(**{"corpus": CORPUS, "n_topics": 2, name: value})


@pytest.mark.parametrize(
    "options",
    [
        {"method": "warp", "device": "cpu"},
        {"method": "serial", "device": "gpu"},
        {"method": "serial", "workers": 4},
        {"method": "pcgs", "cluster": "mpi"},
    ],
)
def test_a_senseless_combination_lists_the_real_ones(options):
    with pytest.raises(ValueError, match="method='adlda', device='cpu', workers=P"):
        lda.fit(CORPUS, 2, **options)


@pytest.mark.parametrize(
    ("on_gpu", "cores", "workers", "expected"),
    [
        (True, 1, None, ("warp", "gpu")),
        (True, 8, 4, ("pcgs", "cpu")),
        (False, 8, None, ("pcgs", "cpu")),
        (False, 1, None, ("serial", "cpu")),
        (False, 1, 4, ("pcgs", "cpu")),
        (False, 8, 1, ("serial", "cpu")),
    ],
)
def test_auto(monkeypatch, on_gpu, cores, workers, expected):
    monkeypatch.setattr("parlab.gpu.on_gpu", on_gpu)
    monkeypatch.setattr(machine, "cores", lambda: cores)
    chosen = choose("auto", "auto", workers, None)
    assert (chosen.name, chosen.device) == expected


def test_imports_load_only_what_they_need_and_auto_starts_the_card_only_for_a_job_that_repays_it():
    script = """
import sys, parlab
assert not {"numba", "matplotlib"} & set(sys.modules)
from parlab import corpus, lda
assert "scipy.special" not in sys.modules
for device in "cpu", "auto":
    lda.fit(corpus.Corpus([0], [1], "a"), 2, device=device)
assert not {"parlab.gpu", "cupy", "mpi4py", "pyspark"} & set(sys.modules)
lda.methods.choose("auto", "auto", None, None, lda.methods.cpu_seconds(10**8, 128, 200))
assert "parlab.gpu" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_binding_openmp_threads_keeps_every_core():
    script = """
import os
from parlab import corpus, lda, machine
before = machine.cores(), os.sched_getaffinity(0)
lda.fit(corpus.Corpus([0, 0], [1, 1], "a"), 2, "pcgs", workers=2, sweeps=1)
assert (os.sched_getaffinity(0), machine.cores()) == before[::-1]
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"OMP_PROC_BIND": "true"})


def test_warp_never_falls_back_to_the_simulator_unasked(monkeypatch):
    monkeypatch.setattr("parlab.gpu.on_gpu", False)
    with pytest.raises(RuntimeError, match="needs a GPU"):
        lda.fit(CORPUS, 2, "warp")


def test_copies_that_do_not_fit_are_refused(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 100)
    with pytest.raises(MemoryError, match="fewer workers"):
        lda.fit(CORPUS, 8, "adlda", workers=2)


def test_callbacks_do_not_change_the_chain():
    seen, options = [], {"method": "adlda", "workers": 2, "sweeps": 7, "merge_every": 2}
    watched = lda.fit(CORPUS, 3, callback=lambda sweep, _: seen.append(sweep), callback_every=3, **options)
    assert seen == [3, 6, 7]
    np.testing.assert_array_equal(watched.topics, lda.fit(CORPUS, 3, **options).topics)


def test_log_likelihood_is_the_product_of_one_prediction_after_another():
    model = lda.fit(CORPUS, 3, "serial", sweeps=2, alpha=0.3, beta=0.2)
    doc_topic, word_topic, total = np.zeros((2, 3)), np.zeros((4, 3)), 0.0
    for d, w, k in zip(CORPUS.doc_ids, CORPUS.word_ids, model.topics):
        total += np.log((doc_topic[d, k] + 0.3) / (doc_topic[d] + 0.3).sum())
        total += np.log((word_topic[w, k] + 0.2) / (word_topic[:, k] + 0.2).sum())
        doc_topic[d, k] += 1
        word_topic[w, k] += 1
    assert model.log_likelihood() == pytest.approx(total / CORPUS.n_tokens)


def test_perplexity_of_known_models():
    model = lda.fit(CORPUS, 2, "serial", sweeps=0)
    held_out = Corpus([0, 1] * 100 + [2, 3] * 100, [200, 0, 200], CORPUS.vocab)
    assert replace(model, word_topic=np.ones((4, 2))).perplexity(held_out) == pytest.approx(4)
    sharp = replace(model, word_topic=np.array([[1, 0], [1, 0], [0, 1], [0, 1]]) * 10**6)
    assert sharp.perplexity(held_out) == pytest.approx(2, rel=0.01)
    assert sharp.top_words(2) == [["a", "b"], ["c", "unused"]]


def test_perplexity_does_not_peek_at_the_scored_half():
    model = replace(lda.fit(CORPUS, 4, "serial", sweeps=0), word_topic=np.eye(4) * 10**9)
    assert model.perplexity(Corpus([0, 1], [2], CORPUS.vocab)) == pytest.approx((1 + 4 * 0.1) / 0.1)


def test_perplexity_needs_the_same_vocabulary():
    with pytest.raises(ValueError, match="different vocabulary"):
        lda.fit(CORPUS, 2, "serial", sweeps=0).perplexity(Corpus([0], [1], "wxyz"))
