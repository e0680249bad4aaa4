"""Launches on which the model was developed: stencils, rows and columns, sparse and uneven work, simulations."""

import math

import numpy as np
from launches import Launches, doubles, floats, integers, offsets, random_indices
from numba import float32

from parlab.gpu import cuda

LAUNCHES = Launches()
N = 4096


@cuda.jit
def heat(grid, out):
    x, y = cuda.grid(2)
    if 0 < x < grid.shape[1] - 1 and 0 < y < grid.shape[0] - 1:
        out[y, x] = 0.25 * (grid[y - 1, x] + grid[y + 1, x] + grid[y, x - 1] + grid[y, x + 1])


@cuda.jit
def heat_flat(grid, out):
    i = cuda.grid(1)
    y, x = i // grid.shape[1], i % grid.shape[1]
    if 0 < x < grid.shape[1] - 1 and 0 < y < grid.shape[0] - 1:
        out[y, x] = float32(0.25) * (grid[y - 1, x] + grid[y + 1, x] + grid[y, x - 1] + grid[y, x + 1])


for block in (32, 8), (4, 64), (1, 128):
    LAUNCHES.cover(f"heat/{block}", heat, (N, N), block, floats(N, N), floats(N, N))
LAUNCHES.cover("heat/flat", heat_flat, N * N, 256, floats(N, N), floats(N, N))
LAUNCHES.cover("small heat/doubles", heat, (1000, 1000), (16, 16), doubles(1000, 1000), doubles(1000, 1000))


@cuda.jit
def blur(image, weights, out):
    x, y = cuda.grid(2)
    total, reach = float32(0), weights.shape[0] // 2
    for j in range(-reach, reach + 1):
        for i in range(-reach, reach + 1):
            if 0 <= y + j < image.shape[0] and 0 <= x + i < image.shape[1]:
                total += weights[j + reach, i + reach] * image[y + j, x + i]
    out[y, x] = total


@cuda.jit
def blur_clamped(image, weights, out):
    x, y = cuda.grid(2)
    total = float32(0)
    for j in range(5):
        for i in range(5):
            row, column = min(max(y + j - 2, 0), image.shape[0] - 1), min(max(x + i - 2, 0), image.shape[1] - 1)
            total += weights[j, i] * image[row, column]
    out[y, x] = total


for each in blur, blur_clamped:
    LAUNCHES.cover(f"blur/{each.__name__}", each, (N, N), (16, 16), floats(N, N), floats(5, 5), floats(N, N))


@cuda.jit
def rows_by_thread(a, x, out):
    row, total = cuda.grid(1), float32(0)
    for k in range(x.size):
        total += a[row, k] * x[k]
    out[row] = total


@cuda.jit
def rows_in_memory(a, x, out):
    row = cuda.grid(1)
    out[row] = 0
    for k in range(x.size):
        out[row] += a[row, k] * x[k]


@cuda.jit
def rows_by_warp(a, x, out):
    row, k, total = cuda.grid(1) // 32, cuda.laneid, float32(0)
    while k < x.size:
        total += a[row, k] * x[k]
        k += 32
    gap = 16
    while gap:
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, gap)
        gap >>= 1
    if cuda.laneid == 0:
        out[row] = total


for rows, columns in (8192, 8192), (2**19, 100):
    for each, threads in (rows_by_thread, rows), (rows_in_memory, rows), (rows_by_warp, 32 * rows):
        name = f"{rows} rows times a vector/{each.__name__[5:]}"
        LAUNCHES.cover(name, each, threads, 128, floats(rows, columns), floats(columns), floats(rows))


@cuda.jit
def sparse_by_thread(starts, columns, values, x, out):
    row, total = cuda.grid(1), float32(0)
    for j in range(starts[row], starts[row + 1]):
        total += values[j] * x[columns[j]]
    out[row] = total


@cuda.jit
def sparse_by_warp(starts, columns, values, x, out):
    row, total = cuda.grid(1) // 32, float32(0)
    for j in range(starts[row] + cuda.laneid, starts[row + 1], 32):
        total += values[j] * x[columns[j]]
    for gap in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, gap)
    if cuda.laneid == 0:
        out[row] = total


