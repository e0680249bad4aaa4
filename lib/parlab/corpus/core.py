"""A corpus as two flat arrays: the document and the word of every token."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parlab._validate import whole_number

if TYPE_CHECKING:  # SciPy takes longer to import than the speeches take to load, and most lessons never need it
    from scipy import sparse

MAX_TOKENS = 2**31 - 1  # ids and counts are 32-bit
LISTED = 5  # the items that a note names


class Corpus:
    """Documents as bags of words.

    Token `i` is word `word_ids[i]` of document `doc_ids[i]`. A document's tokens are adjacent: those of
    document `d` are `doc_starts[d]:doc_starts[d + 1]`. The arrays are read-only, because compiled samplers
    index with them unchecked. `doc_names` and `years` hold one entry per document, or are None. A document
    without a date has the year NaN.
    """

    def __init__(
        self,
        word_ids: ArrayLike,
        doc_lengths: ArrayLike,
        vocab: Iterable[str],
        *,
        doc_names: Sequence[str] | None = None,
        years: ArrayLike | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        self.vocab, self.notes = list(vocab), list(notes)
        self.word_ids = _whole_numbers("word_ids", word_ids, self.n_words - 1)
        self.doc_lengths = _whole_numbers("doc_lengths", doc_lengths, MAX_TOKENS)
        self.doc_starts = _frozen(np.concatenate([[0], np.cumsum(self.doc_lengths, dtype=np.int64)]))
        if self.doc_starts[-1] != self.n_tokens:
            raise ValueError(f"doc_lengths add up to {self.doc_starts[-1]:,}, not {self.n_tokens:,} tokens")
        self.doc_ids = _frozen(np.repeat(np.arange(self.n_docs, dtype=np.int32), self.doc_lengths))
        self.doc_names = None if doc_names is None else list(doc_names)
        self.years = None if years is None else np.asarray(years)
        for name, values in ("doc_names", self.doc_names), ("years", self.years):
            if values is not None and len(values) != self.n_docs:
                raise ValueError(f"{name} has {len(values):,} entries for {self.n_docs:,} documents")

    @property
    def n_docs(self) -> int:
        return len(self.doc_lengths)

    @property
    def n_words(self) -> int:
        return len(self.vocab)

    @property
    def n_tokens(self) -> int:
        return len(self.word_ids)

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state)
        for array in self.word_ids, self.doc_ids, self.doc_lengths, self.doc_starts:
            _frozen(array)  # unpickling makes arrays writable again

    def __repr__(self) -> str:
        return f"Corpus({self._size()})"

    def _size(self) -> str:
        sizes = {"document": self.n_docs, "word": self.n_words, "token": self.n_tokens}
        return ", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in sizes.items())

    def summary(self) -> str:
        """Return the corpus's size, and whatever loading it left out or had to guess."""
        lines = [f"{self._size()}.", *self.notes]
        if len(empty := np.flatnonzero(self.doc_lengths == 0)):
            names = [self.doc_names[d] if self.doc_names else f"document {d}" for d in empty[:LISTED]]
            lines.append(f"Documents kept with no words: {listing(names, len(empty))}.")
        return "\n".join(lines)

    @classmethod
    def from_counts(cls, matrix: "ArrayLike | sparse.sparray", vocab: Iterable[str] | None = None) -> "Corpus":
        """Build a corpus from a documents x words table of counts, SciPy sparse or NumPy."""
        from scipy import sparse

        table: sparse.sparray = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if table.ndim != 2:
            raise ValueError(f"matrix must be documents x words, but its shape is {table.shape}")
        if table.dtype.kind not in "biuf":
            raise TypeError(f"matrix must hold counts, not values of type {table.dtype}")
        # Widen first: adding up repeated entries must not overflow a small type.
        counts = sparse.csr_array(table.astype(np.float64, copy=False))
        counts.sum_duplicates()
        bad = np.flatnonzero(~np.isfinite(counts.data) | (counts.data < 0) | (counts.data != counts.data.round()))
        if len(bad):
            row = np.searchsorted(counts.indptr, bad[0], side="right") - 1
            cause = f"matrix[{row}, {counts.indices[bad[0]]}] is {counts.data[bad[0]]:g}"
            raise ValueError(f"{cause}, but a count is a whole number that is not negative")
        if counts.data.sum() > MAX_TOKENS:
            raise ValueError(f"matrix holds {counts.data.sum():,.0f} tokens; the limit is {MAX_TOKENS:,}")
        words = [f"w{i}" for i in range(counts.shape[1])] if vocab is None else [str(word) for word in vocab]
        if len(words) != counts.shape[1]:
            raise ValueError(f"vocab has {len(words):,} words but matrix has {counts.shape[1]:,} columns")
        word_ids = np.repeat(counts.indices, counts.data.astype(np.int64))
        return cls(word_ids, counts.sum(axis=1).astype(np.int64), words)

    def to_counts(self) -> "sparse.csr_array":
        """Return the documents x words table of counts."""
        from scipy import sparse

        ones = np.ones(self.n_tokens, np.int32)
        return sparse.csr_array((ones, (self.doc_ids, self.word_ids)), shape=(self.n_docs, self.n_words))

    def words(self, doc: int) -> list[str]:
        """Return the words of one document."""
        doc = whole_number("doc", doc, 0, self.n_docs - 1)
        return [self.vocab[word] for word in self.word_ids[self.doc_starts[doc] : self.doc_starts[doc + 1]]]

    def subset(self, docs: ArrayLike | slice) -> "Corpus":
        """Return the documents chosen by a slice, indices or a mask, with the same vocabulary."""
        chosen = np.atleast_1d(np.arange(self.n_docs)[docs])  # type: ignore[index]
        lengths = self.doc_lengths[chosen]
        shifts = self.doc_starts[chosen] - (np.cumsum(lengths) - lengths)
        return Corpus(
            self.word_ids[np.arange(lengths.sum()) + np.repeat(shifts, lengths)],
            lengths,
            self.vocab,
            doc_names=None if self.doc_names is None else [self.doc_names[doc] for doc in chosen],
            years=None if self.years is None else self.years[chosen],
        )

    def split(self, n_held_out: int, seed: int = 0) -> tuple["Corpus", "Corpus"]:
        """Return (training, held out), with `n_held_out` documents held out at random."""
        n_held_out = whole_number("n_held_out", n_held_out, 1, self.n_docs - 1)
        held_out = np.random.default_rng(seed).permutation(self.n_docs) < n_held_out
        return self.subset(~held_out), self.subset(held_out)


def listing(items: Sequence[object], total: int | None = None) -> str:
    """Return the number of items and the first few of them. With a `total`, `items` need hold only those few."""
    total = total or len(items)
    return f"{total:,} ({', '.join(map(str, items[:LISTED]))}{', ...' if total > LISTED else ''})"


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _whole_numbers(name: str, values: ArrayLike, high: int) -> NDArray[np.int32]:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a flat sequence of whole numbers")
    if array.size > MAX_TOKENS:
        raise ValueError(f"{name} has {array.size:,} entries; the limit is {MAX_TOKENS:,}")
    if array.size and (array.min() < 0 or array.max() > high):
        raise ValueError(f"{name} must lie from 0 to {high:,}, not from {array.min():,} to {array.max():,}")
    return _frozen(array.astype(np.int32))
