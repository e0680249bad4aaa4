"""Lesson 06's recording. On a card the notebook passes its own kernels, and a test holds these to their cost."""

import numpy as np

from parlab.corpus import load
from parlab.gpu import cuda
from parlab.lessons.divergence_and_banks.experiments import (
    DIVERGENCE_AND_BANKS,
    time_branches,
    time_loops,
    time_strides,
    time_tiles,
)
from parlab.lessons.divergence_and_banks.kernels import grow, padded_products, shrink
from parlab.recorded import Row
from recordings.store import Runs


@cuda.jit
def two_paths(x, path, out, steps):
    i = cuda.grid(1)
    if i < x.size:
        if path[i] == 0:
            out[i] = grow(x[i], steps)
        else:
            out[i] = shrink(x[i], steps)


@cuda.jit
def uneven(x, lengths, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = grow(x[i], lengths[i])


@cuda.jit
def products_direct(rows, out):
    lane, warp, block = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.x
    total = np.float32(0)
    for k in range(rows.shape[2]):
        total += rows[block, warp, k] * rows[block, lane, k]
    out[block, warp, lane] = total


def _measure_all() -> list[Row]:
    return [
        *time_branches(two_paths),
        *time_strides(),
        *time_tiles(products_direct, padded_products(0)),
        *time_loops(uneven, np.bincount(load("sotu").doc_ids)),
    ]


RUNS: Runs = {DIVERGENCE_AND_BANKS: _measure_all}
