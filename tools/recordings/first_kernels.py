"""Lesson 05's recording: each part of its experiment, and the output of its CUDA C kernel."""

import numpy as np

from parlab.gpu import to_host, xp
from parlab.lessons.first_kernels.experiments import FIRST_KERNELS, PARTS, measure_part
from parlab.recorded import Row
from recordings.store import Runs

# The lesson shows this source beside the output that was recorded for it. A test keeps the two copies equal.
C_SOURCE = """
extern "C" __global__ void count_topics(const int* topics, int n, int* totals) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        atomicAdd(&totals[topics[i]], 1);
    }
}
"""


def _cuda_c() -> Row:
    topics, totals = np.random.default_rng(0).integers(8, size=1000, dtype=np.int32), xp.zeros(8, np.int32)
    xp.RawKernel(C_SOURCE, "count_topics")((4,), (256,), (xp.asarray(topics), np.int32(topics.size), totals))
    np.testing.assert_array_equal(to_host(totals), np.bincount(topics))
    return {"experiment": "cuda_c", "source": C_SOURCE.splitlines(), "totals": to_host(totals).tolist()}


def _measure_all() -> list[Row]:
    return [*(row for part in PARTS for row in measure_part(part)), _cuda_c()]


RUNS: Runs = {FIRST_KERNELS: _measure_all}
