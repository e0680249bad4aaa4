"""Kernels for 1 / (1 + d²) between `me` and each row of `ratings`. Lesson 08 builds them up in this order."""

from functools import cache

from numba import float32

from parlab._types import Kernel
from parlab.gpu import cuda

THREADS = 256
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def sum_over_warp(value):
    """Give lane 0 the sum of its warp's values. Every lane must call it."""
    for offset in (16, 8, 4, 2, 1):
        value += cuda.shfl_down_sync(ALL_LANES, value, offset)
    return value


@cuda.jit(device=True)
def sum_over_block(value):
    """Give thread 0 the sum of its block's values. Every thread of a block of whole warps must call it, once."""
    per_warp = cuda.shared.array(32, float32)
    thread = cuda.threadIdx.x
    total = sum_over_warp(float32(value))
    if thread % 32 == 0:
        per_warp[thread // 32] = total
    cuda.syncthreads()
    if thread < 32:
        total = sum_over_warp(per_warp[thread] if thread < cuda.blockDim.x // 32 else float32(0))
    return total


@cuda.jit
def write_squares(ratings, me, squares):
    film, user = cuda.grid(2)
    if film < squares.shape[1]:
        gap = ratings[user, film] - me[film] if film < len(me) else float32(0)
        squares[user, film] = gap * gap


@cuda.jit
def sum_pieces(rows, sums):
    """Block (piece, row) adds up its share of one row. With one block to a row, that is the whole row."""
    piece, row = cuda.blockIdx.x, cuda.blockIdx.y
    total = float32(0)
    for column in range(cuda.grid(1), rows.shape[1], cuda.gridsize(1)):
        total += rows[row, column]
    total = sum_over_block(total)
    if cuda.threadIdx.x == 0:
        sums[row, piece] = total


@cuda.jit
def to_similarity(distances, out):
    user = cuda.grid(1)
    if user < len(out):
        out[user] = float32(1) / (float32(1) + distances[user, 0])


@cache
def fused_kernel(loads: int = 4, threads: int = THREADS) -> Kernel:
    """Return the kernel for a block of `threads` to each user, whose threads ask for `loads` ratings at a time."""

    @cuda.jit
    def fused(ratings, me, out):
        user, film = cuda.blockIdx.x, cuda.threadIdx.x
        total = float32(0)
        while film + (loads - 1) * threads < len(me):
            for ahead in range(loads):  # unrolled, with no test between the loads, so none waits for another
                gap = ratings[user, film + ahead * threads] - me[film + ahead * threads]
                total += gap * gap
            film += loads * threads
        while film < len(me):
            gap = ratings[user, film] - me[film]
            total += gap * gap
            film += threads
        total = sum_over_block(total)
        if cuda.threadIdx.x == 0:
            out[user] = float32(1) / (float32(1) + total)

    return fused


@cuda.jit
def thread_per_user(starts, films, stars, me, my_total, out):
    user = cuda.grid(1)
    if user < len(out):
        total = my_total
        for i in range(starts[user], starts[user + 1]):
            total += stars[i] * (stars[i] - float32(2) * me[films[i]])
        out[user] = float32(1) / (float32(1) + total)


@cuda.jit
def warp_per_user(starts, films, stars, me, my_total, out):
    user, lane = cuda.grid(1) // 32, cuda.threadIdx.x % 32
    if user < len(out):
        total = float32(0)
        for i in range(starts[user] + lane, starts[user + 1], 32):
            total += stars[i] * (stars[i] - float32(2) * me[films[i]])
        total = sum_over_warp(total)
        if lane == 0:
            out[user] = float32(1) / (float32(1) + my_total + total)
