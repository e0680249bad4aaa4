"""A fitted topic model: two tables of counts, and what can be read from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parlab._types import Counts
from parlab._validate import whole_number
from parlab.corpus import Corpus
from parlab.lda import evaluate


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Model:
    """The state of a sampler after `sweeps` sweeps. `lda.fit` makes these."""

    doc_topic: np.ndarray  # documents x topics
    word_topic: np.ndarray  # words x topics
    topics: Counts | None  # the topic of each token, in the corpus's order; None for "variational"
    vocab: list[str]
    alpha: float
    beta: float
    method: str
    device: str
    workers: int | None  # None where the method has no such setting
    sweeps: int
    seconds: float  # spent in the sweeps: not compiling, setting up or in callbacks
    details: dict[str, Any]  # figures that only some methods have

    @property
    def n_topics(self) -> int:
        return self.word_topic.shape[1]

    @property
    def topic_total(self) -> np.ndarray:
        return self.word_topic.sum(axis=0)

    def __repr__(self) -> str:
        return f"Model({self.n_topics} topics, {self.sweeps} sweeps of {self.method!r} on the {self.device.upper()})"

    def top_words(self, n: int = 10) -> list[list[str]]:
        """Return each topic's `n` commonest words, commonest first."""
        order = np.argsort(-self.word_topic, axis=0, kind="stable")[: whole_number("n", n, 1)]
        return [[self.vocab[word] for word in column] for column in order.T]

    def log_likelihood(self) -> float:
        """Return log p(words, topics) per token. Higher is better."""
        return evaluate.log_likelihood(self.doc_topic, self.word_topic, self.alpha, self.beta)

    def perplexity(self, held_out: Corpus, *, seed: int = 0) -> float:
        """Return how surprised the model is by unseen documents. Lower is better; see `lda.perplexity`."""
        return evaluate.perplexity([self], held_out, seed=seed)
