"""What the notebook 04_pcgs needs."""

from parlab.teaching.shared import samplers

__all__ = ["samplers"]
