"""Cutting a corpus by document, for workers that each hold only their own part."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from parlab._types import Counts
from parlab.corpus import Corpus
from parlab.lda.sampler import Settings


def shard_bounds(corpus: Corpus, workers: int) -> NDArray[np.int64]:
    """Return `workers + 1` token positions that cut between documents into nearly equal shards."""
    fair = np.arange(workers + 1) * corpus.n_tokens // workers
    return corpus.doc_starts[np.searchsorted(corpus.doc_starts, fair)]


def cut(corpus: Corpus, workers: int) -> list[Corpus]:
    """Return up to `workers` runs of documents with nearly equal numbers of tokens, none of them without a token."""
    inner = np.unique(shard_bounds(corpus, workers))[1:-1]
    edges = [0, *np.searchsorted(corpus.doc_starts, inner), corpus.n_docs]
    return [corpus.subset(slice(start, stop)) for start, stop in zip(edges, edges[1:])]


def for_worker(settings: Settings, worker: int) -> Settings:
    """Return the settings with a random stream of the worker's own."""
    seed = np.random.SeedSequence(settings.seed, spawn_key=[worker]).generate_state(1, np.uint64)[0]
    return replace(settings, seed=int(seed), cluster=None)


def join(parts: Iterable[tuple[Counts, Counts]]) -> tuple[Counts, Counts]:
    """Return the whole corpus's (topics, doc_topic) from each shard's."""
    topics, doc_topic = zip(*parts)
    return np.concatenate(topics), np.concatenate(doc_topic)
