"""Readers for files of counts: UCI bag-of-words, Matrix Market and LDA-C.

They stream the file in blocks, and allocate nothing on the word of a header.
"""

import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from parlab import machine
from parlab.corpus.core import MAX_TOKENS, Corpus
from parlab.corpus.files import CorpusError, lines, open_bytes, peek, plain_name, read_text

MAX_DOCS, MAX_WORDS = 50_000_000, 10_000_000
_BYTES_PER_TOKEN = 24  # at the peak of loading
_BLOCK = 2**22  # characters

Block = tuple[NDArray[np.float64], NDArray[np.int64]]  # rows of (document, word, count), and each row's line


def read_counts(path: Path, kind: str, vocab: list[str] | None) -> Corpus:
    """Read a file of `kind` "uci", "mm" or "ldac". Without `vocab`, look for the vocabulary beside it."""
    notes, origin = [], "vocab"
    if vocab is None and (beside := _vocabulary_beside(path)):
        vocab, origin = read_vocabulary(beside), beside.name
        notes.append(f"The vocabulary is from {beside.name}.")
    with open_bytes(path) as raw:
        file = io.TextIOWrapper(raw, peek(path)[1] or "utf-8", errors="replace")
        if kind == "ldac":
            sizes: list[int] = []
            docs, words, _ = _expand(path, _ldac_blocks(path, file, sizes), 0, MAX_DOCS, len(vocab or ()) or MAX_WORDS)
            n_docs, n_words = len(sizes), len(vocab or ()) or int(words.max(initial=-1)) + 1
        else:
            line, (n_docs, n_words, n_entries), width = _header(path, file, kind)
            if vocab is not None and len(vocab) != n_words:
                raise CorpusError(path, f"the header says {n_words:,} words but {origin} has {len(vocab):,}", line)
            docs, words, entries = _expand(path, _triple_blocks(path, file, line, width), 1, n_docs, n_words)
            if entries != n_entries:
                cause = f"the header says {n_entries:,} entries but there are {entries:,}"
                raise CorpusError(path, f"{cause}: the file is truncated" if entries < n_entries else cause, line)
    if vocab is None:
        notes.append("No vocabulary was found beside the file, so the words are numbered. Pass one as vocab=.")
    if (docs[1:] < docs[:-1]).any():
        words = words[np.argsort(docs, kind="stable")]
        docs.sort()
    lengths = np.diff(np.searchsorted(docs, np.arange(n_docs + 1, dtype=np.int32)))
    del docs
    return Corpus(words, lengths, vocab or (f"w{i}" for i in range(n_words)), notes=notes)


def read_words(path: Path) -> list[str]:
    """Read one word from each line. A blank line among them is refused, since it may or may not take an id."""
    words = [unicodedata.normalize("NFC", line.strip()) for line in lines(read_text(path)[0].rstrip())]
    if "" in words:
        raise CorpusError(path, "a list of words cannot have a blank line", words.index("") + 1)
    return words


def read_vocabulary(path: Path) -> list[str]:
    """Read the words in order of id. A line holds a word, or an id and a word; a tab and a count may follow."""
    entries = read_words(path)
    has_total = len(entries) > 1 and entries[0].isdecimal()  # gensim starts with its number of documents
    numbered = [re.fullmatch(r"(\d{1,9})[\t ]+([^\t]+)(\t\d+)?", entry) for entry in entries[has_total:]]
    if not numbered or not all(numbered):
        return [re.sub(r"\t\d+$", "", entry) for entry in entries]
    words = {int(match[1]): match[2] for match in numbered if match}
    if min(words) > 1 or sorted(words) != list(range(min(words), min(words) + len(numbered))):
        raise CorpusError(path, "the words' ids must run from 0 or 1, with no gap or repeat")
    return [words[number] for number in sorted(words)]


def _vocabulary_beside(path: Path) -> Path | None:
    plain = plain_name(path)
    names = [f"{plain.name}.vocab", re.sub("^docword", "vocab", plain.name), f"{plain.stem}.vocab"]
    names += [f"{plain.stem}.tokens", f"vocab.{plain.stem}.txt", f"{plain.stem}.vocab.txt", "vocab.txt"]
    candidates = (path.with_name(name + ending) for name in names if name != plain.name for ending in ("", ".gz"))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _header(path: Path, file: IO[str], kind: str) -> tuple[int, list[int], int]:
    """Return the header's last line, its (documents, words, entries), and the number of fields in an entry."""
    sizes: list[int] = []
    line, width = 0, 3
    while len(sizes) < 3:
        line, text = line + 1, file.readline(2**16)
        fields = text.lower().split()
        if fields[:1] == ["%%matrixmarket"]:
            if not re.fullmatch("matrix coordinate (real|(unsigned-)?integer|pattern) general", " ".join(fields[1:])):
                raise CorpusError(path, "only 'matrix coordinate real|integer|pattern general' holds counts", line)
            width = 2 if "pattern" in fields else 3
        elif not (kind == "mm" and text.startswith("%")):
            if not text or len(sizes) + len(fields) > 3 or not all(re.fullmatch("[0-9]{1,30}", f) for f in fields):
                raise CorpusError(path, "the header must give the numbers of documents, words and entries", line)
            sizes += map(int, fields)
    for what, size, limit in zip(("documents", "words", "entries"), sizes, (MAX_DOCS, MAX_WORDS, MAX_TOKENS)):
        if size > limit:
            raise CorpusError(path, f"the header claims {size:,} {what}; the limit is {limit:,}", line)
    return line, sizes, width


