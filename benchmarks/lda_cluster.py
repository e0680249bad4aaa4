"""AD-LDA on local MPI ranks against the serial sampler, on ten copies of `sotu`: 32 topics, 20 sweeps."""

import numpy as np

import common
from parlab import lda, machine
from parlab.corpus import Corpus, load

SWEEPS = 20


def main() -> None:
    common.parser(__doc__).parse_args()
    sotu = load("sotu")
    corpus = Corpus(np.tile(sotu.word_ids, 10), np.tile(sotu.doc_lengths, 10), sotu.vocab)
    serial = lda.fit(corpus, 32, "serial", sweeps=SWEEPS, progress=False)
    rows: list[common.Row] = [{"method": "serial", "ranks": 1, "sweep_seconds": serial.seconds / SWEEPS}]
    for ranks in sorted({min(2**i, machine.cores()) for i in range(1, machine.cores().bit_length() + 1)}):
        model = lda.fit(corpus, 32, "adlda", workers=ranks, cluster="mpi", sweeps=SWEEPS, progress=False)
        rows.append(
            {"method": "adlda", "ranks": ranks, "sweep_seconds": model.seconds / SWEEPS}
            | {name: float(np.mean(values)) / SWEEPS for name, values in model.details.items()}
            | {"speedup": serial.seconds / model.seconds}
        )
    sizes = {"n_tokens": corpus.n_tokens, "n_words": corpus.n_words, "n_topics": 32}
    common.report([row | sizes for row in rows])


if __name__ == "__main__":
    main()
