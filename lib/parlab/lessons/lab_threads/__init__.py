"""What the notebook 04b_lab_threads needs."""

from parlab.teaching.shared import kmeans

__all__ = ["kmeans"]
