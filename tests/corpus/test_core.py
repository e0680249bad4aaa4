import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from parlab.corpus import Corpus, load


@settings(derandomize=True, deadline=None, max_examples=50)
@given(arrays(np.int8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 4)), st.data())
def test_counts_survive_the_round_trip_and_a_subset(counts, data):
    form = data.draw(st.sampled_from([np.asarray, np.float32, sparse.csc_matrix, sparse.coo_array, np.ndarray.tolist]))
    corpus = Corpus.from_counts(form(counts))
    assert (corpus.n_docs, corpus.n_words, corpus.n_tokens) == (*counts.shape, counts.sum())
    np.testing.assert_array_equal(corpus.to_counts().toarray(), counts)
    docs = data.draw(st.lists(st.integers(0, len(counts) - 1), min_size=1))
    np.testing.assert_array_equal(corpus.subset(docs).to_counts().toarray(), counts[docs])


def test_repeated_entries_add_up_without_overflow():
    assert Corpus.from_counts(sparse.coo_array((np.uint8([200, 200]), ([0, 0], [0, 0])))).n_tokens == 400


@pytest.mark.parametrize(
    ("matrix", "vocab", "message"),
    [
        ([[1, 2], [0, -1]], None, r"matrix\[1, 1\] is -1"),
        ([[0, 0.5]], None, r"matrix\[0, 1\] is 0.5"),
        ([[np.nan]], None, "is nan"),
        ([1, 2], None, "documents x words"),
        ([["a"]], None, "must hold counts"),
        ([[1, 2]], ["a"], "vocab has 1 words but matrix has 2 columns"),
        ([[2**40]], None, "the limit is 2,147,483,647"),
    ],
)
def test_bad_counts_are_refused(matrix, vocab, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Corpus.from_counts(matrix, vocab)


def test_ids_cannot_leave_their_range():
    with pytest.raises(ValueError, match="word_ids must lie from 0 to 1"):
        Corpus([0, 2], [2], "ab")
    with pytest.raises(ValueError, match="doc_lengths add up to 3"):
        Corpus([0, 1], [3], "ab")
    with pytest.raises(ValueError, match="read-only"):
        Corpus([0, 1], [2], "ab").word_ids[0] = 9


def test_split_puts_each_document_on_one_side():
    corpus = load("sotu").subset(slice(50))
    training, held_out = corpus.split(7)
    assert held_out.n_docs == 7 and sorted(training.doc_names + held_out.doc_names) == sorted(corpus.doc_names)
    assert held_out.words(3) == corpus.words(corpus.doc_names.index(held_out.doc_names[3]))


def test_loading_the_speeches_imports_neither_scipy_nor_numba():
    script = "import sys, parlab.corpus as c; c.load('sotu'); sys.exit(bool({'scipy', 'numba'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_sotu_is_as_its_notice_says():
    corpus = load("sotu")
    assert (corpus.n_docs, corpus.n_words, corpus.n_tokens) == (22_570, 11_002, 848_139)
    assert corpus.years[0] == 1790 and corpus.doc_lengths.min() == 5
    assert "liberty" in corpus.vocab and not {"the", "inaudible"} & set(corpus.vocab)
