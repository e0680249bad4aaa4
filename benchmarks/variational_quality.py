"""Held-out perplexity of variational EM against scikit-learn's batch LDA, both scored by `lda.perplexity`.

Takes a UCI bag-of-words file such as docword.kos.txt.gz. An eighth of the documents is held out; 16 topics,
alpha 0.1, beta 0.01, and the same number of iterations for both.
"""

import time
from dataclasses import replace
from pathlib import Path

from sklearn.decomposition import LatentDirichletAllocation

import common
from parlab import lda
from parlab.corpus import load


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--iterations", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    corpus = load(options.file)
    training, held_out = corpus.split(round(corpus.n_docs * 430 / 3430))
    rows = []
    for seed in range(options.seeds):
        ours = lda.fit(training, 16, "variational", workers=1, sweeps=options.iterations, seed=seed, progress=False)
        priors = {"doc_topic_prior": ours.alpha, "topic_word_prior": ours.beta}
        peer = LatentDirichletAllocation(16, **priors, max_iter=options.iterations, random_state=seed)
        start = time.perf_counter()
        peer.fit(training.to_counts())
        seconds = time.perf_counter() - start
        # Its table is the expected counts plus beta, and the evaluator reads nothing else that was fitted.
        theirs = replace(ours, word_topic=peer.components_.T - ours.beta).perplexity(held_out)
        score = ours.perplexity(held_out)
        rows.append(
            {"corpus": options.file.name, "seed": seed, "iterations": options.iterations, "perplexity": score}
            | {"scikit_learn": theirs, "percent_above": 100 * (score / theirs - 1)}
            | {"seconds": ours.seconds, "scikit_learn_seconds": seconds}
        )
    common.report(rows)


if __name__ == "__main__":
    main()
