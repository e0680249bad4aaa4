"""`fit` on MPI: drive ranks that it starts on this machine, or be one rank of the caller's communicator."""

import zlib
from dataclasses import replace

from parlab import machine
from parlab._types import Communicator, Counts
from parlab.corpus import Corpus
from parlab.corpus.core import MAX_TOKENS
from parlab.lda import shards
from parlab.lda.cluster import ranks
from parlab.lda.cpu.sampler import check_tables_fit
from parlab.lda.sampler import Sampler, Settings
from parlab.mpi._launcher import refuse_a_lone_rank
from parlab.mpi.job import Job, rank_state


class OnRanks(Sampler):
    rank_class: type[ranks.Rank]

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        super().__init__(corpus, settings)
        self.job: Job | None = None
        if isinstance(settings.cluster, str):
            self.workers = settings.workers or self.default_ranks()
            parts = shards.cut(corpus, self.workers)
            check_tables_fit(corpus, settings, word_topic_copies=4 * len(parts))
            self.job = Job(len(parts), imports=[__name__, "scipy.linalg"])  # Numba loads that at its first call
            self.job.call(_start, self.rank_class, settings, each=[(part,) for part in parts])
            self.sweeps_per_call = max(1, min(20, 10**8 * len(parts) // (corpus.n_tokens * settings.n_topics)))
        else:
            refuse_a_lone_rank(comm := settings.cluster)
            self.workers = comm.size
            self.whole = _same_documents(comm, corpus, settings)
            if self.whole:
                parts = shards.cut(corpus, comm.size)
                corpus = parts[comm.rank] if comm.rank < len(parts) else corpus.subset(slice(0))
            self.rank = self.rank_class(comm, corpus, settings)

    def default_ranks(self) -> int:
        return machine.cores()

    def run(self, sweeps: int) -> None:
        if self.job:
            self.job.call(_run, sweeps)
        else:
            self.rank.run(sweeps)

    def state(self) -> tuple[Counts, Counts, Counts]:
        if self.job:
            states = self.job.call(_state)
            return *shards.join(state[:2] for state in states), states[0][2]
        topics, doc_topic, word_topic = self.rank.state()
        assert topics is not None
        if self.whole:
            topics, doc_topic = shards.join(self.rank.comm.allgather((topics, doc_topic)))
        return topics, doc_topic, word_topic

    def details(self) -> dict[str, object]:
        return self.job.call(_details)[0] if self.job else self.rank.details()

    def close(self) -> None:
        if self.job:
            self.job.close()


class AdLdaOnRanks(OnRanks):
    rank_class = ranks.AdLdaRank


class AdLdaOnGpuRanks(OnRanks):
    rank_class = ranks.AdLdaGpuRank

    def default_ranks(self) -> int:
        return 1  # local ranks would all share one card


class HdLdaOnRanks(OnRanks):
    rank_class = ranks.HdLdaRank


def _same_documents(comm: Communicator, corpus: Corpus, settings: Settings) -> bool:
    """Return whether every rank was given the whole corpus. All ranks raise together if their jobs don't match."""
    vocab = corpus.n_words, zlib.crc32("\0".join(corpus.vocab).encode(errors="replace"))
    documents = zlib.crc32(corpus.word_ids.data), zlib.crc32(corpus.doc_lengths.data)
    every = comm.allgather((vocab, replace(settings, cluster=None), documents, corpus.n_tokens))
    vocabs, arguments, contents, n_tokens = zip(*every)
    for what, values in ("vocabulary", vocabs), ("n_topics, alpha, beta, seed or merge_every", arguments):
        if unlike := [rank for rank, value in enumerate(values) if value != values[0]]:
            raise ValueError(f"rank {unlike[0]} has a different {what} from rank 0")
    if settings.workers not in (None, comm.size):
        raise ValueError(f"workers is {settings.workers}, but the communicator has {comm.size} ranks")
    whole = len(set(contents)) == 1
    if not 0 < (total := n_tokens[0] if whole else sum(n_tokens)) <= MAX_TOKENS:
        raise ValueError(f"the ranks hold {total:,} tokens in all, and must hold from 1 to {MAX_TOKENS:,}")
    return whole


def _start(comm: Communicator, rank_class: type[ranks.Rank], settings: Settings, corpus: Corpus) -> None:
    rank_state()["lda"] = rank_class(comm, corpus, settings)


def _run(comm: Communicator, sweeps: int) -> None:
    rank_state()["lda"].run(sweeps)


def _state(comm: Communicator) -> tuple[Counts, Counts, Counts | None]:
    topics, doc_topic, word_topic = rank_state()["lda"].state()
    return topics, doc_topic, word_topic if comm.rank == 0 else None


def _details(comm: Communicator) -> dict[str, object]:
    return rank_state()["lda"].details()
