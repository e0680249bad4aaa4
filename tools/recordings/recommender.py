"""Lesson 08's queries and kernels on a card, on the real ratings and on gigabytes of synthetic ones."""

from parlab.gpu import xp
from parlab.lessons.recommender.experiments import (
    RECOMMENDER,
    large_ratings,
    time_densities,
    time_fused,
    time_queries,
    time_sparse,
)
from parlab.lessons.recommender.ratings import load_ratings
from parlab.recorded import Row
from recordings.store import Runs

SHAPES = [(1, 256), (2, 256), (4, 256), (8, 256), (16, 256), (4, 128), (8, 128), (4, 512)]  # loads, threads


def time_everything() -> list[Row]:
    real = xp.asarray(load_ratings()[0])
    found = {
        ("query", "real"): time_queries(real),
        ("sparse", "real"): time_sparse(real, on_host=True),
        ("bandwidth", "synthetic"): time_fused(large_ratings(), SHAPES),
        # As many cells in rows ten times as long, so that `me` no longer fits a multiprocessor's cache.
        ("bandwidth", "synthetic, wide"): time_fused(large_ratings(wider=10), SHAPES),
        ("query", "synthetic"): time_queries(large_ratings(), on_host=False),
        ("sparse", "synthetic"): time_densities(),
    }
    return [{"test": test, "data": data, **row} for (test, data), rows in found.items() for row in rows]


RUNS: Runs = {RECOMMENDER: time_everything}
