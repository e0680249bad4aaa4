"""Lesson 12's way into the samplers. Importing it compiles the sweep, so that ranks forked afterwards need not."""

import numpy as np

from parlab.corpus import Corpus
from parlab.lda import Model
from parlab.lda.cpu.serial import Serial
from parlab.lda.sampler import Settings, count_table
from parlab.lda.shards import shard_bounds


def serial_sampler(corpus: Corpus, n_topics: int, seed: int) -> Serial:
    """Return a sampler whose tokens have random topics. `run(1)` sweeps, and updates `word_topic` and `topic_total`."""
    return Serial(corpus, Settings(n_topics, alpha=0.1, beta=0.01, seed=seed))


def tables_by_worker(model: Model, corpus: Corpus) -> list[np.ndarray]:
    """Return the words x topics counts of each worker's own tokens."""
    assert model.workers and model.topics is not None
    shards = np.split(np.arange(corpus.n_tokens), shard_bounds(corpus, model.workers)[1:-1])
    return [count_table(corpus.word_ids[shard], model.topics[shard], *model.word_topic.shape) for shard in shards]


serial_sampler(Corpus([0], [1], ["word"]), n_topics=1, seed=0)
