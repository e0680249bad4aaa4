"""The recordings of lessons/lda_on_the_gpu."""

from parlab.lessons.lda_on_the_gpu.experiments import LDA_GPU, _on_sotu
from recordings.store import Runs

RUNS: Runs = {LDA_GPU: _on_sotu}
