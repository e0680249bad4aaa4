"""The kernels that lesson 07a's figures model, and the lesson's full-size launches."""

from typing import NamedTuple

import numpy as np
from numba import float32

from parlab._types import Extent, Kernel
from parlab.gpu import cuda, estimate, placeholder
from parlab.gpu.model.estimate import Estimate
from parlab.simt import ceil_div

CENTRES, TILE = 16, 16
N, SIDE, KEYS = 2**25, 2000, 2**22


@cuda.jit
def axpy(a, x, y, out):
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        out[i] = a * x[i] + y[i]


@cuda.jit
def product_in_tiles(a, b, out):
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for first in range(0, a.shape[1], TILE):
        a_tile[y, x] = a[row, first + x] if row < a.shape[0] and first + x < a.shape[1] else float32(0)
        b_tile[y, x] = b[first + y, column] if first + y < b.shape[0] and column < b.shape[1] else float32(0)
        cuda.syncthreads()
        for k in range(TILE):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()
    if row < out.shape[0] and column < out.shape[1]:
        out[row, column] = total


@cuda.jit
def binary_search(table, keys, out):
    i = cuda.grid(1)
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle
    out[i] = low


class FullSize(NamedTuple):
    """A launch that is too large to simulate."""

    blocks: Extent
    threads: Extent
    arguments: list[object]

    def estimate(self, kernel: Kernel) -> Estimate:
        return estimate(kernel, self.blocks, self.threads, *self.arguments)


def axpy_launch(blocks: int, threads: int) -> FullSize:
    return FullSize(blocks, threads, [np.float32(2), placeholder(N), placeholder(N), placeholder(N)])


def product_grid(rows: int, columns: int) -> tuple[Extent, Extent]:
    return (ceil_div(columns, TILE), ceil_div(rows, TILE)), (TILE, TILE)


def search_launch(entries: int) -> FullSize:
    keys = np.random.default_rng(0).integers(entries, size=KEYS, dtype=np.int32)
    return FullSize(KEYS // 256, 256, [np.arange(entries, dtype=np.int32), keys, placeholder(KEYS, np.int32)])


DENSITY_LAUNCH = FullSize(N // 256, 256, [placeholder(N), placeholder(CENTRES), placeholder(N)])
PRODUCT_LAUNCH = FullSize(*product_grid(SIDE, SIDE), [placeholder((SIDE, SIDE)) for _ in range(3)])
