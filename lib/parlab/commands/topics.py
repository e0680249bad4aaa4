"""`parlab topics`: fit a model to the user's text, print the topics and write them as CSV."""

import csv
import hashlib
import itertools
import os
import pkgutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from parlab import lda
from parlab._quoting import printable, spreadsheet_text
from parlab.corpus import Corpus
from parlab.corpus.tokens import Tokenizer
from parlab.timing import format_seconds

_WORDS_PRINTED, _WORDS_WRITTEN = 10, 50
_HEADERS = {"topics.csv": "topic,rank,word,count,share", "documents.csv": "document,tokens,topic_0"}
_DIGESTS = ".parlab-topics"  # of the results as they were written, so that any edit shows


def find_tokenizer(name: str | None) -> Tokenizer | None:
    """Return the function that a name such as "jieba:lcut" means."""
    try:
        function = name and pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"--tokenizer {name} cannot be imported ({error})") from None
    if name and not callable(function):
        raise ValueError(f"--tokenizer takes a function, as in jieba:lcut, and {name} is not one")
    return function or None


def describe(model: lda.Model) -> list[str]:
    """Return the lines to print: what ran, then each topic's share of the tokens and its commonest words."""
    shares = model.topic_total / model.topic_total.sum()
    return [f"{model} in {format_seconds(model.seconds)}"] + [
        f"{topic:4} {shares[topic]:6.1%}  " + " ".join(printable(word) for word, _ in words)
        for topic, words in enumerate(_commonest(model, _WORDS_PRINTED))
    ]


def prepare(folder: Path) -> None:
    """Fail before the training, not after it, if the results cannot go in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write in {folder}")
    for path in _not_as_written(folder):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            # Results without digests may be untouched, so they don't stop the command. `write` keeps them.
            if (folder / _DIGESTS).exists() or not file.read(100).startswith(_HEADERS[path.name]):
                cause = "has been edited, or is not an earlier result"
                raise FileExistsError(f"{path} {cause}. Move it, or choose another --out")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _not_as_written(folder: Path) -> list[Path]:
    """Return the files in the way of new results, other than earlier results that are certainly untouched."""
    digests = (folder / _DIGESTS).read_text(errors="replace").split() if (folder / _DIGESTS).exists() else []
    return [path for name in _HEADERS if (path := folder / name).exists() and _digest(path) not in digests]


def write(folder: Path, corpus: Corpus, model: lda.Model) -> list[Path]:
    """Write both files, or else leave the earlier ones as they were. Return the new names of any that were kept."""
    totals = model.topic_total
    words = (
        [topic, rank, spreadsheet_text(word), round(count, 4), round(count / float(totals[topic]), 6)]
        for topic, commonest in enumerate(_commonest(model, _WORDS_WRITTEN))
        for rank, (word, count) in enumerate(commonest, 1)
    )
    names = corpus.doc_names or [f"document {d + 1}" for d in range(corpus.n_docs)]
    mixes = (
        [
            spreadsheet_text(name),
            int(length),
            *((row + model.alpha) / (row + model.alpha).sum()).astype(float).round(6).tolist(),
        ]
        for name, length, row in zip(names, corpus.doc_lengths, model.doc_topic)
    )
    columns = ["document", "tokens", *(f"topic_{k}" for k in range(model.n_topics))]
    try:
        with tempfile.TemporaryDirectory(prefix=".parlab-", dir=folder) as temporary:
            _write_csv(Path(temporary, "topics.csv"), _HEADERS["topics.csv"].split(","), words)
            _write_csv(Path(temporary, "documents.csv"), columns, mixes)
            Path(temporary, _DIGESTS).write_text("\n".join(_digest(Path(temporary, name)) for name in _HEADERS))
            return _swap_in(Path(temporary), folder)
    except OSError as error:
        raise OSError(f"cannot write in {folder} ({error.strerror or error}). Its files are as they were") from None


def _swap_in(new: Path, folder: Path) -> list[Path]:
    """Move the results from `new` into `folder`, undoing every move if one fails: a spreadsheet may hold a file."""
    kept = {path: _unused_name(path) for path in _not_as_written(folder)}
    paths = [folder / name for name in [*_HEADERS, _DIGESTS]]
    moves = [(path, kept.get(path, new / f"earlier-{path.name}")) for path in paths if path.exists()]
    moves += [(new / path.name, path) for path in paths]
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
    return list(kept.values())


def _unused_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _commonest(model: lda.Model, n: int) -> list[list[tuple[str, float]]]:
    return [
        [(model.vocab[w], column[w].item()) for w in np.argsort(-column, kind="stable")[:n] if column[w] > 0]
        for column in model.word_topic.T
    ]


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with open(path, "w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to see UTF-8
        file.write(",".join(header) + "\r\n")
        # Quoted, since a spreadsheet set to split at semicolons would otherwise start a new cell inside a name.
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
