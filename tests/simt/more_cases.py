"""Correct kernels of many kinds, each with what it should compute. tests/compare_counters.py runs them on a GPU.

Every kernel reads `x` and writes `out`. Inputs are small whole numbers, so that sums are exact in any order.
"""

import math

import numpy as np
from numba import float32, float64, int32, uint32, uint64

from parlab.gpu import cuda

CASES = {}
SHARED_BYTES = {"dynamic_reverse": 4 * 96}
FULL = 0xFFFFFFFF
WEIGHTS = (1, 4, 6, 4, 1)


def case(blocks, threads, shape, expected, dtype=np.float32, out=None):
    def register(function):
        CASES[function.__name__] = cuda.jit(function), blocks, threads, shape, expected, dtype, out or dtype
        return CASES[function.__name__][0]

    return register


def arguments(name):
    shape, expected, dtype, out = CASES[name][3:]
    x = (np.arange(np.prod(shape)) * 7919 % 251).astype(dtype).reshape(shape)
    return x, np.zeros(np.shape(expected(x)), out)


@case(3, 50, 130, lambda x: x * x + x)
def square_partial_warps(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = x[i] * x[i] + x[i]


@case(2, 64, 1000, lambda x: x + 1, np.uint8, np.int16)
def grid_stride_bytes(x, out):
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        out[i] = x[i] + 1


@case((3, 2), (8, 12), (20, 21), lambda x: x.T)
def transpose_naive(x, out):
    column, row = cuda.grid(2)
    if row < x.shape[0] and column < x.shape[1]:
        out[column, row] = x[row, column]


@case((2, 1, 2), (5, 3, 3), (6, 3, 10), lambda x: x[::-1] * 2, np.float64)
def flip_3d(x, out):
    i, j, k = cuda.grid(3)
    out[k, j, i] = 2 * x[-1 - k, j, i]


@case(2, 64, 132, lambda x: np.correlate(x, WEIGHTS))
def stencil_constant_weights(x, out):
    i = cuda.grid(1)
    total = float32(0)
    for k, weight in enumerate(WEIGHTS):
        total += weight * x[i + k]
    out[i] = total


@case(2, 64, 130, lambda x: x[:-2] + x[1:-1] + x[2:])
def stencil_halo(x, out):
    s = cuda.shared.array(66, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    s[t] = x[i]
    if t < 2:
        s[t + 64] = x[i + 64]
    cuda.syncthreads()
    out[i] = s[t] + s[t + 1] + s[t + 2]


@case((2, 2), (16, 16), (32, 32), lambda x: x @ x)
def matmul_tiled(x, out):
    a = cuda.shared.array((16, 16), float32)
    b = cuda.shared.array((16, 16), float32)
    column, row = cuda.grid(2)
    i, j = cuda.threadIdx.y, cuda.threadIdx.x
    total = float32(0)
    for start in range(0, x.shape[1], 16):
        a[i, j] = x[row, start + j]
        b[i, j] = x[start + i, column]
        cuda.syncthreads()
        for k in range(16):
            total += a[i, k] * b[k, j]
        cuda.syncthreads()
    out[row, column] = total


@case(2, 128, 256, lambda x: x.reshape(2, -1).cumsum(axis=1).ravel(), np.int32)
def scan_block(x, out):
    s = cuda.shared.array(128, int32)
    t = cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    step = 1
    while step < cuda.blockDim.x:
        cuda.syncthreads()
        left = s[t - step] if t >= step else 0
        cuda.syncthreads()
        s[t] += left
        step *= 2
    cuda.syncthreads()
    out[cuda.grid(1)] = s[t]


@cuda.jit(device=True)
def warp_scan(value):
    for offset in (1, 2, 4, 8, 16):
        below = cuda.shfl_up_sync(FULL, value, offset)
        if cuda.laneid >= offset:
            value += below
    return value, cuda.shfl_sync(FULL, value, 31)


@case(2, 64, 128, lambda x: (x.reshape(-1, 32).cumsum(axis=1) - x.reshape(-1, 32).sum(axis=1)[:, None]).ravel())
def scan_warp(x, out):
    prefix, total = warp_scan(x[cuda.grid(1)])
    out[cuda.grid(1)] = prefix - total


@case(2, 96, 192, lambda x: x.reshape(2, -1)[:, ::-1].ravel())
def dynamic_reverse(x, out):
    s = cuda.shared.array(0, float32)
    s[cuda.threadIdx.x] = x[cuda.grid(1)]
    cuda.syncthreads()
    out[cuda.grid(1)] = s[s.size - 1 - cuda.threadIdx.x]


def through_shared(name, dtype, threads, write, read):
    """Register a kernel in which thread t writes s[write * t], then reads what thread t // read wrote."""

    def kernel(x, out):
        s = cuda.shared.array(2048, dtype)
        t = cuda.threadIdx.x
        s[write * t] = x[t]
        cuda.syncthreads()
        out[t] = s[write * (t // read)]

    kernel.__name__ = kernel.__qualname__ = name
    case(1, threads, threads, lambda x: x[np.arange(threads) // read], dtype)(kernel)


through_shared("shared_stride_3", np.float32, 64, 3, 1)
through_shared("shared_stride_16_partial", np.float32, 45, 16, 2)
through_shared("shared_bytes", np.uint8, 64, 1, 1)
through_shared("shared_int16_stride_4", np.int16, 64, 4, 1)
through_shared("shared_float64_stride_2", np.float64, 64, 2, 1)
through_shared("shared_float64_stride_16", np.float64, 64, 16, 1)
through_shared("shared_float64_pairs", np.float64, 64, 1, 2)
through_shared("shared_float64_broadcast", np.float64, 64, 1, 32)
through_shared("shared_float64_pairs_stride_2", np.float64, 64, 2, 2)
through_shared("shared_float64_triples", np.float64, 64, 1, 3)
through_shared("shared_float64_half_warp", np.float64, 48, 1, 1)
through_shared("shared_float64_partial", np.float64, 52, 1, 1)


@case(2, 64, 128, lambda x: x.reshape(2, -1).sum(axis=1), np.float64)
def sum_float64_divergent(x, out):
    s = cuda.shared.array(64, float64)
    t = cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    step = 1
    while step < cuda.blockDim.x:
        if t % (2 * step) == 0:
            s[t] += s[t + step]
        cuda.syncthreads()
        step *= 2
    if t == 0:
        out[cuda.blockIdx.x] = s[0]


@case(2, 32, 64, lambda x: x.reshape(2, -1).sum(axis=1))
def sum_syncwarp(x, out):
    s = cuda.shared.array(32, float32)
    t = cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    step = cuda.blockDim.x // 2
    while step:
        cuda.syncwarp()
        if t < step:
            s[t] += s[t + step]
        step >>= 1
    cuda.syncwarp()
    if t == 0:
        out[cuda.blockIdx.x] = s[0]


@case(3, 64, 1000, lambda x: np.bincount(x % 16), np.int32)
def histogram_global(x, out):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        cuda.atomic.add(out, x[i] % 16, 1)


@case(2, 64, 128, lambda x: np.where(np.arange(128) % 2, x + 1, 2 * x))
def both_sides_load(x, out):
    i = cuda.grid(1)
    if i % 2 == 0:
        out[i] = x[i] * 2
    else:
        out[i] = x[i] + 1


@case(1, 64, 64, lambda x: np.stack([x, x]))
def reload_after_store(x, out):
    t = cuda.threadIdx.x
    out[0, t] = x[t]
    out[1, t] = x[t]


@case(1, 64, (4, 64), lambda x: x.sum(axis=0))
def accumulate_in_global(x, out):
    t = cuda.threadIdx.x
    for k in range(4):
        out[t] += x[k, t]


@case(1, 64, 64, lambda x: x * x.sum())
def invariant_load(x, out):
    t = cuda.threadIdx.x
    total = 0.0
    for k in range(x.size):
        total += x[t] * x[k]
    out[t] = total


@case(2, 128, 256, lambda x: x[x], np.int32)
def gather(x, out):
    i = cuda.grid(1)
    out[i] = x[x[i]]


def collatz_steps(n):
    return 0 if n <= 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


@case(2, 40, 80, lambda x: np.array([collatz_steps(int(n)) for n in x]), np.int64)
def collatz(x, out):
    i = cuda.grid(1)
    n, steps = x[i], 0
    while True:
        if n <= 1:
            break
        steps += 1
        if n & 1:
            n = 3 * n + 1
            continue
        n //= 2
    out[i] = steps


@case(2, 64, 128, lambda x: np.where(x > 99, (x > 99).reshape(-1, 32).cumsum(axis=1).ravel(), 0), np.int32)
def rank_by_ballot(x, out):
    i = cuda.grid(1)
    keep = x[i] > 99
    votes = cuda.ballot_sync(FULL, keep)
    if keep:
        out[i] = 1 + cuda.popc(uint32(votes) & cuda.lanemask_lt())


@case(1, 48, (48, 6), lambda x: np.sort(x, axis=1), np.uint16)
def sort_rows_locally(x, out):
    kept = cuda.local.array(6, int32)
    row = x[cuda.threadIdx.x]
    for k in range(len(row)):
        value, j = row[k], k
        while j > 0 and kept[j - 1] > value:
            kept[j] = kept[j - 1]
            j -= 1
        kept[j] = value
    for k in range(6):
        out[cuda.threadIdx.x, k] = kept[k]


def mixed(x):
    h = (x.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (h ^ (h >> np.uint64(31))).astype(np.uint32)


@case(1, 64, 64, mixed, np.uint32)
def hash_words(x, out):
    t = cuda.threadIdx.x
    h = (x[t] + uint32(1)) * uint64(0x9E3779B97F4A7C15)
    out[t] = uint32(h ^ (h >> 31))


@case(1, 64, 64, lambda x: (x - 99) // 7 * 1000 + (x - 99) % -5 + np.sqrt(x).astype(int), np.int32, np.int64)
def python_division(x, out):
    value = x[cuda.threadIdx.x]
    out[cuda.threadIdx.x] = (value - 99) // 7 * 1000 + (value - 99) % -5 + int(math.sqrt(value))
