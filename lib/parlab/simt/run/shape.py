"""The shape of a launch: its grid of blocks, and the threads of a block."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import LaunchError
from .values import Value, ceil_div

Extent = int | tuple[int, ...]  # the blocks of a grid or the threads of a block, along one to three axes


def _dimensions(what: str, given: Extent, limits: tuple[int, int, int]) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, given if isinstance(given, tuple | list) else [given]))
    except TypeError:
        raise LaunchError(f"{what} must be a whole number or a tuple of them, not {given!r}") from None
    if not 1 <= len(sizes) <= 3 or not all(1 <= size <= limit for size, limit in zip(sizes, limits)):
        raise LaunchError(f"{what} must have 1 to 3 sizes, each from 1 up to {limits}, not {given!r}")
    return sizes + (1,) * (3 - len(sizes))


def coordinate(number: Value, sizes: tuple[int, ...], axis: int) -> Value:
    """Return the x, y or z of a thread or a block, given its number with x fastest."""
    return number // math.prod(sizes[:axis]) % sizes[axis]


def _index(number: int, sizes: tuple[int, ...]) -> str:
    x, y, z = (coordinate(number, sizes, axis) for axis in range(3))
    if sizes[2] > 1:
        return f"({x}, {y}, {z})"
    return f"({x}, {y})" if sizes[1] > 1 else str(x)


@dataclass(frozen=True)
class LaunchShape:
    grid: tuple[int, ...]
    block: tuple[int, ...]
    dynamic_shared_bytes: int

    @classmethod
    def checked(cls, blocks: Extent, threads: Extent, shared_bytes: int) -> "LaunchShape":
        grid = _dimensions("blocks", blocks, (2**31 - 1, 65535, 65535))
        block = _dimensions("threads per block", threads, (1024, 1024, 64))
        if math.prod(block) > 1024:
            raise LaunchError(f"a block holds at most 1,024 threads, not {math.prod(block):,}")
        if not isinstance(shared_bytes, int | np.integer) or shared_bytes < 0:
            raise LaunchError(f"shared_bytes must be a whole number of bytes, not {shared_bytes!r}")
        return cls(grid, block, int(shared_bytes))

    @cached_property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @cached_property
    def threads(self) -> int:
        """In one block."""
        return math.prod(self.block)

    @cached_property
    def warps(self) -> int:
        """In one block."""
        return ceil_div(self.threads, 32)

    def name(self, block: int, thread: int) -> str:
        return f"thread {_index(thread, self.block)} of block {_index(block, self.grid)}"
