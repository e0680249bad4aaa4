"""Checks and hints for lesson 00, Start here."""

import numpy as np

from parlab._types import Answer
from parlab.teaching.cases import attempt, expect, mismatch
from parlab.teaching.checker import exercise


@exercise(
    "visits_per_second",
    hints=[
        "One sweep visits every token once. How many visits does the whole run make?",
        "Two sweeps over 100 tokens are 200 visits. If they take 4 seconds, that is 50 a second.",
        "Multiply the tokens by the sweeps, then divide by the seconds.",
    ],
)
def _visits_per_second(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    cases = [(100, 3, 4.0), (10, 2, 8.0), (1, 1, 0.5)]
    cases += [(int(rng.integers(1, 10**6)), int(rng.integers(2, 500)), rng.uniform(0.01, 60)) for _ in range(17)]
    for n_tokens, sweeps, seconds in cases:
        visits = n_tokens * sweeps
        mistakes = {
            "counting one sweep only. Every sweep visits all the tokens again.": n_tokens / seconds,
            "dividing the wrong way round, which gives seconds per token.": seconds / visits,
            "dividing by the sweeps. More sweeps in the same time is faster.": n_tokens / sweeps / seconds,
            "multiplying by the seconds. A longer time is a lower speed.": visits * seconds,
            "rounding. Divide with `/`, not `//`.": visits // seconds,
            "giving millions of tokens. Return plain tokens per second.": visits / seconds / 1e6,
        }
        case = {"n_tokens": n_tokens, "sweeps": sweeps, "seconds": seconds}
        expect(answer, case, visits / seconds, mistakes=mistakes, otherwise="not dividing all the visits by the time.")
    return f"{len(cases)} cases"


@exercise(
    "fair_shares",
    hints=[
        "First give every worker the same whole number of items. How many items are left over?",
        "`n_items // workers` is the equal share, and `n_items % workers` is what is left over.",
        "Fewer items are left over than there are workers, so that many workers can each take one more.",
    ],
)
def _fair_shares(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    cases = [(10, 4), (12, 3), (2, 5), (7, 1), (0, 3), (22570, 8)]
    cases += [(int(rng.integers(1, 1000)), int(rng.integers(2, 65))) for _ in range(14)]
    for n_items, workers in cases:
        case = {"n_items": n_items, "workers": workers}
        shares, _ = attempt(answer, case)
        if cause := _unfairness(shares, n_items, workers):
            example = [len(range(worker, n_items, workers)) for worker in range(workers)]
            raise mismatch("these are not fair shares (their order is up to you).", case, example, shares, cause)
    return f"{len(cases)} cases"


def _unfairness(shares: object, n_items: int, workers: int) -> str:
    """Return what is wrong with the shares, or nothing."""
    if shares is None:
        return "the function returns nothing. Is a `return` missing?"
    if not isinstance(shares, list | tuple | np.ndarray) or any(np.asarray(share).ndim for share in shares):
        return "not returning a list of counts, with one number for each worker."
    if len(shares) != workers:
        return f"{len(shares)} shares for {workers} workers. Each worker needs an entry, even if it is 0."
    if any(share != int(share) for share in shares):
        return "an item cannot be split. `//` divides and rounds down."
    if sum(shares) < n_items:
        return f"the shares add up to {sum(shares)}, not {n_items}. Who takes the items that are left over?"
    if sum(shares) > n_items:
        return f"the shares add up to {sum(shares)}, not {n_items}. Only some workers should get an extra item."
    if max(shares) - min(shares) > 1:
        return f"one worker has {max(shares)} and another {min(shares)}. Hand out the left-over items one each."
    return ""
