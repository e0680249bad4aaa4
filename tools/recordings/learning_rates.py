"""The search for a learning rate that both of lesson 14's recordings use."""

import math
from collections.abc import Callable, Sequence


def best_rate(
    needed: Callable[[float, int, int], int | None], rates: Sequence[float], seeds: Sequence[int], limit: int
) -> tuple[float, float]:
    """Return the rate that needs the least fresh data on average, and that average. A miss counts as the `limit`.

    `needed(rate, seed, most)` trains on up to `most` fresh data, and returns how much reached the target, or None.
    A rate is given up as soon as it cannot win, so put the likeliest first.
    """
    best, best_total = rates[0], math.inf
    for rate in rates:
        total = 0
        for seed in seeds:
            total += needed(rate, seed, int(min(limit, best_total - total))) or limit
            if total >= best_total:
                break
        else:
            best, best_total = rate, total
    return best, best_total / len(seeds)
