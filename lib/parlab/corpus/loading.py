"""`load`: work out what a source is, read it, and keep the words that were asked for."""

import os
import re
from collections.abc import Iterable
from contextlib import nullcontext
from importlib import resources
from pathlib import Path

import numpy as np

from parlab._validate import whole_number
from parlab.corpus import dates, files, records, sources, tables, tokens, vocabulary
from parlab.corpus.core import Corpus
from parlab.corpus.files import CorpusError, Documents

Words = str | os.PathLike[str] | Iterable[str]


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
    plain_text: bool = False,
) -> Corpus:
    """Return the corpus in a file, a folder or a zip file, in a list of strings, or under the name "sotu".

    `vocab` and the stop words are lists of words, or files with one to a line. For raw text, `stop_words="auto"` drops
    common English words unless there is a `vocab`; a list replaces them, and None drops none. `extra_stop_words` are
    dropped as well. `plain_text` reads files as prose, whatever they look like. `corpus.summary()` says what was left
    out. docs/your-text.md describes the formats.
    """
    min_count = whole_number("min_count", min_count, 1)
    if tokenizer is not None and not callable(tokenizer):
        raise TypeError(f"tokenizer must be a function from a string to a list of words, not {tokenizer!r}")
    for name, column in ("text_column", text_column), ("date_column", date_column):
        if not isinstance(column, str | None):
            raise TypeError(f"{name} must be the name of a column, not {column!r}")
    words = None if vocab is None else _word_list("vocab", vocab)
    found = Documents()
    path = os.path.expanduser(source) if isinstance(source, str | os.PathLike) and source != "sotu" else None
    with nullcontext() if path is None else sources.located(path, found, plain_text) as place:
        kind = "folder" if place else "sotu" if isinstance(source, str) else "list"
        if isinstance(place, Path):
            kind = "lines" if plain_text and place.is_file() else sources.recognise(place)
            kind = "table" if kind == "lines" and text_column and not plain_text else kind
        label = place if isinstance(place, Path) else path or {"sotu": "sotu", "list": "the list of documents"}[kind]
        is_text = kind not in ("sotu", *sources.COUNTS)
        if kind in ("binary", "other"):
            cause = "this is not a text file of prose, CSV, JSON or counts. Export it as one of those, in UTF-8"
            raise CorpusError(label, f"{cause}, or pass plain_text=True or --plain-text to take each line as it is")
        if (text_column, date_column) != (None, None) and kind not in ("table", "json"):
            raise CorpusError(label, "a column was named, but only a CSV, TSV or JSON file has columns")
        if tokenizer is not None and not is_text:
            raise CorpusError(label, "a tokenizer was given, but this source is already split into words")

        if is_text:
            _read_documents(place or _strings("source", source), kind, found, text_column)
            dates.find_years(label, found, date_column)
            corpus = tokens.encode(label, found, tokenizer)
        elif isinstance(place, Path):
            from parlab.corpus import counts  # it imports SciPy, which most lessons never need

            corpus, words = counts.read_counts(place, kind, words, found.notes), None
        else:
            corpus = _sotu()
        tidy = is_text and words is None
        stop = [*_stop_list(stop_words, tidy), *_word_list("extra_stop_words", extra_stop_words)]
        corpus = tokens.prune(corpus, words, stop, min_count, drop_numbers=tidy and tokenizer is None)
        if corpus.n_tokens == 0:
            raise CorpusError(label, " ".join([f"no words are left, in {corpus.n_docs:,} documents.", *corpus.notes]))
    is_english = np.array([word in tokens.ENGLISH_STOP_WORDS for word in corpus.vocab])
    if tidy and stop_words is not None and is_english[corpus.word_ids].mean() > 0.2:
        corpus.notes.append('Words such as "the" remain: stop_words replaces the English list, extra_stop_words adds.')
    return corpus


def _read_documents(place: Path | dict[str, Path] | list[str], kind: str, found: Documents, column: str | None) -> None:
    if isinstance(place, list):
        found.texts, found.names = place, [f"item {i}" for i in range(len(place))]
        return
    assumed, room = [], files.text_limit()
    for name, path in (place if isinstance(place, dict) else {place.name: place}).items():
        text, encoding = files.read_text(path, room)
        found.texts.append(text)
        room -= len(text)
        assumed += [name] if encoding == "cp1252" else []
    found.note("Files that are not valid UTF-8, read as Windows-1252", assumed)
    if isinstance(place, dict):
        found.names = list(place)
    elif kind == "lines":
        lines = dict(enumerate(re.split(r"\r\n?|\n", text.rstrip()), 1))
        kept = {f"line {number}": line for number, line in lines.items() if line.strip()}
        found.names, found.texts = list(kept), list(kept.values())
        found.note("Blank lines left out", [number for number, line in lines.items() if not line.strip()])
    else:
        (tables.read_table if kind == "table" else records.read_json)(place, found.texts.pop(), found, column)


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
        found = (vocabulary.read_vocabulary if name == "vocab" else vocabulary.read_lines)(Path(words))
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
    with resources.files("parlab").joinpath("data/sotu.npz").open("rb") as file, np.load(file) as data:
        names, vocab = data["doc_names"].tolist(), data["vocab"].tolist()
        return Corpus(data["word_ids"], data["doc_lengths"], vocab, doc_names=names, years=data["years"])
