"""What one MPI rank does in AD-LDA and HD-LDA. It holds its own documents, and every method is collective."""

import time
from abc import abstractmethod

import numpy as np

from parlab._types import Communicator, Counts, DeviceArray
from parlab.corpus import Corpus
from parlab.lda import shards
from parlab.lda.cpu import hdlda
from parlab.lda.cpu.sampler import check_tables_fit
from parlab.lda.cpu.serial import Serial
from parlab.lda.sampler import Sampler, Settings, count_table


class Rank(Sampler):
    def __init__(self, comm: Communicator, corpus: Corpus, settings: Settings) -> None:
        super().__init__(corpus, shards.for_worker(settings, comm.rank))
        self.comm, self.shared_seed = comm, settings.seed
        self.compute_seconds = self.merge_seconds = 0.0

    def total(self, array: np.ndarray) -> np.ndarray:
        result = np.empty_like(array)
        self.comm.Allreduce(array, result)
        return result

    @abstractmethod
    def sample(self) -> None:
        """Sweep this rank's documents once."""

    @abstractmethod
    def exchange(self) -> None:
        """Communicate, after a sweep."""

    def run(self, sweeps: int) -> None:
        for _ in range(sweeps):
            start = time.perf_counter()
            self.sample()
            middle = time.perf_counter()
            self.exchange()
            self.compute_seconds += middle - start
            self.merge_seconds += time.perf_counter() - middle

    def details(self) -> dict[str, object]:
        """Return each rank's seconds sampling, and merging or waiting for the others."""
        return {name: self.comm.allgather(getattr(self, name)) for name in ("compute_seconds", "merge_seconds")}


class AdLdaRank(Rank):
    """Runs a one-process sampler on its shard, and all-reduces the changes to the shared tables."""

    def __init__(self, comm: Communicator, corpus: Corpus, settings: Settings) -> None:
        super().__init__(comm, corpus, settings)
        self.local, self.tables = self.start()
        self.merged = [0 * table for table in self.tables]  # so the first merge adds up the random starts
        self.unmerged = 0
        self.merge()

    def start(self) -> tuple[Sampler, list[DeviceArray]]:
        """Return the local sampler and the tables of it that all ranks share."""
        local = Serial(self.corpus, self.settings)
        return local, [local.word_topic, local.topic_total]

    def merge(self) -> None:
        for table, merged in zip(self.tables, self.merged):
            merged += self.total(table - merged)
            table[...] = merged
        self.unmerged = 0

    def sample(self) -> None:
        self.local.run(1)

    def exchange(self) -> None:
        self.unmerged += 1
        if self.unmerged == self.settings.merge_every:
            self.merge()

    def state(self) -> tuple[Counts, Counts, Counts]:
        topics, doc_topic, word_topic = self.local.state()
        assert topics is not None
        if self.unmerged:  # report the true counts without letting the sampler see them
            word_topic = self.total(count_table(self.corpus.word_ids, topics, *word_topic.shape))
        return topics, doc_topic, word_topic


class AdLdaGpuRank(AdLdaRank):
    """Samples with the "warp" kernel. Its packed counts can be subtracted and summed just as they are."""

    def start(self) -> tuple[Sampler, list[DeviceArray]]:
        from parlab.lda.gpu.warp import Warp

        if 0 in self.comm.allgather(self.corpus.n_tokens):
            raise ValueError("with device='gpu', every rank's corpus needs at least one token")
        # All ranks must agree on which words get wide rows.
        frequency = super().total(np.bincount(self.corpus.word_ids, minlength=self.corpus.n_words))
        local = Warp(self.corpus, self.settings, frequency)
        return local, [local.cells, local.topic_total]

    def total(self, array: DeviceArray) -> DeviceArray:
        from parlab.gpu import to_host, xp

        summed = super().total(to_host(array))  # through main memory, so any MPI will do
        return summed if isinstance(array, np.ndarray) else xp.asarray(summed)


class HdLdaRank(Rank):
    def __init__(self, comm: Communicator, corpus: Corpus, settings: Settings) -> None:
        super().__init__(comm, corpus, settings)
        check_tables_fit(corpus, settings)
        self.worker = hdlda.Worker(corpus, self.settings)
        self.hierarchy = hdlda.Hierarchy(self.total(self.worker.word_topic), comm.size, self.shared_seed)

    def sample(self) -> None:
        self.auxiliary = self.worker.sweep(self.hierarchy.prior)

    def exchange(self) -> None:
        tables, log_t = self.total(self.auxiliary[0]), self.total(self.auxiliary[1])
        if self.comm.rank == 0:  # one rank draws, since unlike machines need not draw alike from one seed
            self.hierarchy.redraw(tables, log_t)
        self.comm.Bcast(self.hierarchy.prior)

    def state(self) -> tuple[Counts, Counts, Counts]:
        return self.worker.topics.copy(), self.worker.doc_topic.copy(), self.total(self.worker.word_topic)

    def details(self) -> dict[str, object]:
        learnt = {"alpha": self.comm.allgather(self.worker.alpha), "strength": self.hierarchy.prior.sum(axis=0)}
        return super().details() | learnt
