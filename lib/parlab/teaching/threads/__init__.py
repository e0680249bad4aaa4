"""Run a learner's threads one at a time: to check them in a chosen order, or to model them on many cores."""

from parlab.teaching.threads.model import CoreModel, on_cores

__all__ = ["CoreModel", "on_cores"]
