"""`parlab topics`: fit a model to the user's text, print the topics and write them as CSV."""

import csv
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from parlab import lda
from parlab._quoting import printable, spreadsheet_text
from parlab.corpus import Corpus
from parlab.timing import format_seconds

_WORDS_PRINTED, _WORDS_WRITTEN = 10, 50
_HEADERS = {"topics.csv": "topic,rank,word,count,share", "documents.csv": "document,tokens,topic_0"}


def describe(model: lda.Model) -> list[str]:
    """Return the lines to print: what ran, then each topic's share of the tokens and its commonest words."""
    shares = model.topic_total / model.topic_total.sum()
    return [f"{model} in {format_seconds(model.seconds)}"] + [
        f"{topic:4} {shares[topic]:6.1%}  " + " ".join(printable(word) for word, _ in words)
        for topic, words in enumerate(_commonest(model, _WORDS_PRINTED))
    ]


def prepare(folder: Path) -> None:
    """Fail before the training, not after it, if the results cannot go in `folder`. Earlier results may be replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write in {folder}")
    for name, header in _HEADERS.items():
        if (folder / name).exists():
            with open(folder / name, encoding="utf-8-sig", errors="replace") as file:
                if file.read(len(header)) != header:
                    raise FileExistsError(f"{folder / name} exists and is not an earlier result. Choose another --out")


def write(folder: Path, corpus: Corpus, model: lda.Model) -> None:
    """Write both files, or else leave the earlier ones as they were."""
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
            _swap_in(Path(temporary), folder)
    except OSError as error:
        raise OSError(f"cannot write in {folder} ({error.strerror or error}). Its files are as they were") from None


def _swap_in(new: Path, folder: Path) -> None:
    """Move the results from `new` into `folder`, undoing every move if one fails: a spreadsheet may hold a file."""
    moves = [(folder / name, new / f"earlier-{name}") for name in _HEADERS if (folder / name).exists()]
    moves += [(new / name, folder / name) for name in _HEADERS]
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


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
