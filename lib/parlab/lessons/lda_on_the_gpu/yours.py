"""The speed of the learner's kernels on a whole corpus: measured if there is a card, and otherwise modelled."""

from typing import NamedTuple

import numpy as np

from parlab._types import Kernel
from parlab.corpus import Corpus
from parlab.gpu.timing import LaunchTime, time_launch
from parlab.lda.partition import partition
from parlab.lda.sampler import count_table
from parlab.recorded import Label
from parlab.simt import ceil_div
from parlab.teaching.checker import solved

TOPICS = 32  # one for each lane
_SERIAL_TOKENS = 500  # a single warp takes the same time over every token, so a few tell its speed


class Speed(NamedTuple):
    tokens_per_second: float
    sweep_seconds: float
    label: Label


def speeds_of(
    corpus: Corpus,
    *,
    one_warp: Kernel | None = None,
    pcgs: Kernel | None = None,
    warp: Kernel | None = None,
    workers: int = 132,
) -> dict[str, Speed]:
    """Return the speed of each of these kernels that `check` has found correct. PCGS has that many `workers`."""
    speeds = {}
    if one_warp and solved(one_warp):
        first = np.arange(min(_SERIAL_TOKENS, corpus.n_tokens))
        speeds["one_warp"] = _speed(corpus, len(first), time_launch(one_warp, 1, 32, *_state(corpus, first)))
    if pcgs and solved(pcgs):
        speeds["pcgs"] = _speed(corpus, corpus.n_tokens / workers, _typical_round(pcgs, corpus, workers))
    if warp and solved(warp):
        draws, _, *state = _state(corpus, np.arange(corpus.n_tokens))
        time = time_launch(warp, ceil_div(corpus.n_docs, 4), 128, corpus.doc_starts, draws, *state)
        speeds["warp"] = _speed(corpus, corpus.n_tokens, time)
    return speeds


def _typical_round(kernel: Kernel, corpus: Corpus, workers: int) -> LaunchTime:
    """A round lasts as long as its largest cell. Time the round in which that cell is nearest to the average."""
    layout = partition(corpus, workers)
    largest = layout.rounds.max(axis=1)
    r = int(np.abs(largest - largest.mean()).argmin())
    doc_group, word_group = layout.doc_group[corpus.doc_ids], layout.word_group[corpus.word_ids]
    tokens = np.flatnonzero(word_group == (doc_group + r) % workers)  # the other rounds' cells can stay empty
    cells = doc_group[tokens] * workers + word_group[tokens]
    starts = np.concatenate([[0], np.cumsum(np.bincount(cells, minlength=workers**2))])
    state = _state(corpus, tokens[np.argsort(cells, kind="stable")])
    return time_launch(kernel, workers, 32, r, starts, np.zeros((workers, TOPICS), np.int32), *state)


def _state(corpus: Corpus, order: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the kernels' arguments from `draws` to `topic_total`, for these tokens with random topics."""
    rng, doc_ids, word_ids = np.random.default_rng(0), corpus.doc_ids[order], corpus.word_ids[order]
    topics = rng.integers(TOPICS, size=len(order), dtype=np.int32)
    doc_topic = count_table(doc_ids, topics, corpus.n_docs, TOPICS)
    word_topic = count_table(word_ids, topics, corpus.n_words, TOPICS)
    tables = doc_topic, word_topic, word_topic.sum(axis=0, dtype=np.int32)
    return rng.random(len(order), np.float32), doc_ids, word_ids, topics, *tables


def _speed(corpus: Corpus, tokens: float, time: LaunchTime) -> Speed:
    """Return the speed of a launch that redraws this many of the corpus's tokens."""
    rate = tokens / time.seconds
    return Speed(rate, corpus.n_tokens / rate, time.label)