def _line_blocks(path: Path, file: IO[str], line: int) -> Iterator[tuple[list[str], NDArray[np.int64]]]:
    """Yield the lines that are not blank, with their numbers, a block at a time."""
    while text := file.read(_BLOCK):
        rest = file.readline(16 * _BLOCK)
        block = (text + rest).removesuffix("\n").split("\n")
        numbers = line + 1 + np.arange(len(block))
        line += len(block)
        if len(rest) == 16 * _BLOCK:
            raise CorpusError(path, f"this line is over {len(rest):,} characters long", line)
        if not all(map(str.strip, block)):
            numbers = numbers[[bool(each.strip()) for each in block]]
            block = [each for each in block if each.strip()]
        if block:
            yield block, numbers


def _triple_blocks(path: Path, file: IO[str], line: int, width: int) -> Iterator[Block]:
    def parse(block: list[str]) -> NDArray[np.float64] | None:
        try:
            rows = np.loadtxt(block, ndmin=2, comments=None)
        except ValueError:
            return None
        return rows if rows.shape[1] == width else None

    for block, numbers in _line_blocks(path, file, line):
        rows = parse(block)
        if rows is None:
            while len(block) > 1:  # halve down to the first bad line
                half = len(block) // 2
                part = slice(half) if parse(block[:half]) is None else slice(half, None)
                block, numbers = block[part], numbers[part]
            expected = "document, word and count" if width == 3 else "document and word"
            raise CorpusError(path, f"expected {width} numbers ({expected}), not {block[0][:60]!r}", numbers[0])
        yield (rows if width == 3 else np.column_stack([rows, np.ones(len(rows))])), numbers


def _ldac_blocks(path: Path, file: IO[str], sizes: list[int]) -> Iterator[Block]:
    """Yield the entries, and append each document's number of them to `sizes`."""
    for block, numbers in _line_blocks(path, file, 0):
        first, pairs = len(sizes), []
        for text, number in zip(block, numbers):
            try:
                if not re.fullmatch(r"\s*\d++(?:\s++[^\s:]++:[^\s:]++)*+\s*", text):
                    raise ValueError
                values = np.array(text.replace(":", " ").split(), np.float64)
            except ValueError:
                raise CorpusError(path, f"expected 'N word:count word:count ...', not {text[:60]!r}", number) from None
            if values[0] != len(values) // 2:
                raise CorpusError(path, f"the line says {values[0]:.0f} words but has {len(values) // 2}", number)
            sizes.append(len(values) // 2)
            pairs.append(values[1:].reshape(-1, 2))
        docs = np.repeat(np.arange(first, len(sizes)), sizes[first:])
        yield np.column_stack([docs, np.concatenate(pairs)]), np.repeat(numbers, sizes[first:])


def _expand(
    path: Path, blocks: Iterator[Block], first_id: int, n_docs: int, n_words: int
) -> tuple[NDArray[np.int32], NDArray[np.int32], int]:
    """Check the entries. Return each token's document and word, and the number of entries."""
    most = min(MAX_TOKENS, (machine.memory() or 2**62) // _BYTES_PER_TOKEN)
    ranges = [("document id", first_id, first_id + n_docs - 1), ("word id", first_id, first_id + n_words - 1)]
    docs, words = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    entries = tokens = 0
    for rows, numbers in blocks:
        for values, (what, low, high) in zip(rows.T, [*ranges, ("count", 0, MAX_TOKENS)]):
            if len(bad := np.flatnonzero(~((values >= low) & (values <= high) & (values == np.floor(values))))):
                cause = (
                    f"{what} {values[bad[0]]:.15g} is out of range: it must be a whole number from {low} to {high:,}"
                )
                raise CorpusError(path, cause, numbers[bad[0]])
        counts = rows[:, 2].astype(np.int64)
        if tokens + counts.sum() > most:
            cause = f"the corpus passes {most:,} tokens, the limit on this machine"
            raise CorpusError(path, cause, numbers[np.searchsorted(counts.cumsum(), most - tokens, "right")])
        entries, tokens = entries + len(rows), tokens + counts.sum()
        docs.append(np.repeat((rows[:, 0] - first_id).astype(np.int32), counts))
        words.append(np.repeat((rows[:, 1] - first_id).astype(np.int32), counts))
    return np.concatenate(docs), np.concatenate(words), entries
