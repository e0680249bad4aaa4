"""The helper library of From Gibbs to GPUs, a hands-on course in parallel computing."""

from parlab import machine as machine  # notes this process's CPUs before OpenMP can pin it to one
from parlab.teaching.checker import check, hint, yours_or

__all__ = ["check", "hint", "yours_or"]
