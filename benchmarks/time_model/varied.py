"""Launches on which the model was developed: softmax, filters, sorting, compaction, distances and more."""

import math

import numpy as np
from launches import Launches, doubles, floats, integers, random_indices
from numba import float32

from parlab.gpu import cuda, placeholder

LAUNCHES = Launches()
ALL = 0xFFFFFFFF


@cuda.jit
def softmax_by_thread(x, out):
    row = cuda.grid(1)
    top, total = x[row, 0], float32(0)
    for k in range(x.shape[1]):
        top = max(top, x[row, k])
    for k in range(x.shape[1]):
        total += math.exp(x[row, k] - top)
    for k in range(x.shape[1]):
        out[row, k] = math.exp(x[row, k] - top) / total


@cuda.jit
def softmax_by_warp(x, out):
    row, lane = cuda.grid(1) // 32, cuda.threadIdx.x % 32
    top, total = x[row, 0], float32(0)
    for k in range(lane, x.shape[1], 32):
        top = max(top, x[row, k])
    for step in range(5):
        top = max(top, cuda.shfl_xor_sync(ALL, top, 1 << step))
    for k in range(lane, x.shape[1], 32):
        total += math.exp(x[row, k] - top)
    for step in range(5):
        total += cuda.shfl_xor_sync(ALL, total, 1 << step)
    for k in range(lane, x.shape[1], 32):
        out[row, k] = math.exp(x[row, k] - top) / total


LAUNCHES.cover("softmax/thread", softmax_by_thread, 2**16, 128, *[floats(2**16, 512) for _ in range(2)])
LAUNCHES.cover("softmax/warp", softmax_by_warp, 2**21, 128, *[floats(2**16, 512) for _ in range(2)])


@cuda.jit
def filter_directly(signal, taps, out):
    i, total = cuda.grid(1), float32(0)
    for k in range(taps.size):
        total += taps[k] * signal[i + k]
    out[i] = total


