"""What the sets of launches share."""

import math

import numpy as np

from parlab.gpu import placeholder


class Launches(dict):
    """Launches by name. The part of a name before the slash is the job: its launches do the same work."""

    def add(self, name, kernel, blocks, threads, *args):
        """An argument that is costly to make may be given as a function that makes it."""
        self[name] = lambda: (kernel, blocks, threads, [arg() if callable(arg) else arg for arg in args])

    def cover(self, name, kernel, items, threads, *args):
        """Add a launch with a thread for each of the `items`, a number or a tuple like `threads`."""
        blocks = tuple(math.ceil(n / size) for n, size in zip(np.ravel(items), np.ravel(threads)))
        self.add(name, kernel, blocks, threads, *args)


def floats(*shape):
    return placeholder(shape)


def doubles(*shape):
    return placeholder(shape, np.float64)


def integers(*shape, below=1):
    return placeholder(shape, np.int32, np.random.default_rng(0).integers(below, size=65_521))


def random_indices(n, below):
    """Unlike `integers`, these do not repeat, which matters to a cache."""
    return lambda: np.random.default_rng(0).integers(below, size=n, dtype=np.int32)


def offsets(lengths):
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
