"""Launches that played no part in making the model. Its error is reported on these."""

import math

import numpy as np
from launches import Launches, doubles, floats, integers, offsets, random_indices
from numba import float32

from parlab.gpu import cuda, placeholder

LAUNCHES = Launches()


@cuda.jit
def standardise_by_thread(x, out):
    row, n = cuda.grid(1), x.shape[1]
    total = squares = 0.0
    for value in x[row]:
        total += value
        squares += value * value
    scale = 1 / math.sqrt(squares / n - (total / n) ** 2 + 1e-5)
    for k in range(n):
        out[row, k] = (x[row, k] - total / n) * scale


@cuda.jit
def standardise_by_block(x, out):
    sums, row, t = cuda.shared.array((2, 256), float32), cuda.blockIdx.x, cuda.threadIdx.x
    sums[0, t] = sums[1, t] = 0
    for k in range(t, x.shape[1], 256):
        sums[0, t] += x[row, k]
        sums[1, t] += x[row, k] ** 2
    half = cuda.blockDim.x // 2
    while half > 0:
        cuda.syncthreads()
        if t < half:
            sums[0, t] += sums[0, t + half]
            sums[1, t] += sums[1, t + half]
        half //= 2
    cuda.syncthreads()
    mean = sums[0, 0] / x.shape[1]
    scale = 1 / math.sqrt(sums[1, 0] / x.shape[1] - mean * mean + 1e-5)
    for k in range(t, x.shape[1], 256):
        out[row, k] = (x[row, k] - mean) * scale


LAUNCHES.cover("standardise/thread", standardise_by_thread, 30_720, 64, *[floats(30_720, 1000)] * 2)
LAUNCHES.add("standardise/block", standardise_by_block, 30_720, 256, *[floats(30_720, 1000)] * 2)


@cuda.jit
def pool_by_output(image, out):
    x, y = cuda.grid(2)
    best = image[4 * y, 4 * x]
    for j in range(4):
        for i in range(4):
            best = max(best, image[4 * y + j, 4 * x + i])
    out[y, x] = best


