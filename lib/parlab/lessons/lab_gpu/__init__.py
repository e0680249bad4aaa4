"""What the notebook 09a_lab_gpu needs."""

from parlab.teaching.shared import kmeans

__all__ = ["kmeans"]
