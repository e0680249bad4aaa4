"""Run-time values, sets of active lanes, and per-thread variables.

A value is a NumPy scalar (the same in every lane), an array with one entry per active lane, or a tuple of values.
Values are never changed in place.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Value = Any
Lanes = np.ndarray  # the sorted numbers of the active threads within a batch
Positions = np.ndarray | slice  # some of a set of lanes, counted within that set

NO_LANES: Lanes = np.empty(0, np.int64)
IN_BOUNDS = np.int64(np.iinfo(np.int64).min)


class ArrayRef(NamedTuple):
    """The value of an array, counted in elements. Each part may differ between lanes."""

    region: Value  # its position in `Batch.regions`
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]
    bad_row: Value = IN_BOUNDS  # the index of a row taken out of bounds, which is a bug only once it is used

    @classmethod
    def of(cls, region: Value, offset: Value, shape: Sequence[int], strides: Sequence[int] | None = None) -> "ArrayRef":
        """Return a reference whose shape is the same in every lane. With no strides, it is in C order."""
        if strides is None:
            strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return cls(np.int64(region), offset, tuple(map(np.int64, shape)), tuple(map(np.int64, strides)))

    @property
    def size(self) -> Value:
        return math.prod(self.shape, start=np.int64(1))

    def transposed(self) -> "ArrayRef":
        return self._replace(shape=self.shape[::-1], strides=self.strides[::-1])


def ceil_div(a: Value, b: Value) -> Value:
    return -(-a // b)


def run_starts(keys: np.ndarray) -> np.ndarray:
    """Return whether each key starts a run of equal ones."""
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def distinct(keys: np.ndarray) -> np.ndarray:
    """Return what `np.unique` does, in a fraction of its time."""
    keys = np.sort(keys)
    return keys[run_starts(keys)]


def broadcast(value: Value, lanes: Lanes) -> np.ndarray:
    """Return a number as an array with one entry per lane."""
    return value if value.ndim else np.full(len(lanes), value)


def _like(model: tuple, parts: list[Value]) -> tuple:
    return ArrayRef(*parts) if isinstance(model, ArrayRef) else tuple(parts)


def gather(value: Value, positions: Positions) -> Value:
    """Return the value in some of its lanes."""
    if isinstance(value, tuple):
        return _like(value, [gather(part, positions) for part in value])
    return value[positions] if value.ndim else value


def scatter(old: Value, positions: np.ndarray, new: Value, size: int) -> Value:
    """Return `old` (None, or a value that the caller owns) with `new` at `positions`."""
    if isinstance(new, tuple):
        olds = old or [None] * len(new)
        return _like(new, [scatter(before, positions, after, size) for before, after in zip(olds, new)])
    if len(positions) == size:
        return new.copy() if new.ndim else new
    if old is None or not old.ndim:
        if not new.ndim and (old is None or old.tobytes() == new.tobytes()):
            return new
        old = np.full(size, 0 if old is None else old, new.dtype)
    old[positions] = new
    return old


def split(lanes: Lanes, test: Value) -> tuple[Lanes, Lanes]:
    """Return the lanes that pass and those that fail. An undivided set stays the same object."""
    passed = np.count_nonzero(test)
    if passed == test.size:
        return lanes, NO_LANES
    return (lanes[test], lanes[~test]) if passed else (NO_LANES, lanes)


def reconverge(before: Lanes, parts: list[Lanes]) -> Lanes:
    """Return the union of disjoint `parts` of `before`."""
    parts = [part for part in parts if len(part)]
    if len(parts) < 2:
        return parts[0] if parts else NO_LANES
    return before if sum(map(len, parts)) == len(before) else np.sort(np.concatenate(parts), kind="stable")


class Variable:
    """One variable of every thread. It scatters and gathers only when the set of active lanes changes."""

    __slots__ = ("dirty", "in_all_lanes", "lanes", "size", "value")

    def __init__(self, size: int, initial: Value = None) -> None:
        self.size, self.in_all_lanes, self.dirty = size, initial, False
        self.lanes: Lanes | None = None
        self.value: Value = None

    def read(self, lanes: Lanes) -> Value:
        if lanes is not self.lanes:
            self._write_back()
            self.lanes, self.value = lanes, gather(self.in_all_lanes, lanes)
        return self.value

    def write(self, lanes: Lanes, value: Value) -> None:
        if lanes is not self.lanes:
            self._write_back()
        self.lanes, self.value, self.dirty = lanes, value, True

    def _write_back(self) -> None:
        if self.dirty and self.lanes is not None:
            self.in_all_lanes = scatter(self.in_all_lanes, self.lanes, self.value, self.size)
            self.dirty = False
