"""The kernels that lesson 07a times, and their full-size launches. The notebook defines the slow ones again."""

import math
from typing import Any

import numpy as np
from numba import float32

from parlab.gpu import cuda, placeholder

CENTRES, TILE = 16, 16
N, SIDE, KEYS = 2**25, 2000, 2**22


@cuda.jit
def axpy(a, x, y, out):
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        out[i] = a * x[i] + y[i]


@cuda.jit
def slow_density(x, centres, out):
    i = cuda.grid(1)
    if i < len(x):
        total = 0.0
        for k in range(CENTRES):
            gap = x[i] - centres[k]
            total += math.exp(-gap * gap / 2)
        out[i] = total / CENTRES


@cuda.jit
def single_density(x, centres, out):
    i = cuda.grid(1)
    if i < len(x):
        total = float32(0)
        for k in range(CENTRES):
            gap = x[i] - centres[k]
            total += math.exp(float32(-0.5) * gap * gap)
        out[i] = total * float32(1 / CENTRES)


@cuda.jit
def plain_product(a, b, out):
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = total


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


def axpy_launch(blocks: int, threads: int) -> tuple[Any, ...]:
    return blocks, threads, np.float32(2), placeholder(N), placeholder(N), placeholder(N)


def density_launch() -> tuple[Any, ...]:
    return N // 256, 256, placeholder(N), placeholder(CENTRES), placeholder(N)


def product_grid(rows: int, columns: int) -> tuple[tuple[int, int], tuple[int, int]]:
    return (math.ceil(columns / TILE), math.ceil(rows / TILE)), (TILE, TILE)


def product_launch(side: int = SIDE) -> tuple[Any, ...]:
    return *product_grid(side, side), *(placeholder((side, side)) for _ in range(3))


def search_launch(entries: int) -> tuple[Any, ...]:
    keys = np.random.default_rng(0).integers(entries, size=KEYS, dtype=np.int32)
    return KEYS // 256, 256, np.arange(entries, dtype=np.int32), keys, placeholder(KEYS, np.int32)
