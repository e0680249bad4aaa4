"""AD-LDA on ranks that have a core each, against the serial sampler."""

import numpy as np

from parlab import lda, machine
from parlab.corpus import Corpus, load
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment

N_TOPICS = 32


def copies_of_sotu(copies: int) -> Corpus:
    sotu = load("sotu")
    return Corpus(np.tile(sotu.word_ids, copies), np.tile(sotu.doc_lengths, copies), sotu.vocab)


def measure(corpus: Corpus, rank_counts: list[int], sweeps: int) -> list[Row]:
    """Return the seconds of one sweep: the serial sampler's, then AD-LDA's on each number of ranks."""
    serial = lda.fit(corpus, N_TOPICS, "serial", sweeps=sweeps, progress=False)
    rows: list[Row] = [{"method": "serial", "ranks": 1, "sweep_seconds": serial.seconds / sweeps}]
    for ranks in rank_counts:
        model = lda.fit(corpus, N_TOPICS, "adlda", workers=ranks, cluster="mpi", sweeps=sweeps, progress=False)
        rows.append(
            {"method": "adlda", "ranks": ranks, "sweep_seconds": model.seconds / sweeps}
            | {name: float(np.mean(model.details[name])) / sweeps for name in ("compute_seconds", "merge_seconds")}
            | {"speedup": serial.seconds / model.seconds}
        )
    return [row | {"n_tokens": corpus.n_tokens, "n_words": corpus.n_words, "n_topics": N_TOPICS} for row in rows]


def _on_every_core() -> list[Row]:
    return measure(copies_of_sotu(10), [2**power for power in range(1, machine.cores().bit_length())], sweeps=20)


LDA_CLUSTER = Experiment("lda_cluster", cores=4)
