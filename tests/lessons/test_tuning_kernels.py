"""Lesson 07a."""

import numpy as np

from parlab.lessons.tuning_kernels import kernels

CASES = {
    "l07a_axpy": (kernels.axpy, 2, 64),
    "l07a_slow_density": (kernels.slow_density, 2, 64),
    "l07a_single_density": (kernels.single_density, 2, 64),
    "l07a_plain_product": (kernels.plain_product, *kernels.product_grid(20, 20)),
    "l07a_product_in_tiles": (kernels.product_in_tiles, *kernels.product_grid(20, 20)),
    "l07a_binary_search": (kernels.binary_search, 2, 64),
}


def arguments(name):
    rng = np.random.default_rng(0)
    if "product" in name:
        return [*rng.integers(-4, 5, (3, 20, 20)).astype(np.float32)]
    x, y, out = rng.integers(0, 9, (3, 128)).astype(np.float32)
    return [np.float32(2), x, y, out] if "axpy" in name else [np.sort(x), y, out]
