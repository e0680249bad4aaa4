"""The speed of the learner's kernels on a whole corpus: measured if there is a card, and otherwise modelled."""

from typing import Any, NamedTuple

import numpy as np

from parlab._types import Kernel
from parlab.corpus import Corpus
from parlab.gpu.timing import time_launch
from parlab.lda.partition import partition
from parlab.lda.sampler import count_table
from parlab.recorded import Label
from parlab.teaching.checker import solved

TOPICS = 32  # one for each lane
_SERIAL_TOKENS = 500  # a single warp takes the same time over every token, so a few tell its speed


class Speed(NamedTuple):
    tokens_per_second: float
    sweep_seconds: float
    label: Label


def speeds_of(
    corpus: Corpus, *, one_warp: Any = None, pcgs: Any = None, warp: Any = None, workers: int = 132
) -> dict[str, Speed]:
    """Return the speed of each of these kernels that `check` has found correct. PCGS has that many `workers`."""
    speeds = {}
    if solved(one_warp):
        first = np.arange(min(_SERIAL_TOKENS, corpus.n_tokens))
        speeds["one_warp"] = _speed(corpus, len(first), one_warp, 1, 32, *_state(corpus, first))
    if solved(pcgs):
        speeds["pcgs"] = _in_rounds(pcgs, corpus, workers)
    if solved(warp):
        draws, _, *state = _state(corpus, np.arange(corpus.n_tokens))
        speeds["warp"] = _speed(
            corpus, corpus.n_tokens, warp, (corpus.n_docs + 3) // 4, 128, corpus.doc_starts, draws, *state
        )
    return speeds


def _in_rounds(kernel: Kernel, corpus: Corpus, workers: int) -> Speed:
    """A round lasts as long as its largest cell. Time the round in which that cell is nearest to the average."""
    layout, p = partition(corpus, workers), np.arange(workers)
    largest = layout.cells[p, (p + p[:, None]) % workers].max(axis=1)
    typical = int(np.abs(largest - largest.mean()).argmin())
    cells = layout.doc_group[corpus.doc_ids].astype(np.int64) * workers + layout.word_group[corpus.word_ids]
    starts, copies = np.concatenate([[0], np.cumsum(layout.cells)]), np.zeros((workers, TOPICS), np.int32)
    state = _state(corpus, np.argsort(cells, kind="stable"))
    return _speed(corpus, corpus.n_tokens / workers, kernel, workers, 32, typical, starts, copies, *state)


def _state(corpus: Corpus, order: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the kernels' arguments from `draws` to `topic_total`, for these tokens with random topics."""
    rng, doc_ids, word_ids = np.random.default_rng(0), corpus.doc_ids[order], corpus.word_ids[order]
    topics = rng.integers(TOPICS, size=len(order), dtype=np.int32)
    doc_topic = count_table(doc_ids, topics, corpus.n_docs, TOPICS)
    word_topic = count_table(word_ids, topics, corpus.n_words, TOPICS)
    tables = doc_topic, word_topic, word_topic.sum(axis=0, dtype=np.int32)
    return rng.random(len(order), np.float32), doc_ids, word_ids, topics, *tables


def _speed(corpus: Corpus, tokens: float, *launch: Any) -> Speed:
    """Time a launch that redraws this many of the corpus's tokens."""
    time = time_launch(*launch)
    rate = tokens / time.seconds
    return Speed(rate, corpus.n_tokens / rate, time.label)
