"""Checks and hints for lesson 15, Capstone."""

import numpy as np

from parlab._types import Answer
from parlab.lessons.capstone import answers
from parlab.lessons.capstone.sweep_rules import check_sweep
from parlab.teaching.cases import attempt, compare, expect_each, mismatch
from parlab.teaching.checker import exercise
from parlab.teaching.shared import samplers


@exercise(
    "adlda_ceiling",
    hints=[
        "Find the time of one parallel sweep first: the busiest worker's sampling, and then the merge.",
        "The busiest worker has the larger of two numbers: a fair share of the tokens, and the longest document.",
        "Divide `doc_lengths.sum()` by that larger number plus `n_words`.",
    ],
    library=[answers.ceiling],
)
def _adlda_ceiling(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    cases = [(np.array([30, 30, 20, 20]), 10, 2), (np.array([70, 10, 10, 10]), 10, 4), (np.array([9]), 4, 1)]
    for _ in range(17):
        cases.append((rng.integers(1, 300, rng.integers(2, 60)), int(rng.integers(2, 200)), int(rng.integers(2, 33))))

    def busiest(lengths: np.ndarray, workers: int) -> float:
        return max(lengths.sum() / workers, lengths.max())

    mistakes = {
        "leaving out the merge.": lambda n, v, p: n.sum() / busiest(n, p),
        "the sum of the sampling and the merge needs brackets round it.": lambda n, v, p: n.sum() / busiest(n, p) + v,
        "returning the time. The speed-up is the serial time divided by it.": lambda n, v, p: busiest(n, p) + v,
        "dividing the wrong way round.": lambda n, v, p: (busiest(n, p) + v) / n.sum(),
        "splitting a document. One worker takes all of the longest.": lambda n, v, p: n.sum() / (n.sum() / p + v),
        "counting only the longest document. A fair share can be larger.": lambda n, v, p: n.sum() / (n.max() + v),
        "taking the smaller of the two limits.": lambda n, v, p: n.sum() / (min(n.sum() / p, n.max()) + v),
        "counting documents, not tokens.": lambda n, v, p: len(n) / (max(len(n) / p, n.max()) + v),
        "`np.max(a, b)` takes b as an axis. Use `max(a, b)`.": lambda n, v, p: np.max(n.sum() / p, n.max()),
        "scaling the merge, which takes `n_words` units for any P.": lambda n, v, p: answers.ceiling(n, v * p, p),
        "charging the serial sampler for a merge.": lambda n, v, p: (n.sum() + v) / (busiest(n, p) + v),
        "rounding the fair share down. Divide with `/`.": lambda n, v, p: n.sum() / (max(n.sum() // p, n.max()) + v),
        "rounding the fair share up.": lambda n, v, p: n.sum() / (np.ceil(busiest(n, p)) + v),
    }
    named = [dict(zip(("doc_lengths", "n_words", "workers"), case)) for case in cases]
    otherwise = "for any P, the speed-up is all the tokens divided by the busiest worker's tokens plus the merge."
    return expect_each(answer, named, answers.ceiling, mistakes, otherwise)


@exercise(
    "parallel_sweep",
    hints=[
        "AD-LDA is the shorter: give each of `chain.shards(workers)` a copy of `chain.word_topic`, and a thread.",
        "`Thread(target=chain.redraw, args=(shard, copy))` makes a worker. Start them all, and then join them all.",
        "The new table is the old one plus each copy's changes. Its column sums are the new `chain.topic_total`.",
    ],
    library=[answers.sweep, samplers.adlda_step, samplers.pcgs_step, samplers.on_copies, samplers.in_rounds],
)
def _parallel_sweep(answer: Answer) -> str:
    cases = (6, 2), (10, 3), (2, 1), (23, 5)
    for n_docs, workers in cases:
        check_sweep(answer, n_docs, workers)
    return f"{len(cases)} cases, each in 3 forced orders"


@exercise(
    "finishing_time",
    hints=[
        "Walk through the two arrays together, and stop at the first score that is good enough.",
        "`for time, score in zip(seconds, scores):` does the walk. If the loop ends, the run never got there.",
    ],
    library=[answers.first_time],
)
def _finishing_time(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    clock, wobbly = np.array([0.5, 1.5, 2.5, 3.5, 4.5]), np.array([-9.0, -8.0, -7.0, -7.75, -6.5])
    cases = [(clock, wobbly, target) for target in (-7.5, -8.0, -6.0, -9.5, -6.5)]
    cases += [(clock, np.array([-9.0, -7.0, -8.5, -8.0, last]), -7.5) for last in (-6.5, -7.75)]  # an early peak
    for n in rng.integers(1, 40, 13):
        cases.append((rng.random(n).cumsum(), -9 + rng.normal(0.1, 0.2, n).cumsum(), rng.uniform(-9, -7)))
    never, last = "a run that never reaches the target takes `np.inf`", "taking the last good score. Stop at the first"
    mistakes = {
        "testing with `>`. A score equal to the target counts.": lambda t, s, goal: min(t[s > goal], default=np.inf),
        f"{last}.": lambda t, s, goal: max(t[s >= goal], default=np.inf),
        f"{last}, and allow for none.": lambda t, s, goal: t[s >= goal][-1],
        "a binary search, which needs scores that never fall.": lambda t, s, goal: [*t, np.inf][s.searchsorted(goal)],
        "judging by the last score. A run that reaches the target has finished, even if it falls again.": (
            lambda t, s, goal: t[s >= goal][0] if s[-1] >= goal else np.inf
        ),
        "returning the position in the array, not the time.": lambda t, s, goal: np.argmax(s >= goal),
        "returning the score, not the time.": lambda t, s, goal: next(iter(s[s >= goal]), np.inf),
        "giving up at the first score. Return `np.inf` after the loop.": lambda t, s, goal: (
            t[0] if s[0] >= goal else np.inf
        ),
        f"{never}. Return that after the loop.": lambda t, s, goal: min(t[s >= goal], default=None),
        f"{never}, but `argmax` gives 0 if nothing is true.": lambda t, s, goal: t[np.argmax(s >= goal)],
        f"{never}, and has no first good score.": lambda t, s, goal: t[s >= goal][0],
    }
    named = [dict(zip(("seconds", "scores", "target"), case)) for case in cases]
    otherwise = f"not taking the first score that is at least the target. Higher is better, and {never}."
    return expect_each(answer, named, answers.first_time, mistakes, otherwise)


@exercise(
    "clear_winner",
    hints=[
        "Take each method in turn, and compare its slowest run with the runs of every other method.",
        "A method wins if `max(mine) < min(theirs)` for all the others. Don't compare it with itself.",
    ],
    library=[answers.winner],
)
def _clear_winner(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    cases: list[dict[str, list[float]]] = [
        {"serial": [5, 6, 7], "pcgs": [2, 3, 4]},
        {"serial": [5, 6, 7], "pcgs": [2, 5.5, 3]},
        {"serial": [8, 9, 9], "adlda": [4, 3, 5], "pcgs": [1, 3, 2]},
        {"warp": [1, np.inf, 1], "serial": [8, 9, 7]},
        {"serial": [7, 8, 9], "adlda": [np.inf, np.inf, np.inf]},
        {"pcgs": [2, 3, 4], "adlda": [5, 5, 5], "serial": [9, 3.5, 9]},
        {"adlda": [np.inf, np.inf], "warp": [np.inf, np.inf]},
    ]
    for _ in range(13):
        names = rng.permutation(["serial", "adlda", "pcgs", "warp"])[: rng.integers(2, 5)].tolist()
        cases.append({name: (rng.uniform(1, 5) + rng.random(rng.integers(1, 6))).round(2).tolist() for name in names})
    for times in cases:
        leader, *others = sorted(times, key=lambda name: max(times[name]))
        rival = min(others, key=lambda name: min(times[name]))
        slowest, fastest = max(times[leader]), min(times[rival])
        expected = leader if slowest < fastest else None
        actual, after = attempt(answer, {"times": times})
        if after["times"] != times:
            cause = "`pop`, `del` or `sort` on the argument. Work on a copy."
            raise mismatch("it changes `times`.", {"times": times}, times, after["times"], cause)
        if not isinstance(actual, str | None) or actual not in (*times, None):
            cause = "not returning a method's name, or `None` without quotation marks."
        elif actual == expected:
            continue
        elif expected is None:
            cause = f"the runs overlap or tie: {leader}'s slowest takes {slowest:g}, and {rival}'s fastest {fastest:g}."
        elif actual is None:
            cause = "comparing a method with itself, a missing `return`, or a `return None` inside the loop."
        else:
            cause = "picking a slower method. Fewer seconds is better."
        raise mismatch("this is not the clear winner.", {"times": times}, expected, actual, cause)
    return f"{len(cases)} cases"


@exercise(
    "most_typical",
    hints=[
        "Work out one score for each document. `doc_topic.sum(axis=1)` gives their lengths.",
        "K is `doc_topic.shape[1]`. `np.argsort` puts the smallest first, so sort the scores' negatives.",
    ],
    library=[answers.typical],
)
def _most_typical(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    cases = [(np.array([[1, 0], [40, 60], [19, 1], [0, 5]]), 0, 0.1, 3), (np.array([[2, 3]]), 1, 0.1, 3)]
    for _ in range(18):
        n_docs, n_topics = rng.integers(5, 60), rng.integers(2, 9)
        table = np.array([rng.multinomial(n, rng.dirichlet([0.4] * n_topics)) for n in rng.geometric(0.1, n_docs)])
        cases.append((table, int(rng.integers(n_topics)), float(rng.choice([0.1, 0.5, 2])), int(rng.integers(1, 8))))
    tried = []
    for table, topic, alpha, n in cases:
        case = {"doc_topic": table, "topic": topic, "alpha": alpha, "n": n}
        (actual, after), expected = attempt(answer, case), answers.typical(table, topic, alpha, n)
        compare(after["doc_topic"], table, case, what="`doc_topic` after the call", otherwise="only read it.")
        chosen = np.asarray(actual)
        if chosen.shape != expected.shape or chosen.dtype.kind not in "iu" or not set(chosen) <= set(range(len(table))):
            raise mismatch(_NOT_TYPICAL, case, expected, actual, f"not returning {len(expected)} row numbers.")
        if len(set(chosen)) < len(chosen):
            raise mismatch(_NOT_TYPICAL, case, expected, actual, "naming a document twice.")
        tried.append((case, expected, chosen, _rankings(chosen, table, topic, alpha)))
    for case, expected, chosen, fits in tried:
        if not fits[_RIGHT]:
            causes = (cause for cause in fits if all(other[cause] for *_, other in tried))  # one case may be chance
            rule = "the score must be (n_dk + alpha) / (n_d + K * alpha), with K = `doc_topic.shape[1]`."
            raise mismatch(_NOT_TYPICAL, case, expected, chosen, next(causes, rule))
    return f"{len(cases)} cases"


_NOT_TYPICAL, _RIGHT = "these are not the most typical documents.", "right"


def _rankings(chosen: np.ndarray, table: np.ndarray, topic: int, alpha: float) -> dict[str, bool]:
    """Return whether `chosen` fits the right ranking, and each mistaken one."""
    counts, lengths = table[:, topic], table.sum(axis=1)
    scores, wrong_k, no_k = ((counts + alpha) / (lengths + k * alpha) for k in (table.shape[1], len(table), 1))
    return {
        _RIGHT: _leads(chosen, scores),
        "the order: the highest score comes first.": _leads(chosen, -scores) or _leads(chosen[::-1], scores),
        "leaving out alpha, which favours the shortest documents.": _leads(chosen, counts / lengths),
        "ranking by the count, or using one n_d for all, favours the longest documents.": _leads(chosen, counts),
        "K is the number of topics, `doc_topic.shape[1]`, and not of documents.": _leads(chosen, wrong_k),
        "leaving out K. The divisor has one alpha for each topic.": _leads(chosen, no_k),
    }


def _leads(chosen: np.ndarray, scores: np.ndarray) -> bool:
    """Whether `chosen` are the highest scores in falling order, however ties are broken."""
    return bool(np.allclose(scores[chosen], np.sort(scores)[::-1][: len(chosen)], rtol=1e-9, atol=0))


@exercise(
    "shares_by_year",
    hints=[
        "`np.unique(years)` gives the years in order, and `doc_topic[years == year]` gives one year's documents.",
        "Add up each year's rows first. Then divide each row of the result by its own sum.",
    ],
    library=[answers.yearly_shares],
)
def _shares_by_year(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    cases = [
        (np.array([[1, 3], [9, 0], [0, 1]]), np.array([2001, 1990, 1990])),
        (np.array([[2, 6, 1]]), np.array([1999])),
    ]
    for n_docs in rng.integers(2, 80, 18):
        cases.append((rng.integers(1, 30, (n_docs, rng.integers(2, 9))), rng.choice([1790, 1801, 1802, 2020], n_docs)))
    right = answers.yearly_shares

    def totals(table: np.ndarray, years: np.ndarray) -> np.ndarray:
        return np.array([table[years == year].sum(axis=0) for year in np.unique(years)])

    def last_rows_only(table: np.ndarray, years: np.ndarray) -> np.ndarray:
        last = [np.flatnonzero(years == year)[-1] for year in np.unique(years)]
        return right(table[last], years[last])

    mistakes = {
        "returning counts. Divide each row by its sum.": totals,
        "averaging the documents' shares, so that a short one counts as much as a long one.": (
            lambda table, years: right(table / table.sum(axis=1, keepdims=True), years)
        ),
        "the years' sums must be a column: `totals.sum(axis=1, keepdims=True)`.": (
            lambda *case: totals(*case) / totals(*case).sum(axis=1)
        ),
        "dividing by each topic's total, not each year's.": lambda *case: totals(*case) / case[0].sum(axis=0),
        "dividing by all the tokens, not each year's.": lambda *case: totals(*case) / case[0].sum(),
        "keeping the years as they first appear. Put the earliest first.": (
            lambda table, years: right(table, years)[np.argsort(np.unique(years, return_index=True)[1])]
        ),
        "`totals[rows] += doc_topic` adds only one of each year's rows. Use a loop, or `np.add.at`.": last_rows_only,
    }
    rule = "each row must be the sum of one year's rows, divided by that year's tokens, with the earliest year first."
    named = [{"doc_topic": table, "years": years} for table, years in cases]
    summary = expect_each(answer, named, right, mistakes, rule)
    empty = {"doc_topic": np.array([[0, 0], [3, 1]]), "years": np.array([1990, 1990])}
    expect_each(answer, [empty], right, {}, "dividing by a document's length, which can be 0.")
    return summary
