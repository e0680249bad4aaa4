"""The figure of lab 13a."""

from parlab.lessons.lab_mpi.race import TIERS
from parlab.teaching.style import Picture


def attempts() -> Picture:
    return TIERS.attempts("kmeans_on_ranks")