@cuda.jit
def pool_by_input(image, out):
    x, y = cuda.grid(2)
    cuda.atomic.max(out, (y // 4, x // 4), image[y, x])


images = integers(8192, 8192, below=1000), integers(2048, 2048)
LAUNCHES.cover("pooling/outputs", pool_by_output, (2048, 2048), (16, 16), *images)
LAUNCHES.cover("pooling/inputs", pool_by_input, (8192, 8192), (32, 8), *images)


@cuda.jit
def sobel(image, out):
    row, column = cuda.grid(2)
    if row < 1 or column < 1 or row >= image.shape[0] - 1 or column >= image.shape[1] - 1:
        return
    across = down = float32(0)
    for k in range(-1, 2):
        weight = float32(2 - abs(k))
        across += weight * (image[row + k, column + 1] - image[row + k, column - 1])
        down += weight * (image[row + 1, column + k] - image[row - 1, column + k])
    out[row, column] = math.sqrt(across * across + down * down)


@cuda.jit
def sobel_with_halo(image, out):
    tile, x, y = cuda.shared.array((18, 18), float32), cuda.threadIdx.x, cuda.threadIdx.y
    top, left = 16 * cuda.blockIdx.y, 16 * cuda.blockIdx.x
    for k in range(16 * y + x, 18 * 18, 256):
        row, column = top + k // 18 - 1, left + k % 18 - 1
        inside = 0 <= row < image.shape[0] and 0 <= column < image.shape[1]
        tile[k // 18, k % 18] = image[row, column] if inside else 0
    cuda.syncthreads()
    across = down = float32(0)
    for k in range(3):
        weight = float32(2 - abs(k - 1))
        across += weight * (tile[y + k, x + 2] - tile[y + k, x])
        down += weight * (tile[y + 2, x + k] - tile[y, x + k])
    out[top + y, left + x] = math.sqrt(across * across + down * down)


for name, each, block in ("down", sobel, (32, 8)), ("across", sobel, (2, 128)), ("halo", sobel_with_halo, (16, 16)):
    LAUNCHES.cover(f"sobel/{name}", each, (5120, 5120), block, *[floats(5120, 5120)] * 2)


@cuda.jit
def fourier_with_sines(signal, out):
    k = cuda.grid(1)
    real = imaginary = 0.0
    for t in range(signal.size):
        angle = 2 * math.pi * k * t / signal.size
        real += signal[t] * math.cos(angle)
        imaginary -= signal[t] * math.sin(angle)
    out[k] = math.hypot(real, imaginary)


@cuda.jit
def fourier_by_rotating(signal, out):
    k = cuda.grid(1)
    angle = float32(2 * math.pi * k / signal.size)
    c, s, real, imaginary = math.cos(angle), math.sin(angle), float32(0), float32(0)
    for value in signal:
        real, imaginary = real * c - imaginary * s + value, real * s + imaginary * c
    out[k] = math.hypot(real, imaginary)


for each in fourier_with_sines, fourier_by_rotating:
    LAUNCHES.cover(f"fourier/{each.__name__[8:]}", each, 2**14, 128, floats(2**14), floats(2**14))


@cuda.jit
def largest_by_atomics(x, out):
    cuda.atomic.max(out, 0, x[cuda.grid(1)])


@cuda.jit
def largest_by_warps(x, out):
    best = 0
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        if x[i] > best:
            best = x[i]
    for gap in (1, 2, 4, 8, 16):
        best = max(best, cuda.shfl_xor_sync(0xFFFFFFFF, best, gap))
    if cuda.laneid == 0:
        cuda.atomic.max(out, 0, best)


@cuda.jit
def largest_in_one_thread(x, out):
    if cuda.grid(1) == 0:
        for i in range(x.size):
            out[0] = max(out[0], x[i])


numbers = integers(2**21, below=10**9), integers(1)
LAUNCHES.cover("largest/atomics", largest_by_atomics, 2**21, 256, *numbers)
LAUNCHES.add("largest/warps", largest_by_warps, 264, 512, *numbers)
LAUNCHES.add("largest/one thread", largest_in_one_thread, 264, 512, *numbers)


@cuda.jit
def padded_by_rows(columns, values, x, out):
    row, total = cuda.grid(1), 0.0
    for k in range(columns.shape[1]):
        total += values[row, k] * x[columns[row, k]]
    out[row] = total


@cuda.jit
def padded_by_columns(columns, values, x, out):
    row, total = cuda.grid(1), 0.0
    for k in range(columns.shape[0]):
        total += values[k, row] * x[columns[k, row]]
    out[row] = total


for each, shape in (padded_by_rows, (2**20, 16)), (padded_by_columns, (16, 2**20)):
    matrix = integers(*shape, below=10_000), doubles(*shape)
    LAUNCHES.cover(f"padded sparse/{each.__name__[7:]}", each, 2**20, 256, *matrix, doubles(10_000), doubles(2**20))


@cuda.jit
def relax_by_vertex(starts, neighbours, labels, out):
    vertex = cuda.grid(1)
    lowest = labels[vertex]
    for other in neighbours[starts[vertex] : starts[vertex + 1]]:
        lowest = min(lowest, labels[other])
    out[vertex] = lowest


@cuda.jit
def relax_by_block(starts, neighbours, labels, out):
    vertex = cuda.blockIdx.x
    for edge in range(starts[vertex] + cuda.threadIdx.x, starts[vertex + 1], cuda.blockDim.x):
        cuda.atomic.min(out, vertex, labels[neighbours[edge]])


degrees = (8 * np.random.default_rng(1).pareto(1.5, 2**17)).astype(int) + 1
graph = offsets(degrees), random_indices(int(degrees.sum()), 2**17), integers(2**17, below=2**17), integers(2**17)
LAUNCHES.cover("components/vertex", relax_by_vertex, 2**17, 128, *graph)
LAUNCHES.add("components/block", relax_by_block, 2**17, 64, *graph)


@cuda.jit
def swap_far(keys, gap, size):
    i = cuda.grid(1)
    other = i ^ gap
    if other > i:
        low, high = min(keys[i], keys[other]), max(keys[i], keys[other])
        keys[i], keys[other] = (low, high) if i & size == 0 else (high, low)


for gap in 1, 4096:
    LAUNCHES.cover(f"bitonic step of {gap}/thread each", swap_far, 2**25, 256, floats(2**25), gap, 2**14)


@cuda.jit
def reverse_bits(x, out):
    i, j = cuda.grid(1), 0
    for bit in range(24):
        j |= ((i >> bit) & 1) << (23 - bit)
    out[i] = x[j]


@cuda.jit
def every_nth(x, n, out):
    i = cuda.grid(1)
    out[i] = x[n * i]


LAUNCHES.cover("bit reversal/gather", reverse_bits, 2**24, 256, floats(2**24), floats(2**24))
for n in 3, 20:
    LAUNCHES.cover(f"every nth/{n}", every_nth, 2**23, 256, floats(n * 2**23), n, floats(2**23))


@cuda.jit(device=True)
def next_random(state):
    state ^= (state << 13) & 0xFFFFFFFF
    state ^= state >> 17
    return state ^ ((state << 5) & 0xFFFFFFFF)


@cuda.jit
def walk_in_registers(out, steps):
    state, position = cuda.grid(1) + 12345, float32(0)
    for _ in range(steps):
        state = next_random(state)
        position += float32(1) if state & 256 else float32(-1)
    out[cuda.grid(1)] = position


@cuda.jit
def walk_with_normals(out, steps):
    state, i = cuda.grid(1) + 12345, cuda.grid(1)
    for _ in range(steps):
        first = next_random(state)
        state = next_random(first)
        out[i] += math.sqrt(-2 * math.log((first + 1) / 2**32)) * math.cos(2 * math.pi * state / 2**32)


for each in walk_in_registers, walk_with_normals:
    LAUNCHES.cover(f"random walk/{each.__name__[5:]}", each, 2**19, 256, floats(2**19), 400)


@cuda.jit
def newton_cube_root(x, out):
    i = cuda.grid(1)
    root = x[i] + 1
    while abs(root * root * root - x[i]) > 1e-9:
        root -= (root * root * root - x[i]) / (3 * root * root)
    out[i] = root


@cuda.jit
def library_cube_root(x, out):
    i = cuda.grid(1)
    out[i] = x[i] ** (1 / 3)


@cuda.jit
def common_divisor(a, b, out):
    i = cuda.grid(1)
    m, n = a[i], b[i] + i
    while n:
        m, n = n, m % n
    out[i] = m


for each in newton_cube_root, library_cube_root:
    LAUNCHES.cover(f"cube root/{each.__name__[:-10]}", each, 2**23, 256, doubles(2**23), doubles(2**23))
LAUNCHES.cover("euclid/thread each", common_divisor, 2**22, 256, *[integers(2**22, below=10**6)] * 3)


@cuda.jit
def find_pattern(text, pattern, found):
    i = cuda.grid(1)
    for k in range(pattern.size):
        if text[i + k] != pattern[k]:
            return
    cuda.atomic.add(found, 0, 1)


bases = placeholder(2**26 + 12, np.uint8, np.random.default_rng(2).integers(4, size=100_003))
LAUNCHES.cover("find/early exit", find_pattern, 2**26, 512, bases, np.arange(12, dtype=np.uint8) % 4, integers(1))


@cuda.jit
def convolve_channels(image, weights, out):
    x, y, f = cuda.grid(3)
    total = float32(0)
    for c in range(image.shape[0]):
        for j in range(3):
            for i in range(3):
                total += image[c, y + j, x + i] * weights[f, c, j, i]
    out[f, y, x] = max(total, float32(0))


for box in (32, 4, 1), (1, 4, 32):
    layer = floats(16, 258, 258), floats(32, 16, 3, 3), floats(32, 256, 256)
    LAUNCHES.cover(f"convolution/{box}", convolve_channels, (256, 256, 32), box, *layer)


@cuda.jit
def solve_tridiagonal(diagonal, right):
    system = cuda.grid(1)
    for k in range(1, right.shape[0]):
        factor = float32(1) / (diagonal[k - 1, system] + float32(4))
        right[k, system] -= factor * right[k - 1, system]


for size, count in (4096, 4096), (64, 2**18):
    LAUNCHES.cover(f"{count} eliminations/thread each", solve_tridiagonal, count, 128, *[floats(size, count)] * 2)


@cuda.jit
def count_digits(x, out):
    i, counts = cuda.grid(1), cuda.local.array(10, np.int32)
    for digit in range(10):
        counts[digit] = 0
    for k in range(x.shape[0]):
        counts[x[k, i]] += 1
    for digit in range(10):
        out[digit, i] = counts[digit]


LAUNCHES.cover("digits/local array", count_digits, 2**18, 256, integers(100, 2**18, below=10), integers(10, 2**18))


@cuda.jit
def scan_up_and_down(x, out):
    tree, t, first = cuda.shared.array(1024, float32), cuda.threadIdx.x, 1024 * cuda.blockIdx.x
    tree[2 * t], tree[2 * t + 1] = x[first + 2 * t], x[first + 2 * t + 1]
    stride = 1
    while stride < 1024:
        cuda.syncthreads()
        at = 2 * stride * (t + 1) - 1
        if at < 1024:
            tree[at] += tree[at - stride]
        stride *= 2
    stride = 256
    while stride > 0:
        cuda.syncthreads()
        at = 2 * stride * (t + 1) - 1
        if at + stride < 1024:
            tree[at + stride] += tree[at]
        stride //= 2
    cuda.syncthreads()
    out[first + 2 * t], out[first + 2 * t + 1] = tree[2 * t], tree[2 * t + 1]


@cuda.jit
def scan_by_adding_all(x, out):
    i, total = cuda.grid(1), float32(0)
    for j in range(i - i % 1024, i + 1):
        total += x[j]
    out[i] = total


LAUNCHES.add("scan of 1024/up and down", scan_up_and_down, 2**12, 512, floats(2**22), floats(2**22))
LAUNCHES.cover("scan of 1024/adding all", scan_by_adding_all, 2**22, 256, floats(2**22), floats(2**22))


def copying_with(shared_floats):
    @cuda.jit
    def reverse_in_block(x, out):
        stage, t = cuda.shared.array(shared_floats, float32), cuda.threadIdx.x
        stage[t] = x[cuda.grid(1)]
        cuda.syncthreads()
        out[cuda.grid(1)] = stage[cuda.blockDim.x - 1 - t]

    return reverse_in_block


for size in 128, 12_000:
    LAUNCHES.cover(f"reverse/{size} shared floats", copying_with(size), 2**24, 128, floats(2**24), floats(2**24))


@cuda.jit
def adam_step(weights, gradient, mean, square):
    i = cuda.grid(1)
    if i < weights.size:
        mean[i] = 0.9 * mean[i] + 0.1 * gradient[i]
        square[i] = 0.999 * square[i] + 0.001 * gradient[i] ** 2
        weights[i] -= 0.001 * mean[i] / (math.sqrt(square[i]) + 1e-8)


for n in 300_000, 20_000_000:
    LAUNCHES.cover(f"adam of {n}/thread each", adam_step, n, 192, *[floats(n)] * 4)
