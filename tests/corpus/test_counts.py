"""UCI bag-of-words, Matrix Market and LDA-C."""

import gzip

import numpy as np
import pytest
from scipy import io, sparse

from parlab.corpus import CorpusError, load

COUNTS = np.array([[2, 0, 1], [0, 0, 0], [0, 3, 1]])
VOCAB = "null\ncafé\ntea\n"
UCI = "3\n3\n4\n1 1 2\n1 3 1\n3 2 3\n3 3 1\n"
MM = "%%MatrixMarket matrix coordinate real general\n% a comment\n3 3 4    \n3 2 3.0\n1 1 2.0\n1 3 1.0\n3 3 1e0\n"
LDAC = "2 0:2 2:1\n0\n2 1:3 2:1\n"


@pytest.mark.parametrize(
    ("name", "vocab_name", "text"),
    [
        ("docword.x.txt", "vocab.x.txt", UCI),
        ("x.uci", "x.uci.vocab", UCI),
        ("x.txt", "vocab.txt", UCI),
        ("x.mtx", "x.vocab", MM),
        ("x.ldac", "x.tokens", LDAC),
        ("x.dat", "vocab.txt", LDAC),
    ],
)
def test_formats(tmp_path, name, vocab_name, text):
    (tmp_path / vocab_name).write_bytes(VOCAB.replace("\n", "\r\n").encode("cp1252"))
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n\r\n").encode("utf-16"))
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.rstrip().encode("utf-8-sig")))
    for path in tmp_path / name, tmp_path / f"{name}.gz":
        corpus = load(path)
        assert corpus.vocab == VOCAB.split()
        np.testing.assert_array_equal(corpus.to_counts().toarray(), COUNTS)


