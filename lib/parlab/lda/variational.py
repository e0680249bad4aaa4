"""method="variational": EM as a map over documents and a reduce over their counts, on threads or on the GPU."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from parlab import machine
from parlab.corpus import Corpus
from parlab.lda.cpu.variational_map import Shard, Table, bound, map_documents
from parlab.lda.sampler import Sampler, Settings, compile_for

# A document goes on from where the last iteration left it, which is why the objective cannot fall. Fitting it
# fully each time would commit it to the random first topics, so it gets only a few passes.
PASSES = 2


def normalise(word_topic: Any, beta: float) -> Any:
    """Return each topic's probabilities of the words, from a NumPy or CuPy table of expected counts."""
    smoothed = word_topic + beta
    smoothed /= smoothed.sum(axis=0)
    return smoothed


class Em(Sampler):
    """What does not depend on where the map runs: the starting state and the objective."""

    def __init__(self, corpus: Corpus, settings: Settings, word_topic_copies: int = 0) -> None:
        super().__init__(corpus, settings)
        rows = 2 * corpus.n_docs + (4 + word_topic_copies) * corpus.n_words
        needed, limit = 8 * rows * settings.n_topics, machine.memory()
        if limit is not None and needed > limit:
            raise MemoryError(
                f"the tables need {needed / 1e9:,.1f} GB and this machine has {limit / 1e9:,.1f} GB: "
                f"use a smaller n_topics{', or fewer workers' if word_topic_copies > 1 else ''}"
            )
        self.documents = Shard.of(corpus)
        self.doc_topic = np.repeat(corpus.doc_lengths[:, None] / settings.n_topics, settings.n_topics, axis=1)
        # Nearly even shares: identical topics would stay identical for ever.
        self.word_topic = self.rng.gamma(100, size=(corpus.n_words, settings.n_topics))
        frequency = np.bincount(corpus.word_ids, minlength=corpus.n_words)
        self.word_topic *= (frequency / self.word_topic.sum(axis=1))[:, None]

    def state(self) -> tuple[None, Table, Table]:
        return None, self.doc_topic.copy(), self.word_topic.copy()

    def details(self) -> dict[str, Any]:
        _, doc_topic, word_topic = self.state()
        word_given_topic = normalise(word_topic, self.settings.beta)
        fit = bound(*self.documents, word_given_topic, doc_topic, self.settings.alpha)
        prior = self.settings.beta * np.log(word_given_topic).sum()
        return {"objective": float(fit + prior) / self.corpus.n_tokens}


class Variational(Em):
    """A map task for each worker, on threads."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        assert settings.workers is not None
        self.n_threads = min(settings.workers, machine.cores())
        super().__init__(corpus, settings, word_topic_copies=self.n_threads)
        self.shards = [
            (self.documents.part(docs), self.doc_topic[docs]) for docs in self.documents.cut(settings.workers)
        ]
        self.pool = ThreadPoolExecutor(self.n_threads)
        tables = self.word_topic, self.doc_topic, self.word_topic
        compile_for(map_documents, *self.documents, *tables, settings.alpha, PASSES)

    def run(self, sweeps: int) -> None:
        for _ in range(sweeps):
            self.word_given_topic = normalise(self.word_topic, self.settings.beta)
            self.word_topic.fill(0)
            # A batch at a time bounds the memory, and adding in order makes the sum the same on any number of cores.
            for first in range(0, len(self.shards), self.n_threads):
                for counts in self.pool.map(self._map, self.shards[first : first + self.n_threads]):
                    self.word_topic += counts

    def _map(self, task: tuple[Shard, Table]) -> Table:
        shard, doc_topic = task
        counts = np.zeros_like(self.word_topic)
        map_documents(*shard, self.word_given_topic, doc_topic, counts, self.settings.alpha, PASSES)
        return counts

    def close(self) -> None:
        self.pool.shutdown()


class VariationalOnGpu(Em):
    """One launch maps every document, and its atomic additions are the reduce. The tables stay on the card."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        # Here, so that a CPU run of this module loads no CUDA.
        from parlab import gpu
        from parlab.gpu._runtime import kernel_argument
        from parlab.lda.gpu.sampler import check_card_memory, check_simulator_limit
        from parlab.lda.gpu.variational_kernel import THREADS, map_kernel

        check_simulator_limit(corpus)
        super().__init__(corpus, settings)
        needed = sum(array.nbytes for array in self.documents) + self.doc_topic.nbytes + 3 * self.word_topic.nbytes
        check_card_memory(needed)
        self.gpu = gpu
        self.sweeps_per_call = max(1, min(50, 10**9 // (corpus.n_tokens * settings.n_topics))) if gpu.on_gpu else 1
        self.doc_topic, self.word_topic = gpu.xp.asarray(self.doc_topic), gpu.xp.asarray(self.word_topic)
        self.word_given_topic = normalise(self.word_topic, settings.beta)
        arrays = *map(gpu.xp.asarray, self.documents), self.word_given_topic, self.doc_topic, self.word_topic
        self.arguments = *map(kernel_argument, arrays), settings.alpha
        kernel = map_kernel(settings.n_topics)
        kernel[1, THREADS](*self.arguments, 0)  # no passes: only compiles
        self.launch = kernel[corpus.n_docs, THREADS]
        self._begin_iteration(gpu.xp.copy(self.word_topic))  # CuPy compiles on first use too
        gpu.cuda.synchronize()

    def run(self, sweeps: int) -> None:
        for _ in range(sweeps):
            self._begin_iteration(self.word_topic)
            self.launch(*self.arguments, PASSES)
        self.gpu.cuda.synchronize()

    def _begin_iteration(self, word_topic: Any) -> None:
        self.word_given_topic[...] = normalise(word_topic, self.settings.beta)
        word_topic.fill(0)

    def state(self) -> tuple[None, Table, Table]:
        return None, self.gpu.to_host(self.doc_topic).copy(), self.gpu.to_host(self.word_topic).copy()
