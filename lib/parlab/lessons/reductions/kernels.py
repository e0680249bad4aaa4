"""Lesson 07's kernels, for its timings and for the cells that follow an exercise.

Each rung of the ladder takes `(x, sums)` and leaves one partial sum for each block in `sums`.
"""

from functools import cache

from numba import float32

from parlab._types import Kernel
from parlab.gpu import cuda

THREADS = 256
WARPS = THREADS // 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit
def divergent_tree(x, sums):
    part = cuda.shared.array(THREADS, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] if i < len(x) else float32(0)
    cuda.syncthreads()
    gap = 1
    while gap < THREADS:
        if t % (2 * gap) == 0:
            part[t] += part[t + gap]
        cuda.syncthreads()
        gap *= 2
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


@cuda.jit
def packed_tree(x, sums):
    part = cuda.shared.array(THREADS, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] if i < len(x) else float32(0)
    cuda.syncthreads()
    gap = 1
    while gap < THREADS:
        left = 2 * gap * t
        if left < THREADS:
            part[left] += part[left + gap]
        cuda.syncthreads()
        gap *= 2
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


@cuda.jit
def folded_tree(x, sums):
    part = cuda.shared.array(THREADS, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] if i < len(x) else float32(0)
    cuda.syncthreads()
    gap = THREADS // 2
    while gap > 0:
        if t < gap:
            part[t] += part[t + gap]
        cuda.syncthreads()
        gap //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


@cuda.jit(device=True)
def warp_sum(value):
    for step in range(5):
        value += cuda.shfl_down_sync(ALL_LANES, value, 16 >> step)
    return value


@cuda.jit(device=True)
def warp_scan(value):
    for gap in (1, 2, 4, 8, 16):
        below = cuda.shfl_up_sync(ALL_LANES, value, gap)
        if cuda.laneid >= gap:
            value += below
    return value


@cuda.jit(device=True)
def warp_vote(running, u):
    target = u * cuda.shfl_sync(ALL_LANES, running, 31)
    return cuda.popc(cuda.ballot_sync(ALL_LANES, running <= target))


@cuda.jit(device=True)
def store_block_sum(value, sums):
    warp_sums = cuda.shared.array(WARPS, float32)
    t = cuda.threadIdx.x
    value = warp_sum(value)
    if t % 32 == 0:
        warp_sums[t // 32] = value
    cuda.syncthreads()
    if t < 32:
        value = warp_sum(warp_sums[t] if t < WARPS else float32(0))
        if t == 0:
            sums[cuda.blockIdx.x] = value


@cuda.jit
def shuffled(x, sums):
    i = cuda.grid(1)
    value = x[i] if i < len(x) else float32(0)  # not inside the call: Python 3.12 would make a call for each branch
    store_block_sum(value, sums)


@cuda.jit
def grid_stride(x, sums):
    total = float32(0)
    i = cuda.grid(1)
    while i < len(x):
        total += x[i]
        i += cuda.gridsize(1)
    store_block_sum(total, sums)


@cache
def with_loads(loads: int) -> Kernel:
    """Return the top rung, with `loads` independent loads in flight for each thread."""

    @cuda.jit
    def in_flight(x, sums):
        total = float32(0)
        i = cuda.blockIdx.x * THREADS * loads + cuda.threadIdx.x
        while i + (loads - 1) * THREADS < len(x):
            for k in range(loads):
                total += x[i + k * THREADS]
            i += cuda.gridsize(1) * loads
        while i < len(x):
            total += x[i]
            i += THREADS
        store_block_sum(total, sums)

    return in_flight