def test_what_scipy_writes_is_read_back(tmp_path):
    matrix = np.random.default_rng(0).poisson(0.3, (40, 25))
    io.mmwrite(tmp_path / "x.mtx", sparse.csc_array(matrix))
    corpus = load(tmp_path / "x.mtx")
    np.testing.assert_array_equal(corpus.to_counts().toarray(), matrix)
    assert "words are numbered" in corpus.summary()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.uci", UCI[:-6], "the header says 4 entries but there are fewer. Either that number is wrong"),
        ("x.uci", UCI[:-3], "line 7: Invalid"),
        ("x.uci", UCI + "3 1 1\n", "says 4 entries but there are more"),
        ("x.uci", UCI.replace("1 3 1", "\n1 4 1"), "line 6: Column index out of bounds: ids run from 1"),
        ("x.uci", UCI.replace("1 3 1", "0 3 1"), "line 5: Row index out of bounds"),
        ("x.uci", UCI.replace("1 3 1", "1 3 -1"), "\\[0, 2\\] is -1"),
        ("x.uci", UCI.replace("1 3 1", "1 3 0.5"), "is 0.5, but a count is a whole number"),
        ("x.uci", UCI.replace("1 3 1", "1 3 nan"), "is nan"),
        ("x.uci", UCI.replace("1 3 1", "1 three 1"), "line 5: Invalid"),
        ("x.uci", UCI.replace("1 3 1", "1 3 2147483647"), "the corpus passes"),
        ("x.uci", "2\n9\n0\n", "has 9 words but vocab.txt has 3"),
        ("x.uci", "3\n2\n1\n1 1 1\n", "as many as it has rows.*transposed"),
        ("x.uci", "99999999999\n3\n1\n1 1 1\n", "claims 99,999,999,999 documents; the limit is"),
        ("x.uci", "3\n3\n99999999999\n1 1 1\n", "claims 99,999,999,999 entries; the limit is"),
        ("x.uci", "3\n3\n", "line 1: the header must be"),
        ("x.uci", "3\n3\n0\n", "no words are left"),
        ("x.mm", MM.replace("real", "complex"), "line 4: Invalid"),
        ("x.ldac", LDAC + "3 0:1 1:1\n", "line 4: the line says 3 words but has 2"),
        ("x.ldac", LDAC + "1 4:1\n", "has 5 words but vocab.txt has 3"),
        ("x.ldac", LDAC + "1 2:", "line 4: expected"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(tmp_path, name, text, message):
    (tmp_path / "vocab.txt").write_text(VOCAB, encoding="utf-8")
    (tmp_path / name).write_text(text)
    with pytest.raises(CorpusError, match=f"{name}.*{message}"):
        load(tmp_path / name)


@pytest.mark.parametrize(
    "matrix", [sparse.coo_array(COUNTS.astype(np.uint32)), COUNTS, sparse.coo_array(COUNTS + COUNTS.T)]
)
def test_unsigned_dense_and_symmetric_counts(tmp_path, matrix):
    io.mmwrite(tmp_path / "x.mtx", matrix)
    assert (load(tmp_path / "x.mtx").to_counts() != sparse.csr_array(matrix)).nnz == 0


def test_a_cut_gzip_file(tmp_path):
    entries = "".join(f"{i} 1 {i % 7}\n" for i in range(1, 30_001))
    (tmp_path / "x.uci.gz").write_bytes(gzip.compress(f"30000\n1\n30000\n{entries}".encode())[:-99])
    with pytest.raises(CorpusError, match="gzip data is truncated"):
        load(tmp_path / "x.uci.gz")


def with_vocabulary(folder, text):
    (folder / "x.ldac").write_text(LDAC)
    (folder / "x.vocab").write_text(text, encoding="utf-8")
    return load(folder / "x.ldac")


@pytest.mark.parametrize(
    "text",
    [
        *("3\n1\tcafé\t1\n0\tnull\t3\n2\ttea\t2\n", "3 tea\n1 null\n2 café\n", "null\t2\ncafé\t3\ntea\t2\n"),
        *(
            "tea\t2\nnull\t0\ncafé\t1\n",
            "tea 2\nnull 0\ncafé 1\n",
            "tea: 2\nnull: 0\ncafé: 1\n",
            "null 9\ncafé 7\ntea 2",
        ),
        *(
            "word,id\ntea,2\nnull,0\ncafé,1\n",
            ",0\n0,null\n1,café\n2,tea\n",
            '"","x"\n"1","null"\n"2","café"\n"3","tea"',
        ),
        *(
            '{"tea": 2, "null": 0, "caf\\u00e9": 1}',
            '{"2": "tea",\n"0": "null", "1": "café"}',
            '["null", "café", "tea"]',
        ),
        *("tea;2;0.5\nnull;0;1.25\ncafé;1;3.0\n", '"null"\n"café"\n"tea"\n'),
    ],
)
def test_a_vocabulary_with_ids_or_counts(tmp_path, text):
    assert with_vocabulary(tmp_path, text).vocab == VOCAB.split()


@pytest.mark.parametrize("words", [["1990", "new york", "windows 95"], ["a", "b", "c", "unused", "spare"]])
def test_a_vocabulary_may_hold_numbers_phrases_and_words_that_never_occur(tmp_path, words):
    assert with_vocabulary(tmp_path, "\n".join(words)).vocab == words
    assert with_vocabulary(tmp_path, "".join(f"{w}\t{i}\n" for i, w in [*enumerate(words)][::-1])).vocab == words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\tnull\n1\ttea\n3\tjam\n", "no gap"),
        ("null\t0\ntea\t7\njam\t3\n", "no gap"),
        ("null\t2\ntea\t3\njam\t1\n", "which numbers, if any"),
        ("new york 2\ntea 0\njam 1\n", "which field"),
        ("word\n" + VOCAB, "'word', if that is a heading"),
        ("3\n" + VOCAB, "'3', if that is a heading"),
        ("null\n\ntea\n", "line 2: .*blank line"),
    ],
)
def test_a_doubtful_vocabulary_is_refused(tmp_path, text, message):
    with pytest.raises(CorpusError, match=message):
        with_vocabulary(tmp_path, text)
