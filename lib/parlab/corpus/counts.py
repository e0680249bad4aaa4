"""Readers for files of counts: Matrix Market, UCI bag-of-words and LDA-C."""

import io
import re
from array import array
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse
from scipy.io import mminfo, mmread

from parlab import machine
from parlab.corpus import vocabulary
from parlab.corpus.core import MAX_TOKENS, Corpus
from parlab.corpus.files import CorpusError, open_bytes, peek

_BYTES_PER_TOKEN = 24  # at the peak of loading
_HEADING = r"(?i)(word|term|token|vocab|vocabulary|feature)s?|x|\d+"


def read_counts(path: Path, kind: str, vocab: list[str] | None, notes: list[str]) -> Corpus:
    """Read a file of `kind` "uci", "mm" or "ldac". Without `vocab`, look for the vocabulary beside it."""
    origin, most = "vocab", min(MAX_TOKENS, (machine.memory() or 2**62) // _BYTES_PER_TOKEN)
    if vocab is None and (beside := vocabulary.beside(path)):
        vocab, origin = vocabulary.read_vocabulary(beside), beside.name
        notes.append(f"The vocabulary is from {beside.name}.")
    with open_bytes(path) as raw:
        file = io.TextIOWrapper(raw, peek(path)[1], errors="replace")
        table = _ldac(path, file) if kind == "ldac" else _matrix(path, file, most)
    if vocab is None:
        notes.append("No vocabulary was found, so the words are numbered. Pass one as vocab= or --vocab.")
    elif len(vocab) != (n_words := table.shape[1]):  # gensim counts the words only up to the last that occurs
        cause = f"the file has {n_words:,} words but {origin} has {len(vocab):,}"
        if len(vocab) == table.shape[0] and kind != "ldac":
            raise CorpusError(path, f"{cause}, as many as it has rows. If the rows are words, save it transposed")
        if len(vocab) < n_words:
            raise CorpusError(path, f"{cause}. Pass the right one as vocab= or --vocab")
        if len(vocab) == n_words + 1 and re.fullmatch(_HEADING, vocab[0]):
            raise CorpusError(path, f"{cause}. Delete its first line, {vocab[0]!r}, if that is a heading, or its last")
        notes.append(f"The last {len(vocab) - n_words:,} of the vocabulary's words never occur.")
        table.resize(table.shape[0], len(vocab))
    if table.data.sum(dtype=float) > most:
        raise CorpusError(path, f"the corpus passes {most:,} tokens, the limit on this machine")
    try:
        corpus = Corpus.from_counts(table, vocab)
    except (TypeError, ValueError) as error:
        raise CorpusError(path, f"{error}. Save the counts themselves, not weights such as tf-idf") from None
    corpus.notes = notes
    return corpus


class _Joined:
    """A header and then the rest of a file, as the stream of plain ASCII lines that SciPy reads."""

    def __init__(self, header: str, file: IO[str]) -> None:
        self.parts = [io.StringIO(header), file, io.StringIO("\n")]

    def read(self, size: int = -1) -> bytes:
        text = next(filter(None, (part.read(size) for part in self.parts)), "")
        return text.encode("ascii", "replace").replace(b"\0", b"?")


def _matrix(path: Path, file: IO[str], most: int) -> sparse.csr_array:
    """Read Matrix Market, or UCI's format, which differs only in its header."""
    start = file.read(2**16).lstrip("\ufeff")
    if uci := re.match(r"\s*(\d+)\s+(\d+)\s+(\d+)[ \t]*(\n|$)", start):
        banner = "%%MatrixMarket matrix coordinate real general" + "\n" * max(1, uci[0].count("\n") - 1)
        start = f"{banner}{uci[1]} {uci[2]} {uci[3]}\n{start[uci.end() :]}"
    elif not start.startswith("%"):
        raise CorpusError(path, "the header must be %%MatrixMarket, or the numbers of documents, words and entries", 1)
    try:
        sizes = mminfo(_Joined(start, io.StringIO()))[:3]
        for what, size, limit in zip(("documents", "words", "entries"), sizes, (50_000_000, 10_000_000, most)):
            if size > limit:  # SciPy allocates on the header's word
                raise ValueError(f"the header claims {size:,} {what}; the limit is {limit:,}")
        return sparse.csr_array(mmread(_Joined(start, file)))
    except (ValueError, OverflowError) as error:
        line, cause = re.findall(r"(?s)^(?:Line (\d+): )?(.*)", str(error))[0]
        if cause.startswith(("Truncated", "Too many")):
            cause = f"the header says {sizes[2]:,} entries but there are {'more' if 'many' in cause else 'fewer'}"
            cause += ". Either that number is wrong, or the file is not as it was written"
        elif "out of bounds" in cause:
            cause += f": ids run from 1 to the header's {sizes[0]:,} documents (rows) and {sizes[1]:,} words (columns)"
        raise CorpusError(path, cause, int(line or 0)) from None


def _ldac(path: Path, file: IO[str]) -> sparse.csr_array:
    starts, pairs = [0], array("d")
    for number, line in enumerate(file, 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        if not re.fullmatch(r"\d{1,9}+(?:\s++\d{1,7}+:-?\d++(?:\.\d*+)?(?:e[-+]?\d++)?)*+", line):
            raise CorpusError(path, f"expected 'N word:count word:count ...', not {line[:60]!r}", number)
        size, *values = map(float, line.replace(":", " ").split())
        if size != len(values) // 2:
            raise CorpusError(path, f"the line says {size:.0f} words but has {len(values) // 2}", number)
        pairs.extend(values)
        starts.append(len(pairs) // 2)
    words, counts = np.asarray(pairs)[::2].astype(np.int32), np.asarray(pairs)[1::2]
    return sparse.csr_array((counts, words, starts), shape=(len(starts) - 1, words.max(initial=0) + 1))
