"""method="variational": EM as a map over documents and a reduce over their counts, wherever they run."""

import numpy as np

from parlab._types import DeviceArray
from parlab.corpus import Corpus
from parlab.lda.cpu.variational_map import Shard, Table, bound
from parlab.lda.sampler import Sampler, Settings, check_memory

# A document goes on from where the last iteration left it, which is why the objective cannot fall. Fitting it
# fully each time would commit it to the random first topics, so it gets only a few passes.
PASSES = 2


def normalise(word_topic: Table | DeviceArray, beta: float) -> Table | DeviceArray:
    """Return each topic's probabilities of the words, from a NumPy or CuPy table of expected counts."""
    smoothed = word_topic + beta
    smoothed /= smoothed.sum(axis=0)
    return smoothed


class Em(Sampler):
    """What does not depend on where the map runs: the starting state and the objective."""

    def __init__(self, corpus: Corpus, settings: Settings, word_topic_copies: int = 0) -> None:
        super().__init__(corpus, settings)
        rows = 2 * corpus.n_docs + (4 + word_topic_copies) * corpus.n_words
        check_memory(8 * rows * settings.n_topics, ", or fewer workers" if word_topic_copies > 1 else "")
        self.documents = Shard.of(corpus)
        self.doc_topic = np.repeat(corpus.doc_lengths[:, None] / settings.n_topics, settings.n_topics, axis=1)
        # Nearly even shares: identical topics would stay identical for ever.
        self.word_topic = self.rng.gamma(100, size=(corpus.n_words, settings.n_topics))
        frequency = np.bincount(corpus.word_ids, minlength=corpus.n_words)
        self.word_topic *= (frequency / self.word_topic.sum(axis=1))[:, None]

    def state(self) -> tuple[None, Table, Table]:
        return None, self.doc_topic.copy(), self.word_topic.copy()

    def details(self) -> dict[str, object]:
        _, doc_topic, word_topic = self.state()
        word_given_topic = normalise(word_topic, self.settings.beta)
        fit = bound(*self.documents, word_given_topic, doc_topic, self.settings.alpha)
        prior = self.settings.beta * np.log(word_given_topic).sum()
        return {"objective": float(fit + prior) / self.corpus.n_tokens}
