"""Stand-ins for arrays that are too large to allocate only to ask how long a launch would take."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from parlab._validate import whole_number
from parlab.simt.run.placeholders import Placeholder

__all__ = ["Placeholder", "placeholder"]

_RANDOM_VALUES = 65_521  # a prime, so that the rows of a matrix differ


def placeholder(
    shape: int | tuple[int, ...], dtype: DTypeLike = np.float32, values: ArrayLike | None = None
) -> Placeholder:
    """Return a stand-in for an array of any size, which `estimate` and `time_launch` accept. It takes no memory.

    It holds `values`, a number or a small array repeated end to end. Without them it holds random numbers
    from 0 to 1, which are all 0 if `dtype` is an integer type.
    """
    sizes = tuple(whole_number("a size", size, 1) for size in (shape if isinstance(shape, tuple | list) else [shape]))
    if values is None:
        values = np.random.default_rng(0).random(_RANDOM_VALUES)
    values = np.array(values, dtype).ravel()
    if not values.size:
        raise ValueError("a placeholder needs at least one value to repeat")
    return Placeholder(sizes, values)
