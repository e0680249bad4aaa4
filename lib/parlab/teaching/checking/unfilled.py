"""Make an answer that reads `np.empty`'s memory wrong every time. Fresh memory often holds zeros, by luck."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

_BYTE = 0x5B  # repeated, it makes a huge integer of any width


def spoil_empty_arrays() -> None:
    """From now on in this process, which must be a rank, `np.empty` and `np.empty_like` give NaNs or huge integers."""
    if "numba" not in sys.modules:  # Numba compiles whichever `np.empty` it finds as it loads, and no other
        for name in "empty", "empty_like":
            setattr(np, name, _spoiling(getattr(np, name)))


def _spoiling(allocate: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(allocate)
    def spoilt(*arguments: object, **options: object) -> object:
        array = allocate(*arguments, **options)
        if isinstance(array, np.ndarray) and array.dtype.kind in "fciub":
            array.fill(np.nan if array.dtype.kind in "fc" else _huge(array.dtype))
        return array

    return spoilt


def _huge(dtype: np.dtype) -> int:
    return int.from_bytes([_BYTE] * dtype.itemsize)


def looks_unfilled(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(looks_unfilled, value))
    if not isinstance(value, np.ndarray | np.number | float):
        return False
    array = np.asarray(value)
    if array.dtype.kind in "iu" and array.itemsize >= 4:
        return bool((np.abs(array.astype(float)) > _huge(array.dtype) / 100).any())
    return array.dtype.kind in "fc" and bool(np.isnan(array).any())
