"""Time lesson 08's recommender on a GPU: whole queries, the fused kernel against a copy, and sparse against dense.

The target is a fused kernel at 85% of the card's copy bandwidth, on a synthetic matrix of 4 GB.
"""

import common
from parlab.gpu import xp
from parlab.lessons.recommender import experiments as speed
from parlab.lessons.recommender.ratings import load_ratings

SHAPES = [(1, 256), (2, 256), (4, 256), (8, 256), (16, 256), (4, 128), (8, 128), (4, 512)]  # loads, threads


def main() -> None:
    common.parser(__doc__).parse_args()
    common.require_gpu()
    rows: list[common.Row] = []

    def add(test: str, data: str, found: list[common.Row]) -> None:
        rows.extend({"test": test, "data": data, **row} for row in found)

    real, users = xp.asarray(load_ratings()[0]), speed.users_that_fit()
    add("query", "real", speed.time_queries(real))
    add("sparse", "real", speed.time_sparse(real, on_host=True))
    matrix = speed.synthetic_ratings(users, speed.FILMS, 1.0)
    add("bandwidth", "synthetic", speed.time_fused(matrix, SHAPES))
    # The same cells in rows ten times as long, so that `me` no longer fits a multiprocessor's cache.
    wide = matrix[: users // 10 * 10].reshape(-1, 10 * speed.FILMS)
    add("bandwidth", "synthetic, wide", speed.time_fused(wide, SHAPES))
    add("query", "synthetic", speed.time_queries(matrix, on_host=False))
    del matrix, wide
    for density in speed.DENSITIES:
        add("sparse", "synthetic", speed.time_sparse(speed.synthetic_ratings(users, speed.FILMS, density)))
    common.report(rows)


if __name__ == "__main__":
    main()