@cuda.jit
def filter_through_shared(signal, taps, out):
    window, weights = cuda.shared.array(256 + 24, float32), cuda.shared.array(24, float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    window[t] = signal[i]
    if t < 24:
        window[256 + t], weights[t] = signal[i + 256], taps[t]
    cuda.syncthreads()
    total = float32(0)
    for k in range(24):
        total += weights[k] * window[t + k]
    out[i] = total


for each in filter_directly, filter_through_shared:
    LAUNCHES.cover(f"filter/{each.__name__[7:]}", each, 2**24, 256, floats(2**24 + 24), floats(24), floats(2**24))


@cuda.jit
def laplace_points(u, out):
    x, y, z = cuda.grid(3)
    if 0 < x < u.shape[2] - 1 and 0 < y < u.shape[1] - 1 and 0 < z < u.shape[0] - 1:
        around = u[z - 1, y, x] + u[z + 1, y, x] + u[z, y - 1, x] + u[z, y + 1, x] + u[z, y, x - 1] + u[z, y, x + 1]
        out[z, y, x] = around - 6 * u[z, y, x]


@cuda.jit
def laplace_pencils(u, out):
    z, y = cuda.grid(2)
    if 0 < y < u.shape[1] - 1 and 0 < z < u.shape[0] - 1:
        for x in range(1, u.shape[2] - 1):
            around = u[z - 1, y, x] + u[z + 1, y, x] + u[z, y - 1, x] + u[z, y + 1, x] + u[z, y, x - 1] + u[z, y, x + 1]
            out[z, y, x] = around - 6 * u[z, y, x]


cubes = floats(320, 320, 320), floats(320, 320, 320)
LAUNCHES.cover("3-D stencil/points", laplace_points, (320, 320, 320), (32, 4, 2), *cubes)
LAUNCHES.cover("3-D stencil/cubic blocks", laplace_points, (320, 320, 320), (4, 4, 4), *cubes)
LAUNCHES.cover("3-D stencil/pencils", laplace_pencils, (320, 320), (16, 16), *cubes)


@cuda.jit
def columns_by_thread(a, out):
    column, total = cuda.grid(1), 0.0
    for row in range(a.shape[0]):
        total += a[row, column]
    out[column] = total


@cuda.jit
def columns_by_atomics(a, out):
    column, row = cuda.grid(2)
    cuda.atomic.add(out, column, a[row, column])


@cuda.jit
def columns_in_slabs(a, out):
    column, slab = cuda.grid(2)
    total = float32(0)
    for row in range(64 * slab, min(64 * slab + 64, a.shape[0])):
        total += a[row, column]
    cuda.atomic.add(out, column, total)


table = floats(16384, 2048), floats(2048)
LAUNCHES.cover("column sums/thread", columns_by_thread, 2048, 64, *table)
LAUNCHES.cover("column sums/atomics", columns_by_atomics, (2048, 16384), (64, 4), *table)
LAUNCHES.cover("column sums/slabs", columns_in_slabs, (2048, 256), (128, 1), *table)


@cuda.jit(device=True)
def normal_below(x):
    return (1 + math.erf(x / math.sqrt(2.0))) / 2


@cuda.jit
def call_price(spot, strike, years, out):
    i = cuda.grid(1)
    spread = 0.3 * math.sqrt(years[i])
    d = (math.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
    out[i] = spot[i] * normal_below(d) - strike[i] * math.exp(-0.02 * years[i]) * normal_below(d - spread)


for make in floats, doubles:
    LAUNCHES.cover(f"option prices/{make.__name__}", call_price, 2**23, 256, *[make(2**23) for _ in range(4)])


@cuda.jit
def grey_interleaved(image, out):
    x, y = cuda.grid(2)
    out[y, x] = 0.299 * image[y, x, 0] + 0.587 * image[y, x, 1] + 0.114 * image[y, x, 2]


@cuda.jit
def grey_down_columns(image, out):
    y, x = cuda.grid(2)
    out[y, x] = (77 * image[y, x, 0] + 150 * image[y, x, 1] + 29 * image[y, x, 2]) >> 8


pixels = placeholder((6144, 6144, 3), np.uint8, np.arange(251)), placeholder((6144, 6144), np.uint8)
for each in grey_interleaved, grey_down_columns:
    LAUNCHES.cover(f"grey/{each.__name__[5:]}", each, (6144, 6144), (32, 8), *pixels)


@cuda.jit
def keep_one_by_one(x, out, count):
    i = cuda.grid(1)
    if x[i] < 0.3:
        out[cuda.atomic.add(count, 0, 1) % out.size] = x[i]


@cuda.jit
def keep_by_block(x, out, count):
    tally, i = cuda.shared.array(2, np.int32), cuda.grid(1)
    if cuda.threadIdx.x == 0:
        tally[0] = 0
    cuda.syncthreads()
    place = -1
    if x[i] < 0.3:
        place = cuda.atomic.add(tally, 0, 1)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        tally[1] = cuda.atomic.add(count, 0, tally[0])
    cuda.syncthreads()
    if place >= 0:
        out[(tally[1] + place) % out.size] = x[i]


for each in keep_one_by_one, keep_by_block:
    LAUNCHES.cover(f"compaction/{each.__name__[5:]}", each, 2**24, 512, floats(2**24), floats(2**24), integers(1))


@cuda.jit
def life(cells, out):
    x, y = cuda.grid(2)
    height, width = cells.shape
    alive = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            alive += cells[(y + dy) % height, (x + dx) % width]
    out[y, x] = alive == 3 or (alive == 4 and cells[y, x] == 1)


LAUNCHES.cover("life/torus", life, (4000, 4000), (32, 8), integers(4000, 4000, below=2), integers(4000, 4000))


@cuda.jit
def collatz(out):
    n, steps = cuda.grid(1) + 1, 0
    while n != 1:
        if n % 2 == 0:
            n //= 2
        else:
            n = 3 * n + 1
        steps += 1
    out[cuda.grid(1)] = steps


@cuda.jit
def is_prime(out):
    n, divisor = cuda.grid(1) + 2, 2
    while divisor * divisor <= n:
        if n % divisor == 0:
            return
        divisor += 1
    out[n - 2] = 1


LAUNCHES.cover("collatz/thread each", collatz, 2**22, 256, integers(2**22))
LAUNCHES.cover("primes/trial division", is_prime, 2**20, 256, integers(2**20))


@cuda.jit
def shortest_paths_step(distance, k):
    j, i = cuda.grid(2)
    distance[i, j] = min(distance[i, j], distance[i, k] + distance[k, j])


for n, block in (1024, (32, 8)), (6144, (32, 8)), (6144, (2, 16)):
    LAUNCHES.cover(f"shortest paths of {n}/{block}", shortest_paths_step, (n, n), block, floats(n, n), 100)


@cuda.jit
def embed_by_thread(table, words, out):
    i = cuda.grid(1)
    for d in range(table.shape[1]):
        out[i, d] = table[words[i], d]


@cuda.jit
def embed_by_block(table, words, out):
    out[cuda.blockIdx.x, cuda.threadIdx.x] = table[words[cuda.blockIdx.x], cuda.threadIdx.x]


lookup = floats(400_000, 96), random_indices(2**18, 400_000), floats(2**18, 96)
LAUNCHES.cover("embedding/thread", embed_by_thread, 2**18, 256, *lookup)
LAUNCHES.add("embedding/block", embed_by_block, 2**18, 96, *lookup)


@cuda.jit
def sort_in_block(x, out):
    keys, t = cuda.shared.array(512, float32), cuda.threadIdx.x
    keys[t] = x[cuda.grid(1)]
    size = 2
    while size <= 512:
        gap = size // 2
        while gap > 0:
            cuda.syncthreads()
            other = t ^ gap
            if other > t and (keys[t] > keys[other]) == (t & size == 0):
                keys[t], keys[other] = keys[other], keys[t]
            gap //= 2
        size *= 2
    cuda.syncthreads()
    out[cuda.grid(1)] = keys[t]


@cuda.jit
def sort_by_ranking(x, out):
    first, mine, rank = 512 * cuda.blockIdx.x, x[cuda.grid(1)], 0
    for j in range(512):
        rank += x[first + j] < mine
    out[first + rank] = mine


for each in sort_in_block, sort_by_ranking:
    LAUNCHES.cover(f"sort runs of 512/{each.__name__[5:]}", each, 2**22, 512, floats(2**22), floats(2**22))


@cuda.jit
def distances_directly(a, b, out):
    j, i = cuda.grid(2)
    total = float32(0)
    for d in range(a.shape[1]):
        total += abs(a[i, d] - b[j, d])
    out[i, j] = total


def distances_through(width):
    @cuda.jit
    def distances(a, b, out):
        left, right = cuda.shared.array((32, width), float32), cuda.shared.array((32, width), float32)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        j, i = cuda.grid(2)
        left[y, x], right[y, x] = a[i, x], b[32 * cuda.blockIdx.x + y, x]
        cuda.syncthreads()
        total = float32(0)
        for d in range(32):
            total += abs(left[y, d] - right[x, d])
        out[i, j] = total

    return distances


for name, each in ("direct", distances_directly), ("tile", distances_through(32)), ("padded", distances_through(33)):
    points = floats(4096, 32), floats(4096, 32), floats(4096, 4096)
    LAUNCHES.cover(f"distances/{name}", each, (4096, 4096), (32, 32), *points)


@cuda.jit
def polynomial_by_powers(x, coefficients, out):
    i, total = cuda.grid(1), float32(0)
    for k in range(coefficients.size):
        total += coefficients[k] * math.pow(x[i], float32(k))
    out[i] = total


@cuda.jit
def polynomial_by_horner(x, coefficients, out):
    i, total = cuda.grid(1), float32(0)
    for k in range(coefficients.size - 1, -1, -1):
        total = total * x[i] + coefficients[k]
    out[i] = total


for each in polynomial_by_powers, polynomial_by_horner:
    LAUNCHES.cover(f"polynomial/{each.__name__[11:]}", each, 2**23, 256, floats(2**23), floats(20), floats(2**23))


@cuda.jit
def dot_in_chunks(x, y, out):
    share = x.size // cuda.gridsize(1)
    total = 0.0
    for i in range(cuda.grid(1) * share, (cuda.grid(1) + 1) * share):
        total += x[i] * y[i]
    cuda.atomic.add(out, 0, total)


@cuda.jit
def dot_in_strides(x, y, out):
    partial, t, i = cuda.shared.array(128, np.float64), cuda.threadIdx.x, cuda.grid(1)
    partial[t] = 0
    while i < x.size:
        partial[t] += x[i] * y[i]
        i += cuda.gridsize(1)
    cuda.syncthreads()
    if t == 0:
        total = 0.0
        for k in range(128):
            total += partial[k]
        cuda.atomic.add(out, 0, total)


for each in dot_in_chunks, dot_in_strides:
    for blocks in 32, 2048:
        name = f"dot product/{blocks} blocks {each.__name__[4:]}"
        LAUNCHES.add(name, each, blocks, 128, doubles(2**24), doubles(2**24), doubles(1))


@cuda.jit
def rotate(image, angle, out):
    x, y = cuda.grid(2)
    half = image.shape[0] / 2
    u = math.cos(angle) * (x - half) - math.sin(angle) * (y - half) + half
    v = math.sin(angle) * (x - half) + math.cos(angle) * (y - half) + half
    if 0 <= u < image.shape[1] - 1 and 0 <= v < image.shape[0] - 1:
        i, j = int(v), int(u)
        upper = image[i, j] + (u - j) * (image[i, j + 1] - image[i, j])
        lower = image[i + 1, j] + (u - j) * (image[i + 1, j + 1] - image[i + 1, j])
        out[y, x] = upper + (v - i) * (lower - upper)


LAUNCHES.cover("rotate/bilinear", rotate, (4096, 4096), (16, 16), floats(4096, 4096), 0.5, floats(4096, 4096))


@cuda.jit
def running_sums(a, out):
    row, total = cuda.grid(1), float32(0)
    for k in range(a.shape[1]):
        total += a[row, k]
        out[row, k] = total


@cuda.jit
def running_sums_by_warp(a, out):
    row, lane, carried = cuda.grid(1) // 32, cuda.laneid, float32(0)
    for first in range(0, a.shape[1], 32):
        value = a[row, first + lane]
        for gap in (1, 2, 4, 8, 16):
            before = cuda.shfl_up_sync(ALL, value, gap)
            if lane >= gap:
                value += before
        out[row, first + lane] = carried + value
        carried += cuda.shfl_sync(ALL, value, 31)


for each, threads in (running_sums, 8192), (running_sums_by_warp, 32 * 8192):
    LAUNCHES.cover(f"running sums/{each.__name__}", each, threads, 128, floats(8192, 2048), floats(8192, 2048))


@cuda.jit
def spread_rank(sources, targets, rank, out):
    edge = cuda.grid(1)
    cuda.atomic.add(out, targets[edge], rank[sources[edge]])


EDGES, PAGES = 2**23, 2**19
links = lambda: np.arange(EDGES, dtype=np.int32) // 16  # noqa: E731
popular = lambda: (np.random.default_rng(0).zipf(1.3, EDGES) * 7919 % PAGES).astype(np.int32)  # noqa: E731
for name, targets in ("even", random_indices(EDGES, PAGES)), ("skewed", popular):
    LAUNCHES.cover(f"page rank/{name}", spread_rank, EDGES, 256, links, targets, floats(PAGES), floats(PAGES))


@cuda.jit
def small_products(a, b, out):
    n = cuda.grid(1)
    for i in range(3):
        for j in range(3):
            out[n, i, j] = a[n, i, 0] * b[n, 0, j] + a[n, i, 1] * b[n, 1, j] + a[n, i, 2] * b[n, 2, j]


for n in 2**13, 2**21:
    LAUNCHES.cover(f"{n} products of 3 x 3/thread each", small_products, n, 128, *[floats(n, 3, 3) for _ in range(3)])


@cuda.jit
def totals_in_global(keys, amounts, totals):
    i = cuda.grid(1)
    cuda.atomic.add(totals, keys[i], amounts[i])


@cuda.jit
def totals_in_shared(keys, amounts, totals):
    own = cuda.shared.array(1000, float32)
    for k in range(cuda.threadIdx.x, totals.size, cuda.blockDim.x):
        own[k] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), keys.size, cuda.gridsize(1)):
        cuda.atomic.add(own, keys[i], amounts[i])
    cuda.syncthreads()
    for k in range(cuda.threadIdx.x, totals.size, cuda.blockDim.x):
        cuda.atomic.add(totals, k, own[k])


in_order = lambda: (np.arange(2**24) * 1000 // 2**24).astype(np.int32)  # noqa: E731
for job, keys in ("shuffled", integers(2**24, below=1000)), ("sorted", in_order):
    LAUNCHES.cover(f"totals of {job} keys/global", totals_in_global, 2**24, 256, keys, floats(2**24), floats(1000))
    LAUNCHES.add(f"totals of {job} keys/shared", totals_in_shared, 792, 256, keys, floats(2**24), floats(1000))
