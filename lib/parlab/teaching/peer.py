"""tomotopy, the fastest CPU library for LDA that we know of, run with our settings and scored by our evaluator."""

import time
import warnings

import numpy as np
import tomotopy

from parlab.corpus import Corpus
from parlab.lda.evaluate import log_likelihood
from parlab.lda.sampler import count_table

SCHEMES = {"partition": tomotopy.ParallelScheme.PARTITION, "copy-merge": tomotopy.ParallelScheme.COPY_MERGE}


def run_tomotopy(
    corpus: Corpus, n_topics: int, workers: int, scheme: str = "partition", sweeps: int = 200, seed: int = 0
) -> tuple[float, float]:
    """Return the seconds that the sweeps took, set-up aside, and the log-likelihood per token after them."""
    model = tomotopy.LDAModel(k=n_topics, alpha=0.1, eta=0.01, seed=seed)
    model.optim_interval = 0  # keep alpha fixed, as we do
    for doc in range(corpus.n_docs):
        model.add_doc(corpus.words(doc))
    with warnings.catch_warnings(action="ignore"):  # that several workers are not reproducible
        model.train(0, workers=workers, parallel=SCHEMES[scheme])
        start = time.perf_counter()
        model.train(sweeps, workers=workers, parallel=SCHEMES[scheme])
        seconds = time.perf_counter() - start
    words, topics = (np.concatenate([getattr(doc, name) for doc in model.docs]) for name in ("words", "topics"))
    doc_topic = count_table(corpus.doc_ids, topics, corpus.n_docs, n_topics)
    return seconds, log_likelihood(doc_topic, count_table(words, topics, corpus.n_words, n_topics), 0.1, 0.01)
