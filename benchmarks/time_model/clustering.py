"""Launches on which the model was developed: the two steps of k-means."""

import numpy as np
from launches import Launches, floats, integers
from numba import float32

from parlab.gpu import cuda

LAUNCHES = Launches()


@cuda.jit
def assign_by_rows(points, centres, labels):
    i = cuda.grid(1)
    if i < points.shape[0]:
        best, nearest = np.inf, 0
        for k in range(centres.shape[0]):
            distance = 0.0
            for d in range(points.shape[1]):
                distance += (points[i, d] - centres[k, d]) ** 2
            if distance < best:
                best, nearest = distance, k
        labels[i] = nearest


@cuda.jit
def assign_by_columns(points, centres, labels):
    i = cuda.grid(1)
    if i < points.shape[1]:
        best, nearest = float32(np.inf), 0
        for k in range(centres.shape[0]):
            distance = float32(0)
            for d in range(points.shape[0]):
                gap = points[d, i] - centres[k, d]
                distance += gap * gap
            if distance < best:
                best, nearest = distance, k
        labels[i] = nearest


@cuda.jit
def sums_by_atomics(points, labels, sums, counts):
    i = cuda.grid(1)
    if i < labels.size:
        for d in range(points.shape[0]):
            cuda.atomic.add(sums, (labels[i], d), points[d, i])
        cuda.atomic.add(counts, labels[i], 1)


@cuda.jit
def sums_by_elements(points, labels, sums):
    i, d = divmod(cuda.grid(1), points.shape[1])
    if i < labels.size:
        cuda.atomic.add(sums, (labels[i], d), points[i, d])


@cuda.jit
def sums_by_scanning(points, labels, sums):
    k, d, total = cuda.blockIdx.x, cuda.threadIdx.x, float32(0)
    for i in range(labels.size):
        if labels[i] == k:
            total += points[i, d]
    sums[k, d] = total


def add_problem(n, K, D):
    @cuda.jit
    def assign_shared(points, centres, labels):
        near = cuda.shared.array((K, D), float32)
        for j in range(cuda.threadIdx.x, K * D, cuda.blockDim.x):
            near[j // D, j % D] = centres[j // D, j % D]
        cuda.syncthreads()
        i = cuda.grid(1)
        if i < labels.size:
            best, nearest = float32(np.inf), 0
            for k in range(K):
                distance = float32(0)
                for d in range(D):
                    gap = points[d, i] - near[k, d]
                    distance += gap * gap
                if distance < best:
                    best, nearest = distance, k
            labels[i] = nearest

    @cuda.jit
    def assign_in_registers(points, centres, labels):
        near, point = cuda.shared.array((K, D), float32), cuda.local.array(D, float32)
        for j in range(cuda.threadIdx.x, K * D, cuda.blockDim.x):
            near[j // D, j % D] = centres[j // D, j % D]
        cuda.syncthreads()
        for i in range(cuda.grid(1), labels.size, cuda.gridsize(1)):
            for d in range(D):
                point[d] = points[d, i]
            best, nearest = float32(np.inf), 0
            for k in range(centres.shape[0]):
                distance = float32(0)
                for d in range(D):
                    distance += (point[d] - near[k, d]) ** 2
                if distance < best:
                    best, nearest = distance, k
            labels[i] = nearest

    @cuda.jit
    def sums_privatised(points, labels, sums):
        own = cuda.shared.array((K, D), float32)
        for j in range(cuda.threadIdx.x, K * D, cuda.blockDim.x):
            own[j // D, j % D] = 0
        cuda.syncthreads()
        for i in range(cuda.grid(1), labels.size, cuda.gridsize(1)):
            label = labels[i]
            for d in range(D):
                cuda.atomic.add(own, (label, d), points[d, i])
        cuda.syncthreads()
        for j in range(cuda.threadIdx.x, K * D, cuda.blockDim.x):
            cuda.atomic.add(sums, (j // D, j % D), own[j // D, j % D])

    rows, columns, centres, labels = floats(n, D), floats(D, n), floats(K, D), integers(n, below=K)
    job = f"assign to {K} centres of {D}"
    LAUNCHES.cover(f"{job}/rows", assign_by_rows, n, 256, rows, centres, labels)
    LAUNCHES.cover(f"{job}/columns", assign_by_columns, n, 256, columns, centres, labels)
    LAUNCHES.cover(f"{job}/shared", assign_shared, n, 256, columns, centres, labels)
    LAUNCHES.add(f"{job}/registers", assign_in_registers, 1056, 256, columns, centres, labels)
    job = f"sum {K} clusters of {D}"
    LAUNCHES.cover(f"{job}/atomics", sums_by_atomics, n, 256, columns, labels, centres, integers(K))
    LAUNCHES.cover(f"{job}/elements", sums_by_elements, n * D, 256, rows, labels, centres)
    LAUNCHES.add(f"{job}/scanning", sums_by_scanning, K, D, rows, labels, centres)
    LAUNCHES.add(f"{job}/privatised", sums_privatised, 528, 256, columns, labels, centres)


add_problem(2**21, 16, 8)
add_problem(2**20, 64, 32)
add_problem(500_000, 10, 50)
