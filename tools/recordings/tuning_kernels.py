"""Lesson 07a's recordings: the times of its launches, and an Nsight Compute report on the tiled product."""

import csv
import math
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
from numba import float32

from parlab._types import Kernel
from parlab.gpu import cuda, xp
from parlab.gpu.timing import seconds_on_card, time_launch
from parlab.lessons.tuning_kernels import kernels
from parlab.lessons.tuning_kernels.experiments import BLOCKS, NSIGHT, TABLES, THREADS, TUNING
from parlab.lessons.tuning_kernels.kernels import CENTRES
from parlab.recorded import Row
from recordings.store import Runs

_PROFILED = """
from parlab.gpu import xp
from parlab.lessons.tuning_kernels import kernels
blocks, threads, matrices = kernels.PRODUCT_LAUNCH
kernels.product_in_tiles[blocks, threads](*(each.allocate(xp) for each in matrices))
"""


@cuda.jit
def slow_density(x, centres, out):
    i = cuda.grid(1)
    if i < len(x):
        total = 0.0
        for k in range(CENTRES):
            gap = x[i] - centres[k]
            total += math.exp(-gap * gap / 2)
        out[i] = total / CENTRES


@cuda.jit
def single_density(x, centres, out):
    i = cuda.grid(1)
    if i < len(x):
        total = float32(0)
        for k in range(CENTRES):
            gap = x[i] - centres[k]
            total += math.exp(float32(-0.5) * gap * gap)
        out[i] = total * float32(1 / CENTRES)


@cuda.jit
def plain_product(a, b, out):
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = total


def time_launches() -> list[Row]:
    def row(kernel: Kernel, launch: kernels.FullSize, **facts: int) -> Row:
        seconds = time_launch(kernel, launch.blocks, launch.threads, *launch.arguments).seconds
        return {"kernel": kernel.py_func.__name__, **facts, "seconds": seconds}

    matrix = xp.random.random((kernels.SIDE, kernels.SIDE), np.float32)
    return [
        *(row(kernels.axpy, kernels.axpy_launch(b, t), blocks=b, threads=t) for t in THREADS for b in BLOCKS),
        *(row(kernel, kernels.DENSITY_LAUNCH) for kernel in (slow_density, single_density)),
        *(row(kernel, kernels.PRODUCT_LAUNCH) for kernel in (plain_product, kernels.product_in_tiles)),
        {"kernel": "cuBLAS", "seconds": seconds_on_card(partial(xp.matmul, matrix, matrix), burst=20)},
        *(row(kernels.binary_search, kernels.search_launch(entries), entries=entries) for entries in TABLES),
    ]


def profile_product() -> list[Row]:
    """Return the lines of Nsight Compute's report on the tiled product."""
    if not shutil.which("ncu"):
        raise RuntimeError("this recording needs Nsight Compute's `ncu` on the PATH")
    options = "--clock-control none --section SpeedOfLight --section LaunchStats --section Occupancy --csv"
    command = ["ncu", *options.split(), "--kernel-name", "regex:product_in_tiles", sys.executable, "-c", _PROFILED]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    report = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
    fields = {"section": "Section Name", "metric": "Metric Name", "unit": "Metric Unit", "value": "Metric Value"}
    return [{ours: line[theirs] for ours, theirs in fields.items()} for line in report if line["Metric Name"]]


RUNS: Runs = {TUNING: time_launches, NSIGHT: profile_product}