ROWS = 2**18
uneven = np.random.default_rng(0).lognormal(3, 1, ROWS).astype(int)
for name, lengths in ("even", np.full(ROWS, 32)), ("uneven", uneven), ("sorted", np.sort(uneven)):
    entries = int(lengths.sum())
    matrix = offsets(lengths), random_indices(entries, ROWS), floats(entries)
    for each, threads in (sparse_by_thread, ROWS), (sparse_by_warp, 32 * ROWS):
        LAUNCHES.cover(f"{name} sparse rows/{each.__name__[7:]}", each, threads, 256, *matrix, *[floats(ROWS)] * 2)


@cuda.jit
def mandelbrot(out, step, most):
    x, y = cuda.grid(2)
    real, imaginary = x * step - 2, y * step - 1.5
    a, b, turns = 0.0, 0.0, 0
    while turns < most and a * a + b * b < 4:
        a, b = a * a - b * b + real, 2 * a * b + imaginary
        turns += 1
    out[y, x] = turns


LAUNCHES.cover("mandelbrot/256 turns", mandelbrot, (2048, 2048), (16, 16), integers(2048, 2048), 3 / 2048, 256)


@cuda.jit
def earlier_smaller(x, out):
    i, count = cuda.grid(1), 0
    for j in range(i):
        if x[j] < x[i]:
            count += 1
    out[i] = count


LAUNCHES.cover("triangle/thread each", earlier_smaller, 2**16, 128, floats(2**16), integers(2**16))


@cuda.jit
def gravity(bodies, out):
    i = cuda.grid(1)
    ax = ay = 0.0
    for j in range(bodies.shape[0]):
        dx, dy = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1]
        pull = bodies[j, 2] / (dx * dx + dy * dy + 0.01) ** 1.5
        ax += pull * dx
        ay += pull * dy
    out[i, 0], out[i, 1] = ax, ay


def gravity_tiled(bodies, out):
    tile, i, t = cuda.shared.array((128, 3), float32), cuda.grid(1), cuda.threadIdx.x
    x, y, ax, ay = bodies[i, 0], bodies[i, 1], float32(0), float32(0)
    for first in range(0, bodies.shape[0], 128):
        for c in range(3):
            tile[t, c] = bodies[first + t, c]
        cuda.syncthreads()
        for j in range(128):
            dx, dy = tile[j, 0] - x, tile[j, 1] - y
            square = dx * dx + dy * dy + float32(0.01)
            pull = tile[j, 2] / (square * math.sqrt(square))
            ax += pull * dx
            ay += pull * dy
        cuda.syncthreads()
    out[i, 0], out[i, 1] = ax, ay


tiled, fast = cuda.jit(gravity_tiled), cuda.jit(fastmath=True)(gravity_tiled)
for n in 2**12, 2**16:
    for name, each in ("plain", gravity), ("tiled", tiled), ("fastmath", fast):
        LAUNCHES.cover(f"gravity of {n}/{name}", each, n, 128, floats(n, 3), floats(n, 2))


@cuda.jit
def darts(hits, throws):
    state, inside = cuda.grid(1) * 7919 + 1, 0
    for _ in range(throws):
        state = (state * 1103515245 + 12345) % 2147483648
        x = state / 2147483648
        state = (state * 1103515245 + 12345) % 2147483648
        y = state / 2147483648
        inside += x * x + y * y < 1
    cuda.atomic.add(hits, 0, inside)


LAUNCHES.add("darts/full card", darts, 2048, 256, integers(1), 500)
LAUNCHES.add("darts/16 blocks", darts, 16, 256, integers(1), 64_000)


@cuda.jit
def block_scan(x, out):
    pad, t = cuda.shared.array(1024, float32), cuda.threadIdx.x
    pad[t] = x[cuda.grid(1)]
    gap = 1
    while gap < cuda.blockDim.x:
        cuda.syncthreads()
        before = pad[t - gap] if t >= gap else float32(0)
        cuda.syncthreads()
        pad[t] += before
        gap *= 2
    out[cuda.grid(1)] = pad[t]


