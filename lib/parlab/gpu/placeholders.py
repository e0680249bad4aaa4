"""Stand-ins for arrays that are too large to allocate only to ask how long a launch would take."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from parlab._validate import whole_number
from parlab.simt.datatypes import RNG_STATE
from parlab.simt.run.placeholders import Placeholder

__all__ = ["Placeholder", "placeholder"]

_RANDOM_VALUES = 65_521  # a prime, so that the rows of a matrix differ


def placeholder(
    shape: int | tuple[int, ...], dtype: DTypeLike = np.float32, values: ArrayLike | None = None
) -> Placeholder:
    """Return a stand-in for an array of any size, which `estimate` and `time_launch` accept. It takes no memory.

    It holds `values`, a number or a small array repeated end to end. Without them it holds random numbers
    from 0 to 1, integer zeros or random states, and `estimate` asks for `values` if those would decide the time.
    """
    sizes = tuple(whole_number("a size", size, 1) for size in (shape if isinstance(shape, tuple | list) else [shape]))
    rng = np.random.default_rng(0)
    if values is None and np.dtype(dtype).descr == RNG_STATE.descr:
        values = rng.integers(2**64, size=2 * _RANDOM_VALUES, dtype=np.uint64).view(dtype)
    if values is None:
        made_up = rng.random(_RANDOM_VALUES) if np.dtype(dtype).kind == "f" else np.zeros(1)
        return Placeholder(sizes, made_up.astype(dtype), made_up=True)
    values = np.array(values, dtype).ravel()
    if not values.size:
        raise ValueError("a placeholder needs at least one value to repeat")
    return Placeholder(sizes, values)
