"""Launches of the library's LDA kernels."""

import numpy as np

from parlab.lda.gpu import pcgs as pcgs_gpu
from parlab.lda.gpu import sampler as gpu_sampler
from parlab.lda.gpu import warp, warp_kernel

N, K = 32, 20  # every token has a document and a word of its own, so no result depends on timing
IDS = np.arange(N, dtype=np.int32)
TOPICS = IDS * 7 % K
ONE_HOT = np.eye(K, dtype=np.int32)[TOPICS]
CELLS = np.pad(ONE_HOT, [(0, 0), (0, 32 - K)]).astype(np.uint16).view(np.uint64).ravel()
WIDE_CELLS = CELLS.view(np.uint16).astype(np.uint32).view(np.uint64)
TOTALS = ONE_HOT.sum(axis=0, dtype=np.int32)
PRIORS = *np.float32([0.1, 0.01, 0.32]), np.uint64(5)
PIECES = np.column_stack([IDS, IDS, IDS * 0 + 1])
ROUNDS = np.stack([TOTALS, TOTALS * 0])

CASES = {
    "lda_count": (gpu_sampler._count, 1, 64, (IDS, TOPICS, ONE_HOT * 0)),
    "lda_pack": (warp_kernel.pack_counts, 1, 64, (IDS * 8, TOPICS, CELLS * 0, np.int32(0))),
    "lda_unpack": (warp_kernel.unpack_counts, N, 32, (IDS * 8, CELLS, np.int32(0), ONE_HOT * 0)),
    "lda_warp": (
        warp_kernel.sweep_kernel(*warp.geometry(K)),
        1,
        128,
        (PIECES, IDS * 8, TOPICS, ONE_HOT, CELLS, np.int32(0), TOTALS, *PRIORS),
    ),
    "lda_warp_hot": (
        warp_kernel.sweep_kernel(*warp.geometry(K), 2),
        1,
        128,
        (PIECES, IDS * 16, TOPICS, ONE_HOT, WIDE_CELLS, np.int32(N * 16), TOTALS, *PRIORS),
    ),
    "lda_begin_sweep": (pcgs_gpu._begin_sweep, 1, 32, (ROUNDS, np.zeros(1, np.int64))),
    "lda_pcgs": (
        pcgs_gpu.round_kernel(1),
        2,
        32,
        (0, np.array([0, 12, N]), IDS, IDS, TOPICS, ONE_HOT, ONE_HOT, ROUNDS, np.zeros(1, np.int64), *PRIORS),
    ),
}


def arguments(name):
    return [value.copy() if isinstance(value, np.ndarray) else value for value in CASES[name][3]]
