"""`load`: work out what a source is, read it, and keep the words that were asked for."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import numpy as np

from parlab._validate import whole_number
from parlab.corpus import archives, columns, counts, dates, documents, tables, tokens
from parlab.corpus.core import Corpus
from parlab.corpus.files import CorpusError, peek, plain_name

Words = str | os.PathLike[str] | Iterable[str]

_SUFFIXES = {
    "table": (".csv", ".tsv", ".tab"),
    "json": (".jsonl", ".ndjson", ".json"),
    "mm": (".mm", ".mtx"),
    "uci": (".uci",),
    "ldac": (".ldac", ".lda-c", ".blei"),
}
_OPENINGS = {
    "mm": r"(?i)%%MatrixMarket",
    "uci": r"(\d+ *[\r\n]+){3}\s*\d+[ \t]+\d",
    "ldac": r"(0 *[\r\n]+)*\d+( +\d+:[-\d.]+)+ *([\r\n]|$)",
    "json": r'\{\s*"',
}


def load(
    source: Words,
    *,
    text_column: str | None = None,
    vocab: Words | None = None,
    min_count: int = 1,
    stop_words: Words | None = "auto",
    tokenizer: tokens.Tokenizer | None = None,
    extra_stop_words: Words = (),
    date_column: str | None = None,
) -> Corpus:
    """Return the corpus in a file, a folder or a zip file, in a list of strings, or under the name "sotu".

    `vocab` and the stop words are lists of words, or files with one to a line. For raw text, `stop_words="auto"` drops
    common English words unless there is a `vocab`; a list replaces them, and None drops none. `extra_stop_words` are
    dropped as well. `corpus.summary()` says what was left out. docs/your-text.md describes the formats.
    """
    min_count = whole_number("min_count", min_count, 1)
    if tokenizer is not None and not callable(tokenizer):
        raise TypeError(f"tokenizer must be a function from a string to a list of words, not {tokenizer!r}")
    for name, column in ("text_column", text_column), ("date_column", date_column):
        if not isinstance(column, str | None):
            raise TypeError(f"{name} must be the name of a column, not {column!r}")
    words = None if vocab is None else _word_list("vocab", vocab)
    with _located(source) as path:
        kind = _recognise(path, text_column) if path else "sotu" if isinstance(source, str) else "list"
        label = path or {"sotu": "sotu", "list": "the list of documents"}[kind]
        is_text = kind in ("list", "folder", "lines", "table", "json")
        if (text_column, date_column) != (None, None) and kind not in ("table", "json"):
            raise CorpusError(label, "a column was named, but only CSV, TSV and JSON have columns")
        if tokenizer is not None and not is_text:
            raise CorpusError(label, "a tokenizer was given, but this source is already split into words")

        if is_text:
            found = _read_documents(source, kind, path, text_column)
            dates.find_years(label, found, date_column)
            corpus = tokens.encode(label, found, tokenizer)
        elif path is None:
            corpus = _sotu()
        else:
            corpus, words = counts.read_counts(path, kind, words), None
        tidy = is_text and words is None
        stop = [*_stop_list(stop_words, tidy), *_word_list("extra_stop_words", extra_stop_words)]
        corpus = tokens.prune(corpus, words, stop, min_count, drop_numbers=tidy and tokenizer is None)
        if corpus.n_tokens == 0:
            raise CorpusError(label, " ".join([f"no words are left, in {corpus.n_docs:,} documents.", *corpus.notes]))
    if tidy and stop_words is not None and tokens.english_share(corpus) > 0.2:
        corpus.notes.append('Words such as "the" remain: stop_words replaces the English list, extra_stop_words adds.')
    return corpus


@contextmanager
def _located(source: Words) -> Iterator[Path | None]:
    """Give the file or folder to read, or None if the source is a list or the bundled corpus."""
    if not isinstance(source, str | os.PathLike) or source == "sotu":
        yield None
        return
    path = Path(os.path.expanduser(source))
    if source == "" or not os.path.exists(path):
        raise CorpusError(f"{os.fspath(source)!r:.200}", 'no such file or folder. The bundled corpus is "sotu"')
    if path.suffix.lower() == ".zip" and path.is_file():
        with archives.unpacked(path) as inside:
            yield inside
    else:
        yield path


def _recognise(path: Path, text_column: str | None) -> str:
    if path.is_dir():
        return "folder"
    if not path.is_file():
        raise CorpusError(path, "a pipe or device cannot be read twice. Save its contents to a file")
    start, name = peek(path)[0].lstrip(), plain_name(path)
    kinds = [kind for kind, suffixes in _SUFFIXES.items() if name.suffix.lower() in suffixes]
    kinds += [kind for kind, opening in _OPENINGS.items() if re.match(opening, start)]
    if name.name.startswith("docword."):
        kinds.append("uci")
    top = re.split(r"[\r\n]+", start, maxsplit=5)[:5]
    first = next((line for line in top if "\t" in line.strip()), top[0])  # a title may come before it
    if "\t" in first and (text_column or columns.TEXT_NAMES & set(map(columns.simplify, first.split("\t")))):
        kinds.append("table")  # a spreadsheet's "Unicode text" is TSV named .txt
    return (kinds or ["lines"])[0]


def _read_documents(source: Words, kind: str, path: Path | None, text_column: str | None) -> documents.Documents:
    if path is None:
        texts = _strings("source", source)
        return documents.Documents(texts, [f"item {i}" for i in range(len(texts))])
    if kind in ("table", "json"):
        return (tables.read_table if kind == "table" else tables.read_json)(path, text_column)
    return documents.read_folder(path) if kind == "folder" else documents.read_lines(path)


def _stop_list(stop_words: Words | None, is_raw_text: bool) -> Iterable[str]:
    if isinstance(stop_words, str) and stop_words in ("auto", "english"):
        return tokens.ENGLISH_STOP_WORDS if is_raw_text or stop_words == "english" else ()
    return () if stop_words is None else _word_list("stop_words", stop_words)


def _word_list(name: str, words: Words) -> list[str]:
    if not isinstance(words, str | os.PathLike):
        found = _strings(name, words)
    elif not os.path.exists(words):
        raise CorpusError(words, f"no such file. {name} takes a list of words, as in [{os.fspath(words)!r}], or a file")
    else:
        found = (counts.read_vocabulary if name == "vocab" else counts.read_words)(Path(words))
    if name == "vocab" and not found:
        raise ValueError("vocab has no words")
    return found


def _strings(name: str, values: object) -> list[str]:
    # A mapping or a data frame would yield its keys, in silence.
    if not isinstance(values, Iterable) or isinstance(values, dict) or hasattr(values, "columns"):
        raise TypeError(f"{name} must be a path or a list of strings, not {type(values).__name__}")
    items = list(values)
    for i, item in enumerate(items):
        if not isinstance(item, str):
            raise TypeError(f"{name} must hold strings, but item {i} is {item!r:.60}")
    return items


def _sotu() -> Corpus:
    with files("parlab").joinpath("data/sotu.npz").open("rb") as file, np.load(file) as data:
        names, vocab = data["doc_names"].tolist(), data["vocab"].tolist()
        return Corpus(data["word_ids"], data["doc_lengths"], vocab, doc_names=names, years=data["years"])
