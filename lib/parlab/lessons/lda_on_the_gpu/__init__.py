"""What the notebook 09_lda_on_the_gpu needs."""

from parlab.lda.evaluate import log_likelihood
from parlab.lda.sampler import count_table

__all__ = ["count_table", "log_likelihood"]