for size in 64, 1024:
    LAUNCHES.cover(f"scan of {size}/doubling", block_scan, 2**24, size, floats(2**24), floats(2**24))


@cuda.jit
def scatter(x, order, out):
    i = cuda.grid(1)
    out[order[i]] = x[i]


@cuda.jit
def search(table, keys, out):
    i = cuda.grid(1)
    low, high = 0, table.size
    while low < high:
        middle = (low + high) // 2
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle
    out[i] = low


for n in 2**12, 2**20, 2**25:
    LAUNCHES.cover(f"scatter/to {n}", scatter, 2**24, 256, floats(2**24), random_indices(2**24, n), floats(n))
    table = lambda n=n: np.arange(n, dtype=np.int32)  # noqa: E731
    LAUNCHES.cover(f"search/in {n}", search, 2**22, 256, table, random_indices(2**22, n), integers(2**22))


@cuda.jit
def median_of_nine(image, out):
    x, y = cuda.grid(2)
    window = cuda.local.array(9, float32)
    for k in range(9):
        value, j = image[y + k // 3, x + k % 3], k
        while j > 0 and window[j - 1] > value:
            window[j] = window[j - 1]
            j -= 1
        window[j] = value
    out[y, x] = window[4]


LAUNCHES.cover("median/insertion", median_of_nine, (2048, 2048), (32, 8), floats(2050, 2050), floats(2048, 2048))


@cuda.jit
def move_particles(particles):
    i = cuda.grid(1)
    for axis in range(3):
        particles[i, axis] += float32(0.01) * particles[i, 3 + axis]


for width in 6, 16:
    LAUNCHES.cover(f"particles/records of {width}", move_particles, 2**22, 256, floats(2**22, width))


@cuda.jit
def logistic(x):
    value = x[cuda.grid(1)]
    for _ in range(24):
        value = float32(3.7 * value * (1 - value))
    x[cuda.grid(1)] = value


@cuda.jit
def product_in_patches(a, b, out):
    left, right = cuda.shared.array((64, 16), float32), cuda.shared.array((16, 64), float32)
    totals = cuda.local.array((4, 4), float32)
    x, y, top, side = cuda.threadIdx.x, cuda.threadIdx.y, 64 * cuda.blockIdx.y, 64 * cuda.blockIdx.x
    for i in range(4):
        for j in range(4):
            totals[i, j] = 0
    for first in range(0, a.shape[1], 16):
        for i in range(4):
            left[y + 16 * i, x] = a[top + y + 16 * i, first + x]
            right[y, x + 16 * i] = b[first + y, side + x + 16 * i]
        cuda.syncthreads()
        for k in range(16):
            for i in range(4):
                for j in range(4):
                    totals[i, j] += left[y + 16 * i, k] * right[k, x + 16 * j]
        cuda.syncthreads()
    for i in range(4):
        for j in range(4):
            out[top + y + 16 * i, side + x + 16 * j] = totals[i, j]


LAUNCHES.cover("logistic map/converting", logistic, 2**24, 256, floats(2**24))
LAUNCHES.add("product of 2048/4 x 4 each", product_in_patches, (32, 32), (16, 16), *[floats(2048, 2048)] * 3)


@cuda.jit
def rows_against_one(starts, columns, values, one, out):
    row, total = cuda.grid(1), float32(0)
    if row < out.size:
        for j in range(starts[row], starts[row + 1]):
            total += values[j] * (values[j] - float32(2) * one[columns[j]])
        out[row] = total


one_long = np.where(np.arange(50_000) == 31_416, 200_000, 20)
for name, lengths in ("of 320", np.full(50_000, 320)), ("of 2000", np.full(50_000, 2000)), ("and one long", one_long):
    entries = int(lengths.sum())
    matrix = offsets(lengths), integers(entries, below=20_000), floats(entries)
    LAUNCHES.cover(f"rows {name}/thread each", rows_against_one, 50_000, 256, *matrix, floats(20_000), floats(50_000))
