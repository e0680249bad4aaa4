"""What the notebook 13a_lab_mpi needs."""

from parlab.teaching.shared import kmeans

__all__ = ["kmeans"]
