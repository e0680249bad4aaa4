"""UCI bag-of-words, Matrix Market and LDA-C."""

import gzip

import numpy as np
import pytest
from scipy import io, sparse

from parlab.corpus import CorpusError, counts, load

COUNTS = np.array([[2, 0, 1], [0, 0, 0], [0, 3, 1]])
VOCAB = "null\ncafé\ntea\n"
UCI = "3\n3\n4\n1 1 2\n1 3 1\n3 2 3\n3 3 1\n"
MM = "%%MatrixMarket matrix coordinate real general\n% a comment\n3 3 4    \n3 2 3.0\n1 1 2.0\n1 3 1.0\n3 3 1e0\n"
LDAC = "2 0:2 2:1\n0\n2 1:3 2:1\n"


@pytest.mark.parametrize("block", [7, 2**22])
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
def test_formats(tmp_path, monkeypatch, name, vocab_name, text, block):
    monkeypatch.setattr(counts, "_BLOCK", block)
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
        ("x.uci", UCI[:-6], "line 3: the header says 4 entries but there are 3: the file is truncated"),
        ("x.uci", UCI[:-3], "line 7: expected 3 numbers"),
        ("x.uci", UCI + "3 1 1\n", "says 4 entries but there are 5"),
        ("x.uci", UCI.replace("1 3 1", "\n1 4 1"), "line 6: word id 4 is out of range"),
        ("x.uci", UCI.replace("1 3 1", "0 3 1"), "line 5: document id 0"),
        ("x.uci", UCI.replace("1 3 1", "1 3 -1"), "line 5: count -1"),
        ("x.uci", UCI.replace("1 3 1", "1 3 0.5"), "line 5: count 0.5"),
        ("x.uci", UCI.replace("1 3 1", "1 3 nan"), "line 5: count nan"),
        ("x.uci", UCI.replace("1 3 1", "1 three 1"), "line 5: expected 3 numbers"),
        ("x.uci", UCI.replace("1 3 1", "1 3 2147483647"), "line 5: the corpus passes"),
        ("x.uci", "3\n9\n0\n", "says 9 words but vocab.txt has 3"),
        ("x.uci", "99999999999\n3\n1\n1 1 1\n", "claims 99,999,999,999 documents; the limit is"),
        ("x.uci", "3\n3\n", "line 3: the header must give"),
        ("x.uci", "3\n3\n0\n", "no words are left"),
        ("x.mm", MM.replace("general", "symmetric"), "line 1: only"),
        ("x.ldac", LDAC + "3 0:1 1:1\n", "line 4: the line says 3 words but has 2"),
        ("x.ldac", LDAC + "1 3:1\n", "line 4: word id 3"),
        ("x.ldac", LDAC + "1 2:", "line 4: expected"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(tmp_path, name, text, message):
    (tmp_path / "vocab.txt").write_text(VOCAB, encoding="utf-8")
    (tmp_path / name).write_text(text)
    with pytest.raises(CorpusError, match=f"{name}.*{message}"):
        load(tmp_path / name)


def test_unsigned_counts(tmp_path):
    io.mmwrite(tmp_path / "x.mtx", sparse.coo_array(COUNTS.astype(np.uint32)))
    np.testing.assert_array_equal(load(tmp_path / "x.mtx").to_counts().toarray(), COUNTS)


@pytest.mark.parametrize(
    "text", ["3\n1\tcafé\t1\n0\tnull\t1\n2\ttea\t2\n", "3 tea\n1 null\n2 café\n", "null\t2\ncafé\t3\ntea\t2\n"]
)
def test_a_vocabulary_with_ids_or_counts(tmp_path, text):
    (tmp_path / "x.ldac").write_text(LDAC)
    (tmp_path / "x.vocab").write_text(text, encoding="utf-8")
    assert load(tmp_path / "x.ldac").vocab == VOCAB.split()
    (tmp_path / "x.vocab").write_text("0\tnull\n1\ttea\n3\tjam\n")
    with pytest.raises(CorpusError, match=r"x\.vocab: .*no gap"):
        load(tmp_path / "x.ldac")
