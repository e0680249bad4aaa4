"""What the notebook 03_adlda needs."""

from parlab.teaching.shared import samplers

__all__ = ["samplers"]
