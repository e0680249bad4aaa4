"""What the CPU samplers share: the check on a job's size, and the starting state in main memory."""

from collections.abc import Callable
from types import FunctionType

import numba
import numpy as np

from parlab._types import Counts
from parlab.corpus import Corpus
from parlab.lda.sampler import Sampler, Settings, check_memory, count_table


class CpuSampler(Sampler):
    """Starts from random topics, with their three count tables in main memory."""

    def __init__(self, corpus: Corpus, settings: Settings, word_topic_copies: int = 0) -> None:
        super().__init__(corpus, settings)
        check_tables_fit(corpus, settings, word_topic_copies)
        self.topics, self.doc_topic, self.word_topic, self.topic_total = random_start(corpus, settings, self.rng)
        self.priors = np.float32(settings.alpha), np.float32(settings.beta)

    def state(self) -> tuple[Counts, Counts, Counts]:
        return self.topics.copy(), self.doc_topic.copy(), self.word_topic.copy()


def random_start(corpus: Corpus, settings: Settings, rng: np.random.Generator) -> tuple[Counts, Counts, Counts, Counts]:
    """Return (topics, doc_topic, word_topic, topic_total), with a random topic for each token."""
    topics = rng.integers(settings.n_topics, size=corpus.n_tokens, dtype=np.int32)
    doc_topic = count_table(corpus.doc_ids, topics, corpus.n_docs, settings.n_topics)
    word_topic = count_table(corpus.word_ids, topics, corpus.n_words, settings.n_topics)
    return topics, doc_topic, word_topic, word_topic.sum(axis=0, dtype=np.int32)


def check_tables_fit(corpus: Corpus, settings: Settings, word_topic_copies: int = 0) -> None:
    """Raise if the count tables cannot fit in this machine."""
    # Twice over, because the model that `fit` returns is a copy.
    rows = 2 * (corpus.n_docs + corpus.n_words) + word_topic_copies * corpus.n_words
    advice = ', or fewer workers, or method="pcgs", which copies nothing' if word_topic_copies else ""
    check_memory(4 * rows * settings.n_topics, advice)


def compile_for(function: numba.core.dispatcher.Dispatcher, *arguments: object) -> None:
    """Compile a Numba function for these arguments without running it."""
    function.compile(tuple(numba.typeof(argument) for argument in arguments))


class ParallelLoop:
    """A function with a `prange` loop. For one thread it is compiled as a plain loop, in a third of the time."""

    def __init__(self, function: Callable[..., None]) -> None:
        twin = FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ += "_plain"  # Numba's cache goes by the name, and takes no notice of `parallel`
        self._plain = numba.njit(twin, cache=True, nogil=True)
        self._parallel = numba.njit(function, cache=True, nogil=True, parallel=True)

    def compiled(self, n_threads: int, *arguments: object) -> Callable[..., None]:
        """Return the version for this many threads, compiled for these arguments."""
        version = self._parallel if n_threads > 1 else self._plain
        compile_for(version, *arguments)
        return version
