"""The figure of lab 09a."""

from parlab.lessons.lab_gpu.race import TIERS
from parlab.teaching.style import Picture


def attempts() -> Picture:
    return TIERS.attempts("kmeans_on_gpu")
