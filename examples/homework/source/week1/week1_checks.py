"""The checks of week 1's homework. Students get this file, so the hidden cases are in the notebook."""

import math

import numpy as np

from parlab.gpu import cuda, estimate
from parlab.teaching.cases import compare
from parlab.teaching.checker import Passed, exercise
from parlab.teaching.kernels import run_kernel, within_budget

THREADS = 32, 8


def blocks_for(shape):
    """Return a square grid that covers the table, whichever way round the kernel takes x and y."""
    return tuple(math.ceil(max(shape) / threads) for threads in THREADS)


def try_shape(kernel, shape):
    """Raise `Wrong` unless the kernel is right on a random table of this shape, with no race or bad index."""
    rng = np.random.default_rng(shape)
    table, factors = rng.integers(1, 9, shape).astype(np.float32), rng.integers(2, 9, shape[0]).astype(np.float32)
    case = {"table": table, "factors": factors, "out": np.zeros_like(table)}

    def verify(after):
        mistakes = {"the factor is left out.": table}
        compare(after["out"], table * factors[:, None], case, what="`out`", mistakes=mistakes)

    run_kernel(kernel, blocks_for(shape), THREADS, case, verify)


@cuda.jit
def _copy(source, target):
    i = cuda.grid(1)
    target[i] = source[i]


@exercise("weigh_rows", hints=["`cuda.grid(2)` gives x and y.", "The lanes of a warp differ in x, and share y."])
def _weigh_rows(kernel):
    for shape in (2, 2), (40, 40):
        try_shape(kernel, shape)
    table = np.ones((2048, 2048), np.float32)
    yours = estimate(kernel, blocks_for(table.shape), THREADS, table, table[0].copy(), table.copy()).seconds
    copy = estimate(_copy, table.size // 256, 256, table.ravel(), table.flatten()).seconds
    cause = "neighbouring lanes are in different rows, so their accesses are not coalesced."
    within_budget("its modelled time as a multiple of a plain copy's", round(yours / copy, 1), 2, cause)
    return Passed("2 tables", note=f"It takes {yours / copy:.1f} times as long as a plain copy (modelled).")
