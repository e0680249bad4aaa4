"""The Gibbs sampler's state from lessons 03 and 04, which this lesson scores and times."""

from parlab.teaching.shared.samplers import Chain

__all__ = ["Chain"]
