"""Collapsed Gibbs sampling on one core: the exact sampler that the others approximate."""

import numpy as np

from parlab.corpus import Corpus
from parlab.lda.cpu.sampler import CpuSampler, compile_for
from parlab.lda.cpu.sweep import sweep_tokens
from parlab.lda.sampler import Settings, next_key


class Serial(CpuSampler):
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        super().__init__(corpus, settings)
        tokens = 0, corpus.n_tokens, corpus.doc_ids, corpus.word_ids, self.topics
        self.arguments = *tokens, self.doc_topic, self.word_topic, self.topic_total, *self.priors
        compile_for(sweep_tokens, *self.arguments, np.uint64(0))

    def run(self, sweeps: int) -> None:
        for _ in range(sweeps):
            sweep_tokens(*self.arguments, next_key(self.rng))
