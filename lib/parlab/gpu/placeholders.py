"""Stand-ins for arrays that are too large to allocate only to ask how long a launch would take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from parlab._validate import whole_number

_RANDOM_VALUES = 65_521  # a prime, so that the rows of a matrix differ


@dataclass(frozen=True, eq=False)
class Placeholder:
    """A C-ordered array that holds `values`, repeated end to end."""

    shape: tuple[int, ...]
    values: np.ndarray

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def allocate(self, xp: Any = np) -> Any:
        """Return the array itself, made by NumPy or CuPy."""
        return xp.resize(xp.asarray(self.values), self.shape)

    def __repr__(self) -> str:
        return f"<placeholder for an array of {self.dtype}, shape {self.shape}>"


def placeholder(shape: int | tuple[int, ...], dtype: Any = np.float32, values: Any = None) -> Placeholder:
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
