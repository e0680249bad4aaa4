"""The kernels that lesson 06's experiment times. A test holds them to the cost of the notebook's own."""

from functools import cache

import numpy as np

from parlab._types import Kernel
from parlab.gpu import cuda

RATE = np.float32(0.001)


@cuda.jit(device=True)
def grow(value, steps):
    for _ in range(steps):
        value += RATE * value
    return value


@cuda.jit(device=True)
def shrink(value, steps):
    for _ in range(steps):
        value -= RATE * value
    return value


@cuda.jit
def one_path_per_warp(x, out, steps):
    t = cuda.grid(1)
    warp, lane = t // 32, t % 32
    i = 64 * (warp // 2) + 2 * lane + warp % 2
    if i < x.size:
        if i % 2 == 0:
            out[i] = grow(x[i], steps)
        else:
            out[i] = shrink(x[i], steps)


@cuda.jit
def many_reads(x, out, stride, rounds):
    table = cuda.shared.array(2048, np.float32)
    t = cuda.threadIdx.x
    table[t] = x[t]
    table[t + 1024] = x[t + 1024]
    cuda.syncthreads()
    total = np.float32(0)
    for shift in range(rounds):
        start = (t * stride + 32 * shift) & 1023  # a fixed address would be read once, before the loop
        for k in range(32):
            total += table[start + k]
    out[cuda.grid(1)] = total


@cache
def padded_products(padding: int) -> Kernel:
    """Return the lesson's dot-product kernel with `padding` unused columns in its tile."""
    width = 32 + padding

    @cuda.jit
    def products(rows, out):
        tile = cuda.shared.array((32, width), np.float32)
        lane, warp, block = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.x
        tile[warp, lane] = rows[block, warp, lane]
        cuda.syncthreads()
        total = np.float32(0)
        for k in range(rows.shape[2]):
            total += tile[warp, k] * tile[lane, k]
        out[block, warp, lane] = total

    return products


@cuda.jit
def products_swizzled(rows, out):
    tile = cuda.shared.array((32, 32), np.float32)
    lane, warp, block = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.x
    tile[warp, (lane + warp) % 32] = rows[block, warp, lane]
    cuda.syncthreads()
    total = np.float32(0)
    for k in range(rows.shape[2]):
        total += tile[warp, (k + warp) % 32] * tile[lane, (k + lane) % 32]
    out[block, warp, lane] = total
