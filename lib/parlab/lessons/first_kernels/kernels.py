"""The kernels that lesson 05's experiments time."""

import math

import numpy as np

from parlab.gpu import cuda

TOPICS = 32


@cuda.jit
def add_one(x, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] + np.float32(1)


@cuda.jit
def nested_roots(x, steps, out):
    i = cuda.grid(1)
    if i < out.size:
        start = value = x[i]
        for _ in range(steps):
            value = math.sqrt(value + start)
        out[i] = value


@cuda.jit
def read_strided(x, stride, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[(i * stride) & (x.size - 1)]  # wraps round, so that every stride makes as many reads


@cuda.jit
def count_racing(topics, totals):
    i = cuda.grid(1)
    if i < topics.size:
        totals[topics[i]] += 1


@cuda.jit
def count_atomic(topics, totals):
    i = cuda.grid(1)
    if i < topics.size:
        cuda.atomic.add(totals, topics[i], 1)


@cuda.jit
def count_shared(topics, totals):
    ours = cuda.shared.array(TOPICS, np.int32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    if t < TOPICS:
        ours[t] = 0
    cuda.syncthreads()
    if i < topics.size:
        cuda.atomic.add(ours, topics[i], 1)
    cuda.syncthreads()
    if t < TOPICS:
        cuda.atomic.add(totals, t, ours[t])
