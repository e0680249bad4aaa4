"""Lesson 05 on a GPU: transfers, asynchronous timing, launches, strides, three histograms and a CUDA C kernel."""

import numpy as np

import common
from parlab.gpu import to_host, xp
from parlab.lessons.first_kernels.experiments import _EXPERIMENTS, _run

# The lesson shows this source with the output recorded here. A test keeps the two copies equal.
SOURCE = """
extern "C" __global__ void count_topics(const int* topics, int n, int* totals) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        atomicAdd(&totals[topics[i]], 1);
    }
}
"""


def cuda_c() -> common.Row:
    topics = np.random.default_rng(0).integers(8, size=1000, dtype=np.int32)
    totals = xp.zeros(8, np.int32)
    xp.RawKernel(SOURCE, "count_topics")((4,), (256,), (xp.asarray(topics), np.int32(topics.size), totals))
    np.testing.assert_array_equal(to_host(totals), np.bincount(topics))
    return {"experiment": "cuda_c", "source": SOURCE.splitlines(), "totals": to_host(totals).tolist()}


def main() -> None:
    common.parser(__doc__).parse_args()
    common.require_gpu()
    rows = [{"experiment": name} | row for name in _EXPERIMENTS for row in _run(name)]
    common.report([*rows, cuda_c()])


if __name__ == "__main__":
    main()
