"""Launches on which the model was developed: streams, transposes, products, sums, histograms and branches."""

import math

import numpy as np
from launches import Launches, doubles, floats, integers, random_indices
from numba import float32

from parlab.gpu import cuda

F = np.float32
LAUNCHES = Launches()


@cuda.jit
def axpy(x, y, a):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = a * x[i] + y[i]


@cuda.jit
def axpy_looping(x, y, a):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] = a * x[i] + y[i]


@cuda.jit
def axpy_in_runs(x, y, a):
    first = 32 * cuda.grid(1)
    for i in range(first, first + 32):
        y[i] = a * x[i] + y[i]


for n in 2**12, 2**20:
    LAUNCHES.cover(f"axpy of {n}/256 threads", axpy, n, 256, floats(n), floats(n), F(2))
N = 2**25
for size in 8, 32, 256, 1024:
    LAUNCHES.cover(f"axpy/{size} threads", axpy, N, size, floats(N), floats(N), F(2))
for count in 8, 132, 528, 1056:
    LAUNCHES.add(f"axpy/{count} looping blocks", axpy_looping, count, 256, floats(N), floats(N), F(2))
LAUNCHES.cover("axpy/a run of 32 each", axpy_in_runs, N // 32, 256, floats(N), floats(N), F(2))


@cuda.jit
def transpose_directly(a, out):
    x, y = cuda.grid(2)
    out[x, y] = a[y, x]


def transpose_through(width):
    @cuda.jit
    def transpose(a, out):
        tile = cuda.shared.array((32, width), float32)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        left, top = 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
        for j in range(0, 32, 8):
            tile[y + j, x] = a[top + y + j, left + x]
        cuda.syncthreads()
        for j in range(0, 32, 8):
            out[left + y + j, top + x] = tile[x, y + j]

    return transpose


def squares(n, count):
    return tuple(floats(n, n) for _ in range(count))


for block in (32, 8), (8, 32), (16, 16), (1, 256):
    LAUNCHES.cover(f"transpose/direct {block}", transpose_directly, (4096, 4096), block, *squares(4096, 2))
LAUNCHES.add("transpose/tile", transpose_through(32), (128, 128), (32, 8), *squares(4096, 2))
LAUNCHES.add("transpose/padded tile", transpose_through(33), (128, 128), (32, 8), *squares(4096, 2))


@cuda.jit
def product_lanes_across(a, b, out):
    column, row = cuda.grid(2)
    total = F(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, column]
    out[row, column] = total


@cuda.jit
def product_lanes_down(a, b, out):
    row, column = cuda.grid(2)
    total = F(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, column]
    out[row, column] = total


@cuda.jit
def product_in_doubles(a, b, out):
    column, row = cuda.grid(2)
    total = 0.0
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, column]
    out[row, column] = total


@cuda.jit
def product_tiled(a, b, out):
    left, right = cuda.shared.array((32, 32), float32), cuda.shared.array((32, 32), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = F(0)
    for first in range(0, a.shape[1], 32):
        left[y, x] = a[row, first + x]
        right[y, x] = b[first + y, column]
        cuda.syncthreads()
        for k in range(32):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    out[row, column] = total


for each in product_lanes_across, product_lanes_down, product_in_doubles, product_tiled:
    LAUNCHES.add(f"matrix product/{each.__name__[8:]}", each, (32, 32), (32, 32), *squares(1024, 3))
    LAUNCHES.add(f"small matrix product/{each.__name__[8:]}", each, (4, 4), (32, 32), *squares(128, 3))
for each in product_lanes_across, product_lanes_down:
    LAUNCHES.cover(f"large matrix product/{each.__name__[8:]}", each, (3072, 3072), (16, 16), *squares(3072, 3))


@cuda.jit
def sum_by_atomics(x, out):
    cuda.atomic.add(out, 0, x[cuda.grid(1)])


@cuda.jit
def sum_interleaved(x, out):
    pad, t = cuda.shared.array(256, float32), cuda.threadIdx.x
    pad[t] = x[cuda.grid(1)]
    gap = 1
    while gap < 256:
        cuda.syncthreads()
        if t % (2 * gap) == 0:
            pad[t] += pad[t + gap]
        gap *= 2
    if t == 0:
        out[cuda.blockIdx.x] = pad[0]


@cuda.jit
def sum_folding(x, out):
    pad, t = cuda.shared.array(256, float32), cuda.threadIdx.x
    pad[t] = x[cuda.grid(1)]
    half = 128
    while half > 0:
        cuda.syncthreads()
        if t < half:
            pad[t] += pad[t + half]
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = pad[0]


@cuda.jit
def sum_in_strides(x, out):
    total = F(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        total += x[i]
    for gap in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, gap)
    if cuda.laneid == 0:
        cuda.atomic.add(out, 0, total)


for each in sum_by_atomics, sum_interleaved, sum_folding:
    LAUNCHES.cover(f"sum/{each.__name__[4:]}", each, N, 256, floats(N), floats(N // 256))
for count in 1, 132, 1056:
    LAUNCHES.add(f"sum/{count} blocks in strides", sum_in_strides, count, 256, floats(N), floats(1))


@cuda.jit
def histogram_global(values, counts):
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(counts, values[i], 1)


@cuda.jit
def histogram_shared(values, counts):
    own = cuda.shared.array(4096, np.int32)
    for k in range(cuda.threadIdx.x, counts.size, cuda.blockDim.x):
        own[k] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[i], 1)
    cuda.syncthreads()
    for k in range(cuda.threadIdx.x, counts.size, cuda.blockDim.x):
        cuda.atomic.add(counts, k, own[k])


for bins in 16, 256, 4096:
    for each in histogram_global, histogram_shared:
        name = f"histogram of {bins}/{each.__name__[10:]}"
        LAUNCHES.add(name, each, 528, 256, integers(2**24, below=bins), integers(bins))


@cuda.jit
def two_paths(x, run):
    i = cuda.grid(1)
    value = x[i]
    if (i // run) % 2 == 0:
        for _ in range(200):
            value = value * F(0.999) + F(0.25)
    else:
        for _ in range(200):
            value = value * F(-0.5) - F(0.125)
    x[i] = value


for run in 1, 32:
    LAUNCHES.cover(f"two paths/runs of {run}", two_paths, 2**22, 256, floats(2**22), run)


@cuda.jit
def waves(x):
    i = cuda.grid(1)
    value = x[i]
    for _ in range(20):
        value = math.sqrt(math.exp(-value) + math.sin(value) * math.sin(value))
    x[i] = value


for make in floats, doubles:
    LAUNCHES.cover(f"math functions/{make.__name__}", waves, 2**22, 256, make(2**22))


@cuda.jit
def gather(x, order, out):
    i = cuda.grid(1)
    out[i] = x[order[i]]


LAUNCHES.cover("gather/in order", gather, N, 256, floats(N), lambda: np.arange(N, dtype=np.int32), floats(N))
for power in 12, 16, 20, 25:
    order = random_indices(N, 2**power)
    LAUNCHES.cover(f"gather/at random from 2^{power}", gather, N, 256, floats(2**power), order, floats(N))
